"""A partition's queue tree: checked, flattened, and with inheritance applied."""

from typing import NamedTuple

from allotter.config import written
from allotter.config.acls import resolve_acl
from allotter.config.findings import Findings, smallest
from allotter.config.limits import Allowances, check_names, narrow, resolve_limit
from allotter.config.model import Limit, QueueConfig, Template
from allotter.config.names import QUEUE_NAME, QUEUE_NAME_HELP
from allotter.config.policy import check_properties, inherit
from allotter.documents import KeyPath
from allotter.resources import Amounts
from allotter.wording import shown

MAX_QUEUES = 200_000  # In one partition.
MAX_QUEUE_DEPTH = 64  # Levels, root included.


class _Above(NamedTuple):
    """What a queue takes from its ancestors."""

    parent: QueueConfig | None
    ceiling: Amounts
    allowances: Allowances


def has_root(partition: written.Partition) -> bool:
    return len(partition.queues) == 1 and partition.queues[0].name.lower() == "root"


def resolve_queues(
    partition: written.Partition, at: KeyPath, findings: Findings
) -> tuple[QueueConfig, ...]:
    root, root_at = written.Queue("root", queues=partition.queues), at
    if has_root(partition):
        root, root_at = partition.queues[0], (*at, "queues", 0)
    for key in ("max", "guaranteed"):
        if getattr(root.resources, key) is not None:
            message = f"root takes no {key}: it has whatever the nodes have"
            findings.error((*root_at, "resources", key), message)
    if root.limits and partition.limits and root.limits != partition.limits:
        findings.error((*at, "limits"), "the partition's limits differ from root's; keep one list")

    tree = _Tree(findings)
    limits_at = root_at if root.limits else at
    tree.add(
        root, root_at, _Above(None, {}, Allowances()), root.limits or partition.limits, limits_at
    )
    if len(tree.queues) > MAX_QUEUES:
        findings.error((*at, "queues"), f"a partition has at most {MAX_QUEUES:,} queues")
    return tuple(tree.queues)


class _Tree:
    def __init__(self, findings: Findings) -> None:
        self.findings = findings
        self.queues: list[QueueConfig] = []

    def add(
        self,
        queue: written.Queue,
        at: KeyPath,
        above: _Above,
        limits: tuple[written.Limit, ...],
        limits_at: KeyPath,
    ) -> Amounts:
        """Add a queue and its subtree. Returns the guarantee that its parent must cover."""
        findings, parent = self.findings, above.parent
        leaf = bool(parent) and not queue.parent and not queue.queues
        most, guaranteed = self._quota(queue.resources, above.ceiling, at) if parent else ({}, {})
        if parent and parent.max_apps and not 0 < queue.maxapplications <= parent.max_apps:
            findings.error(
                (*at, "maxapplications"),
                f"maxapplications must be set, and at most its parent's, {parent.max_apps}",
            )
        if queue.properties:
            check_properties(queue.properties, (*at, "properties"), findings)
        template = self._template(queue.childtemplate, leaf, at) if queue.childtemplate else None

        resolved_limits: tuple[Limit, ...] = ()
        allowances = above.allowances
        if limits:
            limits_at = (*limits_at, "limits")
            resolved_limits = tuple(
                resolve_limit(entry, most, queue.maxapplications, (*limits_at, index), findings)
                for index, entry in enumerate(limits)
            )
            check_names(resolved_limits, limits_at, findings)
            allowances = narrow(allowances, resolved_limits, limits_at, findings)

        resolved = QueueConfig(
            path=f"{parent.path}.{queue.name.lower()}" if parent else "root",
            leaf=leaf,
            max=most,
            guaranteed=guaranteed,
            max_apps=queue.maxapplications,
            properties=inherit(parent.properties if parent else {}, queue.properties),
            submit_acl=resolve_acl(queue.submitacl, (*at, "submitacl"), findings),
            admin_acl=resolve_acl(queue.adminacl, (*at, "adminacl"), findings),
            limits=resolved_limits,
            template=template or (parent.template if parent and not leaf else None),
        )
        self.queues.append(resolved)
        if not queue.queues:
            return guaranteed

        ceiling = smallest(above.ceiling, most)
        promised = self._add_children(queue, at, _Above(resolved, ceiling, allowances))
        what, promise_at = "the children's total guaranteed", (*at, "resources")
        findings.at_most(promised, what, guaranteed, "the queue's", (*promise_at, "guaranteed"))
        findings.at_most(promised, what, ceiling, "the max in force", (*promise_at, "max"))
        return guaranteed if any(guaranteed.values()) else promised

    def _add_children(self, queue: written.Queue, at: KeyPath, above: _Above) -> Amounts:
        promised: Amounts = {}
        if above.parent and above.parent.path.count(".") + 1 >= MAX_QUEUE_DEPTH:
            self.findings.error((*at, "queues"), f"queues nest at most {MAX_QUEUE_DEPTH} deep")
            return promised
        names: set[str] = set()
        for index, child in enumerate(queue.queues):
            child_at, name = (*at, "queues", index), child.name.lower()
            if not QUEUE_NAME.fullmatch(child.name):
                message = f"{shown(child.name)} is not valid: {QUEUE_NAME_HELP}"
                self.findings.error((*child_at, "name"), message)
            elif name in names:
                message = f"an earlier sibling is also named {name!r} (case is ignored)"
                self.findings.error((*child_at, "name"), message)
            names.add(name)
            for kind, amount in self.add(child, child_at, above, child.limits, child_at).items():
                promised[kind] = promised.get(kind, 0) + amount
        return promised

    def _quota(
        self, resources: written.Resources, ceiling: Amounts, at: KeyPath
    ) -> tuple[Amounts, Amounts]:
        findings = self.findings
        max_at, guaranteed_at = (*at, "resources", "max"), (*at, "resources", "guaranteed")
        most = findings.amounts(resources.max, max_at)
        guaranteed = findings.amounts(resources.guaranteed, guaranteed_at)
        if most:
            findings.at_most(guaranteed, "guaranteed", most, "the queue's max", guaranteed_at)
            findings.at_most(most, "max", ceiling, "the max of an ancestor", max_at)
        return most, guaranteed

    def _template(self, given: written.ChildTemplate, leaf: bool, at: KeyPath) -> Template | None:
        """None for a template that sets nothing, so that the parent's applies."""
        findings, at = self.findings, (*at, "childtemplate")
        if leaf:
            findings.warn(at, "childtemplate is ignored on a leaf; add 'parent: true' to use it")
            return None
        properties = {key: value for key, value in given.properties.items() if value}
        check_properties(properties, (*at, "properties"), findings)
        template = Template(
            max=findings.amounts(given.resources.max, (*at, "resources", "max")),
            guaranteed=findings.amounts(
                given.resources.guaranteed, (*at, "resources", "guaranteed")
            ),
            max_apps=given.maxapplications,
            properties=properties,
        )
        return None if template == Template() else template
