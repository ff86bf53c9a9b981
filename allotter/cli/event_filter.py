"""Which events `allotter events` prints."""

from collections.abc import AsyncIterator, Sequence
from contextlib import suppress
from typing import Any, get_args

from allotter import Queries, events
from allotter.cli.terminal import complain
from allotter.errors import Refused, Unknown
from allotter.events import Event, Record
from allotter.wording import shown, suggestion

EVENT_TYPES: dict[str, type[Event]] = {
    kind.__struct_config__.tag: kind for kind in get_args(events.AnyEvent)
}
_LONG_STRETCH = 2_048  # Events.


class EventFilter:
    def __init__(
        self,
        types: Sequence[str] = (),
        app: str | None = None,
        task: str | None = None,
        node: str | None = None,
        queue: str | None = None,
        after: int = 0,
    ) -> None:
        self._types = {kind for name in types for kind in _types_named(name)}
        self._app, self._task, self._node, self._after = app, task, node, after
        self._queue = queue and queue.lower()
        self._tasks_on_node: set[tuple[str, str]] = set()
        self._apps_in_queue: set[str] = set()

    async def read(self, source: Queries, follow: bool) -> AsyncIterator[Record]:
        """A name that the log lacks is an error, unless it may yet come."""
        try:
            if not self._after:  # Whoever polls with it expects nothing, most of the time.
                await self._require_names(source)
        except Unknown as unknown:
            if not follow:
                raise
            complain(f"warning: {unknown} so far")
        has_met_task = self._task is None or self._after > 0
        async for record in self._candidates(source, follow):
            has_met_task = has_met_task or self._concerns_task(record.event)
            if self._passes(record):
                yield record
        if not has_met_task:
            owner = "" if self._app is None else f" of application {shown(self._app)}"
            raise Unknown(f"the log has no event about task {shown(self._task or '')}{owner}")

    async def _require_names(self, source: Queries) -> None:
        named: dict[str, Any] = {"app": self._app, "node": self._node, "queue": self._queue}
        for kind, name in named.items():
            if name is not None:
                await source.history(**{kind: name}, limit=1)

    async def _candidates(self, source: Queries, follow: bool) -> AsyncIterator[Record]:
        """The index skips the long stretches that do not name the application."""
        # Some events name no node or queue themselves, so those filters must see the earlier ones.
        after = self._after if self._node is None and self._queue is None else 0
        while self._app is not None and (named_at := await self._next_mention(source, after)):
            async for record in source.events(named_at - 1, follow=False):
                yield record
                after = record.sequence
                if getattr(record.event, "app", None) == self._app:
                    named_at = after
                elif after - named_at > _LONG_STRETCH:
                    break
        if self._app is None or follow:
            async for record in source.events(after, follow=follow):
                yield record

    async def _next_mention(self, source: Queries, after: int) -> int | None:
        with suppress(Unknown):
            for entry in (await source.history(self._app, after=after, limit=1)).entries:
                return entry.sequence
        return None

    def _passes(self, record: Record) -> bool:
        event = record.event
        on_node = self._node is None or self._concerns_node(event)
        in_queue = self._queue is None or self._concerns_queue(event, f"{self._queue}.")
        return (
            on_node
            and in_queue
            and record.sequence > self._after
            and (not self._types or type(event) in self._types)
            and (self._app is None or getattr(event, "app", None) == self._app)
            and (self._task is None or self._concerns_task(event))
        )

    def _concerns_task(self, event: Event) -> bool:
        if not isinstance(event, events.TaskEvent):
            return False
        return self._task in (event.task, f"{event.app}/{event.task}")

    def _concerns_node(self, event: Event) -> bool:
        names_node = getattr(event, "node", None) == self._node
        if not isinstance(event, events.TaskEvent):
            return names_node
        task = event.app, event.task
        was_on_node = task in self._tasks_on_node
        if isinstance(event, events.Allocated) and names_node:
            self._tasks_on_node.add(task)
        elif isinstance(event, events.TaskEnded | events.AllocationReturned):
            self._tasks_on_node.discard(task)
        return names_node or was_on_node

    def _concerns_queue(self, event: Event, prefix: str) -> bool:
        names_queue = f"{getattr(event, 'queue', None) or ''}.".startswith(prefix)
        if isinstance(event, events.AppSubmitted):
            (self._apps_in_queue.add if names_queue else self._apps_in_queue.discard)(event.app)
        return names_queue or getattr(event, "app", None) in self._apps_in_queue


def _types_named(name: str) -> list[type[Event]]:
    """`task.ended` is one type, and `task` is all that start so."""
    kinds = [kind for tag, kind in EVENT_TYPES.items() if name in (tag, tag.partition(".")[0])]
    if not kinds:
        raise Refused(f"--type: unknown event type {shown(name)}; {suggestion(name, EVENT_TYPES)}")
    return kinds
