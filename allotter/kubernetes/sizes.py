"""Quantities as Kubernetes writes them, and a pod's size as Kubernetes computes it."""

import re
from collections import Counter
from collections.abc import Mapping
from decimal import ROUND_CEILING, Context, Decimal
from functools import lru_cache
from math import ceil

from allotter.kubernetes.objects import Container, Pod, Requests
from allotter.resources import LARGEST, Amounts

_QUANTITY = re.compile(r"\+?([0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE]([+-]?[0-9]+)|([a-zA-Z]*))")
_ROUNDING_UP = Context(prec=60, rounding=ROUND_CEILING, traps=[])
_SUFFIXES = {
    suffix: Decimal(1000) ** power
    for power, suffix in enumerate(("n", "u", "m", "", "k", "M", "G", "T", "P", "E"), -3)
} | {f"{letter}i": Decimal(1024) ** power for power, letter in enumerate("KMGTPE", 1)}


@lru_cache(maxsize=4096)
def _amount(text: str, scale: int) -> int:
    """The API server admits any number of digits, and any exponent, in anyone's pod."""
    match = _QUANTITY.fullmatch(text)
    if match is None or not (match[2] or match[3] in _SUFFIXES):
        raise ValueError(f"{text[:64]!r} is not a quantity, zero or more")
    number = _ROUNDING_UP.create_decimal(text if match[2] else match[1])
    amount = _ROUNDING_UP.multiply(number, _SUFFIXES[match[3] or ""] * scale)
    return ceil(amount) if amount < LARGEST else LARGEST


def amounts(requests: Mapping[str, float | str]) -> Amounts:
    """In the engine's names and base units, rounded up."""
    found = {}
    for name, written in requests.items():
        is_cpu = name in ("cpu", "vcore")
        found["vcore" if is_cpu else name] = _amount(str(written), 1000 if is_cpu else 1)
    return found


def written(size: Mapping[str, int]) -> Requests:
    """As the engine's commands take it."""
    capped = ((name, min(amount, LARGEST)) for name, amount in size.items())
    return {name: f"{amount}m" if name == "vcore" else amount for name, amount in capped}


def pod_size(pod: Pod) -> Amounts:
    spec = pod.spec
    steady: Counter[str] = Counter()
    peak: Counter[str] = Counter()
    for container in spec.init_containers:
        if container.is_sidecar:
            steady.update(_container_size(pod, container))
        else:
            peak |= steady + Counter(_container_size(pod, container))
    for container in spec.containers:
        steady.update(_container_size(pod, container))
    size = steady | peak if peak else steady
    if spec.resources:
        for name, amount in amounts(spec.resources.requests).items():
            if name in ("vcore", "memory") or name.startswith("hugepages-"):
                size[name] = amount
    if spec.overhead:
        size.update(amounts(spec.overhead))
    size["pods"] = 1
    return {name: amount for name, amount in size.items() if amount}


def _container_size(pod: Pod, container: Container) -> Amounts:
    """While a resize is under way, the container may hold its old size or its new one."""
    asked = amounts(container.resources.requests)
    for status in (*pod.status.container_statuses, *pod.status.init_container_statuses):
        if status.name == container.name:
            actual = amounts(status.resources.requests) if status.resources else {}
            resize = pod.status.condition("PodResizePending")
            if status.resources and resize and resize.reason == "Infeasible":
                return actual
            return Counter(asked) | Counter(actual) | Counter(amounts(status.allocated_resources))
    return asked
