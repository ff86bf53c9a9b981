"""Each feature through each interface: one call on a crowded cluster, and on a small one."""

import asyncio
import json
import os
import sys
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from http.client import HTTPConnection
from itertools import count
from pathlib import Path
from statistics import median
from time import perf_counter
from typing import Any, NamedTuple

import allotter
from allotter.commands import BARE_FIELDS, COMMANDS
from allotter.config import to_document
from bench.http_api import TOKEN, crowd, daemon
from bench.lab import Lab, require, timed
from bench.rows import Row

_RUNS = 7  # Of each call. One that changes nothing stops sooner, once it has taken its time.
_MILLISECONDS_EACH = 400
_FIRST_NUMBERS = count(0, _RUNS)


class Call(NamedTuple):
    """One feature. It is timed through each interface for which it has a form."""

    name: str = ""  # As a method, a step of `execute`, and below /api.
    fields: dict[str, Any] = {}  # noqa: RUF012
    words: str = ""  # Its command line, with `LOG` or `[LOG]` as in the manual.
    method: Callable[[Any], Awaitable[object]] | None = None  # Where Python has another form.
    url: str = ""  # Where HTTP has.


class Scene(NamedTuple):
    """The log once it was filled."""

    log: Path
    end: int
    now: int
    config: dict[str, Any]


def features(scene: Scene, n: int) -> dict[str, Call]:
    """In the order of their runs. Each run has a new `n`, so no command repeats an earlier one."""
    log, end, now, _ = scene
    node, app, gang = {"id": f"new-{n}"}, {"id": f"new-{n}"}, {"id": f"gang-{n}"}
    gpu, queue, page = {"gpu": 1}, {"queue": "root.new"}, {"limit": 100}
    task, foreign = {"app": f"new-{n}", "id": "t"}, {"id": f"pod-{n}"}
    members = {"task_groups": [{"name": "all", "min_member": 4, "min_resource": gpu}]}
    config, file = _changed(scene.config, n), _config_file(log)
    extra = {"id": "extra", "capacity": {"vcore": 16, "memory": "64Gi"}}
    past, recent = end - n % 50 - 1, end - 100
    copy = log.with_suffix(f".copy-{n}")
    # fmt: off
    return {
        "add_node": Call("add_node", {**node, "capacity": {"gpu": 2}}),
        "resize_node": Call("resize_node", {**node, "capacity": {"gpu": 4}}),
        "update_node": Call("update_node", {**node, "labels": {"zone": "b"}}),
        "drain_node": Call("drain_node", node),
        "undrain_node": Call("undrain_node", node),
        "set_foreign": Call("set_foreign", {**foreign, "node": node["id"], "resources": gpu}),
        "remove_foreign": Call("remove_foreign", foreign),
        "submit_app": Call("submit_app", app | queue),
        "set_quota": Call("set_quota", {**queue, "max_apps": 1_000 + n}),
        "add_task": Call("add_task", {**task, "resources": gpu}),
        "allocated": Call("await_task", {**task, "until": "allocated"},
            method=lambda e: e.allocated(**task)),
        "requeue_task": Call("requeue_task", task),
        "finish_task": Call("finish_task", task),
        "submit_app, a gang of 4": Call("submit_app", {**gang, **queue, "gang": members}),
        "add_task, its members": Call("add_task",
            {"app": gang["id"], "id": "m", "resources": gpu, "task_group": "all", "count": 4}),
        "remove_app": Call("remove_app", gang),
        "remove_node": Call("remove_node", node),
        "lease": Call(method=lambda e: _hold(e.lease(gpu))),
        "lease_gang": Call(method=lambda e: _hold(e.lease_gang([gpu] * 4))),
        "reconfigure": Call("reconfigure", {"document": config},
            method=lambda e: e.reconfigure(config)),
        "task": Call("task", {"app": "app-0", "id": "t-1"}),
        "app": Call("app", {"id": "app-0"}),
        "node": Call("node", {"id": "node-0"}),
        "queue": Call("queue", {"path": "root"}),
        "tasks, a page": Call("tasks", page),
        "tasks, a search": Call("tasks", {"search": "no-such-task"}),
        "apps, a page": Call("apps", page),
        "nodes, a page": Call("nodes", page),
        "queues, a page": Call("queues", page),
        "census": Call("census", {"backlog": True}),
        "config": Call("config"),
        "observe": Call("observe", {}, "status [LOG] --json"),
        "status": Call(words="status [LOG]"),
        "ps": Call(words="ps"),
        "why": Call("why", {"app": "app-0", "task": "waits"}, "why [LOG] app-0/waits"),
        "would_start": Call("would_start", {"resources": {"vcore": 1}, **queue}),
        "plan": Call("plan", {"document": scene.config}, f"config plan [LOG] {file}",
            lambda e: e.plan(scene.config)),
        "history": Call("history", {"app": "app-0", "task": "t-1"}, "history [LOG] app-0/t-1"),
        "summary": Call("summary", {"app": "app-0"}),
        "usage": Call("usage", {}, "usage [LOG]"),
        "usage of the latest events": Call("usage", {"since": now}),
        "a past state": Call("census", {"at_sequence": past}, f"status [LOG] --at {past}",
            lambda e: e.at(sequence=past).census()),
        "the latest events": Call(words=f"events [LOG] --after {recent}",
            method=lambda e: _drain(e.events(recent, follow=False)),
            url=f"/api/events?after={recent}&follow=false"),
        "an application's events": Call(words="events [LOG] --app app-0"),
        "whatif": Call("whatif", {"add_nodes": [extra]},
            "whatif [LOG] --add-node extra:vcore=16,memory=64Gi"),
        "metrics": Call(url="/metrics"),
        "/ws/v1 queues": Call(url="/ws/v1/partition/default/queues"),
        "/ws/v1 nodes": Call(url="/ws/v1/partition/default/nodes"),
        "verify": Call(words="verify LOG", method=lambda e: _on_file(e, allotter.verify, log)),
        "backup": Call(words=f"backup LOG {copy}",
            method=lambda e: _on_file(e, allotter.backup, log, copy)),
    }
    # fmt: on


