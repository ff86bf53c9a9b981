"""Chooses the queue of a new application. It decides first, so a rejection changes nothing."""

from collections import Counter
from contextlib import suppress
from typing import NamedTuple

import msgspec

from allotter import events
from allotter.config import QUEUE_NAME, filter_allows
from allotter.config.model import BUILTIN, Rule, Template
from allotter.config.policy import inherit, read_policy
from allotter.engine.journal import Journal
from allotter.errors import Refused
from allotter.events.values import GangPlan, Submission
from allotter.limits import DEEPEST_DYNAMIC_QUEUE
from allotter.projections.cluster import Partition, Queue
from allotter.resources import Amounts, format_amounts, parse_quantities

RECOVERY_QUEUE = "root.@recovery@"
FORCE_TAG = "application.create.force"
_QUOTA_TAG = "namespace.resourcequota"
_GUARANTEE_TAG = "namespace.resourceguaranteed"
_MAX_APPS_TAG = "namespace.resourcemaxapps"
PRIVILEGED_TAGS = frozenset((FORCE_TAG, _QUOTA_TAG, _GUARANTEE_TAG, _MAX_APPS_TAG))


class NoQueue(Exception):
    """Why the application is rejected."""


class Placement(NamedTuple):
    partition: Partition
    path: str
    cause: str
    quota: Template | None  # To be set on a dynamic leaf.


def is_forced(submission: Submission) -> bool:
    return submission.tags.get(FORCE_TAG, "").lower() == "true"


def choose(partition: Partition, submission: Submission, groups: tuple[str, ...]) -> Placement:
    try:
        path, cause = _follow_rules(partition, submission, groups)
        nearest = _nearest(partition, path)
        if nearest.path != path:
            _require_creatable(nearest, path)
        quota = _quota(nearest, path, submission.tags)
        if submission.gang:
            _admit_gang(nearest, path, quota, submission.gang)
        return Placement(partition, path, cause, quota)
    except NoQueue as reason:
        if not is_forced(submission):
            raise
        return Placement(partition, RECOVERY_QUEUE, f"forced, although {reason}", None)


def prepare(journal: Journal, placement: Placement) -> None:
    """Create the queues that are missing, and set the leaf's quota."""
    partition, path, _, quota = placement
    queue = _nearest(partition, path)
    while queue.path != path:
        name, _, below = path[len(queue.path) + 1 :].partition(".")
        level, leaf = f"{queue.path}.{name}", not below
        properties = _properties(queue, path) if leaf else inherit(queue.config.properties, {})
        journal.emit(
            events.QueueCreated(journal.now, "placement", partition.name, level, leaf, properties)
        )
        queue = partition.queues[level]
    if quota is not None:
        set_quota(journal, queue, quota, "child template or quota tags")


def set_quota(journal: Journal, queue: Queue, quota: Template, cause: str) -> None:
    wanted = (quota.max, quota.guaranteed, quota.max_apps)
    if wanted != (queue.max, queue.config.guaranteed, queue.max_apps):
        partition = queue.partition.name
        journal.emit(events.QueueQuotaSet(journal.now, cause, partition, queue.path, *wanted))


def _follow_rules(
    partition: Partition, submission: Submission, groups: tuple[str, ...]
) -> tuple[str, str]:
    if partition.state != "Active":
        raise NoQueue(f"partition {partition.name} is draining")
    if (submission.queue or "").lower() == "root" and _is_builtin(partition):
        raise NoQueue("root is a parent queue, and only leaves hold applications")
    refusals: list[str] = []
    for rule in partition.config.rules:
        path = _rule_path(partition, rule, submission, groups, refusals)
        if path is not None:
            refusal = _refusal(partition, path, submission.user, groups)
            if refusal is None:
                return path, f"placement rule {rule.name}"
            refusals.append(refusal)
        if refusals and _is_builtin(partition):
            raise NoQueue(refusals[0])  # The default never sends a named queue's work elsewhere.
    if "root.default" in partition.queues and not is_forced(submission):
        refusal = _refusal(partition, "root.default", submission.user, groups)
        if refusal is None:
            return "root.default", "no placement rule gave a queue"
        refusals.append(refusal)
    details = "; ".join(dict.fromkeys(refusals)) or "none applies, and root.default does not exist"
    raise NoQueue(f"no placement rule gives a queue: {details}")


def _is_builtin(partition: Partition) -> bool:
    return partition.config == BUILTIN.partitions[0]


