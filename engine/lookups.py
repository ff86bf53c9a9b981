"""Fetches the outside facts that handlers ask for, so that the core itself does no I/O."""

import grp
import os
import pwd

import anyio.to_thread
from msgspec import structs

from allotter import events
from allotter.engine.journal import GroupsLookup, Journal, Lookup, WorkLookup
from allotter.errors import LogError
from allotter.events.reader import LogReader
from allotter.projections.apply_apps import KEPT_MOVES
from allotter.projections.apply_tasks import REPLACES_PLACEHOLDER
from allotter.projections.vectors import Kinds
from allotter.projections.work import LIVE_APP_STATES, App, Spec, Task
from allotter.resources import SECOND

_KEEP_GROUPS = 300 * SECOND
_KEEP_FAILURE = 30 * SECOND
_MOST_USERS = 100_000
_MOST_RECALLED = 1_024


async def resolve(journal: Journal, lookup: Lookup, log: LogReader) -> None:
    """For a `WorkLookup`, the log must hold every event that has been applied."""
    if isinstance(lookup, WorkLookup):
        await _recall(journal, lookup, log)
    else:
        assert isinstance(lookup, GroupsLookup)
        await _resolve_groups(journal, lookup)


async def _recall(journal: Journal, lookup: WorkLookup, log: LogReader) -> None:
    state, memos, id = journal.state, journal.memos, lookup.app
    if memos.recalled_at != state.sequence or len(memos.recalled) >= _MOST_RECALLED:
        memos.recalled, memos.recalled_at = {}, state.sequence
    found: App | Task | LogError | None
    try:
        if lookup.task is None:
            found = await _ended_app(log, id, state.sequence)
        else:
            app = state.apps.get(id) or await _ended_app(log, id, state.sequence)
            found = app and await _ended_task(log, app, lookup.task, state.sequence)
    except LogError as error:  # Only this caller needs the old events.
        found = error
    memos.recalled[id, lookup.task] = found


async def _ended_app(log: LogReader, id: str, until: int) -> App | None:
    moves: list[events.AppMoved] = []  # Latest first.
    async for record in log.mentions(id, with_tasks=False, until=until, newest_first=True):
        event = record.event
        if isinstance(event, events.AppMoved) and len(moves) < KEPT_MOVES:
            if not moves and (event.state == "Removed" or event.state in LIVE_APP_STATES):
                return None
            moves.append(event)
        elif moves and isinstance(event, events.AppSubmitted):
            end = moves[0]
            return App(
                *(id, event.submission, event.groups, record.sequence, event.at, end.at),
                *(event.partition, event.queue, {}, end.state),
                reason=end.cause,
                moves=tuple((move.at, move.state) for move in reversed(moves)),
            )
    return None


async def _ended_task(log: LogReader, app: App, id: str, until: int) -> Task | None:
    end, ask, tags = None, None, dict[str, str]()
    async for record in log.mentions(app.id, id, until=until, newest_first=True):
        event = record.event
        if end is None and isinstance(event, events.TaskEnded):
            end = event
        elif isinstance(event, events.Allocated) and event.cause == REPLACES_PLACEHOLDER:
            app = structs.replace(app, successors={id: ""})
        elif isinstance(event, events.TaskTagged):
            tags = {**event.tags, **tags}
        elif isinstance(event, events.TaskResized):
            ask = ask or event.ask
        elif end is not None and isinstance(event, events.TaskAdded):
            if event.ask.placeholder or await _was_replaced(log, app, record.sequence):
                return None
            return Task(
                *(app, id, Spec(ask or event.ask, Kinds()), record.sequence, event.at),
                *({**(event.tags or {}), **tags}, end.status, "released"),
                since=end.at,
                reason=end.cause,
                ends_as=end.status,
            )
    return None


async def _was_replaced(log: LogReader, app: App, since: int) -> bool:
    """A new application of the same id has none of the old one's tasks, and a new run has all."""
    async for record in log.mentions(app.id, with_tasks=False, after=since, until=app.rank):
        if isinstance(record.event, events.AppSubmitted) and not record.event.continues:
            return True
    return False


async def _resolve_groups(journal: Journal, lookup: GroupsLookup) -> None:
    groups = await anyio.to_thread.run_sync(_os_groups, lookup.user)
    if len(journal.memos.os_groups) >= _MOST_USERS:
        journal.memos.os_groups.clear()
    until = journal.now + (_KEEP_GROUPS if groups else _KEEP_FAILURE)
    journal.memos.os_groups[lookup.user] = (until, groups)


def _os_groups(user: str) -> tuple[str, ...] | None:
    try:
        return group_names(user, pwd.getpwnam(user).pw_gid)
    except (KeyError, ValueError, OSError):
        return None


def group_names(user: str, primary: int) -> tuple[str, ...]:
    return tuple(map(_group_name, os.getgrouplist(user, primary)))


def _group_name(id: int) -> str:
    try:
        return grp.getgrgid(id).gr_name
    except KeyError:
        return str(id)
