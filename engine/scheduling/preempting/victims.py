"""Chooses victims: a set that frees enough, breaks no guarantee, and has no spare member."""

from collections.abc import Iterable
from typing import NamedTuple

from allotter.projections.cluster import Node, Queue
from allotter.projections.vectors import Kinds, lanes
from allotter.projections.work import Task

Preference = tuple[bool, int, int]

_MOST_SETS_TRIED = 4_000
_MOST_SEARCHED = 256


def preference(task: Task) -> Preference:
    """Lower goes first: tasks that did not opt out, then lower priority, then newer."""
    return not task.spec.ask.preemptible, task.spec.priority, -task.rank


def is_immune(task: Task) -> bool:
    return task.spec.ask.protected or task.spec.ask.required_node is not None


def is_evictable(task: Task, now: int) -> bool:
    return task.allocation == "allocated" and not is_immune(task) and task.spared_until <= now


class Need(NamedTuple):
    """So much must be freed on a node, or within a queue."""

    amount: int
    place: Node | Queue

    def is_served_by(self, task: Task) -> bool:
        return task.node is self.place or self.place in task.app.queue.lineage


class Selection:
    """Victims taken so far, and what they leave of the needs and of each queue's guarantee."""

    def __init__(self, kinds: Kinds, needs: list[Need], exempt: tuple[Queue, ...] | None) -> None:
        """Guarantees bind in the types that are needed, outside `exempt`; with None, nowhere."""
        self._kinds, self._needs, self._exempt = kinds, needs, exempt
        self._short_of = 0
        for need in needs:
            self._short_of |= kinds.present(need.amount)
        self.victims: list[Task] = []
        self._freed = [0] * len(needs)
        self._lost: dict[Queue, int] = {}
        self._spare: dict[Queue, tuple[int, int]] = {}
        self.met_a_guarantee = False
        self.effort = 0

    def unmet(self) -> list[tuple[int, Need]]:
        """Each need that is still open, after the guards of the types that it lacks."""
        present, surplus = self._kinds.present, self._kinds.surplus
        return [
            (present(rest), need)
            for need, freed in zip(self._needs, self._freed, strict=True)
            if (rest := surplus(need.amount, freed))
        ]

    def is_lawful(self, task: Task) -> bool:
        for queue in self._guarantors(task):
            if queue not in self._spare:
                guaranteed = queue.config.guaranteed
                spare = self._kinds.surplus(queue.eventual, self._kinds.pack(guaranteed))
                self._spare[queue] = (
                    spare,
                    lanes(self._kinds.guards_of(guaranteed) & self._short_of),
                )
            spare, binding = self._spare[queue]
            if self._kinds.surplus(self._lost.get(queue, 0) + task.spec.size, spare) & binding:
                self.met_a_guarantee = True
                return False
        return True

    def _guarantors(self, task: Task) -> list[Queue]:
        if self._exempt is None:
            return []
        return [q for q in task.app.queue.lineage if q.config.guaranteed and q not in self._exempt]

    def take(self, task: Task) -> None:
        self.victims.append(task)
        self._count(task, task.spec.size)

    def spare(self, task: Task) -> None:
        self.victims.remove(task)
        self._count(task, -task.spec.size)

    def _count(self, task: Task, size: int) -> None:
        for number, need in enumerate(self._needs):
            if need.is_served_by(task):
                self._freed[number] += size
        for queue in self._guarantors(task):
            self._lost[queue] = self._lost.get(queue, 0) + size

    def take_in_order(self, candidates: Iterable[Task], only_for: Node | None = None) -> bool:
        """Take each that helps and is lawful, until the needs (or only the node's) are met."""

        def still_open() -> list[tuple[int, Need]]:
            return [item for item in self.unmet() if only_for is None or item[1].place is only_for]

        unmet, taken = still_open(), set(self.victims)
        if unmet:
            for task in candidates:
                self.effort += 1
                guard = task.spec.guard
                helps = any(lacks & guard and need.is_served_by(task) for lacks, need in unmet)
                if helps and task not in taken and self.is_lawful(task):
                    self.take(task)
                    if not (unmet := still_open()):
                        break
        return not unmet

    def search(self, candidates: list[Task]) -> bool:
        """Try every lawful set, up to swapping like for like: taking in order can miss one."""
        alike: dict[object, list[Task]] = {}
        for task in candidates[:_MOST_SEARCHED]:
            serves = tuple(need.is_served_by(task) for need in self._needs)
            alike.setdefault((task.app.queue, task.spec.size, serves), []).append(task)
        kinds, counts = list(alike.values()), [0] * len(alike)
        tried: set[tuple[int, ...]] = set()

        def extend() -> bool:
            if not (unmet := self.unmet()):
                return True
            lacks, need = unmet[0]
            lacks &= -lacks
            for number, tasks in enumerate(kinds):
                if counts[number] == len(tasks) or len(tried) > _MOST_SETS_TRIED:
                    continue
                task = tasks[counts[number]]
                if lacks & task.spec.guard and need.is_served_by(task) and self.is_lawful(task):
                    counts[number] += 1
                    if tuple(counts) not in tried:
                        tried.add(tuple(counts))
                        self.take(task)
                        if extend():
                            return True
                        self.spare(task)
                    counts[number] -= 1
            return False

        for task in self.victims[::-1]:
            self.spare(task)
        found = extend()
        self.effort += len(tried)
        return found

    def without_spares(self) -> list[Task]:
        """The victims, least preferred first, after sparing all that are not needed."""
        for task in sorted(self.victims, key=preference, reverse=True):
            self.spare(task)
            if self.unmet():
                self.take(task)
        return sorted(self.victims, key=preference, reverse=True)
