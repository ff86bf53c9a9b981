"""Keeps the snapshots and the index up with the log, in short steps between the engine's turns."""

from collections.abc import AsyncGenerator

from allotter.engine.journal import Journal
from allotter.engine.pacing import Pace, paced
from allotter.errors import LogError
from allotter.events import index, snapshots
from allotter.events.database import Unreadable
from allotter.events.writer import LogWriter
from allotter.logs import logger

SNAPSHOT_EVERY = 150_000  # Events. After a kill, about this many at most are replayed.
FEW_EVENTS = 65_536  # So quickly replayed or scanned that a snapshot or an index is not worth it.

Chore = AsyncGenerator[None, None]


class Upkeep:
    """Call it only while every event that has been applied is durable."""

    def __init__(self, journal: Journal, log: LogWriter, snapshot_at: int) -> None:
        self._journal, self._log = journal, log
        self._snapshot_at, self._interval = snapshot_at, SNAPSHOT_EVERY
        self._segments: int | None = None  # How many are indexed.
        self._chore: Chore | None = None
        self._is_possible = True

    def is_due(self) -> bool:
        return self._chore is not None or (
            self._journal.state.sequence >= FEW_EVENTS
            and self._is_possible
            and (self._needs_snapshot() or self._needs_index())
        )

    async def step(self) -> None:
        if self._chore is None:
            self._chore = self._snapshot() if self._needs_snapshot() else self._index()
        try:
            await anext(self._chore)
        except StopAsyncIteration:
            self._chore = None
        except Unreadable as error:  # The events may well be intact, and they need no cache.
            logger.error("No more snapshots or index entries are written: {}", error)
            self._chore, self._is_possible = None, False

    def prepare_to_close(self) -> None:
        """From now on a snapshot is due sooner, so that the next start is quick."""
        self._interval = FEW_EVENTS // 4

    async def abandon(self) -> None:
        if self._chore is not None:
            await self._chore.aclose()

    def _needs_snapshot(self) -> bool:
        return self._journal.state.sequence - self._snapshot_at >= self._interval

    def _needs_index(self) -> bool:
        full = self._journal.state.sequence // index.SEGMENT
        return self._segments is None or self._segments < full

    async def _snapshot(self) -> Chore:
        from allotter.projections import snapshot, snapshot_capture, snapshot_shapes

        journal, log, version = self._journal, self._log, snapshot_shapes.version()
        capture = snapshot_capture.Capture(journal.state)
        await paced(capture.begin())
        encoding = snapshot.encode(capture)
        journal.before_change = capture.before
        try:
            while True:
                yield
                pace = Pace()
                next(encoding)
                while not pace.is_due():
                    next(encoding)
        except StopIteration as finished:
            encoded = finished.value
        finally:
            journal.before_change = None
        await snapshots.drop_useless(log, self._snapshot_at, version)
        for part in snapshots.split(capture.sequence, capture.at, version, encoded):
            yield
            await log.insert("snapshots", [part])
        await snapshots.thin(log)
        self._snapshot_at = capture.sequence
        if self._interval >= SNAPSHOT_EVERY:  # A large state takes long to encode.
            self._interval = max(SNAPSHOT_EVERY, capture.size // 2)
        await paced(capture.release())

    async def _index(self) -> Chore:
        if self._segments is None:
            self._segments = await index.segments_done(self._log)
            return
        segment, unpaused = index.Segment(self._segments), 0
        self._segments += 1
        try:
            async for batch in self._log.batches(segment.after, segment.until):
                segment.add(batch)
                if (unpaused := unpaused + batch.size) >= index.SPAN:
                    unpaused = 0
                    yield
        except LogError as error:
            logger.error("Events from {} on could not be indexed: {}", segment.after + 1, error)
        else:
            await self._log.insert("mentions", segment.rows())
