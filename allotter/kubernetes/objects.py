"""The fields of Kubernetes objects that scheduling reads. All others are skipped when decoding."""

from typing import Any

from msgspec import Struct, field

Labels = dict[str, str]
Requests = dict[str, int | str]


class Part(Struct, frozen=True, rename="camel", gc=False):
    pass


class Owner(Part, frozen=True):
    kind: str = ""
    uid: str = ""
    controller: bool = False


class Metadata(Part, frozen=True):
    name: str = ""
    namespace: str = ""
    uid: str = ""
    resource_version: str = ""
    creation_timestamp: str | None = None
    deletion_timestamp: str | None = None
    labels: Labels = {}
    annotations: Labels = {}
    owner_references: tuple[Owner, ...] = ()

    @property
    def controller(self) -> Owner | None:
        return next((owner for owner in self.owner_references if owner.controller), None)


class Object(Part, frozen=True):
    metadata: Metadata

    @property
    def path(self) -> str:
        """`NAMESPACE/NAME`, or the name of an object that belongs to no namespace."""
        metadata = self.metadata
        return f"{metadata.namespace}/{metadata.name}" if metadata.namespace else metadata.name

    @property
    def key(self) -> str:
        return self.path


# Selectors and affinities


class Requirement(Part, frozen=True):
    key: str
    operator: str = "In"
    values: tuple[str, ...] | None = None


class LabelSelector(Part, frozen=True):
    match_labels: Labels | None = None
    match_expressions: tuple[Requirement, ...] | None = None


class NodeTerm(Part, frozen=True):
    match_expressions: tuple[Requirement, ...] | None = None
    match_fields: tuple[Requirement, ...] | None = None


class NodeSelector(Part, frozen=True):
    node_selector_terms: tuple[NodeTerm, ...] | None = None


class PodTerm(Part, frozen=True):
    topology_key: str
    label_selector: LabelSelector | None = None
    namespaces: tuple[str, ...] | None = None
    namespace_selector: LabelSelector | None = None


_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"


class NodeAffinity(Part, frozen=True):
    required: NodeSelector | None = field(default=None, name=_REQUIRED)


class PodAffinity(Part, frozen=True):
    required: tuple[PodTerm, ...] | None = field(default=None, name=_REQUIRED)


class Affinities(Part, frozen=True):
    node_affinity: NodeAffinity | None = None
    pod_affinity: PodAffinity | None = None
    pod_anti_affinity: PodAffinity | None = None


class SpreadTerm(Part, frozen=True):
    topology_key: str
    max_skew: int
    when_unsatisfiable: str = "DoNotSchedule"
    label_selector: LabelSelector | None = None
    match_label_keys: tuple[str, ...] | None = None
    min_domains: int | None = None
    node_affinity_policy: str | None = None
    node_taints_policy: str | None = None


class TaintTerm(Part, frozen=True):
    """A taint, or a toleration of one."""

    key: str = ""
    operator: str = ""
    value: str = ""
    effect: str = ""


class Placement(Part, frozen=True):
    """What a pod and a task group both say about where they go."""

    node_selector: Labels = {}
    affinity: Affinities = Affinities()
    tolerations: tuple[TaintTerm, ...] = ()
    topology_spread_constraints: tuple[SpreadTerm, ...] = ()


# Pods


class Resources(Part, frozen=True):
    requests: Requests = {}


class Port(Part, frozen=True):
    host_port: int = 0
    host_ip: str = field(default="", name="hostIP")
    protocol: str = "TCP"


class Container(Part, frozen=True):
    name: str = ""
    resources: Resources = Resources()
    ports: tuple[Port, ...] = ()
    restart_policy: str = ""

    @property
    def is_sidecar(self) -> bool:
        return self.restart_policy == "Always"


class ClaimSource(Part, frozen=True):
    claim_name: str


class PodVolume(Part, frozen=True):
    name: str
    persistent_volume_claim: ClaimSource | None = None
    ephemeral: Part | None = None
    aws_elastic_block_store: Part | None = None
    azure_disk: Part | None = None
    cinder: Part | None = None
    gce_persistent_disk: Part | None = None
    iscsi: Part | None = None
    portworx_volume: Part | None = None
    rbd: Part | None = None
    vsphere_volume: Part | None = None


