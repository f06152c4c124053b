import contextlib
from types import SimpleNamespace

import pytest

import procprof
from tests.support.browser import browser, offline_page  # noqa: F401
from tests.support.synthetic_capture import HOSTILE, write_capture

PREFIXES = ("load", HOSTILE, *(f"step{n}" for n in range(18)))


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "capture"
    truth = write_capture(path, prefixes=PREFIXES)
    report = procprof.load(path).report().save(path.with_name("report.html"))
    return SimpleNamespace(path=path, truth=truth, report=report)


@pytest.fixture
def open_report(browser):  # noqa: F811
    with contextlib.ExitStack() as stack:

        def open_report(path, **options):
            page = stack.enter_context(offline_page(browser, path, **options))
            page.wait_for_selector("body[data-ready]")
            return page

        yield open_report


@pytest.fixture
def page(open_report, made):
    return open_report(made.report)
