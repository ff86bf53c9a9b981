"""Each feature with real pods: a burst beside kube-scheduler, the rest on two sizes of cluster.

Everything runs once, whatever --repeats says, since creating the pods takes most of the time.
"""

import asyncio
import json
import sys
from collections.abc import AsyncIterator, Callable
from statistics import median
from time import perf_counter
from typing import Any

from bench.kubernetes_stage import EVENTS, PODS, ZONES, Manifest, Stage, stage
from bench.lab import Lab, require
from bench.rows import Row
from tests.support import manifests
from tests.support.local_cluster import PROGRAMS

_PODS_ON_A_NODE = 10
_SINGLE_PODS = 21
_GROUP = 10  # Pods of one gang, or of one service.

Figures = dict[tuple[str, str], float]
"""By work and unit."""


async def measure(lab: Lab) -> AsyncIterator[Row]:
    if not PROGRAMS.is_dir():
        print("Kubernetes was left out. Install it with make kubernetes-programs.", file=sys.stderr)
        return
    nodes, few_nodes = (max(_GROUP * 2, lab.scaled(count)) for count in (500, 50))
    pods = nodes * _PODS_ON_A_NODE
    async with stage(lab, few_nodes) as small:
        await _burst(small, few_nodes * _PODS_ON_A_NODE, "allotter", small.start_allotter)
        baselines = await _features(small, few_nodes)
    async with stage(lab, nodes) as large:
        theirs = await _burst(large, pods, "default-scheduler", large.cluster.start_kube_scheduler)
        large.cluster.stop("kube-scheduler")
        await large.clear()
        ours = await _burst(large, pods, "allotter", large.start_allotter)
        figures = await _features(large, nodes)
    work = f"Kubernetes: {pods:,} pods on {nodes:,} nodes"
    for which, (name, target) in enumerate(((work, 2), ("  until each has its event too", None))):
        figure, baseline = pods / ours[which], pods / theirs[which]
        yield Row(name, figure, "pods/s", baseline, "kube-scheduler", at_least=target)
    for (work, unit), figure in figures.items():
        yield Row(work, figure, unit, baselines[work, unit], f"{few_nodes} nodes")


async def _burst(
    stage: Stage, count: int, scheduler: str, start: Callable[[], None]
) -> tuple[float, float]:
    """Seconds from the first binding to the last, and to the last event. The pods exist before."""
    containers = [manifests.container(1, requests={"memory": "1Gi"})]
    pods = [
        manifests.pod(f"p{number}", schedulerName=scheduler, containers=containers)
        for number in range(count)
    ]
    await stage.create(pods)
    start()
    first, last = await stage.until_bound(pods)
    told = await stage.until_events(count)
    require("bound pods", count - await stage.count(PODS, "spec.nodeName="), count)
    return last - first, told - first


async def _features(stage: Stage, nodes: int) -> Figures:
    """The pods of the burst run meanwhile. Each kind of work brings two more for each node."""
    count = 2 * nodes // _GROUP * _GROUP
    await _set_queues(stage, count)
    figures: Figures = {}
    figures["Restart, until a pod is bound", "s"] = await _restart(stage, "kept")
    stage.log = stage.lab.new_log()
    figures["  with a lost log", "s"] = await _restart(stage, "lost")
    figures["One pod, from creation to binding", "ms"] = median(await _delays(stage, "single"))
    for work, make in (
        ("Plain pods, as they are created", _plain),
        (f"Gangs of {_GROUP}", _member),
        ("Pods with a selector, anti-affinity and spread", _replica),
    ):
        figures |= await _arrivals(stage, work, [make(number) for number in range(count)])
    await _arrivals(stage, "", [_rival("low", number) for number in range(count)])
    urgent = [_rival("high", number) for number in range(count)]
    figures |= await _arrivals(stage, "Pods that each preempt another", urgent, events_each=2)
    figures["A backlog that does not fit: CPU time to tell a pod why", "ms"] = await _backlog(
        stage, count
    )
    delays = await _delays(stage, "passing")
    figures["  one pod beside it, from creation to binding", "ms"] = median(delays)
    figures[f"  the slowest of {len(delays)}", "ms"] = max(delays)
    return figures


