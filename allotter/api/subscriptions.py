"""Subscribers read the log at their own pace, so none can slow the engine or miss an event."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import suppress
from inspect import isawaitable
from time import monotonic

import anyio

from allotter.api.bookmarks import Bookmarks
from allotter.errors import Error, Refused, Stopped, Unknown
from allotter.events import Record
from allotter.limits import LONGEST_ID
from allotter.logs import logger

Handler = Callable[[Record], Awaitable[object]]

_SAVE_SECONDS = 1.0
_FIRST_RETRY_SECONDS, _LONGEST_RETRY_SECONDS = 0.05, 60.0


class Subscriptions:
    def __init__(
        self, events: Callable[[int], AsyncIterator[Record]], bookmarks: Bookmarks
    ) -> None:
        self._events, self.bookmarks = events, bookmarks
        self._running: dict[str, asyncio.Task[None]] = {}
        self._tasks: set[asyncio.Task[None]] = set()  # Also those that are on their way out.
        self._unsaved: dict[str, int] = {}
        self._is_closed = False

    async def start(self, name: str, handler: Handler) -> None:
        _require_name(name)
        if not callable(handler):
            raise Refused("handler: expected an async function that takes a record")
        position = await self.bookmarks.load(name)
        if self._is_closed:
            raise Stopped("the engine is closed")
        if name in self._running:
            raise Refused(f"subscriber {name!r} is already running")
        self._running[name] = task = asyncio.create_task(self._deliver(name, handler, position))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def forget(self, name: str) -> None:
        _require_name(name)
        task = self._running.pop(name, None)
        self._unsaved.pop(name, None)
        if task is asyncio.current_task():
            task = None  # Its own handler calls, and may finish.
        try:
            # First, since the caller may be a task that the handler awaits, and ends with it.
            was_known = await self.bookmarks.drop(name)
        finally:
            if task is not None:
                task.cancel()
        if task is not None:
            await asyncio.wait([task])
        if not was_known:
            raise Unknown(f"unknown subscriber {name!r}")

    async def close(self) -> None:
        self._is_closed = True
        self._running.clear()
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        with suppress(Stopped):
            for name, position in list(self._unsaved.items()):
                await self.bookmarks.save(name, position)

    async def _deliver(self, name: str, handler: Handler, position: int) -> None:
        saved_at = monotonic()
        try:
            async for record in self._events(position):
                await self._insist(name, handler, record)
                if not self._is_wanted(name):
                    return
                self._unsaved[name] = record.sequence
                if monotonic() > saved_at + _SAVE_SECONDS:
                    await self.bookmarks.save(name, record.sequence)
                    self._unsaved.pop(name, None)
                    saved_at = monotonic()
        except Stopped:
            return
        except Error as error:
            logger.error("Subscriber {!r} has stopped: {}", name, error)
        finally:
            if self._is_wanted(name):
                del self._running[name]

    async def _insist(self, name: str, handler: Handler, record: Record) -> None:
        pause = _FIRST_RETRY_SECONDS
        while self._is_wanted(name):
            try:
                if isawaitable(outcome := handler(record)):
                    await outcome
                return
            except (Exception, asyncio.CancelledError) as error:
                # A handler that awaits a cancelled future has failed like any other.
                if not self._is_wanted(name) or self._running[name].cancelling():
                    raise asyncio.CancelledError from error
                problem = "Subscriber {!r} failed on event {}: {!r}"
                logger.error(problem, name, record.sequence, error)
            await anyio.sleep(pause)
            pause = min(2 * pause, _LONGEST_RETRY_SECONDS)

    def _is_wanted(self, name: str) -> bool:
        return name in self._running and self._running[name] is asyncio.current_task()


def _require_name(name: object) -> None:
    if not (isinstance(name, str) and 0 < len(name) <= LONGEST_ID and name.isprintable()):
        raise Refused(f"name: a subscriber's name is 1 to {LONGEST_ID} printable characters")
