"""The offline HTML report. Python works out every figure; the scripts in `assets/` show them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from procprof.answers.answer import Table


@dataclass(frozen=True)
class Section:
    """`blocks` are its script's data, by name. `absent` says why it has nothing to show."""

    blocks: Mapping[str, dict[str, Any]] = field(default_factory=dict)
    remarks: Sequence[str] = ()
    table: Table[Any] | None = None
    absent: str = ""
