"""Opens a log only to read it, which works while an engine in any process writes it."""

import os
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from pathlib import Path
from typing import Any

import anyio

from allotter.api.ownership import owned
from allotter.api.queries import Queries
from allotter.api.routing import Router
from allotter.api.streams import require_sequence, stored_records
from allotter.engine import offstage
from allotter.engine.commands import Request
from allotter.engine.core import Core
from allotter.engine.queries import AwaitTask, Query
from allotter.engine.recovery import catch_up, recover
from allotter.engine.validation import checked
from allotter.errors import Refused
from allotter.events import Record
from allotter.events.database import as_path
from allotter.events.reader import LogReader

_POLL_SECONDS = 0.05


class Reader(Queries):
    """What `allotter.read` gives. Queries show the state as of the first one, or of `refresh`."""

    def __init__(self, log: LogReader) -> None:
        self._log, self._router = log, Router(log, self._serve)
        self._core: Core | None = None
        self._lock = anyio.Lock()

    async def refresh(self) -> None:
        """Take in the events that were written since."""
        async with self._lock:
            if self._core is not None:
                await catch_up(self._core.state, self._log)
                self._core.now = self._core.state.now

    async def call(self, request: Request) -> Any:
        query = checked(request)
        if not isinstance(query, Query) or isinstance(query, AwaitTask):
            raise Refused(f"{self._log.path} is open only for reading")
        return await self._router.answer(query)

    async def _serve(self, query: Request) -> Any:
        async with self._lock:
            if self._core is None:
                self._core = Core(await recover(self._log), virtual=True, instant_stops=False)
            [result] = await offstage.serve(self._core, self._log, query)
        return result

    async def events(self, after: int = 0, *, follow: bool = True) -> AsyncIterator[Record]:
        require_sequence(after)
        while True:
            async for record in stored_records(self._log, after):
                after = record.sequence
                yield record
            if not follow:
                return
            await anyio.sleep(_POLL_SECONDS)


def read(path: str | os.PathLike[str]) -> AbstractAsyncContextManager[Reader]:
    """Open the log at `path` for queries and events. Nothing is written or scheduled."""
    return owned(_read(as_path(path)))


@asynccontextmanager
async def _read(path: Path) -> AsyncIterator[Reader]:
    log = await LogReader.open(path)
    try:
        yield Reader(log)
    finally:
        await log.close()
