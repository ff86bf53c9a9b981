"""Lets a command be a coroutine function."""

from collections.abc import Callable, Coroutine
from functools import wraps
from typing import Any


def awaiting(command: Callable[..., Coroutine[Any, Any, None]]) -> Callable[..., None]:
    @wraps(command)
    def run(**options: Any) -> None:
        from allotter.cli.process import calm_collector

        calm_collector()
        import asyncio

        asyncio.run(command(**options))

    return run
