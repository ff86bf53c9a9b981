"""Limits on documents, places within them, and how problems are worded."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from allotter.errors import Refused
from allotter.wording import LONGEST_SHOWN, printable

MAX_BYTES = 256 * 2**20
MAX_DEPTH = 150  # Lists and mappings within one another.
MAX_ALIASED = 1_000_000  # Values that aliases may add to a document.
MAX_REPORTED = 1000

KeyPath = tuple[str | int, ...]
"""The keys and indexes that lead from the top of a document to a value."""
Locator = Callable[[KeyPath], str]
"""Names the place of a value for a message, such as `queues.yaml:12:7`."""
Position = tuple[int, int]
"""Line and column, from 1."""


class DocumentError(Refused):
    """The file cannot be read, or does not have the expected form."""


class Problem(NamedTuple):
    path: KeyPath
    message: str


class Quoted(str):
    """Text that would be a number or a boolean, had it not been written in quotes."""

    __slots__ = ()


_NUMBER_OR_BOOLEAN = re.compile("[-+.0-9]|(?:true|false)$", re.IGNORECASE)


def quoted(text: str) -> str:
    return Quoted(text) if _NUMBER_OR_BOOLEAN.match(text) else text


def format_path(path: KeyPath) -> str:
    steps = (f"[{step}]" if isinstance(step, int) else f".{step[:LONGEST_SHOWN]}" for step in path)
    return "$" + "".join(steps)


def report(problems: Sequence[Problem], locate: Locator = format_path) -> list[str]:
    """One `place: message` line for each problem."""
    lines = [printable(f"{locate(path)}: {message}") for path, message in problems[:MAX_REPORTED]]
    if len(problems) > MAX_REPORTED:
        lines.append(f"and {len(problems) - MAX_REPORTED:,} more")
    return lines
