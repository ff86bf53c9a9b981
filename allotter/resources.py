"""Quantities and durations, as queues.yaml writes them."""

import re
from collections.abc import Mapping
from datetime import datetime, timedelta
from decimal import Decimal
from typing import TypeVar

from allotter.errors import Refused

Quantities = Mapping[str, int | str]
"""Amounts as people write them: `{"vcore": "500m", "memory": "8Gi"}`."""
Amounts = dict[str, int]
"""Amounts in base units: thousandths for `vcore`, whole units for the rest."""

Time = TypeVar("Time", bound=int | None)

SECOND = 10**9
LARGEST = 2**63 - 1
LONGEST_NAME = 317  # Kubernetes: a 253-character prefix, a slash and a 63-character name.

_SUFFIXES = {"": 1}
for _power, _letter in enumerate("kMGTPE", 1):
    _SUFFIXES |= {_letter: 1000**_power, _letter.upper() + "i": 1024**_power}
_QUANTITY = re.compile(r"\s*([0-9]+)\s*([a-zA-Z]*)\s*")
_LOOSE_QUANTITY = re.compile(r"([0-9]{0,19}\.[0-9]{1,9}|[0-9]{1,19}) ?(?:([kKMGTPE]i?)B?)?")
_EXAMPLES = {"vcore": "2 or 500m", "gpu": "1 or 8"}

_UNITS = {"ns": 1, "us": 10**3, "µs": 10**3, "ms": 10**6, "s": SECOND}
_UNITS |= {"m": 60 * SECOND, "h": 3600 * SECOND}
_DURATION_PART = re.compile(r"([0-9]+(?:\.[0-9]*)?|\.[0-9]+)(ns|us|µs|ms|s|m|h)")
_DURATION = re.compile(f"(?:{_DURATION_PART.pattern})+")
_TIMEDELTA = re.compile(r"P(?=.)(?:([0-9]{1,9})D)?(?:T([0-9.]+)S)?")  # As msgspec encodes one.
_LONGEST_TEXT = 64
LONGEST_DURATION = 100 * 365 * 24 * 3600 * SECOND


def parse_quantity(name: str, written: int | str) -> int:
    """The amount of resource `name` in base units."""
    scale = 1000 if name == "vcore" else 1
    if isinstance(written, int):
        if written < 0:
            raise Refused(f"{name}: {written} is negative")
        amount = written * scale
    else:
        match = _QUANTITY.fullmatch(written) if len(written) <= _LONGEST_TEXT else None
        if match and match[2] in _SUFFIXES:
            amount = int(match[1]) * _SUFFIXES[match[2]] * scale
        elif match and match[2] == "m" and name == "vcore":
            amount = int(match[1])
        else:
            advice = _advice(name, written)
            raise Refused(f"{name}: {written[:_LONGEST_TEXT]!r} is not a quantity; write {advice}")
    if amount > LARGEST:
        raise Refused(f"{name}: the quantity is too large; the most is 2^63-1 base units")
    return amount


def meant_quantity(name: str, text: str) -> str | None:
    """The quantity that `0.5`, `1.5Gi` or `16GB` stands for. Only bytes are rounded."""
    match = _LOOSE_QUANTITY.fullmatch(text)
    if not match or (suffix := match[2] or "") not in _SUFFIXES:
        return None
    amount = Decimal(match[1]) * _SUFFIXES[suffix] * (1000 if name == "vcore" else 1)
    if amount > LARGEST or (amount != round(amount) and not (name == "memory" and suffix)):
        return None
    return format_quantity(name, round(amount))


def _advice(name: str, written: str) -> str:
    if not written and ":" in name:  # YAML reads `{gpu:2}` as a name with no value.
        return "a space after the colon"
    examples = _EXAMPLES.get(name, "8, 500M or 16Gi")
    return meant_quantity(name, written) or f"a whole number, zero or more, such as {examples}"


def parse_quantities(written: Quantities) -> Amounts:
    """Amounts in base units, in name order. Zeros are kept."""
    for name in written:
        if not 0 < len(name) <= LONGEST_NAME:
            raise Refused(f"a resource name has 1 to {LONGEST_NAME} characters, not {len(name)}")
    return {name: parse_quantity(name, written[name]) for name in sorted(written)}


def format_quantity(name: str, amount: int) -> str:
    """The shortest exact text that `parse_quantity` reads back."""
    if name == "vcore":
        return f"{amount}m" if amount % 1000 else str(amount // 1000)
    exact = (f"{amount // by}{suffix}" for suffix, by in _SUFFIXES.items() if not amount % by)
    return min(exact, key=len)


def format_amounts(amounts: Mapping[str, int]) -> str:
    """For messages: `memory 8Gi, vcore 2`."""
    parts = (f"{name} {format_quantity(name, amount)}" for name, amount in amounts.items())
    return ", ".join(parts) or "nothing"


def nanoseconds(moment: Time | datetime) -> Time | int:
    """Since 1970, for a `datetime`, which is local if it has no zone. All else stays as it is."""
    return round(moment.timestamp() * 10**6) * 1000 if isinstance(moment, datetime) else moment


def parse_duration(written: str | timedelta) -> int:
    """Nanoseconds in a duration such as `500ms` or `1h30m`, or in a `timedelta`."""
    text = written.strip() if isinstance(written, str) else f"{written.total_seconds():f}s"
    if text == "0":
        return 0
    if text.startswith("-"):
        raise Refused("a duration cannot be negative")
    if delta := _TIMEDELTA.fullmatch(text):
        text = f"{24 * int(delta[1] or 0)}h{delta[2] or 0}s"
    if len(text) > _LONGEST_TEXT or not _DURATION.fullmatch(text):
        raise Refused(
            f"{text[:_LONGEST_TEXT]!r} is not a duration; write one such as 500ms, 30s or 1h30m"
        )
    total = sum(round(Decimal(n) * _UNITS[unit]) for n, unit in _DURATION_PART.findall(text))
    if total > LONGEST_DURATION:
        raise Refused(f"{text!r} is too long; the longest duration is 100 years")
    return total
