"""One change in the cluster brings work only for the pods that it bears on."""

import msgspec
import pytest
from support.manifests import mount, node, pod

import allotter
from allotter.kubernetes.cluster import Cluster
from allotter.kubernetes.mirror import Mirror
from allotter.kubernetes.queue_file import QUEUE_FOR_EACH_NAMESPACE
from allotter.kubernetes.reports import Reports
from allotter.kubernetes.roster import Roster
from allotter.kubernetes.settings import Settings

NEVER = float("inf")


class World:
    def __init__(self, engine, log):
        self.cluster = Cluster()
        roster = Roster(self.cluster)
        self._reports = Reports(engine, roster, writer=None, events=None)
        settings = Settings(log, None, None, "allotter", "allotter", False, 15)
        self._mirror = Mirror(engine, self.cluster, roster, self._reports, settings)

    def put(self, kind, manifest):
        store = getattr(self.cluster, kind)
        store.put(msgspec.convert(manifest, store.kind))

    def put_pod(self, name, conditions=(), owners=(), **options):
        made = pod(name, volumes=mount(name), **options)
        made["metadata"] |= {"namespace": "team", "uid": name, "ownerReferences": owners}
        self.put("pods", made | {"status": {"conditions": conditions}})

    def put_claim(self, name):
        spec = {"volumeName": f"volume-{name}", "storageClassName": f"class-{name}"}
        self.put("claims", {"metadata": {"namespace": "team", "name": name}, "spec": spec})

    async def weighed_again(self):
        waits = self._reports._waits
        for wait in waits.values():
            wait.look_at = NEVER
        await self._mirror.reconcile()
        return {entry.pod.key for entry, wait in waits.items() if wait.look_at < NEVER}


@pytest.fixture
async def world(tmp_path):
    log = tmp_path / "cluster.db"
    async with allotter.open(log, config=QUEUE_FOR_EACH_NAMESPACE) as engine:
        world = World(engine, str(log))
        world.put("namespaces", {"metadata": {"name": "team"}})
        world.put("nodes", node("n"))
        for name in "abc":
            world.put_claim(name)
            world.put_pod(name)
        assert await world.weighed_again() == set("abc")
        yield world


async def test_storage_concerns_only_the_pods_that_mount_it(world):
    world.put_claim("a")
    assert await world.weighed_again() == {"a"}
    world.put("volumes", {"metadata": {"name": "volume-b"}})
    assert await world.weighed_again() == {"b"}
    world.put("classes", {"metadata": {"name": "class-c"}})
    assert await world.weighed_again() == {"c"}


async def test_a_daemon_set_concerns_its_pods_only_when_it_comes_or_goes(world):
    world.put_pod("a", owners=[{"kind": "DaemonSet", "uid": "agent", "controller": True}])
    await world.weighed_again()
    for concerned in ({"a"}, set()):
        world.put("daemon_sets", {"metadata": {"namespace": "team", "uid": "agent"}})
        assert await world.weighed_again() == concerned
    world.cluster.daemon_sets.delete("team/agent")
    assert await world.weighed_again() == {"a"}


async def test_writing_a_condition_does_not_bring_on_the_next(world):
    told = [{"type": "PodScheduled", "status": "False", "message": "it waits"}]
    world.put_pod("a", told)
    world.put_pod("b", told, queue="root.other")
    assert await world.weighed_again() == {"b"}
