"""Where only its cause tells whether an event came of a command, a timer or a pass.

Stored logs hold these words, so they are spelt out here and never follow a rewording. Only the
engine writes these causes, and no user's text comes before the part that is read.
"""

from allotter import events


def is_idle_pass(event: events.ClockAdvanced) -> bool:
    return event.cause == "settle"


def is_sweep(event: events.QueueMoved | events.PartitionMoved) -> bool:
    """The others come with a new configuration."""
    return event.cause == "it is empty"


def is_commanded(event: events.QueueQuotaSet | events.ForeignRemoved) -> bool:
    """The others come with an application's placement, or with the removal of a node."""
    return event.cause in ("set_quota", "remove_foreign")


def is_adoption(event: events.Allocated) -> bool:
    return event.cause == "adopted"


def is_decided(event: events.AllocationReturned) -> bool:
    """The others come with a requeue, a command about the node, or an adoption."""
    return not (
        event.by_owner or event.cause.startswith((f"node {event.node} ", "it already runs on "))
    )
