"""The calls of a running scheduler, defined once for every way of reaching it."""

from abc import abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from datetime import timedelta
from itertools import compress, count, islice, repeat
from operator import itemgetter
from typing import Any, Unpack

import anyio.lowlevel
import anyio.to_thread

from allotter.api.leases import Lease, Seconds, Tenancy, Terms
from allotter.api.queries import Queries
from allotter.config import ConfigSource, load_config
from allotter.config.model import Config
from allotter.engine import commands, queries
from allotter.engine.commands import Command, Gang
from allotter.engine.validation import Step, checked_steps, is_series, listed
from allotter.errors import Error, Refused
from allotter.events.constraints import Constraints, Taint
from allotter.projections.comparison import TraceOutcome
from allotter.projections.views import TaskInfo
from allotter.resources import Quantities

Fields = Mapping[str, Any]
"""The fields of a nested value, as a scenario writes them, in place of its object."""

_CHECKED_AT_ONCE = 2_048


class Calls(Queries):
    """A command returns once its effect is durable, or raises `Refused` and changes nothing.

    An exact repeat succeeds and writes nothing, so a call that was cancelled may be sent again.
    """

    @abstractmethod
    async def _execute(self, commands: list[Command]) -> list[Any]:
        """The result or the error of each command."""

    @abstractmethod
    async def _configure(self, config: Config) -> bool: ...

    async def execute(self, steps: Iterable[Step], *, return_errors: bool = False) -> list[Any]:
        """Run many commands in order, with no other call between them, and return their results.

        If one is malformed, none runs. Otherwise all run, and the first that was refused or
        rejected is then raised; with `return_errors`, each error takes the place of its result.
        """
        if not is_series(steps):
            raise Refused(f"execute: expected a list of commands, not {type(steps).__name__}")
        remaining = iter(steps)
        checked: list[Command] = []
        while chunk := list(islice(remaining, _CHECKED_AT_ONCE)):
            if checked:
                await anyio.lowlevel.checkpoint()
            checked += checked_steps(chunk, len(checked))
        results = await self._execute(checked)
        if not return_errors:
            for number in compress(count(), map(isinstance, results, repeat(Error))):
                raise type(results[number])(f"command {number}: {results[number]}")
        return results

    async def add_node(
        self,
        id: str,
        capacity: Quantities,
        *,
        labels: Mapping[str, str] | None = None,
        taints: Sequence[Taint | Fields] = (),
        devices: Mapping[str, Sequence[str]] | None = None,
        partition: str | None = None,
    ) -> bool:
        """Add a node, and say whether it was new. `devices` names the ids of any resource."""
        fields: Any = (id, capacity, labels, taints, devices, partition)
        return bool(await self.call(commands.AddNode(*fields)))

    async def resize_node(
        self, id: str, capacity: Quantities, *, devices: Mapping[str, Sequence[str]] | None = None
    ) -> None:
        """Replace a node's capacity. Nothing is evicted, even if it no longer fits."""
        fields: Any = (id, capacity, devices)
        await self.call(commands.ResizeNode(*fields))

    async def update_node(
        self,
        id: str,
        *,
        labels: Mapping[str, str] | None = None,
        taints: Sequence[Taint | Fields] | None = None,
    ) -> None:
        """Replace a node's labels, its taints, or both. Running tasks stay."""
        fields: Any = (id, labels, taints)
        await self.call(commands.UpdateNode(*fields))

    async def drain_node(self, id: str) -> None:
        """Start nothing more on the node, except tasks that require it."""
        await self.call(commands.DrainNode(id))

    async def undrain_node(self, id: str) -> None:
        await self.call(commands.UndrainNode(id))

    async def remove_node(self, id: str) -> None:
        """Remove the node, and end the tasks that run on it."""
        await self.call(commands.RemoveNode(id))

    async def set_foreign(
        self,
        id: str,
        node: str,
        resources: Quantities,
        *,
        labels: Mapping[str, str] | None = None,
        constraints: Constraints | Fields | None = None,
    ) -> None:
        """Record, or resize, room that something else takes on a node. It counts in no queue."""
        fields: Any = (id, node, resources, labels, constraints)
        await self.call(commands.SetForeign(*fields))

    async def remove_foreign(self, id: str) -> None:
        await self.call(commands.RemoveForeign(id))

    async def submit_app(
        self,
        id: str,
        *,
        queue: str | None = None,
        user: str = "nobody",
        groups: Sequence[str] = (),
        tags: Mapping[str, str] | None = None,
        gang: Gang | Fields | None = None,
        partition: str | None = None,
    ) -> bool:
        """Submit an application, and say if it was new. Raises `Rejected` if it gets no queue."""
        fields: Any = (id, queue, user, groups, tags, gang, partition)
        return bool(await self.call(commands.SubmitApp(*fields)))

    async def remove_app(self, id: str) -> None:
        """End all of its tasks at once, and forget it."""
        await self.call(commands.RemoveApp(id))

    async def add_task(
        self,
        app: str,
        id: str,
        resources: Quantities,
        *,
        priority: int = 0,
        task_group: str | None = None,
        required_node: str | None = None,
        preemptible: bool = True,
        may_preempt: bool = True,
        protected: bool = False,
        count: int | None = None,
        labels: Mapping[str, str] | None = None,
        constraints: Constraints | Fields | None = None,
        tags: Mapping[str, str] | None = None,
        node: str | None = None,
    ) -> bool:
        """Ask for room, and say whether the task was new (True) or a repeat (False).

        A task that is not `preemptible` is taken last, and a `protected` one never. `count=3`
        adds `ID-0` to `ID-2`. `node` reports work that already runs there, or its new size,
        labels and constraints.
        """
        fields: Any = (
            app, id, resources, priority, task_group, required_node, preemptible, may_preempt,
            protected, count, labels, constraints, tags, node,
        )  # fmt: skip
        is_new: bool = await self.call(commands.AddTask(*fields))
        return is_new

    async def finish_task(self, app: str, id: str, *, reason: str | None = None) -> None:
        """End a running task or withdraw a pending one. This also confirms a requested stop."""
        await self.call(commands.FinishTask(app, id, reason))

    async def requeue_task(self, app: str, id: str, *, reason: str | None = None) -> None:
        """Hand back the room of a task that could not be started. It keeps its place in line."""
        await self.call(commands.RequeueTask(app, id, reason))

    async def decline_stop(self, app: str, id: str, *, reason: str | None = None) -> None:
        """Say that a task cannot stop now. It is spared for a minute, and others are chosen."""
        await self.call(commands.DeclineStop(app, id, reason))

    async def set_quota(
        self,
        queue: str,
        *,
        max: Quantities | None = None,
        guaranteed: Quantities | None = None,
        max_apps: int | None = None,
        partition: str | None = None,
    ) -> None:
        """Replace the quota of a dynamic leaf. What is left out returns to the child template's."""
        fields: Any = (queue, max, guaranteed, max_apps, partition)
        await self.call(commands.SetQuota(*fields))

    def lease(
        self,
        resources: Quantities,
        *,
        timeout: Seconds | None = None,
        grace: Seconds = 30,
        **terms: Unpack[Terms],
    ) -> AbstractAsyncContextManager[Lease]:
        """Wait for room, and hold it until the block ends in any way, or the process does.

        Raises `Rejected` at once if it could never fit, and `TimedOut` after `timeout`. Only a
        `preemptible` lease is asked to stop; `grace` later, its block is cancelled and raises
        `Preempted`.
        """
        return Tenancy(self, itemgetter(0), (resources,), timeout, grace, terms)

    def lease_gang(
        self,
        members: Sequence[Quantities],
        *,
        timeout: Seconds | None = None,
        grace: Seconds = 30,
        **terms: Unpack[Terms],
    ) -> AbstractAsyncContextManager[list[Lease]]:
        """As `lease`, for several at once: all of them, in the order given, or none."""
        return Tenancy(self, list, members, timeout, grace, terms)

    async def reconfigure(self, config: ConfigSource) -> bool:
        """Replace the configuration, all or nothing, and say whether it differed."""
        return await self._configure(await anyio.to_thread.run_sync(load_config, config))

    async def settle(self) -> None:
        """Schedule until nothing more can be done. On the real clock that happens by itself."""
        await self.call(commands.Settle())

    async def advance(self, duration: str | timedelta) -> None:
        """Settle, then move a virtual clock by `500ms` or `15m`, settling at each deadline."""
        await self.call(commands.Advance(duration))

    async def run_trace(self, jobs: Iterable[commands.TimedJob | Fields]) -> TraceOutcome:
        """Move a virtual clock through these arrivals, and end each task once it has run its time.

        It returns when the last has ended, or when those that are left cannot start.
        """
        fields: Any = listed(jobs)
        outcome: TraceOutcome = await self.call(commands.RunTrace(fields))
        return outcome

    async def allocated(self, app: str, id: str) -> TaskInfo:
        """Wait until the task runs. Raises `TaskEnded`, with the reason, if it has ended."""
        info: TaskInfo = await self.call(queries.AwaitTask(app, id, "allocated"))
        return info

    async def stop_requested(self, app: str, id: str) -> TaskInfo:
        """Wait until the task is asked to stop, or ends. Confirm with `finish_task`."""
        info: TaskInfo = await self.call(queries.AwaitTask(app, id, "stop_requested"))
        return info

    async def ended(self, app: str, id: str) -> TaskInfo:
        """Wait until the task has ended."""
        info: TaskInfo = await self.call(queries.AwaitTask(app, id, "ended"))
        return info
