"""Cohorts that wait for the same room, and which of them freed room has yet to be offered to."""

from __future__ import annotations

from collections.abc import Hashable
from typing import TYPE_CHECKING, Literal, NamedTuple

from allotter.engine.scheduling.backlog.shelves import Bay, Shelf
from allotter.engine.scheduling.order.agenda import Agenda
from allotter.engine.scheduling.order.ranking import Key
from allotter.engine.scheduling.order.rungs import Branch, Rung
from allotter.projections.cluster import Ceiling
from allotter.projections.vectors import Kinds
from allotter.projections.work import Spec, Task

if TYPE_CHECKING:
    from allotter.engine.scheduling.backlog.waiting import Cohort

_SHELVED_AT_ONCE = 256
SHELVES_PER_SEARCH = 4  # Offering room to so many shelves costs about as much as one search.


class Gate(NamedTuple):
    """What must come free, and where. The first two kinds have no ceiling."""

    kind: Literal["nodes", "capacity", "headroom", "spare room", "guarantee", "slot"]
    ceiling: Ceiling | None = None
    holder: Task | None = None  # For whom room is set aside there.
    node_label: tuple[str, str] | None = None  # Only the nodes that have it are watched.

    @property
    def place(self) -> Hashable:
        return self.ceiling or self.node_label or self.kind


class Label(NamedTuple):
    """What the cohorts in one rack share. The last four matter only on nodes."""

    gate: Gate
    reserved: bool
    apart: bool
    may_reserve: bool = False
    rules: Hashable = None
    by_strength: bool = True  # An earlier one outranks all that a later one does.
    domain: Hashable = None  # That their gangs have settled in.


def take_some(cohorts: dict[Cohort, None]) -> list[Cohort]:
    """As many as may be shelved between two pauses."""
    return [cohorts.popitem()[0] for _ in range(min(len(cohorts), _SHELVED_AT_ONCE))]


class Rack:
    """Its bays mirror the tree of queues."""

    __slots__ = (
        "agenda", "bays", "kinds", "label", "leader", "rooms_seen", "scouting", "searched_at",
        "searches_left", "shelves", "tried", "unshelved",
    )  # fmt: skip

    def __init__(self, label: Label, agenda: Agenda, kinds: Kinds) -> None:
        self.label, self.agenda, self.kinds = label, agenda, kinds
        self.tried: dict[Cohort, None] = {}  # Since room last came free.
        self.unshelved: dict[Cohort, None] = {}
        self.shelves: dict[Rung, Shelf] = {}
        self.bays: dict[Rung, Bay] = {}
        self.scouting: dict[Shelf, None] = {}  # They offer no other until their scout is tried.
        self.searches_left = 0
        self.searched_at = -1  # A sequence number,
        self.leader: Shelf | None = None  # and the first shelf with a use for the room then.
        self.rooms_seen: object = None

    @property
    def root(self) -> Bay:
        return next(iter(self.bays.values()))

    def some_spec(self) -> Spec:
        return next(iter(next(iter(self.shelves.values())).tree.entries)).spec

    def is_empty(self) -> bool:
        return not (self.shelves or self.tried or self.unshelved)

    def shelves_in(self, leaf: Branch) -> list[Shelf]:
        homes = self.bays[leaf].parts if leaf in self.bays else (leaf,)
        return [self.shelves[home] for home in homes if home in self.shelves]

    def entry_of(self, cohort: Cohort) -> tuple[Key, Key, int, Cohort]:
        return *cohort.place(), -cohort.spec.size, cohort

    def shelve(self, cohort: Cohort) -> None:
        shelf = self.shelves.get(cohort.home)
        if shelf is None:
            bay = self._bay(cohort.leaf if self.label.apart else cohort.leaf.lineage[1])
            shelf = self.shelves[cohort.home] = Shelf(self, cohort.home, cohort.leaf, bay)
            bay.add(shelf)
        shelf.put(cohort)
        shelf.bay.note_gain(shelf)

    def discard(self, cohort: Cohort) -> None:
        self.tried.pop(cohort, None)
        self.unshelved.pop(cohort, None)
        if (shelf := self.shelves.get(cohort.home)) is None:
            return
        shelf.tree.discard(cohort)
        if not shelf.tree.entries:
            del self.shelves[shelf.rung]
            bay = shelf.bay
            bay.remove(shelf)
            while not bay.parts and bay.bay is not None:
                del self.bays[bay.rung]
                bay.bay.remove(bay)
                bay = bay.bay

    def _bay(self, branch: Branch) -> Bay:
        if branch not in self.bays:
            above = self._bay(branch.parent) if branch.parent else None
            self.bays[branch] = Bay(self, branch, above)
            if above is not None:
                above.add(self.bays[branch])
        return self.bays[branch]


class Racks:
    def __init__(self, agenda: Agenda, kinds: Kinds) -> None:
        self._agenda, self._kinds = agenda, kinds
        self._by_place: dict[Hashable, dict[Label, Rack]] = {}
        self.untidy: dict[Rack, None] = {}  # They are offered room once all is shelved.
        self.open: dict[Rack, None] = {}  # Each is searched for the shelf that is to go first.
        self.hot: dict[Shelf, None] = {}  # Each is to send a scout now, if it has a use for room.
        self.has_offers = False  # Any of those three may hold something.
        self.label_keys: set[str] = set()  # Of every gate's `node_label` so far.

    def put(self, cohort: Cohort, label: Label) -> None:
        alike = self._by_place.setdefault(label.gate.place, {})
        if (rack := alike.get(label)) is None:
            rack = alike[label] = Rack(label, self._agenda, self._kinds)
            if label.gate.node_label:
                self.label_keys.add(label.gate.node_label[0])
        if rack not in cohort.racks:
            cohort.racks += (rack,)

    def note_tried(self, cohort: Cohort) -> None:
        for rack in cohort.racks:
            rack.discard(cohort)
            rack.tried[cohort] = None

    def take(self, cohort: Cohort) -> None:
        for rack in cohort.racks:
            rack.discard(cohort)
            if rack.is_empty():
                place = rack.label.gate.place
                del self._by_place[place][rack.label]
                if not self._by_place[place]:
                    del self._by_place[place]
        cohort.racks = ()

    def note_room(self, place: Hashable) -> None:
        """Something has come free at the `place` of some gates."""
        if alike := self._by_place.get(place):
            for rack in alike.values():
                if rack.unshelved:
                    rack.unshelved |= rack.tried
                    rack.tried.clear()
                else:
                    rack.unshelved, rack.tried = rack.tried, rack.unshelved
                self.untidy[rack] = None
            self.has_offers = True

    def tidy_some(self) -> None:
        rack = next(reversed(self.untidy))
        for cohort in take_some(rack.unshelved):
            rack.shelve(cohort)
        if not rack.unshelved:
            del self.untidy[rack]
            rack.scouting.clear()
            rack.searches_left, rack.searched_at = len(rack.shelves) // SHELVES_PER_SEARCH, -1
            self.open[rack] = None

    def heat_all(self, rack: Rack) -> None:
        del self.open[rack]
        self.hot |= dict.fromkeys(rack.shelves.values())

    def note_scout_tried(self, shelf: Shelf) -> None:
        shelf.rack.scouting.pop(shelf, None)
        self.hot[shelf] = None
        self.has_offers = True
