"""Pods and nodes, as the commands that describe them to the engine."""

from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple, TypeVar

import msgspec
from msgspec.structs import replace

from allotter import Constraints, Taint, Toleration
from allotter.commands import AddNode, AddTask, Command, SetForeign, SubmitApp
from allotter.kubernetes import applications, gangs, rules, sizes, volumes
from allotter.kubernetes.cluster import Cluster
from allotter.kubernetes.objects import Labels, Node, Pod
from allotter.kubernetes.obstacles import Obstacle, unsupported
from allotter.logs import logger

_ALLOW_PREEMPTION = f"{applications.PREFIX}allow-preemption"
_UNLIMITED_VOLUMES = 1_000_000
# Draining alone would let a gang member take its placeholder on a node cordoned since.
CORDON = Taint("node.kubernetes.io/unschedulable")
# A member with no constraints at all would be given its group's, tolerations included.
_MEMBER_WITHOUT_RULES = Constraints(tolerations=(Toleration("allotter/matches/nothing"),))

Checked = TypeVar("Checked", bound=Command)


class Wish(NamedTuple):
    """What one of our pods asks of the engine. The task has no id or node yet."""

    app: SubmitApp
    task: AddTask


class Namespace(NamedTuple):
    labels: Labels
    tags: Labels
    quota: applications.Quota


