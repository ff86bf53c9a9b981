"""From a file, bytes or text to a `Document`."""

import json
import os
import re
from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

from allotter.documents.base import (
    MAX_BYTES,
    MAX_DEPTH,
    DocumentError,
    KeyPath,
    Locator,
    Position,
    Problem,
    quoted,
    report,
)
from allotter.wording import printable

_STARTS_AS_JSON = re.compile(r"\s*[{\[]")
# What JSON allows and libyaml does not. Stand-ins of the same length keep every position.
_SURROGATE_ESCAPE = re.compile(r"(?<=\\u)[dD](?=[89a-fA-F])")
_TAB_OR_CONTROL = re.compile("[\t\x7f-\x9f\u2028\u2029\ufffe\uffff]")


class Document:
    """`data` holds dicts, lists, text and None. An aliased value is shared, so do not change it."""

    def __init__(self, text: str, name: str) -> None:
        self.name = name
        self.text = text
        self.data: Any
        self.repeats: list[Problem] = []
        self._is_json = False
        if _STARTS_AS_JSON.match(text):
            try:
                self.data = _read_json(text)
                self._is_json = True
                return
            except (ValueError, RecursionError):
                pass  # YAML's flow style starts alike, and its reader can say where a fault is.
        from allotter.documents.yaml_reader import YamlReader

        reader = YamlReader(text, name)
        self.data = reader.read()
        self.repeats = reader.repeats

    def locate(self, path: KeyPath) -> str:
        """`name:line:column` of a key or item, or of the nearest one above it that exists."""
        line, column = self._find(path)
        return f"{self.name}:{line}:{column}"

    def locator(self, *prefix: str | int) -> Locator:
        """Locates paths that start from the value at `prefix`."""
        return lambda path: self.locate(prefix + path)

    @cached_property
    def _find(self) -> Callable[[KeyPath], Position]:
        """Reads the text again, so that a file without problems never pays for positions."""
        from allotter.documents.yaml_reader import YamlReader

        text = self.text
        if self._is_json:
            text = _TAB_OR_CONTROL.sub(" ", _SURROGATE_ESCAPE.sub("0", text))
        reader = YamlReader(text, self.name, with_positions=True)
        try:
            return partial(reader.position, reader.read())
        except DocumentError:  # JSON with a key longer than YAML allows.
            return lambda path: (1, 1)


def read_document(
    path: str | os.PathLike[str], *, max_bytes: int = MAX_BYTES, allow_repeats: bool = False
) -> Document:
    """Read a YAML or JSON file. See `parse_document`."""
    content = read_file(path, max_bytes)
    return parse_document(content, os.fsdecode(path), allow_repeats=allow_repeats)


def read_file(path: str | os.PathLike[str], max_bytes: int = MAX_BYTES) -> bytes:
    name = os.fsdecode(path)
    try:
        with open(path, "rb") as file:
            content = file.read(max_bytes + 1)
    except (OSError, ValueError) as error:
        reason = error.strerror if isinstance(error, OSError) else error
        raise DocumentError(printable(f"{name}: cannot be read: {reason}")) from None
    _require_size(content, name, max_bytes)
    return content


def parse_document(
    content: bytes | str, name: str, *, max_bytes: int = MAX_BYTES, allow_repeats: bool = False
) -> Document:
    """Read YAML or JSON, or raise `DocumentError`. `name` is what messages call it.

    With `allow_repeats`, repeated keys are left in `repeats`, to be reported with other problems.
    """
    _require_size(content, name, max_bytes)
    document = Document(decode_text(content, name), name)
    if document.repeats and not allow_repeats:
        raise DocumentError("\n".join(report(document.repeats, document.locate)))
    return document


def _require_size(content: bytes | str, name: str, max_bytes: int) -> None:
    if len(content) > max_bytes:
        raise DocumentError(printable(f"{name}: larger than the limit of {max_bytes:,} bytes"))


def decode_text(content: bytes | str, name: str) -> str:
    encoded = content.encode(errors="surrogatepass") if isinstance(content, str) else content
    try:
        return encoded.decode(json.detect_encoding(encoded))
    except UnicodeDecodeError as error:
        line = encoded.count(b"\n", 0, error.start) + 1
        message = f"{name}:{line}: not valid {error.encoding.upper()}; save the file as UTF-8"
        raise DocumentError(printable(message)) from None


def _read_json(text: str) -> Any:
    # Objects arrive as tuples and numbers as bytes, which keeps repeated keys and exact spelling.
    raw = str.encode
    parsed = json.loads(
        text, object_pairs_hook=tuple, parse_int=raw, parse_float=raw, parse_constant=raw
    )
    return _plain(parsed, 0)


def _plain(value: Any, depth: int) -> Any:
    kind = type(value)
    if kind is str:
        return quoted(value)
    if kind is bytes:
        return value.decode()
    if kind is bool:
        return "true" if value else "false"
    if value is None:
        return None
    if depth >= MAX_DEPTH:
        raise ValueError("too deep")
    if kind is list:
        return [_plain(item, depth + 1) for item in value]
    mapping = {key: _plain(item, depth + 1) for key, item in value}
    if len(mapping) < len(value):
        raise ValueError("a repeated key")
    return mapping
