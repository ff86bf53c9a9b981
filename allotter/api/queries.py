"""The calls that only read, the same on an engine and on a log that is opened to read."""

from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Awaitable, Iterable, Mapping, Sequence
from datetime import datetime
from inspect import iscoroutinefunction
from typing import Any, cast

import anyio.to_thread
from msgspec import structs

from allotter.config import ConfigSource, load_config, to_document
from allotter.config.model import Config
from allotter.engine import queries
from allotter.engine.commands import AddNode, Gang, Request
from allotter.engine.explaining.answers import Explanation
from allotter.engine.explaining.plans import Plan
from allotter.engine.handlers.reads import Position
from allotter.engine.validation import listed
from allotter.errors import Refused
from allotter.events import Record
from allotter.events.constraints import Constraints
from allotter.events.values import AppState, TaskStatus
from allotter.projections.census import PartitionCensus
from allotter.projections.comparison import Comparison
from allotter.projections.projection import Projection
from allotter.projections.story import Story
from allotter.projections.summary import AppSummary
from allotter.projections.usage import Grouping, Usage
from allotter.projections.views import AppInfo, NodeInfo, Observation, QueueInfo, TaskInfo
from allotter.resources import Quantities, nanoseconds


class Queries(ABC):
    """An id that names nothing raises `Unknown`."""

    @abstractmethod
    def call(self, request: Request) -> Awaitable[Any]:
        """Send one command or query object, and return its result. Every method goes through it."""

    @abstractmethod
    def events(self, after: int = 0, *, follow: bool = True) -> AsyncIterator[Record]:
        """Each event later than sequence number `after`: history, then with `follow` new ones."""

    async def task(self, app: str, id: str) -> TaskInfo:
        return cast(TaskInfo, await self.call(queries.GetTask(app, id)))

    async def app(self, id: str) -> AppInfo:
        return cast(AppInfo, await self.call(queries.GetApp(id)))

    async def node(self, id: str) -> NodeInfo:
        return cast(NodeInfo, await self.call(queries.GetNode(id)))

    async def queue(self, path: str, *, partition: str | None = None) -> QueueInfo:
        return cast(QueueInfo, await self.call(queries.GetQueue(path, partition)))

    async def tasks(
        self,
        app: str | None = None,
        *,
        status: TaskStatus | None = None,
        node: str | None = None,
        search: str | None = None,
        placeholders: bool = False,
        newest_first: bool = False,
        partition: str | None = None,
        offset: int = 0,
        limit: int | None = None,
    ) -> list[TaskInfo]:
        """Live and recently ended tasks, of one application or of all."""
        query = queries.ListTasks(
            app,
            status,
            node,
            search,
            placeholders,
            newest_first,
            partition,
            offset=offset,
            limit=limit,
        )
        return cast(list[TaskInfo], await self.call(query))

    async def apps(
        self,
        *,
        queue: str | None = None,
        state: AppState | None = None,
        partition: str | None = None,
        search: str | None = None,
        newest_first: bool = False,
        offset: int = 0,
        limit: int | None = None,
    ) -> list[AppInfo]:
        """Live and recently ended applications, in and below `queue` if one is given."""
        query = queries.ListApps(
            queue, state, partition, search, newest_first, offset=offset, limit=limit
        )
        return cast(list[AppInfo], await self.call(query))

    async def nodes(
        self,
        *,
        partition: str | None = None,
        search: str | None = None,
        offset: int = 0,
        limit: int | None = None,
    ) -> list[NodeInfo]:
        query = queries.ListNodes(partition, search, offset=offset, limit=limit)
        return cast(list[NodeInfo], await self.call(query))

    async def queues(
        self, *, partition: str | None = None, offset: int = 0, limit: int | None = None
    ) -> list[QueueInfo]:
        """The queues of every partition, each after its parent."""
        query = queries.ListQueues(partition, offset=offset, limit=limit)
        return cast(list[QueueInfo], await self.call(query))

    async def why(self, app: str, task: str | None = None, *, brief: bool = False) -> Explanation:
        """Why the task, or the application's first waiting one, waits, or why it has ended.

        A `brief` answer leaves out `holders`, `ahead` and `preemption`, and is cheap in bulk.
        """
        return cast(Explanation, await self.call(queries.Why(app, task, brief)))

    async def would_start(
        self,
        resources: Quantities,
        *,
        queue: str | None = None,
        user: str = "nobody",
        groups: Sequence[str] = (),
        tags: Mapping[str, str] | None = None,
        gang: Gang | Mapping[str, Any] | None = None,
        partition: str | None = None,
        priority: int = 0,
        task_group: str | None = None,
        required_node: str | None = None,
        may_preempt: bool = True,
        count: int | None = None,
        labels: Mapping[str, str] | None = None,
        constraints: Constraints | Mapping[str, Any] | None = None,
        brief: bool = False,
    ) -> Explanation:
        """Whether a new application with this task `starts` now, on which `node`, or why not.

        The arguments are those of `submit_app` (with its `tags`) and `add_task`. It writes nothing.
        """
        fields: Any = (
            resources, queue, user, groups, tags, gang, partition, priority, task_group,
            required_node, may_preempt, count, labels, constraints, brief,
        )  # fmt: skip
        return cast(Explanation, await self.call(queries.WouldStart(*fields)))

    async def plan(self, config: ConfigSource) -> Plan:
        """What `reconfigure` would do now, and until the preemption delays are over."""
        document = to_document(await anyio.to_thread.run_sync(load_config, config))
        return cast(Plan, await self.call(queries.PlanReload(document)))

    async def census(self, *, backlog: bool = False) -> list[PartitionCensus]:
        """Counts by partition and leaf queue. `backlog` adds the top priority and longest wait."""
        return cast(list[PartitionCensus], await self.call(queries.TakeCensus(backlog)))

    async def config(self) -> Config:
        """The configuration in force, with defaults and inheritance applied."""
        return cast(Config, await self.call(queries.GetConfig()))

    async def position(self) -> Position:
        """The sequence number of the last event, and the time."""
        return cast(Position, await self.call(queries.GetPosition()))

    async def observe(self) -> Observation:
        """The whole state in brief, as plain data: what `allotter status --json` prints."""
        return cast(Observation, await self.call(queries.Observe()))

    def at(self, *, time: int | datetime | None = None, sequence: int | None = None) -> "Queries":
        """The same queries, put to the state after the last event that is no later than these."""
        if time is None and sequence is None:
            raise Refused("at: give a time or a sequence number")
        return _Then(self, nanoseconds(time), sequence)

    async def history(
        self,
        app: str | None = None,
        task: str | None = None,
        *,
        node: str | None = None,
        queue: str | None = None,
        with_tasks: bool = True,
        after: int = 0,
        limit: int = 50,
        latest: bool = False,
    ) -> Story:
        """The story of one application, task, node or queue, oldest first.

        It holds the first `limit` events later than `after`, or with `latest` the last.
        """
        query = queries.GetHistory(app, task, node, queue, with_tasks, after, limit, latest)
        return cast(Story, await self.call(query))

    async def summary(self, app: str, *, ended_only: bool = False) -> AppSummary:
        """The resource-seconds that the application's latest run has used, lost and held.

        `ended_only` leaves out the allocations that it still has.
        """
        return cast(AppSummary, await self.call(queries.GetSummary(app, ended_only)))

    async def usage(
        self,
        by: Grouping = "queue",
        *,
        since: int | datetime | None = None,
        until: int | datetime | None = None,
        points: int = 0,
    ) -> Usage:
        """Resource-hours, waits and preemptions. `points` adds series of at most that length."""
        query = queries.GetUsage(by, nanoseconds(since), nanoseconds(until), points)
        return cast(Usage, await self.call(query))

    async def whatif(
        self,
        config: ConfigSource | None = None,
        *,
        add_nodes: Iterable[AddNode | Mapping[str, Any]] = (),
        remove_nodes: Iterable[str] = (),
        points: int = 0,
    ) -> Comparison:
        """Re-run the recorded arrivals and run times in memory, with changes from the start."""
        document = None
        if config is not None:
            document = to_document(await anyio.to_thread.run_sync(load_config, config))
        fields: Any = (document, listed(add_nodes), listed(remove_nodes), points)
        return cast(Comparison, await self.call(queries.WhatIf(*fields)))

    async def project(self, projection: Projection, after: int = 0, *, follow: bool = False) -> int:
        """Feed it each record later than `after`, and return the sequence number of the last.

        With `follow`, go on with new records until cancelled.
        """
        if iscoroutinefunction(projection.apply):
            raise Refused("project: apply must not be async; give an async handler to subscribe")
        async for record in self.events(after, follow=follow):
            projection.apply(record)
            after = record.sequence
        return after


class _Then(Queries):
    def __init__(self, source: Queries, time: int | None, sequence: int | None) -> None:
        self._source, self._time, self._sequence = source, time, sequence

    def call(self, request: Request) -> Awaitable[Any]:
        if not isinstance(request, queries.StateQuery):
            raise Refused(f"{request.__struct_config__.tag} cannot be put to a past state")
        then = structs.replace(request, at_time=self._time, at_sequence=self._sequence)
        return self._source.call(then)

    async def events(self, after: int = 0, *, follow: bool = True) -> AsyncIterator[Record]:
        last = (await self.position()).sequence
        async for record in self._source.events(after, follow=False):
            if record.sequence > last:
                return
            yield record
