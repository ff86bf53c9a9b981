"""Events about tasks and their allocations."""

from allotter import events
from allotter.projections import ledger
from allotter.projections.apply_apps import remember_end
from allotter.projections.apply_queues import note_if_over_quota
from allotter.projections.cluster import Node, Partition
from allotter.projections.state import State
from allotter.projections.work import Gang, Task
from allotter.resources import SECOND

ADOPTED = "adopted"
SPARED_FOR = 60 * SECOND
REPLACES_PLACEHOLDER = "it replaces a placeholder"


def task_added(state: State, event: events.TaskAdded) -> None:
    app, spec = state.apps[event.app], state.spec(event.ask)
    task = app.tasks[event.task] = Task(app, event.task, spec, state.sequence, event.at, event.tags)
    if spec.placeholder:
        gang = _gang(task)
        gang.placeholders.setdefault(spec.ask.task_group or "", {})[task] = None
        gang.missing += 1
    else:
        app.pending += 1
    ledger.ask(task)


def node_reserved(state: State, event: events.NodeReserved) -> None:
    task, node = state.apps[event.app].tasks[event.task], state.nodes[event.node]
    ledger.unask(task)
    _hold(task, node, event.at)
    task.allocation = "reserved"
    node.holders += (task,)
    node.partition.watcher.reserved(task, node)
    ledger.ask(task)


def room_promised(state: State, event: events.RoomPromised) -> None:
    task, node = state.apps[event.app].tasks[event.task], state.nodes[event.node]
    _take_room(task, node, event.at)
    task.allocation = "promised"
    ledger.count_transit(task, 1)
    node.partition.watcher.allocation_moved(task)


def allocated(state: State, event: events.Allocated) -> None:
    app, node = state.apps[event.app], state.nodes[event.node]
    task = app.tasks[event.task]
    if task.allocation == "promised":
        ledger.count_transit(task, -1)
        task.since = event.at
    else:
        _take_room(task, node, event.at)
        if event.cause == ADOPTED:
            node.partition.watcher.imposed()
    task.status, task.allocation, task.devices = "running", "allocated", event.devices
    if task.spec.placeholder:
        _count_placeholder(state, task, 1)
    else:
        app.pending -= 1
        app.running += 1
        app.has_run = True
        if app.gang is not None and event.cause == REPLACES_PLACEHOLDER:
            app.successors = app.successors or {}
            app.successors[task.id] = task.spec.ask.task_group or ""
    if node.partition.config.quota_preemption:
        _note_quotas(state, task)


def task_resized(state: State, event: events.TaskResized) -> None:
    task = state.apps[event.app].tasks[event.task]
    node = task.host
    ledger.count_transit(task, -1)
    ledger.refund(task, node)
    task.spec, task.devices = state.spec(event.ask), event.devices
    ledger.charge(task, node)
    ledger.count_transit(task, 1)
    node.partition.watcher.freed(task, node)
    node.partition.watcher.imposed()
    _note_quotas(state, task)


def task_tagged(state: State, event: events.TaskTagged) -> None:
    task = state.apps[event.app].tasks[event.task]
    task.tags = {**(task.tags or {}), **event.tags}


def stop_requested(state: State, event: events.StopRequested) -> None:
    task = state.apps[event.app].tasks[event.task]
    task.allocation, task.reason, task.ends_as = "stopping", event.cause, event.status
    ledger.count_transit(task, 1)
    task.host.partition.watcher.allocation_moved(task)


def stop_declined(state: State, event: events.StopDeclined) -> None:
    task = state.apps[event.app].tasks[event.task]
    ledger.count_transit(task, -1)
    task.allocation, task.reason, task.ends_as = "allocated", None, "ended"
    task.spared_until = event.at + SPARED_FOR
    task.host.partition.watcher.allocation_moved(task)
    _note_quotas(state, task)


def allocation_returned(state: State, event: events.AllocationReturned) -> None:
    task = state.apps[event.app].tasks[event.task]
    _let_go(state, task)
    task.allocation, task.since, task.reason, task.ends_as = "none", event.at, None, "ended"
    ledger.ask(task)


