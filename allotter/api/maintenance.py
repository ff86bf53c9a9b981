"""Checks, copies and compacts a log."""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import datetime
from pathlib import Path

from allotter.api.ownership import owned
from allotter.engine import verifying
from allotter.engine.verifying import Verified as Verified
from allotter.errors import Refused
from allotter.events import backup as copying
from allotter.events import compaction
from allotter.events.database import Progress, as_path
from allotter.events.reader import LogReader
from allotter.events.writer import open_writer
from allotter.resources import nanoseconds


def _ignore(done: int, total: int) -> None:
    pass


async def verify(log: str | os.PathLike[str], *, progress: Progress | None = None) -> Verified:
    """Check checksums, gaps, invariants, the index, and each snapshot against a replay.

    Raises `LogError`, which names the damage. It writes nothing, and an engine may be running.
    """
    async with owned(_reading(as_path(log))) as reader:
        return await verifying.verify(reader, progress or _ignore)


async def backup(
    log: str | os.PathLike[str],
    destination: str | os.PathLike[str],
    *,
    progress: Progress | None = None,
) -> int:
    """Copy the log and its archive to one new file, and return how many events that holds.

    An engine may be running: the copy has all that was acknowledged before the call.
    """
    target = as_path(destination)
    async with owned(_reading(as_path(log))) as reader, owned(copying.draft_for(target)) as draft:
        return await copying.copy(reader, draft, target, progress or _ignore)


async def compact(
    log: str | os.PathLike[str], *, before: int | datetime, progress: Progress | None = None
) -> int:
    """Move events older than `before` to `LOG.archive`, shrink the log, and return how many moved.

    It takes the log's lock. While an engine runs, use `engine.compact`.
    """
    async with owned(_reading(as_path(log))):  # A writer would create one that is missing.
        pass
    async with owned(open_writer(as_path(log), None)) as writer:
        moved = await move_to_archive(writer, lambda run: run(writer), before, progress)
        if await writer.rows("PRAGMA freelist_count") != [(0,)]:
            await writer.rows("VACUUM")
        return moved


async def move_to_archive(
    log: LogReader, write: compaction.Write, before: int | datetime, progress: Progress | None
) -> int:
    before = nanoseconds(before)
    if type(before) is not int:
        given = type(before).__name__
        raise Refused(f"before: expected a datetime or a time in nanoseconds, not {given}")
    archived, until = await log.archived(), await compaction.last_to_move(log, before)
    if until:
        async with owned(compaction.open_archive(log)) as archive:
            await compaction.move(log, archive, until, write, progress or _ignore)
    return until - archived


@asynccontextmanager
async def _reading(path: Path) -> AsyncIterator[LogReader]:
    async with await LogReader.open(path) as reader:
        yield reader
