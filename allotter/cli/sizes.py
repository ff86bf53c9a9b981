"""What `--cpu`, `--memory`, `--gpu` and `--resource` say, for `run` and `serve`."""

import re
from collections.abc import Sequence

from allotter.errors import Refused
from allotter.wording import shown

_EXAMPLES = {"vcore": "4 or 0.5", "memory": "16Gi, 1.5Gi or 500M", "gpu": "1 or 8"}


def resources_from(
    cpu: str | None, memory: str | None, gpu: str | None, others: Sequence[str]
) -> dict[str, str]:
    """As quantities of queues.yaml. An option also takes `0.5`, `1.5Gi` and `16GB`."""
    given = [("--cpu", "vcore", cpu), ("--memory", "memory", memory), ("--gpu", "gpu", gpu)]
    for other in others:
        name, _, amount = other.partition("=")
        if not (name and amount):
            raise Refused(f"--resource: {shown(other)} is not NAME=AMOUNT")
        given.append(("--resource", name, amount))
    resources: dict[str, str] = {}
    for option, name, text in given:
        if text is not None:
            if name in resources:
                raise Refused(f"{option}: {shown(name)} is given twice")
            resources[name] = _quantity(option, name, text)
    return resources


def _quantity(option: str, name: str, text: str) -> str:
    if name == "memory" and re.fullmatch(r"(?!0$)[0-9]{1,6}(\.[0-9]+)?", text):
        raise Refused(f"{option}: {text} would be bytes; add a unit, as in {text}Gi or {text}Mi")
    if re.fullmatch("[0-9]+([KMGT]i)?", text):  # The usual job starts without the import below.
        return text
    from allotter.resources import meant_quantity, parse_quantity

    quantity = meant_quantity(name, text) or text
    try:
        parse_quantity(name, quantity)
    except Refused:
        examples = _EXAMPLES.get(name, "2 or 16Gi")
        message = f"{shown(text)} is not a quantity; write one such as {examples}"
        raise Refused(f"{option}: {message}") from None
    return quantity
