"""Long work beside the engine, in slices between which the event loop serves everybody else."""

from collections.abc import Generator
from time import perf_counter
from typing import TypeVar

import anyio.lowlevel

Result = TypeVar("Result")

# From its socket to its reply a command takes several rounds of the loop, with a slice in each.
SLICE_SECONDS = 0.002


class Pace:
    """Shares the event loop: `if pace.is_due(): await pace.pause()`."""

    def __init__(self) -> None:
        self._slice_end = perf_counter() + SLICE_SECONDS

    def is_due(self) -> bool:
        return perf_counter() > self._slice_end

    async def pause(self) -> None:
        await anyio.lowlevel.checkpoint()
        self._slice_end = perf_counter() + SLICE_SECONDS


async def paced(work: Generator[object, None, Result]) -> Result:
    """Run it to its end. It may pause wherever it yields."""
    pace = Pace()
    try:
        while True:
            next(work)
            if pace.is_due():
                await pace.pause()
    except StopIteration as finished:
        result: Result = finished.value
        return result
