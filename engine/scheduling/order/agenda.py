"""The order in which pending tasks are tried, kept up to date one change at a time."""

from collections.abc import Callable, Iterable, Iterator
from functools import reduce
from itertools import pairwise

from allotter.engine.scheduling.order.ranking import (
    Key,
    app_key,
    outranks,
    queue_key,
    share_bounds,
    shown,
)
from allotter.engine.scheduling.order.rungs import Applicant, Branch, Demand, Rung
from allotter.projections.cluster import Partition, Queue
from allotter.projections.vectors import Kinds
from allotter.projections.work import App, Task


class Agenda:
    def __init__(
        self, partition: Partition, kinds: Kinds, on_rekey: Callable[[Applicant, bool], None]
    ) -> None:
        self._partition, self._kinds, self._on_rekey = partition, kinds, on_rekey
        self.applicants: dict[App, Applicant] = {}
        self._branches: dict[Queue, Branch] = {}
        self._with_holders: dict[Branch, None] = {}
        self.stale_apps: dict[Applicant, None] = {}  # Keys are worked out only when needed.
        self.stale_leaves: dict[Queue, None] = {}
        self._ready_sizes: set[int] = set()  # Since nothing was ready.
        self._keyed_for = kinds.guards
        self._root = self._branch(partition.root)

    def add(self, task: Task) -> None:
        app = task.app
        applicant = self.applicants.get(app)
        if applicant is None:
            applicant = self.applicants[app] = Applicant(app, self._branch(app.queue))
            applicant.branch.applicants[applicant] = None
        self.stale_leaves[app.queue] = None
        demand = applicant.demands.get(task.spec)
        if demand and task.allocation == "none" and demand.tasks[-1].rank < task.rank:
            demand.tasks.append(task)
            demand.count += 1
            task.bookmark = demand
            return
        if applicant.priorities.count == 1 and applicant.ready:
            self.make_ready(applicant.first())  # It is no longer the only one, so it needs its key.
        task.bookmark = new = Demand(applicant, task)
        if demand is None and not new.reserved:
            applicant.demands[task.spec] = new
        priorities = applicant.priorities
        earlier = priorities.highest if priorities.count else None
        priorities.add(task.spec.priority)
        if priorities.highest != earlier:
            self._pass_priority_up(applicant, earlier)
        self.make_ready(new)

    def remove(self, task: Task) -> None:
        """If the task heads its demand, that demand must be ready."""
        demand: Demand = task.bookmark
        task.bookmark = None
        applicant = demand.applicant
        self.stale_leaves[task.app.queue] = None
        demand.count -= 1
        if demand.count:
            if demand.head is task:
                demand.advance()
                if applicant.priorities.count > 1:  # An only demand needs no key.
                    self.make_ready(demand)
            if len(demand.tasks) > 4 * demand.count + 64:
                demand.trim()
            return
        self.make_unready(demand)
        if applicant.demands.get(task.spec) is demand:
            del applicant.demands[task.spec]
        priorities = applicant.priorities
        earlier = priorities.highest
        priorities.remove(task.spec.priority)
        if not priorities.count:
            del self.applicants[task.app], applicant.branch.applicants[applicant]
        if not priorities.count or priorities.highest != earlier:
            self._pass_priority_up(applicant, earlier)

    def make_ready(self, demand: Demand) -> None:
        applicant, head = demand.applicant, demand.head
        self._ready_sizes.add(head.spec.size)
        if demand.reserved:
            entry = (-head.spec.priority, head.app.rank, head.rank, demand)
            applicant.branch.holders.place(demand, entry)
            self._with_holders[applicant.branch] = None
        else:
            applicant.place(demand, (-head.spec.priority, head.rank, demand))
            if applicant.entry is None:
                self.stale_apps[applicant] = None

    def make_unready(self, demand: Demand) -> None:
        applicant = demand.applicant
        if demand.reserved:
            applicant.branch.holders.withdraw(demand)
            if not applicant.branch.holders.ready:
                self._with_holders.pop(applicant.branch, None)
        else:
            applicant.withdraw(demand)
            if not applicant.ready:
                applicant.branch.withdraw(applicant)
                self.stale_leaves[applicant.branch.queue] = None

    def forget_shares(self) -> None:
        """The capacity has changed, and with it what a share is."""
        self._keyed_for = -1

    def recompute_shares(self, queue: Queue) -> None:
        if branch := self._branches.get(queue):
            branch.bounds, branch.key = share_bounds(self._kinds, queue), ()
            if branch.priorities.count and queue.config.leaf:
                self.stale_leaves[queue] = None
                for applicant in () if queue.policy.fifo else branch.applicants:
                    if applicant.app.used:
                        self.stale_apps[applicant] = None

    def first(self) -> Demand | None:
        """The next to try: those that hold a reservation come before the rest."""
        if self._keyed_for != self._kinds.guards:
            self._keyed_for = self._kinds.guards
            for queue in self._branches:
                self.recompute_shares(queue)
        while self.stale_apps:
            self.rekey_apps(len(self.stale_apps))
        for queue in self.stale_leaves:
            branch = self._branches.get(queue) or self._nearest_branch(queue)
            while parent := branch.parent:
                branch.key = ()
                if branch.filings:
                    parent.note_move(branch)
                if not branch.ready:
                    parent.withdraw(branch)
                elif parent.children > 1 or branch.entry is None:  # An only child needs no key.
                    parent.place(branch, self._key(branch))
                branch = parent
        self.stale_leaves.clear()
        if self._with_holders:
            leaves = self._with_holders
            leaf = next(iter(leaves)) if len(leaves) == 1 else min(leaves, key=self.leaf_order)
            return leaf.holders.first()
        if self._root.ready:
            return self._root.first()
        self._ready_sizes.clear()
        return None

    def all_ready(self) -> Iterator[Demand]:
        for rung in (self._root, *(leaf.holders for leaf in self._with_holders)):
            yield from rung.all_below()

    def largest_ready(self) -> int:
        """No less, in any type, than the size of a ready demand."""
        largest = reduce(self._kinds.larger, self._ready_sizes, 0)
        self._ready_sizes = {largest}
        return largest

    def first_unreserved(self) -> Demand:
        """There must be one."""
        return self._root.first()

    def order(self, demand: Demand) -> list[Key]:
        """A key that sorts any two demands."""
        applicant, head = demand.applicant, demand.head
        return [*self.leaf_order(applicant.branch), applicant.key, (-head.spec.priority, head.rank)]

    def applicants_in(self, leaf: Queue) -> Iterable[Applicant]:
        return self._branches[leaf].applicants if leaf in self._branches else ()

    def priority_of(self, queue: Queue) -> int | None:
        """That it shows its parent. None with nothing pending."""
        branch = self._branches.get(queue)
        return None if branch is None else branch.priority

    def leaf_order(self, leaf: Branch) -> list[Key]:
        """A key that sorts leaves, as of the latest `first`."""
        return [branch.key or self._key(branch) for branch in leaf.descent]

    def key_of(self, rung: Rung) -> Key:
        """A key that sorts it among its siblings, as of the latest `first`."""
        return self._key(rung) if not rung.key and isinstance(rung, Branch) else rung.key

    def _key(self, branch: Branch) -> Key:
        key = queue_key(branch.queue, branch.priority or 0, branch.bounds, self._kinds, branch)
        branch.key = key
        return key

    def _nearest_branch(self, queue: Queue) -> Branch:
        """Nothing has waited in the queue, but its ancestors' shares have changed with its own."""
        return next(filter(None, map(self._branches.get, queue.lineage)))

    def outdone_in(self, holder: Demand) -> Iterator[tuple[Branch, Branch, int]]:
        """Each ancestor where a higher priority waits, its child on the path, and the holder's."""
        priority, lineage = holder.head.spec.priority, holder.applicant.branch.lineage
        for own, parent in pairwise(lineage):
            priority = shown(own.queue, priority)
            if parent.queue.policy.by_priority and parent.priorities.highest > priority:
                yield parent, own, priority

    def rival(self, holder: Demand) -> Demand | None:
        """The first ready demand to which the holder's reservation may have to yield."""
        task, leaf = holder.head, holder.applicant.branch
        priority, rival = task.spec.priority, None
        if leaf.ready:
            first, policy = leaf.first(), leaf.queue.policy
            lead = first.applicant.priorities.highest - priority if policy.by_priority else 0
            place = (first.head.app.rank, -first.head.spec.priority, first.head.rank)
            is_earlier = policy.fifo and place < (task.app.rank, -priority, task.rank)
            if (lead > 0 or (lead == 0 and is_earlier)) and self.may_precede(first, holder):
                rival = first
            elif (own := holder.applicant).ready and own.first().head.spec.priority > priority:
                rival = own.first()
        for parent, child, shows in self.outdone_in(holder):
            others = [e for e in parent.heap if e[-1].entry is e and e[-1] is not child]
            if others and (best := min(others))[-1].priority > shows:
                own_goes_first = rival and child.entry and child.entry < best
                if not own_goes_first and self.may_precede(first := best[-1].first(), holder):
                    rival = first
        return rival

    def holder_before(self, demand: Demand) -> Demand | None:
        """The first ready holder that outranks it and sorts before it."""
        task, own, place = demand.head, demand.applicant.branch, self.order(demand)
        holders = [leaf.holders.first() for leaf in self._with_holders]
        if own.holders.ready and own.holders.first().head.spec.priority >= task.spec.priority:
            holders += own.holders.all_below()
        before = (h for h in holders if outranks(h.head, task) and self.order(h) < place)
        return min(before, key=self.order, default=None)

    def may_precede(self, rival: Demand, holder: Demand) -> bool:
        """The priority that its application or queue shows may be that of a task that waits."""
        return outranks(rival.head, holder.head) or self.order(rival) < self.order(holder)

    def rekey_apps(self, most: int) -> None:
        for _ in range(min(most, len(self.stale_apps))):
            applicant, _ = self.stale_apps.popitem()
            if not applicant.priorities.count:
                continue
            branch, earlier = applicant.branch, applicant.key
            key = applicant.key = app_key(
                applicant.app, applicant.priorities.highest, branch.bounds
            )
            if applicant.filings:
                branch.note_move(applicant)
            if key != earlier and (applicant.parked or applicant.scouts):
                self._on_rekey(applicant, key < earlier)
            if applicant.ready:
                branch.place(applicant, (*key, applicant))
            self.stale_leaves[branch.queue] = None

    def _pass_priority_up(self, applicant: Applicant, earlier: int | None) -> None:
        self.stale_apps[applicant] = None
        now = applicant.priorities.highest if applicant.priorities.count else None
        for branch in applicant.branch.lineage:
            priorities = branch.priorities
            if earlier is not None:
                priorities.remove(earlier)
            if now is not None:
                priorities.add(now)
            earlier = branch.priority
            now = branch.priority = (
                shown(branch.queue, priorities.highest) if priorities.count else None
            )
            if now == earlier:
                return

    def _branch(self, queue: Queue) -> Branch:
        branch = self._branches.get(queue)
        if branch is None:
            if len(self._branches) > 2 * len(self._partition.queues):
                self._branches = {
                    q: b for q, b in self._branches.items() if q.state != "Removed" or b.entry
                }
            parent = self._branch(queue.parent) if queue.parent else None
            if parent is not None:
                parent.children += 1
                if parent.children == 2:
                    self.stale_leaves |= dict.fromkeys(parent.queue.children)
            branch = self._branches[queue] = Branch(queue, parent, share_bounds(self._kinds, queue))
        return branch
