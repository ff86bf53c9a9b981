"""Pods as the engine's commands, and where an engine then puts them. No cluster is needed."""

import gzip
import json

import msgspec
import pytest
from support.manifests import (
    Y,
    container,
    gang,
    mount,
    node,
    node_selector,
    pod,
    pod_term,
    required,
)

import allotter
from allotter.kubernetes import applications, objects, sizes
from allotter.kubernetes.cluster import Cluster
from allotter.kubernetes.obstacles import Obstacle
from allotter.kubernetes.queue_file import find_file
from allotter.kubernetes.translation import CORDON, Translator, checked
from allotter.kubernetes.volumes import SELECTED_NODE


def as_pod(manifest, namespace="team", **status):
    manifest["metadata"] |= {"namespace": namespace, "uid": f"uid-{manifest['metadata']['name']}"}
    return msgspec.convert({**manifest, "status": status}, objects.Pod)


def translator(trust=False, **stores):
    cluster = Cluster()
    stores["namespaces"] = [
        {"metadata": {"name": "team"}},
        {"metadata": {"name": "other", "labels": {"tier": "prod"}}},
    ]
    for name, manifests in stores.items():
        store = getattr(cluster, name)
        store.replace(msgspec.convert(manifests, list[store.kind]))
    made = Translator(cluster, trust)
    for name in cluster.namespaces.objects:
        made.read_namespace(name)
    return made


def wish(*arguments, namespace="team", trust=False, **options):
    return translator(trust).pending(as_pod(pod(*arguments, **options), namespace))


@pytest.mark.parametrize(
    ("name", "written", "amount"),
    [
        ("cpu", "100m", 100), ("cpu", "1.5", 1500), ("cpu", 2, 2000), ("cpu", 0.1, 100),
        ("cpu", "100u", 1), ("cpu", "1e-3", 1), ("memory", "1.5Gi", 3 * 2**29),
        ("memory", "2000M", 2 * 10**9), ("memory", "1500m", 2), ("memory", "129e6", 129 * 10**6),
        ("memory", "1E", 10**18), ("memory", "1E3", 1000), ("memory", "100Ei", 2**63 - 1),
        ("memory", "9" * 99, 2**63 - 1), ("cpu", "1e999999999", 2**63 - 1), ("cpu", "1e-99999", 1),
    ],
)  # fmt: skip
def test_quantities_round_up(name, written, amount):
    assert list(sizes.amounts({name: written}).values()) == [amount]


@pytest.mark.parametrize(
    ("namespace", "uid", "required_node"),
    [("team", "real", "n"), ("team", "made-up", None), ("other", "real", None)],
)
def test_a_daemon_set_must_exist_in_the_pods_namespace(namespace, uid, required_node):
    term = {"matchFields": [{"key": "metadata.name", "values": ["n"]}]}
    made = pod("p", affinity={"nodeAffinity": required({"nodeSelectorTerms": [term]})})
    made["metadata"]["ownerReferences"] = [{"kind": "DaemonSet", "uid": uid, "controller": True}]
    known = translator(daemon_sets=[{"metadata": {"namespace": "team", "uid": "real"}}])
    assert known.pending(as_pod(made, namespace)).task.required_node == required_node


def test_a_task_group_may_give_a_fraction_as_a_number():
    [group] = wish("p", annotations=gang(2, minResource={"cpu": 0.5})).app.gang.task_groups
    assert group.min_resource["vcore"] == "500m"


@pytest.mark.parametrize("written", ["", "-1", "1GB", "1K", "one", "1e", "1 Gi"])
def test_bad_quantities_are_refused(written):
    with pytest.raises(ValueError, match="not a quantity"):
        sizes.amounts({"memory": written})


def sidecar(cpu):
    return container(cpu, "sidecar", restartPolicy="Always")


