"""The kinds of value that options take."""

import math
from typing import Any

import click

from procprof.spelling import choice_of, percent_of, seconds_of


class Choice(click.Choice):  # type: ignore[type-arg, unused-ignore]
    def convert(self, value: Any, param: Any, ctx: Any) -> Any:
        return super().convert(choice_of(value, self.choices) or value, param, ctx)


class Duration(click.ParamType):  # type: ignore[type-arg, unused-ignore]
    name = "time"

    def __init__(self, zero_allowed: bool = False) -> None:
        self._zero_allowed = zero_allowed

    def convert(self, value: Any, param: Any, ctx: Any) -> float:
        seconds = seconds_of(value)
        if seconds is None or not (seconds or self._zero_allowed):
            self.fail(f"{value!r} is not a length of time. Give one such as 60, 90s or 2m")
        return seconds


class Percent(click.ParamType):  # type: ignore[type-arg, unused-ignore]
    name = "percent"

    def __init__(self, most: float = math.inf) -> None:
        self._most = most

    def convert(self, value: Any, param: Any, ctx: Any) -> float:
        percent = percent_of(value)
        if percent is None:
            self.fail(f"{value!r} is not a percentage such as 10%")
        if percent > self._most:
            self.fail(f"{value!r} is too much. Give at most {self._most:g}%")
        return percent
