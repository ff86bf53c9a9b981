"""YAML and JSON files: read as plain data, checked against types, with every problem located."""

from allotter.documents.base import (
    MAX_BYTES,
    MAX_DEPTH,
    DocumentError,
    KeyPath,
    Locator,
    Problem,
    format_path,
    report,
)
from allotter.documents.checking import check
from allotter.documents.reading import (
    Document,
    decode_text,
    parse_document,
    read_document,
    read_file,
)

__all__ = [
    "MAX_BYTES",
    "MAX_DEPTH",
    "Document",
    "DocumentError",
    "KeyPath",
    "Locator",
    "Problem",
    "check",
    "decode_text",
    "format_path",
    "parse_document",
    "read_document",
    "read_file",
    "report",
]
