"""The parts of the agenda: queues hold applications, which hold runs of equal tasks."""

from __future__ import annotations

from collections.abc import Iterator
from heapq import heapify, heappop, heappush, heapreplace
from typing import TYPE_CHECKING, Any

from allotter.engine.scheduling.order.priorities import Priorities
from allotter.engine.scheduling.order.ranking import Bounds, Key
from allotter.projections.cluster import Queue
from allotter.projections.work import App, Task

if TYPE_CHECKING:
    from allotter.engine.scheduling.backlog.waiting import Cohort

Entry = tuple[Any, ...]
"""A sort key, followed by its member. It is outdated once it is no longer the member's `entry`."""


class Member:
    __slots__ = ("entry",)
    entry: Entry | None

    def __lt__(self, other: object) -> bool:
        return False  # Reached only when an outdated entry ties with a current one.


class Rung(Member):
    """A heap of the members that are ready to be tried."""

    __slots__ = ("filings", "heap", "key", "ready")

    def __init__(self) -> None:
        self.entry = None
        self.key: Key = ()  # Empty until it is needed.
        self.filings = 0  # The racks that keep it in order, and so must hear when it moves.
        self.heap: list[Entry] = []
        self.ready = 0

    def place(self, member: Member, entry: Entry) -> None:
        heap, old = self.heap, member.entry
        member.entry = entry
        if old is None:
            self.ready += 1
        elif heap[0] is old:
            heapreplace(heap, entry)
            return
        heappush(heap, entry)
        if len(heap) > 2 * self.ready + 16:
            self.heap = [entry for entry in heap if entry[-1].entry is entry]
            heapify(self.heap)

    def withdraw(self, member: Member) -> None:
        if member.entry is not None:
            member.entry = None
            self.ready -= 1
            if not self.ready:
                self.heap.clear()

    def first(self) -> Demand:
        """The best ready demand below. There must be one."""
        heap = self.heap
        while True:
            entry = heap[0]
            member = entry[-1]
            if member.entry is not entry:
                heappop(heap)
            elif type(member) is Demand:
                return member
            else:
                heap = member.heap

    def all_below(self) -> Iterator[Demand]:
        """Every ready demand, in no order."""
        for entry in self.heap:
            if (member := entry[-1]).entry is entry:
                yield from (member,) if type(member) is Demand else member.all_below()


class Demand(Member):
    """Equal tasks of one application, oldest first. If the first cannot start, none can."""

    __slots__ = (
        "applicant", "cohort", "count", "head", "reserved", "scouts", "start", "tasks", "ticket",
    )  # fmt: skip

    def __init__(self, applicant: Applicant, head: Task) -> None:
        self.entry = None
        self.applicant, self.head, self.count = applicant, head, 1
        self.tasks, self.start = [head], 0  # Those that have left are skipped, not removed.
        self.reserved = head.allocation == "reserved"
        self.cohort: Cohort | None = None  # Where it waits,
        self.ticket: Entry | None = None  # and its place there.
        self.scouts: Cohort | None = None  # The cohort for which it is being tried.

    @property
    def waits_apart(self) -> bool:
        return self.applicant.apart and not self.reserved

    def order_on_shelf(self) -> Key:
        """What sorts it there ahead of its task's own priority and rank."""
        if self.reserved:
            return -self.head.spec.priority, self.head.app.rank
        return () if self.applicant.apart else self.applicant.key

    def advance(self) -> None:
        """The head has left, and another task remains."""
        tasks, start = self.tasks, self.start + 1
        while tasks[start].bookmark is not self:
            start += 1
        self.head, self.start = tasks[start], start

    def trim(self) -> None:
        self.tasks, self.start = [task for task in self.tasks if task.bookmark is self], 0


class Applicant(Rung):
    __slots__ = ("apart", "app", "branch", "demands", "parked", "priorities", "resume_at", "scouts")

    def __init__(self, app: App, branch: Branch) -> None:
        Rung.__init__(self)
        self.app, self.branch = app, branch
        self.apart = False  # Its demands wait on shelves of their own, which move along with it.
        self.priorities = Priorities()  # Of all its demands.
        self.demands: dict[object, Demand] = {}  # By spec: the one that a new task joins.
        self.parked: dict[Demand, bool] = {}  # True if it was a node that it lacked.
        self.scouts: dict[Demand, None] = {}
        self.resume_at = 0  # The end of its back-off.


class Branch(Rung):
    __slots__ = (
        "applicants", "bounds", "children", "descent", "holders", "lineage", "moved", "moves",
        "parent", "priorities", "priority", "queue",
    )  # fmt: skip

    def __init__(self, queue: Queue, parent: Branch | None, bounds: Bounds) -> None:
        Rung.__init__(self)
        self.queue, self.parent, self.bounds = queue, parent, bounds
        self.lineage: tuple[Branch, ...] = (self, *parent.lineage) if parent else (self,)
        self.descent = self.lineage[-2::-1]  # From root's child down to itself.
        self.children = 0
        self.applicants: dict[Applicant, None] = {}
        self.priorities = Priorities()  # That its applications or children show.
        self.priority: int | None = None  # That it shows; None with nothing pending.
        self.holders = Rung()  # Ready demands that hold a reservation. They go before the rest.
        self.moves = 0
        self.moved: dict[Rung, int] = {}  # Members with filings, by their latest move, in order.

    def note_move(self, member: Rung) -> None:
        self.moves += 1
        self.moved.pop(member, None)
        self.moved[member] = self.moves
