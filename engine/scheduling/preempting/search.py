"""Preemption for a queue's guarantee, and for a task that requires a node."""

from __future__ import annotations

from bisect import bisect_left, insort
from collections.abc import Hashable, Iterator
from functools import partial
from heapq import merge
from itertools import islice, takewhile
from typing import TYPE_CHECKING, NamedTuple

from allotter.engine import lifecycle
from allotter.engine.scheduling import quotas
from allotter.engine.scheduling.conditions import ANY_CHANGE, Blocked, Prey, Under
from allotter.engine.scheduling.order.ranking import outranks, shown
from allotter.engine.scheduling.preempting.victims import (
    Need,
    Preference,
    Selection,
    is_evictable,
    is_immune,
    preference,
)
from allotter.projections.cluster import Node, Queue
from allotter.projections.vectors import lanes
from allotter.projections.work import Task
from allotter.resources import SECOND

if TYPE_CHECKING:
    from allotter.engine.scheduling.scheduler import Scheduler

Running = list[tuple[bool, int, int, Task]]
"""A leaf's tasks, each after its `preference`, in that order."""

_NODES_COMPARED = 12
_SEARCHED_ELSEWHERE = 64
_COSTLY_SEARCH = 2_000  # Candidates looked at.
_PAUSE_AFTER_COSTLY_SEARCH = 15 * SECOND
_FAILURES_KEPT = 32
_ANY_PRIORITY = float("inf")


class Eviction(NamedTuple):
    victims: list[Task]  # Least preferred first.
    node: Node

    def cost(self) -> tuple[list[Preference], str]:
        return [preference(task) for task in self.victims], self.node.id


def guarantors(leaf: Queue) -> list[Queue]:
    """The queues whose guarantees entitle the leaf's tasks: its own, or else its ancestors'."""
    return [leaf] if leaf.config.guaranteed else [q for q in leaf.lineage if q.config.guaranteed]


def may_preempt_from(task: Task) -> int | None:
    """The time from which the task may preempt for its queue's guarantee, if it ever may."""
    ask, leaf = task.spec.ask, task.app.queue
    if (
        ask.may_preempt
        and not ask.required_node
        and leaf.partition.config.preemption
        and guarantors(leaf)
    ):
        return task.added_at + leaf.policy.preemption_delay
    return None


def highest_in_reach(prey: Prey, leaf: Queue) -> float:
    """The highest priority that may be evicted in `leaf`. Shared ancestors cancel out."""
    mine, priority = prey.leaf.lineage, prey.priority
    for queue in mine:
        if queue not in leaf.lineage:
            priority = shown(queue, priority)
    for queue in reversed(leaf.lineage):
        if queue not in mine:
            if queue.policy.priority_fence:
                return _ANY_PRIORITY if queue.policy.offset <= priority else -_ANY_PRIORITY
            priority -= queue.policy.offset
    return priority


def _is_fence(queue: Queue) -> bool:
    return queue.parent is None or queue.policy.preemption == "fence"


