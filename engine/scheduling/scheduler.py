"""One partition's scheduling pass."""

from collections.abc import Hashable

from allotter.engine import lifecycle
from allotter.engine.journal import QUICK_STEPS, Journal, Sliced
from allotter.engine.scheduling import starvation
from allotter.engine.scheduling.attempt import attempt
from allotter.engine.scheduling.backlog.offers import Offers
from allotter.engine.scheduling.backlog.parking import park
from allotter.engine.scheduling.backlog.waiting import Waiting
from allotter.engine.scheduling.changes import Changes
from allotter.engine.scheduling.conditions import ANY_CHANGE, Blocked, Prey
from allotter.engine.scheduling.gang_completion import Completion
from allotter.engine.scheduling.gangs import Gangs
from allotter.engine.scheduling.nodes import NodeFinder
from allotter.engine.scheduling.order.rungs import Demand
from allotter.engine.scheduling.overtaking import note_overtaking
from allotter.engine.scheduling.preempting import over_quota
from allotter.engine.scheduling.preempting.promises import Promises
from allotter.engine.scheduling.preempting.search import Preemption
from allotter.engine.scheduling.reservations import Reservations
from allotter.projections.cluster import Node, Partition

_REKEYED_AT_ONCE = 256


def scheduler_of(partition: Partition) -> "Scheduler | None":
    """The one that hears its changes. There is none after a restart or a reload."""
    watcher = partition.watcher
    return watcher.scheduler if isinstance(watcher, Changes) else None


