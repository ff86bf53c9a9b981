"""Plain data to msgspec types.

`msgspec.convert` stops at the first problem, hides the keys of mappings in its paths, and cannot
read a scalar by the type of its field. This walks msgspec's description of a type, and does.
"""

from collections.abc import Callable, Iterable, Mapping
from functools import cache
from typing import Annotated, Any, TypeVar

import msgspec
from msgspec import inspect as types

from allotter.documents import scalars
from allotter.documents.base import MAX_DEPTH, MAX_REPORTED, KeyPath, Problem
from allotter.documents.scalars import expected
from allotter.wording import shown, suggestion

T = TypeVar("T")
Problems = list[Problem]
_SCALARS: dict[type, tuple[type, Callable[[object], Any]]] = {
    types.StrType: (str, scalars.read_text),
    types.BoolType: (bool, scalars.read_boolean),
    types.IntType: (int, scalars.read_integer),
    types.FloatType: (float, scalars.read_float),
}
_UNBOUNDED = {kind: info() for info, (kind, _) in _SCALARS.items()}
_type_info = cache(types.type_info)


class _GiveUp(Exception):
    """The last problem makes it pointless to go on."""


def check(data: object, kind: type[T]) -> tuple[T, Problems]:
    """`data` as a `kind`, and every problem found. Null in an optional field means its default.

    A faulty part is replaced by a blank one, so that the caller can still check the rest. A union's
    members must differ in shape.
    """
    problems: Problems = []
    hashable: Any = kind
    info = _type_info(hashable)
    try:
        return _read(info, data, (), problems), problems
    except _GiveUp:
        return _read(info, None, (), []), problems


def _read(info: Any, value: Any, path: KeyPath, problems: Problems) -> Any:
    if type(info) is types.Metadata:
        info = info.type
    return _READERS[type(info)](info, value, path, problems)


def _scalar(info: Any, value: Any, path: KeyPath, problems: Problems) -> Any:
    try:
        return _parse(info, value)
    except ValueError as error:
        _note(problems, path, str(error))
        return _SCALARS[type(info)][0]()


def _parse(info: Any, value: Any) -> Any:
    kind, parse = _SCALARS[type(info)]
    if info == _UNBOUNDED[kind]:
        return parse(value)
    try:
        return msgspec.convert(parse(value), _bounded(kind, **msgspec.structs.asdict(info)))
    except msgspec.ValidationError as error:
        bound = str(error).removeprefix(f"Expected `{kind.__name__}`")
        raise ValueError(expected(("text" if kind is str else "a number") + bound, value)) from None


@cache
def _bounded(kind: type, **bounds: Any) -> Any:
    return Annotated[kind, msgspec.Meta(**bounds)]


def _literal(info: types.LiteralType, value: Any, path: KeyPath, problems: Problems) -> Any:
    if value in info.values:
        return str(value)
    _note(problems, path, expected(" or ".join(map(str, filter(None, info.values))), value))
    return info.values[0]


def _list(info: types.CollectionType, value: Any, path: KeyPath, problems: Problems) -> Any:
    if isinstance(value, list | tuple):
        _check_length(info, "a list", value, path, problems)
    else:
        _note(problems, path, expected("a list", value))
        value = ()
    items = [_read(info.item_type, item, (*path, i), problems) for i, item in enumerate(value)]
    return items if type(info) is types.ListType else tuple(items)


def _dict(info: types.DictType, value: Any, path: KeyPath, problems: Problems) -> Any:
    result = {}
    for key, item in _items(value, path, problems):
        try:
            name = _parse(info.key_type, key)
        except ValueError as error:
            _note(problems, path, f"in a key: {error}")
        else:
            result[name] = _read(info.value_type, item, (*path, name), problems)
    _check_length(info, "a mapping", result, path, problems)
    return result


