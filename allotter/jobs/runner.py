"""`allotter run`: the process that waits for a job's room, runs its command, and reports.

It belongs to the job's user. The daemon only keeps the books, so a job outlives the daemon.
"""

import math
import os
import signal
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from allotter.errors import Error
from allotter.jobs.child import Child
from allotter.jobs.line import Line
from allotter.wording import printable

Job = dict[str, Any]

_ENDING = (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM)
_ALSO_PASSED_ON = (signal.SIGUSR1, signal.SIGUSR2, signal.SIGWINCH, signal.SIGTSTP, signal.SIGCONT)
_KILL_AGAIN_SECONDS = 1.0


class _Interrupted(Exception):
    def __init__(self, number: int) -> None:
        self.number = number


class Runner:
    def __init__(self, socket: str | None, id: str, request: Job, command: Sequence[str]) -> None:
        self._line, self._id, self._request, self._command = Line(socket), id, request, command
        self._signals, wake_end = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        signal.set_wakeup_fd(wake_end, warn_on_full_buffer=False)
        _catch(*_ENDING)
        self._is_watched = True  # By someone who reads what we say.
        self._said_away = False

    def run(self, once_submitted: Callable[[], None] | None = None) -> int:
        """The exit code. `once_submitted` is how a detached runner lets go of its caller."""
        try:
            job = self._submit(self._request["after"])
            if once_submitted is not None:
                once_submitted()
                self._is_watched = False
            job = self._wait_for_room(job)
            child = self._start(job) if job["status"] == "running" else None
        except _Interrupted as interrupt:
            self._end(reason=f"cancelled by {signal.Signals(interrupt.number).name}")
            return 128 + interrupt.number
        if child is None:
            job = self._end() or job
            self._say(f"did not run: {job['reason']}", always=True)
            return 1
        code = self._supervise(child, job["grace"])
        if self._end(exit_code=code) is None:
            self._report_later(child, code)
        return code

    def _submit(self, after: Sequence[str]) -> Job:
        return self._ask("submit_job", **{**self._request, "after": after})

    def _wait_for_room(self, job: Job) -> Job:
        if job["status"] != "waiting":
            return job
        allocated = self._line.send("await_job", id=self._id, until="allocated")
        if after := self._request["after"]:
            self._say(f"waits for {', '.join(after)} to succeed")
        awaited = {self._line.send("await_job", id=id, until="ended"): id for id in after}
        while awaited and not self._line.has_reply(allocated):
            self._pause()
            ended = [number for number in awaited if self._line.has_reply(number)]
            for number in ended:
                with suppress(Error):  # The daemon draws the consequence of any other end.
                    if self._line.result(number)["status"] == "succeeded":
                        del awaited[number]
            if ended:
                job = self._submit(list(awaited.values()))
        if self._is_watched and job["status"] == "waiting" and not awaited:
            why = self._reply(self._line.send("why", app=self._id, brief=True))
            if why["waiting"]:
                self._say(f"waits: {why['summary']}")
        job = self._reply(allocated)
        if job["status"] == "running":
            self._say("starts")
        return job

    def _start(self, job: Job) -> Child | None:
        signal.signal(signal.SIGCHLD, _note)
        child = Child(self._command, _environment(job))
        job = self._ask("start_job", leader=child.pid, started=child.process.started)
        if job["status"] != "running":
            return None
        _catch(*_ALSO_PASSED_ON)
        child.go()
        return child

    def _supervise(self, child: Child, grace: float) -> int:
        """Until the whole process group is gone."""
        stop = self._line.send("await_job", id=self._id, until="stop_requested")
        kill_at, said_more = math.inf, False
        while (code := child.exit_code()) is None or (
            survivor := child.process.open_survivor()
        ) is not None:
            if code is None:
                self._line.wait(self._signals, seconds=kill_at - time.monotonic())
            else:
                assert survivor is not None
                if not said_more and kill_at == math.inf:
                    said_more = True
                    self._say("holds its room until the processes that it left behind have ended")
                self._line.wait(self._signals, survivor, seconds=kill_at - time.monotonic())
                os.close(survivor)
            for number in self._caught():
                if number == signal.SIGCHLD:
                    child.follow_job_control()
                else:
                    child.send(number)
            if self._line.has_reply(stop) and self._must_stop(stop):
                child.send(signal.SIGTERM)
                child.send(signal.SIGCONT)
                kill_at = time.monotonic() + grace
            if time.monotonic() >= kill_at:
                child.send(signal.SIGKILL)
                kill_at = time.monotonic() + _KILL_AGAIN_SECONDS
        return code

    def _must_stop(self, number: int) -> bool:
        try:
            self._say(f"must stop: {self._line.result(number)['reason']}", always=True)
        except Error as error:  # A daemon with another log is no reason to lose the work.
            self._say(f"runs on, although the daemon says: {error}")
            return False
        return True

    def _end(self, **outcome: object) -> Job | None:
        """None if the daemon is away, or a signal says not to wait for it."""
        number = self._line.send("end_job", id=self._id, **outcome)
        if not self._line.is_up:
            self._line.wait(seconds=0)
        self._caught()
        while not self._line.has_reply(number):
            if not self._line.is_up or set(self._caught()).intersection(_ENDING):
                return None
            self._line.wait(self._signals)
        try:
            return self._reply(number)
        except Error as error:
            return {"reason": str(error)}

    def _report_later(self, child: Child, code: int) -> None:
        """A copy of us waits for the daemon within the job's group, which keeps the job alive."""
        if reporter := os.fork():
            with suppress(OSError):
                os.setpgid(reporter, child.pid)
            self._say("has ended; its exit code will be recorded when the daemon is back")
            return
        try:
            self._line.close()
            os.closerange(0, os.sysconf("SC_OPEN_MAX"))
            signal.set_wakeup_fd(-1)
            self._line.call("end_job", id=self._id, exit_code=code)
        finally:
            os._exit(0)

    def _ask(self, do: str, **fields: object) -> Job:
        return self._reply(self._line.send(do, id=self._id, **fields))

    def _reply(self, number: int) -> Job:
        while not self._line.has_reply(number):
            self._pause()
        job: Job = self._line.result(number)
        return job

    def _pause(self) -> None:
        self._line.wait(self._signals)
        for number in self._caught():
            if number in _ENDING:
                raise _Interrupted(number)
        if not self._line.is_up and not self._said_away:
            self._say("keeps its place while the daemon is away")
        self._said_away = not self._line.is_up

    def _caught(self) -> bytes:
        try:
            return os.read(self._signals, 4096)
        except BlockingIOError:
            return b""

    def _say(self, news: str, *, always: bool = False) -> None:
        """A detached job's output is left to its command, unless that is cut short."""
        if self._is_watched or always:
            with suppress(OSError):
                print(f"allotter: job {self._id} {printable(news)}", file=sys.stderr, flush=True)


def _environment(job: Job) -> dict[str, str]:
    gpus = job["devices"].get("gpu", ())
    return {
        "ALLOTTER_JOB": job["id"],
        "CUDA_VISIBLE_DEVICES": ",".join(gpus),
        **({"CUDA_DEVICE_ORDER": "PCI_BUS_ID"} if gpus else {}),  # As NVML counts them.
        "OMP_NUM_THREADS": str(max(1, job["resources"].get("vcore", 0) // 1000)),
    }


def _catch(*numbers: int) -> None:
    """What the caller ignores, as `nohup` does, stays ignored."""
    for number in numbers:
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, _note)


def _note(number: int, frame: object) -> None:
    """Python writes the number to the wake-up pipe."""
