"""Every change to an application, task or allocation: through its machine, then into an event."""

from itertools import islice

from allotter import events
from allotter.engine.journal import Journal, Sliced
from allotter.engine.machines import ALLOCATION, APPLICATION, TASK, application
from allotter.events.values import Devices, EndStatus
from allotter.projections.cluster import Node
from allotter.projections.work import App, Task
from allotter.resources import Amounts

INSTANCE_TYPE = "si/instance-type"


def move_app(journal: Journal, app: App, trigger: application.Trigger, cause: str) -> None:
    if target := APPLICATION.step(app.state, trigger, app):
        journal.emit(events.AppMoved(journal.now, cause, app.id, target))


def reserve(journal: Journal, task: Task, node: Node, cause: str) -> None:
    ALLOCATION.step(task.allocation, "reserve", task)
    journal.emit(events.NodeReserved(journal.now, cause, task.app.id, task.id, node.id))


def promise(journal: Journal, task: Task, node: Node, cause: str) -> None:
    ALLOCATION.step(task.allocation, "promise", task)
    journal.emit(events.RoomPromised(journal.now, cause, task.app.id, task.id, node.id))


def start(journal: Journal, task: Task, node: Node, cause: str) -> None:
    if not (
        TASK.step(task.status, "start", task) and ALLOCATION.step(task.allocation, "allocate", task)
    ):
        return
    app, spec = task.app, task.spec
    devices = None
    if node.devices and not spec.placeholder:
        devices = pick_devices(task, node, spec.ask.resources)
    kind = node.labels.get(INSTANCE_TYPE)
    journal.emit(events.Allocated(journal.now, cause, app.id, task.id, node.id, devices, kind))
    if spec.placeholder:
        close_gang_if_whole(journal, app)
    elif app.state != "Running":
        move_app(journal, app, "run", "a task started")


def pick_devices(task: Task, node: Node, resources: Amounts) -> Devices | None:
    """The devices that the task holds already, then the first free ones."""
    picked = {}
    for kind, ids in node.devices.items():
        if amount := resources.get(kind):
            taken = {
                id
                for other in node.occupants
                if isinstance(other, Task) and other.devices
                for id in other.devices.get(kind, ())
            }
            own = task.devices.get(kind, ()) if task.devices else ()
            picked[kind] = (*own, *islice((id for id in ids if id not in taken), amount))[:amount]
    return picked or None


def give_back(journal: Journal, task: Task, cause: str, by_owner: bool = False) -> None:
    """Return a reservation, promise or allocation. The task waits again, in its old place."""
    TASK.step(task.status, "requeue", task)
    if ALLOCATION.step(task.allocation, "return", task):
        node = task.host.id
        journal.emit(
            events.AllocationReturned(journal.now, cause, task.app.id, task.id, node, by_owner)
        )


def end(journal: Journal, task: Task, cause: str, by_owner: bool = False) -> None:
    """End a task, and move its application on if that was its last."""
    app = task.app
    if task.spec.placeholder and app.gathering:
        give_back(journal, task, cause)  # An incomplete gang asks again for what it loses.
        return
    was_running = task.status == "running" and not task.spec.placeholder
    if not discard(journal, task, cause, by_owner) or app.pending or app.running:
        return
    if app.gang is None or not (app.gang.held or app.gang.missing):
        failing = app.state == "Failing" and app.reason
        move_app(journal, app, "empty", failing or "its last task ended")
    elif was_running:
        move_app(journal, app, "idle", "its last task ended")


def discard(journal: Journal, task: Task, cause: str, by_owner: bool = False) -> bool:
    """End a task and nothing more. False if it had ended already."""
    if not TASK.step(task.status, "yield" if task.ends_as == "preempted" else "finish", task):
        return False
    ALLOCATION.step(task.allocation, "release", task)
    node = task.node.id if task.node is not None and task.status == "running" else None
    journal.emit(
        events.TaskEnded(journal.now, cause, task.app.id, task.id, task.ends_as, node, by_owner)
    )
    return True


def request_stop(
    journal: Journal, task: Task, cause: str, status: EndStatus, beneficiary: Task | None = None
) -> None:
    """Ask the owner to stop the task. A placeholder has no owner, so it stops at once."""
    if ALLOCATION.step(task.allocation, "stop", task):
        served = (beneficiary.app.id, beneficiary.id) if beneficiary else (None, None)
        journal.emit(
            events.StopRequested(journal.now, cause, task.app.id, task.id, status, *served)
        )
        if task.spec.placeholder or journal.instant_stops:
            end(journal, task, cause)


def close_gang_if_whole(journal: Journal, app: App) -> None:
    if app.gang is not None and app.gang.gathering and not app.gang.missing:
        journal.emit(events.GangClosed(journal.now, "every member has room", app.id, "whole"))
        move_app(journal, app, "run", "its gang is whole")


def break_gang(journal: Journal, app: App, cause: str) -> Sliced[None]:
    """A hard gang fails. A soft one gives up its placeholders and goes on without them."""
    hard = app.submission.gang is not None and app.submission.gang.hard
    if hard:
        move_app(journal, app, "fail", cause)
    yield from discard_all(journal, app.placeholders(), cause)
    if hard:
        tasks = list(app.tasks.values())
        yield from discard_all(journal, [t for t in tasks if t.status == "pending"], cause)
        for task in tasks:
            request_stop(journal, task, cause, "ended")
            yield False
        if not app.running:
            move_app(journal, app, "empty", cause)
    elif app.gathering:
        journal.emit(events.GangClosed(journal.now, cause, app.id, "dissolved"))
        if app.state == "Running" and not (app.pending or app.running):
            move_app(journal, app, "empty", cause)


def discard_all(journal: Journal, tasks: list[Task], cause: str) -> Sliced[None]:
    for task in tasks:
        discard(journal, task, cause)
        yield False
