"""Who holds the room that a task lacks, who is ahead of it, and why it evicts nobody."""

from collections.abc import Callable, Iterable, Iterator
from heapq import nsmallest
from itertools import chain, compress
from operator import attrgetter

from allotter.engine.explaining.answers import Ahead, Explanation, Holder, Preempting, Waiter
from allotter.engine.explaining.inquiry import Inquiry, chunks
from allotter.engine.journal import Sliced
from allotter.engine.scheduling.conditions import Under
from allotter.engine.scheduling.order.ranking import Key, app_key, queue_key, share_bounds, shown
from allotter.engine.scheduling.order.rungs import Applicant
from allotter.engine.scheduling.preempting.search import Eviction, guarantors, may_preempt_from
from allotter.projections.cluster import Ceiling, Queue
from allotter.projections.vectors import LANE
from allotter.projections.work import App, Task

_NAMED = 5

Holders = tuple[tuple[Holder, ...], int]


def holders(inquiry: Inquiry, task: Task, found: Explanation) -> Sliced[Holders]:
    """Under the quota that binds, or else on the closest node."""
    if (quota := found.quota) is not None and found.cause != "never_fits":
        ceiling = next(
            c for c in task.app.ceilings if (c.path, c.limit) == (quota.queue, quota.limit)
        )
        key = ("holders", ceiling, quota.short_of)
        return (yield from inquiry.remembered(key, lambda: _under(inquiry, ceiling, key[2])))
    closest = found.nodes.closest if found.nodes else None
    if closest is None or "room" not in closest.fails:
        return (), 0
    held: dict[App, int] = {}
    for other in inquiry.partition.nodes[closest.node].occupants:
        if isinstance(other, Task):
            held[other.app] = held.get(other.app, 0) + other.spec.size
    mask = sum(LANE << inquiry.kinds.shifts[kind] for kind in closest.lacks)
    some = [(app, size) for app, size in held.items() if size & mask]
    return _named(inquiry, _largest(some, mask)), len(some)


def _under(inquiry: Inquiry, ceiling: Ceiling, short_of: tuple[str, ...]) -> Sliced[Holders]:
    """With no type in `short_of`, those that count against `maxapplications`."""
    mask = sum(LANE << inquiry.kinds.shifts[kind] for kind in short_of)
    top, count = list[tuple[App, int]](), 0
    queue = inquiry.partition.queues.get(ceiling.path)
    for chunk in chunks(chain.from_iterable(q.apps for q in _subtree(queue)) if queue else ()):
        some = [
            (app, app.used + app.parked)
            for app in filter(attrgetter("holds" if mask else "has_slot"), chunk)
            if (not mask or app.used + app.parked & mask) and ceiling in app.ceilings
        ]
        top, count = _largest(top + some, mask), count + len(some)
        yield False
    return _named(inquiry, top), count


def _subtree(queue: Queue) -> Iterator[Queue]:
    yield queue
    for child in queue.children:
        yield from _subtree(child)


def _largest(held: list[tuple[App, int]], mask: int) -> list[tuple[App, int]]:
    return nsmallest(_NAMED, held, key=lambda item: (-(item[1] & mask), item[0].rank))


def _named(inquiry: Inquiry, held: Iterable[tuple[App, int]]) -> tuple[Holder, ...]:
    unpack = inquiry.kinds.unpack
    return tuple(Holder(a.id, a.submission.user, a.queue.path, unpack(size)) for a, size in held)


