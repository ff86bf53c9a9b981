"""What happens when time passes. Deadlines follow from the state, so they survive a restart."""

from collections.abc import Iterator

from allotter.engine import lifecycle
from allotter.engine.handlers.queues import sweep
from allotter.engine.journal import Journal, Sliced
from allotter.engine.scheduling.preempting.over_quota import deadline
from allotter.projections.state import State
from allotter.resources import SECOND

SWEEP_INTERVAL = 10 * SECOND


def deadlines(state: State) -> Iterator[int | None]:
    yield state.gang_timeouts.earliest()
    yield state.completing.earliest()
    yield _next_sweep(state)
    for partition in state.partitions.values():
        yield from map(deadline, partition.over_quota)


def fire(journal: Journal) -> Sliced[None]:
    state, now = journal.state, journal.now
    while app := state.gang_timeouts.due(now):
        if app.gathering:
            assert app.gang is not None
            whole = app.gang.held + app.gang.missing
            cause = f"its gang timed out with {app.gang.held} of {whole} placeholders"
            yield from lifecycle.break_gang(journal, app, cause)
        else:
            for placeholder in app.placeholders():
                lifecycle.end(journal, placeholder, "no member came in time")
                yield False
        yield True
    while app := state.completing.due(now):
        cause = "no task came for 30 seconds"
        if app.gang is not None:
            yield from lifecycle.discard_all(journal, app.placeholders(), cause)
        lifecycle.move_app(journal, app, "expire", cause)
        yield True
    due = _next_sweep(state)
    if due is not None and (due <= now or now % SWEEP_INTERVAL == 0):
        sweep(journal)


def _next_sweep(state: State) -> int | None:
    for since in state.disposable.values():
        return (since // SWEEP_INTERVAL + 1) * SWEEP_INTERVAL
    return None
