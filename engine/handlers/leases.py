"""Leases. Each is a task, in an application that the engine keeps for its user's leases."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from operator import attrgetter
from typing import NamedTuple

from allotter import events
from allotter.engine import commands, lifecycle, placement
from allotter.engine.handlers import claims
from allotter.engine.handlers.apps import groups_of, submit_app
from allotter.engine.handlers.reads import Watch, ended_error
from allotter.engine.handlers.registry import handles
from allotter.engine.holding import LEASES_TAG, AcquireLease, ReleaseLease
from allotter.engine.journal import Journal, Sliced
from allotter.errors import Refused, TaskEnded, Unknown
from allotter.events.values import Ask, Submission
from allotter.projections.views import TaskInfo, task_info
from allotter.projections.work import App, Task

_HOLDER_TAG = "allotter.holder"
_NO_TIMEOUT = "876000h"  # The caller's own timeout bounds the wait.
_APPS_SEARCHED = 256
_terms = attrgetter(*set(AcquireLease.__struct_fields__) - {"id", "holder", "wait"})


class RecoverLeases(NamedTuple):
    """The first request after a restart. The leases of the engine's own process died with it."""


class ReleaseHolder(NamedTuple):
    holder: str


@dataclass(slots=True)
class _Placed:
    terms: object
    app: App
    ask: Ask
    sequence: int = -1  # It holds for as long as nothing but leases has changed the state.


@handles(AcquireLease)
def acquire_lease(journal: Journal, command: AcquireLease) -> Watch[list[TaskInfo]]:
    held = journal.leases.get(command.holder)
    tasks = held.get(command.id) if held else None
    if tasks is None:
        tasks = (_add_one if len(command.members) == 1 else _add_gang)(journal, command)
        journal.leases.setdefault(command.holder, {})[command.id] = tasks
    watched = tasks[0].id if len(tasks) == 1 else None
    return Watch(tasks[0].app.id, watched, partial(_granted, tasks, command.wait))


def _granted(tasks: list[Task], wait: bool) -> list[TaskInfo] | TaskEnded | None:
    waits = False
    for task in tasks:
        if task.status == "pending":
            waits = wait
        elif task.status != "running":
            return ended_error(task)
    return None if waits else list(map(task_info, tasks))


def _add_one(journal: Journal, command: AcquireLease) -> list[Task]:
    """Most leases are like the one before, so a run of them is parsed and placed once."""
    last, terms = journal.memos.last_lease, (journal.now, _terms(command))
    if not (last and last.sequence == journal.state.sequence and last.terms == terms):
        ask = claims.claim_ask(journal, command, command.members[0])
        app = _app_to_join(journal, command)
        if app is None or claims.why_never(app, [ask]):
            app = _new_app(journal, command, [ask], None)
        last = _Placed(terms, app, ask)
        journal.memos.last_lease = last if _is_shared(app) else None
    app = last.app
    if command.id in app.tasks:
        raise Refused(f"lease {command.id} is over: {app.tasks[command.id].reason or 'not yours'}")
    if app.state != "Running":
        lifecycle.move_app(journal, app, "ask", "a lease was asked for")
    task = _add(journal, app, command.id, last.ask, command.holder)
    last.sequence = journal.state.sequence
    return [task]


def _add_gang(journal: Journal, command: AcquireLease) -> list[Task]:
    members = command.members
    names = [str(members.index(member)) for member in members]
    asks = [claims.claim_ask(journal, command, members[int(name)], name) for name in names]
    groups = tuple(
        commands.TaskGroup(name, names.count(name), members[int(name)], None, command.constraints)
        for name in dict.fromkeys(names)
    )
    gang = commands.Gang(groups, "hard", _NO_TIMEOUT, priority=command.priority)
    app = _new_app(journal, command, asks, gang)
    return [
        _add(journal, app, f"{command.id}.{number}", ask, command.holder)
        for number, ask in enumerate(asks)
    ]


def _add(journal: Journal, app: App, id: str, ask: Ask, holder: str) -> Task:
    tags = {_HOLDER_TAG: holder} if holder else None
    journal.emit(events.TaskAdded(journal.now, "lease", app.id, id, ask, tags))
    return app.tasks[id]


def _new_app(
    journal: Journal, command: AcquireLease, asks: Sequence[Ask], gang: commands.Gang | None
) -> App:
    id = f"leases-{journal.state.sequence + 1}"
    while id in journal.state.apps:
        id += "+"
    placeholders = submit_app(journal, claims.submission(command, id, {LEASES_TAG: "true"}, gang))
    app = journal.state.apps[id]
    claims.reject_if_hopeless(journal, app, asks, "lease")
    if not isinstance(placeholders, bool):
        for _ in placeholders:
            pass
    return app


def _app_to_join(journal: Journal, command: AcquireLease) -> App | None:
    """The user's application in the leaf, unless the lease must have one to itself.

    Sharing makes a fair leaf fair between users. In a FIFO leaf it must pass nobody who waits.
    """
    submission = Submission(command.user, command.queue, command.partition, command.groups)
    try:
        partition = journal.state.partition(command.partition)
        groups = groups_of(journal, partition, submission)
        leaf = partition.queues.get(placement.choose(partition, submission, groups).path)
    except (Unknown, placement.NoQueue):
        return None
    if leaf is not None:
        for app in islice(reversed(leaf.apps), _APPS_SEARCHED):
            if app.submission.user == command.user and app.groups == groups and _is_shared(app):
                return app
            if leaf.policy.fifo and app.pending:
                break
    return None


def _is_shared(app: App) -> bool:
    """Under `maxapplications`, each lease counts as one."""
    for ceiling in app.ceilings:
        if ceiling.max_apps:
            return False
    return app.gang is None and LEASES_TAG in app.submission.tags


@handles(ReleaseLease)
def release_lease(journal: Journal, command: ReleaseLease) -> None:
    """One that was never acquired is no error: its holder may not know."""
    held = journal.leases.get(command.holder)
    if held and (tasks := held.pop(command.id, None)):
        last, before = journal.memos.last_lease, journal.state.sequence
        _release(journal, tasks, "released")
        if last and last.sequence == before and last.app.live:
            last.sequence = journal.state.sequence


@handles(ReleaseHolder)
def release_holder(journal: Journal, command: ReleaseHolder) -> Sliced[None]:
    for tasks in journal.leases.pop(command.holder, {}).values():
        _release(journal, tasks, "its holder's process has ended")
        yield True


def _release(journal: Journal, tasks: list[Task], cause: str) -> None:
    app = tasks[0].app
    if app.gang is not None:
        for placeholder in app.placeholders():
            lifecycle.discard(journal, placeholder, cause)
    for task in tasks:
        lifecycle.end(journal, task, task.reason or cause, by_owner=True)
    if app.gang is not None and not (app.pending or app.running):
        lifecycle.move_app(journal, app, "empty", cause)  # Its members may have ended long before.
    if app.state == "Completing" and not _is_shared(app):
        claims.complete(journal, app, cause)


@handles(RecoverLeases)
def recover_leases(journal: Journal, command: RecoverLeases) -> Sliced[None]:
    for app in journal.state.live_apps():
        if LEASES_TAG in app.submission.tags and (app.pending or app.running):
            for task in app.tasks.values():
                if task.live and not task.spec.placeholder:
                    held = journal.leases.setdefault((task.tags or {}).get(_HOLDER_TAG, ""), {})
                    held.setdefault(task.id.partition(".")[0], []).append(task)
    return release_holder(journal, ReleaseHolder(""))
