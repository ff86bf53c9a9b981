"""Serves an engine on a Unix socket."""

import asyncio
import fcntl
import grp
import os
import socket
import stat
from collections.abc import AsyncIterator, Iterator
from contextlib import (
    AbstractAsyncContextManager,
    ExitStack,
    asynccontextmanager,
    contextmanager,
)
from pathlib import Path

from allotter.api.engine import Engine
from allotter.api.ownership import owned
from allotter.api.remote.holders import Holders
from allotter.api.remote.session import Session, identify
from allotter.errors import Refused
from allotter.logs import logger
from allotter.places import socket_path

_BACKLOG = 4_096  # Every job comes back at once after a restart.


def listen(
    engine: Engine, socket: str | os.PathLike[str] | None = None, *, group: str | None = None
) -> AbstractAsyncContextManager[Path]:
    """Let `allotter.connect` and the job commands reach `engine`, until the block ends.

    Only your own user can connect, and the members of `group` if one is named.
    """
    return owned(_listen(engine, Path(socket_path(socket)), group))


@asynccontextmanager
async def _listen(engine: Engine, path: Path, group: str | None) -> AsyncIterator[Path]:
    holders = Holders(engine._dispatcher)
    sessions: set[asyncio.Task[None]] = set()

    async def serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        caller = await identify(writer.get_extra_info("socket"))
        await Session(engine, holders, caller, writer).serve(reader)

    def accept(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        sessions.add(session := asyncio.create_task(serve(reader, writer)))
        session.add_done_callback(sessions.discard)
        session.add_done_callback(lambda _: writer.transport.abort())

    with _bound(path, _group_id(group)) as listening:
        await holders.recover()
        server = await asyncio.start_unix_server(accept, sock=listening, backlog=_BACKLOG)
        try:
            yield path
        finally:
            server.close()
            for session in sessions:
                session.cancel()
            await asyncio.gather(*sessions, return_exceptions=True)
            await holders.close()


def _group_id(group: str | None) -> int | None:
    if group is None:
        return None
    try:
        is_number = group.isdecimal() and int(group) < 2**32 - 1
        return int(group) if is_number else grp.getgrnam(group).gr_gid
    except (KeyError, ValueError):
        raise Refused(f"group: this machine has no group {group!r}") from None


@contextmanager
def _bound(path: Path, group: int | None) -> Iterator[socket.socket]:
    """Nobody can connect before it listens, and by then its permissions are set."""
    with ExitStack() as stack:
        try:
            if not path.parent.is_dir():
                path.parent.mkdir(0o700, parents=True)
                _permit(path.parent, group, 0o700, 0o710)
            if os.path.lexists(path) and not stat.S_ISSOCK(path.lstat().st_mode):
                raise Refused(f"{path}: it exists, and is no socket")
            lock = os.open(f"{path}.lock", os.O_CREAT | os.O_RDWR | os.O_NOFOLLOW, 0o600)
            stack.callback(os.close, lock)
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            path.unlink(missing_ok=True)
            listening = stack.enter_context(socket.socket(socket.AF_UNIX))
            listening.bind(str(path))
            stack.callback(path.unlink, missing_ok=True)
            _permit(path, group, 0o600, 0o660)
            listening.listen(_BACKLOG)
        except BlockingIOError:
            raise Refused(f"{path}: another daemon listens there") from None
        except OSError as error:
            raise Refused(f"{path}: cannot listen there: {error.strerror or error}") from None
        for folder in path.parents if group is not None else ():
            found = folder.stat()
            if not found.st_mode & (stat.S_IXGRP if found.st_gid == group else stat.S_IXOTH):
                logger.warning(
                    "The group cannot reach the socket, since {} is closed to it", folder
                )
        yield listening


def _permit(path: Path, group: int | None, private: int, shared: int) -> None:
    if group is not None:
        os.chown(path, -1, group)
    path.chmod(private if group is None else shared)