@pytest.mark.parametrize(
    ("spec", "millis"),
    [
        ({"containers": [container(1), container(2, "b")]}, 3000),
        ({"initContainers": [container(4, "a"), container(3, "b")]}, 4000),
        ({"initContainers": [sidecar(1), container(4, "a")]}, 5000),
        ({"initContainers": [container(4, "a"), sidecar(1)]}, 4000),
        ({"initContainers": [container(1, "a"), sidecar(3)]}, 5000),
        ({"resources": {"requests": {"cpu": "7"}}, "overhead": {"cpu": "250m"}}, 7250),
    ],
)
def test_pod_sizes(spec, millis):
    assert sizes.pod_size(as_pod(pod("p", 2, **spec))) == {"vcore": millis, "pods": 1}


def test_a_resize_counts_the_larger_size_unless_it_is_infeasible():
    status = [{"name": "main", "resources": {"requests": {"cpu": "3"}}}]
    infeasible = [{"type": "PodResizePending", "reason": "Infeasible"}]
    for asked, conditions, millis in ((1, [], 3000), (8, [], 8000), (8, infeasible, 3000)):
        resized = as_pod(pod("p", asked), containerStatuses=status, conditions=conditions)
        assert sizes.pod_size(resized)["vcore"] == millis


@pytest.mark.parametrize(
    ("labels", "annotations", "name", "queue"),
    [
        ({}, {}, "autogen", None),
        ({"queue": "root.a"}, {}, "autogen=root.a", "root.a"),
        ({"spark-app-selector": "s"}, {}, "s", None),
        ({"spark-app-selector": "s", "applicationId": "a", f"{Y}app-id": ""}, {}, "a", None),
        ({"applicationId": "a", "queue": "q"}, {f"{Y}app-id": "b", f"{Y}queue": "r"}, "b", "r"),
        ({f"{Y}app-id": "c", f"{Y}queue": "s"}, {f"{Y}app-id": "b", f"{Y}queue": "r"}, "c", "s"),
        ({"applicationId": "x-uniqueautogen"}, {}, "x-uid-p", None),
        ({}, {f"{Y}app-id": "a/b:recovered"}, "a%2Fb%3Arecovered", None),
    ],
)
def test_application_and_queue(labels, annotations, name, queue):
    app = wish("p", labels=labels, annotations=annotations).app
    assert (app.id, app.queue) == (f"team:default:{name}", queue)


def test_applications_are_kept_apart_by_namespace_and_user():
    def claims(user):
        return {"annotations": {f"{Y}user.info": json.dumps({"user": user, "groups": ["g"]})}}

    untrusted = wish("p", app="a", **claims("ada")).app
    assert untrusted == wish("p", app="a").app
    assert untrusted.user == "system:serviceaccount:team:default"
    assert "system:serviceaccounts:team" in untrusted.groups
    trusted = wish("p", app="a", trust=True, **claims("ada")).app
    assert (trusted.user, trusted.groups) == ("ada", ("g",))
    assert wish("p", app="a", trust=True, annotations={f"{Y}user.info": "{"}).app == untrusted
    others = [
        wish("p", app="a", namespace="other").app,
        wish("p", app="a", serviceAccountName="ada").app,
        *(
            wish("p", app="a", trust=True, **claims(u)).app
            for u in ("default", "x" * 300, "x" * 301)
        ),
    ]
    assert len({app.id for app in (untrusted, trusted, *others)}) == 7


def test_preemption_flags():
    shy = {"metadata": {"name": "shy", "annotations": {f"{Y}allow-preemption": "false"}}}

    def task(own=None, **spec):
        annotations = {f"{Y}allow-preemption": own} if own else {}
        manifest = pod("p", annotations=annotations, **spec)
        return translator(priority_classes=[shy]).pending(as_pod(manifest)).task

    assert task().preemptible and task().may_preempt
    assert not task("false").preemptible
    assert not task("yes", priorityClassName="shy").preemptible
    assert task("true", priorityClassName="shy").preemptible
    assert not task(preemptionPolicy="Never").may_preempt
    assert task(priority=7).priority == 7