def _struct(info: types.StructType, value: Any, path: KeyPath, problems: Problems) -> Any:
    fields, required = _fields(info.cls)
    given, known_before = {}, len(problems)
    for key, item in _items(value, path, problems):
        if field := fields.get(key):
            if item is not None or _takes_null(field.type):
                given[field.name] = _read(field.type, item, (*path, key), problems)
        else:
            word = key if isinstance(key, str) else scalars.describe(key)
            message = f"unknown key {shown(word)}; {_advice(word, fields)}"
            problems.append(Problem((*path, word), message))
    for field in required:
        if field.name not in given:
            given[field.name] = _read(field.type, None, path, [])
            if isinstance(value, Mapping):
                key = field.encode_name
                problems.append(Problem((*path, key), f"the key {key!r} is required"))
    try:
        return info.cls(**given)
    except ValueError as error:  # From `__post_init__`, which blank parts would mislead.
        if len(problems) == known_before:
            _note(problems, path, str(error))
        return None


def _advice(key: str, fields: dict[str, types.Field]) -> str:
    """For an unknown key, which may be a right one with the wrong spacing or indentation."""
    if key.partition(":")[0] in fields:
        return "write a space after the colon"
    if homes := [repr(name) for name, field in fields.items() if _has_key(field.type, key)]:
        return f"it belongs under {' or '.join(homes)}"
    return suggestion(key, fields)


def _has_key(info: types.Type, key: str) -> bool:
    match info:
        case types.Metadata(type=inner) | types.CollectionType(item_type=inner):
            return _has_key(inner, key)
        case types.UnionType(types=members):
            return any(_has_key(member, key) for member in members)
    return isinstance(info, types.StructType) and key in _fields(info.cls)[0]


@cache
def _fields(struct: type) -> tuple[dict[str, types.Field], list[types.Field]]:
    """All by their key, and the required ones."""
    info: Any = _type_info(struct)
    return {f.encode_name: f for f in info.fields}, [f for f in info.fields if f.required]


def _union(info: types.UnionType, value: Any, path: KeyPath, problems: Problems) -> Any:
    if value is None and info.includes_none:
        return None
    members = [member for member in info.types if type(member) is not types.NoneType]
    if len(members) > 1:
        shape = (
            dict if isinstance(value, Mapping) else list if type(value) is tuple else type(value)
        )
        # Text suits any scalar, and a value of no fitting shape gets the first member's complaint.
        by_shape = {_shape(member): member for member in members}
        members[0] = by_shape.get(shape) or by_shape.get(str) or members[0]
    return _read(members[0], value, path, problems)


_READERS: dict[type, Callable[[Any, Any, KeyPath, Problems], Any]] = {
    **dict.fromkeys(_SCALARS, _scalar),
    types.AnyType: lambda info, value, path, problems: value,
    types.LiteralType: _literal,
    types.ListType: _list,
    types.VarTupleType: _list,
    types.DictType: _dict,
    types.StructType: _struct,
    types.UnionType: _union,
}
_SHAPES: dict[type, type] = {
    **{info: kind for info, (kind, _) in _SCALARS.items()},
    **dict.fromkeys((types.StructType, types.DictType), dict),
    **dict.fromkeys((types.ListType, types.VarTupleType), list),
}


def _shape(info: types.Type) -> type:
    return _shape(info.type) if type(info) is types.Metadata else _SHAPES.get(type(info), str)


def _takes_null(info: types.Type) -> bool:
    return info.includes_none if type(info) is types.UnionType else type(info) is types.AnyType


def _items(value: Any, path: KeyPath, problems: Problems) -> Iterable[tuple[Any, Any]]:
    if len(path) > MAX_DEPTH:  # Data from Python has passed no reader, and may hold itself.
        problems.append(Problem(path[:6], f"nested more than {MAX_DEPTH} deep"))
        raise _GiveUp
    if len(problems) > 10 * MAX_REPORTED:
        raise _GiveUp
    if type(value) is dict or isinstance(value, Mapping):
        return value.items()
    _note(problems, path, expected("a mapping", value))
    return ()


def _check_length(info: Any, noun: str, value: Any, path: KeyPath, problems: Problems) -> None:
    if len(value) < (info.min_length or 0):
        _note(problems, path, expected(f"{noun} of length >= {info.min_length}", len(value)))
    elif info.max_length is not None and len(value) > info.max_length:
        _note(problems, path, expected(f"{noun} of length <= {info.max_length}", len(value)))


def _note(problems: Problems, path: KeyPath, message: str) -> None:
    key = next((step for step in reversed(path) if isinstance(step, str)), None)
    problems.append(Problem(path, f"{key[:100]}: {message}" if key else message))
