"""Every change that we make to pods and claims. None is sent unless we hold the lease."""

import time
from datetime import UTC, datetime
from functools import partial

import anyio

from allotter.kubernetes.client import ApiServer
from allotter.kubernetes.leadership import Leadership
from allotter.kubernetes.objects import Claim, Pod
from allotter.kubernetes.volumes import SELECTED_NODE

WRITES_AT_ONCE = 96
"""Of bindings, and of events. etcd commits concurrent writes together, so each costs it less."""

_LONGEST_MESSAGE = 1_024  # Kubernetes' limit for an event.
_OTHER_WRITES_AT_ONCE = 32


class Writer:
    def __init__(self, server: ApiServer, leadership: Leadership, scheduler_name: str) -> None:
        self._request = partial(server.request, gate=leadership.wait_until_held)
        self._name = scheduler_name
        self._slots = anyio.Semaphore(_OTHER_WRITES_AT_ONCE)

    async def _send(self, method: str, url: str, body: object) -> None:
        async with self._slots:
            await self._request(method, url, body)

    async def bind(self, pod: Pod, node: str) -> None:
        """It waits for no other write, since the caller has just checked the decision."""
        identity = {"name": pod.metadata.name, "uid": pod.metadata.uid}
        body = {"metadata": identity, "target": {"kind": "Node", "name": node}}
        await self._request("POST", f"{pod.url}/binding", body)

    async def evict(self, pod: Pod) -> None:
        body = {
            "apiVersion": "policy/v1",
            "kind": "Eviction",
            "metadata": {"name": pod.metadata.name},
            "deleteOptions": {"preconditions": {"uid": pod.metadata.uid}},
        }
        await self._send("POST", f"{pod.url}/eviction", body)

    async def select_node(self, claim: Claim, node: str) -> None:
        metadata = claim.metadata
        url = f"/api/v1/namespaces/{metadata.namespace}/persistentvolumeclaims/{metadata.name}"
        change = {
            "resourceVersion": metadata.resource_version,
            "annotations": {SELECTED_NODE: node},
        }
        await self._send("PATCH", url, {"metadata": change})

    async def mark_unscheduled(self, pod: Pod, reason: str, message: str) -> None:
        condition = {
            "type": "PodScheduled",
            "status": "False",
            "reason": reason,
            "message": message,
        }
        if pod.status.condition("PodScheduled") is None:
            condition["lastTransitionTime"] = _now()
        await self._set_status(pod, {"conditions": [condition]})

    async def mark_failed(self, pod: Pod, reason: str, message: str) -> None:
        await self._set_status(pod, {"phase": "Failed", "reason": reason, "message": message})

    async def _set_status(self, pod: Pod, status: object) -> None:
        """Refused if the pod has changed, since it may have been bound."""
        unchanged = {"resourceVersion": pod.metadata.resource_version}
        await self._send("PATCH", f"{pod.url}/status", {"metadata": unchanged, "status": status})

    async def post_event(self, pod: Pod, reason: str, message: str) -> None:
        metadata, now = pod.metadata, _now()
        subject = {"name": metadata.name, "namespace": metadata.namespace, "uid": metadata.uid}
        body = {
            "metadata": {"name": f"{metadata.name[:230].rstrip('.-')}.{time.time_ns():x}"},
            "involvedObject": {"apiVersion": "v1", "kind": "Pod", **subject},
            "type": "Normal" if reason in ("Scheduled", "Preempted") else "Warning",
            "reason": reason,
            "message": shortened(message),
            "source": {"component": self._name},
            "firstTimestamp": now,
            "lastTimestamp": now,
            "count": 1,
        }
        await self._request("POST", f"/api/v1/namespaces/{metadata.namespace}/events", body)


def shortened(message: str) -> str:
    return message.encode(errors="replace")[:_LONGEST_MESSAGE].decode(errors="ignore")


def _now() -> str:
    return f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"
