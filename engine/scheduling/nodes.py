"""Finds a node for a task: the first in node order that it may use and that has the room."""

from collections.abc import Callable, Collection, Hashable, Iterator
from functools import cache, lru_cache, partial
from operator import attrgetter

from allotter.engine.scheduling.fit_tree import FitTree
from allotter.engine.scheduling.labels import NodesByLabel
from allotter.engine.scheduling.order.ranking import may_outrank, outranks
from allotter.engine.scheduling.topology import Test, Topology
from allotter.projections.cluster import Node, Partition
from allotter.projections.vectors import LANE, Kinds
from allotter.projections.work import App, Spec, Task

_STANDINGS_KEPT = 4_096  # Many nodes are alike in size and load.


def suits(spec: Spec, node: Node) -> bool:
    """By the node's labels and taints alone."""
    rules = spec.ask.constraints
    return (not node.taints or rules.tolerates(node.taints)) and rules.selects(node.labels)


def is_open_to(task: Task, node: Node) -> bool:
    return task in node.holders or all(outranks(task, holder) for holder in node.holders)


class NodeFinder:
    def __init__(
        self, partition: Partition, kinds: Kinds, may_yield_to: Callable[[Task], bool]
    ) -> None:
        self._partition, self._kinds = partition, kinds
        self._may_yield_to = may_yield_to
        self.topology = Topology(partition)
        self.unreserved: FitTree[Node] = FitTree(kinds)  # In node order, with their free room.
        self._reserved: FitTree[Node] = FitTree(kinds)
        self._reservable: dict[Hashable, dict[Node, None]] = {}  # By capacity and taints.
        self._kind_of: dict[Node, Hashable] = {}
        self._capable: FitTree[Node] = FitTree(kinds)  # By size when empty; unreserved first.
        self.stale: dict[Node, None] = {}  # Nodes are put in order only when that is needed.
        self._stale_capable: dict[Node, None] = {}
        self.by_label = NodesByLabel(partition)
        self._weights = [(kind, w) for kind, w in partition.config.weights.items() if w]
        self.packs = partition.config.node_sort == "binpacking"
        self._was_overfilled = False  # Any node, at any time.
        self._standing = lru_cache(_STANDINGS_KEPT)(self._work_out_standing)

    def note_standing(self, node: Node) -> None:
        """More than its load has changed: what it could hold, or whether it is reserved."""
        self.stale[node] = self._stale_capable[node] = None
        self.unreserved.discard(node)
        self._reserved.discard(node)

    def note_node_change(self, node: Node) -> None:
        self.note_standing(node)
        self.by_label.note_change(node)
        self.topology.note_node_change()

    def free(self, node: Node) -> int:
        return self._kinds.surplus(node.total, node.load)

    def usable(self, node: Node) -> int:
        return self._kinds.surplus(node.total, node.foreign)

    def roomy(self, task: Task) -> Node | None:
        """Where the task can start now. A reserved node counts if it yields to the task."""
        if self.stale:
            self.refresh()
        spec = task.spec
        is_free_to_roam = task.app.gang is None and not self.topology.concerns(spec)
        allows = None if is_free_to_roam else self.neighbourhood(task)
        if task.node is not None or spec.ask.required_node is not None:
            own = task.node or self._partition.nodes.get(spec.ask.required_node or "")
            if own and spec.fits(self.free(own)) and self.may_use(task, own, allows):
                return own if is_open_to(task, own) else None
            if spec.ask.required_node is not None:
                return None
        suitable = few = None
        if spec.rules or allows or self._partition.tainted_nodes:
            suitable, few = self._narrowing(task)
        best = self.unreserved.first(spec.size, spec.rules, suitable, allows, few)
        if self._reserved.entries and self._may_yield_to(task):  # Its own was tried above.
            allows = _both(allows, partial(is_open_to, task))
            held = self._reserved.first(spec.size, spec.rules, suitable, allows, few)
            if held is not None and (best is None or held < best):
                best = held
        return None if best is None else best[3]

    def may_fit_in_full_cluster(self, task: Task) -> bool:
        """Only where a node is overfilled can another have room that the whole lacks."""
        self.refresh()
        return self._was_overfilled and self.may_fit(task)

    def may_fit(self, task: Task) -> bool:
        """Whether any node has the room, whoever may use it."""
        self.refresh()
        if task.node is not None and task.spec.fits(self.free(task.node)):
            return True
        return any(
            nodes.first(task.spec.size, "any") for nodes in (self.unreserved, self._reserved)
        )

    def may_take_over(self, task: Task) -> bool:
        """If not, no later task of its leaf and rules outranks the holder of a node that suits."""
        self.refresh()
        spec, domain, few = task.spec, task.app.domain, self.by_label.few_for(task)

        def yields(node: Node) -> bool:
            is_near = domain is None or domain in node.labels.items()
            return is_near and may_outrank(task, node.holders[0])

        return self._reserved.first(0, spec.rules, partial(suits, spec), yields, few) is not None

    def may_use(
        self, task: Task, node: Node, allows: Test | None, even_if_drained: bool = False
    ) -> bool:
        """Whether it could run there, were there room. `allows` is its `neighbourhood`."""
        required = task.spec.ask.required_node
        return (
            (node.id == required if required else even_if_drained or node.state == "Active")
            and task.spec.fits(self.usable(node))
            and suits(task.spec, node)
            and (allows is None or allows(node))
        )

    def capable(self, task: Task, allows: Test | None = None) -> Node | None:
        """Some node that could hold the task when empty; an unreserved one if there is any."""
        spec = task.spec
        if spec.ask.required_node is not None:
            node = self._partition.nodes.get(spec.ask.required_node)
            return node if node and self.may_use(task, node, allows) else None
        if self._stale_capable:
            self._refresh_capable()
        suitable = few = None
        if spec.rules or allows or self._partition.tainted_nodes:
            suitable, few = self._narrowing(task)
        found = self._capable.first(spec.size, spec.rules, suitable, allows, few)
        return None if found is None else found[3]

    def most_reservable(self, spec: Spec) -> int:
        """No unreserved node that suits tasks with these constraints can hold more of any type."""
        self.refresh()
        self._refresh_capable()
        most = 0
        few = self._few_that_suit(spec)
        if self.unreserved.first(0, spec.rules, partial(suits, spec), None, few):
            for alike in self._reservable.values():
                node = next(iter(alike))
                if spec.ask.constraints.tolerates(node.taints):
                    most = self._kinds.larger(most, node.total)
        return most

    def _narrowing(self, task: Task) -> tuple[Test | None, Collection[Node] | None]:
        """The test of labels and taints, unless all pass it, and a short list, if there is one."""
        is_choosy = task.spec.rules or self._partition.tainted_nodes
        return partial(suits, task.spec) if is_choosy else None, self.by_label.few_for(task)

    def _few_that_suit(self, spec: Spec) -> Collection[Node] | None:
        return self.by_label.few_that_suit(spec.ask.constraints) if spec.rules else None

    def _refresh_capable(self) -> None:
        for node in self._stale_capable:
            if (kind := self._kind_of.pop(node, None)) is not None:
                del self._reservable[kind][node]
                if not self._reservable[kind]:
                    del self._reservable[kind]
            if node.state != "Active":
                self._capable.discard(node)
                continue
            self._capable.put((bool(node.holders), node.id, self.usable(node), node))
            if not node.holders:
                kind = self._kind_of[node] = (node.total, node.taints)
                self._reservable.setdefault(kind, {})[node] = None
        self._stale_capable.clear()

    def neighbourhood(self, task: Task) -> Test | None:
        """The nodes that other tasks leave it: by affinity, spread, and its gang's domain."""
        allows = self.topology.test(task.spec) if self.topology.concerns(task.spec) else None
        app, label = task.app, task.app.within
        if label is None or app.gang is None:
            return allows
        if domain := app.domain:
            return _both(lambda node: domain in node.labels.items(), allows)
        return _both(self._promising_domains(app, label), allows)

    def _promising_domains(self, app: App, label: str) -> Test:
        """Those that have room for the whole gang now, or else those that ever could."""
        domains = self.by_label.domains(label)
        groups = app.gang.placeholders.values() if app.gang else ()
        members = [(next(reversed(group)).spec, len(group)) for group in groups if group]
        members.sort(key=lambda member: (member[1], -member[0].size))

        @cache
        def holds(domain: str, now: bool) -> bool:
            nodes = sorted(domains.get(domain, ()), key=attrgetter("id"))
            room = self.free if now else self.usable
            rooms = {node: room(node) for node in nodes if not (now and node.holders)}
            return all(_deduct(rooms, spec, count) for spec, count in members)

        self.refresh()
        has_room = all(self.unreserved.first(spec.size) for spec, _ in members)
        now = has_room and any(holds(domain, True) for domain in domains)
        return lambda node: label in node.labels and holds(node.labels[label], now)

    def emptiest(self, few: Collection[Node] | None = None) -> Iterator[Node]:
        """The unreserved nodes, or those among a few, least used first."""
        self.refresh()
        if few is not None:
            entries = filter(None, map(self.unreserved.entries.get, few))
            return (entry[3] for entry in sorted(entries, reverse=self.packs))
        return (entry[3] for entry in self.unreserved.in_order(backwards=self.packs))

    def refresh(self) -> None:
        for node in self.stale:
            place, room = self._standing(node.total, node.load)  # A drained one may be overfilled.
            if node.state == "Active":
                nodes = self._reserved if node.holders else self.unreserved
                nodes.put((place, node.id, room, node))
        self.stale.clear()

    def _work_out_standing(self, total: int, load: int) -> tuple[float, int]:
        """A node's place in the order, and its free room."""
        shifts, usage, whole = self._kinds.shifts, 0.0, 0.0
        for kind, weight in self._weights:
            if kind in shifts and (amount := total >> shifts[kind] & LANE):
                usage += weight * (1 - (amount - (load >> shifts[kind] & LANE)) / amount)
                whole += weight
        if whole:
            usage /= whole
        room = self._kinds.surplus(total, load)
        self._was_overfilled |= room + load != total
        return 1 - usage if self.packs else usage, room


def _deduct(rooms: dict[Node, int], spec: Spec, count: int) -> bool:
    for node in rooms:
        if spec.fits(rooms[node]) and suits(spec, node):
            while count and spec.fits(rooms[node]):
                rooms[node] -= spec.size
                count -= 1
            if not count:
                return True
    return False


def _both(first: Test | None, second: Test | None) -> Test | None:
    if first is None or second is None:
        return first or second
    return lambda node: first(node) and second(node)