Door = Callable[[Call], Awaitable[object] | None]
"""Gives the call, yet to be awaited, or None if this interface does not offer it."""


async def measure(lab: Lab) -> AsyncIterator[Row]:
    small, large = await _times(replace(lab, size=lab.size / 1_000)), await _times(lab)
    for feature, doors in large.items():
        for door, figure in doors.items():
            yield Row(f"{feature}: {door}", figure, "ms", small[feature][door], "100 tasks")


async def _times(lab: Lab) -> dict[str, dict[str, float]]:
    """The median milliseconds, by feature and interface."""
    times: dict[str, dict[str, float]] = {}

    async def through(name: str, door: Door) -> None:
        first = next(_FIRST_NUMBERS)
        tables = [features(scene, n) for n in range(first, first + _RUNS)]
        for feature in tables[0]:
            doors = times.setdefault(feature, {})
            if runs := await _runs(door, (table[feature] for table in tables)):
                doors[name] = median(runs)

    log = lab.new_log()
    async with allotter.open(log) as engine:
        await crowd(lab, engine)
        await engine.add_task("app-0", "waits", {"vcore": 16})
        filled = await engine.position()
        scene = Scene(log, filled.sequence, filled.now, to_document(await engine.config()))
    _config_file(log).write_text(json.dumps(scene.config))
    async with allotter.open(log) as engine:
        await through("Python", partial(_python, engine))
        await through("execute", partial(_execute, engine))
    async with daemon(lab, log) as (client, port, socket):
        await through("socket", partial(_python, client))
        with closing(HTTPConnection("127.0.0.1", port)) as connection:
            await through("HTTP", partial(_http, connection))
        await through("command line on a log", partial(_command_line, log, None))
        await through("command line to a daemon", partial(_command_line, None, socket))
    times["compact"] = await _compactions(lab, log)
    return times


async def _compactions(lab: Lab, log: Path) -> dict[str, float]:
    """Once each, on a copy: it needs the log to itself, and leaves nothing to do again."""
    call = Call(words="compact LOG --before now")
    doors: dict[str, Callable[[Path], Any]] = {
        "Python": lambda copy: allotter.compact(copy, before=datetime.now(UTC)),
        "command line on a log": lambda copy: _command_line(copy, None, call),
    }
    times = {}
    for name, door in doors.items():
        await allotter.backup(log, copy := lab.new_log())
        times[name] = 1000 * await timed(door(copy))
    return times


async def _runs(door: Door, calls: Iterable[Call]) -> list[float]:
    runs: list[float] = []
    for call in calls:
        start = perf_counter()
        if (sent := door(call)) is None:
            break
        await sent
        runs.append(1000 * (perf_counter() - start))
        if call.name not in COMMANDS and sum(runs) > _MILLISECONDS_EACH:
            break
    return runs


def _python(engine: allotter.Calls, call: Call) -> Awaitable[object] | None:
    if call.method is not None:
        return call.method(engine)
    return getattr(engine, call.name)(**call.fields) if call.name else None


def _execute(engine: allotter.Calls, call: Call) -> Awaitable[object] | None:
    if call.name not in COMMANDS:
        return None
    bare = BARE_FIELDS.get(call.name)
    return engine.execute([{call.name: call.fields[bare] if bare else call.fields}])


def _http(connection: HTTPConnection, call: Call) -> Awaitable[object] | None:
    async def send() -> None:
        request = ("GET", call.url) if call.url else ("POST", f"/api/{call.name}", body)
        connection.request(*request, headers={"Authorization": f"Bearer {TOKEN}"})
        response = connection.getresponse()
        answer = response.read()
        require(f"answers to {request[1]} ({answer[:200]!r})", response.status == 200, 1)

    body = json.dumps(call.fields)
    return send() if call.name or call.url else None


def _command_line(log: Path | None, socket: Path | None, call: Call) -> Awaitable[object] | None:
    async def run() -> None:
        given = (log if word.strip("[]") == "LOG" else word for word in words)
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-m", "allotter", *filter(None, given)),
            stdout=asyncio.subprocess.DEVNULL,
            env=os.environ | {"ALLOTTER_SOCKET": str(socket or os.devnull)},
        )
        require(f"runs of {call.words}", await process.wait() == 0, 1)

    words = call.words.split()
    is_offered = "[LOG]" in words or (words and ("LOG" in words) == (log is not None))
    return run() if is_offered else None


def _changed(config: dict[str, Any], n: int) -> dict[str, Any]:
    [partition] = config["partitions"]
    [root] = partition["queues"]
    return {"partitions": [{**partition, "queues": [{**root, "maxapplications": 10**6 + n}]}]}


def _config_file(log: Path) -> Path:
    return log.with_suffix(".json")


def _on_file(engine: allotter.Calls, work: Callable[..., Any], *paths: Path) -> Any:
    return work(*paths) if isinstance(engine, allotter.Engine) else None


async def _hold(lease: Any) -> None:
    async with lease:
        pass


async def _drain(records: AsyncIterator[allotter.Record]) -> None:
    require("events", len([record async for record in records]), 1)
