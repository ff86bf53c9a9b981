"""What handlers and the scheduler work with: the state, the time, and a way to record events."""

from collections.abc import Generator
from typing import TypeVar

from allotter.engine.memos import Memos
from allotter.projections.apply import Applier
from allotter.projections.state import State
from allotter.projections.work import Task

Result = TypeVar("Result")
Sliced = Generator[bool, None, Result]
"""Long work, which may pause wherever it yields. True says that the log may also end there."""
QUICK_STEPS = 32
"""So many steps of some microseconds each run between two yields, since a yield costs one too."""


class Journal(Applier):
    def __init__(self, state: State, *, virtual: bool, instant_stops: bool) -> None:
        super().__init__(state)
        self.now = state.now
        self.virtual = virtual
        self.instant_stops = instant_stops
        self.is_rehearsal = False  # Nothing that happens is real, so nothing is reported.
        self.leases: dict[str, dict[str, list[Task]]] = {}  # Unreleased ones, by holder and id.
        self.memos = Memos()
        self.settled_as_of = (-1, -1)  # The sequence number and the time of the last pass.
        self.left_pending = {p: p.root.pending for p in state.partitions.values()}  # By that pass.

    @property
    def is_settled(self) -> bool:
        return self.settled_as_of == (self.state.sequence, self.now)

    emit = Applier.apply  # The shell hands `events` to the log.


class Lookup(Exception):
    """The handler needs a fact from outside, and has changed nothing. The shell will retry it."""


class WorkLookup(Lookup):
    def __init__(self, app: str, task: str | None) -> None:
        self.app, self.task = app, task


class GroupsLookup(Lookup):
    def __init__(self, user: str) -> None:
        self.user = user
