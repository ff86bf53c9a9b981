"""How far each subscriber has got."""

from typing import Protocol

from allotter.engine.dispatcher import Dispatcher, Errand


class Bookmarks(Protocol):
    """Where subscribers' positions are kept."""

    async def load(self, name: str) -> int: ...
    async def save(self, name: str, position: int) -> None: ...
    async def drop(self, name: str) -> bool: ...


class LogBookmarks:
    def __init__(self, dispatcher: Dispatcher) -> None:
        self._dispatcher = dispatcher

    async def load(self, name: str) -> int:
        [(position,)] = await self._write(
            "INSERT INTO subscribers VALUES (?, 0)"
            " ON CONFLICT DO UPDATE SET position = position RETURNING position",
            name,
        )
        return position

    async def save(self, name: str, position: int) -> None:
        await self._write("UPDATE subscribers SET position = ? WHERE name = ?", position, name)

    async def drop(self, name: str) -> bool:
        return bool(await self._write("DELETE FROM subscribers WHERE name = ? RETURNING 1", name))

    async def _write(self, sql: str, *values: object) -> list[tuple[int]]:
        rows: list[tuple[int]] = await self._dispatcher.call(
            Errand(lambda log: log.rows(sql, values))
        )
        return rows
