"""Partitions, queues and nodes as they are now. Vectors are packed: see `vectors`."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from allotter.config.model import Limit, PartitionConfig, QueueConfig
from allotter.config.policy import Policy
from allotter.events.constraints import Taint
from allotter.events.values import Devices, NodeState, QueueState
from allotter.projections.vectors import Kinds
from allotter.projections.watcher import Watcher
from allotter.resources import Amounts

if TYPE_CHECKING:
    from allotter.projections.work import App, Foreign, Task


@dataclass(slots=True, eq=False, repr=False, kw_only=True)
class Ceiling:
    """What work counts against: a queue's maximum, or a user's or group's limit in a queue."""

    path: str
    limit: str | None = None  # `user:NAME` or `group:NAME`.
    max: Amounts = field(default_factory=dict)
    max_apps: int = 0
    bias: int = 0
    load: int = 0  # `bias`, plus all that is allocated or promised.
    promised: int = 0
    stopping: int = 0
    slots: int = 0  # Applications that count against `max_apps`.
    members: int = 0  # Live applications under it.

    @property
    def allocated(self) -> int:
        return self.load - self.bias - self.promised

    @property
    def eventual(self) -> int:
        """The usage once every victim has stopped and every promise is kept."""
        return self.load - self.bias - self.stopping

    def set_max(self, kinds: Kinds, most: Amounts) -> None:
        bias = kinds.bias(most)
        self.load += bias - self.bias
        self.max, self.bias = most, bias


@dataclass(slots=True, eq=False, repr=False, kw_only=True)
class Queue(Ceiling):
    partition: Partition
    parent: Queue | None
    config: QueueConfig
    policy: Policy
    order: int = 0  # Breaks ties: as listed, then as created.
    dynamic: bool = False
    state: QueueState = "Active"
    lineage: tuple[Queue, ...] = ()  # Itself first, root last.
    children: dict[Queue, None] = field(default_factory=dict)
    apps: dict[App, None] = field(default_factory=dict)
    pending: int = 0
    turn: int = 0  # Higher for a queue that was given room more lately.
    limits: dict[str, Limit] = field(default_factory=dict)  # By `user:NAME` or `group:NAME`.
    allowances: dict[str, Ceiling] = field(default_factory=dict)  # Of the limits that are in use.


@dataclass(slots=True, eq=False, repr=False)
class Node:
    id: str
    partition: Partition
    labels: dict[str, str]  # With `NODE_KEY`.
    taints: tuple[Taint, ...]
    state: NodeState = "Active"
    capacity: Amounts = field(default_factory=dict)
    named_devices: Devices = field(default_factory=dict)
    devices: Devices = field(default_factory=dict)  # Numbered GPUs too.
    total: int = 0
    load: int = 0  # Allocated, promised and foreign.
    promised: int = 0
    stopping: int = 0
    foreign: int = 0
    occupants: dict[Task | Foreign, None] = field(default_factory=dict)
    holders: tuple[Task, ...] = ()  # Of reservations.

    @property
    def allocated(self) -> int:
        return self.load - self.promised - self.foreign


@dataclass(slots=True, eq=False, repr=False)
class Partition:
    config: PartitionConfig
    state: QueueState = "Active"
    queues: dict[str, Queue] = field(default_factory=dict)
    nodes: dict[str, Node] = field(default_factory=dict)
    capacity: int = 0
    tainted_nodes: int = 0
    counts_turns: bool = False  # From when one of its queues first took turns.
    gathering: dict[App, None] = field(default_factory=dict)  # Incomplete gangs, oldest first.
    overtaken: dict[Ceiling, tuple[int, Task]] = field(default_factory=dict)  # Since when, and who.
    over_quota: dict[Queue, int] = field(default_factory=dict)  # Since when.
    watcher: Watcher = field(default_factory=Watcher)

    @property
    def name(self) -> str:
        return self.config.name

    @property
    def root(self) -> Queue:
        return self.queues["root"]
