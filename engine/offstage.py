"""Runs the core on a state that no engine writes: a reader's, a past one, or a rehearsal's."""

from collections.abc import Generator
from typing import Any, TypeVar

from allotter.engine import lookups
from allotter.engine.core import Core
from allotter.engine.journal import Lookup
from allotter.engine.pacing import Pace
from allotter.errors import Error
from allotter.events.reader import LogReader

Result = TypeVar("Result")


async def serve(core: Core, log: LogReader, *requests: object) -> list[Any]:
    results = await drive(core, log, core.serve(requests))
    for result in results:
        if isinstance(result, Error):
            raise result
    return results


async def drive(core: Core, log: LogReader, work: Generator[Any, None, Result]) -> Result:
    pace = Pace()
    try:
        while True:
            if isinstance(pause := next(work), Lookup):
                await lookups.resolve(core, pause, log)
            elif pace.is_due():
                await pace.pause()
    except StopIteration as finished:
        result: Result = finished.value
        return result
