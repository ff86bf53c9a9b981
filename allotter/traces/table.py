"""Finds the table in a text file, as a spreadsheet or `sacct` saves it."""

import csv
import io
import os
import re
from collections.abc import Callable, Iterator, Mapping
from itertools import islice
from typing import TypeVar

from allotter.documents import MAX_BYTES, DocumentError, decode_text
from allotter.errors import Refused
from allotter.wording import shown

Value = TypeVar("Value")
Row = dict[str, str]

_DELIMITERS = ",;\t|"
_LINES_ABOVE_HEADER = 50
_MOST_PROBLEMS = 20


class Table:
    """Its header is the first line that has `key` among two or more columns."""

    def __init__(
        self, path: str | os.PathLike[str], key: str, aliases: Mapping[str, str], advice: str
    ) -> None:
        self.name, self._aliases = os.fsdecode(path), aliases
        self._text = _read(self.name)
        for number, line in enumerate(islice(self._lines(), _LINES_ABOVE_HEADER)):
            for self.delimiter in sorted(_DELIMITERS, key=line.count, reverse=True):
                self.columns = self._names(line.replace('"', "").split(self.delimiter))
                if len(self.columns) > 1 and key in self.columns:
                    self._header_line, self.has_quoted_header = number, '"' in line
                    self._require_distinct_columns()
                    return
        raise DocumentError(
            f"{self.name}: no header with the column {key!r} "
            f"in its first {_LINES_ABOVE_HEADER} lines; {advice}"
        )

    def _lines(self) -> io.StringIO:
        return io.StringIO(self._text, newline="")

    def _names(self, cells: list[str]) -> list[str]:
        return [self._aliases.get(name, name) for name in map(plain_name, cells)]

    def _require_distinct_columns(self) -> None:
        seen = set()
        for name in filter(None, self.columns):
            if name in seen:
                raise self.header_fault(f"two columns mean {shown(name)}")
            seen.add(name)

    def header_fault(self, cause: str) -> DocumentError:
        return DocumentError(f"{self.name}: row {self._header_line + 1}: {cause}")

    def read(self, convert: Callable[[Row, int], Value], *, quoted: bool = True) -> list[Value]:
        """Convert each row, with its number. Raises with the faulty rows, one a line."""
        values, problems = [], []
        for number, cells in self._rows(quoted):
            try:
                if len(cells) < len(self.columns) or any(cells[len(self.columns) :]):
                    raise Refused(f"{len(cells)} cells, but the header has {len(self.columns)}")
                values.append(convert(dict(zip(self.columns, cells, strict=False)), number))
            except Refused as refusal:
                problems.append(f"{self.name}: row {number}: {refusal}")
                if len(problems) == _MOST_PROBLEMS:
                    problems.append("the rows after these were not read")
                    break
        if problems:
            raise DocumentError("\n".join(problems))
        return values

    def _rows(self, quoted: bool) -> Iterator[tuple[int, list[str]]]:
        number = self._header_line + 1
        rows = csv.reader(
            islice(self._lines(), number, None),
            delimiter=self.delimiter,
            quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
            skipinitialspace=True,
            strict=True,
        )
        first = self.columns[0]
        try:
            for row in rows:
                number += 1
                cells = [cell.strip() for cell in row]
                is_header = cells and self._names(cells[:1]) == [first] and self._is_header(cells)
                if any(cells) and not is_header:
                    yield number, cells
        except csv.Error as error:
            raise DocumentError(f"{self.name}: row {number + 1}: not valid CSV: {error}") from None

    def _is_header(self, cells: list[str]) -> bool:
        """It comes again where two files were joined."""
        return self._names(cells) == self.columns


def plain_name(written: str) -> str:
    """What follows a colon is the user's own name, and keeps its spelling."""
    ours, colon, own = written.strip().partition(":")
    return re.sub(r"[\s-]+", "_", ours.strip().lower()) + colon + own.strip()


def _read(name: str) -> str:
    try:
        with open(name, "rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise DocumentError(f"{name}: cannot be read: {error.strerror}") from None
    if len(content) > MAX_BYTES:
        raise DocumentError(f"{name}: larger than the limit of {MAX_BYTES:,} bytes")
    if content.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise DocumentError(f"{name}: this is a workbook; save its sheet as CSV")
    return decode_text(content, name)
