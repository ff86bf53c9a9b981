"""Tells pods why they wait, as an event and a condition, at a pace that floods nothing."""

import asyncio
from dataclasses import dataclass
from heapq import nsmallest
from time import monotonic

import anyio

from allotter import Engine, Unknown
from allotter.kubernetes.client import ApiError
from allotter.kubernetes.objects import Pod
from allotter.kubernetes.obstacles import Obstacle
from allotter.kubernetes.pod_events import PodEvents
from allotter.kubernetes.roster import Entry, Roster
from allotter.kubernetes.writer import Writer, shortened
from allotter.logs import logger

_TICK_SECONDS = 0.5
_LOOKS_PER_TICK = 200
_LOOKING_SECONDS_PER_TICK = 0.25
_WRITES_PER_TICK = 50
_FIRST_LOOK_SECONDS, _LONGEST_LOOK_SECONDS = 1.0, 30.0
_REWORDING_SECONDS = 300.0  # While only the numbers in the message change.


@dataclass(slots=True)
class _Wait:
    look_at: float
    pod: Pod  # As it was last followed.
    interval: float = _FIRST_LOOK_SECONDS
    cause: str = ""  # Of what was written last.
    written_at: float = 0.0


class Reports:
    def __init__(self, engine: Engine, roster: Roster, writer: Writer, events: PodEvents) -> None:
        self._engine, self._roster, self._writer, self._events = engine, roster, writer, events
        self._waits: dict[Entry, _Wait] = {}
        self._doomed: dict[Entry, str] = {}
        self._has_waits = asyncio.Event()

    def follow(self, entry: Entry) -> None:
        soon = monotonic() + _FIRST_LOOK_SECONDS
        wait = self._waits.setdefault(entry, _Wait(soon, entry.pod))
        # Our own write comes back as a change, which must not bring on the next write.
        if not _is_status_change(wait.pod, entry.pod):
            wait.look_at = min(wait.look_at, soon)
        wait.pod = entry.pod
        self._has_waits.set()

    def forget(self, entry: Entry) -> None:
        self._waits.pop(entry, None)

    def fail(self, entry: Entry, app: str, reason: str | None) -> None:
        """The pod's hard gang has failed. As in YuniKorn, so does the pod."""
        entry.is_doomed = True
        self._doomed[entry] = message = f"application {app} has failed: {reason}"
        self._events.add(entry.pod, "ApplicationFailed", message)
        self._has_waits.set()

    async def run(self) -> None:
        while True:
            await self._has_waits.wait()
            await anyio.sleep(_TICK_SECONDS)
            await self._tick()
            if not (self._waits or self._doomed):
                self._has_waits.clear()

    async def _tick(self) -> None:
        """An answer can take a look at every node, so one is asked for at a time, and briefly."""
        now, writes = monotonic(), 0
        due = [
            pair for pair in self._waits.items() if pair[1].look_at <= now and not pair[0].decision
        ]
        async with anyio.create_task_group() as tasks:
            for entry in list(self._doomed)[:_LOOKS_PER_TICK]:
                tasks.start_soon(self._mark_failed, entry)
            for entry, wait in nsmallest(_LOOKS_PER_TICK, due, key=lambda pair: pair[1].look_at):
                cause, obstacle = await self._explain(entry)
                wait.interval = min(2 * wait.interval, _LONGEST_LOOK_SECONDS)
                wait.look_at = monotonic() + wait.interval
                if obstacle is not None and _is_news(wait, cause, obstacle):
                    tasks.start_soon(self._tell, entry, wait, cause, obstacle)
                    writes += 1
                if writes == _WRITES_PER_TICK or monotonic() > now + _LOOKING_SECONDS_PER_TICK:
                    break

    async def _mark_failed(self, entry: Entry) -> None:
        pod, message = entry.pod, self._doomed.pop(entry)
        if pod.key in self._roster.entries and not pod.spec.node_name:
            try:
                await self._writer.mark_failed(
                    pod, "ResourceReservationTimeout", shortened(message)
                )
            except ApiError:
                self._doomed[entry] = message

    async def _tell(self, entry: Entry, wait: _Wait, cause: str, obstacle: Obstacle) -> None:
        if entry.decision is not None or entry not in self._waits:
            return
        pod, message = entry.pod, shortened(str(obstacle))
        try:
            await self._writer.mark_unscheduled(pod, obstacle.reason, message)
        except ApiError as error:
            logger.debug("The condition of {} was not written: {}", pod.path, error)
        else:
            wait.cause, wait.written_at = cause, monotonic()
            self._events.add(pod, obstacle.event, message)

    async def _explain(self, entry: Entry) -> tuple[str, Obstacle | None]:
        if entry.task is None:
            return str(entry.obstacle), entry.obstacle
        try:
            why = await self._engine.why(*entry.task, brief=True)
        except Unknown:
            return "", None
        obstacle = Obstacle(why.summary, needs_nodes=why.more_nodes_help)
        return why.cause, obstacle if why.waiting else None


def _is_news(wait: _Wait, cause: str, obstacle: Obstacle) -> bool:
    shown = wait.pod.status.condition("PodScheduled")
    if shown is None or shown.reason != obstacle.reason:
        return True
    if shown.message == shortened(str(obstacle)):
        wait.cause = cause  # It may have been written before a restart.
        return False
    return cause != wait.cause or monotonic() > wait.written_at + _REWORDING_SECONDS


def _is_status_change(old: Pod, new: Pod) -> bool:
    return (
        old.status != new.status
        and old.spec == new.spec
        and old.metadata.labels == new.metadata.labels
        and old.metadata.annotations == new.metadata.annotations
    )
