import http.client
import os
import subprocess
from urllib.parse import urlsplit

import psutil
import pytest

from tests.support.browser import browser  # noqa: F401
from tests.support.builders import HOSTILE_NAMES, profile, write_capture
from tests.support.commands import PROCPROF, procprof

NO_DISPLAY = {
    k: v for k, v in os.environ.items() if k not in ("BROWSER", "DISPLAY", "WAYLAND_DISPLAY")
}
STEP = "loop;distributed.worker::Worker.execute;distributed.core::Server.step"


@pytest.fixture
def workers(tmp_path):
    parts = {("loop", ""): {STEP: 2}, ("task", "x"): {f"task;{HOSTILE_NAMES[0]}": 1}}
    return write_capture(tmp_path / "capture", {name: profile(parts, "worker") for name in "ab"})


def status_of(url, path, host):
    connection = http.client.HTTPConnection(urlsplit(url).netloc)
    connection.request("GET", path, headers={"Host": host})
    return connection.getresponse().status


def test_snakeviz_draws_merged_workers_and_serves_nothing_else(workers, browser):  # noqa: F811
    command = [*PROCPROF, "view", workers, "--with", "snakeviz"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=NO_DISPLAY) as server:
        try:
            url = server.stdout.readline().strip()
            listening = [
                c for c in psutil.Process(server.pid).net_connections() if c.status == "LISTEN"
            ]
            assert [connection.laddr.ip for connection in listening] == ["127.0.0.1"]
            page = browser.new_page()
            page.route(lambda asked: "//127.0.0.1:" not in asked, lambda route: route.abort())
            page.goto(url)
            page.locator("svg", has_text="Server.step").first.wait_for()
            assert "task" in page.locator("#container").text_content()
            row = page.locator("#pstats-table tr", has_text="Server.step")
            assert row.locator("td").all_inner_texts()[:2] == ["2", "4"]
            assert page.evaluate("window.pwned") is None
            assert status_of(url, f"/snakeviz/{workers}", "localhost") == 404
            assert status_of(url, urlsplit(url).path, "rebound.invalid") == 404
        finally:
            server.terminate()
    assert server.returncode == 0


def test_pyinstrument_shows_one_tree_with_dasks_frames_open(workers, browser):  # noqa: F811
    url = procprof("view", workers, "--with", "pyinstrument", env=NO_DISPLAY).stdout.strip()
    path = workers / "graphs" / "worker-pyinstrument.html"
    assert url == path.as_uri()
    page = browser.new_context(offline=True).new_page()
    page.goto(url)
    frame = page.locator(".frame-description", has_text="Server.step")
    frame.wait_for()
    assert frame.inner_text().startswith("4.0")
    assert "frames hidden" not in page.inner_text("body")
    assert "estimated" in page.inner_text("body")
    assert page.evaluate("window.pwned") is None


def test_gprof2dot_draws_a_selection_with_no_path_in_it(workers, tmp_path):
    output = tmp_path / "g.svg"
    procprof(
        "view", workers, "--with", "gprof2dot", "--focus", "execute", "-o", output, "--no-browser"
    )
    svg = output.read_text()
    assert "Server.step" in svg and "100.00%" in svg
    assert "site-packages" not in svg and ":loop" not in svg
