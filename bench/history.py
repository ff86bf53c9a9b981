"""Stories, usage and past states, on a log of 5 million events with 100,000 waiting tasks."""

import subprocess
import sys
from collections.abc import AsyncIterator
from functools import partial
from time import perf_counter

import allotter
from allotter.commands import AddTask, SubmitApp
from bench.lab import Lab, require, timed
from bench.rows import Row
from bench.why import QUEUES, live_long, median_cost
from bench.workloads import SETTLE, config


async def measure(lab: Lab) -> AsyncIterator[Row]:
    log, clock = lab.new_log(), allotter.VirtualClock()
    async with allotter.open(log, config=config(QUEUES), clock=clock, instant_stops=True) as engine:
        await live_long(lab, engine)
        waiting = AddTask("wide", "t", {"vcore": 4, "memory": "1Gi"}, count=lab.scaled(100_000))
        await engine.execute([SubmitApp("wide", "root.open"), waiting, SETTLE])
        for subject, named in (
            ("an early task", {"app": "victim", "task": "t"}),
            ("a late task", {"app": "wide", "task": "t-7"}),
            ("an application of 100,000 tasks", {"app": "wide"}),
            ("a node", {"node": "n0"}),
            ("a node, latest first", {"node": "n0", "latest": True}),
            ("a queue", {"queue": "root.open"}),
        ):
            ask = partial(engine.history, **named)
            require("events in the story", len((await ask()).entries), 1)
            yield Row(f"history of {subject}", await median_cost(engine, ask), "ms", at_most=50)
        events = (await engine.position()).sequence
        yield Row("usage over the whole log", events / await timed(engine.usage()), "events/s")
        since = (await engine.position()).now
        yield Row("usage of the latest moment", await timed(engine.usage(since=since)), "s")
    worst = max(_status_at(log, events * tenths // 10) for tenths in (1, 3, 5, 7, 9, 10))
    yield Row("status --at, the slowest of six moments", worst, "s", at_most=2)


def _status_at(log: object, sequence: int) -> float:
    """The whole process."""
    start = perf_counter()
    command = [sys.executable, "-m", "allotter", "status", str(log), "--at", str(sequence)]
    printed = subprocess.check_output(command, text=True)
    seconds = perf_counter() - start
    require("the event shown", int(printed.split()[1]), sequence)
    return seconds
