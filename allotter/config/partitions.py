"""From a file as it is written to a `Config`."""

from allotter.config import written
from allotter.config.acls import NOBODY
from allotter.config.findings import Findings
from allotter.config.model import DEFAULT_WEIGHTS, Config, PartitionConfig
from allotter.config.queues import resolve_queues
from allotter.config.rules import resolve_rules
from allotter.documents import KeyPath
from allotter.wording import shown


def resolve(file: written.QueueFile, findings: Findings) -> Config:
    """The result means something only if `findings` gains no error."""
    partitions = []
    names: set[str] = set()
    for index, given in enumerate(file.partitions):
        partition = _resolve_partition(given, ("partitions", index), findings)
        if partition.name.lower() in names:
            message = f"an earlier partition is also named {shown(partition.name)}"
            findings.error(("partitions", index, "name"), f"{message} (case is ignored)")
        names.add(partition.name.lower())
        partitions.append(partition)
    return Config(tuple(partitions))


def _resolve_partition(
    given: written.Partition, at: KeyPath, findings: Findings
) -> PartitionConfig:
    resolver, resolver_at = given.usergroupresolver.type, (*at, "usergroupresolver", "type")
    if resolver == "ldap":
        message = "the ldap resolver is not supported; pass groups with each application instead"
        findings.error(resolver_at, message)
    elif resolver not in ("", "os"):
        findings.warn(resolver_at, f"unknown resolver {shown(resolver)}; groups are not looked up")
    queues = resolve_queues(given, at, findings)
    if not findings.errors and all(q.submit_acl == q.admin_acl == NOBODY for q in queues):
        advice = 'to admit everybody, give root or a queue submitacl: "*"'
        findings.warn((*at, "queues"), f"no ACL lets anybody submit; {advice}")
    return PartitionConfig(
        name="default" if given.name.lower() in ("", "default") else given.name,
        queues=queues,
        rules=resolve_rules(given.placementrules, queues, (*at, "placementrules"), findings),
        node_sort=given.nodesortpolicy.type or "fair",
        weights=given.nodesortpolicy.resourceweights or dict(DEFAULT_WEIGHTS),
        preemption=given.preemption.enabled,
        quota_preemption=given.preemption.quotapreemptionenabled,
        resolver="os" if resolver == "os" else None,
    )
