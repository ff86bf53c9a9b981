"""Puts a blocked demand among its like, where the change that it waits for will find it."""

from __future__ import annotations

from collections.abc import Hashable
from typing import TYPE_CHECKING

from allotter.engine.scheduling.attempt import expiry
from allotter.engine.scheduling.backlog.racks import Gate, Label
from allotter.engine.scheduling.conditions import CAPACITY, NODE_ROOM, Blocked, Under
from allotter.engine.scheduling.gangs import kind_of_gang
from allotter.engine.scheduling.nodes import is_open_to
from allotter.engine.scheduling.order.rungs import Demand
from allotter.engine.scheduling.preempting.search import may_preempt_from
from allotter.engine.scheduling.quotas import never_fits, without_slot
from allotter.engine.scheduling.reservations import RESERVE_AFTER, may_reserve
from allotter.projections.cluster import Ceiling
from allotter.projections.work import Task

if TYPE_CHECKING:
    from allotter.engine.scheduling.scheduler import Scheduler

_ANY_NODE = Gate("nodes")


def park(scheduler: Scheduler, demand: Demand, blocked: Blocked) -> None:
    task, applicant, now = demand.head, demand.applicant, scheduler.journal.now
    app, spec = task.app, task.spec
    scheduler.waiting.expect_moves(applicant)
    ripe_at = expiry(task) or task.added_at + RESERVE_AFTER
    entitled_at = may_preempt_from(task) or 0
    retry_at = min(filter(now.__lt__, (ripe_at, entitled_at, blocked.retry_at or 0)), default=None)
    company = applicant if demand.waits_apart else applicant.priorities.highest
    likeness = (
        spec, app.ceilings, app.has_slot, company, ripe_at <= now, entitled_at <= now,
        demand.reserved, _peculiarity(scheduler, task),
    )  # fmt: skip
    conditions = tuple(
        _label(demand, gate, now) if (gate := _gate(scheduler, task, condition)) else condition
        for condition in blocked.conditions
    )
    # One that never fits, or whose application may not start, cannot be overtaken.
    is_in_line = CAPACITY not in blocked.conditions and not without_slot(app)
    scheduler.waiting.park(demand, likeness, Blocked(conditions, retry_at), is_in_line)
    if app.queue.policy.backoff:
        _back_off(demand, blocked, now)


def _peculiarity(scheduler: Scheduler, task: Task) -> Hashable:
    """What else sets the task apart from others of its size, queue, limits and age."""
    overtaken = scheduler.partition.overtaken
    if task.allocation == "reserved" and task.spec.fits(scheduler.finder.free(task.host)):
        return task
    if overtaken and any(c in overtaken and overtaken[c][1] is task for c in task.app.ceilings):
        return task
    return None if task.app.gang is None else kind_of_gang(task.app)


def _label(demand: Demand, gate: Gate, now: int) -> Label:
    if gate.ceiling is not None:
        return Label(gate, demand.reserved, demand.waits_apart)
    if gate.kind == "capacity":
        return Label(gate, demand.reserved, demand.waits_apart, rules=demand.head.spec.rules)
    task, highest = demand.head, demand.applicant.priorities.highest
    by_strength = (
        demand.reserved
        or demand.waits_apart
        or (task.spec.priority == highest and task.app.queue.policy.by_priority)
    )
    on_nodes = (may_reserve(task, now), task.spec.rules, by_strength, task.app.domain)
    return Label(gate, demand.reserved, demand.waits_apart, *on_nodes)


def _gate(scheduler: Scheduler, task: Task, condition: Hashable) -> Gate | None:
    if condition is NODE_ROOM:
        return _gate_on_nodes(scheduler, task)
    if condition is CAPACITY:  # Any other maximum changes only with a reload, or wakes its tasks.
        return Gate("capacity") if never_fits(task) in (None, scheduler.partition.root) else None
    if isinstance(condition, Ceiling):
        is_root = condition is scheduler.partition.root
        if is_root and not scheduler.finder.may_fit_in_full_cluster(task):
            return _gate_on_nodes(scheduler, task)
        return Gate("headroom", condition)
    if isinstance(condition, Under):
        is_set_aside = condition.wanted == "spare room"
        holder = scheduler.partition.overtaken[condition.ceiling][1] if is_set_aside else None
        return Gate(condition.wanted, condition.ceiling, holder)
    return None


def _gate_on_nodes(scheduler: Scheduler, task: Task) -> Gate:
    """A task that selects a rare label waits only for the nodes that have it.

    Not so if it could reserve one of them: a release on any node may give it the headroom.
    """
    by_label, rules = scheduler.finder.by_label, task.spec.ask.constraints
    if not task.spec.rules or (rare := by_label.rare_label(rules)) is None:
        return _ANY_NODE
    label, nodes = rare
    if may_reserve(task, scheduler.journal.now) and any(is_open_to(task, node) for node in nodes):
        return _ANY_NODE
    return Gate("nodes", node_label=label)


def _back_off(demand: Demand, blocked: Blocked, now: int) -> None:
    """After a back-off, every task is tried before the next, so the later ones do not starve."""
    applicant, policy = demand.applicant, demand.head.app.queue.policy
    applicant.parked[demand] = NODE_ROOM in blocked.conditions or CAPACITY in blocked.conditions
    if not applicant.ready:
        applicant.resume_at = 0
    elif not applicant.resume_at:
        failures = sum(other.count for other, no_node in applicant.parked.items() if no_node)
        if failures >= policy.backoff:
            applicant.resume_at = now + policy.backoff_delay
