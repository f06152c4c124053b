"""The timeline's data."""

from collections import Counter
from itertools import pairwise
from typing import Any

from procprof.answers.answer import Column, Table
from procprof.answers.notes import Notes, shared_processes
from procprof.answers.timeline.panels import Panels, process_panels, timeline
from procprof.answers.timeline.task_chart import NO_TASKS, PrefixTotal, TaskChart
from procprof.render import palette
from procprof.render.report import Section
from procprof.store.manifest import Manifest
from procprof.telemetry.model import ACTIONS, MICROSECONDS, OUTCOMES, Telemetry
from procprof.words import count, duration, printable, seconds

# The suffix follows the unit.
PANELS = {
    "cpu": {"title": "CPU", "unit": "cores", "suffix": ""},
    "memory": {"title": "Memory", "unit": "bytes", "suffix": ""},
    "results": {"title": "Task results", "unit": "bytes", "suffix": ""},
    "host": {"title": "Host I/O", "unit": "bytes", "suffix": "/s"},
}
LINE_NAMES = {
    "held": "in memory",
    "spilled": "spilled to disk",
    "received": "network in",
    "sent": "network out",
    "read": "disk read",
    "written": "disk write",
}


def timeline_section(manifest: Manifest, telemetry: Telemetry) -> Section:
    if telemetry.absent:
        return Section(absent=f"There is no timeline. {telemetry.absent}")
    drawn = timeline(manifest, telemetry)
    alone = process_panels(manifest, telemetry, drawn.grid)
    subjects = [("all processes", drawn.panels), *(alone if len(alone) > 1 else ())]
    block = {
        "end": drawn.end / MICROSECONDS,
        "step": drawn.grid.step / MICROSECONDS,
        "bins": drawn.grid.bins,
        "subjects": [{"name": printable(name), "panels": _panels(own)} for name, own in subjects],
        "tasks": _tasks(drawn.tasks) if drawn.tasks.bars else None,
        "noTasks": NO_TASKS,
    }
    remarks = [
        *drawn.tasks.remarks,
        *shared_processes(manifest.processes),
        f"CPU and I/O are means, and memory is the peak, over steps of "
        f"{duration(drawn.grid.step * 1000)}. Host I/O is that of whole machines, loopback "
        "included, counted once each.",
    ]
    if (measured := len(telemetry.totals.processes)) > len(alone):
        remarks.append(
            f"Of {measured:,} processes, {len(alone)} can be chosen alone: the heaviest by CPU "
            "and by memory, with the scheduler and the client."
        )
    return Section({"timeline": block}, remarks, _prefix_table(drawn.tasks))


def _panels(panels: Panels) -> list[dict[str, Any]]:
    def line(panel: str, name: str) -> dict[str, Any]:
        values = [v and round(v, 3 if panel == "cpu" else None) for v in panels[panel][name]]
        colour = palette.LINES.get(name)
        return {"name": LINE_NAMES.get(name, name), "colour": colour, "values": values}

    return [
        {"name": panel, **PANELS[panel], "lines": [line(panel, name) for name in lines]}
        for panel, lines in panels.items()
        if lines
    ]


def _tasks(chart: TaskChart) -> dict[str, Any]:
    row, start, length, prefix, action, outcome, busy = zip(*chart.bars, strict=True)
    names, in_row, used = chart.legend(len(palette.SERIES)), Counter(row), set(action)
    return {
        "rows": [list(map(printable, row)) for row in chart.rows],
        "barsInRow": [in_row[n] for n in range(len(chart.rows))],
        "steps": [later - earlier for earlier, later in pairwise((0, *start))],
        "length": length,
        "prefix": prefix,
        "action": action,
        "outcome": outcome,
        "busy": busy,
        "cells": chart.cells is not None,
        "prefixes": [printable(total.name) for total in chart.prefixes],
        "legendNames": list(map(printable, names)),
        "colours": [palette.ranked_colour(n) for n in range(len(names))],
        "actions": [
            {"name": name, "colour": palette.ACTIONS[n], "used": n in used}
            for n, name in enumerate(ACTIONS)
        ],
        "outcomes": OUTCOMES,
    }


def _prefix_table(chart: TaskChart) -> Table[PrefixTotal]:
    def time(action: int) -> Column[PrefixTotal]:
        return Column(f"{ACTIONS[action]} s", lambda total: seconds(total.lengths[action] * 1000))

    columns: list[Column[PrefixTotal]] = [
        Column("prefix", lambda total: total.name, "words"),
        Column("tasks", lambda total: count(total.tasks)),
        Column("failed attempts", lambda total: count(total.failures)),
        *map(time, range(len(ACTIONS))),
    ]
    return Table(Notes(), columns, chart.prefixes)
