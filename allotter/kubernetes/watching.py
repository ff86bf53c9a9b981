"""Keeps a store up to date: a list, then watches, through every way in which they break."""

from typing import Any, Generic

import aiohttp
import anyio
import msgspec

from allotter.kubernetes.client import ApiError, ApiServer, Status
from allotter.kubernetes.cluster import Kind, Store
from allotter.kubernetes.objects import Object
from allotter.logs import logger

_PAGE = 1_000
_WATCH_SECONDS = 60  # The server then ends the watch, so a silent connection is a dead one.
_WATCH_TIMEOUT = aiohttp.ClientTimeout(sock_connect=5, sock_read=_WATCH_SECONDS + 15)
_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 0.2, 3.0
_GONE = 410


class _ListMetadata(msgspec.Struct, rename={"version": "resourceVersion", "more": "continue"}):
    version: str
    more: str = ""


class _Page(msgspec.Struct, Generic[Kind]):
    metadata: _ListMetadata
    items: list[Kind] | None = None


class _Change(msgspec.Struct):
    type: str
    object: msgspec.Raw  # A bookmark or an error is no valid object of the kind.


_decode_change = msgspec.json.Decoder(_Change).decode


class Watch(Generic[Kind]):
    def __init__(self, server: ApiServer, store: Store[Kind]) -> None:
        self._server, self._store = server, store
        self._query = {"fieldSelector": store.fields} if store.fields else {}
        self._decode = msgspec.json.Decoder(store.kind).decode
        page: Any = _Page
        self._decode_page = msgspec.json.Decoder(page[store.kind]).decode
        self._version = ""

    async def list(self) -> None:
        objects: list[Kind] = []
        query = {**self._query, "limit": str(_PAGE)}
        while True:
            page = self._decode_page(
                await self._server.request("GET", self._store.url, None, query)
            )
            objects += page.items or ()
            if not page.metadata.more:
                break
            query["continue"] = page.metadata.more
        self._store.replace(objects)
        self._version = page.metadata.version
        self._store.is_current = True

    async def follow(self) -> None:
        """Runs until cancelled."""
        pause, is_failing = _FIRST_PAUSE_SECONDS, False
        while True:
            began = anyio.current_time()
            try:
                if not self._version:
                    await self.list()
                await self._watch()
                pause, is_failing = _FIRST_PAUSE_SECONDS, False
            except ApiError as error:
                # Only a list says when we have caught up with what happened meanwhile.
                self._version = ""
                self._store.is_current = False
                if error.status != _GONE and not is_failing:
                    logger.warning("Watching {} failed, and is retried: {}", self._store.url, error)
                    is_failing = True
                pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)
            await anyio.sleep_until(began + pause)  # After a long watch, the next starts at once.

    async def _watch(self) -> None:
        query = self._query | {
            "watch": "true",
            "allowWatchBookmarks": "true",
            "resourceVersion": self._version,
            "timeoutSeconds": str(_WATCH_SECONDS),
        }
        async with self._server.stream(
            "GET", self._store.url, None, query, _WATCH_TIMEOUT
        ) as reply:
            unfinished = b""
            async for chunk in reply.content.iter_any():
                *lines, unfinished = (unfinished + chunk).split(b"\n")
                for line in filter(None, lines):
                    self._take(_decode_change(line))

    def _take(self, change: _Change) -> None:
        if change.type == "ERROR":
            status = msgspec.json.decode(change.object, type=Status)
            raise ApiError(status.code, status.message)
        if change.type == "BOOKMARK":
            self._version = msgspec.json.decode(
                change.object, type=Object
            ).metadata.resource_version
            return
        object = self._decode(change.object)
        self._version = object.metadata.resource_version
        if change.type == "DELETED":
            self._store.delete(object.key)
        else:
            self._store.put(object)
