"""Text, numbers and booleans from what a file or a Python caller gives.

Each reader raises `ValueError` with a message for the user. Spellings are those of YuniKorn's
YAML library.
"""

import re
from collections.abc import Mapping
from datetime import timedelta

from allotter.documents.base import Quoted
from allotter.wording import shown

_BOOLEANS = {
    spelling: meaning
    for words, meaning in (("true yes y on", True), ("false no n off", False))
    for word in words.split()
    for spelling in (word, word.title(), word.upper())
}
_OCTAL = re.compile("[-+]?0[0-7]+")
_LONGEST_NUMBER = 400
_MOST_BITS = 1000


def describe(value: object) -> str:
    if isinstance(value, str):
        return shown(value)
    if isinstance(value, Mapping):
        return "a mapping"
    if isinstance(value, list | tuple):
        return "a list"
    if isinstance(value, int) and value.bit_length() > _MOST_BITS:
        return "a number this large"
    if isinstance(value, int | float):
        return repr(value)
    return "an empty value" if value is None else f"a value of type {type(value).__name__}"


def expected(what: str, value: object) -> str:
    return f"expected {what}, not {describe(value)}"


def read_text(value: object) -> str:
    if type(value) is str and value.isascii():
        return value
    if isinstance(value, str):
        try:
            return value.encode().decode()  # Also makes a plain `str` of a subclass.
        except UnicodeEncodeError:
            raise ValueError(f"{shown(value)} is not valid Unicode") from None
    if value is None:
        return ""
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, float) or (isinstance(value, int) and value.bit_length() <= _MOST_BITS):
        return str(value)
    if isinstance(value, timedelta):
        return f"{value.total_seconds():f}s"
    raise ValueError(expected("text", value))


def read_boolean(value: object) -> bool:
    if isinstance(value, bool):
        return value
    if isinstance(value, str) and value in _BOOLEANS:
        _refuse_quoted("true or false", value)
        return _BOOLEANS[value]
    raise ValueError(expected("true or false", value))


def read_integer(value: object) -> int:
    number = _number(value, "a whole number")
    if isinstance(number, float) and not number.is_integer():
        raise ValueError(expected("a whole number", value))
    return int(number)


def read_float(value: object) -> float:
    return float(_number(value, "a number"))


def _number(value: object, what: str) -> int | float:
    number = _parse_number(value) if isinstance(value, str) else value
    # The comparison also turns away infinities and NaN.
    if isinstance(number, bool) or not isinstance(number, int | float) or not abs(number) < 1e300:
        raise ValueError(expected(what, value))
    _refuse_quoted(what, value)
    return number


def _parse_number(text: str) -> int | float | None:
    if len(text) > _LONGEST_NUMBER or not text.isascii():
        return None
    try:
        return int(text, 8 if _OCTAL.fullmatch(text) else 0)
    except ValueError:
        try:
            return float(text)
        except ValueError:
            return None


def _refuse_quoted(what: str, value: object) -> None:
    if isinstance(value, Quoted):
        raise ValueError(f"expected {what}, not the text {shown(value)}; remove the quotes")
