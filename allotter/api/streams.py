"""The events of a log, one record at a time."""

from collections.abc import AsyncIterator

from allotter.engine.dispatcher import Dispatcher
from allotter.engine.pacing import Pace
from allotter.errors import Refused, Stopped
from allotter.events import Record
from allotter.events.reader import LogReader


async def stream(
    dispatcher: Dispatcher, log: LogReader, after: int, follow: bool = True
) -> AsyncIterator[Record]:
    require_sequence(after)
    while True:
        if dispatcher.stopped:
            raise Stopped(dispatcher.stopped)
        async for record in stored_records(log, after):
            after = record.sequence
            yield record
        if not follow:
            return
        await dispatcher.wait_past(after)


async def stored_records(log: LogReader, after: int) -> AsyncIterator[Record]:
    """A consumer that never awaits still leaves the event loop to others now and then."""
    pace = Pace()
    async for batch in log.batches(after):
        for record in batch.records(after):
            yield record
            if pace.is_due():
                await pace.pause()


def require_sequence(after: object) -> None:
    if type(after) is not int or not 0 <= after < 2**62:
        raise Refused("after: expected a sequence number: a whole number, zero or more")
