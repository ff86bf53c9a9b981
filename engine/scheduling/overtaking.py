"""Finds the task that a start overtakes. If that goes on, `starvation` sets room aside for it."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from allotter import events
from allotter.engine.scheduling import quotas
from allotter.engine.scheduling.order.rungs import Demand
from allotter.engine.scheduling.starvation import deserves_room
from allotter.projections.cluster import Ceiling

if TYPE_CHECKING:
    from allotter.engine.scheduling.scheduler import Scheduler


def note_overtaking(scheduler: Scheduler, winner: Demand, out_of_turn: bool) -> bool:
    """Call just before the winner's first task starts, and again for as long as it says False.

    In its turn, it overtakes only tasks that were tried. Each ceiling remembers one.
    """
    lines, guards = scheduler.waiting.lines, scheduler.kinds.guards
    untried = scheduler.agenda.largest_ready() if out_of_turn else 0
    tight = []
    for ceiling in winner.head.app.ceilings:
        line = lines.get(ceiling)
        if line is not None and ceiling.load + line.largest & guards:
            if ceiling not in scheduler.partition.overtaken and not line.shelve_some():
                return False
            tight.append(ceiling)
        elif untried and ceiling.load + untried & guards:
            tight.append(ceiling)
    for ceiling in tight:
        if ceiling not in scheduler.partition.overtaken and (
            demand := _first_overtaken(scheduler, winner, ceiling, untried)
        ):
            journal, task, cause = scheduler.journal, demand.head, f"{winner.head!r} went first"
            journal.emit(
                events.TaskOvertaken(
                    journal.now, cause, task.app.id, task.id, ceiling.path, ceiling.limit
                )
            )
    return True


def _first_overtaken(
    scheduler: Scheduler, winner: Demand, ceiling: Ceiling, untried: int
) -> Demand | None:
    agenda, guards = scheduler.agenda, scheduler.kinds.guards
    counts, first = partial(_is_overtaken, scheduler, winner, ceiling), winner
    if (line := scheduler.waiting.lines.get(ceiling)) and ceiling.load + line.largest & guards:
        first = line.first_too_large(winner, counts) or winner
    if untried and ceiling.load + untried & guards:
        for demand in agenda.all_ready():
            is_short = ceiling.load + demand.head.spec.size & demand.head.spec.guard
            if is_short and agenda.order(demand) < agenda.order(first) and counts(demand):
                first = demand
    return None if first is winner else first


def _is_overtaken(scheduler: Scheduler, winner: Demand, ceiling: Ceiling, earlier: Demand) -> bool:
    task = earlier.head
    return (
        bool(task.spec.guard & winner.head.spec.guard)
        and quotas.short_at(task) is ceiling
        and deserves_room(scheduler, task)
    )
