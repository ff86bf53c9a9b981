"""Plain data to msgspec types.

`msgspec.convert` stops at the first problem and hides the keys of mappings in its paths. This goes
on to the end, and reads scalars by the type of their field.
"""

from collections.abc import Callable, Hashable, Iterable, Mapping
from functools import cache
from typing import Annotated, Any, TypeVar, cast

import msgspec
from msgspec import inspect as types

from allotter.documents import scalars
from allotter.documents.base import (
    MAX_DEPTH,
    MAX_REPORTED,
    DocumentError,
    KeyPath,
    Locator,
    Problem,
    format_path,
    report,
)
from allotter.documents.scalars import expected
from allotter.wording import shown, suggestion

T = TypeVar("T")
_Reader = Callable[[Any, KeyPath, list[Problem]], Any]
_SCALARS: dict[type, tuple[type, Callable[[object], Any]]] = {
    types.StrType: (str, scalars.read_text),
    types.BoolType: (bool, scalars.read_boolean),
    types.IntType: (int, scalars.read_integer),
    types.FloatType: (float, scalars.read_float),
}
_CONSTRAINTS = ("gt", "ge", "lt", "le", "multiple_of", "pattern", "min_length", "max_length")


class _GiveUp(Exception):
    """The last problem makes it pointless to go on."""


def check(data: object, kind: type[T]) -> tuple[T, list[Problem]]:
    """`data` as a `kind`, and every problem found. Null in an optional field means its default.

    A faulty part is replaced by a blank one, so that the caller can still check the rest. Supports
    Structs, dicts with text keys, lists, tuples of one type, scalars, Literals, Any, and unions of
    types that differ in shape.
    """
    problems: list[Problem] = []
    read = _reader_for(cast(Hashable, kind))
    try:
        return read(data, (), problems), problems
    except _GiveUp:
        return read(None, (), []), problems


def convert(data: object, kind: type[T], locate: Locator = format_path) -> T:
    """`data` as a `kind`, or a `DocumentError` that lists every problem."""
    value, problems = check(data, kind)
    if problems:
        raise DocumentError("\n".join(report(problems, locate)))
    return value


@cache
def _reader_for(kind: Any) -> _Reader:
    return _reader(types.type_info(kind), {})


def _reader(info: types.Type, structs: dict[type, _Reader]) -> _Reader:
    """`structs` holds the readers under construction, which recursive types refer to."""
    match info:
        case types.Metadata():
            return _reader(info.type, structs)
        case types.AnyType():
            return lambda value, path, problems: value
        case types.StructType():
            return structs.get(info.cls) or _struct_reader(info, structs)
        case types.DictType():
            return _dict_reader(_reader(info.value_type, structs))
        case types.ListType():
            return _list_reader(_reader(info.item_type, structs), list)
        case types.VarTupleType():
            return _list_reader(_reader(info.item_type, structs), tuple)
        case types.UnionType():
            return _union_reader(info, structs)
        case types.LiteralType():
            return _literal_reader(info)
    return _scalar_reader(info)


def _scalar_reader(info: types.Type) -> _Reader:
    kind, parse = _SCALARS[type(info)]
    bounds = {name: v for name in _CONSTRAINTS if (v := getattr(info, name, None)) is not None}
    bounded: Any = Annotated[kind, msgspec.Meta(**bounds)] if bounds else None

    def read(value: Any, path: KeyPath, problems: list[Problem]) -> Any:
        try:
            return msgspec.convert(parse(value), bounded) if bounded else parse(value)
        except msgspec.ValidationError as error:
            bound = str(error).removeprefix(f"Expected `{kind.__name__}`")
            _note(problems, path, expected(("text" if kind is str else "a number") + bound, value))
        except ValueError as error:
            _note(problems, path, str(error))
        return kind()

    return read


def _literal_reader(info: types.LiteralType) -> _Reader:
    choices = {str(choice): choice for choice in info.values}

    def read(value: Any, path: KeyPath, problems: list[Problem]) -> Any:
        if isinstance(value, str) and value in choices:
            return choices[value]
        if value not in info.values:
            _note(problems, path, expected(" or ".join(filter(None, choices)), value))
            return info.values[0]
        return value

    return read