def _rule_path(
    partition: Partition,
    rule: Rule,
    submission: Submission,
    groups: tuple[str, ...],
    refusals: list[str],
) -> str | None:
    if rule.name == "provided":
        name = submission.queue
    elif rule.name == "tag":
        name = submission.tags.get(rule.value)
    else:
        name = submission.user if rule.name == "user" else rule.value
    if not name or (rule.filter and not filter_allows(rule.filter, submission.user, groups)):
        return None
    path = name.lower()
    is_full = path.startswith("root.") or (path == "root" and rule.name == "fixed")
    if rule.name == "user" or not is_full:
        parent: str | None = "root"
        if rule.parent:
            parent = _rule_path(partition, rule.parent, submission, groups, refusals)
        if parent is None:
            return None
        if parent in partition.queues and partition.queues[parent].config.leaf:
            raise NoQueue(f"the parent rule names {parent}, which is a leaf queue")
        path = f"{parent}.{path if rule.name == 'fixed' else path.replace('.', '_dot_')}"
    if path in partition.queues:
        return path
    if not all(map(QUEUE_NAME.fullmatch, path.split("."))):
        raise NoQueue(
            f"{name[:200]!r} is no queue name: each part has 1 to 64 letters, digits or _:#/@-"
        )
    if rule.create:
        return path
    refusals.append(f"queue {path} does not exist")
    return None


def _nearest(partition: Partition, path: str) -> Queue:
    """The queue itself, or its closest ancestor that exists."""
    while path not in partition.queues:
        path = path.rpartition(".")[0]
    return partition.queues[path]


def _refusal(partition: Partition, path: str, user: str, groups: tuple[str, ...]) -> str | None:
    if f"{path}.".startswith(f"{RECOVERY_QUEUE}."):
        return f"{RECOVERY_QUEUE} is only for forced applications"
    nearest, admitted = _nearest(partition, path), False
    if nearest.path == path and not nearest.config.leaf:
        return f"{path} is a parent queue, and only leaves hold applications"
    for queue in nearest.lineage:
        if queue.state == "Draining" and nearest.path == path:
            return f"queue {queue.path} is draining"
        config = queue.config
        admitted = (
            admitted
            or config.submit_acl.admits(user, groups)
            or config.admin_acl.admits(user, groups)
        )
    return None if admitted else f"user {user!r} may not submit to {path}"


def _require_creatable(nearest: Queue, path: str) -> None:
    if nearest.config.leaf:
        raise NoQueue(f"{path} cannot be created, because {nearest.path} is a leaf queue")
    if draining := [queue for queue in nearest.lineage if queue.state == "Draining"]:
        raise NoQueue(f"{path} cannot be created, because {draining[0].path} is draining")
    if path.count(".") > DEEPEST_DYNAMIC_QUEUE:
        raise NoQueue(f"a queue is created at most {DEEPEST_DYNAMIC_QUEUE} levels below root")


def _properties(parent: Queue, path: str) -> dict[str, str]:
    """Of a dynamic leaf that is yet to be created."""
    if path == RECOVERY_QUEUE:
        return {}
    template = parent.config.template
    return inherit(parent.config.properties, template.properties if template else {})


def _quota(nearest: Queue, path: str, tags: dict[str, str]) -> Template | None:
    if nearest.path != path:
        quota = nearest.config.template or Template()
    elif nearest.dynamic and tags:
        quota = Template(nearest.max, nearest.config.guaranteed, nearest.max_apps)
    else:
        return None
    count = tags.get(_MAX_APPS_TAG, "")
    is_count = count.isascii() and count.isdigit() and len(count) < 10
    return Template(
        _tagged_amounts(tags, _QUOTA_TAG) or quota.max,
        _tagged_amounts(tags, _GUARANTEE_TAG) or quota.guaranteed,
        int(count) if is_count else quota.max_apps,
    )


def _tagged_amounts(tags: dict[str, str], key: str) -> Amounts | None:
    """A quota tag is a JSON map of quantities. As in YuniKorn, a bad one is ignored."""
    with suppress(KeyError, msgspec.DecodeError, Refused):
        return parse_quantities(msgspec.json.decode(tags[key], type=dict[str, int | str]))
    return None


def _admit_gang(nearest: Queue, path: str, quota: Template | None, gang: GangPlan) -> None:
    exists = nearest.path == path
    policy = nearest.policy if exists else read_policy(_properties(nearest, path))
    if not policy.fifo:
        raise NoQueue(f"a gang needs a FIFO queue, and {path} sorts {policy.order}")
    total: Counter[str] = Counter()
    for group in gang.groups:
        total.update({kind: n * group.members for kind, n in group.ask.resources.items()})
    maxima = {queue.path: queue.max for queue in nearest.lineage[:-1]}
    if quota is not None:
        maxima[path] = quota.max
    for level, most in maxima.items():
        if any(total[kind] > amount for kind, amount in most.items()):
            raise NoQueue(
                f"the gang needs {format_amounts(total)}, "
                f"but the maximum of {level} is {format_amounts(most)}"
            )
