"""What could not start, and what must change before it is worth trying again.

Demands that would fail for the same reason wait as one cohort. When that reason may have gone,
only the first is tried, as a scout; the next follows if it succeeds.
"""

from collections.abc import Hashable
from heapq import heapify, heappop, heappush

from allotter.engine.scheduling.backlog.lines import Line
from allotter.engine.scheduling.backlog.racks import Label, Rack, Racks
from allotter.engine.scheduling.backlog.shelves import Shelf
from allotter.engine.scheduling.conditions import Blocked
from allotter.engine.scheduling.order.agenda import Agenda
from allotter.engine.scheduling.order.ranking import Key
from allotter.engine.scheduling.order.rungs import Applicant, Demand, Entry, Rung
from allotter.projections.cluster import Ceiling, Partition
from allotter.projections.deadlines import Deadlines
from allotter.projections.vectors import Kinds

FEW_DEMANDS = 32  # An application that moves with more than these waiting has them wait apart.


class Cohort:
    __slots__ = (
        "ceilings", "conditions", "count", "heap", "home", "is_open", "key", "leaf", "offered_by",
        "racks", "reserved", "spec",
    )  # fmt: skip

    def __init__(self, key: Hashable, first: Demand) -> None:
        self.key, self.spec = key, first.head.spec
        self.leaf, self.reserved = first.applicant.branch, first.reserved
        self.home: Rung = first.applicant if first.waits_apart else self.leaf  # Of its shelves.
        self.heap: list[Entry] = []
        self.count = 0
        self.is_open = False
        self.conditions: tuple[Hashable, ...] = ()
        self.racks: tuple[Rack, ...] = ()
        self.offered_by: Shelf | None = None  # It offers no other until the scout is tried.
        self.ceilings: tuple[Ceiling, ...] = ()  # Those whose `Line` lists it.

    def place(self) -> tuple[Key, Key]:
        """That of its first demand. The id parts it from where that demand waited before."""
        self.first()
        return self.heap[0][0], (-self.spec.priority, self.heap[0][1], id(self))

    def first(self) -> Demand:
        heap = self.heap
        while heap[0][-1].ticket is not heap[0]:
            heappop(heap)
        demand: Demand = heap[0][-1]
        return demand


