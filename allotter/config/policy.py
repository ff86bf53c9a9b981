"""Queue properties: what they mean, how they are inherited, and which values are wrong."""

import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any, Literal, NamedTuple

from msgspec import Struct

from allotter import sorting
from allotter.config.findings import Findings
from allotter.documents import KeyPath
from allotter.errors import Refused
from allotter.resources import LARGEST, SECOND, parse_duration
from allotter.wording import shown, suggestion


class Policy(Struct, frozen=True):
    """The meaning of a queue's properties. Times are in nanoseconds."""

    order: str = "fifo"  # A module of `allotter.sorting`.
    by_priority: bool = True
    priority_fence: bool = False
    offset: int = 0
    preemption: Literal["default", "fence", "disabled"] = "default"
    preemption_delay: int = 30 * SECOND
    quota_preemption_delay: int = 0  # 0 is off.
    backoff: int = 0  # 0 is off.
    backoff_delay: int = 30 * SECOND
    starvation_delay: int = 60 * SECOND
    takes_turns: bool = False  # Of children with equal shares.

    @property
    def fifo(self) -> bool:
        """Only then do gangs gather, and reservations yield to earlier tasks."""
        return self.order == "fifo"


class _Values(NamedTuple):
    read: Callable[[str], Any]  # Raises LookupError, ValueError or Refused.
    wording: str


class _Property(NamedTuple):
    field: str
    values: _Values
    default: str  # As a warning words it.


def _keywords(**meanings: object) -> _Values:
    return _Values(lambda text: meanings[text.lower()], " or ".join(meanings))


def _integers(lowest: int, highest: int, wording: str) -> _Values:
    def read(text: str) -> int:
        if not re.fullmatch("[-+]?[0-9]{1,30}", text) or not lowest <= int(text) <= highest:
            raise ValueError(text)
        return int(text)

    return _Values(read, wording)


def _positive_duration(text: str) -> int:
    if not (duration := parse_duration(text)):
        raise ValueError(text)
    return duration


def _order(text: str) -> str:
    name = "fifo" if text == "stateaware" else text  # YuniKorn has retired it.
    sorting.named(name)
    return name


_DURATION = _Values(_positive_duration, "a duration above zero, such as 30s or 1h30m")
_ORDER = _Values(_order, " or ".join(sorting.names()))
_OFFSET = _integers(-(2**31), 2**31 - 1, "a signed 32-bit whole number")
_COUNT = _integers(0, LARGEST, "a whole number, zero or more")
_SWITCH = _keywords(enabled=True, disabled=False)
_FENCE = _keywords(default=False, fence=True)
_PREEMPTION = _keywords(default="default", fence="fence", disabled="disabled")
_PROPERTIES = {
    "application.sort.policy": _Property("order", _ORDER, "fifo"),
    "application.sort.priority": _Property("by_priority", _SWITCH, "enabled"),
    "priority.policy": _Property("priority_fence", _FENCE, "default"),
    "priority.offset": _Property("offset", _OFFSET, "0"),
    "preemption.policy": _Property("preemption", _PREEMPTION, "default"),
    "preemption.delay": _Property("preemption_delay", _DURATION, "30s"),
    "quota.preemption.delay": _Property("quota_preemption_delay", _DURATION, "off"),
    "application.unschedasks.backoff": _Property("backoff", _COUNT, "off"),
    "application.unschedasks.backoff.delay": _Property("backoff_delay", _DURATION, "30s"),
    "allotter.starvation.delay": _Property("starvation_delay", _DURATION, "1m"),
    "allotter.sort.ties": _Property("takes_turns", _keywords(pending=False, turns=True), "pending"),
}
_OUR_PREFIX = "allotter."
_OURS = [key for key in _PROPERTIES if key.startswith(_OUR_PREFIX)]
_BAD_VALUE = (LookupError, ValueError, Refused)


def read_policy(properties: Mapping[str, str]) -> Policy:
    """What the properties mean. A bad value gives the default."""
    return _read_policy(tuple(properties.items()))


@lru_cache(maxsize=1024)
def _read_policy(properties: tuple[tuple[str, str], ...]) -> Policy:
    fields = {}
    for key, text in properties:
        if known := _PROPERTIES.get(key):
            with suppress(*_BAD_VALUE):
                fields[known.field] = known.values.read(text)
    return Policy(**fields)


def inherit(parent: Mapping[str, str], own: Mapping[str, str]) -> dict[str, str]:
    """A queue's properties: its own, on top of those that its parent passes down."""
    passed = dict(parent)
    passed.pop("priority.policy", None)
    passed.pop("priority.offset", None)
    if passed.get("preemption.policy", "").lower() != "disabled":
        passed.pop("preemption.policy", None)
    passed.update(own)
    return passed


def check_properties(properties: Mapping[str, str], at: KeyPath, findings: Findings) -> None:
    """YuniKorn loads a file with a bad value of its own properties, so those only warn."""
    for key, text in properties.items():
        ours = key.lower().startswith(_OUR_PREFIX)
        if known := _PROPERTIES.get(key):
            try:
                known.values.read(text)
            except _BAD_VALUE:
                message = f"{key}: {shown(text)} is not {known.values.wording}"
                if ours:
                    findings.error((*at, key), message)
                else:
                    findings.warn((*at, key), f"{message}; {known.default!r} applies")
        elif ours:
            findings.error((*at, key), f"unknown property {shown(key)}; {suggestion(key, _OURS)}")
        elif meant := _misspelling_of(key[:100]):
            findings.warn(
                (*at, key), f"property {shown(key)} does nothing; did you mean {meant!r}?"
            )


@lru_cache(maxsize=1024)
def _misspelling_of(key: str) -> str | None:
    """Other keys are allowed, so only one that is very close, or lacks just its start, counts."""
    from difflib import get_close_matches

    for known in _PROPERTIES:
        if "." in key and known.endswith(f".{key.lower()}"):
            return known
    return next(iter(get_close_matches(key.lower(), _PROPERTIES, n=1, cutoff=0.9)), None)
