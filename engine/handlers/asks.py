"""Turns what a command asks for into the `Ask` and `GangPlan` that the log stores."""

from operator import attrgetter

import msgspec

from allotter.engine import commands
from allotter.engine.journal import Journal
from allotter.errors import Refused
from allotter.events.constraints import UNCONSTRAINED
from allotter.events.values import Ask, GangGroup, GangPlan
from allotter.limits import MOST_TASKS_PER_COMMAND
from allotter.resources import SECOND, Amounts, Quantities, parse_duration, parse_quantities

_DEFAULT_GANG_TIMEOUT = 900 * SECOND
_MOST_PARSED = 20_000
_fingerprint = msgspec.msgpack.Encoder().encode
_content = attrgetter(
    "resources", "priority", "task_group", "required_node", "preemptible", "may_preempt",
    "protected", "labels", "constraints",
)  # fmt: skip


def task_ask(journal: Journal, command: commands.AddTask) -> Ask:
    """Most tasks are like an earlier one, so each distinct request is parsed once."""
    content, memos = _content(command), journal.memos
    if content == memos.latest_ask[0]:
        return memos.latest_ask[1]
    key = _fingerprint(content)
    ask = memos.parsed_asks.get(key)
    if ask is None:
        if len(memos.parsed_asks) >= _MOST_PARSED:
            memos.parsed_asks.clear()
        ask = Ask(
            _size(journal, command.resources, "resources"),
            command.priority,
            command.task_group,
            command.required_node,
            command.preemptible,
            command.may_preempt,
            command.protected,
            command.labels or {},
            command.constraints or UNCONSTRAINED,
        )
        if not ask.resources.keys() <= journal.state.kinds.shifts.keys():
            return ask  # Only an event adds a type.
        ask = memos.parsed_asks[key] = journal.state.spec(ask).ask
    memos.latest_ask = (content, ask)
    return ask


def as_member(ask: Ask, plan: GangPlan) -> Ask:
    """A member that has no labels or constraints of its own takes those of its task group."""
    for group in plan.groups:
        model = group.ask
        if model.task_group == ask.task_group:
            labels = ask.labels or model.labels
            constraints = model.constraints if ask.constraints == UNCONSTRAINED else ask.constraints
            if (labels, constraints) != (ask.labels, ask.constraints):
                return msgspec.structs.replace(ask, labels=labels, constraints=constraints)
    return ask


def gang_plan(journal: Journal, gang: commands.Gang) -> GangPlan:
    if len({group.name for group in gang.task_groups}) != len(gang.task_groups):
        raise Refused("gang: two task groups have the same name")
    if sum(group.min_member for group in gang.task_groups) > MOST_TASKS_PER_COMMAND:
        raise Refused(f"gang: a gang has at most {MOST_TASKS_PER_COMMAND:,} members")
    try:
        timeout = parse_duration(gang.timeout) or _DEFAULT_GANG_TIMEOUT
    except Refused as refusal:
        raise Refused(f"gang: timeout: {refusal}") from None
    groups = tuple(
        GangGroup(
            group.min_member,
            Ask(
                _size(journal, group.min_resource, f"gang: task group {group.name!r}"),
                priority=gang.priority,
                task_group=group.name,
                may_preempt=gang.may_preempt,
                labels=group.labels or {},
                constraints=group.constraints or UNCONSTRAINED,
                placeholder=True,
            ),
        )
        for group in gang.task_groups
    )
    journal.state.kinds.require_room(kind for group in groups for kind in group.ask.resources)
    return GangPlan(gang.style.lower() == "hard", timeout, groups, gang.within)


def _size(journal: Journal, written: Quantities, place: str) -> Amounts:
    try:
        size = {kind: amount for kind, amount in parse_quantities(written).items() if amount}
        journal.state.kinds.require_room(size)
    except Refused as refusal:
        raise Refused(f"{place}: {refusal}") from None
    if not size:
        raise Refused(f"{place}: a task needs more than zero of at least one resource")
    return size