def task_ended(state: State, event: events.TaskEnded) -> None:
    app = state.apps[event.app]
    task = app.tasks[event.task]
    _let_go(state, task)
    if app.queue.partition.overtaken:
        _lift_asides(app.queue.partition, task)
    task.status, task.allocation = event.status, "released"
    task.since, task.reason = event.at, event.cause
    if task.spec.placeholder:
        gang = _gang(task)
        gang.missing -= 1
        del app.tasks[task.id], gang.placeholders[task.spec.ask.task_group or ""][task]
    else:
        app.pending -= 1
        remember_end(state, task)


def task_overtaken(state: State, event: events.TaskOvertaken) -> None:
    task = state.apps[event.app].tasks[event.task]
    partition = task.app.queue.partition
    queue = partition.queues[event.queue]
    ceiling = queue if event.limit is None else queue.allowances[event.limit]
    partition.overtaken[ceiling] = (event.at, task)
    partition.watcher.aside_changed(ceiling, task)


def task_aside_lifted(state: State, event: events.TaskAsideLifted) -> None:
    task = state.apps[event.app].tasks[event.task]
    _lift_asides(task.app.queue.partition, task)


def _take_room(task: Task, node: Node, at: int) -> None:
    ledger.unask(task)
    if task.allocation == "reserved":
        _unreserve(task)
    if node.partition.overtaken:
        _lift_asides(node.partition, task)
    _hold(task, node, at)
    if node.partition.counts_turns:
        lineage = task.app.queue.lineage
        turn = lineage[-1].turn + 1
        for queue in lineage:
            queue.turn = turn
    ledger.charge(task, node)


def _hold(task: Task, node: Node, at: int) -> None:
    app = task.app
    task.node, task.since = node, at
    app.holds += 1
    if not app.has_slot:
        ledger.set_slot(app, True)
    if app.gang is not None and app.gang.domain is None and app.within is not None:
        app.gang.domain = node.labels.get(app.within)
        node.partition.watcher.gang_changed(app)


def _unreserve(task: Task) -> None:
    node = task.host
    node.holders = tuple(holder for holder in node.holders if holder is not task)
    task.app.holds -= 1
    node.partition.watcher.unreserved(task, node)


def _let_go(state: State, task: Task) -> None:
    """Leave the task pending, holding nothing, and out of the scheduler's sight."""
    app, node = task.app, task.node
    if node is None:
        ledger.unask(task)
        return
    if task.allocation == "reserved":
        ledger.unask(task)
        _unreserve(task)
    else:
        if task.allocation != "allocated":
            ledger.count_transit(task, -1)
        if task.status == "running" and not task.spec.placeholder:
            held, guards = app.used + app.parked, state.kinds.guards
            if (app.peak | guards) - held & guards != guards:
                app.peak = state.kinds.larger(app.peak, held)
        ledger.refund(task, node)
        app.holds -= 1
        node.partition.watcher.freed(task, node)
        if node.partition.over_quota:
            _note_quotas(state, task, only_ending=True)
    if task.status == "running":
        task.status = "pending"
        if task.spec.placeholder:
            _count_placeholder(state, task, -1)
        else:
            app.pending += 1
            app.running -= 1
    task.node = task.devices = None
    if not app.holds:
        ledger.set_slot(app, app.has_run)
        if app.gang is not None and app.gang.domain is not None:
            app.gang.domain = None
            node.partition.watcher.gang_changed(app)


def _count_placeholder(state: State, task: Task, step: int) -> None:
    app, gang, plan = task.app, _gang(task), task.app.submission.gang
    gang.held += step
    gang.missing -= step
    if step > 0:  # Not at release: by then its member is counted too.
        app.peak = state.kinds.larger(app.peak, app.used + app.parked)
    if not gang.held:
        state.gang_timeouts.clear(app)
    elif plan and gang.held == step:
        state.gang_timeouts.set(app, state.now + plan.timeout)
    app.queue.partition.watcher.gang_changed(app)


def _gang(task: Task) -> Gang:
    assert task.app.gang is not None
    return task.app.gang


def _lift_asides(partition: Partition, task: Task) -> None:
    for ceiling in task.app.ceilings:
        if ceiling in partition.overtaken and partition.overtaken[ceiling][1] is task:
            del partition.overtaken[ceiling]
            partition.watcher.aside_changed(ceiling, task)


def _note_quotas(state: State, task: Task, only_ending: bool = False) -> None:
    for queue in task.app.queue.lineage:
        if not only_ending or queue in queue.partition.over_quota:
            note_if_over_quota(state, queue, state.now)
