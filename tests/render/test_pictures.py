import os
import re
import struct
import sys
from xml.etree import ElementTree

import pytest

import procprof
from tests.support.builders import HOSTILE_NAMES, POLL, profile, write_capture, write_one
from tests.support.commands import procprof as run

LOOP = "asyncio.base_events::BaseEventLoop._run_once"
CONTEXT = "~<method 'run' of '_contextvars.Context' objects>"
DISPATCH = f"{LOOP};asyncio.events::Handle._run;{CONTEXT}"


def texts(svg):
    return [
        element.text
        for element in ElementTree.fromstring(svg).iter()
        if element.tag.endswith("text")
    ]


def arrows(dot):
    """The settings of each edge, by the names at its ends."""
    return {
        (a, b): line
        for line in dot.splitlines()
        for a, b in re.findall(r'tooltip="(\S+) to (\S+):', line)
    }


def test_a_box_and_the_legend_say_what_the_figures_are(tmp_path):
    paths = {"main;pkg.mod::State.step": (1, 1234), "main;pkg.mod::State.step;leaf": 2, "main": 1}
    details = {"scheduler": {"versions": {"python": "3.12.1", "distributed": "2024.1.0"}}}
    capture = procprof.load(write_one(tmp_path, paths | {POLL: 6, "tiny": 0.0001}, details=details))
    shown = texts(capture.graph().to_svg())
    box = shown[shown.index("pkg.mod") :][:5]
    assert box == ["pkg.mod", "State.step", "75.0% · 3.00 s", "self 25.0% · 1.00 s", "1,234 calls"]
    legend = " ".join(shown)
    for fact in (
        "scheduler",
        "1 process",
        "10.0 s window",
        "Python 3.12.1",
        "distributed 2024.1.0",
    ):
        assert fact in legend
    for fact in ("100% is 4.00 s of busy time", "6.00 s idle", "GIL", "Showing 3 of 4 functions"):
        assert fact in legend


@pytest.mark.parametrize("whole", [False, True], ids=["pairs", "stacks"])
def test_plumbing_is_folded_without_joining_one_thread_to_another(tmp_path, whole):
    parts = {("loop", ""): {f"{DISPATCH};handle": 3}, ("task", "x"): {f"pool;{CONTEXT};task": 1}}
    capture = procprof.load(write_capture(tmp_path, {"w": profile(parts, "worker", whole=whole)}))
    edges = arrows(capture.graph().to_dot())
    assert set(edges) == {("BaseEventLoop._run_once", "handle"), ("pool", "task")}
    assert all("style=" in line for line in edges.values())


def test_a_close_up_is_trimmed_after_focusing(tmp_path):
    capture = procprof.load(
        write_one(tmp_path, {"main": 1000, "main;part": 1, "main;part;detail": 0.1})
    )
    assert "detail" not in capture.graph().to_dot()
    assert ("part", "detail") in arrows(capture.graph(focus="part").to_dot())


def test_limits_hold_and_no_box_floats_free(tmp_path):
    paths = {f"main;via{n % 10};f{n}": 1 + n / 100 for n in range(120)}
    capture = procprof.load(write_one(tmp_path, paths))
    for options, boxes in (({}, 80), ({"max_nodes": 7}, 7), ({"node_threshold": 5}, 11)):
        dot = capture.graph(**options).to_dot()
        assert len(re.findall(r"^n\d+ \[", dot, re.M)) == boxes
        assert len({callee for _, callee in arrows(dot)}) == boxes - 1


def test_hostile_names_stay_text(tmp_path):
    capture = procprof.load(write_one(tmp_path, {";".join(HOSTILE_NAMES): 1}))
    shown = texts(capture.graph().to_svg())
    assert {*HOSTILE_NAMES[1:3], "\\x1b[2Jclear\\nline", "计算"} <= set(shown)
    assert any(text.startswith(HOSTILE_NAMES[0]) for text in shown)
    assert not re.search(r"<script|<b>|[`@$\x1b]", capture.graph().to_mermaid())
    assert "<script" not in capture._repr_html_() + capture.graph()._repr_svg_()
    assert "\x1b" not in str(capture.top()) + str(capture.hotspots())


def test_a_png_has_real_letters_with_no_system_font_or_graphviz(tmp_path):
    """Two names of one length would give the same picture if letters were empty squares."""
    (tmp_path / "fonts.conf").write_text("<fontconfig></fontconfig>")
    bare = os.environ | {"FONTCONFIG_FILE": str(tmp_path / "fonts.conf"), "PATH": ""}
    widths = []
    for letter in "iW":
        capture = write_one(tmp_path / letter, {letter * 69: 1})
        result = run("graph", capture, "-o", tmp_path / "g.png", env=bare)
        assert result.stderr == ""
        widths.append(struct.unpack_from(">I", (tmp_path / "g.png").read_bytes(), 16)[0])
    assert widths[1] > 1.5 * widths[0]


def test_without_pygraphviz_a_system_dot_draws(tmp_path, monkeypatch):
    import pygraphviz

    picture = procprof.load(write_one(tmp_path, {"main": 1})).graph()
    monkeypatch.setitem(sys.modules, "pygraphviz", None)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(procprof.ProcprofError, match="neither is installed"):
        picture.to_svg()
    (tmp_path / "dot").write_text(
        f"#!{sys.executable}\nimport sys, {pygraphviz.__name__} as g\n"
        "graph = g.AGraph(string=sys.stdin.buffer.read().decode())\n"
        "sys.stdout.buffer.write(graph.draw(format=sys.argv[1][2:], prog='dot'))"
    )
    (tmp_path / "dot").chmod(0o755)
    assert "main" in texts(picture.to_svg())
