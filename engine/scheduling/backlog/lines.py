"""All that waits under one ceiling, searched for the first task that is too large for its room."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from allotter.engine.scheduling.backlog.racks import Gate, Label, Rack, take_some
from allotter.engine.scheduling.backlog.shelves import Bay, Shelf
from allotter.engine.scheduling.order.agenda import Agenda
from allotter.engine.scheduling.order.ranking import Key
from allotter.engine.scheduling.order.rungs import Demand
from allotter.projections.cluster import Ceiling
from allotter.projections.vectors import LANE, Kinds

if TYPE_CHECKING:
    from allotter.engine.scheduling.backlog.waiting import Cohort


class _LineRack(Rack):
    __slots__ = ()

    def entry_of(self, cohort: Cohort) -> tuple[Key, Key, int, Cohort]:
        """Sizes are not negated, to find those that are large enough."""
        order, rank = cohort.place()
        return () if cohort.reserved else order, rank, cohort.spec.size, cohort


class Line:
    """Most are never searched, so a cohort is given to a rack only when one is."""

    __slots__ = ("_agenda", "_ceiling", "_kinds", "_newcomers", "_racks", "count", "largest")

    def __init__(self, ceiling: Ceiling, agenda: Agenda, kinds: Kinds) -> None:
        self._ceiling, self._agenda, self._kinds = ceiling, agenda, kinds
        self._newcomers: dict[Cohort, None] = {}
        self._racks: dict[bool, Rack] = {}  # By whether its cohorts wait apart.
        self.count = 0
        self.largest = 0  # No less than any of the sizes.

    def add(self, cohort: Cohort) -> None:
        self.count += 1
        self.largest = self._kinds.larger(self.largest, cohort.spec.size)
        self._newcomers[cohort] = None

    def remove(self, cohort: Cohort) -> None:
        self.count -= 1
        self._newcomers.pop(cohort, None)
        for rack in self._racks.values():
            rack.discard(cohort)

    def note_move(self, cohort: Cohort) -> None:
        self._newcomers[cohort] = None

    def shelve_some(self) -> bool:
        """True once all is shelved, as it must be for a search."""
        for cohort in take_some(self._newcomers):
            if (apart := cohort.home is not cohort.leaf) not in self._racks:
                label = Label(Gate("headroom", self._ceiling), False, apart)
                self._racks[apart] = _LineRack(label, self._agenda, self._kinds)
            self._racks[apart].shelve(cohort)
        return not self._newcomers

    def first_too_large(self, before: Demand, counts: Callable[[Demand], bool]) -> Demand | None:
        """The first in the agenda's order that lacks room under the ceiling, and that `counts`."""
        agenda, load = self._agenda, self._ceiling.load
        shifts = (self._kinds.shifts[kind] for kind in self._ceiling.max)
        too_large = [max(LANE + 1 - (load >> shift & 2 * LANE + 1), 1) << shift for shift in shifts]
        best, bound = None, agenda.order(before)

        def search(part: Bay | Shelf, path: list[Key]) -> None:
            def ends_search(cohort: Cohort) -> bool:
                nonlocal best, bound
                assert isinstance(part, Shelf)
                # Its place on the shelf is never later than its first demand's true one.
                order, rank = part.tree.entries[cohort][:2]
                if [*path, *([] if part.rack.label.apart else [order]), rank] > bound:
                    return True
                if (true := agenda.order(demand := cohort.first())) < bound and counts(demand):
                    best, bound = demand, true
                return False

            if isinstance(part, Shelf):
                for size in too_large:
                    part.tree.first(size, allows=ends_search)
                return
            for key, below in part.in_order():
                if [*path, key] > bound:
                    return
                search(below, [*path, key])

        for rack in self._racks.values():
            if rack.shelves:
                search(rack.root, [])
        return best