class PodSpec(Placement, frozen=True):
    scheduler_name: str = ""
    node_name: str = ""
    service_account_name: str = "default"
    priority: int = 0
    priority_class_name: str = ""
    preemption_policy: str = ""
    containers: tuple[Container, ...] = ()
    init_containers: tuple[Container, ...] = ()
    resources: Resources | None = None
    overhead: Requests | None = None
    volumes: tuple[PodVolume, ...] = ()
    scheduling_gates: tuple[Part, ...] = ()
    resource_claims: tuple[Part, ...] = ()
    scheduling_group: Part | None = None
    workload_ref: Part | None = None


class ContainerStatus(Part, frozen=True):
    name: str
    allocated_resources: Requests = {}
    resources: Resources | None = None


class Condition(Part, frozen=True):
    type: str
    status: str = ""
    reason: str = ""
    message: str = ""


class PodStatus(Part, frozen=True):
    conditions: tuple[Condition, ...] = ()
    container_statuses: tuple[ContainerStatus, ...] = ()
    init_container_statuses: tuple[ContainerStatus, ...] = ()

    def condition(self, type: str) -> Condition | None:
        return next((condition for condition in self.conditions if condition.type == type), None)


class DaemonSet(Object, frozen=True):
    @property
    def key(self) -> str:
        return f"{self.metadata.namespace}/{self.metadata.uid}"


class Pod(Object, frozen=True):
    spec: PodSpec
    status: PodStatus = PodStatus()

    @property
    def key(self) -> str:
        return self.metadata.uid  # A pod that takes over a name is another pod.

    @property
    def daemon_set(self) -> str | None:
        """The key of the DaemonSet that it names as its controller. Any pod may name one."""
        owner = self.metadata.controller
        if owner is None or owner.kind != "DaemonSet":
            return None
        return f"{self.metadata.namespace}/{owner.uid}"

    @property
    def url(self) -> str:
        return f"/api/v1/namespaces/{self.metadata.namespace}/pods/{self.metadata.name}"


# Nodes


class NodeSpec(Part, frozen=True):
    unschedulable: bool = False
    taints: tuple[TaintTerm, ...] = ()


class NodeStatus(Part, frozen=True):
    allocatable: Requests = {}


class Node(Object, frozen=True):
    spec: NodeSpec = NodeSpec()
    status: NodeStatus = NodeStatus()


class DriverLimit(Part, frozen=True):
    count: int | None = None


class NodeDriver(Part, frozen=True):
    name: str
    allocatable: DriverLimit = DriverLimit()


class CsiNodeSpec(Part, frozen=True):
    drivers: tuple[NodeDriver, ...] | None = None


class CsiNode(Object, frozen=True):
    spec: CsiNodeSpec = CsiNodeSpec()


# Storage


class ClaimSpec(Part, frozen=True):
    volume_name: str = ""
    storage_class_name: str = ""
    access_modes: tuple[str, ...] = ()


class ClaimStatus(Part, frozen=True):
    phase: str = ""


class Claim(Object, frozen=True):
    spec: ClaimSpec = ClaimSpec()
    status: ClaimStatus = ClaimStatus()


class VolumeAffinity(Part, frozen=True):
    required: NodeSelector | None = None


class CsiSource(Part, frozen=True):
    driver: str


class VolumeSpec(Part, frozen=True):
    node_affinity: VolumeAffinity = VolumeAffinity()
    csi: CsiSource | None = None


class Volume(Object, frozen=True):
    spec: VolumeSpec = VolumeSpec()


class TopologyTerm(Part, frozen=True):
    match_label_expressions: tuple[Requirement, ...] = ()


class StorageClass(Object, frozen=True):
    provisioner: str = ""
    volume_binding_mode: str = "Immediate"
    allowed_topologies: tuple[TopologyTerm, ...] = ()


# The scheduler's own


class ConfigMap(Object, frozen=True):
    data: Labels = {}
    binary_data: dict[str, bytes] = {}


class Lease(Object, frozen=True):
    spec: dict[str, Any] = {}
