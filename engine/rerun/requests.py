"""From what the log stores back to what was asked for."""

from typing import Any

from allotter import events
from allotter.engine import commands
from allotter.engine.rerun import causes
from allotter.events.constraints import UNCONSTRAINED
from allotter.events.values import Ask, GangPlan
from allotter.resources import Amounts


def quantities(amounts: Amounts) -> dict[str, int | str]:
    return {kind: f"{amount}m" if kind == "vcore" else amount for kind, amount in amounts.items()}


def task_fields(ask: Ask) -> tuple[Any, ...]:
    """Of `AddTask`, from `resources` to `constraints`."""
    return (
        quantities(ask.resources), ask.priority, ask.task_group, ask.required_node,
        ask.preemptible, ask.may_preempt, ask.protected, None, ask.labels or None,
        None if ask.constraints == UNCONSTRAINED else ask.constraints,
    )  # fmt: skip


def submit_app(event: events.AppSubmitted) -> commands.SubmitApp:
    asked = event.submission
    gang = _gang(asked.gang) if asked.gang else None
    return commands.SubmitApp(
        event.app, asked.queue, asked.user, asked.groups, asked.tags, gang, asked.partition
    )


def _gang(plan: GangPlan) -> commands.Gang:
    groups = tuple(
        commands.TaskGroup(
            group.ask.task_group or "",
            group.members,
            quantities(group.ask.resources),
            group.ask.labels,
            group.ask.constraints,
        )
        for group in plan.groups
    )
    ask, timeout = plan.groups[0].ask, f"{plan.timeout}ns"
    return commands.Gang(
        groups, "hard" if plan.hard else "soft", timeout, plan.within, ask.priority, ask.may_preempt
    )


def node_command(event: events.NodeEvent) -> commands.Command | None:
    match event:
        case events.NodeAdded(node=id, capacity=capacity):
            return commands.AddNode(
                id, quantities(capacity), event.labels, event.taints, event.devices, event.partition
            )
        case events.NodeResized(node=id):
            return commands.ResizeNode(id, quantities(event.capacity), event.devices)
        case events.NodeUpdated(node=id):
            return commands.UpdateNode(id, event.labels, event.taints)
        case events.NodeMoved(node=id, state="Drained"):
            return commands.DrainNode(id)
        case events.NodeMoved(node=id, state="Active"):
            return commands.UndrainNode(id)
        case events.NodeMoved(node=id):
            return commands.RemoveNode(id)
        case events.ForeignSet(node=id, ask=ask):
            size = quantities(ask.resources)
            return commands.SetForeign(event.foreign, id, size, ask.labels, ask.constraints)
        case events.ForeignRemoved() if causes.is_commanded(event):
            return commands.RemoveForeign(event.foreign)
    return None
