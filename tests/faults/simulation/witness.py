"""Reads each commit from the disk, and replays it from the first event with no snapshot."""

from support.decisions import check_allocation

from allotter import events
from allotter.events.batches import Batch
from allotter.projections.apply import replay
from allotter.projections.state import State


class Witness:
    def __init__(self):
        self.state = State()
        self.events = []
        self.added, self.ended = set(), set()
        self._tasks = {}  # Of each application, until it is removed or replaced.

    def read(self, connection):
        rows = connection.execute(
            "SELECT * FROM batches WHERE first > ? ORDER BY first", (len(self.events),)
        )
        for batch in map(Batch._make, rows.fetchall()):
            assert batch.is_intact()
            assert batch.first == len(self.events) + 1, "the log has a gap"
            for event in batch.events():
                self._see(event)

    def _see(self, event):
        state = self.state
        assert event.at >= state.now, "event times are out of order"
        if isinstance(event, events.AppMoved):
            assert state.apps[event.app].state != event.state, f"{event} happened twice"
        replay(state, [event])
        self.events.append(event)
        if isinstance(event, events.Allocated):
            check_allocation(state, event)
        elif isinstance(event, events.TaskAdded):
            self.added.add((event.app, event.task))
            self._tasks[event.app].add(event.task)
        elif isinstance(event, events.TaskEnded):
            self.ended.add((event.app, event.task))
        elif (isinstance(event, events.AppSubmitted) and not event.continues) or (
            isinstance(event, events.AppMoved) and event.state == "Removed"
        ):
            self._tasks[event.app] = set()

    def still_has(self, app, id):
        return id in self._tasks[app]

    def check_acknowledged(self, step):
        """From the outside: the command succeeded, so its effect is on the disk."""
        [(name, fields)] = step.items()
        if name == "add_task":
            id = f"{fields['id']}-{fields['count'] - 1}" if "count" in fields else fields["id"]
            assert (fields["app"], id) in self.added, f"{step} was answered before it was durable"
        elif name == "finish_task":
            task = (fields["app"], fields["id"])
            assert task in self.ended, f"{step} was answered before it was durable"
