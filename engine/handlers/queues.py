"""A new configuration, and the removal of queues and partitions that have drained."""

from msgspec import Struct

from allotter import events
from allotter.config import load_config
from allotter.config.model import Config, PartitionConfig, Template
from allotter.engine import commands, placement
from allotter.engine.handlers.registry import handles
from allotter.engine.journal import Journal
from allotter.engine.machines import PARTITION, QUEUE, cluster
from allotter.errors import Refused, Unknown
from allotter.projections.cluster import Partition, Queue
from allotter.resources import parse_quantities


class Configure(Struct, frozen=True):
    """`Reconfigure`, for a document that this process has validated already."""

    config: Config
    cause: str = "reconfigure"


@handles(commands.Reconfigure)
def reconfigure(journal: Journal, command: commands.Reconfigure) -> bool:
    return configure(journal, Configure(load_config(command.document)))


@handles(Configure)
def configure(journal: Journal, command: Configure) -> bool:
    state, config = journal.state, command.config
    if config == state.config:
        return False
    listed = {partition.name: partition for partition in config.partitions}
    state.kinds.require_room(_resource_types(config))
    displaced = [
        queue
        for name, partition in state.partitions.items()
        if name in listed
        for queue in _displaced(partition, listed[name])
    ]
    for queue in displaced:
        _move_queue(journal, queue, "sweep", "its parent became a leaf")
    journal.emit(events.Configured(journal.now, command.cause, config))
    for name, partition in state.partitions.items():
        _move_partition(journal, partition, "list" if name in listed else "omit", command.cause)
        paths = {queue.path for queue in listed[name].queues} if name in listed else set()
        for queue in partition.queues.values():
            if queue.parent and not queue.dynamic:
                _move_queue(
                    journal, queue, "list" if queue.path in paths else "omit", command.cause
                )
    return True


@handles(commands.SetQuota)
def set_quota(journal: Journal, command: commands.SetQuota) -> None:
    partition = journal.state.partition(command.partition)
    queue = partition.queues.get(command.queue.lower())
    if queue is None:
        raise Unknown(f"unknown queue {command.queue!r}")
    if not (queue.dynamic and queue.config.leaf and queue.parent):
        raise Refused(f"queue {queue.path} is no dynamic leaf, so the configuration sets its quota")
    template = queue.parent.config.template or Template()
    quota = Template(
        parse_quantities(command.max or {}) or template.max,
        parse_quantities(command.guaranteed or {}) or template.guaranteed,
        template.max_apps if command.max_apps is None else command.max_apps,
    )
    journal.state.kinds.require_room((*quota.max, *quota.guaranteed))
    placement.set_quota(journal, queue, quota, "set_quota")


def _resource_types(config: Config) -> set[str]:
    return {
        kind
        for partition in config.partitions
        for queue in partition.queues
        for amounts in (queue.max, queue.guaranteed, *(limit.max for limit in queue.limits))
        for kind in amounts
    }


def _displaced(partition: Partition, config: PartitionConfig) -> list[Queue]:
    """The queues below one that becomes a leaf, deepest first."""
    displaced: list[Queue] = []
    for new in config.queues:
        old = partition.queues.get(new.path)
        if old is not None and old.config.leaf != new.leaf:
            if old.members:
                raise Refused(
                    f"queue {new.path} holds applications, so it cannot become a "
                    f"{'leaf' if new.leaf else 'parent'} until they have ended"
                )
            displaced += _descendants(old)
    return displaced


def _descendants(queue: Queue) -> list[Queue]:
    return [below for child in queue.children for below in (*_descendants(child), child)]


def sweep(journal: Journal) -> None:
    """Remove the dynamic and draining queues that are empty, children first."""
    while journal.state.disposable:
        for queue in list(journal.state.disposable):
            _move_queue(journal, queue, "sweep", "it is empty")


def sweep_partitions(journal: Journal) -> None:
    for partition in list(journal.state.partitions.values()):
        if partition.state == "Draining" and not (partition.nodes or partition.root.members):
            _move_partition(journal, partition, "sweep", "it is empty")


def _move_queue(journal: Journal, queue: Queue, trigger: cluster.QueueTrigger, cause: str) -> None:
    if target := QUEUE.step(queue.state, trigger, queue.path):
        journal.emit(
            events.QueueMoved(journal.now, cause, queue.partition.name, queue.path, target)
        )


def _move_partition(
    journal: Journal, partition: Partition, trigger: cluster.QueueTrigger, cause: str
) -> None:
    if target := PARTITION.step(partition.state, trigger, partition.name):
        journal.emit(events.PartitionMoved(journal.now, cause, partition.name, target))
