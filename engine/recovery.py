"""Rebuilds the state from the log. It only applies events: it never schedules or places."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import takewhile

import msgspec
import zstandard

from allotter.engine.pacing import Pace, paced
from allotter.events import snapshots
from allotter.events.batches import Batch
from allotter.events.database import Unreadable
from allotter.events.reader import NO_END, LogReader
from allotter.logs import logger
from allotter.projections.apply import replay
from allotter.projections.state import State

_NONSENSE = (
    *(msgspec.DecodeError, zstandard.ZstdError),
    *(LookupError, AttributeError, AssertionError, TypeError, ValueError),
)


async def recover(log: LogReader) -> State:
    return await state_at(log)


async def state_at(log: LogReader, sequence: int | None = None, at: int | None = None) -> State:
    """The state after the last event that is no later than `sequence`, nor than the time `at`."""
    state = await restore(log, sequence, at)
    await catch_up(state, log, sequence, at)
    return state


async def restore(log: LogReader, sequence: int | None = None, at: int | None = None) -> State:
    """The newest usable snapshot within those bounds, or else the state before any event."""
    try:
        listed = await snapshots.listed(log)
    except Unreadable:
        logger.error("{}: its snapshots cannot be read, so every event is replayed", log.path)
        return State()
    for stored in reversed(listed):
        if (sequence is None or stored.sequence <= sequence) and (at is None or stored.at <= at):
            try:
                if (state := await load_snapshot(log, stored.sequence)) is not None:
                    return state
            except snapshots.Damaged:
                problem = "{}: the snapshot at event {} is damaged, so the events are replayed"
                logger.error(problem, log.path, stored.sequence)
    return State()


async def load_snapshot(log: LogReader, sequence: int) -> State | None:
    """None if it is incomplete, or of another version."""
    from allotter.projections import snapshot_decoding, snapshot_shapes

    parts = await snapshots.parts_of(log, sequence)
    if not parts or parts[0].version != snapshot_shapes.version():
        return None
    if (end := await log.end()) < sequence:
        raise log.damaged(end + 1, f"is missing, though the log reached event {sequence}")
    try:
        return await paced(snapshot_decoding.decode(b"".join(p.payload for p in parts)))
    except _NONSENSE as error:
        raise snapshots.Damaged from error


async def catch_up(
    state: State, log: LogReader, sequence: int | None = None, at: int | None = None
) -> None:
    until = NO_END if sequence is None else min(sequence, NO_END)
    pace = Pace()
    async for batch in log.batches(state.sequence, until):
        with replaying(log, batch):
            events = batch.events()[state.sequence + 1 - batch.first : until + 1 - batch.first]
            is_last = at is not None and batch.at > at
            replay(state, takewhile(lambda e: e.at <= (at or 0), events) if is_last else events)
        if is_last:
            return
        if pace.is_due():
            await pace.pause()


@contextmanager
def replaying(log: LogReader, batch: Batch) -> Iterator[None]:
    try:
        yield
    except _NONSENSE as error:
        raise log.damaged(batch.first, f"cannot be replayed ({error!r})") from error
