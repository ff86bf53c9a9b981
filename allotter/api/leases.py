"""Room that is held for the length of an `async with` block."""

from __future__ import annotations

import asyncio
import os
from collections.abc import Callable, Coroutine, Mapping, Sequence
from datetime import timedelta
from typing import TYPE_CHECKING, Any, Generic, TypedDict, TypeVar, cast

import anyio
import msgspec

from allotter.api.ownership import outlast
from allotter.engine.holding import AcquireLease, ReleaseLease
from allotter.errors import Error, Preempted, Refused, Stopped, TimedOut
from allotter.events.constraints import Constraints
from allotter.projections.views import TaskInfo
from allotter.resources import LONGEST_DURATION, SECOND, Quantities, parse_duration

if TYPE_CHECKING:
    from allotter.api.calls import Calls

Held = TypeVar("Held")
Seconds = float | timedelta | str
"""A number of seconds, a `timedelta`, or a duration such as `"5m"`."""
_MOST_SECONDS = LONGEST_DURATION // SECOND


class Terms(TypedDict, total=False):
    """As in `submit_app` and `add_task`, except that `preemptible` is False unless given."""

    queue: str | None
    user: str
    groups: Sequence[str]
    partition: str | None
    priority: int
    preemptible: bool
    constraints: Constraints | Mapping[str, Any] | None


class Lease:
    """Room on `node`, with the ids of its `devices`. In queries it is task `id` of `app`."""

    __slots__ = ("_calls", "app", "devices", "id", "node", "resources", "stop_reason")

    def __init__(self, calls: Calls, task: TaskInfo) -> None:
        self._calls, self.app, self.id = calls, task.app, task.id
        self.node, self.devices, self.resources = task.node or "", task.devices, task.resources
        self.stop_reason: str | None = None  # Set once a preemptible lease is asked to stop.

    def __repr__(self) -> str:
        return f"Lease(node={self.node!r}, devices={self.devices!r})"

    async def stop_requested(self) -> str:
        """Wait until the lease is preempted, or ended from outside, and return the reason."""
        task = await self._calls.stop_requested(self.app, self.id)
        self.stop_reason = task.reason or "it has ended"
        return self.stop_reason


class Tenancy(Generic[Held]):
    """One use of `lease` or `lease_gang`."""

    __slots__ = ("_calls", "_eviction", "_grace", "_request", "_shape", "_timeout", "_used")

    def __init__(
        self,
        calls: Calls,
        shape: Callable[[list[Lease]], Held],
        members: Sequence[Quantities],
        timeout: Seconds | None,
        grace: Seconds,
        terms: Mapping[str, Any],
    ) -> None:
        self._calls, self._shape, self._used = calls, shape, False
        self._timeout = None if timeout is None else in_seconds("timeout", timeout)
        self._grace = in_seconds("grace", grace)
        fields: Any = members
        # With `holder` given here, the terms cannot name one that would never release it.
        self._request = AcquireLease(
            os.urandom(8).hex(), fields, timeout is None, holder="", **terms
        )
        self._eviction: _Eviction | None = None

    async def __aenter__(self) -> Held:
        if self._used:
            raise Refused("a lease is entered only once; ask for another")
        self._used = True
        try:
            tasks: list[TaskInfo] = await self._calls.call(self._request)
            if self._timeout is not None:
                tasks = await self._wait(tasks, self._timeout)
        except BaseException:
            await self._release()  # It may have been granted, just too late.
            raise
        leases = [Lease(self._calls, task) for task in tasks]
        if self._request.preemptible:
            self._eviction = _Eviction(leases, self._grace)
        return self._shape(leases)

    def __aexit__(self, *exception: Any) -> Coroutine[Any, Any, None]:
        return self._release() if self._eviction is None else self._leave(self._eviction, exception)

    async def _leave(self, eviction: _Eviction, exception: tuple[Any, ...]) -> None:
        try:
            eviction.close(*exception)
        finally:
            await self._release()

    async def _wait(self, tasks: list[TaskInfo], seconds: float) -> list[TaskInfo]:
        pending = next((task for task in tasks if task.status == "pending"), None)
        if pending is None:
            return tasks
        waiting = msgspec.structs.replace(self._request, wait=True)
        with anyio.move_on_after(seconds):
            return cast(list[TaskInfo], await self._calls.call(waiting))
        why = await self._calls.why(pending.app, pending.id, brief=True)
        if why.waiting:
            raise TimedOut(f"no lease within {seconds:g} s: {why.summary}")
        return cast(list[TaskInfo], await self._calls.call(waiting))  # Decided just now.

    async def _release(self) -> None:
        release = ReleaseLease(self._request.id)
        try:
            await self._calls.call(release)
        except Stopped:
            pass  # Recovery releases it.
        except asyncio.CancelledError:  # Perhaps before it was sent.
            await outlast(asyncio.ensure_future(self._calls.call(release)))
            raise


class _Eviction:
    """Cancels the holder's block once the grace period is over. The room is held until it ends."""

    def __init__(self, leases: list[Lease], grace: float) -> None:
        self._leases, self._grace = leases, grace
        self._scope = anyio.CancelScope().__enter__()
        self._listeners = [asyncio.create_task(self._listen(lease)) for lease in leases]

    async def _listen(self, lease: Lease) -> None:
        while lease.stop_reason is None:
            try:
                await lease.stop_requested()
            except Stopped:
                await anyio.sleep(1)  # A daemon may come back.
            except Error as error:
                lease.stop_reason = str(error)
        await anyio.sleep(self._grace)
        self._scope.cancel()

    def close(self, *exception: Any) -> None:
        for listener in self._listeners:
            listener.cancel()
        if self._scope.__exit__(*exception):
            reason = next(filter(None, (lease.stop_reason for lease in self._leases)))
            raise Preempted(f"the lease's grace period is over: {reason}") from None


def in_seconds(name: str, given: Seconds) -> float:
    if isinstance(given, (int, float)) and given >= 0:
        return given if given < _MOST_SECONDS else _MOST_SECONDS
    if not isinstance(given, str | timedelta):
        raise Refused(f"{name}: expected seconds, zero or more, or a duration")
    try:
        return parse_duration(given) / SECOND
    except Refused as refusal:
        raise Refused(f"{name}: {refusal}") from None
