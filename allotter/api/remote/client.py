"""The calls of an engine in another process."""

import math
import os
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from functools import cache
from typing import Any

import msgspec

from allotter.api.calls import Calls
from allotter.api.leases import Seconds, in_seconds
from allotter.api.remote import wire
from allotter.api.remote.link import Link
from allotter.api.streams import require_sequence
from allotter.api.subscriptions import Handler, Subscriptions
from allotter.api.vocabulary import vocabulary
from allotter.config import to_document
from allotter.config.model import Config
from allotter.engine.commands import Command, Reconfigure, Request
from allotter.engine.validation import checked
from allotter.errors import error_named
from allotter.events import Record
from allotter.events.types import AnyEvent
from allotter.places import socket_path

_decode_results = msgspec.json.Decoder(list[tuple[str | None, msgspec.Raw]]).decode
_decode_events = msgspec.json.Decoder(list[tuple[int, AnyEvent]]).decode


@cache
def _result_decoder(kind: type[Request]) -> Callable[[Any], Any]:
    word = vocabulary(holding=True)[str(kind.__struct_config__.tag)]
    return msgspec.json.Decoder(word.result).decode


class Client(Calls):
    """What `allotter.connect` gives. The daemon knows who you are, and ignores `user=`."""

    def __init__(self, link: Link) -> None:
        self._link = link
        self._subscriptions = Subscriptions(self.events, _Bookmarks(link))

    @property
    def stopped(self) -> str | None:
        """Why the client takes no more calls, or None while it does."""
        return self._link.stopped

    async def call(self, request: Request) -> Any:
        request = checked(request)
        return _result_decoder(type(request))(await self._link.call(request))

    async def _execute(self, commands: list[Command]) -> list[Any]:
        fields: Any = commands
        results = _decode_results(await self._link.call(wire.Execute(fields)))
        return [
            error_named(error, msgspec.json.decode(result))
            if error
            else _result_decoder(type(command))(result)
            for command, (error, result) in zip(commands, results, strict=True)
        ]

    async def _configure(self, config: Config) -> bool:
        return bool(await self.call(Reconfigure(to_document(config))))

    async def events(self, after: int = 0, *, follow: bool = True) -> AsyncIterator[Record]:
        require_sequence(after)
        while page := _decode_events(await self._link.call(wire.ReadEvents(after, follow))):
            for after, event in page:
                yield Record(after, event)

    async def subscribe(self, name: str, handler: Handler) -> None:
        """As on an engine. The handler runs here, and each user has their own names."""
        await self._subscriptions.start(name, handler)

    async def unsubscribe(self, name: str) -> None:
        await self._subscriptions.forget(name)


class _Bookmarks:
    def __init__(self, link: Link) -> None:
        self._link = link

    async def load(self, name: str) -> int:
        return msgspec.json.decode(await self._link.call(wire.Bookmark(name)), type=int)

    async def save(self, name: str, position: int) -> None:
        await self._link.call(wire.Bookmark(name, position))

    async def drop(self, name: str) -> bool:
        return msgspec.json.decode(await self._link.call(wire.DropBookmark(name)), type=bool)


def connect(
    socket: str | os.PathLike[str] | None = None, *, patience: Seconds | None = 30
) -> AbstractAsyncContextManager[Client]:
    """Reach the daemon at `socket`, at `ALLOTTER_SOCKET`, or in its default place.

    If the daemon goes away, calls wait for `patience` (None: for ever) until it is back,
    and then raise `Stopped`. Leases that are held stay held.
    """
    seconds = math.inf if patience is None else in_seconds("patience", patience)
    return _connect(socket_path(socket), seconds)


@asynccontextmanager
async def _connect(path: str, patience: float) -> AsyncIterator[Client]:
    link = Link(path, patience)
    await link.open()
    client = Client(link)
    try:
        yield client
    finally:
        try:
            await client._subscriptions.close()
        finally:
            await link.close()
