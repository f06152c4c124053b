"""The timeline as a PNG: tasks above CPU and memory. It needs no browser and no system font."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from importlib.resources import files
from io import BytesIO
from textwrap import wrap

from PIL import Image, ImageDraw, ImageFont

from procprof.answers.notes import Notes, mishaps, shared_processes
from procprof.answers.timeline.panels import Timeline, timeline
from procprof.answers.timeline.task_chart import NO_TASKS
from procprof.query.selection import Selection
from procprof.render import palette
from procprof.render.pictures.drawing import blend
from procprof.render.report.summary import subtitle
from procprof.store.source import Source
from procprof.telemetry.model import ACTIONS, COMPUTE, MICROSECONDS
from procprof.telemetry.usage import Curve
from procprof.words import plural, printable, shortened, size

WIDTH, TALLEST = 1800, 2600
MARGIN, LEFT, RIGHT = 36, 190, 1750
LINES_HEIGHT = 170
INK, MUTED, GRID, WHITE = "#1b2129", "#59636f", "#e6e9ee", "#ffffff"
SMALL, NORMAL, LARGE = 19, 22, 36
PROSE_LETTERS = 170


def timeline_png(source: Source) -> bytes | None:
    """Tasks above CPU and memory, or None if the source has no telemetry."""
    manifest = source.manifest
    if source.telemetry.absent:
        return None
    notes = Notes(
        "Timeline" + (f" of {plural(manifest.tasks, 'task')}" if manifest.tasks else ""),
        subtitle(source, Selection()),
        tuple(mishaps(source)),
        remarks=tuple(shared_processes(manifest.processes)),
    )
    drawn = timeline(source)
    sheet = _Sheet(drawn)
    sheet.heading(notes)
    sheet.tasks()
    sheet.lines("CPU", drawn.panels["cpu"], _cores, 10)
    sheet.lines(
        "Memory",
        {n: line for n, line in drawn.panels["memory"].items() if n != "limit"},
        size,
        1024,
    )
    sheet.prose([*notes.remarks, *drawn.tasks.remarks], MUTED)
    output = BytesIO()
    sheet.image.crop((0, 0, WIDTH, sheet.y + MARGIN)).save(output, "PNG")
    return output.getvalue()


@cache
def _font(points: int, weight: str = "Regular") -> ImageFont.FreeTypeFont:
    data = files("font_roboto").joinpath("files").joinpath(f"Roboto-{weight}.ttf").read_bytes()
    return ImageFont.truetype(BytesIO(data), points, layout_engine=ImageFont.Layout.BASIC)


def _cores(cores: float) -> str:
    return "1 core" if cores == 1 else f"{cores:g} cores"


def _ticks(most: float, count: int, base: int = 10) -> list[float]:
    """Round values from 0 to `most`, in multiples of a power of `base`."""
    unit = base ** math.floor(math.log(most, base))
    power = 10 ** math.floor(math.log10(most / unit / count))
    step = unit * next(f * power for f in (1, 2, 5, 10) if f * power * unit * count >= most * 0.999)
    return [n * step for n in range(int(most / step) + 1)]


class _Sheet:
    """Draws from the top down. `y` is how far it has come."""

    def __init__(self, timeline: Timeline) -> None:
        self.image = Image.new("RGB", (WIDTH, TALLEST), WHITE)
        self.y = MARGIN
        self._pen = ImageDraw.Draw(self.image)
        self._timeline = timeline

    def _text(self, x: float, y: float, text: str, anchor: str, colour: str = MUTED) -> None:
        self._pen.text((x, y), text, colour, _font(SMALL), anchor)

    def _x(self, time: float) -> int:
        return round(LEFT + (RIGHT - LEFT) * min(1, max(0, time / self._timeline.end)))

    def heading(self, notes: Notes) -> None:
        self._pen.text((MARGIN, self.y), printable(notes.title), INK, _font(LARGE, "Bold"))
        self.y += 50
        self.prose([notes.subtitle], MUTED)
        self.prose(notes.alerts[:4], palette.FAILURE)

    def prose(self, paragraphs: Sequence[str], colour: str) -> None:
        for paragraph in paragraphs:
            for line in wrap(printable(paragraph), PROSE_LETTERS, max_lines=3):
                self._text(MARGIN, self.y, line, "la", colour)
                self.y += 27

    def _header(self, title: str, keys: Sequence[tuple[str, str, int]]) -> None:
        """Each key has a name, a colour and half the height of its swatch."""
        self.y += 32
        self._pen.text((MARGIN, self.y), title, INK, _font(NORMAL, "Bold"), "lm")
        x: float = LEFT
        for name, colour, half in keys:
            name = shortened(printable(name), 36)
            width = 23 + _font(SMALL).getlength(name)
            if x + width > RIGHT:
                x, self.y = LEFT, self.y + 28
            self._pen.rounded_rectangle((x, self.y - half, x + 15, self.y + half), 2, colour)
            self._text(x + 23, self.y, name, "lm", INK)
            x += width + 22
        self.y += 26

    def _time_axis(self, height: int) -> None:
        for seconds in _ticks(self._timeline.end / MICROSECONDS, 12):
            x = self._x(seconds * MICROSECONDS)
            self._pen.line((x, self.y, x, self.y + height), GRID)
            self._text(x, self.y + height + 8, f"{seconds:g} s", "ma")

    def tasks(self) -> None:
        chart = self._timeline.tasks
        names = chart.legend(len(palette.SERIES))
        keys = [(name, palette.ranked_colour(n), 7) for n, name in enumerate(names)]
        strips = sorted({bar.action for bar in chart.bars} - {COMPUTE})
        keys += [(ACTIONS[action], palette.ACTIONS[action], 2) for action in strips]
        keys += [("failed", palette.FAILURE, 2)] * any(bar.outcome for bar in chart.bars)
        self._header("Tasks", keys)
        if not chart.bars:
            self._text(LEFT, self.y - 26, NO_TASKS, "lm")
            return
        height = min(600, max(120, 48 * len(chart.rows)))
        pitch = height / len(chart.rows)
        self._time_axis(height)
        self._row_labels(pitch)
        self._bars(pitch)
        self.y += height + 32

    def _row_labels(self, pitch: float) -> None:
        last, previous = -math.inf, None
        for number, row in enumerate(self._timeline.tasks.rows):
            y = self.y + (number + 0.4) * pitch
            if row.group != previous and y - last >= 26:
                self._text(LEFT - 12, y, shortened(printable(row.group), 15), "rm")
                last = y
            previous = row.group

    def _bars(self, pitch: float) -> None:
        chart = self._timeline.tasks
        roomy = pitch >= 10
        share = 1 if not roomy else 0.88 if chart.cells else 0.72
        failures = []
        for bar in chart.bars:
            if bar.start + bar.length < 0:
                continue
            left, right = self._x(bar.start), self._x(bar.start + bar.length) - 1
            right = max(left, right - (right - left > 4 and not chart.cells))
            top = round(self.y + bar.row * pitch)
            bottom = max(top, round(self.y + (bar.row + share) * pitch) - 1)
            if bar.action == COMPUTE:
                self._pen.rectangle((left, top, right, bottom), _shade(bar.prefix, bar.busy))
                failures += [(left, top, right + 1, top + max(2, pitch / 7))] * bool(bar.outcome)
            else:
                strip = (bottom + 3, bottom + 2 + pitch / 8) if roomy else (bottom, bottom)
                self._pen.rectangle((left, strip[0], right, strip[1]), palette.ACTIONS[bar.action])
        for box in failures:
            self._pen.rectangle(box, palette.FAILURE)

    def lines(
        self, title: str, lines: Mapping[str, Curve], label: Callable[[float], str], base: int
    ) -> None:
        if not lines:
            return
        self._header(title, [(name, palette.LINES.get(name, INK), 7) for name in lines])
        most = 1.08 * max(value or 0 for line in lines.values() for value in line) or 1
        floor, step = self.y + LINES_HEIGHT, self._timeline.grid.step
        self._time_axis(LINES_HEIGHT)
        for tick in _ticks(most, 5, base):
            y = round(floor - LINES_HEIGHT * tick / most)
            self._pen.line((LEFT, y, RIGHT, y), GRID)
            self._text(LEFT - 12, y, label(tick) if tick else "0", "rm")
        for name, line in lines.items():
            colour, width = palette.LINES.get(name, INK), 3 if name in palette.LINES else 2
            before = None
            for n, value in enumerate(line):
                level = None if value is None else round(floor - LINES_HEIGHT * value / most)
                if level is not None:
                    left, right = self._x(n * step), self._x((n + 1) * step)
                    corners = [(left, before or level), (left, level), (right, level)]
                    self._pen.line(corners, colour, width)
                before = level
        self.y = floor + 40


@cache
def _shade(prefix: int, busy: int) -> str:
    return blend(((0, WHITE), (1, palette.ranked_colour(prefix))), 0.25 + 0.0075 * busy)
