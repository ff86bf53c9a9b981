"""Preemption that brings a queue back within a maximum that was lowered."""

from collections import Counter

from allotter import events
from allotter.engine import lifecycle
from allotter.engine.journal import Journal, Sliced
from allotter.engine.scheduling import quotas
from allotter.engine.scheduling.preempting.victims import is_evictable, preference
from allotter.projections.cluster import Queue
from allotter.projections.work import Task


def deadline(queue: Queue) -> int:
    return queue.partition.over_quota[queue] + queue.policy.quota_preemption_delay


def enforce(journal: Journal, top: Queue) -> Sliced[None]:
    """Evict until `top` is within its maximum, as far as the guarantees below it allow."""
    kinds = journal.state.kinds
    cause = f"preempted, because {top.path} is over its maximum"

    def usage(queue: Queue) -> Counter[str]:
        return Counter(kinds.unpack(queue.eventual))

    def over() -> Counter[str]:
        return Counter(kinds.unpack(quotas.excess(top.load - top.stopping, kinds.guards)))

    def keeps_guarantees(task: Task, wanted: Counter[str]) -> bool:
        return all(
            usage(queue)[kind] - amount >= queue.config.guaranteed.get(kind, 0)
            for queue in task.app.queue.lineage[: -len(top.lineage) + 1]
            for kind, amount in task.spec.ask.resources.items()
            if kind in wanted
        )

    def shed(queue: Queue, amounts: Counter[str]) -> Sliced[None]:
        """Each child gives in proportion to what it uses beyond its guarantee; then anyone does."""
        before = usage(queue)
        children = sorted(queue.children, key=lambda child: child.order)
        weights = [usage(child) - Counter(child.config.guaranteed) for child in children]
        whole = sum(weights, Counter[str]())
        for child, weight in zip(children, weights, strict=True):
            if part := +Counter({k: amounts[k] * weight[k] // whole[k] for k in weight}):
                yield from shed(child, part)
        for task in sorted(_tasks_below(queue), key=preference):
            if not (wanted := (amounts - (before - usage(queue))) & over()):
                return
            helps = any(kind in wanted for kind in task.spec.ask.resources)
            if helps and is_evictable(task, journal.now) and keeps_guarantees(task, wanted):
                lifecycle.request_stop(journal, task, cause, "preempted")
            yield False

    yield from shed(top, over())
    journal.emit(
        events.QueueQuotaEnforced(
            journal.now, "quota.preemption.delay", top.partition.name, top.path
        )
    )


def _tasks_below(queue: Queue) -> list[Task]:
    if queue.policy.preemption == "disabled" and queue.config.leaf:
        return []
    own = [task for app in queue.apps for task in app.tasks.values() if task.status == "running"]
    return own + [task for child in queue.children for task in _tasks_below(child)]
