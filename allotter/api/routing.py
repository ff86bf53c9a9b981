"""Who answers a query: the log, a past state, or the present one."""

from collections.abc import Awaitable, Callable
from typing import Any

from allotter.api.past import Past
from allotter.engine.commands import Request
from allotter.engine.handlers.registry import FOLLOW_UPS, LOG_HANDLERS
from allotter.engine.queries import StateQuery
from allotter.events.reader import LogReader


class Router:
    def __init__(self, log: LogReader, present: Callable[[Request], Awaitable[Any]]) -> None:
        self._log, self._past, self._present = log, Past(log), present

    def answer(self, query: Request) -> Awaitable[Any]:
        if type(query) in LOG_HANDLERS:
            return LOG_HANDLERS[type(query)](self._log, query)
        if isinstance(query, StateQuery) and query.is_about_the_past:
            return self._past.answer(query)
        if type(query) in FOLLOW_UPS:
            return FOLLOW_UPS[type(query)](self._log, query, self._present(query))
        return self._present(query)
