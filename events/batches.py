"""A batch is a run of events as the log stores it: encoded, compressed and checksummed."""

import struct
import zlib
from collections.abc import Sequence
from typing import NamedTuple

import msgspec
import zstandard

from allotter.events.types import AnyEvent, Event, Record

BATCH_EVENTS = 2_048
_PLAIN, _ZSTD = 0, 1
_WORTH_COMPRESSING = 256
_QUICK, _THOROUGH = 1, 9

_encode = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(list[AnyEvent]).decode
split_events = msgspec.msgpack.Decoder(list[msgspec.Raw]).decode
_header = struct.Struct("<qqqq").pack


class Batch(NamedTuple):
    first: int  # The sequence number of its first event.
    size: int
    at: int  # The time of its last event.
    codec: int
    checksum: int
    payload: bytes

    @property
    def last(self) -> int:
        return self.first + self.size - 1

    def is_intact(self) -> bool:
        try:
            return self.checksum == _checksum(
                self.first, self.size, self.at, self.codec, self.payload
            )
        except (struct.error, TypeError):  # Damage can change a column's type.
            return False

    def encoded(self) -> bytes:
        return zstandard.decompress(self.payload) if self.codec == _ZSTD else self.payload

    def events(self) -> Sequence[Event]:
        return _decode(self.encoded())

    def pieces(self) -> list[msgspec.Raw]:
        """The encoding of each event."""
        return split_events(self.encoded())

    def records(self, after: int = 0) -> list[Record]:
        numbered = enumerate(self.events(), self.first)
        return [Record(sequence, event) for sequence, event in numbered if sequence > after]


def seal(first: int, events: Sequence[Event]) -> Batch:
    return _seal(first, events, events[-1].at, _QUICK)


def merge(batches: Sequence[Batch], after: int) -> Batch:
    """One tightly packed batch of the events past `after`, which stay as they were encoded."""
    pieces = [piece for batch in batches for piece in batch.pieces()]
    pieces = pieces[after + 1 - batches[0].first :]
    return _seal(after + 1, pieces, batches[-1].at, _THOROUGH)


def _seal(first: int, items: Sequence[object], at: int, level: int) -> Batch:
    payload, codec, size = _encode(items), _PLAIN, len(items)
    if len(payload) > _WORTH_COMPRESSING:
        payload, codec = zstandard.compress(payload, level), _ZSTD
    return Batch(first, size, at, codec, _checksum(first, size, at, codec, payload), payload)


def _checksum(first: int, size: int, at: int, codec: int, payload: bytes) -> int:
    return zlib.crc32(payload, zlib.crc32(_header(first, size, at, codec)))
