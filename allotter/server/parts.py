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
        if items:
            await anyio.lowlevel.checkpoint()


async def with_long_members_encoded(answer: Item) -> Item:
    """Only for encoding, which is then quick and gives the same JSON."""
    if isinstance(answer, msgspec.Struct):
        members = await with_long_members_encoded(msgspec.structs.asdict(answer))
        return msgspec.structs.replace(answer, **members)
    if isinstance(answer, dict):
        for name in [name for name, member in answer.items() if _is_long(member)]:
            answer[name] = await _encoded(answer[name])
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
