"""Events about the configuration, partitions and queues."""

from msgspec import structs

from allotter import events
from allotter.config.model import PartitionConfig, QueueConfig
from allotter.config.policy import read_policy
from allotter.projections import ledger
from allotter.projections.cluster import Partition, Queue
from allotter.projections.state import State
from allotter.projections.watcher import Watcher


def configured(state: State, event: events.Configured) -> None:
    state.config = event.config
    for config in event.config.partitions:
        partition = state.partitions.setdefault(config.name, Partition(config))
        _configure_partition(state, partition, config)


def _configure_partition(state: State, partition: Partition, config: PartitionConfig) -> None:
    partition.config = config
    partition.watcher = Watcher()  # What the scheduler had worked out no longer holds.
    for order, listed in enumerate(config.queues, -len(config.queues)):
        queue = partition.queues.get(listed.path) or add_queue(partition, listed)
        queue.dynamic, queue.order = False, order
        set_config(state, queue, listed)
        note_if_disposable(state, queue)
    _recount_limits(state, partition)
    earlier, partition.over_quota = partition.over_quota, {}
    for queue in partition.queues.values():
        note_if_over_quota(state, queue, earlier.get(queue, state.now))


def _recount_limits(state: State, partition: Partition) -> None:
    for queue in partition.queues.values():
        queue.allowances, queue.members = {}, 0
    for queue in partition.queues.values():
        for app in queue.apps:
            ledger.enrol(state, app)
            for ceiling in app.ceilings:
                if ceiling.limit is not None:
                    ceiling.load += app.used + app.parked
                    ceiling.slots += app.has_slot
                    if queue.promised or queue.stopping:
                        for task in app.tasks.values():
                            ceiling.promised += task.spec.size * (task.allocation == "promised")
                            ceiling.stopping += task.spec.size * (task.allocation == "stopping")
    partition.overtaken = {
        new: (since, task)
        for old, (since, task) in partition.overtaken.items()
        for new in task.app.ceilings
        if (new.path, new.limit) == (old.path, old.limit)
    }


def add_queue(partition: Partition, config: QueueConfig) -> Queue:
    parent = partition.queues.get(config.path.rpartition(".")[0])
    policy = read_policy(config.properties)
    queue = Queue(
        path=config.path, partition=partition, parent=parent, config=config, policy=policy
    )
    queue.lineage = (queue, *parent.lineage) if parent else (queue,)
    partition.queues[config.path] = queue
    partition.counts_turns |= policy.takes_turns
    if parent:
        parent.children[queue] = None
    return queue


def set_config(state: State, queue: Queue, config: QueueConfig) -> None:
    queue.config, queue.policy = config, read_policy(config.properties)
    queue.partition.counts_turns |= queue.policy.takes_turns
    queue.max_apps = config.max_apps
    if queue.parent:  # Root's maximum is the capacity of the nodes.
        queue.set_max(state.kinds, config.max)
    state.kinds.guards_of(config.guaranteed)
    queue.limits = {}
    for limit in config.limits:
        state.kinds.guards_of(limit.max)
        queue.limits |= {f"user:{name}": limit for name in limit.users}
        queue.limits |= {f"group:{name}": limit for name in limit.groups}


def note_if_disposable(state: State, queue: Queue) -> None:
    if (queue.dynamic or queue.state == "Draining") and not (queue.apps or queue.children):
        state.disposable.setdefault(queue, state.now)
    else:
        state.disposable.pop(queue, None)


def note_if_over_quota(state: State, queue: Queue, since: int) -> None:
    """Start the delay before quota preemption, or end it if the queue is within its maximum."""
    partition = queue.partition
    if (
        partition.config.quota_preemption
        and queue.policy.quota_preemption_delay
        and queue.parent
        and not queue.dynamic
        and queue.load - queue.stopping & state.kinds.guards
    ):
        partition.over_quota.setdefault(queue, since)
    else:
        partition.over_quota.pop(queue, None)


def partition_moved(state: State, event: events.PartitionMoved) -> None:
    partition = state.partitions[event.partition]
    partition.state = event.state
    if event.state == "Removed":
        del state.partitions[event.partition]
        for queue in partition.queues.values():
            state.disposable.pop(queue, None)


def queue_created(state: State, event: events.QueueCreated) -> None:
    partition = state.partitions[event.partition]
    parent = partition.queues[event.queue.rpartition(".")[0]]
    template = None if event.leaf else parent.config.template
    config = QueueConfig(event.queue, event.leaf, properties=event.properties, template=template)
    queue = add_queue(partition, config)
    queue.dynamic, queue.order = True, state.sequence
    note_if_disposable(state, parent)
    note_if_disposable(state, queue)


def queue_quota_set(state: State, event: events.QueueQuotaSet) -> None:
    queue = state.partitions[event.partition].queues[event.queue]
    quota = {"max": event.max, "guaranteed": event.guaranteed, "max_apps": event.max_apps}
    set_config(state, queue, structs.replace(queue.config, **quota))
    queue.partition.watcher.quota_changed(queue)


def queue_quota_enforced(state: State, event: events.QueueQuotaEnforced) -> None:
    """If the queue is still over, the delay starts again when a spared task may be asked again."""
    partition = state.partitions[event.partition]
    top = partition.queues[event.queue]
    partition.over_quota.pop(top, None)
    if top.load - top.stopping & state.kinds.guards:
        apps = (app for q in partition.queues.values() if top in q.lineage for app in q.apps)
        running = (task for app in apps for task in app.tasks.values() if task.status == "running")
        if spared := [task.spared_until for task in running if task.spared_until > event.at]:
            note_if_over_quota(state, top, min(spared))


def queue_moved(state: State, event: events.QueueMoved) -> None:
    partition = state.partitions[event.partition]
    queue = partition.queues[event.queue]
    queue.state = event.state
    if event.state != "Removed":
        note_if_disposable(state, queue)
    elif queue.parent:
        del partition.queues[queue.path], queue.parent.children[queue]
        state.disposable.pop(queue, None)
        note_if_disposable(state, queue.parent)
