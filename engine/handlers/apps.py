"""Commands about applications."""

from msgspec import structs

from allotter import events
from allotter.config import USER_NAME
from allotter.engine import commands, lifecycle, placement
from allotter.engine.handlers.asks import gang_plan
from allotter.engine.handlers.registry import handles, require_repeat
from allotter.engine.journal import GroupsLookup, Journal, Sliced
from allotter.errors import Refused, Rejected, Unknown
from allotter.events.values import GangPlan, Submission
from allotter.logs import logger
from allotter.projections.cluster import Partition
from allotter.projections.work import App


@handles(commands.SubmitApp)
def submit_app(journal: Journal, command: commands.SubmitApp) -> bool | Sliced[bool]:
    if "/" in command.id:
        raise Refused(f"id: {command.id!r} holds a slash, which parts an application from its task")
    submission = submission_of(journal, command)
    known = journal.state.apps.get(command.id)
    if known is not None and known.live:
        require_repeat(f"application {known.id!r}", known.submission, submission)
        return False
    try:
        app = _begin_run(journal, command.id, submission, continues=False)
    except placement.NoQueue as reason:
        raise _reject(journal, command.id, submission, str(reason)) from None
    return _add_placeholders(journal, app, submission.gang) if submission.gang else True


def submission_of(journal: Journal, command: commands.SubmitApp) -> Submission:
    return Submission(
        command.user,
        command.queue,
        command.partition,
        command.groups,
        {key.lower(): value for key, value in command.tags.items()} if command.tags else {},
        gang_plan(journal, command.gang) if command.gang else None,
    )


def begin_new_run(journal: Journal, completed: App) -> App:
    """A task has come for a completed application, which is placed afresh and has no gang."""
    submission = structs.replace(completed.submission, gang=None)
    try:
        return _begin_run(journal, completed.id, submission, continues=True)
    except placement.NoQueue as reason:
        raise Refused(
            f"application {completed.id!r} has completed, and cannot run again: {reason}"
        ) from None


def place(journal: Journal, submission: Submission) -> tuple[tuple[str, ...], placement.Placement]:
    """Its groups and its queue, or `NoQueue`. Nothing changes."""
    try:
        partition = journal.state.partition(submission.partition)
    except Unknown as unknown:
        raise placement.NoQueue(unknown) from None
    groups = groups_of(journal, partition, submission)
    chosen = placement.choose(partition, submission, groups)
    if chosen.quota is not None:
        journal.state.kinds.require_room((*chosen.quota.max, *chosen.quota.guaranteed))
    return groups, chosen


def _begin_run(journal: Journal, id: str, submission: Submission, continues: bool) -> App:
    groups, chosen = place(journal, submission)
    placement.prepare(journal, chosen)
    journal.emit(
        events.AppSubmitted(
            journal.now,
            chosen.cause,
            id,
            submission,
            groups,
            chosen.partition.name,
            chosen.path,
            continues,
        )
    )
    return journal.state.apps[id]


def groups_of(journal: Journal, partition: Partition, submission: Submission) -> tuple[str, ...]:
    user = submission.user
    if submission.groups:
        if not USER_NAME.fullmatch(user) and not placement.is_forced(submission):
            raise placement.NoQueue(f"{user!r} is not a valid user name")
        return submission.groups
    if partition.config.resolver is None:
        return (user,)
    until, groups = journal.memos.os_groups.get(user, (-1, None))
    if until < journal.now:
        raise GroupsLookup(user)
    if groups is None and not placement.is_forced(submission):
        raise placement.NoQueue(f"the operating system knows no user {user!r}")
    return groups or ("nogroup",)


def _reject(journal: Journal, id: str, submission: Submission, reason: str) -> Rejected:
    journal.emit(
        events.AppSubmitted(
            journal.now, "submit_app", id, submission, submission.groups, None, None
        )
    )
    lifecycle.move_app(journal, journal.state.apps[id], "reject", reason)
    if not journal.is_rehearsal:
        logger.error("Application {!r} was rejected: {}", id, reason)
    return Rejected(f"application {id!r} was rejected: {reason}")


def _add_placeholders(journal: Journal, app: App, plan: GangPlan) -> Sliced[bool]:
    lifecycle.move_app(journal, app, "ask", "its gang asked for room")
    for group in plan.groups:
        ask = journal.state.spec(group.ask).ask
        for number in range(group.members):
            id = f"placeholder:{ask.task_group}:{number}"
            journal.emit(events.TaskAdded(journal.now, "gang", app.id, id, ask))
            yield False
    return True


@handles(commands.RemoveApp)
def remove_app(journal: Journal, command: commands.RemoveApp) -> Sliced[None]:
    app = journal.state.app(command.id)
    yield from lifecycle.discard_all(
        journal, list(app.tasks.values()), "its application was removed"
    )
    lifecycle.move_app(journal, app, "remove", "remove_app")
