"""Resource vectors packed into one integer, a lane for each type.

Adding, subtracting or comparing all types at once is then a single integer operation. The top
bit of each lane is a guard that catches the carry or borrow, and so gives the comparison.
"""

from collections.abc import Collection, Iterable, Mapping

from allotter.errors import Refused
from allotter.limits import MOST_RESOURCE_TYPES
from allotter.resources import Amounts

WIDTH = 90  # Three of CPython's digits: room for the sum of 2^26 amounts of 2^63.
GUARD_BIT = WIDTH - 1
LANE = (1 << GUARD_BIT) - 1


class Kinds:
    """The resource types seen so far, each with its lane."""

    def __init__(self) -> None:
        self.shifts: dict[str, int] = {}
        self.by_name: list[tuple[str, int]] = []
        self.runs_by_name: list[tuple[int, int, int]] = []  # Each run's shift, mask and width.
        self.guards = 0

    def require_room(self, names: Iterable[str]) -> None:
        new = {name for name in names if name not in self.shifts}
        if len(self.shifts) + len(new) > MOST_RESOURCE_TYPES:
            raise Refused(f"{min(new)}: a log holds at most {MOST_RESOURCE_TYPES} resource types")

    def _add(self, names: Iterable[str]) -> None:
        """Earlier names get higher lanes, so that a run of them compares as one number."""
        for name in sorted(set(names) - self.shifts.keys(), reverse=True):
            shift = self.shifts[name] = len(self.shifts) * WIDTH
            self.guards |= 1 << shift + GUARD_BIT
        self.by_name, runs = sorted(self.shifts.items()), list[tuple[int, int, int]]()
        for _, shift in self.by_name:
            width = WIDTH + (runs.pop()[2] if runs and runs[-1][0] == shift + WIDTH else 0)
            runs.append((shift, (1 << width) - 1, width))
        self.runs_by_name = runs

    def pack(self, amounts: Mapping[str, int]) -> int:
        packed, shifts = 0, self.shifts
        for name, amount in amounts.items():
            if name not in shifts:
                self._add(amounts)
            packed |= amount << shifts[name]
        return packed

    def unpack(self, packed: int) -> Amounts:
        """In name order, without zeros."""
        return {name: amount for name, shift in self.by_name if (amount := packed >> shift & LANE)}

    def guards_of(self, names: Collection[str]) -> int:
        guards, shifts = 0, self.shifts
        for name in names:
            if name not in shifts:
                self._add(names)
            guards |= 1 << shifts[name] + GUARD_BIT
        return guards

    def bias(self, most: Mapping[str, int]) -> int:
        """Added to a usage, it sets the guard of each type that is over `most`."""
        return lanes(self.guards_of(most)) - self.pack(most)

    def surplus(self, first: int, second: int) -> int:
        """`first - second`, or zero in the types where that is negative."""
        difference = (first | self.guards) - second
        enough = difference & self.guards
        return difference & enough - (enough >> GUARD_BIT)

    def larger(self, first: int, second: int) -> int:
        """The larger amount of each type."""
        return second + self.surplus(first, second)

    def smaller(self, first: int, second: int) -> int:
        return first - self.surplus(first, second)

    def present(self, packed: int) -> int:
        """The guards of the types that are not zero."""
        return packed + lanes(self.guards) & self.guards


def lanes(guards: int) -> int:
    """A mask over the amounts of the types whose guards are set."""
    return guards - (guards >> GUARD_BIT)
