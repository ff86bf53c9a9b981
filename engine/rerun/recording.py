"""Reads a log's events back into a script: the commands, and where passes ran between them.

An event that a command or a timer brings with it is left out, since the play makes it again.
"""

from collections.abc import Callable, Generator, Iterable
from contextlib import suppress
from typing import Any

import msgspec

from allotter import events
from allotter.engine import commands
from allotter.engine.handlers.queues import Configure
from allotter.engine.holding import JOB_TAG, LEASES_TAG
from allotter.engine.rerun import causes, requests, script
from allotter.engine.rerun.script import RUN_TIME_TAG, Job, Moment, Run, Script
from allotter.errors import Refused
from allotter.events.values import Ask
from allotter.projections.apply_apps import COMPLETING_DELAY
from allotter.projections.work import LIVE_APP_STATES
from allotter.resources import parse_duration

_PASS, _TIMERS = commands.Settle(), script.FireTimers()
_fingerprint = msgspec.msgpack.Encoder().encode


class Recording:
    def __init__(self) -> None:
        self._moments: list[Moment] = []
        self._jobs: list[Job] = []
        self._now = -1
        self._steps: list[object] = []
        self._cut_short: list[object] = []  # Ends that the engine itself brought about just now.
        self._runs: dict[str, Run] = {}
        self._live: dict[tuple[str, str], Job] = {}
        self._running: set[Job] = set()
        self._stopping: dict[Job, events.StopRequested] = {}
        self._stop_delays: list[int] = []
        self._fields: dict[bytes, tuple[Any, ...]] = {}
        self._resolves_groups: bool = False

    def take(self, some: Iterable[events.Event]) -> None:
        for event in some:
            if event.at != self._now:
                self._begin_moment(event.at)
            if (read := _READERS.get(type(event))) is not None:
                read(self, event)

    def to_script(self, is_virtual: bool) -> Generator[None, None, Script]:
        """The script, once every event has been taken."""
        self._steps += self._cut_short
        while self._runs:
            self._runs.popitem()
            yield
        while self._live:
            _, job = self._live.popitem()
            yield
            if (stated := _stated_run_time(job)) is not None:
                so_far = self._now - job.recorded_starts[-1] if job in self._running else 0
                job.run_time = max(stated, so_far)
            self._running.discard(job)
        modes = (m.instant_stops for m in self._moments if m.instant_stops is not None)
        if self._moments:
            self._moments[0].instant_stops = next(modes, True)
        delays = sorted(self._stop_delays) or [0]
        return Script(self._moments, self._jobs, is_virtual, delays[len(delays) // 2])

    def _begin_moment(self, at: int) -> None:
        if self._cut_short:
            self._steps += self._cut_short
            self._cut_short = []
        self._now, self._steps = at, []
        self._moments.append(Moment(at, self._steps, at))

    def _lagged(self, event: events.ClockLagged) -> None:
        moment = self._moments[-1]
        moment.late_since, moment.paused = min(event.since, moment.late_since), event.paused

    def _decided(self, event: object = None) -> None:
        if not self._steps or self._steps[-1] is not _PASS:
            self._steps.append(_PASS)

    def _clock_advanced(self, event: events.ClockAdvanced) -> None:
        if causes.is_idle_pass(event):
            self._decided()

    def _configured(self, event: events.Configured) -> None:
        self._resolves_groups = any(p.resolver for p in event.config.partitions)
        self._steps.append(Configure(event.config, event.cause))

    def _queue_moved(self, event: events.QueueMoved | events.PartitionMoved) -> None:
        if causes.is_sweep(event):
            self._steps.append(_TIMERS if type(event) is events.QueueMoved else _PASS)

    def _quota_set(self, event: events.QueueQuotaSet) -> None:
        if causes.is_commanded(event):
            quota = (requests.quantities(event.max), requests.quantities(event.guaranteed))
            self._steps.append(
                commands.SetQuota(event.queue, *quota, event.max_apps, event.partition)
            )

    def _node_changed(self, event: events.NodeEvent) -> None:
        if (command := requests.node_command(event)) is not None:
            self._steps.append(command)

    def _app_submitted(self, event: events.AppSubmitted) -> None:
        if self._resolves_groups and not event.submission.groups:
            self._steps.append(script.Groups(event.submission.user, event.groups or None))
        if not event.continues:  # Otherwise the task that follows brings it back.
            run = Run(requests.submit_app(event), event.app, is_rejected=event.queue is None)
            self._runs[event.app] = run
            self._steps.append(run)

    def _app_moved(self, event: events.AppMoved) -> None:
        if event.state == "Removed":
            self._steps.append(script.Remove(self._runs.pop(event.app)))
        elif event.state == "Completing":
            self._runs[event.app].expires_at = event.at + COMPLETING_DELAY
        elif event.state not in LIVE_APP_STATES:
            run = self._runs[event.app]
            tags = run.submit.tags or ()
            has_expired = event.state == "Completed" and event.at >= run.expires_at
            # These are ended at once when they are done, and the cause is their owner's.
            if (LEASES_TAG in tags or JOB_TAG in tags) and not has_expired:
                self._steps.append(script.Remove(run))

    def _task_fields(self, ask: Ask) -> tuple[Any, ...]:
        key = _fingerprint(ask)
        fields = self._fields.get(key)
        if fields is None:
            fields = self._fields[key] = requests.task_fields(ask)
        return fields

    def _task_added(self, event: events.TaskAdded) -> None:
        if not event.ask.placeholder:
            job = Job(self._runs[event.app], event.task, self._task_fields(event.ask), event.tags)
            self._live[event.app, event.task] = job
            self._jobs.append(job)
            self._steps.append(job)

    def _allocated(self, event: events.Allocated) -> None:
        job, steps = self._live.get((event.app, event.task)), self._steps
        if job is None or not causes.is_adoption(event):
            self._decided()
        elif steps and steps[-1] is job:
            steps[-1] = script.Report(job, job.fields, event.node, is_new=True)
        else:
            steps.append(script.Report(job, job.fields, event.node))
        if job is not None:
            job.recorded_starts += (event.at,)
            job.recorded_node = job.recorded_node or event.node
            self._running.add(job)

    def _resized(self, event: events.TaskResized) -> None:
        job = self._live[event.app, event.task]
        self._steps.append(script.Report(job, self._task_fields(event.ask), None))

    def _returned(self, event: events.AllocationReturned) -> None:
        job = self._live.get((event.app, event.task))
        if job is not None and event.by_owner:
            self._steps.append(script.Requeue(job))
            self._running.discard(job)
            self._stopping.pop(job, None)
        elif causes.is_decided(event):
            self._decided()

    def _stop_requested(self, event: events.StopRequested) -> None:
        if event.status == "preempted":
            self._decided()
        if (job := self._live.get((event.app, event.task))) is not None:
            if event.status == "ended" and JOB_TAG in (job.run.submit.tags or ()):
                self._steps.append(script.Cancel(job))
            job.recorded_stops += (event.at,)
            self._stopping[job] = event
            self._moments[-1].instant_stops = False  # Unless its end comes next.

    def _stop_declined(self, event: events.StopDeclined) -> None:
        job = self._live[event.app, event.task]
        del self._stopping[job]
        self._steps.append(script.Decline(job))

    def _task_ended(self, event: events.TaskEnded) -> None:
        job = self._live.pop((event.app, event.task), None)
        if job is None:
            return
        stop = self._stopping.pop(job, None) if self._stopping else None
        ran = event.node is not None
        if ran:
            self._running.remove(job)
            job.run_time = event.at - job.recorded_starts[-1]
            job.is_owed = event.by_owner and stop is None
        if not job.is_owed and (stated := _stated_run_time(job)) is not None:
            job.run_time = max(stated, job.run_time or 0)
        if stop is not None and event.by_owner:
            self._stop_delays.append(event.at - stop.at)
        elif stop is not None and (stop.at, stop.cause) == (event.at, event.cause):
            self._moments[-1].instant_stops = True
        (self._steps if event.by_owner else self._cut_short).append(script.End(job, not ran))


def _stated_run_time(job: Job) -> int | None:
    if job.tags and RUN_TIME_TAG in job.tags:
        with suppress(Refused):
            return parse_duration(job.tags[RUN_TIME_TAG])
    return None


_READERS: dict[type[events.Event], Callable[[Recording, Any], None]] = {
    events.ClockAdvanced: Recording._clock_advanced,
    events.ClockLagged: Recording._lagged,
    events.Configured: Recording._configured,
    events.PartitionMoved: Recording._queue_moved,
    events.QueueMoved: Recording._queue_moved,
    events.QueueQuotaSet: Recording._quota_set,
    events.QueueQuotaEnforced: Recording._decided,
    events.NodeAdded: Recording._node_changed,
    events.NodeResized: Recording._node_changed,
    events.NodeUpdated: Recording._node_changed,
    events.NodeMoved: Recording._node_changed,
    events.ForeignSet: Recording._node_changed,
    events.ForeignRemoved: Recording._node_changed,
    events.AppSubmitted: Recording._app_submitted,
    events.AppMoved: Recording._app_moved,
    events.TaskAdded: Recording._task_added,
    events.TaskResized: Recording._resized,
    events.TaskEnded: Recording._task_ended,
    events.TaskOvertaken: Recording._decided,
    events.TaskAsideLifted: Recording._decided,
    events.NodeReserved: Recording._decided,
    events.RoomPromised: Recording._decided,
    events.Allocated: Recording._allocated,
    events.AllocationReturned: Recording._returned,
    events.StopRequested: Recording._stop_requested,
    events.StopDeclined: Recording._stop_declined,
}
