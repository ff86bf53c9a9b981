"""Who used how much, how long they waited, and what they lost to preemption."""

from collections.abc import Callable, Generator, Iterable
from operator import add
from typing import Any, Literal

from msgspec import Struct

from allotter import events
from allotter.projections.usage_meters import Meter, Waits
from allotter.resources import SECOND, Amounts

Grouping = Literal["queue", "user", "app"]
_HOUR = 3600 * SECOND
_FINEST_STEP = SECOND // 1000
_ONE_TASK = {"tasks": 1}
_FEW_TASKS = 256


class UsageRow(Struct, frozen=True):
    name: str
    resource_hours: dict[str, float]  # Base units times hours. Placeholders count.
    utilisation: dict[str, float]  # As a fraction of the nodes' capacity over the period.
    started: int
    waiting: int  # At the end of the period.
    preempted: int
    wait_p50: int | None  # Nanoseconds from arrival to start, of the tasks that started.
    wait_p95: int | None
    wait_max: int | None
    allocated_series: dict[str, list[float]]  # The mean within each step of `Usage.times`.
    waiting_series: list[float]


class Usage(Struct, frozen=True):
    by: Grouping
    since: int
    until: int
    rows: list[UsageRow]  # In name order.
    total: UsageRow
    times: list[int]  # With `points`: where each step starts, and where the last one ends.
    capacity_series: dict[str, list[float]]


class _Figures(Struct):
    """Of one row, in a form that can be added up."""

    area: Amounts
    waits: Waits
    waiting: int
    preempted: int
    allocated_series: dict[str, list[float]]
    waiting_series: list[float]

    def is_idle(self) -> bool:
        counts = (self.waits.buckets, self.waiting, self.preempted)
        return not (any(counts) or any(self.area.values()) or any(self.waiting_series))

    def add(self, other: "_Figures", zeros: list[float]) -> None:
        for kind, amount in other.area.items():
            self.area[kind] = self.area.get(kind, 0) + amount
        for count, wait in other.waits.buckets.values():
            self.waits.add(wait, count)
        self.waiting += other.waiting
        self.preempted += other.preempted
        for kind, series in other.allocated_series.items():
            so_far = self.allocated_series.get(kind, zeros)
            self.allocated_series[kind] = list(map(add, so_far, series))
        self.waiting_series = list(map(add, self.waiting_series, other.waiting_series))

    def row(self, name: str, capacity: Amounts) -> UsageRow:
        used = [(kind, amount) for kind, amount in sorted(self.area.items()) if amount]
        median, high, longest = self.waits.percentiles(50, 95, 100)
        return UsageRow(
            name,
            {kind: amount / _HOUR for kind, amount in used},
            {kind: amount / capacity[kind] for kind, amount in used if capacity.get(kind)},
            self.waits.count(),
            self.waiting,
            self.preempted,
            median,
            high,
            longest,
            dict(sorted(self.allocated_series.items())),
            self.waiting_series,
        )


class _Account:
    __slots__ = ("held", "preempted", "queued", "waiting", "waits")

    def __init__(self, held: Meter, queued: Meter | None) -> None:
        self.held, self.queued = held, queued
        self.waits = Waits()
        self.waiting = self.preempted = 0

    def queue_up(self, at: int, step: int) -> None:
        self.waiting += step
        if self.queued is not None:
            self.queued.change(at, _ONE_TASK, step)

    def figures(self, now: int, zeros: list[float]) -> _Figures:
        self.held.advance(now)
        figures = _Figures(self.held.area, self.waits, self.waiting, self.preempted, {}, [])
        if self.queued is not None:
            self.queued.advance(now)
            figures.allocated_series = self.held.means()
            figures.waiting_series = self.queued.means().get("tasks") or zeros.copy()
        return figures


class _Task(Struct, gc=False):
    resources: Amounts
    is_real: bool
    added_at: int
    runs: bool = False


