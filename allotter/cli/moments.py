"""Times as people type them."""

import re
import time
from datetime import datetime

from allotter import Queries
from allotter.cli.terminal import format_time, is_virtual
from allotter.errors import Refused
from allotter.resources import LARGEST, SECOND, parse_duration
from allotter.wording import shown

_WITHIN_A_MILLISECOND = 10**6 - 1
_DAYS = re.compile("^([0-9]{1,6})d")


async def parse_time(source: Queries, option: str, text: str) -> int:
    """A date, `now`, `+1h` from the start, or `1h`: that long ago, but on a virtual clock `+1h`."""
    start = await _start(source)
    virtual = is_virtual(start)
    try:
        span = _span(text)
    except Refused:
        pass
    else:
        if virtual:
            return span
        return start + span if text.startswith("+") else max(time.time_ns() - span, 0)
    if text == "now":
        return (await source.position()).now if virtual else time.time_ns()
    examples = "+1h30m, as the log's clock is virtual"
    if not virtual:
        examples = "2024-03-01T09:30, 2h (ago) or +2h (from the start)"
        try:
            date = datetime.fromisoformat(text)
            return min(max(round(date.timestamp() * 10**6) * (SECOND // 10**6), 0), LARGEST // 2)
        except (ValueError, OverflowError, OSError):
            pass
    raise Refused(f"{option}: {shown(text)} is not a time; write one such as {examples}")


def _span(text: str) -> int:
    if text == "0":
        raise Refused("it may mean the start, or no time ago")
    return parse_duration(_DAYS.sub(lambda days: f"{int(days[1]) * 24}h", text.removeprefix("+")))


async def as_of(source: Queries, text: str) -> Queries:
    """What `--at` names: a sequence number, or a time."""
    if text.isascii() and text.isdigit():
        if not text.strip("0"):
            raise Refused("--at: events are numbered from 1; +0s is the time of the first")
        return source.at(sequence=min(int(text[:20]), 2**62))
    at, start = await parse_time(source, "--at", text), await _start(source)
    if not is_virtual(start):
        if at > time.time_ns() and at > (await source.position()).now:
            raise Refused(f"--at: {format_time(at)} is in the future")
        at += _WITHIN_A_MILLISECOND  # So that a time that was printed includes its event.
    if at < start:
        raise Refused(f"--at: the log starts later, at {format_time(start)}")
    return source.at(time=at)


async def _start(source: Queries) -> int:
    async for record in source.events(follow=False):
        return record.event.at
    return 0
