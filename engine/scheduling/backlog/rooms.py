"""How much room a rack is offered. It is quick and generous: it only chooses who is tried."""

from __future__ import annotations

from collections.abc import Hashable
from functools import reduce
from itertools import starmap
from typing import TYPE_CHECKING, NamedTuple

from allotter.engine.scheduling import starvation
from allotter.engine.scheduling.backlog.racks import Gate, Rack
from allotter.engine.scheduling.backlog.shelves import Probe
from allotter.engine.scheduling.nodes import suits
from allotter.engine.scheduling.order.ranking import may_outrank, priority_lead, standing, weakness
from allotter.projections.cluster import Ceiling, Node, Queue
from allotter.projections.vectors import lanes
from allotter.projections.work import Spec, Task

if TYPE_CHECKING:
    from allotter.engine.scheduling.scheduler import Scheduler

_NODES_PER_USE = 4  # The room is worked out again after one use for every so many freed nodes.


class OnNodes(NamedTuple):
    """The most of each type on any one node that suits."""

    freed: int  # So many of the freed nodes have been looked at.
    unreserved: int  # Free, on a node that was freed.
    reserved: int
    holders: dict[Queue, Task]  # The weakest of each leaf on those,
    lowest: dict[Queue | None, Task]  # and under each queue that shifts priorities.


_NOTHING = OnNodes(0, 0, 0, {}, {})


class Rooms:
    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler, self._kinds = scheduler, scheduler.kinds
        self._freed: list[Node] = []  # In this pass; some more than once.
        self._altered: dict[Node, None] = {}
        self._by_rules: dict[Hashable, OnNodes] = {}
        self._most_reservable: dict[Hashable, int] = {}  # By rules.
        self._largest: dict[Hashable, int] = {}  # Of the altered nodes, by rules.
        self._uses = 0

    def note_freed(self, freed: dict[Node, None], altered: dict[Node, None]) -> None:
        self._freed += freed
        self._most_reservable.clear()
        if altered:
            self._altered |= altered
            self._largest.clear()
        self.note_use()

    def note_use(self) -> None:
        self._uses += 1
        if self._uses * _NODES_PER_USE >= len(self._freed):
            self._uses, self._freed = 0, list(dict.fromkeys(self._freed))
            self._by_rules.clear()
            self._most_reservable.clear()

    def clear(self) -> None:
        for known in (
            self._freed,
            self._altered,
            self._by_rules,
            self._most_reservable,
            self._largest,
        ):
            known.clear()

    def probes(self, rack: Rack, leaf: Queue | None = None) -> list[Probe]:
        """With a leaf, they also find those who are senior to its holders on freed nodes."""
        gate = rack.label.gate
        if gate.ceiling is not None:
            probes = [Probe(self._under(gate.ceiling, gate))]
        elif gate.kind == "capacity":
            probes = [Probe(self._largest_altered(rack))]
        elif rack.label.may_reserve:
            probes = self._to_reserve(rack)
        else:
            probes = self._to_start(rack, leaf)
        return [probe for probe in probes if probe.room]

    def _to_start(self, rack: Rack, leaf: Queue | None) -> list[Probe]:
        rooms = self.on_nodes(rack)
        if not rooms.reserved:
            return [Probe(rooms.unreserved)]
        own = rooms.holders.get(leaf) if leaf else None

        def wins(task: Task) -> bool:
            if own is not None and may_outrank(task, own):
                return True
            return any(priority_lead(task, holder)[0] > 0 for holder in rooms.lowest.values())

        rivals = (own, *map(standing, rooms.lowest.values()))
        return [Probe(rooms.unreserved), Probe(rooms.reserved, wins, rivals)]

    def _to_reserve(self, rack: Rack) -> list[Probe]:
        """Whoever could start could also reserve, so these probes find both."""
        scheduler, spec = self._scheduler, rack.some_spec()
        # Those who wait for a few nodes hear of no other room, so they must not let this pass.
        load = 0 if rack.label.gate.node_label else scheduler.partition.root.load
        reservations, headroom = scheduler.reservations, self._left(load)
        if spec.rules not in self._most_reservable:
            self._most_reservable[spec.rules] = scheduler.finder.most_reservable(spec)
        unreserved = Probe(self._kinds.smaller(headroom, self._most_reservable[spec.rules]))
        if not (lowest := reservations.lowest()):
            return [unreserved]
        rules = spec.ask.constraints
        if not (rules.node_selector or rules.node_affinity or rack.label.domain):
            return [unreserved, Probe(headroom, reservations.may_yield_to, lowest)]

        def wins(task: Task) -> bool:
            return reservations.may_yield_to(task) and scheduler.finder.may_take_over(task)

        return [unreserved, Probe(headroom, wins, reservations.made)]

    def on_nodes(self, rack: Rack) -> OnNodes:
        rules = rack.label.rules
        known = self._by_rules.get(rules)
        if known is None or known.freed < len(self._freed):
            known = self._by_rules[rules] = self._extend(known or _NOTHING, rack.some_spec())
        return known

    def _extend(self, known: OnNodes, spec: Spec) -> OnNodes:
        finder, larger = self._scheduler.finder, self._kinds.larger
        reserved, holders, lowest = known.reserved, dict(known.holders), dict(known.lowest)
        unheld: set[tuple[int, int]] = set()  # Many nodes are alike.
        for node in self._freed[known.freed :]:
            if node.state != "Active" or ((spec.rules or node.taints) and not suits(spec, node)):
                continue
            if not node.holders:
                unheld.add((node.total, node.load))
            elif (holder := node.holders[0]).spec.ask.required_node is None:
                reserved = larger(reserved, finder.free(node))
                leaf, shifting = holder.app.queue, standing(holder)[1]
                holders[leaf] = max(holder, holders.get(leaf, holder), key=weakness)
                lowest[shifting] = max(holder, lowest.get(shifting, holder), key=weakness)
        unreserved = reduce(larger, starmap(self._kinds.surplus, unheld), known.unreserved)
        return OnNodes(len(self._freed), unreserved, reserved, holders, lowest)

    def _largest_altered(self, rack: Rack) -> int:
        rules, spec = rack.label.rules, rack.some_spec()
        if rules not in self._largest:
            totals = {node.total for node in self._altered if suits(spec, node)}
            self._largest[rules] = reduce(self._kinds.larger, totals, 0)
        return self._largest[rules]

    def _under(self, ceiling: Ceiling, gate: Gate) -> int:
        kind, holder = gate.kind, gate.holder
        if kind == "slot":
            return self._left(0) if ceiling.slots < ceiling.max_apps else 0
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
