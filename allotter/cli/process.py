"""Settings of the whole process, which a library must leave to its host."""

import atexit
import gc
import warnings
from typing import TYPE_CHECKING

from allotter.cli.terminal import complain
from allotter.logs import before_first_use

if TYPE_CHECKING:
    from loguru import Logger, Message, Record


def calm_collector(*, short_pauses: bool = False) -> None:
    """The state is many long-lived objects, which Python would otherwise scan again and again.

    With `short_pauses`, both young generations are scanned in small lots, and the old one once in
    12 million new objects.
    """
    gc.freeze()
    atexit.register(gc.freeze)  # Nor need it take the state apart just before the process ends.
    gc.set_threshold(*((30_000, 0, 200) if short_pauses else (1_000_000, 10, 10)))


def log_to_stderr(level: str = "WARNING") -> None:
    def set_up(logger: "Logger") -> None:
        logger.remove()
        logger.add(_write, level=level, format="{message}", filter=_is_news, diagnose=False)
        logger.enable("allotter")

    before_first_use(set_up)
    warnings.showwarning = lambda message, *_, **__: complain(f"warning: {message}")


def _is_news(record: "Record") -> bool:
    """What `allotter.open` logs, it also raises or warns of. Only a traceback adds to that."""
    return record["name"] != "allotter.api.opening" or record["exception"] is not None


def _write(message: "Message") -> None:
    record = message.record
    complain(f"{record['level'].name.lower()}: {record['message']}")
    for line in message.removeprefix(record["message"]).splitlines()[1:]:
        complain(line)
