"""A node kept for a task that has waited, so that room freed bit by bit adds up."""

from __future__ import annotations

from bisect import bisect_left, insort
from collections.abc import Hashable, Iterable, Iterator
from functools import partial
from itertools import islice, takewhile
from typing import TYPE_CHECKING

from allotter.engine import lifecycle
from allotter.engine.scheduling.nodes import is_open_to
from allotter.engine.scheduling.order.ranking import (
    may_outrank,
    outranks,
    priority_lead,
    standing,
    weakness,
)
from allotter.engine.scheduling.topology import Test
from allotter.projections.cluster import Node, Queue
from allotter.projections.vectors import LANE
from allotter.projections.work import Task
from allotter.resources import SECOND

if TYPE_CHECKING:
    from allotter.engine.scheduling.scheduler import Scheduler

RESERVE_AFTER = 2 * SECOND
KEPT_WITHOUT_HEADROOM = 3600 * SECOND
_NODES_COMPARED = 16


Holders = list[tuple[int, int, Task]]
"""Of one leaf and priority, earliest first: if the last does not yield, none does."""


def may_reserve(task: Task, now: int) -> bool:
    return task.allocation == "none" and now >= task.added_at + RESERVE_AFTER


class Reservations:
    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler = scheduler
        self._all: dict[Task, None] = {}
        self.made = 0
        self._yielding: dict[tuple[int, Queue | None], dict[Queue, Holders]] = {}
        self._priorities: dict[Queue | None, list[int]] = {}  # Of those, lowest first.

    def add(self, task: Task) -> None:
        self._all[task] = None
        self.made += 1
        if task.spec.ask.required_node is None:
            priority, shifting = key = standing(task)
            if key not in self._yielding:
                self._yielding[key] = {}
                insort(self._priorities.setdefault(shifting, []), priority)
            insort(self._yielding[key].setdefault(task.app.queue, []), (*task.seniority(), task))

    def remove(self, task: Task) -> None:
        del self._all[task]
        if task.spec.ask.required_node is None:
            priority, shifting = key = standing(task)
            leaf, by_leaf = task.app.queue, self._yielding[key]
            del by_leaf[leaf][bisect_left(by_leaf[leaf], task.seniority())]
            if not by_leaf[leaf]:
                del by_leaf[leaf]
            if not by_leaf:
                priorities = self._priorities[shifting]
                del self._yielding[key], priorities[bisect_left(priorities, priority)]
                if not priorities:
                    del self._priorities[shifting]

    def lowest(self) -> Hashable:
        """While this is equal, the same priorities win some reservation."""
        return tuple((shifting, levels[0]) for shifting, levels in self._priorities.items())

    def seniors(self, task: Task, below_priority: int) -> Iterator[Task]:
        """The holders in its leaf that are earlier, and of no lower priority."""
        priority, shifting = standing(task)
        levels = self._priorities.get(shifting, [])
        for level in levels[bisect_left(levels, priority) : bisect_left(levels, below_priority)]:
            holders = self._yielding[level, shifting].get(task.app.queue, [])
            yield from (entry[2] for entry in holders[: bisect_left(holders, task.seniority())])

    def may_yield_to(self, task: Task) -> bool:
        return any(
            may_outrank(task, holders[-1][2])
            for shifting in self._priorities
            for level in self._contested_by(task, shifting)
            for holders in level
        )

    def _contested_by(self, task: Task, shifting: Queue | None) -> Iterator[Iterable[Holders]]:
        """For each priority from the lowest up, the holders that it may outrank."""
        leaf = task.app.queue
        for priority in self._priorities[shifting]:
            by_leaf = self._yielding[priority, shifting]
            if priority_lead(task, next(iter(by_leaf.values()))[0][2])[0] > 0:
                yield by_leaf.values()
                continue
            if priority == task.spec.priority and leaf in by_leaf:
                yield (by_leaf[leaf],)
            return

    def choose(self, task: Task) -> Node | None:
        """The unreserved node closest to fitting, or else that of the weakest who yields."""
        scheduler = self._scheduler
        finder = scheduler.finder
        if not scheduler.gangs.leave_quota_for(task):
            return None
        allows = scheduler.gangs.leave_node_for(task)
        some = finder.capable(task, allows)
        if some is None or task.spec.ask.required_node is not None:
            return some
        few = finder.by_label.few_for(task)
        if some.holders:
            is_hopeless = few is not None and not any(is_open_to(task, node) for node in few)
            return None if is_hopeless else self._weakest_held(task, allows)
        eligible = (node for node in finder.emptiest(few) if finder.may_use(task, node, allows))
        return min(islice(eligible, _NODES_COMPARED), key=partial(self._shortfall, task))

    def _shortfall(self, task: Task, node: Node) -> tuple[float, float, str]:
        finder, kinds = self._scheduler.finder, self._scheduler.kinds
        missing = kinds.surplus(task.spec.size, finder.free(node))
        amounts = task.spec.ask.resources.items()
        parts = ((missing >> kinds.shifts[kind] & LANE) / amount for kind, amount in amounts)
        return sum(parts), *finder.unreserved.entries[node][:2]

    def _weakest_held(self, task: Task, allows: Test | None) -> Node | None:
        def weakest(holders: Holders) -> Task | None:
            latest_first = (holder for _, _, holder in reversed(holders))
            yielding = takewhile(partial(outranks, task), latest_first)
            return next((h for h in yielding if finder.may_use(task, h.host, allows)), None)

        finder, found = self._scheduler.finder, list[Task]()
        for shifting in self._priorities:
            levels = self._contested_by(task, shifting)
            found += next(filter(None, ([*filter(None, map(weakest, at))] for at in levels)), [])
        return max(found, key=weakness).host if found else None

    def make(self, task: Task, node: Node) -> None:
        journal = self._scheduler.journal
        for holder in node.holders:
            if holder.spec.ask.required_node is None:
                lifecycle.give_back(journal, holder, f"its reservation yields to {task!r}")
        is_tied = task.spec.ask.required_node is not None
        cause = "its required node has no room" if is_tied else "no node has had room for 2 seconds"
        lifecycle.reserve(journal, task, node, cause)

    def drop_hopeless(self, node: Node | None = None) -> None:
        """End the reservations, of one node or of all, that waiting can no longer fulfil."""
        scheduler = self._scheduler
        for task in node.holders if node else sorted(self._all, key=lambda task: task.rank):
            if not (
                scheduler.gangs.leave_quota_for(task)
                and scheduler.finder.may_use(task, task.host, scheduler.gangs.leave_node_for(task))
            ):
                cause = f"it could not start on {task.host.id} even if running tasks ended"
                lifecycle.give_back(scheduler.journal, task, cause)
