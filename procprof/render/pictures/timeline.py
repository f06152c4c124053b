"""The timeline as a PNG: tasks, threads and loops, above CPU and memory."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from itertools import pairwise

from procprof.answers.notes import Notes, mishaps, shared_processes
from procprof.answers.timeline.marks import Mark
from procprof.answers.timeline.panels import Timeline, timeline
from procprof.answers.timeline.task_chart import NO_TASKS, TaskChart
from procprof.answers.why import Why, threads_by_line
from procprof.query.selection import Selection
from procprof.render import palette
from procprof.render.pictures.drawing import blend
from procprof.render.pictures.sheet import (
    GRID,
    INK,
    LEFT,
    LINE,
    MUTED,
    RIGHT,
    WHITE,
    Key,
    Sheet,
    ticks,
)
from procprof.render.report.summary import subtitle
from procprof.store.source import Source
from procprof.telemetry.model import ACTIONS, COMPUTE, LIMIT
from procprof.telemetry.usage import Curve
from procprof.words import plural, size

CHART_HEIGHT, LOOP_PITCH = 160, 46
WASH = "38"
NAMED_SHARE = 0.1
# A limit further above the peak than this would flatten the lines.
FAR_LIMIT = 3


def timeline_png(source: Source, why: Why | None) -> bytes | None:
    """None if the source has no telemetry."""
    manifest = source.manifest
    if source.telemetry.absent:
        return None
    notes = Notes(
        "Timeline" + (f" of {plural(manifest.tasks, 'task')}" if manifest.tasks else ""),
        subtitle(source, Selection()),
        tuple(mishaps(source)),
        statement=why.verdict if why else "",
        remarks=tuple(shared_processes(manifest.processes)),
    )
    drawn = timeline(source, why.path.tasks if why and why.path else ())
    sheet = Sheet(drawn.end)
    sheet.heading(notes)
    _tasks(sheet, drawn)
    if why:
        _threads(sheet, why)
    _loops(sheet, drawn)
    _lines(sheet, drawn, "CPU", drawn.panels["cpu"], _cores, 10)
    _lines(sheet, drawn, "Memory", _with_near_limit(drawn.panels["memory"]), size, 1024)
    sheet.prose([*notes.remarks, *drawn.tasks.remarks], MUTED)
    return sheet.to_png()


def _cores(cores: float) -> str:
    return "1 core" if cores == 1 else f"{cores:g} cores"


def _peak(line: Curve) -> float:
    return max((value or 0 for value in line), default=0)


def _with_near_limit(lines: Mapping[str, Curve]) -> dict[str, Curve]:
    peak = max((_peak(line) for name, line in lines.items() if name != LIMIT), default=0)
    return {name: line for name, line in lines.items() if _peak(line) <= FAR_LIMIT * peak}


def _tasks(sheet: Sheet, drawn: Timeline) -> None:
    chart = drawn.tasks
    names = chart.legend(len(palette.SERIES))
    keys = [Key(name, palette.ranked_colour(n)) for n, name in enumerate(names)]
    strips = sorted({bar.action for bar in chart.bars} - {COMPUTE})
    keys += [Key(ACTIONS[action], palette.ACTIONS[action], True) for action in strips]
    keys += [Key("failed", palette.FAILURE, True)] * any(bar.outcome for bar in chart.bars)
    keys += [Key("critical path", INK, True)] * any(bar.is_critical for bar in chart.bars)
    sheet.header("Tasks", keys)
    if not chart.bars:
        sheet.text(LEFT, sheet.y - 28, NO_TASKS, "lm")
        return
    height = min(600, max(120, 48 * len(chart.rows)))
    pitch = height / len(chart.rows)
    sheet.time_axis(height)
    _bars(sheet, chart, pitch)
    marks: dict[str, list[Mark]] = {}
    for mark in drawn.marks:
        marks.setdefault(mark.process, []).append(mark)
    labelled, previous = -math.inf, None
    for number, row in enumerate(chart.rows):
        top = sheet.y + number * pitch
        if row.group != previous and top - labelled >= LINE:
            sheet.label(top + 0.4 * pitch, row.group)
            labelled = top
        previous = row.group
        own = [mark for key in row.processes for mark in marks.get(key, ())]
        _marks(sheet, own, top, pitch)
    sheet.y += height + 36


def _bars(sheet: Sheet, chart: TaskChart, pitch: float) -> None:
    roomy = pitch >= 10
    share = 1 if not roomy else 0.88 if chart.cells else 0.72
    edge, edges = max(2, round(pitch / 8)), []
    for bar in chart.bars:
        if bar.start + bar.length < 0:
            continue
        left, right = sheet.x(bar.start), sheet.x(bar.start + bar.length) - 1
        right = max(left, right - (right - left > 4 and not chart.cells))
        top = round(sheet.y + bar.row * pitch)
        bottom = max(top, round(sheet.y + (bar.row + share) * pitch) - 1)
        if bar.action == COMPUTE:
            sheet.pen.rectangle((left, top, right, bottom), _shade(bar.prefix, bar.busy))
            edges += [((left, top, right + 1, top + edge), palette.FAILURE)] * bool(bar.outcome)
            edges += [((left, bottom - edge, right + 1, bottom), INK)] * bar.is_critical
        else:
            strip = (bottom + 3, bottom + 2 + pitch / 8) if roomy else (bottom, bottom)
            sheet.pen.rectangle((left, strip[0], right, strip[1]), palette.ACTIONS[bar.action])
    for box, colour in edges:
        sheet.pen.rectangle(box, colour)


@cache
def _shade(prefix: int, busy: int) -> str:
    return blend(((0, WHITE), (1, palette.ranked_colour(prefix))), 0.25 + 0.0075 * busy)


def _marks(sheet: Sheet, marks: Sequence[Mark], top: float, height: float) -> None:
    """A stretch of time is a wash with a solid edge. A moment is a line with a flag."""
    for kind, start, end, *_ in marks:
        colour, left, right = palette.MARKS[kind], sheet.x(start), sheet.x(end)
        if start == end:
            sheet.pen.rectangle((left - 2, top, left + 1, top + height), colour)
            flag = min(height / 2, 8)
            sheet.pen.polygon(
                [(left, top), (left + 14, top + flag), (left, top + 2 * flag)], colour
            )
            continue
        sheet.pen.rectangle((left, top, right, top + max(height - 1, 0)), colour + WASH)
        if kind != "unmeasured":
            sheet.pen.rectangle((left, top, right, top + min(4, height)), colour)


def _threads(sheet: Sheet, why: Why) -> None:
    lines = threads_by_line(why.job)
    columns = list(zip(*lines.values(), strict=True))
    if not (most := max(map(sum, columns), default=0)):
        return
    named = [line for line, threads in lines.items() if max(threads) >= NAMED_SHARE * most]
    sheet.header("Threads", [Key(line, palette.BUDGET[line]) for line in named])
    sheet.time_axis(CHART_HEIGHT)
    sheet.label(sheet.y + 10, plural(round(most), "thread"))
    for (start, end), column in zip(pairwise(why.job.bins.edges), columns, strict=True):
        heights = (threads * CHART_HEIGHT / most for threads in column)
        parts = list(zip(map(palette.BUDGET.__getitem__, lines), heights, strict=True))
        sheet.stack(start, end, sheet.y + CHART_HEIGHT, parts)
    sheet.y += CHART_HEIGHT + 36


def _loops(sheet: Sheet, drawn: Timeline) -> None:
    if not (drawn.loops or drawn.marks):
        return
    seen = {state for row in drawn.loops for spell in row.spells for state in spell.shares}
    colours = {state: colour for state, colour in palette.LOOP_STATES.items() if state in seen}
    keys = [Key(state or "busy", colour) for state, colour in colours.items()]
    kinds = dict.fromkeys(mark.kind for mark in drawn.marks)
    sheet.header("Loops", keys + [Key(kind, palette.MARKS[kind], True) for kind in kinds])
    sheet.time_axis((len(drawn.loops) + bool(drawn.marks)) * LOOP_PITCH)
    height = 0.84 * LOOP_PITCH
    for row in drawn.loops:
        sheet.label(sheet.y + height / 2, row.name)
        sheet.pen.line((LEFT, sheet.y + height, RIGHT, sheet.y + height), GRID)
        for start, end, shares, _ in row.spells:
            parts = [(colour, height * shares.get(state, 0)) for state, colour in colours.items()]
            sheet.stack(start, end, sheet.y + height, parts)
        sheet.y += LOOP_PITCH
    if drawn.marks:
        sheet.label(sheet.y + height / 2, "events")
        _marks(sheet, drawn.marks, sheet.y, height)
        sheet.y += LOOP_PITCH
    sheet.y += 36


def _lines(
    sheet: Sheet,
    drawn: Timeline,
    title: str,
    lines: Mapping[str, Curve],
    label: Callable[[float], str],
    base: int,
) -> None:
    if not lines:
        return
    names = {name: "workers' limit" if name == LIMIT else name for name in lines}
    sheet.header(title, [Key(names[name], palette.LINES.get(name, INK)) for name in lines])
    most = 1.08 * max(map(_peak, lines.values())) or 1
    floor, step = sheet.y + CHART_HEIGHT, drawn.grid.step
    sheet.time_axis(CHART_HEIGHT)
    _marks(sheet, [m for m in drawn.marks if m.kind == "unmeasured"], sheet.y, CHART_HEIGHT)
    for tick in ticks(most, 4, base):
        y = round(floor - CHART_HEIGHT * tick / most)
        sheet.pen.line((LEFT, y, RIGHT, y), GRID)
        sheet.label(y, label(tick) if tick else "0")
    for name, line in lines.items():
        colour, width = palette.LINES.get(name, INK), 3 if name in palette.LINES else 2
        before = None
        for n, value in enumerate(line):
            level = None if value is None else round(floor - CHART_HEIGHT * value / most)
            if level is not None:
                left, right = sheet.x(n * step), sheet.x((n + 1) * step)
                corners = [(left, before or level), (left, level), (right, level)]
                sheet.pen.line(corners, colour, width)
            before = level
    sheet.y = floor + 44
