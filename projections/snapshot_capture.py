"""Holds the state as of one moment while it goes on, by copying just before each change."""

from collections import deque
from collections.abc import Callable, Generator, Sequence
from typing import Any

from allotter.events import AppEvent, Configured, Event, ForeignSet, TaskEvent
from allotter.projections.deadlines import Deadlines
from allotter.projections.snapshot_shapes import SHAPES
from allotter.projections.state import State
from allotter.projections.vectors import Kinds
from allotter.projections.work import Gang, Task

Image = Sequence[Any]
"""An object's field values, or a dict's keys and its values."""

_IMAGE: dict[type, Callable[[Any], Image]] = {
    dict: lambda thing: (list(thing), list(thing.values())),
    **{kind: shape.values for kind, shape in SHAPES.items()},
}
_PARTS = frozenset((dict, Gang, Kinds, Deadlines))  # These change along with their owner.
_LISTS = frozenset((list, deque))


class Capture:
    """Run `begin` before the next event, and call `before` ahead of every event from then on."""

    def __init__(self, state: State) -> None:
        self.state, self.sequence, self.at = state, state.sequence, state.now
        self.size = 0  # Objects and dicts that have been read.
        self._images: dict[int, Image] = {}
        self._originals: list[object] = []  # Kept alive, so that no id is used again.

    def begin(self) -> Generator[None, None, None]:
        """Copy all but nodes, applications and tasks, which are too many to make commands wait."""
        state = self.state
        self._keep(state)
        for partition in state.partitions.values():
            yield
            self._keep(partition)
            for queue in partition.queues.values():
                for ceiling in (queue, *queue.allowances.values()):
                    self._keep(ceiling)
                    yield

    def before(self, event: Event) -> None:
        """An event changes what it names, and the node of that. It may push the oldest work out."""
        state, images = self.state, self._images
        if (node := state.nodes.get(getattr(event, "node", None) or "")) is not None:
            self._keep(node)
        if isinstance(event, AppEvent):
            if (app := state.apps.get(event.app)) is not None:
                if id(app) not in images:
                    self._keep(app)
                task = app.tasks.get(event.task) if isinstance(event, TaskEvent) else None
                if task is not None and task.node is not None:
                    self._keep(task.node)
                if task is not None and task.rank <= self.sequence and id(task) not in images:
                    images[id(task)] = _IMAGE[Task](task)
                    self._originals.append(task)
            if state.ended and type(oldest := state.ended[0]) is Task:
                self._keep(oldest.app.tasks)
        elif type(event) is ForeignSet and event.foreign in state.foreign:
            self._keep(state.foreign[event.foreign].node)
        elif type(event) is Configured:
            for app in state.apps.values():
                if app.live:
                    self._keep(app)

    def images(self, alike: Sequence[Any]) -> list[Image]:
        self.size += len(alike)
        take = _IMAGE[type(alike[0])]
        if self._images.keys().isdisjoint(map(id, alike)):
            return list(map(take, alike))
        kept = map(self._images.get, map(id, alike))
        return [image or take(thing) for image, thing in zip(kept, alike, strict=True)]

    def release(self) -> Generator[None, None, None]:
        """Free the copies, which would take too long all at once."""
        while self._images:
            self._images.popitem()
            self._originals.pop()
            yield

    def _keep(self, thing: Any) -> None:
        if id(thing) in self._images:
            return
        image = _IMAGE[type(thing)](thing)
        if type(thing) is dict:
            parts = image[1] if thing and type(image[1][0]) in _PARTS else ()
        else:
            parts = image = [part.copy() if type(part) in _LISTS else part for part in image]
        self._images[id(thing)] = image
        self._originals.append(thing)
        for part in parts:
            if type(part) in _PARTS:
                self._keep(part)
