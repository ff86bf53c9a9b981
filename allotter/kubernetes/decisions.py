"""Acts on what the engine decides. It reads the log, so it hears only of what is durable."""

from contextlib import suppress
from dataclasses import dataclass

import anyio
from anyio.abc import TaskGroup

from allotter import Engine, Refused, events
from allotter.kubernetes.binding import Binder
from allotter.kubernetes.client import ApiError
from allotter.kubernetes.pod_events import PodEvents
from allotter.kubernetes.reports import Reports
from allotter.kubernetes.roster import Entry, Roster
from allotter.kubernetes.writer import Writer

_NODE_CHANGES = (events.ForeignSet, events.NodeResized, events.NodeUpdated, events.NodeMoved)
_EVICTION_RETRY_SECONDS = 5


@dataclass
class Decisions:
    engine: Engine
    roster: Roster
    binder: Binder
    writer: Writer
    reports: Reports
    pod_events: PodEvents
    tasks: TaskGroup
    _failing: events.AppMoved | None = None  # The ends of its pending tasks follow it directly.

    async def follow(self, after: int) -> None:
        roster = self.roster
        async for record in self.engine.events(after):
            event = record.event
            if isinstance(event, _NODE_CHANGES):
                roster.undo_unsent(event.node, f"node {event.node} has changed")
            elif isinstance(event, events.AppMoved):
                self._failing = event if event.state == "Failing" else self._failing
            elif isinstance(event, events.TaskEvent) and (
                entry := roster.by_task.get((event.app, event.task))
            ):
                if isinstance(event, events.Allocated):
                    self._place(entry, event.node)
                elif isinstance(event, events.StopRequested):
                    self.stop(entry)
                elif isinstance(event, events.TaskEnded):
                    self._take_end(entry, event)

    def _place(self, entry: Entry, node: str) -> None:
        if entry.pod.spec.node_name:
            self.roster.undo_unsent(node, f"pod {entry.pod.path} was put on {node}")
        else:
            self.tasks.start_soon(self.binder.carry_out, entry, self.roster.decide(entry, node))

    def _take_end(self, entry: Entry, end: events.TaskEnded) -> None:
        """The engine has ended the task of a live pod, which now fails or asks again."""
        self.roster.detach(entry)
        self.roster.touch(entry)
        if self._failing and (self._failing.app, self._failing.cause) == (end.app, end.cause):
            self.reports.fail(entry, end.app, end.cause)

    def stop(self, entry: Entry) -> None:
        decision = entry.decision
        if decision is not None and not decision.is_sent:
            self.roster.undo(entry, decision, "it was asked to stop before its pod was bound")
        elif entry.node is not None and entry.task is not None:
            self.tasks.start_soon(self._evict, entry, *entry.task)

    async def _evict(self, entry: Entry, app: str, id: str) -> None:
        """The end of the pod confirms the stop."""
        with suppress(Refused):  # The task has ended meanwhile.
            while not entry.pod.metadata.deletion_timestamp:
                task = await self.engine.task(app, id)
                if task.allocation != "stopping":
                    return
                try:
                    await self.writer.evict(entry.pod)
                except ApiError as error:
                    is_refusal = error.status not in (0, 404, 409)
                    # No other victim can stand in for the member of a failed gang.
                    if is_refusal and (await self.engine.app(app)).state != "Failing":
                        await self.engine.decline_stop(app, id, reason=str(error)[:1_000])
                        return
                    await anyio.sleep(_EVICTION_RETRY_SECONDS)
                else:
                    self.pod_events.add(entry.pod, "Preempted", task.reason or "preempted")
                    return
