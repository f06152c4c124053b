"""A PNG of charts on one time axis. It needs no browser and no system font."""

import math
from collections.abc import Sequence
from io import BytesIO
from textwrap import wrap
from typing import NamedTuple

from PIL import Image, ImageDraw

from procprof.answers.notes import Notes
from procprof.render import palette
from procprof.render.pictures.font import font
from procprof.telemetry.model import MICROSECONDS
from procprof.words import printable, shortened

WIDTH, TALLEST = 1800, 3400
MARGIN, LEFT, RIGHT = 36, 220, 1750
INK, MUTED, GRID, WHITE = "#1b2129", "#59636f", "#e6e9ee", "#ffffff"
# An issue shows the picture at half its size.
SMALL, NORMAL, LARGE = 23, 25, 38
LINE, PROSE_LETTERS = 32, 145


class Key(NamedTuple):
    name: str
    colour: str
    is_thin: bool = False


def ticks(most: float, count: int, base: int = 10) -> list[float]:
    """Round values from 0 to `most`, in multiples of a power of `base`."""
    unit = base ** math.floor(math.log(most, base))
    power = 10 ** math.floor(math.log10(most / unit / count))
    step = unit * next(f * power for f in (1, 2, 5, 10) if f * power * unit * count >= most * 0.999)
    return [n * step for n in range(int(most / step) + 1)]


class Sheet:
    """Draws from the top down. `y` is how far it has come, and `end` the last microsecond."""

    def __init__(self, end: int) -> None:
        self._image = Image.new("RGB", (WIDTH, TALLEST), WHITE)
        self._end = end
        self.pen = ImageDraw.Draw(self._image, "RGBA")
        self.y = MARGIN

    def to_png(self) -> bytes:
        output = BytesIO()
        self._image.crop((0, 0, WIDTH, self.y + MARGIN)).save(output, "PNG")
        return output.getvalue()

    def text(self, x: float, y: float, text: str, anchor: str, colour: str = MUTED) -> None:
        self.pen.text((x, y), text, colour, font(SMALL), anchor)

    def label(self, y: float, text: str) -> None:
        self.text(LEFT - 12, y, shortened(printable(text), 16), "rm")

    def x(self, time: float) -> int:
        return round(LEFT + (RIGHT - LEFT) * min(1, max(0, time / self._end)))

    def heading(self, notes: Notes) -> None:
        self.pen.text((MARGIN, self.y), printable(notes.title), INK, font(LARGE, "Bold"))
        self.y += 54
        self.prose([notes.subtitle], MUTED)
        self.prose(notes.alerts[:4], palette.FAILURE)
        self.prose([notes.statement], INK)

    def prose(self, paragraphs: Sequence[str], colour: str) -> None:
        for paragraph in paragraphs:
            for line in wrap(printable(paragraph), PROSE_LETTERS, max_lines=3):
                self.text(MARGIN, self.y, line, "la", colour)
                self.y += LINE

    def header(self, title: str, keys: Sequence[Key]) -> None:
        self.y += 36
        self.pen.text((MARGIN, self.y), title, INK, font(NORMAL, "Bold"), "lm")
        x: float = LEFT
        for name, colour, is_thin in keys:
            name, half = shortened(printable(name), 40), 2 if is_thin else 8
            width = 25 + font(SMALL).getlength(name)
            if x + width > RIGHT:
                x, self.y = LEFT, self.y + LINE
            self.pen.rounded_rectangle((x, self.y - half, x + 17, self.y + half), 2, colour)
            self.text(x + 25, self.y, name, "lm", INK)
            x += width + 24
        self.y += 28

    def time_axis(self, height: int) -> None:
        for seconds in ticks(self._end / MICROSECONDS, 12):
            x = self.x(seconds * MICROSECONDS)
            self.pen.line((x, self.y, x, self.y + height), GRID)
            self.text(x, self.y + height + 8, f"{seconds:g} s", "ma")

    def stack(
        self, start: float, end: float, floor: float, parts: Sequence[tuple[str, float]]
    ) -> None:
        """Each part is a colour and a height, and stands on the one before."""
        left, right = self.x(start), self.x(end) - 1
        for colour, height in parts:
            bottom, top = round(floor) - 1, round(floor := floor - height)
            if left <= right and top <= bottom:
                self.pen.rectangle((left, top, right, bottom), colour)
