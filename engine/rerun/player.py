"""Plays a script on a core. A job ends when it has run for its time, whenever it starts."""

from collections.abc import Callable, Generator, Sequence
from heapq import heappop, heappush
from itertools import chain, count
from typing import Any

from msgspec import structs

from allotter import events
from allotter.engine import commands, lifecycle, timers
from allotter.engine.core import Core
from allotter.engine.journal import QUICK_STEPS, Lookup
from allotter.engine.rerun import script
from allotter.engine.rerun.script import Job, Moment, Run, Script
from allotter.errors import Error, Refused
from allotter.resources import LARGEST, LONGEST_DURATION, SECOND

Work = Generator[bool | Lookup, None, None]

_PATIENCE = 3600 * SECOND  # After the script, with nothing running that will end.


class Player:
    def __init__(
        self, core: Core, plan: Script, sink: Callable[[Sequence[events.Event]], None] | None = None
    ) -> None:
        """With a `sink`, the events go there instead of to the log."""
        self._core, self._script, self._sink = core, plan, sink
        self._seen = len(core.events)
        self._live: dict[tuple[str, str], Job] = {}
        self._ends: list[tuple[int, int, Job]] = []
        self._removals: list[Run] = []
        self._numbers = count(2)
        self._deadline = LARGEST
        self._owed = self._last_progress = 0
        self.rejections: list[str] = []  # Of applications that the recording let in.

    def play(self) -> Work:
        emitted = self._core.events
        for pause in chain(self._play(), [True]):
            self._catch_up()
            if self._sink is not None:
                self._sink(emitted)
                emitted.clear()
            yield pause
            self._seen = len(emitted)  # The log may have taken them meanwhile.

    def free_memory(self) -> Generator[None, None, None]:
        """Let go of the script in short steps, since freeing it at once would take long."""
        while self._live:
            self._live.popitem()
            yield
        moments = self._script.moments
        lists: list[list[Any]] = [*(moment.steps for moment in moments), self._script.jobs, moments]
        for items in lists:
            while items:
                del items[-QUICK_STEPS:]
                yield

    def _play(self) -> Work:
        core, moments, was_paused = self._core, self._script.moments, False
        for moment in moments:
            while (when := self._next_time(0 if was_paused else moment.late_since)) < moment.at:
                yield from self._meet(Moment(when, [], when))
            yield from self._meet(moment, moment is not moments[-1] or self._script.ends_with_pass)
            was_paused = moment.paused
        self._last_progress = core.now
        while self._has_ends() or self._owed:
            when = self._next_time(LARGEST if self._ends else self._last_progress + _PATIENCE)
            if when == LARGEST:
                return
            yield from self._meet(Moment(when, [], when))

    def _has_ends(self) -> bool:
        ends = self._ends
        while ends and ends[0][2].ends_at != ends[0][0]:
            heappop(ends)
        return bool(ends)

    def _next_time(self, deadlines_before: int) -> int:
        self._deadline = self._core.next_deadline() or LARGEST
        due = self._deadline if self._deadline < deadlines_before else LARGEST
        return max(self._core.now, min(due, self._ends[0][0]) if self._has_ends() else due)

    def _meet(self, moment: Moment, with_pass: bool = True) -> Work:
        core = self._core
        if moment.at > LARGEST - LONGEST_DURATION:
            raise Refused("the work would go on for longer than a clock can count")
        core.now = moment.at
        if moment.instant_stops is not None:
            core.instant_stops = moment.instant_stops
        if not moment.paused:
            yield from timers.fire(core)
            if self._script.is_virtual and self._deadline <= moment.at:
                yield from core.settle()  # As `advance` does, before any command at its end.
            self._catch_up()
        while self._has_ends() and self._ends[0][0] <= moment.at:
            yield from self._finish(heappop(self._ends)[2])
            self._catch_up()
            yield True
        for number, step in enumerate(moment.steps, 1):
            if (act := _ACTIONS.get(type(step))) is None:
                yield from core.serve((step,))
            elif (work := act(self, step)) is not None:
                yield from work
            if type(step) is not Job:
                self._catch_up()
            if not number % QUICK_STEPS:
                yield True
        self._catch_up()
        if self._removals:
            yield from self._remove_finished()
        if with_pass and not moment.paused:
            yield from core.settle()
        self._catch_up()
        yield True

    # Steps

    def _submit(self, run: Run) -> Work:
        yield from self._remove_finished()
        command, earlier = run.submit, self._core.state.apps.get(run.name)
        if earlier is not None and earlier.live:
            run.name = f"{run.name}#{next(self._numbers)}"
            command = structs.replace(command, id=run.name)
        [result] = yield from self._core.serve((command,))
        if isinstance(result, Error) and not run.is_rejected:
            self.rejections.append(str(result))
        run.is_rejected = isinstance(result, Error)

    def _add(self, job: Job, node: str | None = None) -> Work:
        key = (job.run.name, job.id)
        if key in self._live or (job.run.awaits_removal and not job.run.owed):
            return
        if job.run.name not in self._core.state.apps:  # It completed, and has left memory.
            yield from self._core.serve((structs.replace(job.run.submit, id=key[0], gang=None),))
            if job.run.name not in self._core.state.apps:
                return
        self._live[key] = job
        self._owe(job, 1)
        [result] = yield from self._core.serve((_add_task(job, node),))
        if result is not True:
            del self._live[key]
            self._owe(job, -1)

    def _owe(self, job: Job, step: int) -> None:
        if job.is_owed:
            run = job.run
            self._owed += step
            run.owed += step
            if run.awaits_removal and not run.owed:
                self._removals.append(run)

    def _report(self, step: script.Report) -> Work:
        job, nodes = step.job, self._core.state.nodes
        job.fields = step.fields
        node = step.node if step.node in nodes else None
        if step.is_new:
            yield from self._add(job, node)
        elif (job.run.name, job.id) in self._live:
            if job.started_at is not None:
                node = self._core.state.task(job.run.name, job.id).host.id
            if node is not None:
                yield from self._core.serve((_add_task(job, node),))

    def _end(self, step: script.End) -> Any:
        job, now = step.job, self._core.now
        self._catch_up()
        if self._live.get((job.run.name, job.id)) is not job:  # Another may have its id by now.
            return None
        if job.run_time is None or (step.while_pending and job.started_at is None):
            return self._finish(job)
        if job.started_at is not None and job.is_in_step:
            end = job.started_at + job.run_time
            if end <= now or self._core.state.task(job.run.name, job.id).allocation == "stopping":
                return self._finish(job)
            self._end_at(job, end)
        return None

    def _finish(self, job: Job) -> Any:
        return self._core.serve((commands.FinishTask(job.run.name, job.id),))

    def _requeue(self, step: script.Requeue) -> Any:
        job = step.job
        command, is_in_step = commands.RequeueTask(job.run.name, job.id), job.is_in_step
        job.requeues += 1
        return self._core.serve((command,)) if is_in_step else None

    def _decline(self, step: script.Decline) -> Any:
        job = step.job
        command = commands.DeclineStop(job.run.name, job.id)
        return self._core.serve((command,)) if job.is_in_step else None

    def _cancel(self, step: script.Cancel) -> None:
        job = step.job
        if job.is_in_step:
            task = self._core.state.task(job.run.name, job.id)
            lifecycle.request_stop(self._core, task, "cancelled", "ended")

    def _remove(self, step: script.Remove) -> Work:
        """It waits for the tasks that had been seen through by then."""
        step.run.awaits_removal = True
        if not step.run.owed:
            self._removals.append(step.run)
        yield from self._remove_finished()

    def _remove_finished(self) -> Work:
        while self._removals:
            yield from self._core.serve((commands.RemoveApp(self._removals.pop().name),))

    def _know_groups(self, step: script.Groups) -> None:
        self._core.memos.os_groups[step.user] = (LARGEST, step.groups)

    def _require(self, step: script.Required) -> Work:
        [result] = yield from self._core.serve((step.command,))
        if isinstance(result, Error):
            raise result

    def _fire_timers(self, step: script.FireTimers) -> Any:
        return timers.fire(self._core)

    # What comes of them

    def _catch_up(self) -> None:
        emitted, live = self._core.events, self._live
        if len(emitted) == self._seen:
            return
        fresh, self._seen = emitted[self._seen :], len(emitted)
        for event in fresh:
            if type(event) is events.Allocated:
                if job := live.get((event.app, event.task)):
                    self._started(job, event)
            elif type(event) is events.TaskEnded:
                if job := live.pop((event.app, event.task), None):
                    job.started_at = job.ends_at = None
                    self._last_progress = event.at
                    self._owe(job, -1)
            elif type(event) is events.AllocationReturned:
                if job := live.get((event.app, event.task)):
                    job.started_at = job.ends_at = None
            elif type(event) is events.StopRequested:
                job = live.get((event.app, event.task))
                if job and not (job.is_in_step and event.at in job.recorded_stops):
                    self._end_at(job, event.at + self._script.stop_delay)

    def _started(self, job: Job, event: events.Allocated) -> None:
        job.started_at = event.at
        if job.first_start is None:
            job.first_start, job.first_node = event.at, event.node
        if job.run_time is not None and not job.is_in_step:
            self._end_at(job, event.at + job.run_time)

    def _end_at(self, job: Job, when: int) -> None:
        if job.ends_at is None or when < job.ends_at:
            job.ends_at = when
            heappush(self._ends, (when, next(self._numbers), job))


def _add_task(job: Job, node: str | None) -> commands.AddTask:
    fields: Any = (job.run.name, job.id, *job.fields, job.tags, node)
    return commands.AddTask(*fields)


_ACTIONS: dict[type, Callable[[Player, Any], Any]] = {
    Run: Player._submit,
    Job: Player._add,
    script.End: Player._end,
    script.Requeue: Player._requeue,
    script.Decline: Player._decline,
    script.Cancel: Player._cancel,
    script.Report: Player._report,
    script.Remove: Player._remove,
    script.Groups: Player._know_groups,
    script.Required: Player._require,
    script.FireTimers: Player._fire_timers,
}
