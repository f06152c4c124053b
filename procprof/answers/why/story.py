"""What a kind of finding has to tell, and the words that the kinds share."""

from typing import NamedTuple

from procprof.answers.pauses import place_text
from procprof.answers.why.activity import NS, Place
from procprof.answers.why.workers import Worker
from procprof.profile.functions import short_name
from procprof.words import duration, shortened

KEY_WIDTH = 60


class Story(NamedTuple):
    title: str
    evidence: str
    advice: str
    command: str
    place: Place | None = None
    prefix: str | None = None
    key: str | None = None
    worker: Worker | None = None


def took(microseconds: float) -> str:
    return duration(microseconds * NS)


def at(place: Place) -> str:
    return place_text(place.function, place.line)


def within(place: Place) -> str:
    """Such as `load (job.py:3), in read_csv`."""
    is_deeper = place.inside != place.function and not place.inside.name.startswith("<")
    return at(place) + f", in {short_name(place.inside)}" * is_deeper


def named(key: str) -> str:
    return shortened(key, KEY_WIDTH)


def sentences(*parts: object) -> str:
    """Those that are text."""
    return " ".join(part for part in parts if part and isinstance(part, str))
