"""Tries one task, and changes nothing: it can start, can make some other move, or is blocked."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from functools import partial
from typing import TYPE_CHECKING

from allotter.engine import lifecycle
from allotter.engine.scheduling import quotas, starvation
from allotter.engine.scheduling.conditions import (
    ANY_CHANGE,
    CAPACITY,
    ITS_NODE,
    NODE_ROOM,
    TOPOLOGY,
    Blocked,
    Prey,
    Under,
)
from allotter.engine.scheduling.gangs import placeholders_for
from allotter.engine.scheduling.preempting.search import Eviction, may_preempt_from
from allotter.engine.scheduling.reservations import KEPT_WITHOUT_HEADROOM, may_reserve
from allotter.projections.cluster import Ceiling, Node
from allotter.projections.work import Task

if TYPE_CHECKING:
    from allotter.engine.scheduling.scheduler import Scheduler

Move = Callable[[], None]
Outcome = Node | Move | Blocked


def attempt(scheduler: Scheduler, task: Task) -> Outcome:
    app = task.app
    if not app.has_slot and (full := quotas.without_slot(app)):
        return Blocked((Under(full, "slot"),))
    if app.gang is not None and (placeholders := placeholders_for(task)):
        if replacement := scheduler.gangs.replacement(task, placeholders):
            return partial(scheduler.gangs.replace, task, *replacement)
        return Blocked((ANY_CHANGE,))
    if task.spec.ask.required_node is not None:
        outcome = _claim_required_node(scheduler, task)
    elif quotas.short_at(task) is not None:
        outcome = _without_headroom(scheduler, task, quotas.lacking(task))
    elif scheduler.partition.overtaken and (aside := starvation.held_back_at(scheduler, task)):
        outcome = _held_back(scheduler, task, aside)
    elif node := scheduler.finder.roomy(task):
        return node
    else:
        outcome = _without_node(scheduler, task)
    if isinstance(outcome, Blocked) and (due := expiry(task)) and due <= scheduler.journal.now:
        excused = scheduler.partition.root if task.spec.ask.required_node else None
        if quotas.short_at(task) not in (None, excused):
            cause = "it lacks headroom after an hour"
            return partial(lifecycle.give_back, scheduler.journal, task, cause)
        return Blocked((*outcome.conditions, ANY_CHANGE), outcome.retry_at)
    return outcome


def expiry(task: Task) -> int | None:
    """From when its reservation lasts only as long as it has headroom."""
    return task.since + KEPT_WITHOUT_HEADROOM if task.allocation == "reserved" else None


def _without_headroom(scheduler: Scheduler, task: Task, lacking: list[Ceiling]) -> Move | Blocked:
    if _never_fits(scheduler, task):
        return Blocked((CAPACITY,))
    for ceiling in lacking:
        if ceiling.limit is not None:  # Nobody is preempted for a user's or group's limit.
            return Blocked((ceiling,))
    return _wait_or_preempt(scheduler, task, (lacking[0],))


def _held_back(scheduler: Scheduler, task: Task, aside: Ceiling) -> Move | Blocked:
    outcome = _wait_or_preempt(scheduler, task, (Under(aside, "spare room"),))
    if isinstance(outcome, Blocked) and isinstance(outcome.conditions[-1], Prey):
        # It may preempt, so it needs no victim to pass: room on a node will do.
        return Blocked((*outcome.conditions[:-1], ANY_CHANGE))
    return outcome


def _without_node(scheduler: Scheduler, task: Task) -> Move | Blocked:
    if _never_fits(scheduler, task):
        return Blocked((CAPACITY,))
    conditions: tuple[Hashable, ...] = (NODE_ROOM,)
    if scheduler.finder.topology.narrows(task.spec) and _has_a_prospect(scheduler, task):
        conditions += (TOPOLOGY,)
    if task.app.within is not None and task.app.domain is None:
        conditions += (ANY_CHANGE,)  # Which domains suit the gang follows the room in them.
    if may_reserve(task, scheduler.journal.now) and (node := scheduler.reservations.choose(task)):
        return partial(scheduler.reservations.make, task, node)
    return _wait_or_preempt(scheduler, task, conditions)


def _has_a_prospect(scheduler: Scheduler, task: Task) -> bool:
    """Whether some node could take it, or be reserved for it, but for the tasks around."""
    if scheduler.finder.may_fit(task):
        return True
    node = scheduler.finder.capable(task) if may_reserve(task, scheduler.journal.now) else None
    return node is not None and (not node.holders or scheduler.reservations.may_yield_to(task))


def _wait_or_preempt(
    scheduler: Scheduler, task: Task, conditions: tuple[Hashable, ...]
) -> Move | Blocked:
    entitled_from = may_preempt_from(task)
    if entitled_from is None or entitled_from > scheduler.journal.now:
        return Blocked(conditions)
    outcome = scheduler.preemption.for_guarantee(task)
    if isinstance(outcome, Eviction):
        return partial(scheduler.preemption.carry_out, task, outcome)
    return Blocked(conditions + outcome.conditions, outcome.retry_at)


def _claim_required_node(scheduler: Scheduler, task: Task) -> Outcome:
    """A full cluster does not stop it, but a full queue does."""
    if _never_fits(scheduler, task):
        return Blocked((CAPACITY,))
    for ceiling in quotas.lacking(task):
        if ceiling is not scheduler.partition.root:
            return Blocked((ceiling,))
    if node := scheduler.finder.roomy(task):
        return node
    if task.allocation == "none":
        if node := scheduler.reservations.choose(task):
            return partial(scheduler.reservations.make, task, node)
    elif scheduler.finder.may_use(task, task.host, scheduler.finder.neighbourhood(task)) and (
        eviction := scheduler.preemption.for_required_node(task, task.host)
    ):
        return partial(scheduler.preemption.carry_out, task, eviction)
    elif task.app.gang is None and not scheduler.finder.topology.narrows(task.spec):
        now, tasks = scheduler.journal.now, (o for o in task.host.occupants if isinstance(o, Task))
        if all(other.allocation == "allocated" and other.spared_until <= now for other in tasks):
            return Blocked((ITS_NODE,))
    required = scheduler.partition.nodes[task.spec.ask.required_node or ""]
    has_room = task.spec.fits(scheduler.finder.free(required))
    return Blocked((TOPOLOGY, ANY_CHANGE) if has_room else (ANY_CHANGE,))


def _never_fits(scheduler: Scheduler, task: Task) -> bool:
    return quotas.never_fits(task) is not None or scheduler.finder.capable(task) is None
