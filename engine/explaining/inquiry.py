"""Access to the scheduler's checks that leaves no trace, and remembers what equal tasks share."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from typing import Any, TypeVar, cast

from allotter.engine.journal import Journal, Sliced
from allotter.engine.scheduling import starvation
from allotter.engine.scheduling.attempt import Move, attempt
from allotter.engine.scheduling.conditions import Blocked
from allotter.engine.scheduling.scheduler import Scheduler, scheduler_of
from allotter.projections.cluster import Node, Partition
from allotter.projections.work import Task

Item = TypeVar("Item")

_MOST_REMEMBERED = 10_000


class Inquiry:
    """Valid until the next event."""

    def __init__(self, journal: Journal, partition: Partition) -> None:
        self.journal, self.partition, self.kinds = journal, partition, journal.state.kinds
        self.sequence = journal.state.sequence
        watcher = partition.watcher
        self.scheduler = scheduler_of(partition) or Scheduler(journal, partition)
        partition.watcher = watcher  # One that was built only to be asked hears of no change.
        self._known: dict[Hashable, Any] = {}

    @classmethod
    def of(cls, journal: Journal, partition: Partition) -> "Inquiry":
        known: Inquiry | None = journal.memos.inquiries.get(partition.name)
        if (
            known is None
            or known.sequence != journal.state.sequence
            or scheduler_of(partition) not in (None, known.scheduler)
        ):
            known = journal.memos.inquiries[partition.name] = cls(journal, partition)
        return known

    def remembered(self, key: Hashable, work: Callable[[], Sliced[Item]]) -> Sliced[Item]:
        if key not in self._known:
            self._keep(key, (yield from work()))
        return cast(Item, self._known[key])

    def verdict(self, task: Task) -> Node | Move | Blocked:
        """What the scheduler would do, were it the task's turn."""
        app = task.app
        # Once a pass has left them waiting, equal tasks differ only in whom set-aside room serves.
        likeness = self.journal.is_settled and task.bookmark is not None and (
            "verdict", task.spec, app.ceilings, app.has_slot, app.gang and app,
            starvation.held_back_at(self.scheduler, task),
        )  # fmt: skip
        if likeness in self._known:
            return cast(Blocked, self._known[likeness])
        with self.no_trace():
            outcome = attempt(self.scheduler, task)
        if likeness and isinstance(outcome, Blocked):
            self._keep(likeness, outcome)
        return outcome

    @contextmanager
    def no_trace(self) -> Iterator[None]:
        """Put back what a search for victims remembers, since later searches depend on it."""
        scheduler, watcher = self.scheduler, self.partition.watcher
        paused, clearing = dict(scheduler.preemption.paused), dict(scheduler.promises.clearing)
        self.partition.watcher = scheduler.changes
        failures, scheduler.preemption.failures = scheduler.preemption.failures, (None, {})
        try:
            yield
        finally:
            self.partition.watcher, scheduler.preemption.failures = watcher, failures
            scheduler.preemption.paused, scheduler.promises.clearing = paused, clearing

    def _keep(self, key: Hashable, value: object) -> None:
        if len(self._known) >= _MOST_REMEMBERED:
            self._known.clear()
        self._known[key] = value


def chunks(items: Iterable[Item], size: int = 1_024) -> Iterator[list[Item]]:
    """For a long scan, which pauses between them."""
    remaining = iter(items)
    while chunk := list(islice(remaining, size)):
        yield chunk
