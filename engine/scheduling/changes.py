"""Hears a partition's changes, keeps the scheduler's caches true, and notes what to look at."""

from __future__ import annotations

from typing import TYPE_CHECKING

from allotter.engine.scheduling.conditions import TOPOLOGY
from allotter.engine.scheduling.gangs import placeholders_for
from allotter.engine.scheduling.order.ranking import outranks
from allotter.engine.scheduling.order.rungs import Demand
from allotter.projections.cluster import Ceiling, Node, Queue
from allotter.projections.deadlines import Deadlines
from allotter.projections.watcher import Watcher
from allotter.projections.work import App, Foreign, Task

if TYPE_CHECKING:
    from allotter.engine.scheduling.scheduler import Scheduler


class Changes(Watcher):
    """It is called in the middle of an event, so it decides nothing."""

    def __init__(self, scheduler: Scheduler) -> None:
        self.scheduler = scheduler
        self._waiting, self._agenda = scheduler.waiting, scheduler.agenda
        self._finder, self._reservations = scheduler.finder, scheduler.reservations
        self._gangs, self._promises = scheduler.gangs, scheduler.promises
        self._preemption = scheduler.preemption
        self._capacity = scheduler.partition.capacity
        self.has_chores = True
        self.review_asides = self.review_reservations = True
        self.changed_nodes: dict[Node, None] = {}  # Their reservations may be hopeless now.
        self.spared: Deadlines[Task] = Deadlines()
        self._freed_ceilings: dict[tuple[Ceiling, ...], None] = {}
        self._roomier_nodes: dict[Node, None] = {}
        self._unreserved: dict[Node, Task] = {}  # With the holder that it lost.
        self._altered_nodes: dict[Node, None] = {}

    def take_stock(self) -> None:
        """Hear of all that happened before there was a scheduler."""
        partition, now = self.scheduler.partition, self.scheduler.journal.now
        for node in partition.nodes.values():
            self._finder.note_standing(node)
            for occupant in node.occupants:
                if occupant.spec.social:
                    self._finder.topology.count(occupant, node, 1)
                if isinstance(occupant, Task) and occupant.spared_until > now:
                    self.spared.set(occupant, occupant.spared_until)
            for holder in node.holders:
                self._reservations.add(holder)
        self._promises.note_all()
        for queue in partition.queues.values():
            for app in queue.apps:
                if gathering := app.gathering:
                    self.gang_changed(app)
                if gathering or app.pending:
                    for task in app.tasks.values():
                        if task.is_asking:
                            self.asked(task)

    def offer_freed_room(self) -> None:
        if self._unreserved:
            self._roomier_nodes |= dict.fromkeys(self._unreserved)
            self._unreserved.clear()
        if self._waiting.cohorts and (self._freed_ceilings or self._roomier_nodes):
            for node in self._roomier_nodes:
                for holder in node.holders:
                    self._waiting.wake(holder.bookmark)
            ceilings = {ceiling: None for lineage in self._freed_ceilings for ceiling in lineage}
            self.scheduler.offers.note_room(ceilings, self._roomier_nodes, self._altered_nodes)
        self._freed_ceilings.clear()
        self._roomier_nodes.clear()
        self._altered_nodes.clear()

    def asked(self, task: Task) -> None:
        self._agenda.add(task)
        if task.app.gang is not None and placeholders_for(task):
            self._gangs.note_member(task)
            self.has_chores = True

    def unasked(self, task: Task) -> None:
        demand: Demand = task.bookmark
        if demand.head is task:
            if demand.cohort is not None:
                self._waiting.wake(demand)
            elif demand.scouts is not None:
                self._waiting.relay(demand)
        self._agenda.remove(task)

    def occupied(self, occupant: Task | Foreign, node: Node, step: int) -> None:
        self._finder.stale[node] = None
        if occupant.spec.social or self._finder.topology.tracks_all:
            self._finder.topology.count(occupant, node, step)
            self._topology_changed()
        if type(occupant) is Task:
            app, agenda = occupant.app, self._agenda
            agenda.stale_leaves[app.queue] = None
            if app.queue.policy.order != "fifo" and app in agenda.applicants:
                agenda.stale_apps[agenda.applicants[app]] = None
            if self._preemption.running is not None:
                self._preemption.track(occupant, step > 0 and occupant.allocation != "stopping")

    def freed(self, task: Task, node: Node) -> None:
        self._freed_ceilings[task.app.ceilings] = self._roomier_nodes[node] = None
        self.has_chores = True
        if node.promised or node.stopping or self._promises.short_of_quota:
            self._promises.note_room_freed(node)

    def allocation_moved(self, task: Task) -> None:
        self.has_chores = True
        self._preemption.track(task, task.allocation != "stopping")
        if task.spec.placeholder:  # Its gang holds promised room too until it is whole.
            self.review_asides = self.review_reservations = True
        for holder in task.host.holders:
            if holder.spec.ask.required_node is not None:
                self._waiting.wake(holder.bookmark)
        if task.allocation == "allocated":
            self.spared.set(task, task.spared_until)
            self.imposed()
        else:
            self._promises.note_node(task.host)
            self._freed_ceilings[task.app.ceilings] = None  # Its queue may be entitled again.

    def imposed(self) -> None:
        self.has_chores = self._promises.all_in_doubt = True

    def reserved(self, task: Task, node: Node) -> None:
        self._reservations.add(task)
        self._finder.note_standing(node)
        last = self._unreserved.get(node)
        if (
            last
            and last.live
            and last.app.queue is task.app.queue
            and outranks(task, last)
            and last.spec.priority == task.spec.priority
        ):
            del self._unreserved[node]  # Whoever outranks this holder outranked the last.

    def unreserved(self, task: Task, node: Node) -> None:
        self._reservations.remove(task)
        self._finder.note_standing(node)
        if node in self._unreserved or task.spec.ask.required_node is not None:
            self._roomier_nodes[node] = None
        self._unreserved[node] = task
        self.has_chores = True

    def slot_changed(self, app: App) -> None:
        if app.gang is not None:
            self._wake_app(app)
        for ceiling in app.ceilings:
            if ceiling.max_apps:
                self._wake_app(app)
                self.review_asides = True
                if not app.has_slot:
                    self._note_room_under((ceiling,))

    def gang_changed(self, app: App) -> None:
        self._wake_app(app)
        if app.gang is not None and app.gang.gathering and app.gang.held:
            self._gangs.partial[app] = None
            self.review_asides = self.review_reservations = True
        elif app in self._gangs.partial:
            del self._gangs.partial[app]
            root = self.scheduler.partition.root
            self._note_room_under((root,))  # Its nodes may be reserved again.

    def aside_changed(self, ceiling: Ceiling, task: Task) -> None:
        if task.bookmark is not None:
            self._waiting.wake(task.bookmark)
        self.review_asides |= task.app.within is not None
        self._note_room_under(task.app.ceilings)

    def node_changed(self, node: Node) -> None:
        self._finder.note_node_change(node)
        if self._capacity != node.partition.capacity:
            self._capacity = node.partition.capacity
            self._agenda.forget_shares()
        self._freed_ceilings[(self.scheduler.partition.root,)] = None
        self.foreign_changed(node)
        self._topology_changed()

    def foreign_changed(self, node: Node) -> None:
        self._finder.note_standing(node)
        self._roomier_nodes[node] = self._altered_nodes[node] = None
        self.has_chores = self.review_asides = True
        if node.holders:
            self.changed_nodes[node] = None
        if node.promised:
            self._promises.note_node(node)

    def quota_changed(self, queue: Queue) -> None:
        self._agenda.recompute_shares(queue)
        if queue.apps:
            self.imposed()
            self.review_asides = self.review_reservations = True
            for app in queue.apps:
                self._wake_app(app)

    def _note_room_under(self, ceilings: tuple[Ceiling, ...]) -> None:
        self._freed_ceilings[ceilings] = None
        self.has_chores = True

    def _topology_changed(self) -> None:
        if self._gangs.is_pretending:
            return
        self._waiting.signal(TOPOLOGY)
        if self._finder.topology.is_consulted or self._finder.topology.repellers:
            self.review_asides = self.review_reservations = True

    def _wake_app(self, app: App) -> None:
        applicant = self._agenda.applicants.get(app)
        if applicant is not None and applicant.parked:
            self._waiting.wake_applicant(applicant)