def test_namespace_quotas():
    def quota(**annotations):
        problems = []
        named = {f"{Y}namespace.{key.replace('_', '.')}": v for key, v in annotations.items()}
        return (*applications.namespace_quota(named, problems), len(problems))

    assert quota(quota='{"cpu": "1.5"}', max_cpu="9") == ({"vcore": "1500m"}, None, None, 0)
    assert quota(max_cpu="2", max_memory="1Ki")[0] == {"vcore": "2000m", "memory": 1024}
    assert quota(guaranteed='{"gpu": 2}', maxApps="3") == (None, {"gpu": 2}, 3, 0)
    assert quota(quota='{"cpu": "1", "memory": "lots"}', maxApps="0") == (None, None, None, 2)
    too_many = json.dumps({f"kind{number}": 1 for number in range(2_000)})
    assert quota(quota=too_many, guaranteed='{"": 1}') == (None, None, None, 2)


def test_a_node_past_the_limits_is_closed_and_spoils_no_batch():
    offers = {f"example.com/kind{number}": "1" for number in range(2_000)}
    made = translator().node(msgspec.convert(node("n", offers=offers), objects.Node))
    assert checked(made).taints == (CORDON,)


def test_task_groups_are_read_as_yunikorn_reads_them():
    group = {"NAME": "w", "minmember": 2, "minResource": {"cpu": 1}, "affinity": None, "new": 1}
    annotations = {
        f"{Y}task-groups": json.dumps([group]),
        f"{Y}schedulingPolicyParameters": "gangSchedulingStyle=Hard placeholderTimeoutInSeconds=0",
    }
    made = wish("p", annotations=annotations, priority=5).app.gang
    assert (made.style, made.timeout, made.priority) == ("hard", "900s", 5)
    [read] = made.task_groups
    assert (read.name, read.min_member) == ("w", 2)
    assert read.min_resource == {"vcore": "1000m", "pods": 1}


def test_a_member_of_a_misspelt_group_waits():
    with pytest.raises(Obstacle, match="no group named 'worker'"):
        wish("p", annotations=gang(2) | {f"{Y}task-group-name": "worker"})


def groups(*entries):
    return {"annotations": {f"{Y}task-groups": json.dumps(entries)}}


GROUP = {"name": "w", "minMember": 1, "minResource": {"cpu": "1"}}
BOTH_SCOPES = pod_term(
    {"a": "b"}, namespaces=["team"], namespaceSelector={"matchLabels": {"tier": "prod"}}
)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (groups(GROUP, GROUP), "same name"),
        (groups(GROUP | {"minMember": 0}), "minMember"),
        (groups(GROUP | {"minMember": 50_001}), "at most 50,000"),
        (groups(GROUP | {"minResource": {"pods": 1}}), "may not name pods"),
        (groups(GROUP | {"minResource": {"cpu": 1, "vcore": 1}}), "both cpu and vcore"),
        (groups(GROUP | {"minResource": {"cpu": "-1"}}), "not a quantity"),
        (groups(GROUP | {"minResource": {"made/up": 1}}), "no node offers made/up"),
        (groups(GROUP | {"tolerations": [{"key": "k", "effect": "Never"}]}), "Never"),
        ({"annotations": {f"{Y}task-groups": '[{"a":' + "[" * 100_000}}, "invalid"),
        ({"labels": {f"k{number}": "" for number in range(1_025)}}, "limits"),
        ({"resourceClaims": [{"name": "gpu"}]}, "dynamic resource allocation"),
        ({"schedulingGroup": {"podGroupName": "g"}}, "pod group"),
        ({"volumes": [{"name": "disk", "iscsi": {}}]}, "without a claim"),
        ({"affinity": {"podAffinity": required([BOTH_SCOPES])}}, "namespaceSelector"),
        (
            {"affinity": {"nodeAffinity": required(node_selector("k", "x", operator="Gt"))}},
            "number",
        ),
    ],
)
def test_what_cannot_be_checked_is_not_asked_for_yet_counts_if_it_runs(options, message):
    with pytest.raises(Obstacle, match=message):
        wish("p", **options)
    foreign = translator().foreign(as_pod(pod("p", 2, nodeName="n", **options)))
    assert foreign.resources == {"vcore": "2000m", "pods": 1}


