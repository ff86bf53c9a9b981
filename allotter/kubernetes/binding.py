"""Carries out one durable decision: first the pod's volumes, then the binding."""

import asyncio
from collections import Counter
from dataclasses import dataclass, field

import anyio
import msgspec

from allotter import NODE_KEY, Engine, Unknown
from allotter.kubernetes import gangs, volumes
from allotter.kubernetes.client import ApiError, ApiServer
from allotter.kubernetes.cluster import Cluster
from allotter.kubernetes.leadership import Leadership
from allotter.kubernetes.objects import Pod
from allotter.kubernetes.obstacles import Obstacle
from allotter.kubernetes.pod_events import PodEvents
from allotter.kubernetes.roster import Decision, Entry, Roster
from allotter.kubernetes.sizes import pod_size
from allotter.kubernetes.translation import Translator
from allotter.kubernetes.writer import WRITES_AT_ONCE, Writer

_PROVISIONING_SECONDS = 600
_LONGEST_REST_SECONDS = 60


class _Outdated(Exception):
    """What the decision rested on has changed. The engine may choose again at once."""


@dataclass
class Binder:
    engine: Engine
    server: ApiServer
    leadership: Leadership
    writer: Writer
    cluster: Cluster
    roster: Roster
    translator: Translator
    pod_events: PodEvents
    _slots: anyio.Semaphore = field(
        default_factory=lambda: anyio.Semaphore(WRITES_AT_ONCE, fast_acquire=True)
    )

    async def carry_out(self, entry: Entry, decision: Decision) -> None:
        pod, lists = entry.pod, self.cluster.lists
        try:
            if volumes.claim_keys(pod):
                await self._prepare_volumes(entry, decision)
            async with self._slots:
                if gangs.TASK_GROUP in pod.metadata.annotations:
                    await self._require_room_for_member(pod, decision.node)
                while not (self.leadership.is_held and self.cluster.is_current):
                    await anyio.sleep(0.1)
                if not _stands(entry, decision):
                    return
                if lists != self.cluster.lists:
                    raise _Outdated("the cluster was out of sight for a while")
                self._require_unchanged(entry, decision)
                decision.is_sent = True
                await self._bind(pod, decision.node)
        except _Outdated as why:
            self.roster.undo(entry, decision, str(why))
        except (ApiError, Obstacle) as failure:
            if _stands(entry, decision):
                await self._hand_back(
                    entry, decision, f"binding to {decision.node} failed: {failure}"
                )

    def _require_unchanged(self, entry: Entry, decision: Decision) -> None:
        """By the newest that we have seen, which the engine may not have been told yet."""
        pod, node = self.cluster.pods.get(entry.pod.key), self.cluster.nodes.get(decision.node)
        if pod is None or node is None:
            raise _Outdated(f"the pod or the node {decision.node} is gone")
        if pod is decision.pod and not volumes.claim_keys(pod):
            return
        try:
            task = self.translator.pending(pod).task
        except Obstacle as obstacle:
            raise _Outdated(obstacle) from None
        decided, labels = decision.task, node.metadata.labels | {NODE_KEY: node.key}
        if (task.resources, task.labels) != (decided.resources, decided.labels):
            raise _Outdated("the pod has changed")
        if task.constraints is not None and not task.constraints.selects(labels):
            raise _Outdated(f"its volumes cannot be reached from {decision.node}")

    async def _bind(self, pod: Pod, node: str) -> None:
        try:
            await self.writer.bind(pod, node)
        except ApiError:
            # It may have been bound all the same, and then the watch will say where.
            if await self._still_waits(pod):
                raise
        else:
            self.pod_events.add(pod, "Scheduled", f"Successfully assigned {pod.path} to {node}")

    async def _still_waits(self, pod: Pod) -> bool:
        while True:
            try:
                now = msgspec.json.decode(await self.server.request("GET", pod.url), type=Pod)
            except ApiError as error:
                if error.status == 404:
                    return False
                await anyio.sleep(1)
            else:
                return now.key == pod.key and not now.spec.node_name

    async def _hand_back(self, entry: Entry, decision: Decision, why: str) -> None:
        """Once, the pod keeps its place. After that it steps aside, or it would block the line."""
        self.pod_events.add(entry.pod, "PodBindFailure", why)
        self.roster.undo(entry, decision, why)
        entry.failed_binds += 1
        if entry.failed_binds > 1:
            entry.is_resting, entry.obstacle = True, Obstacle(why)
            await anyio.sleep(min(2 ** min(entry.failed_binds - 1, 10), _LONGEST_REST_SECONDS))
            entry.is_resting = False
            self.roster.touch(entry)

    async def _prepare_volumes(self, entry: Entry, decision: Decision) -> None:
        """Name the node on the claims that wait for it, and wait until they have their volumes."""
        asked: dict[str, str] = {}  # The version of each claim that we have changed.
        with anyio.move_on_after(_PROVISIONING_SECONDS):
            while _stands(entry, decision):
                decision.has_news = has_news = asyncio.Event()
                try:
                    unbound = volumes.storage(self.cluster, entry.pod).unbound
                except Obstacle as obstacle:
                    raise _Outdated(obstacle) from None
                if not unbound:
                    return
                for claim in unbound:
                    selected = claim.metadata.annotations.get(volumes.SELECTED_NODE)
                    version = claim.metadata.resource_version
                    if selected and selected != decision.node:
                        raise _Outdated(f"the claim {claim.path} has gone to {selected}")
                    if not selected and claim.key not in asked:
                        await self.writer.select_node(claim, decision.node)
                        asked[claim.key] = version
                    elif not selected and asked[claim.key] != version:
                        raise Obstacle(f"the claim {claim.path} cannot be provisioned there")
                with anyio.move_on_after(1):
                    await has_news.wait()
            return
        raise Obstacle(f"its volumes were not provisioned in {_PROVISIONING_SECONDS} seconds")

    async def _require_room_for_member(self, pod: Pod, name: str) -> None:
        """It takes over a placeholder, which held no volumes and which no other scheduler saw."""
        try:
            node = await self.engine.node(name)
        except Unknown:
            raise _Outdated(f"the node {name} is gone") from None
        spare = Counter(node.capacity)
        spare.subtract(Counter(node.allocated) + Counter(node.foreign))
        if any(spare[kind] < 0 for kind in pod_size(pod)):
            raise _Outdated(f"the room of its placeholder on {name} has been taken")
        if attachments := volumes.attachments(self.cluster, pod):
            for other in self.roster.decided.get(name, ()):
                if gangs.TASK_GROUP in other.pod.metadata.annotations:
                    spare.subtract(volumes.attachments(self.cluster, other.pod))
            if any(spare[kind] < 0 for kind in attachments):
                raise Obstacle("the node cannot attach so many volumes")


def _stands(entry: Entry, decision: Decision) -> bool:
    return entry.decision is decision and decision.undone_by is None
