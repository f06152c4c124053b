"""The report's size, and how soon it can be used: for the demo, and for two made-up captures."""

import os
import re
import tempfile
from functools import cache
from itertools import chain, repeat
from pathlib import Path

from procprof.formats.packed_json import unpack
from procprof.store import layout
from scripts.benchmarks.measure import seconds_to_run, spread
from tests.support.browser import launched_browser, offline_page
from tests.support.commands import PROCPROF
from tests.support.synthetic_capture import small_profile, write_capture

SIZES = {
    "100,000 tasks, 50 workers": {"tasks": 100_000, "workers": 50, "seconds": 120},
    "1,000,000 tasks, 1,000 workers": {"tasks": 1_000_000, "workers": 1000, "seconds": 240},
}
PREFIXES = [f"step{number}" for number in range(30)]
REAL_PROFILES = 9
OPENINGS = 5
# Everything is drawn, and a zoom has been answered.
USE = """async () => {
    document.querySelector('#timeline [data-key="+"]').click();
    for (const frame of [1, 2]) await new Promise(requestAnimationFrame);
    return performance.now() / 1000;
}"""


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch, launched_browser() as browser:
        folder = Path(os.environ.get("KEEP_IN", scratch))
        seconds_to_run([*PROCPROF, "demo", "-o", folder / "demo"])
        _measure(browser, "the demo", folder / "demo")

        @cache
        def real_profile(role: str) -> object:
            file = folder / "demo" / layout.role_profile(role)
            return unpack(file.read_bytes())["profile"]

        for name, size in SIZES.items():
            path = folder / str(size["tasks"])
            # A role's merged profile is as large with a few real ones as with a thousand.
            sources = chain(repeat(real_profile, REAL_PROFILES), repeat(small_profile))

            def profile(role: str, sources=sources) -> object:
                return next(sources)(role)

            truth = write_capture(path, threads=4, prefixes=PREFIXES, profile=profile, **size)
            html = _measure(browser, name, path)
            shown = dict(re.findall(r'data-field="(\w+)" data-value="([^"]+)"', html))
            assert int(shown["tasks"]) == size["tasks"]
            assert abs(float(shown["cpu_seconds"]) - truth.cpu_seconds) < 1e-3


def _measure(browser: object, name: str, capture: Path) -> str:
    writing = seconds_to_run([*PROCPROF, "report", capture])
    report, usable, cpu = capture / "report.html", [], []
    for _ in range(OPENINGS):
        with offline_page(browser, report) as page:
            page.wait_for_selector("body[data-ready]")
            usable.append(page.evaluate(USE))
            session = page.context.new_cdp_session(page)
            session.send("Performance.enable")
            metrics = session.send("Performance.getMetrics")["metrics"]
            cpu += [metric["value"] for metric in metrics if metric["name"] == "ProcessTime"]
    html = report.read_text("utf-8")
    print(
        f"{name}: {report.stat().st_size / 1e6:.2f} MB"
        f"{', aggregated' if 'are aggregated' in html else ''}, written in {writing:.1f} s, "
        f"usable in {spread(usable)} s, for {spread(cpu)} s of the page's CPU; "
        f"load {os.getloadavg()[0]:.1f}; info takes "
        f"{seconds_to_run([*PROCPROF, 'info', capture]):.1f} s",
        flush=True,
    )
    return html
