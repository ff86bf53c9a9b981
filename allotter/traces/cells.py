"""What a cell may hold. A value that could be read in two ways is refused."""

import re
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from functools import lru_cache
from typing import TypeVar

from allotter.errors import Refused
from allotter.limits import LONGEST_ID
from allotter.resources import (
    LARGEST,
    LONGEST_DURATION,
    SECOND,
    format_quantity,
    parse_duration,
    parse_quantity,
)
from allotter.traces.table import Row
from allotter.wording import shown

Value = TypeVar("Value")

RESOURCE_ALIASES = {"cpu": "vcore", "cpus": "vcore", "cores": "vcore", "vcores": "vcore"}
RESOURCE_ALIASES |= {"mem": "memory", "gpus": "gpu"}
_OWN_RESOURCE = "resource:"

_NUMBER = re.compile(r"([0-9]{1,24})(?:([.,])([0-9]{1,18}))?")
_SCIENTIFIC = re.compile(r"[0-9](?:[.,][0-9]{1,18})?[eE][-+][0-9]{2}")
_AMOUNT = re.compile(r"([0-9.,]+(?:[eE][-+][0-9]+)?)\s*([a-zA-Z]*)")
_CLOCK = re.compile(r"(?:([0-9]{1,5})-)?([0-9]{1,6}):([0-5][0-9]):([0-5][0-9](?:\.[0-9]{1,9})?)")
_DATE_START = re.compile(r"[0-9]{4}[-/][0-9]{2}[-/][0-9]{2}")
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def cell(row: Row, column: str, read: Callable[..., Value], *more: object) -> Value:
    try:
        return read(row.get(column, ""), *more)
    except Refused as refusal:
        raise Refused(f"{column}: {refusal}") from None


def name(text: str) -> str:
    if len(text) > LONGEST_ID - 16:  # Leaves room for a number that tells equal ids apart.
        raise Refused(f"{shown(text)} is too long")
    return text


def _number(text: str, delimiter: str) -> Decimal | None:
    """Where cells are parted by semicolons, a comma or a point may be the decimal mark."""
    if _SCIENTIFIC.fullmatch(text):  # A spreadsheet rounds long numbers into this form.
        number = Decimal(text.replace(",", "."))
        return number if number.as_tuple().exponent in range(-30, 3) else None
    if not (match := _NUMBER.fullmatch(text)):
        return None
    whole, mark, fraction = match.groups("")
    may_be_grouped = len(fraction) == 3 and len(whole) <= 3 and not whole.startswith("0")
    if may_be_grouped and (mark == "," or delimiter == ";"):
        raise Refused(
            f"{shown(text)} may be a fraction or thousands; "
            f"write {whole}{fraction}, or {whole}.{fraction}0"
        )
    return Decimal(f"{whole}.{fraction}")


def whole_number(text: str, least: int, most: int) -> int:
    digits = re.fullmatch(r"([-+]?[0-9]{1,18})(?:[.,]0{1,2})?", text)
    if not digits or not least <= int(digits[1]) <= most:
        raise Refused(f"{shown(text)} is not a whole number from {least:,} to {most:,}")
    return int(digits[1])


@lru_cache(maxsize=4096)
def duration(text: str, delimiter: str) -> int:
    """Seconds, `1h30m`, or `[DAYS-]HH:MM:SS`."""
    seconds = _number(text, delimiter)
    if clock := _CLOCK.fullmatch(text):
        days, hours, minutes, rest = map(Decimal, clock.groups("0"))
        seconds = ((days * 24 + hours) * 60 + minutes) * 60 + rest
    if seconds is None:
        try:
            return parse_duration(text.replace(" ", ""))
        except Refused:
            raise Refused(f"{shown(text)} is no time; write 5400, 1h30m or 1:30:00") from None
    if seconds * SECOND > LONGEST_DURATION:
        raise Refused(f"{shown(text)} seconds is more than 100 years")
    return round(seconds * SECOND)


