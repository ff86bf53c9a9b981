"""What one application has used: YuniKorn's application summary."""

from collections import Counter, defaultdict
from collections.abc import Generator
from copy import deepcopy

from msgspec import Struct

from allotter import events
from allotter.errors import Unknown
from allotter.events.values import AppState, Ask
from allotter.projections.work import LIVE_APP_STATES
from allotter.resources import SECOND, Amounts

ResourceSeconds = dict[str, dict[str, float]]
"""By instance type, then by resource: base units times whole seconds."""


class AppSummary(Struct, frozen=True):
    id: str
    user: str
    queue: str | None
    state: AppState
    submitted_at: int
    started_at: int | None  # When it first became Running.
    finished_at: int | None
    used: ResourceSeconds  # By real tasks that were not preempted.
    preempted: ResourceSeconds  # By tasks and placeholders that were.
    placeholders: ResourceSeconds  # By the other placeholders.


class _Stay(Struct, gc=False):
    """One allocation. What it used is booked at its end, when it is known whether it was lost."""

    instance_type: str
    since: int
    billed_seconds: int = 0
    bill: Amounts = {}  # For the sizes that it had before its present one.

    def bill_until(self, at: int, ask: Ask) -> Amounts:
        seconds, bill = (at - self.since) // SECOND - self.billed_seconds, self.bill.copy()
        for kind, amount in ask.resources.items() if seconds else ():
            if amount:
                bill[kind] = bill.get(kind, 0) + amount * seconds
        return bill


_Books = defaultdict[tuple[str, str], Counter[str]]  # By heading and instance type.


class SummaryProjection:
    """Of the latest run under the id `app`. A run that is still live counts up to now."""

    def __init__(self, app: str) -> None:
        self._app, self._now = app, 0
        self._begin(None)

    def _begin(self, submitted: events.AppSubmitted | None) -> None:
        self._submitted = submitted
        self._state: AppState = "New"
        self._started_at: int | None = None
        self._finished_at: int | None = None
        self._asks: dict[str, Ask] = {}
        self._stays: dict[str, _Stay] = {}
        self._evicted: set[str] = set()
        self._books: _Books = defaultdict(Counter)

    def apply(self, record: events.Record) -> None:
        event = record.event
        self._now = event.at
        if not isinstance(event, events.AppEvent) or event.app != self._app:
            return
        if isinstance(event, events.AppSubmitted):
            self._begin(event)
        elif isinstance(event, events.AppMoved):
            self._move(event)
        elif isinstance(event, events.TaskEvent):
            self._follow_task(event)

    def _move(self, event: events.AppMoved) -> None:
        if self._finished_at is None:  # Removing an application that has ended changes nothing.
            self._state = event.state
            if event.state == "Running" and self._started_at is None:
                self._started_at = event.at
            elif event.state not in LIVE_APP_STATES:
                self._finished_at = event.at

    def _follow_task(self, event: events.TaskEvent) -> None:
        task = event.task
        if isinstance(event, events.TaskAdded):
            self._asks[task] = event.ask
        elif task not in self._asks:
            return
        elif isinstance(event, events.Allocated):
            self._stays[task] = _Stay(event.instance_type or "UNKNOWN", event.at)
        elif isinstance(event, events.TaskResized):
            stay = self._stays[task]
            stay.bill = stay.bill_until(event.at, self._asks[task])
            stay.billed_seconds = (event.at - stay.since) // SECOND
            self._asks[task] = event.ask
        elif isinstance(event, events.StopRequested):
            # A gathering gang asks again for a placeholder that it loses, so that one never ends.
            if event.status == "preempted" and self._asks[task].placeholder:
                self._evicted.add(task)
        elif isinstance(event, events.TaskEnded | events.AllocationReturned):
            ends_preempted = getattr(event, "status", None) == "preempted"
            if ended := self._stays.pop(task, None):
                is_lost = ends_preempted or task in self._evicted
                _book(self._books, ended, self._asks[task], event.at, is_lost)
            self._evicted.discard(task)
            if isinstance(event, events.TaskEnded):
                del self._asks[task]

    def wind_up(self, now: int | None) -> Generator[None, None, None]:
        """Book the live tasks up to `now`, or not at all, and let go of them, in short steps."""
        while self._stays:
            task, stay = self._stays.popitem()
            if now is not None:
                _book(self._books, stay, self._asks[task], max(now, self._now))
            yield
        while self._asks:
            self._asks.popitem()
            yield

    def result(self, now: int = 0) -> AppSummary:
        """Up to the last record, or to `now` if that is later and no record is missing."""
        if self._submitted is None:
            raise Unknown(f"unknown application {self._app!r}")
        books = deepcopy(self._books)
        for task, stay in self._stays.items():
            _book(books, stay, self._asks[task], max(now, self._now))
        totals: dict[str, ResourceSeconds] = {"used": {}, "preempted": {}, "placeholders": {}}
        for (heading, instance_type), bill in sorted(books.items()):
            totals[heading][instance_type] = {kind: float(bill[kind]) for kind in sorted(bill)}
        return AppSummary(
            self._app,
            self._submitted.submission.user,
            self._submitted.queue,
            self._state,
            self._submitted.at,
            self._started_at,
            self._finished_at,
            **totals,
        )


def _book(books: _Books, stay: _Stay, ask: Ask, at: int, is_lost: bool = False) -> None:
    heading = "preempted" if is_lost else "placeholders" if ask.placeholder else "used"
    for kind, amount in stay.bill_until(at, ask).items():
        books[heading, stay.instance_type][kind] += amount
