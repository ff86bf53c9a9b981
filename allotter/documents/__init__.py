"""YAML and JSON files: read as plain data, checked against types, with every problem located."""

from allotter.documents.base import (
    MAX_ALIASED,
    MAX_BYTES,
    MAX_DEPTH,
    DocumentError,
    KeyPath,
    Locator,
    Problem,
    Quoted,
    format_path,
    parse_path,
    report,
)
from allotter.documents.checking import check, convert
from allotter.documents.reading import Document, decode_text, parse_document, read_document
from allotter.wording import printable, shown, suggestion

__all__ = [
    "MAX_ALIASED",
    "MAX_BYTES",
    "MAX_DEPTH",
    "Document",
    "DocumentError",
    "KeyPath",
    "Locator",
    "Problem",
    "Quoted",
    "check",
    "convert",
    "decode_text",
    "format_path",
    "parse_document",
    "parse_path",
    "printable",
    "read_document",
    "report",
    "shown",
    "suggestion",
]