def ahead(inquiry: Inquiry, task: Task, found: Explanation) -> Sliced[Ahead]:
    app, agenda = task.app, inquiry.scheduler.agenda
    leaf, own = app.queue, agenda.applicants.get(app)
    priority = own.priorities.highest if own else task.spec.priority
    bounds = share_bounds(inquiry.kinds, leaf)
    key = app_key(app, priority, bounds)
    key_of: Callable[[Applicant], Key] = (
        attrgetter("key")  # Only a pass brings these up to date.
        if inquiry.journal.is_settled
        else lambda other: app_key(other.app, other.priorities.highest, bounds)
    )
    first: list[Applicant] = []
    tasks = apps = 0
    for chunk in chunks(agenda.applicants_in(leaf)):
        earlier = list(compress(chunk, map(key.__gt__, map(key_of, chunk))))
        first = sorted(first + earlier, key=key_of)[:_NAMED]
        tasks, apps = tasks + _asking(earlier), apps + len(earlier)
        yield False
    named = [Waiter(a.app.id, a.app.submission.user, _asking([a])) for a in first]
    if siblings := (yield from _earlier_siblings(task)):
        named.append(Waiter(app.id, app.submission.user, siblings))
    contested = found.quota.queue if found.quota else "root"
    queues = tuple(_earlier_queues(inquiry, leaf, priority, contested))
    return Ahead(tasks + siblings, apps + bool(siblings), tuple(named[:_NAMED]), queues)


def _asking(applicants: list[Applicant]) -> int:
    apps = map(attrgetter("app"), applicants)
    return sum([a.gang.missing if a.gang and a.gang.gathering else a.pending for a in apps])


def _earlier_siblings(task: Task) -> Sliced[int]:
    priority, is_placeholder, rank, count = task.spec.priority, task.spec.placeholder, task.rank, 0
    for chunk in chunks(task.app.tasks.values()):
        for other in chunk:
            if other.status == "pending" and (spec := other.spec).placeholder is is_placeholder:
                count += (
                    spec.priority >= priority if other.rank < rank else spec.priority > priority
                )
        yield False
    return count


def _earlier_queues(inquiry: Inquiry, leaf: Queue, priority: int, top: str) -> Iterator[str]:
    """At each level from the leaf up to `top`, the queues beside it that sort first."""
    kinds, priority_of = inquiry.kinds, inquiry.scheduler.agenda.priority_of

    def key(queue: Queue, priority: int) -> Key:
        return queue_key(queue, priority, share_bounds(kinds, queue), kinds, queue.path)

    for own, parent in zip(leaf.lineage, leaf.lineage[1:], strict=False):
        if own.path == top:
            return
        priority, present = shown(own, priority), priority_of(own)
        priority = priority if present is None else max(priority, present)
        mine = key(own, priority)
        others = (
            key(queue, theirs)
            for queue in parent.children
            if queue is not own and (theirs := priority_of(queue)) is not None
        )
        yield from (theirs[-1] for theirs in nsmallest(_NAMED, others) if theirs < mine)


def preempting(inquiry: Inquiry, task: Task) -> Preempting:
    """For a task that lacks room on a node or under a queue's maximum."""
    leaf, due = task.app.queue, may_preempt_from(task)
    if not leaf.partition.config.preemption:
        return Preempting("off", "preemption is off in its partition")
    if task.spec.ask.required_node is not None:
        return Preempting("no_victims", "the tasks that it may evict there would not free enough")
    if not task.spec.ask.may_preempt:
        return Preempting("off", "it was added with may_preempt off")
    if due is None:
        return Preempting("no_guarantee", f"{leaf.path} has no guarantee, so it may not preempt")
    with inquiry.no_trace():
        outcome = inquiry.scheduler.preemption.for_guarantee(task)
    if isinstance(outcome, Eviction):
        victims = f"{len(outcome.victims):,} task{'' if len(outcome.victims) == 1 else 's'}"
        summary = (
            f"once preemption.delay is over, it can evict {victims} to start on {outcome.node.id}"
        )
        return Preempting("delay", summary, due)
    if Under(leaf, "guarantee") in outcome.conditions:
        summary = f"it would take {leaf.path} past its guarantee or maximum, so it may not preempt"
        return Preempting("not_entitled", summary)
    summary = f"the guarantee of {guarantors(leaf)[0].path} lets it preempt, but "
    return Preempting("no_victims", summary + "the tasks that it may evict would not free enough")
