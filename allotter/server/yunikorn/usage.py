"""What each user and group holds, queue by queue, beside its limits."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping

from msgspec import Struct, field

import allotter
from allotter.config import Limit
from allotter.server.yunikorn.apps import ACTIVE
from allotter.server.yunikorn.queues import lineage
from allotter.server.yunikorn.shapes import Entry, filled

Limits = Mapping[str, tuple[Limit, ...]]
"""By queue path."""


class _Share(Struct):
    """One owner's, in and below one queue."""

    used: Counter[str] = field(default_factory=Counter)
    running: list[str] = []


class _Owner(Struct):
    charged_groups: dict[str, str] = {}  # By application.
    shares: defaultdict[str, _Share] = field(default_factory=lambda: defaultdict(_Share))


class Tracker:
    """Of every `user` or every `group`, or only of the one that is named."""

    def __init__(self, kind: str, name: str | None, limits: Limits) -> None:
        self._is_by_user, self._name, self._limits = kind == "user", name, limits
        self.owners: defaultdict[str, _Owner] = defaultdict(_Owner)

    def add(self, apps: Iterable[allotter.AppInfo]) -> None:
        for app in apps:
            name = app.user if self._is_by_user else app.charged_group
            if name and self._name in (None, name) and app.state in ACTIVE and app.state != "New":
                owner = self.owners[name]
                if app.charged_group:
                    owner.charged_groups[app.id] = app.charged_group
                for path in lineage(app.queue or ""):
                    share = owner.shares[path]
                    if app.allocated:
                        share.used.update(app.allocated)
                        share.running.append(app.id)

    def take_entry(self, name: str) -> Entry:
        owner = self.owners.pop(name)
        if self._is_by_user:
            queues = self._tree(owner, "users", (name, "*"))
            return filled(userName=name, groups=owner.charged_groups, queues=queues)
        queues = self._tree(owner, "groups", (name,))
        return filled(groupName=name, applications=list(owner.charged_groups), queues=queues)

    def _tree(self, owner: _Owner, kind: str, names: tuple[str, ...]) -> Entry:
        entries: dict[str, Entry] = {"": {}}
        for path, share in owner.shares.items():
            here = self._limits.get(path, ())
            named = (one for name in names for one in here if name in getattr(one, kind))
            limit = next(named, Limit())
            entries[path] = filled(
                queuePath=path,
                resourceUsage=dict(share.used),
                runningApplications=share.running,
                maxResources=limit.max,
                maxApplications=limit.max_apps,
            )
            entries[path.rpartition(".")[0]].setdefault("children", []).append(entries[path])
        return entries["root"]
