"""The asyncio shell: one task that takes calls from a bounded queue, commits, and then replies."""

import asyncio
from collections.abc import Awaitable, Callable, Generator, Sequence
from time import perf_counter
from typing import Any, NamedTuple, TypeVar

import anyio

from allotter.engine import lookups, timers
from allotter.engine.clock import RealClock
from allotter.engine.core import Core
from allotter.engine.handlers.reads import Watch
from allotter.engine.handlers.registry import FOLLOW_UPS
from allotter.engine.inbox import Call, Inbox
from allotter.engine.journal import Lookup, WorkLookup
from allotter.engine.meter import Meter
from allotter.engine.upkeep import Upkeep
from allotter.engine.watches import Watches
from allotter.errors import Error, Stopped
from allotter.events import ClockLagged
from allotter.events.writer import LogWriter
from allotter.resources import SECOND

TURN_SLICE_SECONDS = 0.008  # Leaves room, within 20 ms, to encode the slice's events.
_CLOSED = "the engine is closed"
_MOST_STAGED_BATCHES = 256
_TIMER_SLACK = 0.005  # Deadlines that are close together share one wake-up.

Result = TypeVar("Result")


class Errand(NamedTuple):
    """Something to write beside the events. It runs between two turns."""

    run: Callable[[LogWriter], Awaitable[Any]]


