"""The commands: one vocabulary for Python, scenario files and the wire."""

from typing import Annotated, Any, Literal, get_args

from msgspec import Meta, Struct

from allotter.events.constraints import Constraints, Taint, Value
from allotter.limits import (
    MOST_DEVICES,
    MOST_ENTRIES,
    MOST_RESOURCE_TYPES,
    MOST_TASKS_PER_COMMAND,
    Count,
    Duration,
    Labels,
    Name,
    Priority,
    Text,
)

Quantity = Annotated[int, Meta(ge=-(2**63), le=2**63 - 1)] | str
Resources = Annotated[dict[str, Quantity], Meta(max_length=MOST_RESOURCE_TYPES)]
DeviceIds = dict[str, Annotated[tuple[Name, ...], Meta(max_length=MOST_DEVICES)]]
Taints = Annotated[tuple[Taint, ...], Meta(max_length=MOST_ENTRIES)]


class Request(
    Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True, tag_field="do", gc=False
):
    """A command or a query."""


class Command(Request, frozen=True):
    pass


class AddNode(Command, frozen=True, tag="add_node"):
    id: Name
    capacity: Resources
    labels: Labels | None = None
    taints: Taints = ()
    devices: DeviceIds | None = None
    partition: Name | None = None


class ResizeNode(Command, frozen=True, tag="resize_node"):
    id: Name
    capacity: Resources
    devices: DeviceIds | None = None


class UpdateNode(Command, frozen=True, tag="update_node"):
    id: Name
    labels: Labels | None = None
    taints: Taints | None = None


class DrainNode(Command, frozen=True, tag="drain_node"):
    id: Name


class UndrainNode(Command, frozen=True, tag="undrain_node"):
    id: Name


class RemoveNode(Command, frozen=True, tag="remove_node"):
    id: Name


class SetForeign(Command, frozen=True, tag="set_foreign"):
    id: Name
    node: Name
    resources: Resources
    labels: Labels | None = None
    constraints: Constraints | None = None


class RemoveForeign(Command, frozen=True, tag="remove_foreign"):
    id: Name


class TaskGroup(Value, frozen=True):
    name: Name
    min_member: Count
    min_resource: Resources
    labels: Labels | None = None
    constraints: Constraints | None = None


class Gang(Value, frozen=True):
    task_groups: Annotated[tuple[TaskGroup, ...], Meta(min_length=1, max_length=MOST_ENTRIES)]
    style: Literal["hard", "soft", "Hard", "Soft", "HARD", "SOFT"] = "soft"
    timeout: Duration = "15m"
    within: Name | None = None
    priority: Priority = 0
    may_preempt: bool = True


class SubmitApp(Command, frozen=True, tag="submit_app"):
    id: Name
    queue: Text | None = None
    user: Name = "nobody"
    groups: Annotated[tuple[Name, ...], Meta(max_length=MOST_ENTRIES)] = ()
    tags: Labels | None = None
    gang: Gang | None = None
    partition: Name | None = None


class RemoveApp(Command, frozen=True, tag="remove_app"):
    id: Name


class AddTask(Command, frozen=True, tag="add_task"):
    app: Name
    id: Name
    resources: Resources
    priority: Priority = 0
    task_group: Name | None = None
    required_node: Name | None = None
    preemptible: bool = True
    may_preempt: bool = True
    protected: bool = False
    count: Count | None = None
    labels: Labels | None = None
    constraints: Constraints | None = None
    tags: Labels | None = None
    node: Name | None = None


class FinishTask(Command, frozen=True, tag="finish_task"):
    app: Name
    id: Name
    reason: Text | None = None


class RequeueTask(Command, frozen=True, tag="requeue_task"):
    app: Name
    id: Name
    reason: Text | None = None


class DeclineStop(Command, frozen=True, tag="decline_stop"):
    app: Name
    id: Name
    reason: Text | None = None


class SetQuota(Command, frozen=True, tag="set_quota"):
    queue: Text
    max: Resources | None = None
    guaranteed: Resources | None = None
    max_apps: Annotated[int, Meta(ge=0, le=2**31 - 1)] | None = None
    partition: Name | None = None


class Reconfigure(Command, frozen=True, tag="reconfigure"):
    document: dict[str, Any]


class Settle(Command, frozen=True, tag="settle"):
    pass


class Advance(Command, frozen=True, tag="advance"):
    duration: Duration


class TimedJob(Value, frozen=True):
    """An application with `count` tasks of this size. More than one start together, as a gang."""

    id: Name
    submit: Duration  # From the start of the trace.
    duration: Duration
    resources: Resources
    queue: Text | None = None
    user: Name = "nobody"
    priority: Priority = 0
    count: Count = 1


class RunTrace(Command, frozen=True, tag="run_trace"):
    jobs: Annotated[tuple[TimedJob, ...], Meta(max_length=MOST_TASKS_PER_COMMAND)]


AnyCommand = (
    AddNode | ResizeNode | UpdateNode | DrainNode | UndrainNode | RemoveNode
    | SetForeign | RemoveForeign
    | SubmitApp | RemoveApp | AddTask | FinishTask | RequeueTask | DeclineStop
    | SetQuota | Reconfigure | Settle | Advance | RunTrace
)  # fmt: skip
COMMANDS: dict[str, type[Command]] = {
    kind.__struct_config__.tag: kind for kind in get_args(AnyCommand)
}
"""Each command by its step name."""

BARE_FIELDS = {"reconfigure": "document", "advance": "duration"}
"""Steps that are written as the value of their one field: `advance: 30s`."""
