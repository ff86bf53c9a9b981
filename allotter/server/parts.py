"""Values as large as the state, worked through in parts so that commands are served between.

Each function uses up what it is given, since freeing it all at once would take as long again.
"""

from collections.abc import AsyncIterator
from typing import Any, TypeVar

import anyio.lowlevel
import msgspec

Item = TypeVar("Item")

_AT_ONCE = 256


async def parts_of(items: list[Item]) -> AsyncIterator[list[Item]]:
    while part := items[:_AT_ONCE]:
        del items[:_AT_ONCE]
        yield part
        await anyio.lowlevel.checkpoint()


async def with_long_members_encoded(answer: Any) -> Any:
    """It gives the same JSON, but quickly."""
    if isinstance(answer, msgspec.Struct):
        long = {k: v for k, v in msgspec.structs.asdict(answer).items() if _is_long(v)}
        return msgspec.structs.replace(answer, **{k: await _encoded(v) for k, v in long.items()})
    if isinstance(answer, dict):
        return {k: await _encoded(v) if _is_long(v) else v for k, v in answer.items()}
    return answer


def _is_long(value: object) -> bool:
    return isinstance(value, list | dict) and len(value) > _AT_ONCE


async def _encoded(items: list[Any] | dict[str, Any]) -> msgspec.Raw:
    text = bytearray()
    async for part in parts_of(items if isinstance(items, list) else list(items)):
        some = part if isinstance(items, list) else {key: items.pop(key) for key in part}
        text += b"," + msgspec.json.encode(some)[1:-1]
    text[0], closing = b"[]" if isinstance(items, list) else b"{}"
    text.append(closing)
    return msgspec.Raw(text)
