"""Reads a scenario file, and finds every fault in its form before anything runs."""

import os
from collections import deque
from contextlib import suppress
from pathlib import Path
from typing import Any

from allotter.config import Config, load_config
from allotter.documents import (
    Document,
    DocumentError,
    Locator,
    Problem,
    check,
    format_path,
    parse_document,
    read_file,
    report,
)
from allotter.errors import ConfigError
from allotter.simulate.plain_json import decode_plain_json
from allotter.simulate.scenario import Scenario, Step, Strict
from allotter.simulate.steps import read_step


class _File(Strict, frozen=True):
    steps: list[Any]
    config: str | dict[str, Any] | None = None
    description: str = ""


def load_scenario(path: str | os.PathLike[str]) -> Scenario:
    """Raises `Refused` with every problem, one a line."""
    name = os.fsdecode(path)
    content = read_file(path)
    if plain := decode_plain_json(content):
        config, steps = plain
        with suppress(ConfigError):  # Found again below, with its line.
            return Scenario(name, _config(config, name), steps)
    return _from_document(parse_document(content, name))


def _from_document(document: Document) -> Scenario:
    file, problems = check(document.data, _File)
    steps: deque[Step] = deque()
    for number, data in enumerate(file.steps):
        step, found = read_step(data, document.locator("steps", number))
        problems += (Problem(("steps", number, *at), f"step {number}: {why}") for at, why in found)
        if step is not None:
            steps.append(step)
    if problems:
        raise DocumentError("\n".join(report(problems, document.locate)))
    config = _config(file.config, document.name, document.locator("config"))
    return Scenario(document.name, config, steps, document)


def _config(written: Any, scenario: str, locate: Locator = format_path) -> Config | None:
    if isinstance(written, str):
        return load_config(Path(scenario).parent / written)
    return None if written is None else load_config(written, locate=locate)
