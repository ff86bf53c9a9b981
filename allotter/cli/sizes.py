"""What `--cpu`, `--memory`, `--gpu` and `--resource` say, for `run` and `serve`."""

import re
from collections.abc import Sequence

from allotter.errors import Refused


def resources_from(
    cpu: str | None, memory: str | None, gpu: str | None, others: Sequence[str]
) -> dict[str, str]:
    """Cores may be written as `0.5`. The quantities are checked where they are used."""
    if cpu is not None and (parts := re.fullmatch(r"([0-9]*)\.([0-9]{1,3})", cpu)):
        cpu = f"{parts[1]}{parts[2]:0<3}m"
    if memory is not None and re.fullmatch(r"[1-9][0-9]{0,5}", memory):
        advice = f"add a unit, as in {memory}Gi or {memory}Mi"
        raise Refused(f"--memory: {memory} would be bytes; {advice}")
    given = {"vcore": cpu, "memory": memory, "gpu": gpu}
    for other in others:
        name, _, amount = other.partition("=")
        if not (name and amount):
            raise Refused(f"--resource: {other!r} is not NAME=AMOUNT")
        given[name] = amount
    return {name: amount for name, amount in given.items() if amount is not None}
