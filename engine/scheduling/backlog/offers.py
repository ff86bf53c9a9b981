"""Offers freed room to those that wait for it, in the agenda's order.

Before each decision, the first shelf of each rack with a use for the room has a scout on the
agenda. Once searching a rack for it has cost as much as asking every shelf, every shelf is asked.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from allotter.engine.scheduling.backlog.racks import Rack
from allotter.engine.scheduling.backlog.rooms import Rooms
from allotter.engine.scheduling.backlog.shelves import Bay, Shelf
from allotter.engine.scheduling.backlog.waiting import Cohort
from allotter.engine.scheduling.order.rungs import Branch, Demand, Rung
from allotter.projections.cluster import Ceiling, Node

if TYPE_CHECKING:
    from allotter.engine.scheduling.scheduler import Scheduler


class Offers:
    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler, self._racks = scheduler, scheduler.waiting.racks
        self._rooms = Rooms(scheduler)

    def note_room(
        self, ceilings: Iterable[Ceiling], freed: dict[Node, None], altered: dict[Node, None]
    ) -> None:
        """The `altered` nodes may hold tasks that none could before, even when empty."""
        for place in (*ceilings, "nodes"):
            self._racks.note_room(place)
        if keys := self._racks.label_keys:
            for node in freed:
                for key in filter(keys.__contains__, node.labels):
                    self._racks.note_room((key, node.labels[key]))
        if altered:
            self._racks.note_room("capacity")
        self._rooms.note_freed(freed, altered)

    def close(self) -> None:
        """The pass is over, so nobody has a use for what is left."""
        self._rooms.clear()

    def offer_some(self) -> bool:
        """Take one step toward waking all that could go first. False if there is none."""
        racks = self._racks
        if racks.untidy:
            racks.tidy_some()
        elif racks.hot:
            self._offer(racks.hot.popitem()[0])
        else:
            for rack in racks.open:
                if not self._is_led(rack):
                    self._search(rack)
                    return True
            racks.has_offers = bool(racks.open)
            return False
        return True

    def offer_to_rivals(self, holder: Demand) -> bool:
        """Likewise for the tasks to which the holder's reservation may have to yield."""
        leaf, outdone = holder.applicant.branch, list(self._scheduler.agenda.outdone_in(holder))
        for rack in self._racks.open:
            if rack.shelves and not rack.label.reserved:
                if part := rack.shelves.get(leaf) or rack.bays.get(leaf):
                    self._heat_first(part, leaf)
                for parent, own, _ in outdone:
                    if parent in rack.bays:
                        self._heat_first(rack.bays[parent], but=own)
                self._heat_seniors(rack)
        return bool(self._racks.hot)

    def _is_led(self, rack: Rack) -> bool:
        is_current = rack.searched_at == self._scheduler.journal.state.sequence
        return is_current and rack.leader in rack.scouting

    def _search(self, rack: Rack) -> None:
        sequence = self._scheduler.journal.state.sequence
        rack.searches_left -= rack.searched_at != sequence
        if rack.searches_left < 0 or not rack.shelves:
            self._racks.heat_all(rack)
            return
        self._heat_seniors(rack)
        rack.searched_at, rack.leader = sequence, self._heat_first(rack.root)
        if rack.leader is None:
            del self._racks.open[rack]

    def _heat_seniors(self, rack: Rack) -> None:
        """A search of many leaves misses those who win a freed node only in their own."""
        if rack.label.gate.kind != "nodes" or rack.label.may_reserve:
            return
        rooms = self._rooms.on_nodes(rack)
        if rooms is not rack.rooms_seen:
            rack.rooms_seen = rooms
            for queue, holder in rooms.holders.items():
                if queue.policy.fifo and holder.allocation == "reserved":
                    self._racks.hot |= dict.fromkeys(
                        rack.shelves_in(holder.bookmark.applicant.branch)
                    )

    def _heat_first(
        self, part: Bay | Shelf, leaf: Branch | None = None, but: Rung | None = None
    ) -> Shelf | None:
        rack = part.rack
        probes = self._rooms.probes(rack, leaf.queue if leaf else None)
        found = filter(None, (part.first(probe, but) for probe in probes))
        shelves = [rack.shelves[cohort.home] for cohort in found]
        first = min(shelves, key=Shelf.order, default=None)
        if first is not None and first not in rack.scouting:
            self._racks.hot[first] = None
        return first

    def _offer(self, shelf: Shelf) -> None:
        rack = shelf.rack
        if shelf.tree.entries and shelf not in rack.scouting:
            probes = self._rooms.probes(rack, shelf.leaf.queue)
            if cohort := min(
                filter(None, map(shelf.first, probes)), key=Cohort.place, default=None
            ):
                rack.scouting[shelf] = None
                self._scheduler.waiting.open(cohort, shelf)
                self._rooms.note_use()