class UsageProjection:
    """Counts from `since`, or from the first record. `points` adds series of at most that length.

    Its memory follows the live tasks and the number of rows.
    """

    def __init__(
        self,
        by: Grouping = "queue",
        since: int | None = None,
        until: int | None = None,
        points: int = 0,
    ) -> None:
        self._by, self._until, self._points = by, until, points
        self._accounts: dict[str, _Account] = {}
        self._apps: dict[str, tuple[_Account, dict[str, _Task]]] = {}
        self._nodes: dict[str, Amounts] = {}
        self._begin(since or 0)
        self._has_begun = since is not None

    def _begin(self, since: int) -> None:
        self._since = self._now = since
        self._has_begun, self._step = True, _FINEST_STEP
        if self._until is not None and self._points:
            self._step = max(1, -((since - self._until) // self._points))
        self._capacity = self._meter()

    def _meter(self) -> Meter:
        return Meter(self._since, self._step, self._points)

    def apply(self, record: events.Record) -> None:
        self.take_all((record.event,))

    def take_all(self, some: Iterable[events.Event]) -> None:
        for event in some:
            at = event.at
            if at > self._now or not self._has_begun:
                if not self._has_begun:
                    self._begin(at if self._until is None else min(at, self._until))
                if self._until is not None and at > self._until:
                    self._now = max(self._now, self._until)
                    return
                self._now = at
            if (count := _COUNTERS.get(type(event))) is not None:
                count(self, event)

    def _node_sized(self, event: events.NodeAdded | events.NodeResized) -> None:
        self._capacity.change(event.at, self._nodes.get(event.node, {}), -1)
        self._capacity.change(event.at, event.capacity, 1)
        self._nodes[event.node] = event.capacity

    def _node_moved(self, event: events.NodeMoved) -> None:
        if event.state == "Removed":
            self._capacity.change(event.at, self._nodes.pop(event.node), -1)

    def _app_submitted(self, event: events.AppSubmitted) -> None:
        if event.queue is None:
            return
        if self._by == "queue":
            is_default = event.partition == "default"
            name = event.queue if is_default else f"[{event.partition}]{event.queue}"
        else:
            name = event.app if self._by == "app" else event.submission.user
        if name not in self._accounts:
            self._accounts[name] = _Account(self._meter(), self._meter() if self._points else None)
        self._apps[event.app] = (self._accounts[name], {})

    def _app_moved(self, event: events.AppMoved) -> None:
        if event.state in ("Completed", "Failed", "Removed"):
            self._apps.pop(event.app, None)

    def _task_added(self, event: events.TaskAdded) -> None:
        account, tasks = self._apps[event.app]
        task = tasks[event.task] = _Task(event.ask.resources, not event.ask.placeholder, event.at)
        if task.is_real:
            account.queue_up(event.at, 1)

    def _allocated(self, event: events.Allocated) -> None:
        account, tasks = self._apps[event.app]
        task, at = tasks[event.task], event.at
        task.runs = True
        account.held.change(at, task.resources, 1)
        if task.is_real:
            account.queue_up(at, -1)
            if at >= self._since:
                account.waits.add(at - task.added_at)

    def _resized(self, event: events.TaskResized) -> None:
        account, tasks = self._apps[event.app]
        task = tasks[event.task]
        account.held.change(event.at, task.resources, -1)
        task.resources = event.ask.resources
        account.held.change(event.at, task.resources, 1)

    def _returned(self, event: events.AllocationReturned) -> None:
        account, tasks = self._apps[event.app]
        task = tasks[event.task]
        if task.runs:
            task.runs = False
            account.held.change(event.at, task.resources, -1)
            account.queue_up(event.at, task.is_real)

    def _task_ended(self, event: events.TaskEnded) -> None:
        account, tasks = self._apps[event.app]
        task = tasks.pop(event.task)
        if task.runs:
            account.held.change(event.at, task.resources, -1)
            if event.status == "preempted" and task.is_real and event.at >= self._since:
                account.preempted += 1
        elif task.is_real:
            account.queue_up(event.at, -1)

    def result(self, now: int = 0) -> Usage:
        """Up to the last record, or to `now` if that is later and no record is missing."""
        steps = self._report(now)
        try:
            while True:
                next(steps)
        except StopIteration as finished:
            usage: Usage = finished.value
            return usage

    def wind_up(self, now: int) -> Generator[None, None, Usage]:
        """The last `result`, in short steps. Even letting go of many tasks takes a while."""
        usage = yield from self._report(now)
        while self._apps:
            _, (_, tasks) = self._apps.popitem()
            while len(tasks) > _FEW_TASKS:
                tasks.popitem()
                yield
            yield
        while self._accounts:
            self._accounts.popitem()
            yield
        return usage

    def _report(self, now: int) -> Generator[None, None, Usage]:
        if self._has_begun:
            self._now = max(self._now, now if self._until is None else min(now, self._until))
        self._capacity.advance(self._now)
        times = self._capacity.edges() if self._points else []
        rows, zeros = [], [0.0] * (len(times) - 1)
        total = _Figures({}, Waits(), 0, 0, {}, zeros)
        for name in sorted(self._accounts):
            figures = self._accounts[name].figures(self._now, zeros)
            if not figures.is_idle():
                total.add(figures, zeros)
                rows.append(figures.row(name, self._capacity.area))
            yield
        whole = total.row("total", self._capacity.area)
        capacity = self._capacity.means() if self._points else {}
        return Usage(self._by, self._since, self._now, rows, whole, times, capacity)


_COUNTERS: dict[type[events.Event], Callable[[UsageProjection, Any], None]] = {
    events.NodeAdded: UsageProjection._node_sized,
    events.NodeResized: UsageProjection._node_sized,
    events.NodeMoved: UsageProjection._node_moved,
    events.AppSubmitted: UsageProjection._app_submitted,
    events.AppMoved: UsageProjection._app_moved,
    events.TaskAdded: UsageProjection._task_added,
    events.Allocated: UsageProjection._allocated,
    events.TaskResized: UsageProjection._resized,
    events.AllocationReturned: UsageProjection._returned,
    events.TaskEnded: UsageProjection._task_ended,
}
