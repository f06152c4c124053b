"""How figures are held. What can be measured is in `agent.measures`."""

from collections.abc import Mapping, Sequence

NANOSECONDS = 1_000_000_000
Column = Sequence[int]
Columns = Mapping[str, Column]
