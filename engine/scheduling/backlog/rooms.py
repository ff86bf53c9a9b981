"""How much room a rack is offered. It is quick and generous: it only chooses who is tried."""

from __future__ import annotations

from collections.abc import Hashable
from typing import TYPE_CHECKING, NamedTuple

from allotter.engine.scheduling import starvation
from allotter.engine.scheduling.backlog.racks import Label, Rack
from allotter.engine.scheduling.backlog.shelves import Probe
from allotter.engine.scheduling.nodes import suits
from allotter.engine.scheduling.order.ranking import may_outrank, priority_lead, standing
from allotter.projections.cluster import Ceiling, Node, Queue
from allotter.projections.vectors import lanes
from allotter.projections.work import Spec, Task

if TYPE_CHECKING:
    from allotter.engine.scheduling.scheduler import Scheduler

_NODES_PER_USE = 4  # The room is worked out again after one use for every so many freed nodes.


class OnNodes(NamedTuple):
    """The most of each type on any one node that suits."""

    unreserved: int  # Free, on a node that was freed.
    reserved: int
    holders: dict[Queue, Task]  # The weakest of each leaf on those,
    lowest: dict[Hashable, Task]  # and of each standing.
    reservable: int  # In all, on any unreserved node.


class Rooms:
    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler, self._kinds = scheduler, scheduler.kinds
        self._freed: dict[Node, None] = {}
        self._by_rules: dict[Hashable, OnNodes] = {}
        self._uses = 0

    def note_freed(self, nodes: dict[Node, None]) -> None:
        self._freed |= nodes
        self._by_rules.clear()

    def note_use(self) -> None:
        self._uses += 1
        if self._uses * _NODES_PER_USE >= len(self._freed):
            self._uses = 0
            self._by_rules.clear()

    def clear(self) -> None:
        self._freed.clear()

    def probes(self, rack: Rack, leaf: Queue | None = None) -> list[Probe]:
        """With a leaf, they also find those who are senior to its holders on freed nodes."""
        if (ceiling := rack.label.gate.ceiling) is not None:
            return [Probe(self._under(ceiling, rack.label))]
        rooms, reservations = self.on_nodes(rack), self._scheduler.reservations
        if rack.label.may_reserve:
            headroom = self._left(self._scheduler.partition.root.load)
            probes = [Probe(self._kinds.smaller(headroom, rooms.reservable))]
            if lowest := reservations.lowest():
                probes.append(Probe(headroom, reservations.may_yield_to, lowest))
        else:
            own = rooms.holders.get(leaf) if leaf else None

            def wins(task: Task) -> bool:
                if own is not None and may_outrank(task, own):
                    return True
                return any(priority_lead(task, holder)[0] > 0 for holder in rooms.lowest.values())

            probes = [Probe(rooms.unreserved), Probe(rooms.reserved, wins, (own, *rooms.lowest))]
        return [probe for probe in probes if probe.room]

    def on_nodes(self, rack: Rack) -> OnNodes:
        rules = rack.label.rules
        if rules not in self._by_rules:
            shelf = next(iter(rack.shelves.values()))
            self._by_rules[rules] = self._work_out(next(iter(shelf.tree.entries)).spec)
        return self._by_rules[rules]

    def _work_out(self, spec: Spec) -> OnNodes:
        finder, larger = self._scheduler.finder, self._kinds.larger
        unreserved = reserved = 0
        holders: list[Task] = []
        for node in self._freed:
            if node.state != "Active" or ((spec.rules or node.taints) and not suits(spec, node)):
                continue
            if not node.holders:
                unreserved = larger(unreserved, finder.free(node))
            elif node.holders[0].spec.ask.required_node is None:
                reserved = larger(reserved, finder.free(node))
                holders.append(node.holders[0])
        holders.sort(key=lambda holder: (-holder.spec.priority, holder.seniority()))
        weakest = {holder.app.queue: holder for holder in holders}
        by_shift = {standing(holder)[1]: holder for holder in holders}
        lowest: dict[Hashable, Task] = {standing(holder): holder for holder in by_shift.values()}
        return OnNodes(unreserved, reserved, weakest, lowest, finder.most_reservable(spec))

    def _under(self, ceiling: Ceiling, label: Label) -> int:
        kind, _, holder = label.gate
        if kind == "guarantee":
            assert isinstance(ceiling, Queue)
            under_guarantee = self._kinds.bias(ceiling.config.guaranteed) + ceiling.eventual
            return self._left(self._kinds.larger(ceiling.load - ceiling.stopping, under_guarantee))
        if holder is not None and holder is starvation.holder_at(self._scheduler, ceiling):
            return self._left(ceiling.load + holder.spec.size)
        return self._left(ceiling.load)

    def _left(self, load: int) -> int:
        """What a ceiling with this load has left."""
        return self._kinds.surplus(lanes(self._kinds.guards), load)
