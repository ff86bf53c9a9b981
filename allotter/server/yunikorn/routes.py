"""The routes below /ws/v1."""

import re
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable
from contextlib import suppress
from importlib.metadata import version
from urllib.parse import quote, unquote

import anyio
import anyio.to_thread
from starlette.convertors import PathConvertor, register_url_convertor
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, Response
from starlette.routing import Route

import allotter
from allotter.config import GROUP_NAME, QUEUE_NAME, USER_NAME, PartitionConfig, parse_config
from allotter.server import limits
from allotter.server.parts import parts_of, with_long_members_encoded
from allotter.server.replies import JSON, encode, json, read_body, whole_number
from allotter.server.source import Source
from allotter.server.streams import Stream, reading, written_events
from allotter.server.yunikorn import config, listing, usage
from allotter.server.yunikorn.apps import ACTIVE, STATES
from allotter.server.yunikorn.events import event_entry
from allotter.server.yunikorn.nodes import utilization_entry
from allotter.server.yunikorn.queues import partition_entry, queue_entries
from allotter.server.yunikorn.shapes import CLUSTER, Entry

_MOST_EVENTS = 10_000
_ACTIVE_STATUSES = (*(state.lower() for state in ACTIVE), "resuming")


class _AnyCharacters(PathConvertor):
    regex = "(?s:.*)"  # A name may hold a line break too.


register_url_convertor("any_characters", _AnyCharacters())


