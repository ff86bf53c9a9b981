"""Removes exactly the cause that an explanation names, going by its fields alone."""

from collections import Counter

from msgspec.structs import replace

from allotter.engine import lifecycle
from allotter.projections.watcher import Watcher
from allotter.projections.work import Task

LARGE = {"vcore": 64, "memory": 64, "gpu": 64}


def lift(rig, task, found):
    """`task` is the one that is blocked: for a gang, its first missing placeholder."""
    cause = found.gang.cause if found.gang else found.cause
    if cause == "victims_stopping":
        for name in found.victims:
            _end(rig, _task(rig, name))
    elif cause == "set_aside":
        _end(rig, _task(rig, found.quota.set_aside_for))
    elif found.quota:
        raise_quota(rig, task, found)
    elif found.nodes.closest is None:
        id = task.spec.ask.required_node or "new"
        rig.run({"add_node": {"id": id, "capacity": LARGE, "labels": {"rack": "r"}}})
    else:
        _fix_node(rig, task, found.nodes.closest)


def raise_quota(rig, task, found, short_by=0):
    quota = found.quota
    [ceiling] = (c for c in task.app.ceilings if (c.path, c.limit) == (quota.queue, quota.limit))
    used = {} if "never_fits" in (found.cause, found.gang and found.gang.cause) else quota.used
    enough = {k: used.get(k, 0) + found.resources[k] - short_by for k in quota.short_of}
    # Set directly, because a queues.yaml would also have to raise the maxima above it.
    if quota.short_of:
        ceiling.set_max(rig.state.kinds, quota.max | enough)
    else:
        ceiling.max_apps = quota.running_apps + 1 - short_by
    _forget(rig)


def _forget(rig):
    """After a change that no event has announced."""
    rig.state.partition().watcher = Watcher()
    rig.core.memos.inquiries, rig.core.settled_as_of = {}, (-1, -1)


def _fix_node(rig, task, closest):
    node, rules = rig.state.nodes[closest.node], task.spec.ask.constraints
    id = {"id": node.id}
    for check in closest.fails:
        if check == "drained":
            rig.run({"undrain_node": id})
        elif check == "taint":
            rig.run({"update_node": id | {"taints": []}})
        elif check == "node_selector":
            rig.run({"update_node": id | {"labels": rules.node_selector}})
        elif check in ("size", "room"):
            taken = rig.state.kinds.unpack(node.load if check == "room" else node.foreign)
            # A node may already run more than it holds.
            capacity = (Counter(node.capacity) | Counter(taken)) + Counter(closest.lacks)
            written = {k: f"{n}m" if k == "vcore" else n for k, n in capacity.items()}
            rig.run({"resize_node": id | {"capacity": written}})
        elif check == "reserved":
            for name in closest.reserved_for:
                _end(rig, _task(rig, name))
        elif check == "gang_domain":
            submission = task.app.submission
            task.app.submission = replace(submission, gang=replace(submission.gang, within=None))
            _forget(rig)
        elif check == "affinity":
            friend = {"id": "friend", "node": node.id, "resources": {"friendship": 1}}
            rig.run({"set_foreign": friend | {"labels": rules.affinity[0].selector.match_labels}})
        else:
            assert check in ("anti_affinity", "spread")
            _clear_rack(rig, node.labels["rack"])


def _clear_rack(rig, rack):
    for node in rig.state.nodes.values():
        if node.labels.get("rack") == rack:
            for other in list(node.occupants):
                if isinstance(other, Task):
                    lifecycle.end(rig.core, other, "it is in the way")
                else:
                    rig.run({"remove_foreign": {"id": other.id}})


def _task(rig, name):
    app, _, id = name.partition("/")
    return rig.state.apps[app].tasks[id]


def _end(rig, task):
    lifecycle.discard(rig.core, task, "it is in the way")
    lifecycle.close_gang_if_whole(rig.core, task.app)
