"""Turns the state into bytes, in steps that are each short.

Objects are numbered as they are first met, and written in runs of one class, a column for each
field. A column is written by the types that it holds, and a type that is not known is an error.
"""

from bisect import bisect_left
from collections import deque
from collections.abc import Generator, Iterator, Sequence
from itertools import accumulate, chain, count, filterfalse, islice, repeat
from operator import is_, sub
from types import NoneType
from typing import Any

import msgspec
import zstandard

from allotter.projections.snapshot_capture import Capture
from allotter.projections.snapshot_shapes import PIECE, SHAPES, VALUES
from allotter.projections.state import State

_encode = msgspec.msgpack.Encoder().encode


def encode(capture: Capture) -> Generator[None, None, bytearray]:
    encoder = _Encoder(capture)
    yield from encoder.run()
    return encoder.output


class _Encoder:
    def __init__(self, capture: Capture) -> None:
        self.output = bytearray()
        self._capture = capture
        self._compressor = zstandard.ZstdCompressor(level=1).compressobj()
        self._numbers: dict[type, dict[Any, int]] = {kind: {} for kind in (*SHAPES, dict)}
        self._unwritten: dict[type, deque[Any]] = {kind: deque() for kind in self._numbers}
        self._dicts: list[object] = []  # Kept alive, because they are known by their ids.

    def run(self) -> Iterator[None]:
        self._number(State, [self._capture.state])
        while kind := next((kind for kind, rest in self._unwritten.items() if rest), None):
            yield from self._write_dicts() if kind is dict else self._write_objects(kind)
        self._put(None)
        self.output += self._compressor.flush()
        for numbers in self._numbers.values():
            numbers.clear()
            yield

    def _write_objects(self, kind: type) -> Iterator[None]:
        rest = self._unwritten[kind]
        images = self._capture.images([rest.popleft() for _ in range(min(len(rest), PIECE // 2))])
        self._put((kind.__name__, len(images)))
        for column in zip(*images, strict=True):
            yield from self._write_column(column)

    def _write_dicts(self) -> Iterator[None]:
        rest = self._unwritten[dict]
        totals = list(accumulate(map(len, islice(rest, PIECE // 2))))
        some = [rest.popleft() for _ in range(max(bisect_left(totals, PIECE), 1))]
        each_keys, each_values = zip(*self._capture.images(some), strict=True)
        sizes = list(map(len, each_keys))
        keys, values = list(chain(*each_keys)), list(chain(*each_values))
        self._put(("dict", len(sizes)))
        self._put(sizes)
        yield
        for start in range(0, len(keys), PIECE):
            some_keys, some_values = keys[start : start + PIECE], values[start : start + PIECE]
            by_id = some_keys == list(map(getattr, some_values, repeat("id"), repeat(None)))
            self._put(by_id)
            yield from self._write_column(some_values)
            if not by_id:
                yield from self._write_column(some_keys)

    def _write_column(self, column: Sequence[Any]) -> Iterator[None]:
        for start in range(0, len(column), PIECE):
            piece = column[start : start + PIECE]
            if is_uniform := all(map(is_, piece, repeat(piece[0]))):
                piece = piece[:1]
            kinds = sorted(set(map(type, piece)), key=lambda kind: kind.__name__)
            self._put((is_uniform, [kind.__name__ for kind in kinds]))
            if len(kinds) == 1:
                yield from self._write_alike(kinds[0], piece)
            else:
                self._put(bytes(map(kinds.index, map(type, piece))))
                for kind in kinds:
                    yield from self._write_alike(kind, [v for v in piece if type(v) is kind])
            yield

    def _write_alike(self, kind: type, values: Sequence[Any]) -> Iterator[None]:
        if kind in self._numbers:
            self._write_integers(self._number(kind, values))
        elif kind is int:
            self._write_integers(values)
        elif kind is str:
            places = dict(zip(dict.fromkeys(values), count()))
            self._put(list(places))
            if len(places) < len(values):
                self._write_integers(list(map(places.__getitem__, values)))
        elif kind in (tuple, list, deque):
            self._put(list(map(len, values)))
            yield from self._write_column(list(chain.from_iterable(values)))
        elif kind in (bool, float, bytes) or kind in VALUES:
            self._put(values)
        elif kind is not NoneType:
            raise TypeError(f"a snapshot cannot hold a {kind.__name__}")

    def _write_integers(self, values: Sequence[int]) -> None:
        """As differences, which are small and alike. Packed vectors can outgrow 64 bits."""
        steps = list(map(sub, values, chain((0,), values)))
        try:
            self._put(steps)
        except OverflowError:
            self._put(list(map(hex, values)))

    def _number(self, kind: type, things: Sequence[Any]) -> list[int]:
        numbers = self._numbers[kind]
        keys = list(map(id, things)) if kind is dict else things
        distinct = dict(zip(keys, things, strict=True))
        fresh = list(filterfalse(numbers.__contains__, distinct))
        numbers.update(zip(fresh, count(len(numbers))))
        self._unwritten[kind] += map(distinct.__getitem__, fresh)
        if kind is dict:
            self._dicts += map(distinct.__getitem__, fresh)
        return list(map(numbers.__getitem__, keys))

    def _put(self, item: object) -> None:
        encoded = _encode(item)
        self.output += self._compressor.compress(len(encoded).to_bytes(4) + encoded)
