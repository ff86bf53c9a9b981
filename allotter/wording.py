"""Users' text within messages."""

from collections.abc import Iterable
from functools import lru_cache

LONGEST_SHOWN = 80


def shown(text: str) -> str:
    """A user's text in quotes, cut to a length that suits a message."""
    return repr(text[:LONGEST_SHOWN]) + ("..." if len(text) > LONGEST_SHOWN else "")


def printable(line: str) -> str:
    """Escape whatever would break the line or steer a terminal."""
    if line.isprintable():
        return line
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in line)


def suggestion(word: str, choices: Iterable[str]) -> str:
    """The end of a message about an unknown word: the nearest right one, or else all of them."""
    options = tuple(choices)
    if nearest := _nearest(word[:100].lower(), options):
        return f"did you mean {nearest!r}?"
    return f"expected one of {', '.join(options)}" if options else "expected none"


@lru_cache(maxsize=256)
def _nearest(word: str, choices: tuple[str, ...]) -> str | None:
    from difflib import get_close_matches

    return next(iter(get_close_matches(word, choices, n=1, cutoff=0.65)), None)