async def _set_queues(stage: Stage, count: int) -> None:
    """`low` and `high` share room for `count` pods, all of which is guaranteed to `high`."""
    room = {"vcore": f"{count * 10}m"}
    high = {
        "name": "high",
        "resources": {"guaranteed": room},
        "properties": {"preemption.delay": "1ms"},
    }
    file = manifests.queues(
        {"name": "bench"},
        {"name": "shared", "resources": {"max": room}, "queues": [{"name": "low"}, high]},
    )
    file["partitions"][0]["placementrules"].append({"name": "tag", "value": "namespace"})
    body = {"metadata": {"name": "allotter-configs"}, "data": {"queues.yaml": json.dumps(file)}}
    await stage.server.request("POST", "/api/v1/namespaces/allotter/configmaps", body)


def _small(name: str, **options: Any) -> Manifest:
    return manifests.pod(name, "10m", **options)


def _plain(number: int) -> Manifest:
    return _small(f"plain{number}", app=f"plain{number // _GROUP}")


def _member(number: int) -> Manifest:
    gang = manifests.gang(_GROUP, "10m", "Hard")
    return _small(f"member{number}", app=f"gang{number // _GROUP}", annotations=gang)


def _replica(number: int) -> Manifest:
    service = {"service": f"s{number // _GROUP}"}
    return _small(
        f"replica{number}",
        app=service["service"],
        labels=service,
        affinity={
            "nodeAffinity": manifests.required(
                manifests.node_selector("zone", f"z{number // _GROUP % ZONES}", operator="NotIn")
            ),
            "podAntiAffinity": manifests.required([manifests.pod_term(service)]),
        },
        topologySpreadConstraints=[
            manifests.pod_term(service, "zone", maxSkew=1, whenUnsatisfiable="DoNotSchedule")
        ],
    )


def _rival(queue: str, number: int) -> Manifest:
    """With no grace period, an evicted pod goes without a kubelet."""
    return _small(f"{queue}{number}", queue=f"root.shared.{queue}", terminationGracePeriodSeconds=0)


async def _restart(stage: Stage, name: str) -> float:
    stage.stop_allotter()
    events = await stage.count(EVENTS)
    await stage.create([pod := _small(name)])
    began = perf_counter()
    stage.start_allotter()
    _, bound = await stage.until_bound([pod])
    await stage.until_events(events + 1)
    return bound - began


async def _delays(stage: Stage, name: str) -> list[float]:
    """Milliseconds, of which the API server's two writes are part."""
    delays = []
    for number in range(_SINGLE_PODS):
        pod = _small(f"{name}{number}", nodeSelector={"zone": "z1"})
        began = perf_counter()
        await stage.create([pod])
        _, bound = await stage.until_bound([pod])
        delays.append(1_000 * (bound - began))
        await asyncio.sleep(0.05)
    return delays


async def _arrivals(stage: Stage, work: str, pods: list[Manifest], events_each: int = 1) -> Figures:
    """From the first creation to the last binding. The CPU time includes the events."""
    events, cpu, began = await stage.count(EVENTS), stage.cpu_seconds(), perf_counter()
    _, (_, last) = await asyncio.gather(stage.create(pods), stage.until_bound(pods))
    await stage.until_events(events + events_each * len(pods))
    return {
        (work, "pods/s"): len(pods) / (last - began),
        (f"{work}: CPU time for each", "ms"): 1_000 * (stage.cpu_seconds() - cpu) / len(pods),
    }


async def _backlog(stage: Stage, count: int) -> float:
    """Each pod has a size of its own, and would fit a node of its zone if that were empty."""
    events, cpu = await stage.count(EVENTS), stage.cpu_seconds()
    await stage.create(
        manifests.pod(f"large{number}", f"{16_000 - number}m", nodeSelector={"zone": "z0"})
        for number in range(count)
    )
    await stage.until_events(events + count)
    require("waiting pods", await stage.count(PODS, "spec.nodeName="), count)
    return 1_000 * (stage.cpu_seconds() - cpu) / count
