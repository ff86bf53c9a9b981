"""What an event is about, and how to find those of one subject without decoding the others."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, repeat
from typing import Any, get_args

import msgspec

from allotter.events.batches import Batch, split_events
from allotter.events.types import AnyEvent, Configured, Event, Record, StopRequested

_encode = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(AnyEvent).decode
_MANY = 64
_OWN_TYPES = [
    _encode(kind.__struct_config__.tag)
    for kind in get_args(AnyEvent)
    if "app" in kind.__struct_fields__ and "task" not in kind.__struct_fields__
]


class Subject:
    """The parts that are given must all be named by an event."""

    def __init__(
        self,
        app: str | None,
        task: str | None,
        node: str | None,
        queue: str | None,
        with_tasks: bool,
    ) -> None:
        self._app, self._task, self._node, self._queue = app, task, node, queue
        self._any_task = with_tasks and task is None
        self._names = [_encode(name) for name in (task, node, app, queue) if name is not None]
        self._is_own = app is not None and task is None and not with_tasks
        if app is not None:
            self.key = f"a{app}" if self._any_task else f"w{app}/{task or ''}"
        elif task is None and (node, queue) != (None, None):
            self.key = f"q{queue}" if node is None else f"n{node}"
        else:
            raise TypeError("name an application, a task with its application, a node or a queue")

    def is_named_by(self, event: Event) -> bool:
        if type(event) is Configured and self._app is None and self._node is None:
            return self._queue in _listed_queues(event)
        if self._app is not None:
            owners = [(getattr(event, "app", None), getattr(event, "task", None))]
            if type(event) is StopRequested:
                owners.append((event.for_app, event.for_task))
            if not any(a == self._app and (self._any_task or t == self._task) for a, t in owners):
                return False
        return self._node in (None, getattr(event, "node", None)) and (
            self._queue in (None, getattr(event, "queue", None))
        )

    def records_in(self, batch: Batch) -> Iterator[Record]:
        encoded = batch.encoded()
        if not all(name in encoded for name in self._names):
            return
        pieces = split_events(encoded)
        ends = list(accumulate(map(len, pieces)))
        header = len(encoded) - ends[-1]
        places, clues = set(), self._names[:1]  # Each match holds one of these.
        if self._is_own and encoded.count(clues[0]) > _MANY:  # Most are of its tasks.
            clues = _OWN_TYPES
        for clue in clues:
            start = header
            while (found := encoded.find(clue, start)) >= 0:
                places.add(place := bisect_right(ends, found - header))
                start = header + ends[place]
        for place in sorted(places):
            if self.is_named_by(event := _decode(pieces[place])):
                yield Record(batch.first + place, event)


def keys_of(events: Sequence[Event]) -> list[str]:
    """The key of every subject that one of the events names."""

    def each(field: str) -> Iterable[Any]:
        return map(getattr, events, repeat(field), repeat(None))

    work = set(zip(each("app"), each("task"), strict=True))
    queues = set(each("queue"))
    for event in events:
        if type(event) is StopRequested:
            work.add((event.for_app, event.for_task))
        elif type(event) is Configured:
            queues.update(_listed_queues(event))
    work.discard((None, None))
    return [
        *[f"w{app}/{task or ''}" for app, task in work],
        *{f"a{app}" for app, _ in work},
        *[f"n{node}" for node in set(each("node")) - {None}],
        *[f"q{queue}" for queue in queues - {None}],
    ]


def _listed_queues(event: Configured) -> list[str]:
    return [queue.path for partition in event.config.partitions for queue in partition.queues]
