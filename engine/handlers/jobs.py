"""Jobs. Each is an application under the job's id, with one task once it may ask for room."""

from contextlib import suppress
from functools import partial

import msgspec

from allotter import events
from allotter.engine import holding, lifecycle
from allotter.engine.handlers import claims
from allotter.engine.handlers.apps import submit_app
from allotter.engine.handlers.reads import Watch
from allotter.engine.handlers.registry import handles
from allotter.engine.holding import JOB_TAG, JobInfo, JobStatus
from allotter.engine.journal import Journal, Sliced
from allotter.engine.recall import known_app, known_task
from allotter.errors import Forbidden, Refused, Unknown
from allotter.events.values import Devices
from allotter.processes import Process
from allotter.projections.work import App
from allotter.resources import SECOND, Amounts, parse_duration

TASK = "job"
_TERMS_TAG = "allotter.terms"
_LEADER_TAG, _DEVICES_TAG, _EXIT_TAG = "allotter.leader", "allotter.devices", "allotter.exit_code"
_STAGES: dict[str, int] = {"waiting": 0, "running": 1, "stopping": 2}
_ENDED = 3
_AWAITED = {"now": 0, "allocated": 1, "stop_requested": 2, "ended": _ENDED}


class _Terms(msgspec.Struct):
    resources: Amounts = {}
    after: tuple[str, ...] = ()
    grace: float = 0


def _find(journal: Journal, id: str) -> App:
    """From the log, if it ended long ago."""
    with suppress(Unknown):
        app = known_app(journal, id)
        if JOB_TAG in app.submission.tags:
            if app.state == "Completed" and TASK not in app.tasks:
                return msgspec.structs.replace(app, tasks={TASK: known_task(journal, id, TASK)})
            return app
    raise Unknown(f"unknown job {id!r}")


@handles(holding.SubmitJob)
def submit_job(journal: Journal, command: holding.SubmitJob) -> Watch[JobInfo]:
    state = journal.state
    if not command.holder:
        raise Refused("a job is submitted by the process that runs it, over the daemon's socket")
    ask = claims.claim_ask(journal, command, command.resources)
    if command.id in state.apps:
        app = _own_job(journal, command.id, command.holder)
    else:
        for id in command.after:
            _find(journal, id)
        try:
            terms = _Terms(ask.resources, command.after, parse_duration(command.grace) / SECOND)
        except Refused as refusal:
            raise Refused(f"grace: {refusal}") from None
        tags = {JOB_TAG: command.holder, _TERMS_TAG: msgspec.json.encode(terms).decode()}
        submit_app(journal, claims.submission(command, command.id, tags))
        app = state.apps[command.id]
        claims.reject_if_hopeless(journal, app, [ask], "job")
    if app.state == "New" and _follow_dependencies(journal, app, command.after):
        lifecycle.move_app(journal, app, "ask", "the job asked for room")
        journal.emit(events.TaskAdded(journal.now, "job", app.id, TASK, ask))
    return Watch(app.id, None, partial(job_info, app))


def _follow_dependencies(journal: Journal, app: App, after: tuple[str, ...]) -> bool:
    """Whether all have succeeded. If one has not and never will, the job is cancelled."""
    succeeded = True
    for id in after:
        try:
            other = job_info(_find(journal, id))
        except Unknown:
            _finish(journal, app, f"cancelled: job {id}, which it was to follow, was removed")
            return False
        if other.status in _STAGES:
            succeeded = False
        elif other.status != "succeeded":
            how = "failed" if other.status == "failed" else f"was {other.status}"
            code = f" with exit code {other.exit_code}" if other.exit_code else ""
            _finish(journal, app, f"cancelled: job {id}, which it was to follow, {how}{code}")
            return False
    return succeeded


@handles(holding.StartJob)
def start_job(journal: Journal, command: holding.StartJob) -> Watch[JobInfo]:
    """Record the command's process group, which holds the room from now on."""
    app = _own_job(journal, command.id, command.holder)
    job = job_info(app)
    if job.status == "running" and job.leader is None:
        leader = Process.parse(job.runner)._replace(pid=command.leader, started=command.started)
        devices = msgspec.json.encode(job.devices).decode()  # To be shown after its end too.
        _tag(journal, app, "the command starts", {_LEADER_TAG: str(leader), _DEVICES_TAG: devices})
    return Watch(app.id, None, partial(job_info, app))


