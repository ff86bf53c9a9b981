"""Incomplete gangs never block each other for good: an older one takes the room of younger ones."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable
from functools import cache
from typing import TYPE_CHECKING

from allotter.engine import lifecycle
from allotter.engine.journal import Sliced
from allotter.engine.scheduling import quotas, starvation
from allotter.engine.scheduling.gangs import kind_of_gang
from allotter.projections import ledger
from allotter.projections.cluster import Node
from allotter.projections.work import App, Task

if TYPE_CHECKING:
    from allotter.engine.scheduling.scheduler import Scheduler

Moves = dict[Task, Node | None]
"""Where each placeholder is to be; None for one that is given up."""


class Completion:
    """One look at the incomplete gangs, valid until the next event."""

    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler = scheduler
        self._free_by = cache(self._free_by_domain)

    def make_one_whole(self) -> Sliced[None]:
        """Complete the oldest gang that younger incomplete gangs' placeholders can complete."""
        youngest_first = sorted(self._scheduler.gangs.partial, key=lambda app: -app.rank)
        hopeless: set[Hashable] = set()
        for app in self._scheduler.partition.gathering:
            if app.rank > youngest_first[0].rank:
                return
            kind = (app.ceilings, kind_of_gang(app))  # An older one had these donors and more.
            if kind not in hopeless and quotas.without_slot(app) is None:
                younger = [other for other in youngest_first if other.rank > app.rank]
                if moves := self._completion(app, younger):
                    self._carry_out(app, moves)
                    return
                hopeless.add(kind)
                yield False

    def _free_by_domain(self, label: str) -> dict[str, int]:
        finder = self._scheduler.finder
        domains = finder.by_label.domains(label)
        return {domain: sum(map(finder.free, nodes)) for domain, nodes in domains.items()}

    def _some_domain_holds(self, label: str, wanted: list[Task], donors: list[Task]) -> bool:
        """By its total room alone, which is much quicker to tell than by a trial."""
        rooms, size = Counter(self._free_by(label)), sum(task.spec.size for task in wanted)
        for task in (*donors, *wanted):
            if task.status == "running":
                rooms[task.host.labels.get(label, "")] += task.spec.size
        return not all(self._scheduler.kinds.surplus(size, room) for room in rooms.values())

    def _completion(self, app: App, younger: list[App]) -> Moves | None:
        may_relocate = app.within is not None and app.holds > 0
        if not (younger or may_relocate):
            return None
        missing = [task for task in app.placeholders() if task.allocation in ("none", "reserved")]
        if not missing:  # It has failed, and only waits for its tasks to stop.
            return None
        size = sum(task.spec.size for task in missing)
        for ceiling in app.ceilings:
            freed = sum(other.parked for other in younger if ceiling in other.ceilings)
            if ceiling.load - freed + size & self._scheduler.kinds.present(size):
                return None
        if any(task.allocation == "promised" for task in app.placeholders()):
            return None
        donors = [
            t for other in younger for t in reversed(other.placeholders()) if t.status == "running"
        ]
        wanted = app.placeholders() if may_relocate else missing
        if (label := app.within) and not self._some_domain_holds(label, wanted, donors):
            return None
        everything = self._trial(app, wanted, donors)
        count = 0 if may_relocate else 1
        while everything and count < len(donors):  # As few donors as will do, to a factor of two.
            if moves := self._trial(app, wanted, donors[:count]):
                return moves
            count = 2 * count or 1
        return everything

    def _trial(self, app: App, wanted: list[Task], donors: list[Task]) -> Moves | None:
        """Try the gang in the donors' room, and hand back to them what it does not need."""
        scheduler, gang = self._scheduler, app.gang
        assert gang is not None
        lifted = [task for task in (*donors, *wanted) if task.status == "running"]
        placed: dict[Task, Node] = {}

        def put(task: Task, node: Node | None) -> bool:
            if node is None or quotas.short_at(task):
                return False
            ledger.charge(task, node)
            placed[task] = node
            return True

        domain, gang.domain = gang.domain, None
        with scheduler.gangs.lifted(lifted):
            try:
                for task in wanted:
                    if starvation.held_back_at(scheduler, task):
                        return None
                    if not put(task, scheduler.finder.roomy(task)):
                        return None
                    gang.domain = placed[task].labels.get(app.within or "")
                for donor in reversed(donors):
                    node, allows = donor.host, scheduler.finder.neighbourhood(donor)
                    has_room = donor.spec.fits(scheduler.finder.free(node))
                    if has_room and (allows is None or allows(node)):
                        put(donor, node)
            finally:
                gang.domain = domain
                for task, node in placed.items():
                    ledger.refund(task, node)
        return {d: None for d in donors if d not in placed} | {
            task: placed[task] for task in wanted
        }

    def _carry_out(self, app: App, moves: Moves) -> None:
        journal = self._scheduler.journal
        for task in moves:
            cause = (
                "its gang moves" if task.app is app else f"the older gang {app.id} needs its room"
            )
            lifecycle.give_back(journal, task, cause)
        for task, node in moves.items():
            if node is not None:
                lifecycle.start(journal, task, node, "it completes its gang")
