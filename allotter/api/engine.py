"""An engine in this process."""

from collections.abc import AsyncIterator, Awaitable, Sequence
from contextlib import suppress
from datetime import datetime
from typing import Any

import anyio

from allotter.api.acting import Acting
from allotter.api.calls import Calls
from allotter.api.parts import InParts
from allotter.api.queries import Queries
from allotter.api.routing import Router
from allotter.api.streams import stream
from allotter.api.subscriptions import Handler, Subscriptions
from allotter.config.model import Config
from allotter.engine.access import Caller
from allotter.engine.commands import Command, Request, SubmitApp
from allotter.engine.dispatcher import Dispatcher, Errand
from allotter.engine.handlers.queues import Configure
from allotter.engine.meter import Meter
from allotter.engine.validation import checked
from allotter.errors import Stopped
from allotter.events import Record
from allotter.events.database import Progress
from allotter.events.reader import LogReader
from allotter.resources import LARGEST


class Engine(Calls):
    """What `allotter.open` gives. Use it on the event loop that opened it."""

    def __init__(
        self, dispatcher: Dispatcher, log: LogReader, subscriptions: Subscriptions
    ) -> None:
        self._dispatcher, self._log, self._subscriptions = dispatcher, log, subscriptions
        self._router = Router(log, dispatcher.call)
        self._in_parts = InParts(self, dispatcher)
        self._compacting = anyio.Lock()

    @property
    def stopped(self) -> str | None:
        """Why the engine no longer runs, or None while it does."""
        return self._dispatcher.stopped

    def acting_as(self, user: str, groups: Sequence[str] = (), *, admin: bool = False) -> Calls:
        """The same calls for a user whom you have identified, held to what that user may do.

        Submissions get this user and these groups, whatever they say. Others' work needs the admin
        ACL of its queue. Nodes, configuration and all else need `admin`, or root's admin ACL.
        """
        fields: Any = groups
        checked(SubmitApp("acting_as", user=user, groups=fields))
        return Acting(self, self._dispatcher, Caller(user, tuple(groups), admin))

    def in_parts(self) -> Queries:
        """The same queries, but commands are served between the parts of a long list or count.

        Each item is met once, as it is at that moment. Work that arrives meanwhile may be missed.
        """
        return self._in_parts

    def meter(self) -> Meter:
        """Running totals for monitoring. The engine keeps them from the first call on."""
        if self._dispatcher.meter is None:
            self._dispatcher.meter = Meter(self._log.path)
        return self._dispatcher.meter

    def call(self, request: Request) -> Awaitable[Any]:
        request = checked(request)
        if isinstance(request, Command):
            return self._dispatcher.call(request)
        if self._dispatcher.stopped:
            raise Stopped(self._dispatcher.stopped)
        return self._router.answer(request)

    async def _execute(self, commands: list[Command]) -> list[Any]:
        results: list[Any] = await self._dispatcher.call(commands)
        return results

    async def _configure(self, config: Config) -> bool:
        return bool(await self._dispatcher.call(Configure(config)))

    async def resume(self) -> None:
        """Start to schedule, after `open(..., paused=True)`. Returns after the first pass."""
        self._dispatcher.paused = False
        await self.position()

    async def wait_stopped(self) -> None:
        """Wait until the engine is closed, or has failed. `stopped` then says which."""
        with suppress(Stopped):
            await self._dispatcher.wait_past(LARGEST)

    async def compact(self, *, before: int | datetime, progress: Progress | None = None) -> int:
        """Move events older than `before` to the archive while commands go on; say how many."""
        from allotter.api.maintenance import move_to_archive

        dispatcher = self._dispatcher
        async with self._compacting:
            return await move_to_archive(
                self._log, lambda run: dispatcher.call(Errand(run)), before, progress
            )

    def events(self, after: int = 0, *, follow: bool = True) -> AsyncIterator[Record]:
        return stream(self._dispatcher, self._log, after, follow)

    async def subscribe(self, name: str, handler: Handler) -> None:
        """Run `handler` on every event, in order and at least once, until the engine closes.

        The position is kept in the log under `name`, so after a restart the same call resumes.
        If the handler raises, the error is logged and it gets the same event again after a pause.
        """
        await self._subscriptions.start(name, handler)

    async def unsubscribe(self, name: str) -> None:
        """Stop the handler, and forget its position."""
        await self._subscriptions.forget(name)
