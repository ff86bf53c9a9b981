"""Decodes a faultless JSON scenario straight into commands, as large generated ones need.

Whatever the general reader might judge otherwise is left to it. It is slower, and can say where a
fault is.
"""

from collections import deque
from functools import cache, partial
from itertools import compress, count
from typing import Any

import msgspec
from msgspec import Raw
from msgspec.structs import astuple

from allotter.commands import BARE_FIELDS
from allotter.documents import Problem, parse_document
from allotter.errors import Refused
from allotter.simulate.scenario import STEPS, InvalidReconfigure, Step
from allotter.simulate.steps import read_step

_USUAL_STEPS = ("add_node", "submit_app", "add_task", "finish_task", "settle", "advance", "expect")


def _written_type(name: str) -> Any:
    if name not in BARE_FIELDS:
        return STEPS[name]
    kind = STEPS[name].__annotations__[BARE_FIELDS[name]]
    return Raw if kind == dict[str, Any] else kind


def _strict(name: str, fields: list[Any]) -> Any:
    return msgspec.defstruct(name, fields, forbid_unknown_fields=True, omit_defaults=True, gc=False)


@cache
def _file_type(names: tuple[str, ...]) -> Any:
    step = _strict("Step", [(name, _written_type(name), None) for name in names])
    steps = list[step]  # type: ignore[valid-type]
    return _strict("File", [("steps", steps), ("config", Raw, None), ("description", str, None)])


def _decode(content: bytes) -> Any:
    """A step has a field for every name that it might have, so the usual few are tried first."""
    try:
        return msgspec.json.decode(content, type=_file_type(_USUAL_STEPS))
    except msgspec.ValidationError:
        return msgspec.json.decode(content, type=_file_type(tuple(STEPS)))


def decode_plain_json(content: bytes) -> tuple[Any, deque[Step]] | None:
    """The configuration as written and the steps, or None if the general reader is needed."""
    try:
        file = _decode(content)
        if _repeats_a_key(content, file):
            return None
        named = map(partial(filter, None), map(astuple, file.steps))
        steps = [step for [step] in named]  # Unless each has one name, this raises.
        for number in compress(count(), map((Raw, str).__contains__, map(type, steps))):
            steps[number] = _bare_step(file.steps[number], steps[number])
        return _general([file.config])[0], deque(steps)
    except (msgspec.DecodeError, ValueError, RecursionError, Refused):
        return None


def _bare_step(written: Any, value: Raw | str) -> Step:
    if isinstance(value, str):
        [name] = (name for name in BARE_FIELDS if getattr(written, name, None) is value)
        step: Step | None = msgspec.convert({BARE_FIELDS[name]: value}, STEPS[name])
        problems: list[Problem] = []
    else:  # It holds a whole queue file.
        step, problems = read_step(_general(written))
    if problems or step is None or isinstance(step, InvalidReconfigure):
        raise ValueError("the general reader will say what is wrong")
    return step


def _general(value: object) -> Any:
    return parse_document(msgspec.json.encode(value), "").data


def _repeats_a_key(content: bytes, file: Any) -> bool:
    """Whether it has a repeated key, of which msgspec keeps the last."""
    steps = msgspec.json.encode(file.steps)
    rest = msgspec.json.encode(msgspec.structs.replace(file, steps=[]))
    # Each key has its colon. Encoding adds a tag to each command, and drops defaults.
    colons = content.count(b":")
    if colons == steps.count(b":") - steps.count(b'{"do":') + rest.count(b":"):
        return False
    return colons != msgspec.json.encode(msgspec.json.decode(content)).count(b":")
