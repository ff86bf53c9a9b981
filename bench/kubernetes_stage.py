"""A real API server with nodes, a scheduler to start and stop, and a watch on the bindings."""

import asyncio
import json
import subprocess
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from pathlib import Path
from tempfile import mkdtemp
from time import clock_gettime, perf_counter
from typing import Any

from allotter.kubernetes.client import ApiServer, connect
from allotter.kubernetes.cluster import Store
from allotter.kubernetes.objects import Object
from allotter.kubernetes.watching import Watch
from bench.lab import Lab
from tests.support import manifests
from tests.support.local_cluster import LocalCluster, in_parallel

PODS = "/api/v1/namespaces/bench/pods"
EVENTS = "/api/v1/namespaces/bench/events"
ZONES = 5
_PATIENCE_SECONDS = 300

Manifest = dict[str, Any]


class Stage:
    def __init__(self, lab: Lab, cluster: LocalCluster, server: ApiServer) -> None:
        self.lab, self.cluster, self.server = lab, cluster, server
        self.log: Path = lab.new_log()
        self._changed = asyncio.Event()
        self.bound = Store(Object, PODS, self._changed, "spec.nodeName!=")
        self._allotter: subprocess.Popen[bytes] | None = None

    def start_allotter(self) -> None:
        command = self.cluster.allotter_command(self.log)
        self._allotter = subprocess.Popen(command, stderr=subprocess.DEVNULL)

    def stop_allotter(self) -> None:
        if self._allotter is not None:
            self._allotter.terminate()
            self._allotter.wait()

    def cpu_seconds(self) -> float:
        """Of allotter's process, with all its threads."""
        assert self._allotter is not None
        return clock_gettime(~self._allotter.pid << 3 | 2)  # Linux's clock_getcpuclockid.

    async def create(self, pods: Iterable[Manifest]) -> None:
        await in_parallel(self.server.request("POST", PODS, pod) for pod in pods)

    async def until_bound(self, pods: Iterable[Manifest]) -> tuple[float, float]:
        """When the first was seen on a node, and when the last."""
        waiting, first = {f"bench/{pod['metadata']['name']}" for pod in pods}, 0.0
        count = len(waiting)
        async with asyncio.timeout(_PATIENCE_SECONDS):
            while True:
                self._changed.clear()
                waiting.difference_update(self.bound.take_changes())
                if len(waiting) < count:
                    first = first or perf_counter()
                if not waiting:
                    return first, perf_counter()
                await self._changed.wait()

    async def count(self, url: str, fields: str = "") -> int:
        query = {"fieldSelector": fields} if fields else {"limit": "1"}
        page = json.loads(await self.server.request("GET", url, None, query))
        return len(page["items"]) + page["metadata"].get("remainingItemCount", 0)

    async def until_events(self, count: int) -> float:
        async with asyncio.timeout(_PATIENCE_SECONDS):
            while await self.count(EVENTS) < count:
                await asyncio.sleep(0.25)
        return perf_counter()

    async def clear(self) -> None:
        await self.server.request("DELETE", PODS, {"gracePeriodSeconds": 0})
        await self.server.request("DELETE", EVENTS)
        async with asyncio.timeout(_PATIENCE_SECONDS):
            while self.bound.objects:
                await asyncio.sleep(0.1)
        self.bound.take_changes()


@asynccontextmanager
async def stage(lab: Lab, nodes: int) -> AsyncIterator[Stage]:
    with LocalCluster(mkdtemp(dir=lab.folder)) as cluster:
        cluster.kubectl("create", "namespace", "bench")
        cluster.kubectl("create", "serviceaccount", "default", "-n", "bench")
        async with connect(str(cluster.admin)) as server:
            made = (
                manifests.node(f"n{number}", 16, "64Gi", labels={"zone": f"z{number % ZONES}"})
                for number in range(nodes)
            )
            await in_parallel(server.request("POST", "/api/v1/nodes", node) for node in made)
            ready = Stage(lab, cluster, server)
            watching = asyncio.create_task(Watch(server, ready.bound).follow())
            try:
                yield ready
            finally:
                watching.cancel()
                ready.stop_allotter()
