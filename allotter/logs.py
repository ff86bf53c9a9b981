"""The library's logger: silent until the host calls `logger.enable("allotter")`."""

from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING, Any, cast

if TYPE_CHECKING:
    from loguru import Logger

__all__ = ["before_first_use", "logger"]

_set_ups: list[Callable[["Logger"], None]] = []


@cache
def _load() -> "Logger":
    from loguru import logger

    # The host may have made its choice by now. loguru has no public way to ask for that.
    chosen = list(logger._core.activation_list)  # type: ignore[attr-defined]
    logger.disable("allotter")
    for prefix, is_enabled in reversed(chosen):
        if prefix.startswith("allotter."):
            (logger.enable if is_enabled else logger.disable)(prefix.removesuffix("."))
    while _set_ups:
        _set_ups.pop(0)(logger)
    return logger


def before_first_use(set_up: Callable[["Logger"], None]) -> None:
    """For a program that may well log nothing, and so need not load loguru."""
    if _load.cache_info().currsize:
        set_up(_load())
    else:
        _set_ups.append(set_up)


class _OnFirstUse:
    """loguru takes long to import, and a program that only reads has nothing to log."""

    def __getattr__(self, name: str) -> Any:
        return getattr(_load(), name)


logger = cast("Logger", _OnFirstUse())
