"""The orders of a leaf's applications. Each module here is a value of `application.sort.policy`."""

from functools import cache
from importlib import import_module
from pkgutil import iter_modules
from typing import Any, Protocol, cast


class SortPolicy(Protocol):
    """What each module defines. Priority goes first, unless it is disabled; arrival breaks ties."""

    USES_SHARES: bool

    def key(self, arrival: int, shares: list[float]) -> Any:
        """Lower goes first. `shares` is the part that it holds of each resource, largest first."""


def names() -> list[str]:
    return [module.name for module in iter_modules(__path__)]


@cache
def named(name: str) -> SortPolicy:
    if name not in names():
        raise LookupError(name)
    return cast(SortPolicy, import_module(f"{__name__}.{name}"))
