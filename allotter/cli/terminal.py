"""Lines for people and for programs. Users' text never reaches a terminal as control codes."""

import re
import sys
from datetime import UTC, datetime

import msgspec

from allotter.resources import LONGEST_DURATION, SECOND
from allotter.wording import printable

_UNESCAPED_CONTROLS = re.compile("[\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def displayable(text: str) -> str:
    """With escapes for control codes, and for what the output's encoding lacks."""
    encoding = sys.stdout.encoding
    return printable(text).encode(encoding, "backslashreplace").decode(encoding)


def say(line: str) -> None:
    print(displayable(line))


def complain(line: str) -> None:
    print(printable(line), file=sys.stderr)


def say_json(value: object) -> None:
    """One line of UTF-8, whatever the locale."""
    encoded = msgspec.json.encode(value)
    if not encoded.isascii() or b"\x7f" in encoded:
        encoded = _UNESCAPED_CONTROLS.sub(_escape, encoded.decode()).encode()
    sys.stdout.buffer.write(encoded + b"\n")


def _escape(match: re.Match[str]) -> str:
    return f"\\u{ord(match[0]):04x}"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def format_duration(nanoseconds: int) -> str:
    """As a scenario writes it, to the millisecond: `1h30m`, `2.5s`."""
    minutes, milliseconds = divmod(nanoseconds // 10**6, 60_000)
    parts = zip((*divmod(minutes, 60), milliseconds / 1000), "hms", strict=True)
    return "".join(f"{amount:.10g}{unit}" for amount, unit in parts if amount) or "0s"


def is_virtual(at: int) -> bool:
    """A virtual clock starts at zero, and a real one long after."""
    return at < LONGEST_DURATION // 4


def format_time(at: int) -> str:
    """A date in UTC. A virtual clock starts at zero, so its times show as `+1m30s`."""
    if is_virtual(at):
        return f"+{format_duration(at)}"
    moment = datetime.fromtimestamp(at // SECOND, UTC)
    return f"{moment:%Y-%m-%dT%H:%M:%S}.{at % SECOND // 10**6:03}Z"