class Preemption:
    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler, self._kinds = scheduler, scheduler.kinds
        self.running: dict[Queue, Running] | None = None  # Kept only once it has been needed.
        self._exposed: tuple[int, list[Queue]] = (-1, [])
        self.paused: dict[Hashable, int] = {}
        self._effort = 0
        self.failures: tuple[object, dict[Hashable, list[tuple[Task, Blocked]]]] = (None, {})

    def track(self, task: Task, is_candidate: bool) -> None:
        if self.running is not None and not is_immune(task):
            tasks, key = self.running.setdefault(task.app.queue, []), preference(task)
            at = bisect_left(tasks, key)
            if at < len(tasks) and tasks[at][3] is task:
                del tasks[at]
            if is_candidate:
                insort(tasks, (*key, task))
            elif not tasks:
                del self.running[task.app.queue]

    def for_required_node(self, task: Task, node: Node) -> Eviction | None:
        now, enabled = self._scheduler.journal.now, node.partition.config.preemption
        candidates = [
            other
            for other in node.occupants
            if enabled
            and isinstance(other, Task)
            and is_evictable(other, now)
            and other.spec.priority <= task.spec.priority
        ]
        selection = Selection(self._kinds, self._node_needs(task, node), exempt=None)
        if selection.take_in_order(sorted(candidates, key=preference)):
            return Eviction(selection.without_spares(), node)
        return None

    def for_guarantee(self, task: Task) -> Eviction | Blocked:
        """Afterwards the task is within every maximum, and the guarantee that entitles it."""
        leaf, spec, now = task.app.queue, task.spec, self._scheduler.journal.now
        over_max = {
            q: quotas.excess(q.load - q.stopping + spec.size, spec.guard) for q in leaf.lineage
        }
        needs = [Need(amount, queue) for queue, amount in over_max.items() if amount]
        for queue in guarantors(leaf):
            biased = self._kinds.bias(queue.config.guaranteed) + queue.eventual + spec.size
            if amount := quotas.excess(biased, spec.guard):
                needs.append(Need(amount, queue))
        if any(need.place is leaf for need in needs):
            return Blocked((Under(leaf, "guarantee"),))  # A leaf never preempts its own tasks.
        kind, prey = (leaf, spec), Prey(leaf, spec.priority)
        if self.paused.get(kind, 0) > now:
            return Blocked((ANY_CHANGE,), self.paused[kind])
        failed = self._failures_like(task)
        for smaller, blocked in failed:
            if smaller.spec.fits(spec.size) and smaller.seniority() < task.seniority():
                return blocked
        reach = self._reach(prey, next(q for q in leaf.lineage if _is_fence(q) or over_max[q]))
        self._effort = 0
        if eviction := self._best_eviction(task, needs, reach):
            return eviction
        if self._effort > _COSTLY_SEARCH:
            self.paused = {other: until for other, until in self.paused.items() if until > now}
            self.paused[kind] = now + _PAUSE_AFTER_COSTLY_SEARCH
        blocked = Blocked((ANY_CHANGE if self.has(prey) else prey,))
        if self._effort <= _COSTLY_SEARCH and len(failed) < _FAILURES_KEPT:
            failed.append((task, blocked))
        return blocked

    def _failures_like(self, task: Task) -> list[tuple[Task, Blocked]]:
        """Of searches since the last change. A later task that is no smaller would fail too."""
        scheduler, app, spec = self._scheduler, task.app, task.spec
        if app.gang is not None or task.node or scheduler.finder.topology.concerns(spec):
            return []
        moment = (scheduler.journal.state.sequence, scheduler.journal.now)
        if self.failures[0] != moment:
            self.failures = (moment, {})
        kind = (app.queue if app.queue.policy.by_priority else app, spec.priority, spec.rules)
        return self.failures[1].setdefault(kind, [])

    def has(self, prey: Prey) -> bool:
        """If not, preemption can free nothing, for a task of any size."""
        reach = self._reach(prey, next(filter(_is_fence, prey.leaf.lineage)))
        return bool(prey.leaf.partition.root.stopping) or any(self._within(reach))

    def _reach(self, prey: Prey, scope: Queue) -> dict[Queue, float]:
        """The leaves that can lose a task, each with the highest priority that it can lose."""
        return {
            leaf: highest_in_reach(prey, leaf)
            for leaf in self._exposed_leaves()
            if leaf is not prey.leaf and scope in leaf.lineage
        }

    def _exposed_leaves(self) -> list[Queue]:
        """Those that can lose a task: all but the disabled, and those within their guarantee."""
        scheduler, kinds = self._scheduler, self._kinds
        if self.running is None:
            self.running = {}
            for node in scheduler.partition.nodes.values():
                for task in node.occupants:
                    if (
                        isinstance(task, Task)
                        and task.allocation != "stopping"
                        and not is_immune(task)
                    ):
                        entry = (*preference(task), task)
                        self.running.setdefault(task.app.queue, []).append(entry)
            for tasks in self.running.values():
                tasks.sort()
        sequence = scheduler.journal.state.sequence
        if self._exposed[0] != sequence:
            self._exposed = (
                sequence,
                [
                    leaf
                    for leaf in self.running
                    if leaf.policy.preemption != "disabled"
                    and (
                        not leaf.config.guaranteed
                        or kinds.bias(leaf.config.guaranteed) + leaf.eventual & kinds.guards
                    )
                ],
            )
        return self._exposed[1]

    def _best_eviction(
        self, task: Task, needs: list[Need], reach: dict[Queue, float]
    ) -> Eviction | None:
        finder = self._scheduler.finder
        allows = finder.neighbourhood(task)

        def may_take(node: Node) -> bool:
            return finder.may_use(task, node, allows) and not any(
                holder is not task and outranks(holder, task) for holder in node.holders
            )

        if needs and self._select(task, needs, None, reach) is None:
            return None
        options: list[Eviction] = []
        seen: set[Node] = set()

        def consider(node: Node) -> None:
            seen.add(node)
            if may_take(node) and (victims := self._select(task, needs, node, reach)) is not None:
                options.append(Eviction(victims, node))

        if roomy := finder.roomy(task) or self._scheduler.promises.soon_roomy(task, may_take):
            consider(roomy)
        for candidate in self._candidates(task, reach):
            self._effort += 1
            if options:
                best = min(options, key=Eviction.cost).victims
                if (
                    len(options) >= _NODES_COMPARED
                    or not best
                    or preference(best[0]) <= preference(candidate)
                ):
                    break
            if candidate.host not in seen:
                consider(candidate.host)
        return min(options, key=Eviction.cost, default=None)

    def _select(
        self, task: Task, needs: list[Need], node: Node | None, reach: dict[Queue, float]
    ) -> list[Task] | None:
        occupants = [other for other in node.occupants if isinstance(other, Task)] if node else []
        here = sorted(filter(partial(self._may_evict, task, reach), occupants), key=preference)
        all_needs = [*self._node_needs(task, node), *needs] if node else needs
        selection = Selection(self._kinds, all_needs, exempt=task.app.queue.lineage)
        found = (node is None or selection.take_in_order(here, only_for=node)) and (
            not selection.unmet() or selection.take_in_order(self._candidates(task, reach))
        )
        if not found and selection.met_a_guarantee and self._effort < 10 * _COSTLY_SEARCH:
            others = (other for other in self._candidates(task, reach) if other.node is not node)
            found = selection.search([*here, *islice(others, _SEARCHED_ELSEWHERE if needs else 0)])
        self._effort += selection.effort
        return selection.without_spares() if found else None

    def _node_needs(self, task: Task, node: Node) -> list[Need]:
        wanted = node.load - node.stopping + task.spec.size
        amount = self._kinds.surplus(wanted, node.total) & lanes(task.spec.guard)
        return [Need(amount, node)] if amount else []

    def _candidates(self, task: Task, reach: dict[Queue, float]) -> Iterator[Task]:
        """Every task that may be evicted, most preferred first."""
        return filter(partial(self._may_evict, task, reach), self._within(reach))

    def _within(self, reach: dict[Queue, float]) -> Iterator[Task]:

        def up_to(
            tasks: Running, opted_out: bool, highest: float
        ) -> Iterator[tuple[bool, int, int, Task]]:
            entries = map(tasks.__getitem__, range(bisect_left(tasks, (opted_out,)), len(tasks)))
            return takewhile(lambda entry: entry[0] == opted_out and entry[1] <= highest, entries)

        running = self.running or {}
        for opted_out in (False, True):
            for entry in merge(
                *(up_to(running[leaf], opted_out, top) for leaf, top in reach.items())
            ):
                yield entry[3]

    def _may_evict(self, task: Task, reach: dict[Queue, float], victim: Task) -> bool:
        # Gangs ask again for lost placeholders, so two of them could evict each other for ever.
        comes_back = victim.spec.placeholder and victim.app.gathering
        return (
            victim.spec.priority <= reach.get(victim.app.queue, -_ANY_PRIORITY)
            and is_evictable(victim, self._scheduler.journal.now)
            and not (comes_back and task.spec.placeholder and victim.app.rank < task.app.rank)
        )

    def carry_out(self, task: Task, eviction: Eviction) -> None:
        journal = self._scheduler.journal
        why = (
            "its required node"
            if task.spec.ask.required_node
            else f"the guarantee of {task.app.path}"
        )
        lifecycle.promise(journal, task, eviction.node, f"it preempts for {why}")
        for victim in reversed(eviction.victims):
            lifecycle.request_stop(
                journal, victim, f"preempted by {task!r}, for {why}", "preempted", task
            )