class YuniKorn:
    def __init__(self, source: Source) -> None:
        self._source, self._engine = source, source.reader
        self._validating = anyio.Lock()
        handlers: dict[str, Callable[..., Awaitable[object]]] = {
            "clusters": self.clusters,
            "config": self.config,
            "validate-conf": self.validate,
            "history/(?P<kind>apps|containers)": self.history,
            "partitions": self.partitions,
            "scheduler/healthcheck": self.health,
            "scheduler/node-utilizations": self.utilizations,
            "events/batch": self.event_batch,
            "events/stream": self.event_stream,
            "partition/{partition}/placementrules": self.rules,
            "partition/{partition}/queues": self.queue,
            "partition/{partition}/queue/{queue}": self.queue,
            "partition/{partition}/nodes": self.nodes,
            "partition/{partition}/node/{id}": self.node,
            "partition/{partition}/application/{id}": self.app,
            "partition/{partition}/queue/{queue}/application/{id}": self.app,
            "partition/{partition}/applications/{state}": self.apps,
            "partition/{partition}/queue/{queue}/applications": self.apps,
            "partition/{partition}/queue/{queue}/applications/{state}": self.apps,
            "partition/{partition}/usage/(?P<kind>user|group)s": self.usage,
            "partition/{partition}/usage/(?P<kind>user|group)/{name}": self.usage,
        }
        self._table = {
            re.compile(re.sub(r"{(\w+)}", r"(?P<\1>[^/]+)", pattern)): handler
            for pattern, handler in handlers.items()
        }

    def routes(self) -> list[Route]:
        methods = ["GET", "POST", "PUT", "PATCH", "DELETE"]
        return [Route("/ws/v1/{path:any_characters}", self._route, methods=methods)]

    async def _route(self, request: Request) -> Response:
        """Matches the path as it was sent, since a name may hold an escaped slash."""
        sent = request.scope.get("raw_path") or quote(request.scope["path"]).encode()
        before, _, path = sent.decode(errors="replace").partition("/ws/v1/")
        for pattern, handler in self._table.items():
            if match := pattern.fullmatch(path):
                allowed = ("POST",) if handler == self.validate else ("GET", "HEAD")
                if request.method not in allowed:
                    return PlainTextResponse(
                        "Method Not Allowed\n", 405, {"Allow": ", ".join(allowed)}
                    )
                answer = await handler(
                    request, **{k: unquote(v) for k, v in match.groupdict().items()}
                )
                return answer if isinstance(answer, Response) else json(answer)
            if pattern.fullmatch(path.removesuffix("/")):
                target = f"{before}/ws/v1/{path[:-1]}?{request.url.query}".removesuffix("?")
                return HTMLResponse(
                    "Moved Permanently\n", 301, {"Location": quote(target, "/%?&=")}
                )
        return PlainTextResponse("404 page not found\n", 404)

    async def clusters(self, request: Request) -> list[Entry]:
        build = {"buildDate": "", "buildVersion": version("allotter"), "rmId": CLUSTER}
        cluster = {"startTime": self._source.started_at, "rmBuildInformation": [build]}
        names = (partition.name for partition in (await self._engine.config()).partitions)
        return [{**cluster, "partition": name, "clusterName": "kubernetes"} for name in names]

    async def config(self, request: Request) -> object:
        current = await self._engine.config()
        if request.headers.get("accept") == "application/json":
            return await anyio.to_thread.run_sync(config.as_json, current)
        text = await anyio.to_thread.run_sync(config.as_yaml, current)
        return Response(text, media_type="application/x-yaml; charset=UTF-8")

    async def validate(self, request: Request) -> Entry:
        text = await read_body(request, limits.QUERY_BODY_BYTES)
        try:
            async with self._validating:
                await anyio.to_thread.run_sync(parse_config, text)
        except allotter.ConfigError as error:
            return {"allowed": False, "reason": str(error)}
        return {"allowed": True}

    async def history(self, request: Request, kind: str) -> list[Entry]:
        await self._engine.position()  # The meter takes its samples as a turn starts.
        samples = self._source.meter.samples
        if kind == "apps":
            return [{"timestamp": s.at, "totalApplications": str(s.running_apps)} for s in samples]
        return [{"timestamp": s.at, "totalContainers": str(s.allocations)} for s in samples]

    async def partitions(self, request: Request) -> list[Entry]:
        configs = {each.name: each for each in (await self._engine.config()).partitions}
        since = self._source.started_at
        return [partition_entry(c, configs.get(c.name), since) for c in await self._engine.census()]

    async def health(self, request: Request) -> Response:
        problem = self._source.engine.stopped
        check = {
            "Name": "Scheduling errors",
            "Succeeded": not problem,
            "Description": "Check that the engine runs: it stops at any failed write or error",
            "DiagnosisMessage": problem or "The engine is running",
        }
        return json({"Healthy": not problem, "HealthChecks": [check]}, 503 if problem else 200)

    async def utilizations(self, request: Request) -> list[Entry]:
        names = [census.name for census in await self._engine.census()]
        async with self._source.whole_lists:
            return [utilization_entry(n, await self._engine.nodes(partition=n)) for n in names]

    async def event_batch(self, request: Request) -> object:
        count = min(
            whole_number("count", request.query_params.get("count") or "10000"), _MOST_EVENTS
        )
        start = whole_number("start", request.query_params.get("start") or "0")
        if not count:
            raise HTTPException(400, "count: expected 1 or more")
        last = (await self._engine.position()).sequence
        events: list[allotter.Event] = []
        async with self._source.stories, reading(self._engine, start) as records:
            async for record in records:
                if record.sequence > min(last, start + count):
                    break
                events.append(record.event)
        found = [event_entry(event) async for some in parts_of(events) for event in some]
        bounds = {"LowestID": 0, "HighestID": last - 1}
        batch = {"InstanceUUID": self._source.instance, **bounds, "EventRecords": found or None}
        return await with_long_members_encoded(batch)

    async def event_stream(self, request: Request) -> Response:
        count = whole_number("count", request.query_params.get("count") or "0")
        after = max(0, (await self._engine.position()).sequence - count)

        streams = self._source.streams

        def write(page: list[allotter.Record]) -> bytes:
            return b"".join(encode(event_entry(record.event)) + b"\n" for record in page)

        async def lines() -> AsyncGenerator[bytes, None]:
            yield encode({"InstanceUUID": self._source.instance}) + b"\n"
            async for chunk in written_events(streams, self._engine, after, True, write):
                yield chunk

        return Stream(streams, lines(), JSON, is_endless=True)

    async def rules(self, request: Request, partition: str) -> list[Entry]:
        return config.rule_entries((await self._partition(partition)).rules)

    async def queue(self, request: Request, partition: str, queue: str | None = None) -> Entry:
        path = await self._path(partition, queue) or "root"
        async with self._source.whole_lists:
            queues = await self._engine.queues(partition=partition)
            [census] = (c for c in await self._engine.census(backlog=True) if c.name == partition)
            entry = (await anyio.to_thread.run_sync(queue_entries, queues, census)).get(path)
        if entry is None:
            raise _not_found("Queue")
        if queue is None:
            entry["partition"] = partition
        elif "subtree" not in request.query_params:
            entry.pop("children", None)
        return entry

    async def nodes(self, request: Request, partition: str) -> Response:
        await self._partition(partition)

        async def entries() -> AsyncIterator[list[Entry]]:
            async for nodes in parts_of(await self._engine.nodes(partition=partition)):
                async for some in listing.node_entries(self._source, nodes):
                    yield some

        return self._array(entries())

    async def node(self, request: Request, partition: str, id: str) -> Entry:
        await self._partition(partition)
        with suppress(allotter.Refused):
            if (node := await self._engine.node(id)).partition == partition:
                return (await anext(listing.node_entries(self._source, [node])))[0]
        raise _not_found("Node")

    async def app(
        self, request: Request, partition: str, id: str, queue: str | None = None
    ) -> Entry:
        path = await self._path(partition, queue)
        with suppress(allotter.Refused):
            app = await self._engine.app(id)
            if app.state in ACTIVE and app.partition == partition and path in (None, app.queue):
                return (await anext(listing.AppLister(self._source, partition).entries([app])))[0]
        raise _not_found("Application")

    async def apps(
        self, request: Request, partition: str, queue: str | None = None, state: str | None = None
    ) -> Response:
        path = await self._path(partition, queue)
        allowed = ["active"] if path else list(STATES)
        kind = (state or "active").lower()
        if kind not in allowed:
            raise HTTPException(400, f"the state must be one of: {', '.join(allowed)}")
        states = STATES[kind]
        if (
            state
            and kind == "active"
            and (status := request.query_params.get("status", "").lower())
        ):
            if status not in _ACTIVE_STATUSES:
                raise HTTPException(
                    400, f"the status must be one of: {', '.join(_ACTIVE_STATUSES)}"
                )
            states = (status.title(),)

        async def entries() -> AsyncIterator[list[Entry]]:
            lister = listing.AppLister(self._source, partition)
            async for apps in parts_of(await self._engine.apps(partition=partition, queue=path)):
                wanted = [app for app in apps if app.state in states and path in (None, app.queue)]
                async for some in lister.entries(wanted):
                    yield some

        return self._array(entries())

    async def usage(
        self, request: Request, partition: str, kind: str, name: str | None = None
    ) -> object:
        """Of all partitions, whichever is named, as in YuniKorn."""
        pattern = USER_NAME if kind == "user" else GROUP_NAME
        if name is not None and not pattern.fullmatch(name):
            raise HTTPException(400, f"Invalid {kind} name")
        partitions = (await self._engine.config()).partitions
        ordered = sorted(partitions, key=lambda each: each.name == partition)
        bounds = {queue.path: queue.limits for each in ordered for queue in each.queues}
        tracker = usage.Tracker(kind, name, bounds)

        async def track() -> None:
            async for apps in parts_of(await self._engine.apps()):
                tracker.add(apps)

        async def entries() -> AsyncIterator[list[Entry]]:
            await track()
            async for names in parts_of(list(tracker.owners)):
                yield list(map(tracker.take_entry, names))

        if name is None:
            return self._array(entries())
        async with self._source.whole_lists:
            await track()
        if name not in tracker.owners:
            raise _not_found(kind.title())
        return tracker.take_entry(name)

    def _array(self, entries: AsyncIterator[list[Entry]]) -> Response:
        chunks = listing.as_array(self._source, entries)
        return Stream(self._source.streams, chunks, JSON, is_endless=False)

    async def _partition(self, name: str) -> PartitionConfig:
        for partition in (await self._engine.config()).partitions:
            if partition.name == name:
                return partition
        raise _not_found("Partition")

    async def _path(self, partition: str, queue: str | None) -> str | None:
        await self._partition(partition)
        if queue is None:
            return None
        if not all(map(QUEUE_NAME.fullmatch, queue.split("."))):
            raise HTTPException(400, "a queue name is 1 to 64 letters, digits or _ : # / @ -")
        try:
            return (await self._engine.queue(queue, partition=partition)).path
        except allotter.Refused:
            raise _not_found("Queue") from None


def _not_found(what: str) -> HTTPException:
    return HTTPException(404, f"{what} not found")
