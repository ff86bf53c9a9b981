"""Why an application or a task is where it is."""

from collections.abc import Iterator
from functools import partial
from itertools import islice

from msgspec import structs

from allotter.engine.explaining import rivals
from allotter.engine.explaining.answers import Cause, Explanation, GangProgress
from allotter.engine.explaining.inquiry import Inquiry, chunks
from allotter.engine.explaining.obstacles import obstacle
from allotter.engine.handlers.jobs import job_info
from allotter.engine.holding import JOB_TAG
from allotter.engine.journal import Journal, Sliced
from allotter.engine.scheduling.conditions import Blocked
from allotter.engine.scheduling.gangs import placeholders_for
from allotter.projections.cluster import Node
from allotter.projections.work import App, Task

_VICTIMS_NAMED = 100
_CURED_BY_EVICTION = frozenset(("queue_max", "set_aside", "no_room", "reserved", "required_node"))


def about_app(journal: Journal, app: App, brief: bool) -> Sliced[Explanation]:
    if app.gathering and app.state != "Failing":
        found = yield from _gathering(Inquiry.of(journal, app.queue.partition), app, brief)
    elif app.pending:
        return (yield from about_task(journal, (yield from _first_pending(app)), brief))
    else:
        found = _app_at_rest(app)
    return structs.replace(found, app=app.id, queue=app.path)


def about_task(journal: Journal, task: Task, brief: bool) -> Sliced[Explanation]:
    app = task.app
    if task.status != "pending":
        found = _task_at_rest(task)
    elif app.gathering:
        found = yield from _gathering(Inquiry.of(journal, app.queue.partition), app, brief)
    else:
        found = yield from waiting(Inquiry.of(journal, app.queue.partition), task, brief)
    resources = found.resources or dict(task.spec.ask.resources)
    return structs.replace(found, app=app.id, task=task.id, queue=app.path, resources=resources)


def waiting(inquiry: Inquiry, task: Task, brief: bool) -> Sliced[Explanation]:
    if task.allocation == "promised":
        return (yield from _promised(inquiry, task))
    outcome = inquiry.verdict(task)
    if isinstance(outcome, Blocked):
        return (yield from blocked(inquiry, task, outcome, brief))
    found = _untried(inquiry, task, outcome if isinstance(outcome, Node) else None)
    ahead = None if brief else (yield from rivals.ahead(inquiry, task, found))
    return structs.replace(found, waiting=True, ahead=ahead)


def blocked(inquiry: Inquiry, task: Task, outcome: Blocked, brief: bool) -> Sliced[Explanation]:
    found = yield from obstacle(inquiry, task, outcome)
    found = structs.replace(found, waiting=True, node=task.node.id if task.node else None)
    if brief:
        return found
    holders, count = yield from rivals.holders(inquiry, task, found)
    ahead = yield from rivals.ahead(inquiry, task, found)
    may_evict = found.cause in _CURED_BY_EVICTION and (found.cause != "required_node" or holders)
    preemption = rivals.preempting(inquiry, task) if may_evict else None
    return structs.replace(
        found, holders=holders, holder_count=count, ahead=ahead, preemption=preemption
    )


def _untried(inquiry: Inquiry, task: Task, node: Node | None) -> Explanation:
    """Nothing blocks it, so its turn has not come."""
    applicant = inquiry.scheduler.agenda.applicants[task.app]
    prospect = "it can claim a node or evict"
    if node or placeholders_for(task):
        prospect = f"there is room on {node.id}" if node else "there is room in its gang"
    if applicant.resume_at > inquiry.journal.now:
        return Explanation(
            cause="backoff",
            summary=f"{prospect}, but its application backs off, since "
            f"{task.app.queue.policy.backoff:,} or more of its tasks found no node",
            remedy="application.unschedasks.backoff.delay must pass",
            retry_at=applicant.resume_at,
        )
    return Explanation(
        cause="not_settled",
        summary=f"{prospect}, but the scheduler has not tried it since the last change",
        remedy="an engine must run on the log, and on a virtual clock settle() must be called",
    )