class Scheduler:
    def __init__(self, journal: Journal, partition: Partition) -> None:
        self.journal, self.partition, self.kinds = journal, partition, journal.state.kinds
        self.waiting = Waiting(partition, self.kinds)
        self.agenda = self.waiting.agenda
        self.reservations, self.gangs = Reservations(self), Gangs(self)
        self.finder = NodeFinder(partition, self.kinds, self.reservations.may_yield_to)
        self.preemption, self.promises = Preemption(self), Promises(self)
        self.offers = Offers(self)
        self._signalled_at = self._gangs_as_of = -1
        self.changes = partition.watcher = Changes(self)
        self.changes.take_stock()
        self._park_the_blocked()

    def _park_the_blocked(self) -> None:
        """Leave things as the last pass did, so that a restart changes no later decision."""
        movable = []
        while (demand := self.agenda.first()) is not None:
            outcome = attempt(self, demand.head)
            if isinstance(outcome, Blocked):
                park(self, demand, outcome)
            else:
                self.agenda.make_unready(demand)
                movable.append(demand)
        for demand in movable:
            self.agenda.make_ready(demand)
        self.gangs.members = sorted(m for m in self.gangs.members if m[-1].bookmark.cohort is None)

    def next_retry(self) -> int | None:
        times = (self.waiting.retries.earliest(), self.changes.spared.earliest())
        return min(filter(None, times), default=None)

    def run(self) -> Sliced[None]:
        """Make one move after another until none is left."""
        changes, offers, first = self.changes, self.offers, self.agenda.first
        stale_apps, racks = self.agenda.stale_apps, self.waiting.racks
        yield from self._meet_deadlines()
        self._signal_any_change()
        starts = 0
        while True:
            while changes.has_chores:
                self._do_a_chore()
                yield True
            while len(stale_apps) > _REKEYED_AT_ONCE:
                self.agenda.rekey_apps(_REKEYED_AT_ONCE)
                yield True
            demand = first()
            if racks.has_offers and offers.offer_some():
                yield True
            elif demand is None:
                if not (yield from self._take_a_last_look()):
                    return
                yield True
            elif not self._give_a_turn(demand) or (starts := starts + 1) % QUICK_STEPS == 0:
                yield True

    def _give_a_turn(self, demand: Demand) -> bool:
        """Start its first task, make another move for it, or park it. True for a start."""
        outcome, out_of_turn = attempt(self, demand.head), demand.reserved
        if out_of_turn and not isinstance(outcome, Blocked):
            if (contender := self._contender(demand)) is None:
                return False
            if contender is not demand:
                demand, outcome = contender, attempt(self, contender.head)
        if demand.applicant.resume_at > self.journal.now and not demand.reserved:
            self.waiting.park(demand, demand, Blocked((), demand.applicant.resume_at))
        elif isinstance(outcome, Node):
            may_overtake = out_of_turn or self.waiting.lines
            if may_overtake and not note_overtaking(self, demand, out_of_turn):
                return False
            cause = "its reservation was served" if demand.reserved else "it was next"
            lifecycle.start(self.journal, demand.head, outcome, cause)
            return True
        elif isinstance(outcome, Blocked):
            park(self, demand, outcome)
        else:
            outcome()
        return False

    def _contender(self, holder: Demand) -> Demand | None:
        """Who gets the turn of a holder that could move. None while room is still being offered."""
        agenda = self.agenda
        if self.waiting.racks.open and self.offers.offer_to_rivals(holder):
            return None
        rival = agenda.rival(holder)
        if rival is None or isinstance(attempt(self, rival.head), Blocked):
            return rival or holder
        first = agenda.first_unreserved()  # The holder yields, so the usual order holds.
        contender = first if agenda.may_precede(first, holder) else rival
        self._wake_senior_holders(contender)
        return agenda.holder_before(contender) or contender

    def _wake_senior_holders(self, contender: Demand) -> None:
        """Holders are woken by priority, so a senior one may sleep behind a higher one."""
        if (awake := contender.applicant.branch.holders).ready:
            highest = awake.first().head.spec.priority
            for task in self.reservations.seniors(contender.head, below_priority=highest):
                if task.bookmark.cohort and not isinstance(attempt(self, task), Blocked):
                    self.waiting.wake(task.bookmark)

    def _meet_deadlines(self) -> Sliced[None]:
        now, over = self.journal.now, self.partition.over_quota
        for queue in sorted(over, key=lambda queue: queue.order) if over else ():
            if queue in over and over_quota.deadline(queue) <= now:
                yield from over_quota.enforce(self.journal, queue)
        while demand := self.waiting.retries.due(now):
            self.waiting.wake(demand)
            self._signalled_at = -1  # Time has changed something, as an event would.
            yield True
        while task := self.changes.spared.due(now):
            self.changes.spared.clear(task)
            self._signalled_at = -1

    def _do_a_chore(self) -> None:
        """What comes before any other decision."""
        if self.changes.changed_nodes:
            self.reservations.drop_hopeless(self.changes.changed_nodes.popitem()[0])
        elif self.promises.to_check or self.promises.all_in_doubt:
            self.promises.check()
        elif self.gangs.members:
            member = self.gangs.next_member()
            if member and callable(move := attempt(self, member)):
                move()
        else:
            self.changes.has_chores = False
            self.changes.offer_freed_room()

    def _take_a_last_look(self) -> Sliced[bool]:
        """What is worth doing only when nothing else can be done. True if it may lead to more."""
        state, changes = self.journal.state, self.changes
        before = state.sequence
        self.offers.close()
        if changes.review_asides:
            changes.review_asides = starvation.lift_undeserved(self)
        if changes.review_reservations:
            changes.review_reservations = False
            self.reservations.drop_hopeless()
        if self.gangs.partial and self._gangs_as_of != before and state.sequence == before:
            self._gangs_as_of = before
            yield from Completion(self).make_one_whole()
        return self._signal_any_change() or state.sequence != before

    def _signal_any_change(self) -> bool:
        """Wake those that no one kind of change is known to help. True if there were any."""
        if self._signalled_at == self.journal.state.sequence:
            return False
        self._signalled_at = self.journal.state.sequence
        awaited = self.waiting.by_condition
        met: list[Hashable] = [ANY_CHANGE] if ANY_CHANGE in awaited else []
        if self.preemption.running is not None:
            met += [c for c in awaited if isinstance(c, Prey) and self.preemption.has(c)]
        for condition in met:
            self.waiting.signal(condition)
        return bool(met)