class Translator:
    def __init__(self, cluster: Cluster, trust_user: bool) -> None:
        self._cluster, self._trust_user = cluster, trust_user
        self.namespaces: dict[str, Namespace] = {}

    def read_namespace(self, name: str) -> None:
        found = self._cluster.namespaces.get(name)
        if found is None:
            self.namespaces.pop(name, None)
            return
        annotations, problems = found.metadata.annotations, list[str]()
        quota = applications.namespace_quota(annotations, problems)
        for problem in problems:
            logger.warning("Namespace {}: {}", name, problem)
        self.namespaces[name] = Namespace(
            rules.namespace_labels(name, found.metadata.labels),
            applications.namespace_tags(name, annotations, quota),
            quota,
        )

    def pending(self, pod: Pod) -> Wish:
        """Raises `Obstacle` unless the engine can check everything that the pod requires."""
        if pod.metadata.namespace not in self.namespaces:
            raise Obstacle(f"the namespace {pod.metadata.namespace} has not been seen yet")
        if pod.spec.resource_claims:
            raise unsupported("it claims devices through dynamic resource allocation")
        if pod.spec.scheduling_group is not None or pod.spec.workload_ref is not None:
            raise unsupported("it belongs to a Kubernetes pod group")
        namespace = self._namespace(pod)
        gang = gangs.gang_of(pod, namespace.labels)
        size = sizes.pod_size(pod)
        self._require_offered(size)
        for group in gang.task_groups if gang else ():
            self._require_offered(group.min_resource)
        if pod.spec.volumes and gangs.TASK_GROUP not in pod.metadata.annotations:
            size |= volumes.attachments(self._cluster, pod)  # A placeholder holds none.
        app = applications.submission(pod, namespace.tags, gang, self._trust_user)
        return Wish(checked(app), checked(self._task(pod, app, size, self._constraints(pod))))

    def running(self, pod: Pod) -> Wish:
        """A gang one of whose members runs has been whole already, so it is not formed again."""
        app = applications.submission(pod, self._namespace(pod).tags, None, self._trust_user)
        try:
            constraints = self._constraints(pod)
        except Obstacle:
            constraints = self._repulsion(pod)
        return Wish(checked(app), checked(self._task(pod, app, self._held(pod), constraints)))

    def foreign(self, pod: Pod) -> SetForeign:
        """Whatever else is wrong with the pod, its room is counted."""
        size = sizes.written(self._held(pod))
        bare = SetForeign(f"{pod.path}.{pod.metadata.uid}", pod.spec.node_name, size)
        with suppress(Obstacle):
            labels, constraints = self._labels(pod), self._repulsion(pod)
            return checked(replace(bare, labels=labels, constraints=constraints))
        return bare

    def node(self, node: Node) -> AddNode:
        capacity = sizes.amounts(node.status.allocatable)
        csi = self._cluster.csi_nodes.get(node.key)
        for driver in csi.spec.drivers or () if csi else ():
            kind, limit = volumes.attachment_type(driver.name), driver.allocatable.count
            if limit is not None or kind in self._cluster.resource_types:
                capacity[kind] = _UNLIMITED_VOLUMES if limit is None else limit
        offered = sizes.written({kind: amount for kind, amount in capacity.items() if amount})
        taints = [Taint(t.key, t.value, t.effect) for t in node.spec.taints]  # type: ignore[arg-type]
        if node.spec.unschedulable and CORDON not in taints:
            taints.append(CORDON)
        labels = node.metadata.labels | {rules.CLUSTER_KEY: ""}
        try:
            return checked(AddNode(node.key, offered, labels, tuple(taints)))
        except Obstacle as obstacle:
            logger.error("Node {} is given no pods: {}", node.key, obstacle)
            known = {kind: offered[kind] for kind in self._cluster.resource_types & offered.keys()}
            return AddNode(node.key, known, {}, (CORDON,))

    def _namespace(self, pod: Pod) -> Namespace:
        name = pod.metadata.namespace
        return self.namespaces.get(name) or Namespace(
            rules.namespace_labels(name, {}), {"namespace": name}, applications.Quota()
        )

    def _require_offered(self, kinds: Iterable[str]) -> None:
        for kind in kinds:
            if kind not in self._cluster.resource_types:
                raise Obstacle(f"no node offers {kind}", needs_nodes=True)

    def _held(self, pod: Pod) -> dict[str, int]:
        size = sizes.pod_size(pod)
        if pod.spec.volumes:
            size |= volumes.attachments(self._cluster, pod)
        return {kind: n for kind, n in size.items() if kind in self._cluster.resource_types}

    def _labels(self, pod: Pod) -> Labels:
        labels = rules.pod_labels(pod, self._namespace(pod).labels)
        return labels | volumes.exclusive_labels(self._cluster, pod) if pod.spec.volumes else labels

    def _constraints(self, pod: Pod) -> Constraints:
        shunned = [*rules.port_rules(pod)]
        reachable: rules.NodeTerms = ()
        if pod.spec.volumes:
            reachable = volumes.storage(self._cluster, pod).reachable
            shunned += volumes.exclusive_rules(volumes.exclusive_labels(self._cluster, pod))
        metadata = pod.metadata
        return rules.constraints(pod.spec, metadata.namespace, metadata.labels, reachable, shunned)

    def _repulsion(self, pod: Pod) -> Constraints:
        """All that a placed pod demands of later ones."""
        return Constraints(anti_affinity=rules.repulsion(pod.spec, pod.metadata.namespace))

    def _task(
        self, pod: Pod, app: SubmitApp, size: dict[str, int], constraints: Constraints
    ) -> AddTask:
        group = pod.metadata.annotations.get(gangs.TASK_GROUP) or None
        return AddTask(
            app.id,
            pod.metadata.name,
            sizes.written(size),
            priority=pod.spec.priority,
            task_group=group,
            required_node=self._required_node(pod),
            preemptible=self._allows_preemption(pod),
            may_preempt=pod.spec.preemption_policy != "Never",
            labels=self._labels(pod),
            constraints=(
                _MEMBER_WITHOUT_RULES if group and constraints == Constraints() else constraints
            ),
            tags={"pod": pod.path, "uid": pod.metadata.uid},
        )

    def _required_node(self, pod: Pod) -> str | None:
        """It lets the pod evict those of any queue, so its DaemonSet must exist."""
        return (
            rules.named_node(pod) if pod.daemon_set in self._cluster.daemon_sets.objects else None
        )

    def _allows_preemption(self, pod: Pod) -> bool:
        own = pod.metadata.annotations.get(_ALLOW_PREEMPTION)
        if own in ("true", "false"):
            return own == "true"
        of_class = self._cluster.priority_classes.get(pod.spec.priority_class_name)
        return of_class is None or of_class.metadata.annotations.get(_ALLOW_PREEMPTION) != "false"


def checked(command: Checked) -> Checked:
    """One malformed command would fail its whole batch, and with it other people's pods."""
    try:
        msgspec.msgpack.decode(msgspec.msgpack.encode(command), type=type(command))
    except (msgspec.MsgspecError, OverflowError, UnicodeError) as error:
        raise Obstacle(f"it is past one of allotter's limits: {error}") from None
    return command
