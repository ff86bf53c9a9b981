"""Applications and tasks as they are now. Vectors are packed: see `vectors`."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, cast

from msgspec import Struct, msgpack

from allotter.errors import Unknown
from allotter.events.constraints import UNCONSTRAINED
from allotter.events.values import (
    AllocationState,
    AppState,
    Ask,
    Devices,
    EndStatus,
    Submission,
    TaskStatus,
)
from allotter.projections.cluster import Ceiling, Node, Queue
from allotter.projections.vectors import Kinds

LIVE_APP_STATES = frozenset(("New", "Accepted", "Running", "Completing", "Failing"))


class Spec:
    """An `Ask` made ready for arithmetic. It fits `room` if `(room + need) & guard == guard`."""

    __slots__ = (
        "ask", "constrained", "guard", "need", "placeholder", "priority", "rules", "size", "social",
    )  # fmt: skip

    def __init__(self, ask: Ask, kinds: Kinds) -> None:
        self.ask = ask
        self.size = kinds.pack(ask.resources)
        self.guard = kinds.guards_of(ask.resources)
        self.need = self.guard - self.size
        self.priority = ask.priority
        self.placeholder = ask.placeholder
        rules = ask.constraints
        self.constrained = rules is not UNCONSTRAINED and rules != UNCONSTRAINED
        of_nodes = (rules.node_selector, rules.node_affinity, rules.tolerations)
        self.rules = msgpack.encode(of_nodes) if any(of_nodes) else None  # Which nodes suit it.
        # It can decide where other tasks go, or they where it goes.
        self.social = bool(ask.labels or rules.affinity or rules.anti_affinity or rules.spread)

    def fits(self, room: int) -> bool:
        return room + self.need & self.guard == self.guard


class Task(Struct, eq=False):
    app: App
    id: str
    spec: Spec
    rank: int  # The sequence number of its arrival.
    added_at: int
    tags: dict[str, str] | None = None
    status: TaskStatus = "pending"
    allocation: AllocationState = "none"
    node: Node | None = None  # Reserved, promised or allocated.
    since: int = 0  # When `allocation` last changed.
    devices: Devices | None = None
    reason: str | None = None  # Why it has ended or is to stop.
    ends_as: EndStatus = "ended"
    spared_until: int = 0
    bookmark: Any = None  # The scheduler's own; no part of the state.

    def __repr__(self) -> str:
        return f"{self.app.id}/{self.id}"

    @property
    def live(self) -> bool:
        return self.status == "pending" or self.status == "running"

    def seniority(self) -> tuple[int, int]:
        """Lower goes first in a FIFO leaf."""
        return self.app.rank, self.rank

    @property
    def is_asking(self) -> bool:
        """It waits for the scheduler, and not for victims or for its gang to gather."""
        waits = self.allocation == "none" or self.allocation == "reserved"
        return waits and (self.spec.placeholder or not self.app.gathering)

    @property
    def host(self) -> Node:
        """`node`, where the task is known to have one."""
        return cast(Node, self.node)


class Foreign(Struct, eq=False):
    """Room that another scheduler has given away."""

    id: str
    spec: Spec
    node: Node


@dataclass(slots=True, eq=False, repr=False)
class Gang:
    gathering: bool = True
    missing: int = 0  # Placeholders that are not allocated yet.
    held: int = 0  # Placeholders that are.
    placeholders: dict[str, dict[Task, None]] = field(default_factory=dict)  # Live ones, by group.
    domain: str | None = None  # The value of the label that it is kept within.


NO_QUEUE = cast(Queue, None)


class App(Struct, eq=False):
    id: str
    submission: Submission
    groups: tuple[str, ...]
    rank: int
    submitted_at: int
    since: int  # When `state` last changed.
    partition: str | None
    path: str | None
    tasks: dict[str, Task]  # Ended ones and live placeholders too.
    state: AppState = "New"
    queue: Queue = NO_QUEUE  # Set while the application is live.
    ceilings: tuple[Ceiling, ...] = ()  # Innermost first.
    charged_group: str | None = None
    gang: Gang | None = None
    reason: str | None = None
    pending: int = 0  # Real tasks.
    running: int = 0
    used: int = 0  # By real tasks.
    parked: int = 0  # By placeholders.
    holds: int = 0  # Reservations, promises and allocations.
    has_slot: bool = False
    has_run: bool = False  # Since it was last Completing.
    # Its record, for reports. No decision depends on it.
    moves: tuple[tuple[int, AppState], ...] = ()  # The latest, each with its time.
    peak: int = 0  # The most that it has held, up to its latest release.
    successors: dict[str, str] | None = None  # Tasks that replaced a placeholder, and its group.

    def __repr__(self) -> str:
        return self.id

    @property
    def live(self) -> bool:
        return self.state in LIVE_APP_STATES

    @property
    def gathering(self) -> bool:
        return self.gang is not None and self.gang.gathering

    @property
    def within(self) -> str | None:
        """The node label whose value all of its tasks share."""
        return self.submission.gang.within if self.submission.gang else None

    @property
    def domain(self) -> tuple[str, str] | None:
        """That label and its value, once the gang holds a node."""
        if self.gang is None or self.gang.domain is None or self.within is None:
            return None
        return self.within, self.gang.domain

    def task(self, id: str) -> Task:
        found = self.tasks.get(id)
        if found is None or found.spec.placeholder:
            raise Unknown(f"unknown task {id!r} in application {self.id!r}")
        return found

    def placeholders(self) -> list[Task]:
        groups = self.gang.placeholders.values() if self.gang else ()
        return [task for group in groups for task in group]
