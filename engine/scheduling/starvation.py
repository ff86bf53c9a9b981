"""Room set aside for a large task that smaller, later ones keep overtaking."""

from __future__ import annotations

from typing import TYPE_CHECKING

from allotter import events
from allotter.engine.scheduling import quotas
from allotter.engine.scheduling.order.ranking import outranks
from allotter.projections.cluster import Ceiling
from allotter.projections.work import Task

if TYPE_CHECKING:
    from allotter.engine.scheduling.scheduler import Scheduler

_NEVER = float("inf")


def deserves_room(scheduler: Scheduler, task: Task) -> bool:
    """Whether it will start once running tasks end. If not, room kept for it would be wasted."""
    return (
        quotas.without_slot(task.app) is None
        and scheduler.gangs.leave_quota_for(task)
        and scheduler.finder.capable(task, scheduler.gangs.leave_node_for(task)) is not None
    )


def holder_at(scheduler: Scheduler, ceiling: Ceiling) -> Task | None:
    """For whom room is set aside there by now."""
    since, holder = scheduler.partition.overtaken.get(ceiling, (0, None))
    is_due = holder and since + holder.app.queue.policy.starvation_delay <= scheduler.journal.now
    return holder if is_due else None


def held_back_at(scheduler: Scheduler, task: Task) -> Ceiling | None:
    """A ceiling whose remaining room is set aside for another task."""
    overtaken, spec = scheduler.partition.overtaken, task.spec
    marks = [(c, *overtaken[c]) for c in task.app.ceilings if c in overtaken]
    own_since = min((since for _, since, holder in marks if holder is task), default=_NEVER)
    for ceiling, since, holder in marks:
        if (
            holder is not task
            and ceiling.load + spec.size + holder.spec.size & spec.guard
            and holder is holder_at(scheduler, ceiling)
            and (since, holder.rank) < (own_since, task.rank)
            and not outranks(task, holder)
            # Otherwise each could keep from the other what it needs: the node, and the quota.
            and (task.allocation != "reserved" or outranks(holder, task))
        ):
            return ceiling
    return None


def lift_undeserved(scheduler: Scheduler) -> bool:
    """True if any change at all may alter the answer: a gang's domains follow the free room."""
    journal = scheduler.journal
    for task in dict.fromkeys(task for _, task in scheduler.partition.overtaken.values()):
        if not deserves_room(scheduler, task):
            cause = "it could not start even if running tasks ended"
            journal.emit(events.TaskAsideLifted(journal.now, cause, task.app.id, task.id))
    return any(task.app.within for _, task in scheduler.partition.overtaken.values())
