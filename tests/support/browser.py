"""Headless Chromium and Firefox, with the network off."""

import contextlib
import os
import shutil
import socket

import pytest

QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
]


def _no_browser(reason):
    if os.environ.get("CI"):
        pytest.fail(f"CI needs a browser: {reason}")
    pytest.skip(f"no browser: {reason}")


@contextlib.contextmanager
def launched_browser():
    """The `chromium` on PATH, or else Playwright's own."""
    try:
        from playwright.sync_api import Error, sync_playwright
    except ImportError as error:
        _no_browser(error)
    with sync_playwright() as playwright:
        reason = None
        for path in dict.fromkeys(
            [shutil.which("chromium"), shutil.which("chromium-browser"), None]
        ):
            try:
                started = playwright.chromium.launch(executable_path=path, args=QUIET)
                break
            except Error as error:
                reason = reason or error
        else:
            _no_browser(reason)
        with contextlib.closing(started):
            yield started


# Playwright keeps an event loop running, which later tests that start their own would trip on.
@pytest.fixture(scope="module")
def browser():
    with launched_browser() as started:
        yield started


@contextlib.contextmanager
def offline_page(browser, path, **options):
    """A file's page. It fails if the page asks for anything, opens a dialog or logs an error."""
    problems, url = [], path.absolute().as_uri()
    with contextlib.closing(browser.new_context(offline=True, **options)) as context:
        page = context.new_page()
        page.on("request", lambda request: request.url == url or problems.append(request.url))
        page.on("console", lambda entry: entry.type == "error" and problems.append(entry.text))
        page.on("pageerror", lambda error: problems.append(error.stack))
        page.on("dialog", lambda dialog: (problems.append(dialog.message), dialog.dismiss()))
        page.goto(url)
        yield page
    assert problems == []


def point(page, panel, across, down=0.5):
    """A place in one of the timeline's charts."""
    area = page.locator(f"[data-panel={panel}] .u-over")
    area.scroll_into_view_if_needed()
    box = area.bounding_box()
    return box["x"] + across * box["width"], box["y"] + down * box["height"]


@contextlib.contextmanager
def firefox_at(path, folder):
    """Playwright cannot drive a stock Firefox, so this gives Mozilla's own driver."""
    binary = shutil.which("firefox-esr") or shutil.which("firefox") or _no_browser("no Firefox")
    from marionette_driver.marionette import Marionette

    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    offline = {"network.dns.disabled": True, "network.proxy.type": 0}
    driver = Marionette(
        bin=binary, port=port, headless=True, workspace=str(folder), gecko_log="-", prefs=offline
    )
    try:
        driver.start_session()
        driver.timeout.implicit = 30
        driver.set_window_rect(width=1280, height=1000)
        driver.navigate(path.absolute().as_uri())
        driver.find_element("css selector", "body[data-ready]")
        yield driver
    finally:
        driver.cleanup()
