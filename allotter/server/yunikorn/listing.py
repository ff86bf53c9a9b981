"""Nodes and applications with their tasks, read in bounded turns of the engine."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Iterator, Sequence
from contextlib import suppress
from typing import Any, TypeVar

import allotter
from allotter.server import limits
from allotter.server.parts import parts_of, with_long_members_encoded
from allotter.server.replies import encode
from allotter.server.source import Source
from allotter.server.yunikorn.apps import ACTIVE, Work, app_entry, history_entry, wait_entry
from allotter.server.yunikorn.nodes import node_entry
from allotter.server.yunikorn.shapes import Entry

Owner = TypeVar("Owner", allotter.AppInfo, allotter.NodeInfo)

_TASKS_AT_ONCE = 1_000
_BYTES_AT_ONCE = 2**17
_COST_OF_A_CALL = 10  # In tasks.


async def as_array(
    source: Source, entries: AsyncIterator[list[Entry]]
) -> AsyncGenerator[bytes, None]:
    separator = b"["
    async with source.whole_lists:
        async for some in entries:
            if some:
                text = memoryview(encode(some))[1:-1]
                for start in range(0, len(text), _BYTES_AT_ONCE):
                    yield separator + text[start : start + _BYTES_AT_ONCE]
                    separator = b""
                separator = b","
    yield b"[]" if separator == b"[" else b"]"


async def node_entries(
    source: Source, nodes: Sequence[allotter.NodeInfo]
) -> AsyncIterator[list[Entry]]:
    async for group in _with_tasks(source, "node", nodes, [node.tasks for node in nodes]):
        yield [node_entry(node, tasks) for node, tasks in group]


class AppLister:
    """What takes a query for each item is given only for the first of a long list."""

    def __init__(self, source: Source, partition: str) -> None:
        self._source, self._partition = source, partition
        self._waits_left = limits.EXPLAINED_REQUESTS
        self._histories_left = limits.RESOURCE_HISTORIES

    async def entries(self, apps: Sequence[allotter.AppInfo]) -> AsyncIterator[list[Entry]]:
        sizes = [a.running + a.pending + sum(g.placeholders for g in a.task_groups) for a in apps]
        async for group in _with_tasks(self._source, "app", apps, sizes):
            yield [await self._entry(app, tasks) for app, tasks in group]

    async def _entry(self, app: allotter.AppInfo, tasks: list[allotter.TaskInfo]) -> Entry:
        """The first pending task of each size and priority has its reason."""
        work, explained = Work(), set[object]()
        async for some in parts_of(tasks):
            for task in some:
                wait = {}
                if self._waits_left and task.status == "pending" and not task.placeholder:
                    kind = (task.priority, *task.resources.items())
                    wait = {} if kind in explained else await self._wait(task)
                    explained.add(kind)
                work.add(task, wait)
        entry = app_entry(app, self._partition, work, await self._history(app))
        return await with_long_members_encoded(entry)

    async def _history(self, app: allotter.AppInfo) -> Entry | None:
        if app.state not in ACTIVE or not app.peak:
            return {}
        if self._histories_left:
            self._histories_left -= 1
            with suppress(allotter.Unknown, allotter.LogError):  # Its start may be in an archive.
                async with self._source.stories:
                    summary = await self._source.engine.summary(app.id, ended_only=True)
                return history_entry(app, summary)
        return None

    async def _wait(self, task: allotter.TaskInfo) -> Entry:
        self._waits_left -= 1
        with suppress(allotter.Unknown):
            async with self._source.turn:
                why = await self._source.engine.why(task.app, task.id, brief=True)
            return wait_entry(why, (await self._source.engine.position()).now)
        return {}


async def _with_tasks(
    source: Source, field: str, owners: Sequence[Owner], sizes: list[int]
) -> AsyncIterator[list[tuple[Owner, list[allotter.TaskInfo]]]]:
    """Small owners share a turn. A large one is read in parts."""
    statuses = ("running", "pending") if field == "app" else ("running",)

    async def live_tasks(index: int) -> list[allotter.TaskInfo]:
        tasks: list[allotter.TaskInfo] = []
        for status in statuses if sizes[index] else ():
            filters: dict[str, Any] = {
                field: owners[index].id,
                "status": status,
                "placeholders": True,
            }
            with suppress(allotter.Unknown):  # It has gone since it was listed.
                reader = source.reader if sizes[index] > _TASKS_AT_ONCE else source.engine
                tasks += await reader.tasks(**filters)
        return tasks

    for group in _groups(sizes):
        if sizes[group[0]] > _TASKS_AT_ONCE:
            found = [await live_tasks(group[0])]
        else:
            async with source.turn:
                found = await asyncio.gather(*map(live_tasks, group))
        yield [(owners[index], tasks) for index, tasks in zip(group, found, strict=True)]


def _groups(sizes: list[int]) -> Iterator[range]:
    start = load = 0
    for index, size in enumerate(sizes):
        if load and load + size > _TASKS_AT_ONCE:
            yield range(start, index)
            start, load = index, 0
        load += size + _COST_OF_A_CALL
    if load:
        yield range(start, len(sizes))
