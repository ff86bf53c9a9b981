"""What handlers have worked out or looked up. None of it is part of the state."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any

from allotter.errors import LogError
from allotter.events.values import Ask
from allotter.projections.work import App, Task


@dataclass(slots=True)
class Memos:
    parsed_asks: dict[Hashable, Ask] = field(default_factory=dict)
    latest_ask: tuple[object, Ask] = (None, Ask({}))  # After what it was parsed from.
    last_lease: Any = None  # How it was placed.
    inquiries: dict[str, Any] = field(default_factory=dict)  # Of `why`, by partition.
    # By user: until when they hold, and the groups.
    os_groups: dict[str, tuple[int, tuple[str, ...] | None]] = field(default_factory=dict)
    # Ended work that was read from the log. It holds only at the sequence number `recalled_at`.
    recalled: dict[tuple[str, str | None], App | Task | LogError | None] = field(
        default_factory=dict
    )
    recalled_at: int = 0