@pytest.fixture
def open_to(tmp_path):
    """Which of three nodes in zones a, b and c would take the pod, beside others that run."""

    async def nodes_for(asking, *running, tainted=(), **stores):
        translate, found = translator(**stores), ""
        log = tmp_path / f"{len(list(tmp_path.iterdir()))}.db"
        async with allotter.open(log, clock=allotter.VirtualClock()) as engine:
            for name in "abc":
                taints = [{"key": "k", "effect": "NoSchedule"}] if name in tainted else []
                made = node(name, labels={"topology.kubernetes.io/zone": name}, taints=taints)
                await engine.call(translate.node(msgspec.convert(made, objects.Node)))
            await engine.execute(map(translate.foreign, running))
            app, task = translate.pending(as_pod(asking))
            for name in "abc":
                pinned = msgspec.structs.replace(task, required_node=name, may_preempt=False)
                await engine.execute([app, pinned, {"settle": None}])
                found += (await engine.task(app.id, task.id)).node or ""
                await engine.remove_app(app.id)
        return found

    return nodes_for


ZONE = "topology.kubernetes.io/zone"


def on(name, namespace="team", **options):
    return as_pod(pod(f"on-{name}", nodeName=name, **options), namespace)


async def test_node_affinity(open_to):
    def needs(*terms):
        return pod("p", affinity={"nodeAffinity": required({"nodeSelectorTerms": list(terms)})})

    not_a = {"matchFields": [{"key": "metadata.name", "operator": "NotIn", "values": ["a"]}]}
    assert await open_to(needs(not_a)) == "bc"
    assert await open_to(needs({})) == ""
    assert await open_to(needs({}, *node_selector(ZONE, "c")["nodeSelectorTerms"])) == "c"


