"""Commands about tasks."""

from msgspec import structs

from allotter import events
from allotter.engine import commands, lifecycle
from allotter.engine.handlers.apps import begin_new_run
from allotter.engine.handlers.asks import as_member, task_ask
from allotter.engine.handlers.registry import handles, require_repeat
from allotter.engine.journal import Journal, Sliced
from allotter.engine.machines import ALLOCATION, TASK
from allotter.engine.recall import known_app
from allotter.errors import Refused
from allotter.events.values import Ask
from allotter.limits import LONGEST_ID
from allotter.projections.apply_tasks import ADOPTED
from allotter.projections.cluster import Node
from allotter.projections.work import App, Task
from allotter.resources import format_amounts


@handles(commands.AddTask)
def add_task(journal: Journal, command: commands.AddTask) -> bool | Sliced[bool]:
    app = journal.state.apps.get(command.app) or known_app(journal, command.app)
    ask = task_ask(journal, command)
    if ask.task_group is not None and app.submission.gang is not None:
        ask = as_member(ask, app.submission.gang)
    if command.node is not None:
        return _adopt(journal, app, command, ask, journal.state.node(command.node))
    if command.count is not None:
        return _add_many(journal, app, command, ask, command.count)
    if command.id in app.tasks:
        _require_repeat(app.tasks[command.id], ask, command)
        return False
    if app.state != "Running" and app.state != "Accepted":
        app = _ready_for_tasks(journal, app)
    journal.emit(events.TaskAdded(journal.now, "add_task", app.id, command.id, ask, command.tags))
    return True if app.gang is None else _check_member(journal, app, command.id, ask)


def _add_many(
    journal: Journal, app: App, command: commands.AddTask, ask: Ask, count: int
) -> Sliced[bool]:
    if len(f"{command.id}-{count - 1}") > LONGEST_ID:
        raise Refused(f"id: with its number, an id has at most {LONGEST_ID} characters")
    new = []
    for number in range(count):
        id = f"{command.id}-{number}"
        if id in app.tasks:
            _require_repeat(app.tasks[id], ask, command)
        else:
            new.append(id)
        yield False
    if not new:
        return False
    app = _ready_for_tasks(journal, app)
    for id in new:
        journal.emit(events.TaskAdded(journal.now, "add_task", app.id, id, ask, command.tags))
        yield False
    return (yield from _check_member(journal, app, new[0], ask))


def _require_repeat(task: Task, ask: Ask, command: commands.AddTask) -> None:
    subject = f"task {task.id!r} of application {task.app.id!r}"
    require_repeat(subject, task.spec.ask, ask)
    require_repeat(subject, {"tags": task.tags or {}}, {"tags": command.tags or {}})


def _ready_for_tasks(journal: Journal, app: App) -> App:
    """The run that a new task joins. It always gets one or a refusal, so none is orphaned."""
    if app.state == "Completed":
        app = begin_new_run(journal, app)
    try:
        lifecycle.move_app(journal, app, "ask", "a task was added")
    except Refused:
        raise Refused(f"application {app.id!r} is {app.state}: {app.reason}") from None
    return app


def _check_member(journal: Journal, app: App, id: str, ask: Ask) -> Sliced[bool]:
    """A member that its placeholder cannot hold would wait for ever, so it breaks the gang."""
    placeholders = app.gang.placeholders.get(ask.task_group or "") if app.gang else None
    if placeholders:
        held = next(reversed(placeholders)).spec
        if not app.tasks[id].spec.fits(held.size):
            yield from lifecycle.break_gang(
                journal,
                app,
                f"task {id} needs {format_amounts(ask.resources)}, but a placeholder of "
                f"group {ask.task_group} holds {format_amounts(held.ask.resources)}",
            )
    return True


def _adopt(journal: Journal, app: App, command: commands.AddTask, ask: Ask, node: Node) -> bool:
    """Record work that already runs. No quota, limit or fit is checked."""
    if command.count is not None:
        raise Refused("count: a task that is reported with its node is a single task")
    partition = (
        app.partition if app.live else journal.state.partition(app.submission.partition).name
    )
    if app.partition is not None and node.partition.name != partition:
        raise Refused(f"node: {node.id!r} is not in the application's partition {partition!r}")
    task, is_new = app.tasks.get(command.id), False
    if task is None:
        app, is_new = _ready_for_tasks(journal, app), True
        journal.emit(
            events.TaskAdded(journal.now, "add_task", app.id, command.id, ask, command.tags)
        )
        task = app.tasks[command.id]
    else:
        old = task.spec.ask
        unchanged = structs.replace(
            ask, resources=old.resources, labels=old.labels, constraints=old.constraints
        )
        _require_repeat(task, unchanged, command)
    if task.status == "pending":
        if task.node is not node:
            lifecycle.give_back(journal, task, f"it already runs on {node.id}")
        lifecycle.start(journal, task, node, ADOPTED)
        _drop_placeholder(journal, task)
    elif task.status == "running" and task.node is not node:
        raise Refused(f"node: task {task.id!r} already runs on {task.host.id!r}")
    if ask != task.spec.ask and TASK.step(task.status, "resize", task):
        devices = lifecycle.pick_devices(task, node, ask.resources)
        journal.emit(events.TaskResized(journal.now, "add_task", app.id, task.id, ask, devices))
    return is_new


def _drop_placeholder(journal: Journal, member: Task) -> None:
    """An adopted member counts toward its gang. It takes the place of one that is still missing."""
    gang = member.app.gang
    placeholders = gang.placeholders.get(member.spec.ask.task_group or "") if gang else None
    if placeholders:
        missing = (task for task in reversed(placeholders) if task.status == "pending")
        spare = next(missing, next(reversed(placeholders)))
        lifecycle.discard(journal, spare, f"task {member.id} already runs")
        lifecycle.close_gang_if_whole(journal, member.app)


@handles(commands.FinishTask)
def finish_task(journal: Journal, command: commands.FinishTask) -> None:
    task = journal.state.task(command.app, command.id)
    usual = "finished" if task.status == "running" else "withdrawn"
    lifecycle.end(journal, task, command.reason or task.reason or usual, by_owner=True)


@handles(commands.RequeueTask)
def requeue_task(journal: Journal, command: commands.RequeueTask) -> None:
    task = journal.state.task(command.app, command.id)
    if TASK.step(task.status, "requeue", task):
        if task.app.state == "Failing":
            lifecycle.end(journal, task, task.app.reason or "requeue_task", by_owner=True)
        else:
            lifecycle.give_back(journal, task, command.reason or "requeue_task", by_owner=True)


@handles(commands.DeclineStop)
def decline_stop(journal: Journal, command: commands.DeclineStop) -> None:
    task = journal.state.task(command.app, command.id)
    if ALLOCATION.step(task.allocation, "decline", task):
        cause = command.reason or "decline_stop"
        journal.emit(events.StopDeclined(journal.now, cause, task.app.id, task.id))
