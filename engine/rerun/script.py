"""What the outside world does, moment by moment, with the scheduler's part left out."""

from typing import Any, NamedTuple

from msgspec import Struct

from allotter.engine.commands import SubmitApp

RUN_TIME_TAG = "allotter.runtime"
"""A task's tag that says how long it takes, for when the log does not show its whole run."""


class Run(Struct, eq=False):
    """One submission of an application."""

    submit: SubmitApp
    name: str  # Its id in the play, which differs while an earlier run under that id goes on.
    is_rejected: bool = False  # In the recording, until it is played.
    expires_at: int = 0  # In the recording, once it is Completing.
    owed: int = 0
    awaits_removal: bool = False


class Job(Struct, eq=False, gc=False):
    """A task, what is known of its length, and how it fared in the recording and in the play."""

    run: Run
    id: str
    fields: tuple[Any, ...]  # Of `AddTask`, from `resources` to `constraints`.
    tags: dict[str, str] | None
    run_time: int | None = None  # None: it runs until the script ends it.
    is_owed: bool = False  # The play is not over until it has run.
    recorded_starts: tuple[int, ...] = ()
    recorded_node: str | None = None  # Of the first start.
    recorded_stops: tuple[int, ...] = ()
    requeues: int = 0  # Recorded runs that the script has seen to their requeue.
    first_start: int | None = None
    first_node: str | None = None
    started_at: int | None = None  # While it runs.
    ends_at: int | None = None

    @property
    def is_in_step(self) -> bool:
        """It runs since a recorded start, so the script's own steps apply to it."""
        return self.started_at in self.recorded_starts[self.requeues :]


class End(Struct, gc=False):
    """Here the job ended in the recording."""

    job: Job
    while_pending: bool


class Requeue(NamedTuple):
    job: Job


class Decline(NamedTuple):
    job: Job


class Cancel(NamedTuple):
    """Its user asks that it be stopped."""

    job: Job


class Report(NamedTuple):
    """The owner says where the job runs; without a node, that it has changed."""

    job: Job
    fields: tuple[Any, ...]
    node: str | None
    is_new: bool = False


class Remove(NamedTuple):
    run: Run


class Groups(NamedTuple):
    """What the operating system said of a user."""

    user: str
    groups: tuple[str, ...] | None


class Required(NamedTuple):
    """A command whose refusal ends the play. Others may well fail in a changed world."""

    command: object


class FireTimers(NamedTuple):
    pass


class Moment(Struct):
    """Timers fire, the steps run in order, and the scheduler makes a pass.

    A step is one of the above, a `Run` to submit, a `Job` to add, or a command as it stands.
    """

    at: int
    steps: list[object]
    late_since: int  # Deadlines from then on wait for this moment.
    paused: bool = False  # No timers and no pass.
    instant_stops: bool | None = None  # None: as before.


class Script(Struct):
    moments: list[Moment]
    jobs: list[Job]
    is_virtual: bool = True  # The kind of clock that it was recorded on.
    stop_delay: int = 0  # How long an owner takes over a stop that was not recorded.
    ends_with_pass: bool = True