class Dispatcher:
    def __init__(
        self, core: Core, log: LogWriter, clock: RealClock | None, snapshot_at: int = 0
    ) -> None:
        self.core, self.log, self._clock = core, log, clock
        self.durable = core.state.sequence
        self.stopped: str | None = None  # Why.
        self.paused = False  # Commands are served, but nothing is decided.
        has_deadlines = core.state.apps or core.state.disposable
        self._owed_since = core.state.now if has_deadlines else None  # When a turn fell due.
        self._inbox = Inbox()
        self.call = self._inbox.put
        self._calls: list[Call] = []
        self._watches = Watches()
        self._upkeep = Upkeep(core, log, snapshot_at)
        self._committed: anyio.Event | None = None
        self.meter: Meter | None = None

    async def wait_past(self, sequence: int) -> None:
        """Until a later event is durable."""
        while self.durable <= sequence:
            if self.stopped:
                raise Stopped(self.stopped)
            self._committed = self._committed or anyio.Event()
            await self._committed.wait()

    def close(self) -> None:
        """Take no more calls. `run` returns once it has served those in the queue."""
        self._inbox.close(self.stopped or _CLOSED)

    async def run(self) -> None:
        why = _CLOSED
        try:
            await self._keep_up(0)
            while await self._collect():
                began = perf_counter()
                await self.turn()
                if self._upkeep.is_due():
                    await self._keep_up(perf_counter() - began)
            self._upkeep.prepare_to_close()
            await self._keep_up(0)
            await self.log.note_end()
        except BaseException as error:
            why = f"the engine has stopped: {error if isinstance(error, Error) else repr(error)}"
            raise
        finally:
            self._stop(why)
            await self._upkeep.abandon()

    async def _keep_up(self, seconds: float) -> None:
        """Snapshots and the index get as long as the calls just took, and any time that is free."""
        share_end = perf_counter() + seconds
        while self._upkeep.is_due():
            await asyncio.sleep(0)
            await self._upkeep.step()
            if perf_counter() > share_end and not self._is_idle():
                return

    def _is_idle(self) -> bool:
        due = None if self._inbox.closed else self._next_deadline()
        is_late = due is not None and self._clock is not None and due <= self._clock.now()
        return not (self._inbox or is_late)

    def _next_deadline(self) -> int | None:
        return self.core.next_deadline() if self._clock and not self.paused else None

    async def _collect(self) -> bool:
        """Wait for a call or a deadline, then take all that has come. False once closed."""
        self._calls = []
        due = self._next_deadline()
        self._owed_since = self.core.state.now if self.paused else due
        if due is None or self._clock is None or self._inbox:
            await self._inbox.wait()
        else:
            with anyio.move_on_after((due - self._clock.now()) / SECOND + _TIMER_SLACK):
                await self._inbox.wait()
        self._calls = self._inbox.take()
        return bool(self._calls) or not self._inbox.closed

    async def turn(self, first: Sequence[object] = ()) -> list[Any]:
        """Timers, requests, scheduling, one commit, and only then the replies."""
        requests = list(first)
        for request, _ in self._calls:
            if type(request) is list:
                requests += request
            elif type(request) is not Errand:
                requests.append(request)
        results = await self._drive(self._work(requests))
        await self._commit()
        taken = len(first)
        for request, reply in self._calls:
            if type(request) is list:
                result: Any = results[taken : taken + len(request)]
                taken += len(request)
            elif type(request) is Errand:
                result = await request.run(self.log)
            else:
                result = results[taken]
                taken += 1
            if type(result) is Watch:
                self._watches.add(result, reply)
            elif not reply.done():
                if isinstance(result, Error):
                    reply.set_exception(result)
                else:
                    reply.set_result(result)
        self._watches.answer()
        return results[: len(first)]

    def _work(self, requests: list[object]) -> Generator[bool | Lookup, None, list[Any]]:
        core = self.core
        if self._clock is not None:
            core.now = self._clock.now(at_least=core.now)
        if self.meter is not None:
            self.meter.sample(core.state, core.now)
        if self._clock is None:
            return (yield from core.serve(requests))
        before, paused = core.state.sequence, self.paused
        results = yield from core.serve(requests) if paused else self._decide(requests)
        if core.state.sequence != before:
            self._note_lag(paused)
        return results

    def _decide(self, requests: list[object]) -> Generator[bool | Lookup, None, list[Any]]:
        core = self.core
        yield from timers.fire(core)
        # Questions about the scheduler's decisions wait until it has made them.
        has_questions = not FOLLOW_UPS.keys().isdisjoint(map(type, requests))
        others = [r for r in requests if type(r) not in FOLLOW_UPS] if has_questions else requests
        results = yield from core.serve(others)
        yield from core.settle()
        if has_questions:
            answers = yield from core.serve(r for r in requests if type(r) in FOLLOW_UPS)
            early, late = iter(results), iter(answers)
            results = [next(late if type(r) in FOLLOW_UPS else early) for r in requests]
        return results

    def _note_lag(self, paused: bool) -> None:
        """A re-run of the log needs to know where deadlines were met late."""
        core = self.core
        since = core.now if self._owed_since is None else self._owed_since
        if paused or since < core.now:
            core.emit(ClockLagged(core.now, "paused" if paused else "late", since, paused))

    async def _drive(self, work: Generator[bool | Lookup, None, Result]) -> Result:
        """Run the core in slices, between which the host's other tasks get the event loop."""
        slice_end, resume = perf_counter() + TURN_SLICE_SECONDS, work.__next__
        try:
            while True:
                pause = resume()
                if pause is not True and isinstance(pause, Lookup):
                    if isinstance(pause, WorkLookup):
                        await self._commit()
                    await lookups.resolve(self.core, pause, self.log)
                elif perf_counter() > slice_end:
                    self._stage()
                    if pause and len(self.log.staged) >= _MOST_STAGED_BATCHES:
                        await self._commit()
                    await asyncio.sleep(0)
                    slice_end = perf_counter() + TURN_SLICE_SECONDS
        except StopIteration as finished:
            result: Result = finished.value
            return result

    def _stage(self) -> None:
        if events := self.core.events:
            self._watches.note(events)
            if self.meter is not None:
                self.meter.note(self.core.state, events)
            self.log.stage(self.core.state.sequence - len(events) + 1, events)
            events.clear()

    async def _commit(self) -> None:
        self._stage()
        if self.log.staged:
            started = perf_counter()
            await self.log.commit()
            if self.meter is not None:
                self.meter.committed(perf_counter() - started)
            self.durable = self.core.state.sequence
            self._announce()

    def _announce(self) -> None:
        if self._committed is not None:
            self._committed.set()
            self._committed = None

    def _stop(self, why: str) -> None:
        self.stopped = why
        self._inbox.close(why)
        while self._inbox:
            self._calls += self._inbox.take()
        for reply in (*(reply for _, reply in self._calls), *self._watches.replies()):
            if not reply.done():
                reply.set_exception(Stopped(why))
        self._announce()
