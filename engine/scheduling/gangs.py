"""Gangs: members take over placeholders, and nobody waits for room that those hold."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from heapq import heappop, heappush
from typing import TYPE_CHECKING

from allotter.engine import lifecycle
from allotter.engine.scheduling.topology import Test
from allotter.projections import ledger
from allotter.projections.apply_tasks import REPLACES_PLACEHOLDER
from allotter.projections.cluster import Node
from allotter.projections.work import App, Task

if TYPE_CHECKING:
    from allotter.engine.scheduling.scheduler import Scheduler


def placeholders_for(task: Task) -> dict[Task, None] | None:
    """The placeholders that a real task is to take over, if there are any."""
    gang, group = task.app.gang, task.spec.ask.task_group
    if gang is None or group is None or task.spec.placeholder:
        return None
    return gang.placeholders.get(group)


def kind_of_gang(app: App) -> Hashable:
    """Equal for gangs that hold nothing yet and ask for the same."""
    if app.gang is None or app.has_slot or not app.gang.gathering:
        return app
    groups = app.gang.placeholders.values()
    return app.within, *((next(reversed(group)).spec, len(group)) for group in groups if group)


class Gangs:
    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler = scheduler
        self.partial: dict[App, None] = {}  # Incomplete gangs that hold placeholders.
        self.members: list[tuple[int, int, int, Task]] = []  # A heap: placeholders await them.
        self.is_pretending = False

    def note_member(self, task: Task) -> None:
        heappush(self.members, (task.app.rank, -task.spec.priority, task.rank, task))

    def next_member(self) -> Task | None:
        """None if it has ceased to wait for a placeholder meanwhile."""
        task = heappop(self.members)[-1]
        return task if task.bookmark and placeholders_for(task) else None

    def leave_quota_for(self, task: Task) -> bool:
        """Whether the task's ceilings hold it beside the placeholders of incomplete gangs."""
        spec = task.spec
        for ceiling in task.app.ceilings:
            parked = sum(app.parked for app in self.partial if ceiling in app.ceilings)
            if ceiling.bias + parked + spec.size & spec.guard:
                return False
        return True

    def leave_node_for(self, task: Task) -> Test | None:
        """The task's neighbourhood, less the nodes that those placeholders leave too small."""
        finder = self._scheduler.finder
        allows = finder.neighbourhood(task)
        if not self.partial:
            return allows

        def leaves_room(node: Node) -> bool:
            parked = sum(
                other.spec.size
                for other in node.occupants
                if other.spec.placeholder and isinstance(other, Task) and other.app.gathering
            )
            room = self._scheduler.kinds.surplus(finder.usable(node), parked)
            return task.spec.fits(room) and (allows is None or allows(node))

        return leaves_room

    def replacement(self, task: Task, placeholders: dict[Task, None]) -> tuple[Task, Node] | None:
        """The placeholder that the member replaces, and the node that it then runs on."""
        finder, spec, surplus = self._scheduler.finder, task.spec, self._scheduler.kinds.surplus
        is_choosy = (
            spec.constrained
            or spec.ask.required_node is not None
            or finder.topology.concerns(spec)
            or self._scheduler.partition.tainted_nodes
        )
        for placeholder in placeholders:
            node = placeholder.host
            if not spec.fits(surplus(node.total, node.load - placeholder.spec.size)):
                continue  # Work from elsewhere has taken the room that it held.
            if not is_choosy:
                return placeholder, node
            with self.lifted([placeholder]):
                allows = finder.neighbourhood(task)
                if finder.may_use(task, node, allows, even_if_drained=True):
                    return placeholder, node
        placeholder = next(iter(placeholders))
        with self.lifted([placeholder]):
            elsewhere = finder.roomy(task)
        return None if elsewhere is None else (placeholder, elsewhere)

    def replace(self, task: Task, placeholder: Task, node: Node) -> None:
        journal = self._scheduler.journal
        lifecycle.start(journal, task, node, REPLACES_PLACEHOLDER)
        lifecycle.discard(journal, placeholder, "a member replaced it")

    @contextmanager
    def lifted(self, placeholders: list[Task]) -> Iterator[None]:
        """Pretend, for the length of a check, that these placeholders were not allocated."""
        self.is_pretending = True
        orders = {node: list(node.occupants) for node in {task.host for task in placeholders}}
        for task in placeholders:
            ledger.refund(task, task.host)
        try:
            yield
        finally:
            for task in placeholders:
                ledger.charge(task, task.host)
            for node, order in orders.items():  # It is part of the state, which must not change.
                node.occupants.clear()
                node.occupants |= dict.fromkeys(order)
            self.is_pretending = False