class Waiting:
    def __init__(self, partition: Partition, kinds: Kinds) -> None:
        self._kinds = kinds
        self.agenda = Agenda(partition, kinds, self._rekeyed)
        self.racks = Racks(self.agenda, kinds)
        self.cohorts: dict[Hashable, Cohort] = {}
        self.by_condition: dict[Hashable, dict[Cohort, None]] = {}
        self.lines: dict[Ceiling, Line] = {}
        self.retries: Deadlines[Demand] = Deadlines()

    def park(
        self, demand: Demand, likeness: Hashable, blocked: Blocked, is_in_line: bool = True
    ) -> None:
        """Demands of equal `likeness` fail alike. A condition that is a `Label` names a rack."""
        applicant, head = demand.applicant, demand.head
        self.agenda.make_unready(demand)
        cohort = self.cohorts.get(likeness)
        if cohort is None:
            cohort = self.cohorts[likeness] = Cohort(likeness, demand)
        demand.cohort, demand.ticket = cohort, (demand.order_on_shelf(), head.rank, demand)
        heappush(cohort.heap, demand.ticket)
        cohort.count += 1
        cohort.is_open = False
        if len(cohort.heap) > 2 * cohort.count + 16:
            cohort.heap = [entry for entry in cohort.heap if entry[-1].ticket is entry]
            heapify(cohort.heap)
        for condition in blocked.conditions:
            if isinstance(condition, Label):
                self.racks.put(cohort, condition)
            elif condition not in cohort.conditions:
                cohort.conditions += (condition,)
                self.by_condition.setdefault(condition, {})[cohort] = None
        self.racks.note_tried(cohort)
        if cohort.ceilings and cohort.heap[0] is demand.ticket:
            for ceiling in cohort.ceilings:
                self.lines[ceiling].note_move(cohort)
        elif is_in_line and not cohort.ceilings:
            self._join_lines(cohort, head.app.ceilings)
        applicant.parked[demand] = False
        if blocked.retry_at is not None:
            self.retries.set(demand, blocked.retry_at)
        self.relay(demand)

    def expect_moves(self, applicant: Applicant) -> None:
        """Set a large backlog apart before its application moves, when that is still quick."""
        if len(applicant.parked) > FEW_DEMANDS and not applicant.apart:
            may_move = applicant.priorities.have_differed or not applicant.app.queue.policy.fifo
            if may_move:
                self._regroup(applicant, False)

    def wake(self, demand: Demand) -> None:
        cohort = demand.cohort
        if cohort is None:
            return
        demand.cohort = demand.ticket = None
        del demand.applicant.parked[demand]
        self.retries.clear(demand)
        cohort.count -= 1
        if not cohort.count:
            self._disband(cohort)
        self.agenda.make_ready(demand)

    def wake_applicant(self, applicant: Applicant) -> None:
        for demand in list(applicant.parked):
            self.wake(demand)

    def signal(self, condition: Hashable) -> None:
        if condition in self.by_condition:
            for cohort in list(self.by_condition[condition]):
                self.open(cohort)

    def open(self, cohort: Cohort, offered_by: Shelf | None = None) -> None:
        self._drop_conditions(cohort)
        self._end_offer(cohort)
        cohort.is_open, cohort.offered_by = True, offered_by
        self._send_scout(cohort)

    def relay(self, scout: Demand) -> None:
        """The scout has been tried, or has moved: it speaks for its cohort no longer."""
        if (cohort := scout.scouts) is not None:
            scout.scouts = None
            del scout.applicant.scouts[scout]
            self._end_offer(cohort)
            if cohort.is_open:
                self._send_scout(cohort)

    def _send_scout(self, cohort: Cohort) -> None:
        while cohort.count:
            demand = cohort.first()
            in_its_place = cohort.heap[0][0] == demand.order_on_shelf()
            self.wake(demand)
            if in_its_place:
                demand.scouts = cohort
                demand.applicant.scouts[demand] = None
                return
            self._end_offer(cohort)

    def _end_offer(self, cohort: Cohort) -> None:
        if cohort.offered_by is not None:
            self.racks.note_scout_tried(cohort.offered_by)
            cohort.offered_by = None

    def _rekeyed(self, applicant: Applicant, moved_up: bool) -> None:
        if not applicant.apart:
            self._regroup(applicant, moved_up)

    def _regroup(self, applicant: Applicant, moved_up: bool) -> None:
        applicant.apart = len(applicant.parked) > FEW_DEMANDS
        if moved_up or applicant.apart:
            self.wake_applicant(applicant)
        for scout in list(applicant.scouts):
            self.relay(scout)

    def _join_lines(self, cohort: Cohort, ceilings: tuple[Ceiling, ...]) -> None:
        cohort.ceilings = ceilings
        for ceiling in ceilings:
            if ceiling not in self.lines:
                self.lines[ceiling] = Line(ceiling, self.agenda, self._kinds)
            self.lines[ceiling].add(cohort)

    def _drop_conditions(self, cohort: Cohort) -> None:
        for condition in cohort.conditions:
            cohorts = self.by_condition[condition]
            del cohorts[cohort]
            if not cohorts:
                del self.by_condition[condition]
        cohort.conditions = ()
        self.racks.take(cohort)

    def _disband(self, cohort: Cohort) -> None:
        del self.cohorts[cohort.key]
        cohort.heap.clear()
        self._drop_conditions(cohort)
        for ceiling in cohort.ceilings:
            self.lines[ceiling].remove(cohort)
            if not self.lines[ceiling].count:
                del self.lines[ceiling]
