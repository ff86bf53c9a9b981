"""A queue configuration after validation, with defaults and inheritance applied.

The log stores these types, so fields are only ever added, with defaults.
"""

from typing import Literal

from msgspec import Struct

from allotter.resources import Amounts


class Resolved(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    pass


class Acl(Resolved, frozen=True):
    everyone: bool = False
    users: tuple[str, ...] = ()
    groups: tuple[str, ...] = ()

    def admits(self, user: str, groups: tuple[str, ...]) -> bool:
        return self.everyone or user in self.users or any(map(self.groups.__contains__, groups))


class Limit(Resolved, frozen=True):
    users: tuple[str, ...] = ()
    groups: tuple[str, ...] = ()
    max: Amounts = {}
    max_apps: int = 0
    description: str = ""


class Template(Resolved, frozen=True):
    max: Amounts = {}
    guaranteed: Amounts = {}
    max_apps: int = 0
    properties: dict[str, str] = {}


class QueueConfig(Resolved, frozen=True):
    path: str  # Lower case, from `root`.
    leaf: bool = True
    max: Amounts = {}
    guaranteed: Amounts = {}
    max_apps: int = 0
    properties: dict[str, str] = {}  # Inherited ones included.
    submit_acl: Acl = Acl()
    admin_acl: Acl = Acl()
    limits: tuple[Limit, ...] = ()
    template: Template | None = None  # A parent's own, or else the one that it inherits.


class Filter(Resolved, frozen=True):
    deny: bool = False
    users: tuple[str, ...] = ()
    groups: tuple[str, ...] = ()
    user_pattern: str | None = None
    group_pattern: str | None = None
    matches_all: bool = False  # Neither users nor groups were written.


class Rule(Resolved, frozen=True):
    name: Literal["provided", "user", "fixed", "tag"]
    create: bool = False
    value: str = ""  # Lower case.
    parent: "Rule | None" = None
    filter: Filter | None = None


class PartitionConfig(Resolved, frozen=True):
    name: str
    queues: tuple[QueueConfig, ...]  # In file order, depth first, so root comes first.
    rules: tuple[Rule, ...]
    node_sort: Literal["fair", "binpacking"]
    weights: dict[str, float]
    preemption: bool = True
    quota_preemption: bool = False
    resolver: Literal["os"] | None = None


class Config(Resolved, frozen=True):
    partitions: tuple[PartitionConfig, ...]
    builtin: bool = False


DEFAULT_WEIGHTS = {"vcore": 1.0, "memory": 1.0}
BUILTIN = Config(
    partitions=(
        PartitionConfig(
            name="default",
            queues=(QueueConfig("root", leaf=False, submit_acl=Acl(everyone=True)),),
            rules=(Rule("provided", create=True), Rule("fixed", create=True, value="root.default")),
            node_sort="fair",
            weights=DEFAULT_WEIGHTS,
        ),
    ),
    builtin=True,
)
"""What a new log gets when no configuration is given."""
