"""Keeps snapshots in the log, in parts small enough to be written between two commits."""

import struct
import zlib
from collections.abc import Iterator
from typing import NamedTuple

from allotter.events.database import Database, Unreadable

PART_BYTES = 2**19
KEPT_EVERY = 250_000  # Events. The state at a past moment replays at most about this many.
_BYTES_PER_EVENT = 10  # Large snapshots are kept further apart, to cost no more than this.

_header = struct.Struct("<qqqqq").pack


class Stored(NamedTuple):
    sequence: int
    at: int
    version: int
    size: int


class Part(NamedTuple):
    sequence: int
    at: int
    version: int
    parts: int
    part: int
    checksum: int
    payload: bytes

    def is_intact(self) -> bool:
        try:
            return self.checksum == zlib.crc32(self.payload, zlib.crc32(_header(*self[:5])))
        except (struct.error, TypeError):  # Damage can change a column's type.
            return False


class Damaged(Exception):
    """A snapshot cannot be read, fails its checksum, or cannot be decoded."""


def split(sequence: int, at: int, version: int, snapshot: bytes | bytearray) -> Iterator[Part]:
    starts = range(0, len(snapshot), PART_BYTES)
    for number, start in enumerate(starts):
        fields = (sequence, at, version, len(starts), number)
        payload = bytes(snapshot[start : start + PART_BYTES])
        yield Part(*fields, zlib.crc32(payload, zlib.crc32(_header(*fields))), payload)


async def listed(log: Database) -> list[Stored]:
    """Oldest first. One may be incomplete, damaged, or gone by the time that it is read."""
    rows = await log.rows(
        "SELECT sequence, at + 0, version, sum(length(payload)) FROM snapshots"
        " WHERE typeof(sequence) = 'integer' AND at IS NOT NULL AND payload IS NOT NULL"
        " GROUP BY sequence ORDER BY sequence"
    )
    return list(map(Stored._make, rows))


async def parts_of(log: Database, sequence: int) -> list[Part]:
    """None at all, unless the snapshot is whole."""
    try:
        rows = await log.rows("SELECT * FROM snapshots WHERE sequence = ?", (sequence,))
    except Unreadable as error:
        raise Damaged from error
    parts = list(map(Part._make, rows))
    if not all(part.is_intact() for part in parts):
        raise Damaged
    parts.sort(key=lambda part: part.part)
    return parts if parts and [p.part for p in parts] == list(range(parts[0].parts)) else []


async def drop_useless(log: Database, sound: int, version: int) -> None:
    """Those of other versions, and all that are newer than the newest that could be restored."""
    await log.rows("DELETE FROM snapshots WHERE sequence > ? OR version != ?", (sound, version))


async def thin(log: Database) -> None:
    """Drop the last but one, unless that would leave too long a stretch without any."""
    *_, older, middle, newest = [Stored(0, 0, 0, 0)] * 3 + await listed(log)
    if newest.sequence - older.sequence <= max(KEPT_EVERY, middle.size // _BYTES_PER_EVENT):
        await log.rows("DELETE FROM snapshots WHERE sequence = ?", (middle.sequence,))
