"""The library's logger: silent until the host calls `logger.enable("allotter")`."""

from functools import cache
from typing import TYPE_CHECKING, Any, cast

if TYPE_CHECKING:
    from loguru import Logger

__all__ = ["logger"]


@cache
def _load() -> "Logger":
    from loguru import logger

    # The host may have made its choice by now. loguru has no public way to ask for that.
    chosen = list(logger._core.activation_list)  # type: ignore[attr-defined]
    logger.disable("allotter")
    for prefix, is_enabled in reversed(chosen):
        if prefix.startswith("allotter."):
            (logger.enable if is_enabled else logger.disable)(prefix.removesuffix("."))
    return logger


class _OnFirstUse:
    """loguru takes long to import, and a program that only reads has nothing to log."""

    def __getattr__(self, name: str) -> Any:
        return getattr(_load(), name)


logger = cast("Logger", _OnFirstUse())
