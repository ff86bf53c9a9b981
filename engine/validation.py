"""Checks requests where they enter. What passes is a private copy that the log can store."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache
from typing import Any, TypeGuard

import msgspec
from msgspec import inspect as types

from allotter.engine.commands import BARE_FIELDS, COMMANDS, AnyCommand, Command, Request
from allotter.engine.holding import AnyHolding
from allotter.engine.queries import AnyQuery
from allotter.errors import Refused
from allotter.wording import printable, suggestion

Step = Command | Mapping[str, Any]
"""A command object, or a step as a scenario writes it: `{"add_task": {...}}`."""

_AnyRequest = AnyCommand | AnyQuery | AnyHolding
_MALFORMED = (msgspec.MsgspecError, TypeError, ValueError, OverflowError, RecursionError)
_LONGEST_MESSAGE = 1_000
_DURATION_FIELD = r"\.(duration|timeout|submit)`$"
_COMMAND_TYPES = frozenset(COMMANDS.values())


def _plain(value: object) -> object:
    if isinstance(value, Mapping):
        return dict(value)
    raise TypeError(f"a {type(value).__name__} is not allowed here")


# Constructors check nothing, so a round trip through the log's own encoding does it.
_encode = msgspec.msgpack.Encoder(enc_hook=_plain).encode
_decode_request: Callable[[bytes], Request] = msgspec.msgpack.Decoder(_AnyRequest).decode
_decode_commands = msgspec.msgpack.Decoder(list[AnyCommand]).decode


def checked(request: Request | dict[str, Any]) -> Request:
    try:
        return _decode_request(_encode(request))
    except _MALFORMED as error:
        raise Refused(printable(_explain(request, error)[:_LONGEST_MESSAGE])) from None


def checked_steps(steps: Sequence[Step], first_number: int = 0) -> Sequence[Command]:
    try:
        if _COMMAND_TYPES.issuperset(map(type, steps)):
            return _decode_commands(_encode(steps))
        return _decode_commands(_encode([s if isinstance(s, Command) else _tag(s) for s in steps]))
    except (Refused, *_MALFORMED):
        for number, step in enumerate(steps, first_number):
            try:
                if not isinstance(
                    checked(step if isinstance(step, Command) else _tag(step)), AnyCommand
                ):
                    raise Refused("a lease or a job is no step")
            except Refused as refusal:
                raise Refused(f"command {number}: {refusal}") from None
        raise


def is_series(value: object) -> TypeGuard[Iterable[Any]]:
    return isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping)


def listed(value: object) -> object:
    """The items of any iterable. Anything else stays as it is, for `checked` to refuse."""
    return tuple(value) if is_series(value) else value


def _tag(step: object) -> dict[str, Any]:
    if not isinstance(step, Mapping) or len(step) != 1:
        raise Refused('expected a command, or one name with its fields: {"add_task": {...}}')
    [(name, fields)] = step.items()
    if not isinstance(name, str):
        raise Refused(f"expected the name of a command, not {type(name).__name__}")
    if name not in COMMANDS:
        raise Refused(f"unknown command {name[:100]!r}; {suggestion(name, COMMANDS)}")
    if name in BARE_FIELDS:
        fields = {BARE_FIELDS[name]: fields}
    elif fields is None:
        fields = {}
    elif not isinstance(fields, Mapping):
        raise Refused(f"{name}: expected a mapping of fields, not {type(fields).__name__}")
    return {**fields, "do": name}


def _explain(request: object, error: Exception) -> str:
    if isinstance(request, Request):
        name, fields = request.__struct_config__.tag, msgspec.structs.asdict(request)
    elif isinstance(request, dict) and isinstance(request.get("do"), str):
        name, fields = request["do"], request
    else:
        return f"expected a command or a query, not {type(request).__name__}"
    if isinstance(error, msgspec.ValidationError):
        problem, _, place = str(error).partition(" - at ")
        problem = _reworded(problem, _types_at(name, place))
        if problem == "expected `int | str`, got `float`":
            problem = "a quantity is a whole number, or text such as 500m or 1536Mi"
        elif problem.startswith("expected `str`") and re.search(_DURATION_FIELD, place):
            problem = "a duration is a timedelta, or text such as 500ms, 30s or 1h30m"
        place = place.replace("`", "").replace("$.", "").replace("[...]", "")
        return ": ".join(filter(None, (str(name), place, problem)))
    reason = {OverflowError: "a number is too large", RecursionError: "nested too deeply"}
    for field, value in fields.items():
        if not isinstance(field, str):
            return f"{name}: expected the name of a field, not {type(field).__name__}"
        try:
            _encode(value)
        except _MALFORMED:
            return f"{name}: {field}: {reason.get(type(error), error)}"
    return f"{name}: {error}"


def _reworded(problem: str, expected: Sequence[types.Type]) -> str:
    """msgspec names what is wrong in JSON's terms, and not what would be right."""
    if unknown := re.search("unknown field `(.*)`", problem, re.DOTALL):
        known = [field.encode_name for field in _fields(expected)]
        return f"unknown field {unknown[1][:100]!r}; {suggestion(unknown[1], known)}"
    choices = [str(v) for t in expected if isinstance(t, types.LiteralType) for v in t.values]
    if choices and (invalid := re.match("Invalid enum value (.{1,100})", problem)):
        return f"expected one of {', '.join(filter(None, choices))}, not {invalid[1]}"
    if problem.startswith("Expected"):
        problem = problem.replace("`object", "`dict").replace("`array", "`list")
    return re.sub("^(Expected|Invalid|Object|Number)", lambda word: word[0].lower(), problem)


def _types_at(name: object, place: str) -> list[types.Type]:
    """What a request may hold at a place such as `$.gang.task_groups[0]`."""
    found = [t for t in _request_types() if getattr(t, "tag", None) == name]
    for key in re.findall(r"\.(\w+)", place):
        found = [t for f in _fields(found) if f.encode_name == key for t in _members(f.type)]
    return found


@cache
def _request_types() -> list[types.Type]:
    return _members(types.type_info(_AnyRequest))


def _members(info: types.Type) -> list[types.Type]:
    match info:
        case types.Metadata():
            return _members(info.type)
        case types.CollectionType():
            return _members(info.item_type)
        case types.UnionType():
            return [member for each in info.types for member in _members(each)]
    return [info]


def _fields(infos: Sequence[types.Type]) -> list[types.Field]:
    return [field for info in infos if isinstance(info, types.StructType) for field in info.fields]
