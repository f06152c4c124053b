"""A table is typed rows, and one description of its columns for every form that it takes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, Literal, TypeVar

from procprof.answers.notes import Notes

Row = TypeVar("Row")


class Column(Generic[Row]):
    """`cell` gives its text, and `fields` its JSON. It may lack either."""

    def __init__(
        self,
        header: str = "",
        cell: Callable[[Row], str] | None = None,
        holds: Literal["figures", "words", "functions", "modules"] = "figures",
        /,
        **fields: Callable[[Row], Any],
    ) -> None:
        self.header, self.cell, self.holds, self.fields = header, cell, holds, fields


def record(columns: Sequence[Column[Row]], row: Row) -> dict[str, Any]:
    words_first = sorted(columns, key=lambda column: column.holds == "figures")
    return {name: of(row) for column in words_first for name, of in column.fields.items()}


@dataclass(frozen=True)
class Table(Generic[Row]):
    """`details` gives further lines to put under a row."""

    notes: Notes
    columns: Sequence[Column[Row]]
    rows: Sequence[Row]
    details: Callable[[Row], Sequence[str]] = lambda _: ()

    @property
    def shown(self) -> list[Column[Row]]:
        return [column for column in self.columns if column.cell]

    @property
    def header(self) -> list[str]:
        names = [column.header for column in self.shown]
        return names if any(names) else []

    def cells(self, row: Row) -> list[str]:
        return [column.cell(row) for column in self.columns if column.cell]

    def records(self) -> list[dict[str, Any]]:
        return [record(self.columns, row) for row in self.rows]
