"""What must change before a blocked task is worth trying again."""

from collections.abc import Hashable
from typing import Literal, NamedTuple

from allotter.projections.cluster import Ceiling, Queue

# A condition is one of these, a `Ceiling` that must have room, an `Under` or a `Prey`.
CAPACITY = "a node or a quota that is large enough"
NODE_ROOM = "room on a node, or a node to reserve"
ITS_NODE = "a change on the node that it holds, which always wakes a holder"
TOPOLOGY = "another spread of tasks"
ANY_CHANGE = "any change at all"


class Under(NamedTuple):
    """A slot, room beyond what is set aside, or a guarantee that is not used up."""

    ceiling: Ceiling
    wanted: Literal["slot", "spare room", "guarantee"]


class Prey(NamedTuple):
    """Any task at all that one of this leaf and priority may preempt, or that is stopping."""

    leaf: Queue
    priority: int


class Blocked(NamedTuple):
    conditions: tuple[Hashable, ...]  # Any one is reason to try again,
    retry_at: int | None = None  # and so is this time.
