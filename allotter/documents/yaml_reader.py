"""Plain data from libyaml's event stream.

PyYAML's composer recurses in C, so deep nesting crashes it, and its constructors guess types.
"""

import re
from typing import Any

import yaml
from yaml import AliasEvent, MappingStartEvent, ScalarEvent, SequenceStartEvent
from yaml.events import CollectionEndEvent

from allotter.documents.base import (
    MAX_ALIASED,
    MAX_DEPTH,
    DocumentError,
    KeyPath,
    Position,
    Problem,
    quoted,
)
from allotter.wording import printable, shown

_NULLS = frozenset({"", "~", "null", "Null", "NULL"})
_TEXT_TAG = "tag:yaml.org,2002:str"
_MERGE = "<<"
_TOO_DEEP = f"lists and mappings are nested more than {MAX_DEPTH} deep"
_CHARACTERS_PER_VALUE = 64  # So that aliasing long text counts as the expansion that it is.
_SLIPS = (
    ("^ *\t", "indent with spaces, not tabs"),
    ("\xa0", "replace the no-break space (U+00A0) on or just above this line"),
    ("^```", "remove the Markdown fence"),
    ("(^|[ \t])//", "'//' does not start a comment"),
)


class YamlReader:
    """Reads the first document of a text. Positions double the memory, so they are optional."""

    def __init__(self, text: str, name: str, *, with_positions: bool = False) -> None:
        self.repeats: list[Problem] = []
        # By the id of each list and mapping: where each of its items or keys was written.
        self.positions: dict[int, dict[str | int, Position]] = {}
        self._with_positions = with_positions
        self._text = text
        self._name = name
        self._anchors: dict[str, tuple[Any, int, int]] = {}  # Value, size and height.
        self._aliased = 0
        self._extents: dict[int, tuple[int, int]] = {}
        self._kept: list[Any] = []  # Ids are unique only while their objects live.
        self._path: list[str | int] = []

    def read(self) -> Any:
        encoded = self._text.encode()
        parser = yaml.CBaseLoader(encoded)
        self._next_event: Any = parser.get_event
        try:
            self._next_event()
            if isinstance(self._next_event(), yaml.StreamEndEvent):
                return None
            data = self._value(self._next_event())
            self._next_event()
            return data
        except yaml.MarkedYAMLError as error:
            raise self._syntax_error(error) from None
        except yaml.reader.ReaderError as error:
            before = encoded[: error.position].decode(errors="ignore")
            position = before.count("\n") + 1, len(before) - before.rfind("\n")
            raise self._error(position, f"not valid YAML: {error.reason}") from None
        except UnicodeDecodeError:  # libyaml lets ill-formed %-escapes in a tag through.
            raise DocumentError(printable(f"{self._name}: a tag is not valid UTF-8")) from None
        finally:
            parser.dispose()

    def _value(self, event: Any) -> Any:
        kind = type(event)
        value: Any
        if kind is ScalarEvent:
            value = event.value
            if event.style or event.tag == _TEXT_TAG:
                value = quoted(value)
            elif value in _NULLS:
                value = None
        elif kind is AliasEvent:
            return self._alias(event)
        elif len(self._path) >= MAX_DEPTH:
            raise self._error(_start(event), _TOO_DEEP)
        else:
            value = self._mapping() if kind is MappingStartEvent else self._list()
        if event.anchor:
            self._kept.append(value)
            self._anchors[event.anchor] = (value, *self._extent(value))
        return value

    def _list(self) -> list[Any]:
        items: list[Any] = []
        positions = self._track(items) if self._with_positions else None
        path = self._path
        path.append(0)
        while not isinstance(event := self._next_event(), CollectionEndEvent):
            path[-1] = len(items)
            if positions is not None:
                positions[len(items)] = _start(event)
            items.append(self._value(event))
        path.pop()
        return items

    def _mapping(self) -> dict[str, Any]:
        mapping: dict[str, Any] = {}
        positions = self._track(mapping) if self._with_positions else None
        merge = None
        path, next_event = self._path, self._next_event
        path.append("")
        while not isinstance(event := next_event(), CollectionEndEvent):
            plain = type(event) is ScalarEvent and not event.anchor
            key = path[-1] = event.value if plain else self._unusual_key(event)
            value = self._value(next_event())
            if key in mapping:
                self.repeats.append(Problem(tuple(path), f"the key {shown(key)} is repeated"))
            elif key == _MERGE and plain and not event.style:
                merge = event
            if positions is not None:
                positions[key] = _start(event)
            mapping[key] = value
        path.pop()
        if merge is not None:
            self._merge(mapping, merge)
        return mapping

    def _unusual_key(self, event: Any) -> str:
        key = None if type(event) in (MappingStartEvent, SequenceStartEvent) else self._value(event)
        if not isinstance(key, str):
            raise self._error(_start(event), "a key must be text")
        return str(key)

    def _merge(self, mapping: dict[str, Any], event: Any) -> None:
        """A mapping's own keys win, then those of the earlier source."""
        sources = mapping.pop(_MERGE)
        for source in sources if isinstance(sources, list) else [sources]:
            if not isinstance(source, dict):
                raise self._error(_start(event), "'<<' takes a mapping or a list of mappings")
            for key, value in source.items():
                if key not in mapping:
                    mapping[key] = value
                    if self._with_positions:
                        self.positions[id(mapping)][key] = self.positions[id(source)][key]

    def _alias(self, event: Any) -> Any:
        if event.anchor not in self._anchors:
            message = f"no complete anchor {shown(event.anchor)} comes before this alias"
            raise self._error(_start(event), message)
        value, size, height = self._anchors[event.anchor]
        self._aliased += size
        if self._aliased > MAX_ALIASED:
            raise self._error(_start(event), f"aliases expand to over {MAX_ALIASED:,} values")
        if len(self._path) + height > MAX_DEPTH:
            raise self._error(_start(event), _TOO_DEEP)
        return value

    def _extent(self, value: Any) -> tuple[int, int]:
        """How many values this stands for once expanded, and how deep they nest."""
        if not isinstance(value, dict | list):
            return 1 + len(value or "") // _CHARACTERS_PER_VALUE, 0
        if id(value) not in self._extents:
            size, height = 1, 0
            for item in value.values() if isinstance(value, dict) else value:
                item_size, item_height = self._extent(item)
                size, height = size + item_size, max(height, item_height)
            self._extents[id(value)] = size, height + 1
        return self._extents[id(value)]

    def _track(self, container: object) -> dict[str | int, Position]:
        self._kept.append(container)
        return self.positions.setdefault(id(container), {})

    def position(self, data: Any, path: KeyPath) -> Position:
        """Where `path` leads within what `read` returned, or as far as it exists."""
        position = (1, 1)
        for step in path:
            positions = self.positions.get(id(data), {})
            if step not in positions:
                break
            position = positions[step]
            data = data.get(step) if isinstance(data, dict) else data[step]
        return position

    def _syntax_error(self, error: yaml.MarkedYAMLError) -> DocumentError:
        mark = error.problem_mark or error.context_mark
        message = f"not valid YAML: {error.problem} {error.context or ''}".rstrip()
        if error.context == "while scanning an alias":
            message += '; write a star in quotes, as "*"'
        elif mark:
            # A stray character is often noticed only a line or two later.
            nearby = "\n".join(self._text.splitlines()[max(mark.line - 2, 0) : mark.line + 1])
            hints = (hint for slip, hint in _SLIPS if re.search(slip, nearby, re.MULTILINE))
            message = "; ".join((message, *hints))
        return self._error((mark.line + 1, mark.column + 1) if mark else (1, 1), message)

    def _error(self, position: Position, message: str) -> DocumentError:
        return DocumentError(printable(f"{self._name}:{position[0]}:{position[1]}: {message}"))


def _start(event: Any) -> Position:
    return event.start_mark.line + 1, event.start_mark.column + 1