@handles(holding.EndJob)
def end_job(journal: Journal, command: holding.EndJob) -> JobInfo:
    app = _find(journal, command.id)
    job, reason = job_info(app), command.reason
    # By user and not by process, since its runner may leave this to a copy of itself.
    if not command.holder or Process.parse(command.holder).uid != Process.parse(job.runner).uid:
        raise Forbidden(f"job {job.id} is run by another user")
    if job.status in _STAGES:
        if command.exit_code is not None and job.status != "waiting":
            _tag(journal, app, "the command ended", {_EXIT_TAG: str(command.exit_code)})
            reason = reason or f"exit code {command.exit_code}"
        _finish(journal, app, job.reason or reason or "withdrawn")
    return job_info(app)


@handles(holding.CancelJob)
def cancel_job(journal: Journal, command: holding.CancelJob) -> JobInfo:
    """A job that runs keeps its room until its processes are gone."""
    app = _find(journal, command.id)
    status = job_info(app).status
    if status == "waiting":
        _finish(journal, app, command.reason)
    elif status == "running":
        lifecycle.request_stop(journal, app.tasks[TASK], command.reason, "ended")
    return job_info(app)


@handles(holding.AwaitJob)
def await_job(journal: Journal, query: holding.AwaitJob) -> Watch[JobInfo]:
    def answer() -> JobInfo | None:
        job = job_info(app)
        return job if _STAGES.get(job.status, _ENDED) >= _AWAITED[query.until] else None

    app = _find(journal, query.id)
    return Watch(app.id, None, answer)


@handles(holding.ListJobs)
def list_jobs(journal: Journal, query: holding.ListJobs) -> Sliced[list[JobInfo]]:
    jobs = []
    for app in journal.state.apps.values() if query.ended else journal.state.live_apps():
        if JOB_TAG in app.submission.tags:
            job = job_info(app)
            if query.ended or job.status in _STAGES:
                jobs.append(job)
        yield True
    return sorted(jobs, key=lambda job: job.submitted_at)


def job_info(app: App) -> JobInfo:
    task, terms = app.tasks.get(TASK), _terms(app)
    tags = (task and task.tags) or {}
    exit_code = int(tags[_EXIT_TAG]) if tags.get(_EXIT_TAG, "").isdecimal() else None
    reason = task.reason if task else app.reason
    status: JobStatus
    if task is None or task.status == "pending":
        status = "waiting" if app.live else "cancelled"
    elif task.status == "running":
        status = "stopping" if task.allocation == "stopping" else "running"
    elif task.status == "preempted":
        status = "preempted"
    elif (reason or "").startswith("cancelled"):
        status = "cancelled"
    else:
        status = "succeeded" if exit_code == 0 else "failed"
    return JobInfo(
        id=app.id,
        status="failed" if app.state == "Rejected" else status,
        user=app.submission.user,
        queue=app.path,
        resources=terms.resources,
        devices=(task and task.devices)
        or msgspec.json.decode(tags.get(_DEVICES_TAG, "{}"), type=Devices),
        after=terms.after,
        exit_code=exit_code,
        reason=reason,
        submitted_at=app.submitted_at,
        since=(task and task.since) or app.since,
        grace=terms.grace,
        runner=app.submission.tags[JOB_TAG],
        leader=tags.get(_LEADER_TAG),
    )


def _terms(app: App) -> _Terms:
    return msgspec.json.decode(app.submission.tags.get(_TERMS_TAG, "{}"), type=_Terms)


def _own_job(journal: Journal, id: str, holder: str) -> App:
    app = _find(journal, id)
    if app.submission.tags[JOB_TAG] != holder:
        raise Refused(f"job {id} is run by another process")
    return app


def _tag(journal: Journal, app: App, cause: str, tags: dict[str, str]) -> None:
    journal.emit(events.TaskTagged(journal.now, cause, app.id, TASK, tags))


def _finish(journal: Journal, app: App, reason: str) -> None:
    if task := app.tasks.get(TASK):
        lifecycle.end(journal, task, reason, by_owner=True)
        claims.complete(journal, app, reason)
    else:
        lifecycle.move_app(journal, app, "fail", reason)
        lifecycle.move_app(journal, app, "empty", reason)
