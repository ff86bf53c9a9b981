"""Reads one step from a document's plain data."""

from typing import Any

import msgspec

from allotter.commands import BARE_FIELDS, Reconfigure
from allotter.config import check_config
from allotter.documents import (
    KeyPath,
    Locator,
    Problem,
    check,
    format_path,
)
from allotter.simulate.scenario import STEPS, InvalidReconfigure, Step
from allotter.wording import shown, suggestion


def read_step(data: object, locate: Locator = format_path) -> tuple[Step | None, list[Problem]]:
    """The step, which is of use only if there are no problems. Paths start from the step."""
    if isinstance(data, dict) and len(data) > 1:
        second = list(data)[1]
        advice = "start each step with a dash, and indent its fields below its name"
        return None, [
            Problem((second,), f"{shown(str(second))} is a second name in one step; {advice}")
        ]
    if not isinstance(data, dict) or not data:
        return None, [Problem((), "expected one name with its fields, such as `settle: {}`")]
    [(name, fields)] = data.items()
    if name not in STEPS:
        return None, [Problem((name,), f"unknown step {shown(name)}; {suggestion(name, STEPS)}")]
    if name in BARE_FIELDS:
        fields = {BARE_FIELDS[name]: fields}
    step, problems = check({} if fields is None else fields, STEPS[name])
    if isinstance(step, Reconfigure) and not problems:
        return _reconfigure(step.document, locate), []
    return step, [Problem((name, *at), f"{name}: {message}") for at, message in problems]


def _reconfigure(document: dict[str, Any], locate: Locator) -> Step:
    """Checked here, where its lines and its quotes are still known."""

    def locate_within(path: KeyPath) -> str:
        return locate(("reconfigure", *path))

    if errors := check_config(document, locate=locate_within).errors:
        return InvalidReconfigure("\n".join(errors))
    return Reconfigure(msgspec.to_builtins(document, enc_hook=str))
