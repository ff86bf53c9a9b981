"""Makes what a large log does rarely happen all the time."""

from contextlib import ExitStack
from unittest.mock import patch

_LOW = {
    "allotter.limits.REMEMBERED_ENDS": 12,
    "allotter.limits.QUEUED_CALLS": 4,
    "allotter.engine.dispatcher._MOST_STAGED_BATCHES": 2,
    "allotter.events.writer.BATCH_EVENTS": 7,
    "allotter.engine.upkeep.SNAPSHOT_EVERY": 60,
    "allotter.engine.upkeep.FEW_EVENTS": 20,
    "allotter.events.snapshots.PART_BYTES": 1_500,
    "allotter.events.snapshots.KEPT_EVERY": 150,
    "allotter.events.snapshots._BYTES_PER_EVENT": 1_000,
    "allotter.engine.pacing.SLICE_SECONDS": 0.0005,
    "allotter.events.index.SPAN": 4,
    "allotter.events.index.SPANS": 16,
    "allotter.events.index.SEGMENT": 64,
    "allotter.events.compaction._EVENTS_AT_ONCE": 50,
}


def lowered_thresholds():
    stack = ExitStack()
    for name, value in _LOW.items():
        stack.enter_context(patch(name, value))
    return stack
