"""The filters of placement rules."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

from allotter.config import written
from allotter.config.findings import Findings
from allotter.config.model import Filter
from allotter.config.names import GROUP_NAME, USER_NAME
from allotter.documents import KeyPath
from allotter.wording import shown

_SPECIAL = re.compile(r"[\^$*+?()\[{}|]")


def filter_allows(filter: Filter, user: str, groups: Iterable[str]) -> bool:
    """Whether the rule that has this filter runs for the user."""
    matches = (
        filter.matches_all
        or _listed(user, filter.users, filter.user_pattern)
        or any(_listed(group, filter.groups, filter.group_pattern) for group in groups)
    )
    return matches != filter.deny


def _listed(name: str, names: tuple[str, ...], pattern: str | None) -> bool:
    if pattern is None:
        return name in names
    return _compile(pattern).search(name.encode(errors="replace")) is not None


@lru_cache(maxsize=1024)
def _compile(pattern: str) -> Any:
    """RE2 matches in linear time, whatever the pattern. Raises `ValueError`."""
    import re2  # type: ignore[import-untyped]

    options = re2.Options()
    options.log_errors = False
    try:
        return re2.compile(pattern.encode(), options)
    except re2.error as error:
        reason = error.args[0]
        text = reason.decode(errors="replace") if isinstance(reason, bytes) else reason
        raise ValueError(text[:200]) from None


def resolve_filter(given: written.Filter, at: KeyPath, findings: Findings) -> Filter:
    kind = given.type.lower()
    if kind not in ("", "allow", "deny"):
        findings.error((*at, "type"), f"a filter's type is allow or deny, not {shown(given.type)}")
    users, user_pattern = _entries(given.users, "user", (*at, "users"), findings)
    groups, group_pattern = _entries(given.groups, "group", (*at, "groups"), findings)
    matches_all = not given.users and not given.groups
    return Filter(kind == "deny", users, groups, user_pattern, group_pattern, matches_all)


def _entries(
    entries: tuple[str, ...], kind: str, at: KeyPath, findings: Findings
) -> tuple[tuple[str, ...], str | None]:
    """The literal names of a list, or its one expression."""
    if len(entries) == 1 and _SPECIAL.search(pattern := entries[0]):
        try:
            _compile(pattern)
        except ValueError as error:
            hint = "; leave the list out to match everybody" if pattern == "*" else ""
            findings.error((*at, 0), f"{shown(pattern)} is not an RE2 expression: {error}{hint}")
        return (), pattern
    valid = USER_NAME if kind == "user" else GROUP_NAME
    for index, name in enumerate(entries):
        if valid.fullmatch(name):
            continue
        if len(entries) == 1:
            findings.error((*at, 0), f"{shown(name)} is neither a {kind} name nor an expression")
        else:
            findings.warn((*at, index), f"{shown(name)} is not a {kind} name, and is ignored")
    return tuple(dict.fromkeys(filter(valid.fullmatch, entries))), None


def format_entries(names: tuple[str, ...], pattern: str | None) -> list[str]:
    if pattern is not None:
        return [pattern]
    # Alone in its list, a name such as `host$` would be read as an expression.
    return list(names * 2 if len(names) == 1 and _SPECIAL.search(names[0]) else names)
