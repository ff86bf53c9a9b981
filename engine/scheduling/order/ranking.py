"""Who goes first: the sort keys of applications and queues, and who wins a contested node."""

from typing import Any

from allotter import sorting
from allotter.projections.cluster import Queue
from allotter.projections.vectors import LANE, Kinds
from allotter.projections.work import App, Task

Key = tuple[Any, ...]
Bounds = list[tuple[int, int]]
"""For each resource type, its lane and the amount that counts as a whole share."""

_LOWEST, _HIGHEST = -(2**31), 2**31 - 1


def shown(queue: Queue, priority: int) -> int:
    """The priority that the queue shows its parent."""
    policy = queue.policy
    if policy.priority_fence:
        return policy.offset
    return max(_LOWEST, min(_HIGHEST, priority + policy.offset)) if policy.offset else priority


def standing(task: Task) -> tuple[int, Queue | None]:
    """Tasks that are equal in this show the same priority wherever their paths meet."""
    shifting = (q for q in task.app.queue.lineage if q.policy.offset or q.policy.priority_fence)
    return task.spec.priority, next(shifting, None)


def weakness(holder: Task) -> Key:
    """Of several holders, the highest in this is the first to lose its node."""
    return -holder.spec.priority, holder.seniority()


def share_bounds(kinds: Kinds, queue: Queue) -> Bounds:
    """The queue's own guarantee, or else the nearest maximum."""
    amounts: dict[str, int] = {}
    for level in reversed(queue.lineage):
        amounts |= level.max
    amounts |= queue.config.guaranteed
    return [(kinds.shifts[kind], amount) for kind, amount in amounts.items()]


def app_key(app: App, priority: int, bounds: Bounds) -> Key:
    policy, shares = app.queue.policy, []
    if (order := sorting.named(policy.order)).USES_SHARES:
        shares = [
            amount / whole if whole else 1.0
            for shift, whole in bounds
            if (amount := app.used >> shift & LANE)
        ]
        shares.sort(reverse=True)
    own = order.key(app.rank, shares)
    return (-priority, own, app.rank) if policy.by_priority else (own, -priority, app.rank)


def queue_key(queue: Queue, priority: int, bounds: Bounds, kinds: Kinds, label: object) -> Key:
    """It ends with `label`, which never decides."""
    used, share = queue.load - queue.bias, 0.0
    for shift, whole in bounds:
        if amount := used >> shift & LANE:
            part = amount / whole if whole else 1.0
            if part > share:
                share = part
    policy = queue.lineage[1].policy
    if policy.takes_turns:
        tie = queue.turn
    else:
        pending, tie = queue.pending, 0
        for shift, mask, width in kinds.runs_by_name:
            tie = (tie << width) - (pending >> shift & mask)
    if policy.by_priority:
        return -priority, share, tie, queue.order, label
    return share, -priority, tie, queue.order, label


def outranks(task: Task, holder: Task) -> bool:
    """Whether the reservation of `holder`, or room set aside for it, yields to `task`."""
    task_is_tied = task.spec.ask.required_node is not None
    if task_is_tied != (holder.spec.ask.required_node is not None):
        return task_is_tied
    lead, meeting = priority_lead(task, holder)
    if lead > 0 and (meeting.policy.by_priority or task.app is holder.app):
        return True
    # Never to a lower priority, even an earlier one: three could pass a node round for ever.
    is_fifo = meeting.config.leaf and meeting.policy.fifo
    return lead >= 0 and is_fifo and task.seniority() < holder.seniority()


def may_outrank(task: Task, holder: Task) -> bool:
    """If not, then no later task of the same leaf and priority outranks the holder either."""
    return outranks(task, holder) or priority_lead(task, holder)[0] > 0


def priority_lead(task: Task, other: Task) -> tuple[int, Queue]:
    """By how much the task's priority is higher in the queue where their paths meet, and which."""
    mine, theirs = task.app.queue, other.app.queue
    own, rival = task.spec.priority, other.spec.priority
    while mine is not theirs:
        if len(mine.lineage) >= len(theirs.lineage):
            own, mine = shown(mine, own), mine.lineage[1]
        else:
            rival, theirs = shown(theirs, rival), theirs.lineage[1]
    return own - rival, mine
