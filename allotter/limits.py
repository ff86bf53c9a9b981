"""The stated limits on input, and the field types that enforce them."""

from datetime import timedelta
from typing import TYPE_CHECKING, Annotated

from msgspec import Meta

LONGEST_ID = 512
LONGEST_TEXT = 16_384
MOST_ENTRIES = 1_024  # Tags, labels, taints, groups, task groups or terms on one object.
MOST_RESOURCE_TYPES = 256
MOST_DEVICES = 4_096  # Of one resource on one node.
MOST_TASKS_PER_COMMAND = 1_000_000
DEEPEST_DYNAMIC_QUEUE = 64
QUEUED_CALLS = 16_384  # Past this, callers wait their turn.
MOST_CALLS_IN_FLIGHT = 1_000_000  # Past this, they are refused.
REMEMBERED_ENDS = 100_000

Name = Annotated[str, Meta(min_length=1, max_length=LONGEST_ID)]
Text = Annotated[str, Meta(max_length=LONGEST_TEXT)]
Labels = Annotated[dict[Name, Text], Meta(max_length=MOST_ENTRIES)]
Priority = Annotated[int, Meta(ge=-(2**31), le=2**31 - 1)]
Count = Annotated[int, Meta(ge=1, le=MOST_TASKS_PER_COMMAND)]
if TYPE_CHECKING:
    Duration = str | timedelta
else:
    Duration = Name  # Checking a request turns a `timedelta` into text.
