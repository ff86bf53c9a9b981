"""Loading a configuration from a file, text or a mapping, and wording what is wrong with it."""

import os
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from allotter.config import written
from allotter.config.findings import Findings
from allotter.config.model import Config
from allotter.config.partitions import resolve
from allotter.config.queues import has_root
from allotter.documents import (
    Document,
    DocumentError,
    KeyPath,
    Locator,
    Problem,
    check,
    format_path,
    parse_document,
    read_document,
    report,
)
from allotter.errors import ConfigError

ConfigSource = str | os.PathLike[str] | Mapping[str, Any] | Config
"""The path of a queues.yaml, its contents as a mapping, or a configuration already loaded."""

MAX_FILE_BYTES = 32 * 2**20
_QUEUE_TEXT = re.compile(r'partitions"?:')

# What YuniKorn takes a file of zero length to mean.
_EMPTY_FILE = {
    "partitions": [
        {
            "placementrules": [{"name": "tag", "value": "namespace", "create": True}],
            "queues": [{"name": "root", "submitacl": "*"}],
        }
    ]
}


class Checked(NamedTuple):
    config: Config | None  # None if there are errors.
    errors: list[str]
    warnings: list[str]


def load_config(source: ConfigSource, *, locate: Locator = format_path) -> Config:
    """Raises `ConfigError` with every problem, one a line. Warnings are logged.

    `locate` names places in a mapping, for one that is part of a larger document.
    """
    return _accept(check_config(source, locate=locate))


def parse_config(text: str | bytes, name: str = "queues.yaml") -> Config:
    """As `load_config`, for the contents of a file. `name` is what messages call it."""
    try:
        document = parse_document(text, name, max_bytes=MAX_FILE_BYTES, allow_repeats=True)
    except DocumentError as error:
        raise ConfigError(str(error)) from None
    return _accept(_check_document(document))


def check_config(source: ConfigSource, *, locate: Locator = format_path) -> Checked:
    """As `load_config`, but errors and warnings are returned."""
    if isinstance(source, Config):
        return Checked(source, [], [])
    if not isinstance(source, str | os.PathLike):
        return _check_data(source, locate)
    if isinstance(source, str) and _QUEUE_TEXT.search(source) and not os.path.exists(source):
        return Checked(None, ["expected the path of a file or a mapping, not a file's text"], [])
    try:
        document = read_document(source, max_bytes=MAX_FILE_BYTES, allow_repeats=True)
    except DocumentError as error:
        return Checked(None, [str(error)], [])
    return _check_document(document)


def _accept(checked: Checked) -> Config:
    if checked.config is None:
        raise ConfigError("\n".join(checked.errors))
    if checked.warnings:
        from allotter.logs import logger  # loguru takes longer to import than most files to load.

        for warning in checked.warnings:
            logger.warning("{}", warning)
    return checked.config


def _check_document(document: Document) -> Checked:
    if not document.text:
        # A failed export leaves one too, so it must not pass in silence.
        message = "the file is empty, so root is open to all and queues follow the tag 'namespace'"
        warnings = report([Problem((), message)], document.locate)
        return _check_data(_EMPTY_FILE, document.locate)._replace(warnings=warnings)
    data = {} if document.data is None else document.data
    return _check_data(data, document.locate, document.repeats)


def _check_data(data: object, locate: Locator, repeats: Sequence[Problem] = ()) -> Checked:
    if isinstance(data, Mapping) and data.get("kind") == "ConfigMap":
        message = "this is a Kubernetes ConfigMap; give what it holds under `queues.yaml`"
        return Checked(None, report([Problem(("kind",), message)], locate), [])
    file, malformed = check(data, written.QueueFile)
    findings = Findings()
    config = resolve(file, findings)
    if not file.partitions and not malformed:
        findings.error(("partitions",), "at least one partition is needed")

    # A malformed part was replaced by a blank one, and complaints about the blank would mislead.
    # So would those about the entry that holds it, such as a limit that now has no users.
    blanks = {problem.path for problem in malformed}
    holders = {path[:-1] for path in blanks}

    def is_real(at: KeyPath) -> bool:
        return at not in holders and not any(at[:n] in blanks for n in range(len(at) + 1))

    def lines(certain: list[Problem], found: list[Problem]) -> list[str]:
        real = [problem for problem in found if is_real(problem.path)]
        problems = sorted(certain + real, key=lambda problem: _order(data, problem.path))
        return report([Problem(at, _subject(file, at) + text) for at, text in problems], locate)

    errors = lines([*repeats, *malformed], findings.errors)
    return Checked(None if errors else config, errors, lines([], findings.warnings))


def _order(data: Any, path: KeyPath) -> list[int]:
    """A sort key that follows the order of writing."""
    order = []
    for step in path:
        if isinstance(data, list | tuple) and isinstance(step, int) and step < len(data):
            order.append(step)
        elif isinstance(data, Mapping) and step in data:
            # Ranking within a huge mapping would take quadratic time.
            order.append(list(data).index(step) if len(data) < 100 else 0)
        else:
            break
        data = data[step]
    return order


def _subject(file: written.QueueFile, path: KeyPath) -> str:
    """The queue or partition that a path lies in, as the start of a message."""
    partition = (
        _item(file.partitions, path[1]) if path[:1] == ("partitions",) and path[1:] else None
    )
    if partition is None:
        return ""
    names = [] if has_root(partition) else ["root"]
    children, rest = partition.queues, path[2:]
    while rest[:1] == ("queues",) and rest[1:] and (queue := _item(children, rest[1])):
        names.append(queue.name[:64].lower() or "?")
        children, rest = queue.queues, rest[2:]
    partition_name = partition.name[:64] or "default"
    if len(rest) == len(path) - 2:
        return f"partition {partition_name}: "
    suffix = f" in partition {partition_name}" if len(file.partitions) > 1 else ""
    return f"{'.'.join(names)}{suffix}: "


def _item(items: tuple[Any, ...], index: str | int) -> Any:
    return items[index] if isinstance(index, int) and index < len(items) else None
