"""The latest that the watches have said about the cluster, and what of it has changed."""

import asyncio
from collections.abc import Iterable
from typing import Generic, TypeVar

from allotter.kubernetes.objects import (
    Claim,
    ConfigMap,
    CsiNode,
    DaemonSet,
    Node,
    Object,
    Pod,
    StorageClass,
    Volume,
)

Kind = TypeVar("Kind", bound=Object)


class Store(Generic[Kind]):
    """The objects of one kind, by key."""

    def __init__(
        self, kind: type[Kind], url: str, changed: asyncio.Event, fields: str = ""
    ) -> None:
        self.kind, self.url, self.fields = kind, url, fields
        self.objects: dict[str, Kind] = {}
        self.is_current = False  # Not while the watch is broken.
        self.lists = 0  # How often it has been listed.
        self._changed, self._changes = changed, dict[str, None]()

    def get(self, key: str) -> Kind | None:
        return self.objects.get(key)

    def put(self, object: Kind) -> None:
        key = object.key
        self.objects[key] = object
        self.touch(key)

    def delete(self, key: str) -> None:
        self.objects.pop(key, None)
        self.touch(key)

    def replace(self, listed: Iterable[Kind]) -> None:
        """Take a whole list, oldest first, as a watch would have delivered it."""
        self.lists += 1
        new = {object.key: object for object in sorted(listed, key=_age)}
        for key in self.objects.keys() - new.keys():
            self.delete(key)
        for key, object in new.items():
            if self.objects.get(key) != object:
                self.put(object)

    def touch(self, key: str) -> None:
        """Have the object looked at again."""
        self._changes[key] = None
        self._changed.set()

    def take_changes(self) -> dict[str, None]:
        changes, self._changes = self._changes, {}
        return changes


def _age(object: Object) -> tuple[str, int, str]:
    """Creation times are whole seconds. Within one, the order of writing is the best guess."""
    metadata = object.metadata
    version = metadata.resource_version
    return metadata.creation_timestamp or "", len(version), version


class Cluster:
    def __init__(self) -> None:
        self.changed = changed = asyncio.Event()
        unfinished = "status.phase!=Succeeded,status.phase!=Failed"
        self.pods = Store(Pod, "/api/v1/pods", changed, unfinished)
        self.nodes = Store(Node, "/api/v1/nodes", changed)
        self.namespaces = Store(Object, "/api/v1/namespaces", changed)
        self.priority_classes = Store(Object, "/apis/scheduling.k8s.io/v1/priorityclasses", changed)
        self.daemon_sets = Store(DaemonSet, "/apis/apps/v1/daemonsets", changed)
        self.claims = Store(Claim, "/api/v1/persistentvolumeclaims", changed)
        self.volumes = Store(Volume, "/api/v1/persistentvolumes", changed)
        self.classes = Store(StorageClass, "/apis/storage.k8s.io/v1/storageclasses", changed)
        self.csi_nodes = Store(CsiNode, "/apis/storage.k8s.io/v1/csinodes", changed)
        self.stores = (
            self.pods, self.nodes, self.namespaces, self.priority_classes, self.daemon_sets,
            self.claims, self.volumes, self.classes, self.csi_nodes,
        )  # fmt: skip
        # The engine holds a bounded number of resource types, so pods may not make them up.
        self.resource_types = {"vcore", "memory", "pods", "ephemeral-storage"}

    @property
    def is_current(self) -> bool:
        return all(store.is_current for store in self.stores)

    @property
    def lists(self) -> int:
        return sum(store.lists for store in self.stores)


def config_map(namespace: str, name: str, changed: asyncio.Event) -> Store[ConfigMap]:
    """A watch of one name needs no right to read the others."""
    url = f"/api/v1/namespaces/{namespace}/configmaps"
    return Store(ConfigMap, url, changed, f"metadata.name={name}")
