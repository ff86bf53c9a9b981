"""/api: every call of `allotter.vocabulary()` under its own name, batches, and the events."""

from collections.abc import AsyncGenerator
from contextlib import AbstractAsyncContextManager, nullcontext
from typing import Any
from urllib.parse import urlencode

import anyio
import msgspec
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

import allotter
from allotter.server import limits, openapi
from allotter.server.fields import is_paged, request_from, require_few_tasks, written_in_url
from allotter.server.guard import unauthorized
from allotter.server.parts import with_long_members_encoded
from allotter.server.replies import Failure, encode, json, read_body, whole_number
from allotter.server.source import Source
from allotter.server.streams import Stream, cancel_on_disconnect, next_record, written_events
from allotter.server.tokens import Token

_PULSE_SECONDS = 0.25


class Api:
    def __init__(self, source: Source, tokens: list[Token], read_only: bool) -> None:
        self._source, self._engine = source, source.engine
        self._callers = {
            each.token: self._engine.acting_as(each.user, each.groups, admin=each.admin)
            for each in tokens
        }
        self._is_read_only = read_only or not tokens
        self._replaying = anyio.Semaphore(limits.REPLAYS)
        self._lanes: dict[str, AbstractAsyncContextManager[object]] = {
            **dict.fromkeys(("usage", "plan", "would_start"), self._replaying),
            **dict.fromkeys(("history", "summary"), source.stories),
            "whatif": anyio.Semaphore(1),  # It can take minutes, so it blocks only its own kind.
            "await_task": nullcontext(),
        }
        self._words = allotter.vocabulary()

    def routes(self) -> list[Route]:
        return [
            Route("/api/execute", self.execute, methods=["POST"]),
            Route("/api/events", self.events),
            Route("/api/openapi.json", self.openapi),
            Route("/api/{name:path}", self.call, methods=["GET", "POST"]),
        ]

    async def openapi(self, request: Request) -> Response:
        return json(
            {**openapi.document(), "servers": [{"url": request.scope["app_prefix"] or "/"}]}
        )

    async def call(self, request: Request) -> Response:
        name = request.path_params["name"]
        word = self._words.get(name)
        if word is None:
            raise HTTPException(404, f"unknown call {name[:80]!r}; /api/openapi.json lists them")
        if not word.is_command:
            return await self._query(request, name)
        if request.method != "POST":
            raise HTTPException(405, f"{name} makes a change, so it takes POST", {"Allow": "POST"})
        caller = self._caller(request)
        fields = await _json_body(request, limits.COMMAND_BODY_BYTES)
        command = request_from(word.request, fields)
        require_few_tasks([fields], limits.NEW_TASKS)
        return json(await caller.call(command))

    async def execute(self, request: Request) -> Response:
        caller = self._caller(request)
        steps = await _json_body(request, limits.COMMAND_BODY_BYTES)
        if not isinstance(steps, list):
            raise allotter.Refused('expected a list of steps: [{"add_task": {...}}, ...]')
        if len(steps) > limits.BATCH_COMMANDS:
            raise HTTPException(413, f"a batch has at most {limits.BATCH_COMMANDS:,} commands")
        calls = (fields for step in steps if type(step) is dict for fields in step.values())
        require_few_tasks(calls, limits.NEW_TASKS)
        results = await caller.execute(steps, return_errors=True)
        return json(
            [Failure(type(r).__name__, str(r)) if isinstance(r, Exception) else r for r in results]
        )

    async def events(self, request: Request) -> Response:
        given = dict(request.query_params)
        after = given.pop("after", "0")
        follow = given.pop("follow", "true")
        if given or follow not in ("true", "false", "latest"):
            raise allotter.Refused("events takes `after`, and `follow` as true, false or latest")
        resumed = request.headers.get("last-event-id")
        field = "Last-Event-ID" if resumed else "after"
        start = whole_number(field, resumed or after)
        if start > (last := (await self._engine.position()).sequence):
            raise allotter.Refused(f"{field}: the log ends at event {last}, before {start}")
        # A part of the log that cannot be read is refused before the stream opens.
        if start < last and follow != "latest":
            await next_record(self._engine, start)
        chunks = self._latest(start) if follow == "latest" else self._all(start, follow == "true")
        streams = self._source.streams
        return Stream(streams, chunks, "text/event-stream", is_endless=follow != "false")

    async def _all(self, after: int, follow: bool) -> AsyncGenerator[bytes, None]:
        yield _messages([])
        streams = self._source.streams
        async for chunk in written_events(streams, self._engine, after, follow, _messages):
            yield chunk

    async def _latest(self, after: int) -> AsyncGenerator[bytes, None]:
        """Only the newest event, a few times a second: enough to know when to look again."""
        yield _messages([])
        while True:
            last = (await self._engine.position()).sequence
            record = await next_record(self._engine, max(after, last - 1))
            after = record.sequence if record else after
            yield _messages([record] if record else [])
            await anyio.sleep(_PULSE_SECONDS)

    def _caller(self, request: Request) -> allotter.Calls:
        token: Token | None = request.scope["token"]
        if self._is_read_only:
            raise HTTPException(403, "no tokens are configured for changes, so HTTP is read-only")
        if token is None:
            raise unauthorized("a change needs a token: send `Authorization: Bearer TOKEN`")
        return self._callers[token.token]

    async def _query(self, request: Request, name: str) -> Response:
        kind = self._words[name].request
        if request.method == "POST":
            fields = await _json_body(request, limits.QUERY_BODY_BYTES)
        else:
            fields = written_in_url(kind, request.query_params.multi_items())
        query: Any = request_from(kind, fields)
        require_few_tasks([fields], limits.REHEARSED_TASKS)
        if is_paged(kind):
            return await self._page(request, query, fields)
        if name == "observe" and not query.is_about_the_past:
            # It is as large as the state, so it is put to a copy and holds up no command.
            last = (await self._engine.position()).sequence
            query = msgspec.structs.replace(query, at_sequence=last)
        return json(await with_long_members_encoded(await self._ask(request, query)))

    async def _ask(self, request: Request, query: Any) -> Any:
        name = request.path_params["name"]
        is_past = getattr(query, "is_about_the_past", False)
        if lane := self._replaying if is_past else self._lanes.get(name):
            return await self._while_wanted(request, query, lane)
        async with self._source.turn if name == "why" else nullcontext():
            return await self._source.reader.call(query)

    async def _page(self, request: Request, query: Any, fields: dict[str, Any]) -> Response:
        size = limits.USUAL_PAGE if query.limit is None else query.limit
        if not 0 < size <= limits.LARGEST_PAGE:
            raise allotter.Refused(f"limit: a page has 1 to {limits.LARGEST_PAGE:,} items")
        items = await self._ask(request, msgspec.structs.replace(query, limit=size + 1))
        if len(items) <= size:
            return json(items)
        later = {**fields, "offset": query.offset + size, "limit": size}
        written = {k: v if type(v) is str else encode(v) for k, v in later.items() if v is not None}
        return json(items[:size], headers={"Link": f'<?{urlencode(written)}>; rel="next"'})

    async def _while_wanted(
        self, request: Request, query: Any, turn: AbstractAsyncContextManager[object]
    ) -> Any:
        """A call that may take long is given up once its caller has gone."""
        result: Any = allotter.Stopped("the server is stopping")
        token: Token | None = request.scope["token"]
        asker = self._callers[token.token] if token else self._engine
        with self._source.streams.slot() as slot:
            async with anyio.create_task_group() as group:
                group.start_soon(cancel_on_disconnect, request.receive, slot)
                try:
                    async with turn:
                        result = await asker.call(query)
                except allotter.Error as error:
                    result = error
                group.cancel_scope.cancel()
        if isinstance(result, allotter.Error):
            raise result
        return result


async def _json_body(request: Request, most: int) -> Any:
    if request.scope["query_string"]:
        raise allotter.Refused("a POST takes its fields in a JSON body, not in the URL")
    body = (await read_body(request, most)).removeprefix(b"\xef\xbb\xbf")
    try:
        return msgspec.json.decode(body) if body.strip() else {}
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise allotter.Refused(f"the body is not JSON in UTF-8: {error}") from None


def _messages(records: list[allotter.Record]) -> bytes:
    lines = (b"id: %d\ndata: %b\n\n" % (r.sequence, encode(r.as_dict())) for r in records)
    return b"".join(lines) or b":\n\n"