@pytest.mark.parametrize(
    ("scope", "nodes"),
    [
        ({}, "bc"),
        ({"namespaces": ["other"]}, "ac"),
        ({"namespaceSelector": {}}, "c"),
        ({"namespaceSelector": {"matchLabels": {"tier": "prod"}}}, "ac"),
        ({"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "other"}}}, "ac"),
        ({"namespaces": ["team"], "namespaceSelector": {"matchLabels": {"tier": "prod"}}}, "c"),
        ({"labelSelector": None}, "abc"),
    ],
)
async def test_anti_affinity_is_scoped_by_namespace(open_to, scope, nodes):
    shy = pod("p", affinity={"podAntiAffinity": required([pod_term({"x": "1"}, **scope)])})
    running = on("a", labels={"x": "1"}), on("b", "other", labels={"x": "1"})
    assert await open_to(shy, *running) == nodes


async def test_a_running_pod_repels_later_ones(open_to):
    shy = {"affinity": {"podAntiAffinity": required([pod_term({"x": "1"})])}}
    assert (
        await open_to(pod("p", labels={"x": "1"}), on("a", **shy), on("b", "other", **shy)) == "bc"
    )


async def test_host_ports_clash_by_protocol_and_address(open_to):
    def port(**fields):
        return {"containers": [container(ports=[{"hostPort": 80, **fields}])]}

    running = on("a", **port()), on("b", **port(hostIP="10.0.0.1")), on("c", **port(protocol="UDP"))
    assert await open_to(pod("p", **port()), *running) == "c"
    assert await open_to(pod("p", **port(hostIP="10.0.0.1")), *running) == "c"
    assert await open_to(pod("p", **port(hostIP="10.0.0.2")), *running) == "bc"


def spreading(*, when="DoNotSchedule", **options):
    term = pod_term({"x": "1"}, ZONE, maxSkew=1, whenUnsatisfiable=when)
    return pod("p", labels={"x": "1"}, topologySpreadConstraints=[term], **options)


async def test_spread_counts_living_pods_of_the_namespace(open_to):
    leaving = pod("leaving", nodeName="c", labels={"x": "1"})
    leaving["metadata"]["deletionTimestamp"] = "2030-01-01T00:00:00Z"
    running = on("a", labels={"x": "1"}), on("b", "other", labels={"x": "1"}), as_pod(leaving)
    assert await open_to(spreading(), *running) == "bc"
    assert await open_to(spreading(when="ScheduleAnyway"), *running) == "abc"
    assert await open_to(spreading(nodeSelector={ZONE: "a"}), *running) == "a"


async def test_a_member_does_not_inherit_its_groups_tolerations(open_to):
    member = pod("p", app="g", annotations=gang(1, tolerations=[{"operator": "Exists"}]))
    assert await open_to(member, tainted="ab") == "c"


def claim(phase="Bound", annotations=None, **spec):
    metadata = {"name": "data", "namespace": "team", "annotations": annotations or {}}
    return [{"metadata": metadata, "spec": spec, "status": {"phase": phase}}]


def volume(labels=None, **spec):
    found = {"metadata": {"name": "v", "labels": labels or {}}, "spec": spec}
    return {"claims": claim(volumeName="v"), "volumes": [found]}


def waiting(provisioner="disks", mode="WaitForFirstConsumer", annotations=None):
    found = {"metadata": {"name": "s"}, "provisioner": provisioner, "volumeBindingMode": mode}
    return {"claims": claim("Pending", annotations, storageClassName="s"), "classes": [found]}


async def test_volumes_narrow_the_nodes_but_not_the_spread(open_to):
    mounts = pod("p", volumes=mount("data"))
    in_a = volume(nodeAffinity={"required": node_selector(ZONE, "a")})
    assert await open_to(mounts, **in_a) == "a"
    assert await open_to(mounts, **volume({ZONE: "b__c"})) == "bc"
    assert await open_to(mounts, **waiting()) == "abc"
    assert await open_to(mounts, **waiting(annotations={SELECTED_NODE: "b"})) == "b"
    assert await open_to(spreading(volumes=mount("data")), on("a", labels={"x": "1"}), **in_a) == ""


@pytest.mark.parametrize(
    ("stores", "message"),
    [
        ({}, "team/data does not exist"),
        ({"claims": claim("Lost")}, "lost its volume"),
        ({"claims": claim(volumeName="v")}, "volume v of claim team/data does not exist"),
        (waiting(mode="Immediate"), "not bound yet"),
        (waiting("kubernetes.io/no-provisioner"), "volumeName"),
    ],
)
def test_a_pod_waits_for_its_claims(stores, message):
    with pytest.raises(Obstacle, match=message):
        translator(**stores).pending(as_pod(pod("p", volumes=mount("data"))))


def test_the_queue_file_is_found_as_yunikorn_finds_it():
    def text(*maps):
        found = find_file([objects.ConfigMap(objects.Metadata("m"), *fields) for fields in maps])
        return found and found[1]

    defaults = ({"queues.yaml": "defaults", "other.yaml": "other"},)
    assert text(({},)) is None
    assert text(defaults, ({},)) == b"defaults"
    assert text(defaults, ({"queues.yaml": "configs"},)) == b"configs"
    assert text(defaults, ({"service.policyGroup": "other"},)) == b"other"
    assert text(({"queues.yaml": "plain"}, {"queues.yaml.gz": gzip.compress(b"zip")})) == b"zip"
    with pytest.raises(allotter.ConfigError, match="not a gzip file"):
        text(({}, {"queues.yaml.gz": b"plain"}))
    assert text(({"log.level": "INFO"},)) is None
    for key in ("queues.yml", "Queues.yaml", "prod-queues.yaml", "queues", "queues.yaml.gz"):
        with pytest.raises(allotter.ConfigError, match=f"has the key {key}, but"):
            text(({key: "partitions: []"},))
