"""Placement rules, checked for form and against the queue tree."""

from collections.abc import Mapping
from typing import Literal

from allotter.config import written
from allotter.config.filters import resolve_filter
from allotter.config.findings import Findings
from allotter.config.model import QueueConfig, Rule
from allotter.config.names import QUEUE_NAME, QUEUE_NAME_HELP
from allotter.documents import KeyPath
from allotter.wording import shown, suggestion

DEFAULT_RULES = (Rule("provided"),)
_NAMES: dict[str, Literal["provided", "user", "fixed", "tag"]] = {
    "provided": "provided",
    "user": "user",
    "fixed": "fixed",
    "tag": "tag",
}


def resolve_rules(
    given: tuple[written.PlacementRule, ...],
    queues: tuple[QueueConfig, ...],
    at: KeyPath,
    findings: Findings,
) -> tuple[Rule, ...]:
    if not given:
        return DEFAULT_RULES
    is_leaf = {queue.path: queue.leaf for queue in queues}
    rules = []
    for index, entry in enumerate(given):
        errors_before = len(findings.errors)
        rules.append(_resolve(entry, (*at, index), findings))
        if len(findings.errors) == errors_before and (fault := _dead_end(rules[-1], is_leaf)):
            findings.error((*at, index), fault)
    return tuple(rules)


def _resolve(given: written.PlacementRule, at: KeyPath, findings: Findings) -> Rule:
    name, value = _NAMES.get(given.name.lower()), given.value.lower()
    if name is None:
        message = f"unknown rule {shown(given.name)}; {suggestion(given.name, _NAMES)}"
        findings.error((*at, "name"), message)
    elif name in ("fixed", "tag") and not value:
        findings.error((*at, "value"), f"a {name} rule needs a value")
    elif name == "fixed":
        if not all(map(QUEUE_NAME.fullmatch, given.value.split("."))):
            findings.error((*at, "value"), f"{shown(given.value)} is not valid: {QUEUE_NAME_HELP}")
        elif given.parent and _is_full_path(value):
            findings.error((*at, "parent"), f"{shown(value)} is a full path, so takes no parent")
    return Rule(
        name or "provided",
        given.create,
        value,
        _resolve(given.parent, (*at, "parent"), findings) if given.parent else None,
        resolve_filter(given.filter, (*at, "filter"), findings) if given.filter else None,
    )


def _is_full_path(value: str) -> bool:
    return value.partition(".")[0] == "root"


def _dead_end(rule: Rule, is_leaf: Mapping[str, bool]) -> str | None:
    """Why the path that a chain's leading `fixed` rules spell can never take an application."""
    chain = [rule]
    while chain[0].parent:
        chain.insert(0, chain[0].parent)
    values = []
    for link in chain:
        if link.name != "fixed":
            break
        values.append(link.value)
    if not values:
        return None

    path = "root"
    for segment in ".".join(values).split(".")[_is_full_path(values[0]) :]:
        if is_leaf[path]:
            return f"the rule leads below {path}, which is a leaf"
        path += f".{segment}"
        if path not in is_leaf:
            return None if rule.create else f"{path} does not exist; add it, or set 'create: true'"
    if len(values) == len(chain):
        return None if is_leaf[path] else f"{path} is a parent, and only leaves hold applications"
    return f"the rule leads below {path}, which is a leaf" if is_leaf[path] else None
