"""Answers from the log: stories, usage and summaries."""

from collections.abc import AsyncIterator, Generator, Sequence
from time import time_ns

from allotter.engine import queries
from allotter.engine.handlers.registry import handles
from allotter.engine.pacing import Pace, paced
from allotter.engine.recovery import state_at
from allotter.errors import Refused, Unknown
from allotter.events import Event
from allotter.events.reader import LogReader
from allotter.projections.recap import recap
from allotter.projections.state import State
from allotter.projections.story import Story, StoryEntry, story_entry
from allotter.projections.summary import AppSummary, SummaryProjection
from allotter.projections.usage import Usage, UsageProjection
from allotter.wording import printable

_RUN_EVENTS = 256


async def runs_of_events(log: LogReader, after: int = 0) -> AsyncIterator[Sequence[Event]]:
    """Up to the present end. Each is short enough to be worked through at once."""
    pace = Pace()
    async for batch in log.batches(after, await log.end()):
        events = batch.events()
        for start in range(max(after + 1 - batch.first, 0), len(events), _RUN_EVENTS):
            yield events[start : start + _RUN_EVENTS]
            if pace.is_due():
                await pace.pause()


@handles(queries.GetHistory)
async def history(log: LogReader, query: queries.GetHistory) -> Story:
    subject, pace = _subject(query), Pace()
    queue = query.queue and query.queue.lower()
    entries: list[StoryEntry] = []
    is_cut = False
    async for record in log.mentions(
        query.app,
        query.task,
        query.node,
        queue,
        with_tasks=query.with_tasks,
        after=query.after,
        newest_first=query.latest,
    ):
        if is_cut := len(entries) == query.limit:
            break
        entries.append(story_entry(record, queue))
        if pace.is_due():
            await pace.pause()
    if not entries and not query.after:
        raise Unknown(printable(f"the log has no event about {subject}"))
    if query.latest:
        return Story(subject, entries[::-1], None, is_cut)
    return Story(subject, entries, entries[-1].sequence if is_cut else None)


def _subject(query: queries.GetHistory) -> str:
    named = {"application": query.app, "node": query.node, "queue": query.queue}
    given = [f"{kind} {name}" for kind, name in named.items() if name is not None]
    if len(given) != 1 or (query.task is not None and query.app is None):
        raise Refused("history: name one app, one task with its app, one node or one queue")
    return given[0] if query.task is None else f"task {query.app}/{query.task}"


@handles(queries.GetSummary)
async def summary(log: LogReader, query: queries.GetSummary) -> AppSummary:
    now, projection, pace = log.present(), SummaryProjection(query.app), Pace()
    async for record in log.mentions(query.app):
        projection.apply(record)
        if pace.is_due():
            await pace.pause()
    await paced(projection.wind_up(None if query.ended_only else max(now, await last_time(log))))
    return projection.result()


@handles(queries.GetUsage)
async def usage(log: LogReader, query: queries.GetUsage) -> Usage:
    if query.points and query.by == "app":
        raise Refused("usage: points: a series is kept by queue or by user, not by app")
    since, until = query.since, await _end_of_period(log, query.until)
    if since is not None and query.until is not None and since > query.until:
        raise Refused("usage: since is later than until")
    projection, after = UsageProjection(query.by, since, max(until, since or 0), query.points), 0
    if since:
        state = await state_at(log, at=since - 1)
        after = state.sequence
        await paced(_take_recap(projection, state))
        del state
    async for events in runs_of_events(log, after):
        projection.take_all(events)
        if events[-1].at > until:
            break
    return await paced(projection.wind_up(until))


def _take_recap(projection: UsageProjection, state: State) -> Generator[None, None, None]:
    for event in recap(state):
        projection.take_all((event,))
        yield


async def _end_of_period(log: LogReader, until: int | None) -> int:
    """By default the present of an engine, or the last event of a file. Never the future."""
    present = max(log.present(), await last_time(log))
    if until is None:
        return present
    return min(until, max(present, time_ns() if await log.clock_kind() == "real" else 0))


async def last_time(log: LogReader) -> int:
    end = await log.end()
    return max([batch.at async for batch in log.batches(max(end - 1, 0), end)], default=0)
