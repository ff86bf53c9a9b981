"""Posts Kubernetes events about pods. They are a courtesy, so they give way to bindings."""

import asyncio
from collections import deque

import anyio

from allotter.kubernetes.client import ApiError
from allotter.kubernetes.objects import Pod
from allotter.kubernetes.roster import Roster
from allotter.kubernetes.writer import WRITES_AT_ONCE, Writer
from allotter.logs import logger

_MOST_QUEUED = 50_000
_BURST = 100  # With more pods than this to bind, events go slowly and leave the server to them.
_BURST_PAUSE_SECONDS = 0.05


class PodEvents:
    def __init__(self, roster: Roster, writer: Writer) -> None:
        self._roster, self._writer = roster, writer
        self._queue: deque[tuple[Pod, str, str]] = deque(maxlen=_MOST_QUEUED)
        self._has_events = asyncio.Event()
        self._slots = anyio.Semaphore(WRITES_AT_ONCE, fast_acquire=True)

    def add(self, pod: Pod, reason: str, message: str) -> None:
        """One that fails, or is far behind, is dropped."""
        self._queue.append((pod, reason, message))
        self._has_events.set()

    async def run(self) -> None:
        async with anyio.create_task_group() as tasks:
            while True:
                await self._has_events.wait()
                while self._queue:
                    await self._slots.acquire()
                    tasks.start_soon(self._post, *self._queue.popleft())
                    if self._roster.decision_count > _BURST:
                        await anyio.sleep(_BURST_PAUSE_SECONDS)
                self._has_events.clear()

    async def _post(self, pod: Pod, reason: str, message: str) -> None:
        try:
            await self._writer.post_event(pod, reason, message)
        except ApiError as error:
            logger.debug("An event was dropped: {}", error)
        finally:
            self._slots.release()