def moment(text: str, delimiter: str) -> tuple[str, int]:
    """Its kind and its nanoseconds. Only moments of one kind can be compared."""
    if _DATE_START.match(text):
        try:
            date = datetime.fromisoformat(text.replace("/", "-"))
        except ValueError:
            raise Refused(f"{shown(text)} is no date; write 2024-03-01 09:30:00") from None
        kind = "a date with a zone" if date.tzinfo else "a date"
        return kind, (date.replace(tzinfo=date.tzinfo or UTC) - _EPOCH) // timedelta(0, 0, 1) * 1000
    if re.match(r"[0-9]{1,2}[-/.]\w{1,9}[-/.][0-9]{2}", text):
        raise Refused(f"{shown(text)}: day and month can be confused; write 2024-03-01 09:30:00")
    return "an offset", duration(text, delimiter)


def written_duration(nanoseconds: int) -> str:
    return f"{Decimal(nanoseconds) / SECOND:f}s"


@lru_cache(maxsize=4096)
def amount(text: str, kind: str, delimiter: str) -> int:
    """In base units. Beside a quantity of queues.yaml, it may be `0.5`, `1.5Gi` or `16 GiB`."""
    match = _AMOUNT.fullmatch(text)
    number = _number(match[1], delimiter) if match else None
    if match is None or number is None:
        return parse_quantity(kind, text or 0)
    try:
        total = number * parse_quantity(kind, "1" + re.sub("(?<=[kMGTPEi])B$", "", match[2]))
    except Refused:
        return parse_quantity(kind, text)
    if kind == "memory" and not match[2] and 0 < total < 2**20:
        raise Refused(f"{shown(text)} would be bytes; add a unit, such as Mi or Gi")
    if total > LARGEST or (total % 1 and kind != "memory"):
        return parse_quantity(kind, text)
    return round(total)


def resource_columns(columns: list[str]) -> dict[str, str]:
    """Each column that holds an amount, with its resource."""
    usual = {column: column for column in columns if column in RESOURCE_ALIASES.values()}
    own = (column for column in columns if column.startswith(_OWN_RESOURCE))
    return usual | {column: column.removeprefix(_OWN_RESOURCE) for column in own}


def resource_name(written: str) -> str:
    """The usual resources may be in any letter case. Others keep their spelling."""
    name = RESOURCE_ALIASES.get(written.lower(), written.lower())
    return name if name in RESOURCE_ALIASES.values() else written.removeprefix(_OWN_RESOURCE)


def pairs(text: str) -> dict[str, str]:
    """`a=1,b=2`, or with spaces or semicolons between."""
    found = {}
    for part in filter(None, re.split(r"[,;\s]+", text)):
        key, _, value = part.partition("=")
        if not (key and value):
            raise Refused(f"{shown(part)} is not NAME=VALUE")
        if key in found:
            raise Refused(f"{shown(key)} is given twice")
        found[key] = value
    return found


def resources(row: Row, columns: dict[str, str], delimiter: str) -> dict[str, int | str]:
    """From a column for each, and from the column `resources`."""
    written = [(kind, row[column]) for column, kind in columns.items() if row[column]]
    written += [(resource_name(key), text) for key, text in cell(row, "resources", pairs).items()]
    amounts = {}
    for kind, text in written:
        if kind in amounts:
            raise Refused(f"{shown(kind)} is given twice")
        try:
            amounts[kind] = amount(text, kind, delimiter)
        except Refused as refusal:
            raise Refused(f"{kind}: {str(refusal).removeprefix(f'{kind}: ')}") from None
    return quantities(amounts)


def quantities(amounts: dict[str, int]) -> dict[str, int | str]:
    if not any(amounts.values()):
        raise Refused("it has no resources")
    return {kind: _quantity(kind, amount) for kind, amount in sorted(amounts.items()) if amount}


_quantity = lru_cache(maxsize=4096)(format_quantity)
