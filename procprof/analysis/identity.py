"""Recognise one function across processes and runs, whatever its path and line."""

from collections import defaultdict
from collections.abc import Sequence

from procprof.model.profile import Function


class FunctionIndex:
    """A growing list of functions, in which each profile's functions find their place.

    Module, name and line settle most. A function on a new line is an old one that has moved if
    a namesake is left over, unless a later function of the module has kept its line: then the
    source is the same, and these are two lambdas, or a getter and a setter.
    """

    def __init__(self) -> None:
        self.functions: list[Function] = []
        self._seen: dict[Function, int] = {}
        self._by_line: dict[tuple[str, str, int], int] = {}
        self._namesakes: dict[tuple[str, str], list[int]] = defaultdict(list)

    def place(self, functions: Sequence[Function]) -> list[int]:
        """The position of each function in `self.functions`."""
        places = list(map(self._seen.get, functions))
        if None in places:
            self._place_newcomers(functions, places)
        return places  # type: ignore[return-value]

    def _place_newcomers(self, functions: Sequence[Function], places: list[int | None]) -> None:
        newcomers: dict[tuple[str, str], list[int]] = defaultdict(list)
        last_unmoved: dict[str, int] = {}
        taken = set(places)
        for position, (module, name, _, line) in enumerate(functions):
            place = places[position]
            if place is None:
                place = self._by_line.get((module, name, line))
                if place is None or place in taken:
                    newcomers[module, name].append(position)
                    continue
                self._seen[functions[position]] = places[position] = place
                taken.add(place)
            if self.functions[place].line == line and line > last_unmoved.get(module, 0):
                last_unmoved[module] = line

        for (module, name), positions in newcomers.items():
            unmoved = last_unmoved.get(module, 0)
            spare = sorted(
                (place for place in self._namesakes[module, name] if place not in taken),
                key=lambda place: -self.functions[place].line,
            )
            spare = [place for place in spare if self.functions[place].line >= unmoved]
            for position in sorted(positions, key=lambda position: functions[position].line):
                function = functions[position]
                place = spare.pop() if spare and function.line >= unmoved else self._add(function)
                self._seen[function] = places[position] = place

    def _add(self, function: Function) -> int:
        place = len(self.functions)
        self.functions.append(function)
        self._by_line.setdefault((function.module, function.name, function.line), place)
        self._namesakes[function.module, function.name].append(place)
        return place
