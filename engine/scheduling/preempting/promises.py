"""Tasks that were promised room: each starts when its victims have stopped, or waits again."""

from __future__ import annotations

from typing import TYPE_CHECKING

from allotter.engine import lifecycle
from allotter.engine.scheduling.topology import Test
from allotter.projections.cluster import Ceiling, Node
from allotter.projections.vectors import lanes
from allotter.projections.work import Task

if TYPE_CHECKING:
    from allotter.engine.scheduling.scheduler import Scheduler


_NODES_REMEMBERED = 64


class Promises:
    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler = scheduler
        self.all_in_doubt = True
        self.to_check: dict[Task, None] = {}
        self.short_of_quota: dict[Task, None] = {}  # Their node has the room already.
        self.clearing: dict[Node, None] = {}  # Victims will leave unclaimed room there.

    def note_node(self, node: Node) -> None:
        for task in node.occupants:
            if isinstance(task, Task) and task.allocation == "promised":
                self.to_check[task] = None
        self.clearing[node] = None

    def note_room_freed(self, node: Node) -> None:
        if node.promised or node.stopping:
            self.note_node(node)
        self.to_check |= self.short_of_quota

    def note_all(self) -> None:
        self.all_in_doubt, partition = False, self._scheduler.partition
        if partition.root.promised or partition.root.stopping:
            for node in partition.nodes.values():
                if node.promised or node.stopping:
                    self.note_node(node)

    def soon_roomy(self, task: Task, may_take: Test) -> Node | None:
        """A node that will hold the task once its victims have stopped, with no further one."""
        surplus, found = self._scheduler.kinds.surplus, []
        for node in list(self.clearing):
            room = surplus(node.total, node.load - node.stopping)
            if not node.stopping:
                del self.clearing[node]
            elif task.spec.fits(room):
                if may_take(node):
                    found.append(node)
            elif not room or len(self.clearing) > _NODES_REMEMBERED:
                del self.clearing[node]
        return min(found, key=lambda node: node.id, default=None)

    def check(self) -> None:
        """Earlier tasks are the first to start, and the last to lose their promise."""
        if self.all_in_doubt:
            self.note_all()
        tasks = sorted(
            (t for t in self.to_check if t.allocation == "promised"), key=lambda t: t.rank
        )
        for task in self.to_check:
            self.short_of_quota.pop(task, None)
        self.to_check.clear()
        journal = self._scheduler.journal
        for task in reversed(tasks):
            if not self._can_be_kept(task):
                lifecycle.give_back(
                    journal, task, "the room that it was promised will not come free"
                )
        for task in tasks:
            if task.allocation == "promised" and self.node_has_room(task):
                if self.lacking(task):
                    self.short_of_quota[task] = None
                else:
                    lifecycle.start(journal, task, task.host, "its victims have stopped")

    def lacking(self, task: Task) -> list[Ceiling]:
        """The ceilings under which its victims have yet to leave it room."""
        spec, ceilings = task.spec, task.app.ceilings[:-1]  # A node's room is root's too.
        return [c for c in ceilings if c.load - c.promised + spec.size & spec.guard]

    def node_has_room(self, task: Task) -> bool:
        node = task.host
        return task.spec.fits(self._scheduler.kinds.surplus(node.total, node.load - node.promised))

    def _can_be_kept(self, task: Task) -> bool:
        node, guard, scheduler = task.host, task.spec.guard, self._scheduler
        return (
            scheduler.finder.may_use(task, node, None)
            and not scheduler.kinds.surplus(node.load - node.stopping, node.total) & lanes(guard)
            and not any(c.load - c.stopping & guard for c in task.app.ceilings[:-1])
        )
