"""Posts Kubernetes events about pods. They are a courtesy, so they give way to bindings."""

import asyncio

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
        self._queue = asyncio.Queue[tuple[Pod, str, str]]()
        self._trickle = asyncio.Lock()

    def add(self, pod: Pod, reason: str, message: str) -> None:
        """One that fails, or is far behind, is dropped."""
        if self._queue.qsize() == _MOST_QUEUED:
            self._queue.get_nowait()
        self._queue.put_nowait((pod, reason, message))

    async def run(self) -> None:
        async with anyio.create_task_group() as tasks:
            for _ in range(WRITES_AT_ONCE):
                tasks.start_soon(self._post)

    async def _post(self) -> None:
        while True:
            event = await self._queue.get()
            async with self._trickle:
                if self._roster.decision_count > _BURST:
                    await anyio.sleep(_BURST_PAUSE_SECONDS)
            try:
                await self._writer.post_event(*event)
            except ApiError as error:
                logger.debug("An event was dropped: {}", error)
