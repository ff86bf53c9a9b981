"""Cohorts that wait for room, in the agenda's order, with a search for the first that it holds."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator
from itertools import islice, takewhile
from typing import TYPE_CHECKING, NamedTuple

from allotter.engine.scheduling.fit_tree import FitTree
from allotter.engine.scheduling.order.ranking import Key
from allotter.engine.scheduling.order.rungs import Branch, Rung
from allotter.projections.work import Task

if TYPE_CHECKING:
    from allotter.engine.scheduling.backlog.racks import Rack
    from allotter.engine.scheduling.backlog.waiting import Cohort


class Probe(NamedTuple):
    """Asks for the first task that `room` holds, if it `wins` that room from a reservation."""

    room: int
    wins: Callable[[Task], bool] | None = None
    rivals: Hashable = None  # While this is equal, who lost in other leaves loses again.


class Shelf:
    """Those of one leaf, or of one application."""

    def __init__(self, rack: Rack, rung: Rung, leaf: Branch, bay: Bay) -> None:
        self.rack, self.rung, self.leaf, self.bay = rack, rung, leaf, bay
        self.tree: FitTree[Cohort] = FitTree(rack.kinds)

    def order(self) -> list[Key]:
        return [self.rack.agenda.key_of(rung) for rung in (*self.leaf.descent, self.rung)]

    def put(self, cohort: Cohort) -> None:
        self.tree.put(self.rack.entry_of(cohort))

    def first(self, probe: Probe, but: Rung | None = None) -> Cohort | None:
        def wins(cohort: Cohort) -> bool:
            return probe.wins is None or probe.wins(cohort.first().head)

        allows = wins if probe.wins and not self.rack.label.by_strength else None
        while (entry := self.tree.first(-probe.room, allows=allows)) is not None:
            cohort = entry[3]
            if entry[:2] == cohort.place():
                return cohort if wins(cohort) else None
            self.put(cohort)  # It has moved down.
        return None


class Bay:
    """The shelves under one queue. It puts them in order only when it is searched."""

    def __init__(self, rack: Rack, rung: Branch, bay: Bay | None) -> None:
        self.rack, self.rung, self.bay = rack, rung, bay
        self.parts: dict[Rung, Bay | Shelf] = {}
        self._tree: FitTree[Bay | Shelf] = FitTree(rack.kinds)
        self._unfiled: dict[Bay | Shelf, None] = {}
        self._moves_seen = rung.moves

    def add(self, part: Bay | Shelf) -> None:
        self.parts[part.rung] = part
        part.rung.filings += 1

    def remove(self, part: Bay | Shelf) -> None:
        del self.parts[part.rung]
        self._tree.discard(part)
        self._unfiled.pop(part, None)
        part.rung.filings -= 1
        if not part.rung.filings:
            self.rung.moved.pop(part.rung, None)

    def note_gain(self, part: Bay | Shelf) -> None:
        """It holds another cohort, so a search that failed there may succeed."""
        self._unfiled[part] = None
        if self.bay is not None:
            self.bay.note_gain(self)

    def first(self, probe: Probe, but: Rung | None = None) -> Cohort | None:
        if len(self.parts) == 1:
            [(rung, part)] = self.parts.items()
            return None if rung is but else part.first(probe)
        self._refile()
        found = None

        def serves(part: Bay | Shelf) -> bool:
            nonlocal found
            found = part.first(probe)
            return found is not None

        queue = self.rung.queue
        if probe.wins and queue.config.leaf and queue.policy.fifo:
            # One application's new reservation changes what another can win, so remember nothing.
            entry = self._tree.first(-probe.room, allows=serves)
        else:
            entry = self._tree.first(-probe.room, probe.rivals, serves, lambda p: p.rung is not but)
        return entry and found

    def in_order(self) -> Iterator[tuple[Key, Bay | Shelf]]:
        self._refile()
        return ((entry[0], entry[3]) for entry in self._tree.in_order())

    def _refile(self) -> None:
        branch, parts, unfiled = self.rung, self.parts, self._unfiled
        if self._moves_seen != branch.moves:
            news = takewhile(
                lambda move: move[1] > self._moves_seen, reversed(branch.moved.items())
            )
            moved = [rung for rung, _ in islice(news, len(parts))]
            for rung in parts if len(moved) == len(parts) else moved:
                if rung in parts:
                    unfiled[parts[rung]] = None
            self._moves_seen = branch.moves
        for part in unfiled:
            self._tree.put((self.rack.agenda.key_of(part.rung), id(part), 0, part))
        unfiled.clear()