def _list_reader(read_item: _Reader, build: Callable[[list[Any]], Any]) -> _Reader:
    def read(value: Any, path: KeyPath, problems: list[Problem]) -> Any:
        if not isinstance(value, list | tuple):
            _note(problems, path, expected("a list", value))
            value = ()
        return build([read_item(item, (*path, i), problems) for i, item in enumerate(value)])

    return read


def _dict_reader(read_value: _Reader) -> _Reader:
    def read(value: Any, path: KeyPath, problems: list[Problem]) -> Any:
        result = {}
        for key, item in _items(value, path, problems):
            try:
                name = scalars.read_text(key)
            except ValueError as error:
                _note(problems, path, f"in a key: {error}")
            else:
                result[name] = read_value(item, (*path, name), problems)
        return result

    return read


def _struct_reader(info: types.StructType, structs: dict[type, _Reader]) -> _Reader:
    fields: dict[str, tuple[str, _Reader, bool]] = {}
    required = [field.encode_name for field in info.fields if field.required]

    def read(value: Any, path: KeyPath, problems: list[Problem]) -> Any:
        given = {}
        known_before = len(problems)
        for key, item in _items(value, path, problems):
            if key in fields:
                name, read_field, takes_null = fields[key]
                if item is not None or takes_null:
                    given[name] = read_field(item, (*path, key), problems)
            elif info.forbid_unknown_fields and key != info.tag_field:
                word = key if isinstance(key, str) else scalars.describe(key)
                message = f"unknown key {shown(word)}; {suggestion(word, fields)}"
                problems.append(Problem((*path, word), message))
        for key in required:
            name, read_field, _ = fields[key]
            if name not in given:
                given[name] = read_field(None, path, [])
                if isinstance(value, Mapping):
                    problems.append(Problem((*path, key), f"the key {key!r} is required"))
        try:
            return info.cls(**given)
        except ValueError as error:  # From `__post_init__`, which blank parts would mislead.
            if len(problems) == known_before:
                _note(problems, path, str(error))
            return None

    structs[info.cls] = read
    for field in info.fields:
        read_field = _reader(field.type, structs)
        fields[field.encode_name] = field.name, read_field, _takes_null(field.type)
    return read


def _union_reader(info: types.UnionType, structs: dict[type, _Reader]) -> _Reader:
    members = [_bare(member) for member in info.types if not isinstance(member, types.NoneType)]
    if sum(isinstance(member, types.StructType) for member in members) > 1:
        raise TypeError("a union of several Structs is not supported")
    readers = {_shape(member): _reader(member, structs) for member in members}
    # Text suits any scalar, and a value of no fitting shape gets the first member's complaint.
    fallback = readers.get(str) or next(iter(readers.values()))
    nullable = info.includes_none

    def read(value: Any, path: KeyPath, problems: list[Problem]) -> Any:
        if value is None and nullable:
            return None
        shape = list if type(value) is tuple else type(value)
        if shape not in readers and isinstance(value, Mapping):
            shape = dict
        return readers.get(shape, fallback)(value, path, problems)

    return read


def _shape(info: types.Type) -> type:
    if isinstance(info, types.StructType | types.DictType):
        return dict
    if isinstance(info, types.CollectionType):
        return list
    return _SCALARS[type(info)][0] if type(info) in _SCALARS else str


def _bare(info: types.Type) -> types.Type:
    return info.type if isinstance(info, types.Metadata) else info


def _takes_null(info: types.Type) -> bool:
    info = _bare(info)
    return info.includes_none if isinstance(info, types.UnionType) else type(info) is types.AnyType


def _items(value: Any, path: KeyPath, problems: list[Problem]) -> Iterable[tuple[Any, Any]]:
    if len(path) > MAX_DEPTH:  # Data from Python has passed no reader, and may hold itself.
        problems.append(Problem(path[:6], f"nested more than {MAX_DEPTH} deep"))
        raise _GiveUp
    if len(problems) > 10 * MAX_REPORTED:
        raise _GiveUp
    if type(value) is dict or isinstance(value, Mapping):
        return value.items()
    _note(problems, path, expected("a mapping", value))
    return ()


def _note(problems: list[Problem], path: KeyPath, message: str) -> None:
    key = next((step for step in reversed(path) if isinstance(step, str)), None)
    problems.append(Problem(path, f"{key[:100]}: {message}" if key else message))