def _promised(inquiry: Inquiry, task: Task) -> Sliced[Explanation]:
    """It waits for victims on its node, or else for those that hold its quota elsewhere."""
    promises, victims = inquiry.scheduler.promises, list[Task]()
    if not promises.node_has_room(task):
        victims += _stopping(task.host)
    elif full := promises.lacking(task):
        for chunk in chunks(inquiry.partition.nodes.values()):
            stopping = (other for node in chunk if node.stopping for other in _stopping(node))
            victims += (other for other in stopping if full[0] in other.app.ceilings)
            yield False
    if not victims:
        summary = f"its victims have left {task.host.id}, and the scheduler has not run since"
        return Explanation(cause="not_settled", summary=summary, waiting=True, node=task.host.id)
    victims.sort(key=lambda victim: victim.rank)
    names = tuple(map(repr, islice(victims, _VICTIMS_NAMED)))
    others = f" and {len(victims) - 1:,} more" if len(victims) > 1 else ""
    return Explanation(
        cause="victims_stopping",
        summary=f"it has preempted for room on {task.host.id}, and waits for "
        f"{names[0]}{others} to stop",
        remedy="their owners must stop them, and confirm that with finish_task",
        waiting=True,
        node=task.host.id,
        victims=names,
    )


def _stopping(node: Node) -> Iterator[Task]:
    return (t for t in node.occupants if isinstance(t, Task) and t.allocation == "stopping")


def _gathering(inquiry: Inquiry, app: App, brief: bool) -> Sliced[Explanation]:
    gang, plan = app.gang, app.submission.gang
    assert gang is not None and plan is not None
    first, missing = yield from inquiry.remembered(("gang", app), partial(_missing_members, app))
    found = yield from waiting(inquiry, first, brief)
    timeout = inquiry.journal.state.gang_timeouts.get(app)
    return structs.replace(
        found,
        cause="gang",
        summary=f"its gang has room for {gang.held:,} of {gang.held + gang.missing:,} members; "
        f"one of group {first.spec.ask.task_group} waits because {found.summary}",
        gang=GangProgress(gang.held, dict(missing), plan.hard, timeout, found.cause),
        resources=dict(first.spec.ask.resources),
    )


def _missing_members(app: App) -> Sliced[tuple[Task, dict[str, int]]]:
    assert app.gang is not None
    missing: list[Task] = []
    counts = {}
    for name, group in app.gang.placeholders.items():
        before = len(missing)
        for chunk in chunks(group):
            missing += [task for task in chunk if task.status == "pending"]
            yield False
        if len(missing) > before:
            counts[name] = len(missing) - before
    return missing[0], counts


def _first_pending(app: App) -> Sliced[Task]:
    first: list[Task] = []
    for chunk in chunks(app.tasks.values()):
        first += [task for task in chunk if task.status == "pending" and not task.spec.placeholder]
        first = [max(first, key=lambda task: task.spec.priority)] if first else []
        yield False
    return first[0]


def _app_at_rest(app: App) -> Explanation:
    ends: dict[str, tuple[Cause, str]] = {
        "Rejected": ("rejected", "it was rejected"),
        "Failing": ("failed", "it has failed"),
        "Failed": ("failed", "it has failed"),
        "Completed": ("ended", "it has completed"),
    }
    if app.state in ends:
        cause, what = ends[app.state]
        return Explanation(cause=cause, summary=f"{what}: {app.reason}")
    if app.running:
        tasks = "its 1 task runs" if app.running == 1 else f"its {app.running:,} tasks run"
        return Explanation(cause="running", summary=f"{tasks}, and none waits")
    if JOB_TAG in app.submission.tags and (after := job_info(app).after):
        summary = f"it asks for room only after job {', '.join(after)} has succeeded"
        return Explanation(cause="no_tasks", summary=summary)
    return Explanation(cause="no_tasks", summary="it has no task that waits or runs")


def _task_at_rest(task: Task) -> Explanation:
    cause: Cause
    if task.allocation == "stopping":
        cause, summary = "stopping", f"it has been asked to stop: {task.reason}"
    elif task.status == "running":
        cause, summary = "running", f"it runs on {task.host.id}"
    else:
        cause = "preempted" if task.status == "preempted" else "ended"
        summary = f"it has ended: {task.reason}"
    return Explanation(cause=cause, summary=summary, node=task.node.id if task.node else None)
