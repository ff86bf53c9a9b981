"""Leases in process and over the socket, jobs beside task-spooler, and an idle daemon."""

import asyncio
import ctypes
import os
import shutil
import subprocess
import sys
from collections import defaultdict
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager
from statistics import median
from tempfile import TemporaryDirectory
from time import clock_gettime, perf_counter, sleep

import allotter
from bench.lab import Lab, require, timed
from bench.rows import Row

_HOLDERS = 1_000
_ALLOTTER = (sys.executable, "-m", "allotter")
_SLOTS = "4"
Environment = dict[str, str]


async def measure(lab: Lab) -> AsyncIterator[Row]:
    rounds = lab.scaled(30)
    for name, run, room, target in (
        ("in process", _in_process, _HOLDERS, 15_000),
        ("in process, room for a tenth", _in_process, _HOLDERS // 10, None),
        ("over the socket", _over_socket, _HOLDERS, 5_000),
    ):
        rate = rounds * _HOLDERS / await lab.best(run, rounds, room)
        yield Row(f"1,000 lease holders, {name}", rate, "cycles/s", at_least=target)

    with _daemon(lab, _SLOTS) as (daemon, env):
        span = lab.scaled(10)
        idle = 1000 * _idle_seconds(daemon.pid, span)
        yield Row(f"an idle daemon, CPU time in {span} s", idle, "ms", at_most=1)
        times = [_seconds(env, *_ALLOTTER, "run", "--", "true") for _ in range(lab.scaled(30))]
        yield Row("allotter run -- true, median", 1000 * median(times), "ms", at_most=200)
        early, jobs = _job_commands(env), lab.scaled(1_000)
        ours = sum(_seconds(env, *_ALLOTTER, "run", "--detach", "true") for _ in range(jobs))
        ours += _seconds(env, *_ALLOTTER, "wait")
        async with allotter.connect(env["ALLOTTER_SOCKET"]) as client:
            ended = await client.tasks(status="ended")
        require("jobs", sum(task.reason == "exit code 0" for task in ended), jobs + len(times))
        theirs = _spooled(env, jobs) if shutil.which("tsp") else None
        peer = "task-spooler" if theirs else "no tsp on PATH"
        yield Row(f"{jobs:,} short jobs, queued one by one from a shell", ours, "s", theirs, peer)
        for name, late in _job_commands(env).items():
            yield Row(f"allotter {name}, after them", late, "ms", early[name], "before")


def _job_commands(env: Environment) -> dict[str, float]:
    """The median milliseconds of each command on a job that runs."""
    times = defaultdict(list)
    for _ in range(5):
        start = perf_counter()
        command = (*_ALLOTTER, "run", "--detach", "sleep", "60")
        job = subprocess.check_output(command, env=env, text=True).strip()
        times["run --detach"].append(perf_counter() - start)
        times["run --dry-run"].append(_seconds(env, *_ALLOTTER, "run", "--dry-run", "true"))
        times["ps"].append(_seconds(env, *_ALLOTTER, "ps"))
        for name in ("logs", "cancel"):
            times[name].append(_seconds(env, *_ALLOTTER, name, job))
        times["wait"].append(_seconds(env, *_ALLOTTER, "wait"))
    return {name: 1000 * median(runs) for name, runs in times.items()}


async def _in_process(lab: Lab, rounds: int, room: int) -> float:
    async with allotter.open(lab.new_log()) as engine:
        await engine.add_node("box", {"vcore": room})
        return await _cycles(engine, rounds)


async def _over_socket(lab: Lab, rounds: int, room: int) -> float:
    with _daemon(lab, str(room)) as (_, env):
        async with allotter.connect(env["ALLOTTER_SOCKET"]) as client:
            return await _cycles(client, rounds)


async def _cycles(calls: allotter.Calls, rounds: int) -> float:
    async def holder() -> None:
        for _ in range(rounds):
            async with calls.lease({"vcore": 1}):
                pass

    async def everyone() -> None:
        await asyncio.gather(*(holder() for _ in range(_HOLDERS)))

    seconds = await timed(everyone())
    require("durable events", (await calls.position()).sequence, 3 * rounds * _HOLDERS)
    return seconds


@contextmanager
def _daemon(lab: Lab, cores: str) -> Iterator[tuple[subprocess.Popen[str], Environment]]:
    with TemporaryDirectory(dir="/tmp") as short:  # A socket's path has at most 107 bytes.
        env = os.environ | {
            "ALLOTTER_SOCKET": f"{short}/allotter",
            "XDG_STATE_HOME": str(lab.folder),
            "TS_SOCKET": f"{short}/tsp",
            "TMPDIR": str(lab.folder),
        }
        command = (*_ALLOTTER, "serve", "--log", str(lab.new_log()), "--cpu", cores)
        with subprocess.Popen(command, env=env, stderr=subprocess.PIPE, text=True) as daemon:
            try:
                require("daemons", any("Listening" in line for line in daemon.stderr or ()), 1)
                yield daemon, env
            finally:
                daemon.terminate()


def _seconds(env: Environment, *command: str) -> float:
    start = perf_counter()
    subprocess.run(command, env=env, check=True, stdout=subprocess.DEVNULL)
    return perf_counter() - start


def _spooled(env: Environment, jobs: int) -> float:
    _seconds(env, "tsp", "-S", _SLOTS)
    try:
        return sum(_seconds(env, "tsp", "true") for _ in range(jobs)) + _seconds(env, "tsp", "-w")
    finally:
        _seconds(env, "tsp", "-K")


def _idle_seconds(pid: int, duration: float) -> float:
    """By the CPU clock of the whole process: the 10 ms ticks in /proc would hide a wake-up."""
    clock = ctypes.c_int()
    require("CPU clocks", ctypes.CDLL(None).clock_getcpuclockid(pid, ctypes.byref(clock)) == 0, 1)
    sleep(1)  # Its start is over.
    before = clock_gettime(clock.value)
    sleep(duration)
    return clock_gettime(clock.value) - before
