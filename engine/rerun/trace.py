"""A script from jobs with known arrivals and run times."""

from functools import cache
from itertools import groupby
from operator import itemgetter

from allotter.engine import commands
from allotter.engine.journal import Sliced
from allotter.engine.rerun.script import RUN_TIME_TAG, Job, Moment, Run, Script
from allotter.errors import Refused
from allotter.limits import MOST_TASKS_PER_COMMAND
from allotter.resources import parse_duration, parse_quantities

_GROUP = "members"
_NO_TIMEOUT = "87600h"


def trace_script(jobs: tuple[commands.TimedJob, ...], now: int) -> Sliced[Script]:
    """Refuses a malformed job before anything has run."""
    duration = cache(parse_duration)
    arrivals: list[tuple[int, list[object]]] = [(now, [])]
    tasks: list[Job] = []
    for number, timed in enumerate(jobs):
        try:
            at, run_time = now + duration(timed.submit), duration(timed.duration)
            if not any(parse_quantities(timed.resources).values()):
                raise Refused("a task needs more than zero of at least one resource")
            if "/" in timed.id:
                raise Refused("an application's id holds no slash")
            if len(tasks) + timed.count > MOST_TASKS_PER_COMMAND:
                raise Refused(f"a trace has at most {MOST_TASKS_PER_COMMAND:,} tasks")
        except Refused as refusal:
            raise Refused(f"run_trace: job {number} ({timed.id!r}): {refusal}") from None
        run = Run(_submission(timed), timed.id)
        group = _GROUP if run.submit.gang else None
        fields = (timed.resources, timed.priority, group, None, True, True, False, None, None, None)
        tags = {RUN_TIME_TAG: str(timed.duration)}
        own = [Job(run, f"t{n}", fields, tags, run_time, True) for n in range(timed.count)]
        tasks += own
        arrivals.append((at, [run, *own]))
        yield False
    arrivals.sort(key=itemgetter(0))
    moments = []
    for at, together in groupby(arrivals, key=itemgetter(0)):
        moments.append(Moment(at, [step for _, steps in together for step in steps], at))
        yield False
    return Script(moments, tasks)


def _submission(job: commands.TimedJob) -> commands.SubmitApp:
    gang = None
    if job.count > 1:
        members = commands.TaskGroup(_GROUP, job.count, job.resources)
        gang = commands.Gang((members,), "hard", _NO_TIMEOUT, priority=job.priority)
    return commands.SubmitApp(job.id, job.queue, job.user, gang=gang)
