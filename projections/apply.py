"""The one way that state changes. It records facts and consults no rule, so old logs replay."""

from collections.abc import Callable, Iterable
from typing import Any

from allotter import events
from allotter.projections import apply_apps, apply_nodes, apply_queues, apply_tasks
from allotter.projections.state import State

_APPLIERS: dict[type[events.Event], Callable[[State, Any], None]] = {
    events.ClockAdvanced: lambda state, event: None,
    events.ClockLagged: lambda state, event: None,
    events.Configured: apply_queues.configured,
    events.PartitionMoved: apply_queues.partition_moved,
    events.QueueCreated: apply_queues.queue_created,
    events.QueueQuotaSet: apply_queues.queue_quota_set,
    events.QueueQuotaEnforced: apply_queues.queue_quota_enforced,
    events.QueueMoved: apply_queues.queue_moved,
    events.NodeAdded: apply_nodes.node_added,
    events.NodeResized: apply_nodes.node_resized,
    events.NodeUpdated: apply_nodes.node_updated,
    events.NodeMoved: apply_nodes.node_moved,
    events.ForeignSet: apply_nodes.foreign_set,
    events.ForeignRemoved: apply_nodes.foreign_removed,
    events.AppSubmitted: apply_apps.app_submitted,
    events.AppMoved: apply_apps.app_moved,
    events.GangClosed: apply_apps.gang_closed,
    events.TaskAdded: apply_tasks.task_added,
    events.TaskResized: apply_tasks.task_resized,
    events.TaskTagged: apply_tasks.task_tagged,
    events.TaskEnded: apply_tasks.task_ended,
    events.TaskOvertaken: apply_tasks.task_overtaken,
    events.TaskAsideLifted: apply_tasks.task_aside_lifted,
    events.NodeReserved: apply_tasks.node_reserved,
    events.RoomPromised: apply_tasks.room_promised,
    events.Allocated: apply_tasks.allocated,
    events.AllocationReturned: apply_tasks.allocation_returned,
    events.StopRequested: apply_tasks.stop_requested,
    events.StopDeclined: apply_tasks.stop_declined,
}


class Applier:
    """Live work and replay both go through `apply`."""

    def __init__(self, state: State) -> None:
        self.state = state
        self.events: list[events.Event] = []  # Applied since this was last cleared.
        self.before_change: Callable[[events.Event], None] | None = None

    def apply(self, event: events.Event) -> None:
        if self.before_change is not None:
            self.before_change(event)
        state = self.state
        state.sequence += 1
        state.now = event.at
        _APPLIERS[type(event)](state, event)
        self.events.append(event)


def replay(state: State, recorded: Iterable[events.Event]) -> None:
    apply = Applier(state).apply
    for event in recorded:
        apply(event)
