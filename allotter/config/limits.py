"""User and group limits, checked within a queue and against the queues above it."""

from collections import ChainMap
from typing import NamedTuple

from allotter.config import written
from allotter.config.findings import Findings, smallest
from allotter.config.model import Limit
from allotter.config.names import GROUP_NAME, USER_NAME, WILDCARD
from allotter.documents import KeyPath
from allotter.resources import Amounts
from allotter.wording import shown


class Allowance(NamedTuple):
    max: Amounts
    max_apps: int


Allowances = ChainMap[tuple[str, str], Allowance]
"""By kind (`user` or `group`) and name: the most that the queues on a path allow."""


def resolve_limit(
    entry: written.Limit, queue_max: Amounts, queue_max_apps: int, at: KeyPath, findings: Findings
) -> Limit:
    amounts = findings.amounts(entry.maxresources, (*at, "maxresources"))
    if not entry.users and not entry.groups:
        findings.error(at, "a limit needs users or groups")
    if not entry.maxresources and not entry.maxapplications:
        findings.error((*at, "maxapplications"), "a limit needs maxresources or maxapplications")
    if amounts and len(amounts) == len(entry.maxresources) and not any(amounts.values()):
        findings.error((*at, "maxresources"), "maxresources needs an amount above zero")
    if 0 < queue_max_apps < entry.maxapplications:
        findings.error(
            (*at, "maxapplications"),
            f"the limit's maxapplications {entry.maxapplications} is above "
            f"the queue's, {queue_max_apps}",
        )
    findings.at_most(amounts, "the limit's", queue_max, "the queue's max", (*at, "maxresources"))
    return Limit(entry.users, entry.groups, amounts, entry.maxapplications, entry.limit)


def check_names(limits: tuple[Limit, ...], at: KeyPath, findings: Findings) -> None:
    for kind, pattern in (("user", USER_NAME), ("group", GROUP_NAME)):
        seen: set[str] = set()
        for index, limit in enumerate(limits):
            for position, name in enumerate(limit.users if kind == "user" else limit.groups):
                fault = None
                if name != WILDCARD and not pattern.fullmatch(name):
                    fault = f"{shown(name)} is not a {kind} name"
                elif name in seen:
                    fault = f"the {kind} {shown(name)} already has a limit in this queue"
                elif WILDCARD in seen:
                    fault = f"the {kind} {shown(name)} comes after '*', which must be last"
                elif name == WILDCARD and kind == "group" and not seen:
                    fault = "the group '*' needs a named group before it in the same queue"
                if fault:
                    findings.error((*at, index, f"{kind}s", position), fault)
                seen.add(name)


def narrow(
    above: Allowances, limits: tuple[Limit, ...], at: KeyPath, findings: Findings
) -> Allowances:
    """Check that no limit is wider than one above it, and say what holds below."""
    own: dict[tuple[str, str], Allowance] = {}
    for index, limit in enumerate(limits):
        for kind, names in (("user", limit.users), ("group", limit.groups)):
            wildcard = above.get((kind, WILDCARD))
            for name in names:
                named = above.get((kind, name))
                if outer := named or wildcard:
                    whose = f"the limit for the {kind} {shown(name)} in an ancestor"
                    _check_within(limit, outer, whose, (*at, index), findings)
                most = smallest(named.max, limit.max) if named else limit.max
                own[kind, name] = Allowance(most, limit.max_apps)
    return above.new_child(own)


def _check_within(
    limit: Limit, outer: Allowance, whose: str, at: KeyPath, findings: Findings
) -> None:
    findings.at_most(limit.max, "the limit's", outer.max, whose, (*at, "maxresources"))
    if outer.max_apps and not 0 < limit.max_apps <= outer.max_apps:
        findings.error(
            (*at, "maxapplications"),
            f"the limit's maxapplications must be set, and at most {whose}, {outer.max_apps}",
        )
