"""One client's connection, as the daemon serves it."""

import asyncio
import os
import pwd
import re
import socket
import struct
from collections.abc import Awaitable
from contextlib import suppress
from typing import Any

import anyio.to_thread
import msgspec

from allotter.api.acting import Acting
from allotter.api.engine import Engine
from allotter.api.remote import wire
from allotter.api.remote.holders import Holders
from allotter.engine.access import Caller
from allotter.engine.commands import AnyCommand, Request
from allotter.engine.holding import AcquireLease, AnyHolding, Claim, SubmitJob
from allotter.engine.lookups import group_names
from allotter.engine.queries import AnyQuery
from allotter.errors import Error, Refused
from allotter.events import Event
from allotter.logs import logger
from allotter.processes import Process

_READ_BYTES = 2**18
_PAGE_EVENTS = 4_096
_CREDENTIALS = struct.Struct("iII")
_encode = msgspec.json.Encoder().encode
_decode_call = msgspec.json.Decoder(
    tuple[int, AnyCommand | AnyQuery | AnyHolding | wire.AnyTransport]
).decode
_NUMBER = re.compile(rb"\[([0-9]{1,18}),")


async def identify(peer: socket.socket) -> Caller:
    """From the kernel's word. Root and the daemon's own user are administrators."""
    credentials = peer.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _CREDENTIALS.size)
    pid, uid, gid = _CREDENTIALS.unpack(credentials)
    process = Process.find(pid, uid)
    user, groups = await anyio.to_thread.run_sync(_names, uid, gid)
    return Caller(user, groups, uid in (0, os.geteuid()), str(process or ""))


def _names(uid: int, gid: int) -> tuple[str, tuple[str, ...]]:
    try:
        user = pwd.getpwuid(uid).pw_name
    except KeyError:
        user = f"uid-{uid}"
    return user, group_names(user, gid)


class Session:
    def __init__(
        self, engine: Engine, holders: Holders, caller: Caller, writer: asyncio.StreamWriter
    ) -> None:
        self._calls = Acting(engine, engine._dispatcher, caller)
        self._bookmarks = engine._subscriptions.bookmarks
        self._holders, self._caller, self._writer = holders, caller, writer
        self._outbox = wire.Outbox(writer.transport)
        self._running: dict[int, asyncio.Task[None]] = {}

    async def serve(self, reader: asyncio.StreamReader) -> None:
        """Until the client leaves, or sends what is not a call."""
        lines = wire.Lines()
        try:
            with suppress(OSError):
                while len(lines.partial) <= wire.LONGEST_REQUEST and (
                    data := await reader.read(_READ_BYTES)
                ):
                    for line in lines.feed(data):
                        self._take(line)
                    await self._writer.drain()
        finally:
            for task in self._running.values():
                task.cancel()

    def _take(self, line: bytes) -> None:
        try:
            number, request = _decode_call(line)
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            # Any call gets a reply, or its client would send it again for ever.
            if not (numbered := _NUMBER.match(line)):
                raise ConnectionAbortedError from None
            problem, _, field = str(error).partition(" - at `$[1].")
            place = field.removesuffix("`") or "the daemon cannot read this call"
            self._refuse(int(numbered[1]), Refused(f"{place}: {problem}"))
            return
        if type(request) is wire.Abandon:
            if task := self._running.pop(number, None):
                task.cancel()
        elif number in self._running or len(self._running) >= wire.MOST_CALLS_PER_CONNECTION:
            most = f"{wire.MOST_CALLS_PER_CONNECTION:,}"
            self._refuse(
                number, Refused(f"at most {most} calls may wait, each under its own number")
            )
        else:
            # Tasks start in the order of their creation, so calls reach the engine as they came.
            self._running[number] = asyncio.create_task(self._answer(number, request))

    async def _answer(self, number: int, request: Request) -> None:
        try:
            self._outbox.put(_encode((number, None, await self._perform(request))))
        except Error as error:
            self._refuse(number, error)
        except Exception as error:
            logger.exception("A call over the socket failed")
            self._refuse(number, Error(f"the daemon failed with {error!r}"))
        self._running.pop(number, None)

    def _refuse(self, number: int, error: Error) -> None:
        self._outbox.put(_encode((number, *_outcome(error))))

    def _perform(self, request: Request) -> Awaitable[Any]:
        if isinstance(request, Claim):
            holder = self._caller.process
            if not holder:
                raise Refused("the daemon cannot see your process, so it could not tell its end")
            if type(request) is AcquireLease:
                self._holders.watch_leases(holder)
            elif type(request) is SubmitJob:
                self._holders.watch_job(holder, request.id)
        elif isinstance(request, wire.AnyTransport):
            return self._transport(request)
        return self._calls.call(request)

    async def _transport(self, request: wire.AnyTransport) -> object:
        if isinstance(request, wire.Execute):
            results = await self._calls.execute(request.commands, return_errors=True)
            return [_outcome(result) for result in results]
        if isinstance(request, wire.ReadEvents):
            return await self._page(request.after, request.follow)
        assert not isinstance(request, wire.Abandon)
        name = f"{self._caller.user}/{request.name}"
        if isinstance(request, wire.DropBookmark):
            return await self._bookmarks.drop(name)
        if request.position is None:
            return await self._bookmarks.load(name)
        await self._bookmarks.save(name, request.position)
        return None

    async def _page(self, after: int, follow: bool) -> list[tuple[int, Event]]:
        if follow:
            async for _ in self._calls.events(after):
                break
        page = []
        async for record in self._calls.events(after, follow=False):
            page.append((record.sequence, record.event))
            if len(page) == _PAGE_EVENTS:
                break
        return page


def _outcome(result: object) -> tuple[str | None, object]:
    return (type(result).__name__, str(result)) if isinstance(result, Error) else (None, result)
