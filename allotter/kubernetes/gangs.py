"""YuniKorn's task group annotations, as a gang."""

from functools import lru_cache
from typing import Annotated, Any, Literal

import msgspec

from allotter import Gang, TaskGroup
from allotter.kubernetes import rules, sizes
from allotter.kubernetes.objects import Labels, Placement, Pod, Requests
from allotter.kubernetes.obstacles import Obstacle

TASK_GROUP = "yunikorn.apache.org/task-group-name"
TASK_GROUPS = "yunikorn.apache.org/task-groups"
PARAMETERS = "yunikorn.apache.org/schedulingPolicyParameters"
MOST_MEMBERS = 50_000


class _Group(Placement, frozen=True, kw_only=True):
    name: Annotated[str, msgspec.Meta(min_length=1)]
    min_member: Annotated[int, msgspec.Meta(ge=1)]
    min_resource: dict[str, int | float | str]
    labels: Labels = msgspec.field(default_factory=dict)


_FIELDS = {name.lower(): name for name in _Group.__struct_encode_fields__}


def gang_of(pod: Pod, of_namespace: Labels) -> Gang | None:
    text = pod.metadata.annotations.get(TASK_GROUPS, "")
    if not text.strip():
        return None
    try:
        groups = _task_groups(text, pod.metadata.namespace, tuple(of_namespace.items()))
    except (msgspec.MsgspecError, ValueError, RecursionError, Obstacle) as error:
        raise Obstacle(f"{TASK_GROUPS} is invalid: {error}", event="TaskGroupsError") from None
    if not groups:
        return None
    own = pod.metadata.annotations.get(TASK_GROUP)
    if own and all(group.name != own for group in groups):  # It would start without its gang.
        raise Obstacle(f"{TASK_GROUPS} has no group named {own[:253]!r}", event="TaskGroupsError")
    style, timeout = _parameters(pod.metadata.annotations.get(PARAMETERS, ""))
    may_preempt = pod.spec.preemption_policy != "Never"
    return Gang(groups, style, timeout, priority=pod.spec.priority, may_preempt=may_preempt)


@lru_cache(maxsize=64)  # Every member repeats the annotation.
def _task_groups(
    text: str, namespace: str, of_namespace: tuple[tuple[str, str], ...]
) -> tuple[TaskGroup, ...]:
    entries = [
        {_FIELDS.get(key.lower(), key): value for key, value in entry.items() if value is not None}
        for entry in msgspec.json.decode(text, type=list[dict[str, Any]])
    ]
    groups = msgspec.convert(entries, list[_Group])
    if len({group.name for group in groups}) < len(groups):
        raise ValueError("two task groups have the same name")
    if sum(group.min_member for group in groups) > MOST_MEMBERS:
        raise ValueError(f"a gang has at most {MOST_MEMBERS:,} members")
    return tuple(
        TaskGroup(
            group.name,
            group.min_member,
            _member_size(group),
            group.labels | dict(of_namespace),
            rules.constraints(group, namespace, group.labels),
        )
        for group in groups
    )


def _member_size(group: _Group) -> Requests:
    if "pods" in group.min_resource:
        raise ValueError(f"the minResource of {group.name} may not name pods")
    if {"cpu", "vcore"} <= group.min_resource.keys():
        raise ValueError(f"the minResource of {group.name} names both cpu and vcore")
    size = sizes.amounts(group.min_resource) | {"pods": 1}
    return sizes.written({name: amount for name, amount in size.items() if amount})


def _parameters(text: str) -> tuple[Literal["hard", "soft"], str]:
    values = {key.lower(): value for key, _, value in (i.partition("=") for i in text.split())}
    seconds = values.get("placeholdertimeoutinseconds", "")
    is_usable = seconds.isascii() and seconds.isdigit() and len(seconds) < 10 and int(seconds)
    is_hard = values.get("gangschedulingstyle", "").lower() == "hard"
    return "hard" if is_hard else "soft", f"{seconds if is_usable else 900}s"
