"""Crashes, lost logs, broken watches, refusals, and a second copy."""

import asyncio
import signal
from collections import Counter
from datetime import timedelta

import pytest
from kube_world import LEASES, eventually
from kubernetes_asyncio.config import incluster_config
from support.local_cluster import ROOT, in_parallel
from support.manifests import container, gang, queues

from allotter.kubernetes import watching
from allotter.kubernetes.client import ApiError, connect
from allotter.kubernetes.cluster import Store
from allotter.kubernetes.objects import Object

FLOW_CONTROL = "/apis/flowcontrol.apiserver.k8s.io/v1"


async def require_mirror(kube, log=None):
    """The engine counts exactly the pods that Kubernetes has bound, each where it is."""
    placed = await kube.placed()

    async def running():
        tasks = await kube.ask("tasks", status="running", log=log)
        return sorted((task.tags["pod"].partition("/")[2], task.node) for task in tasks)

    await eventually(running, sorted(placed.items()))


@pytest.mark.parametrize(
    "loses_log", [pytest.param(False, marks=pytest.mark.short), True], ids=["kept", "lost"]
)
async def test_a_kill_in_a_burst_overfills_no_node_and_strands_no_pod(kube, loses_log):
    nodes, each, extra = 40, 10, 20
    await in_parallel(kube.add_node(f"n{number}", each) for number in range(nodes))
    await in_parallel(kube.add_pod(f"p{number}") for number in range(nodes * each + extra))
    version = (await kube.call("GET", kube.url("pods"), limit="1"))["metadata"]["resourceVersion"]
    query = {"watch": "true", "resourceVersion": version}
    async with kube.server.stream("GET", kube.url("pods"), None, query) as changes:
        scheduler = kube.launch("--lease-seconds", 3)
        await changes.content.readline()
        scheduler.kill()
    assert len(await kube.ask("tasks", status="running")) == nodes * each
    assert 0 < len(await kube.placed()) < nodes * each

    # Room that the log has given away is taken behind its back.
    await kube.add_node("late", 2)
    least = min(
        (f"n{n}" for n in range(nodes)), key=Counter((await kube.placed()).values()).__getitem__
    )
    await kube.add_pod("intruder", nodeName=least)
    log = kube.folder / "new.db" if loses_log else None
    await kube.start(log=log)
    await kube.count_placed(nodes * each + 2)
    await require_mirror(kube, log)
    loads = Counter((await kube.placed()).values())
    assert loads == {f"n{number}": each for number in range(nodes)} | {"late": 2}

    await kube.add_node("spare", extra)
    await kube.count_placed(nodes * each + extra + 1)


@pytest.mark.short
async def test_a_lost_log_counts_running_pods_before_any_decision(kube):
    await kube.set_queues(queues({"name": "batch", "resources": {"max": {"vcore": 4}}}))
    await kube.add_node("n", 16)
    await kube.add_pod("older", 2, app="a", queue="root.batch")
    await kube.add_pod("runs", 2, app="b", queue="root.batch", nodeName="n")
    # The rest of this gang has finished, so it must not gather again.
    member = {"app": "gang", "queue": "root.batch", "annotations": gang(4, style="Hard")}
    await kube.add_pod("last-member", **member, nodeName="n")
    await kube.start()
    await kube.waits("older", "root.batch")
    assert (await kube.ask("queue", "root.batch")).allocated["vcore"] == 3000


async def test_what_changed_while_it_was_down_is_caught_up_with(kube):
    await kube.add_node("n", 2)
    await kube.add_node("gone", 1)
    await kube.add_pod("theirs", schedulerName="default-scheduler", nodeName="n")
    await kube.add_pod("done", nodeName="n")
    await kube.add_pod("orphan", nodeName="gone")
    await kube.add_pod("picky", nodeSelector={"kubernetes.io/hostname": "n"})
    await kube.add_pod("gang", 4, app="gang", annotations=gang(2, 4))
    scheduler = await kube.start()
    await kube.waits("picky")
    scheduler.kill()

    for name in ("theirs", "done", "orphan", "gang"):
        await kube.remove(name)
    await kube.call("DELETE", "/api/v1/nodes/gone")
    await kube.change_pod("picky", {"metadata": {"labels": {"new": "label"}}})
    await kube.add_pod("done")  # Another pod, under the same name.
    await kube.start()
    await eventually(kube.placed, {"picky": "n", "done": "n"})
    await require_mirror(kube)
    assert [node.id for node in await kube.ask("nodes")] == ["n"]
    assert (await kube.ask("node", "n")).foreign_ids == ()
    assert await kube.ask("apps", state="Accepted") == []


@pytest.mark.short
async def test_a_second_copy_waits_for_the_lease_and_a_deposed_one_ends(kube):
    await kube.add_node("n", 2)
    first = await kube.start("--lease-seconds", 4)
    second = kube.launch("--lease-seconds", 4, log=kube.folder / "second.db")
    await second.says("Waiting for the Lease allotter/allotter")
    await kube.add_pod("one")
    await kube.node_of("one")
    assert await kube.ask("nodes", log=kube.folder / "second.db") == []

    first.process.send_signal(signal.SIGSTOP)
    await kube.add_pod("two")
    await kube.add_pod("three")
    await second.says("Scheduling the pods")
    await kube.waits("three")
    first.process.send_signal(signal.SIGCONT)
    assert await first.ends() == 1
    assert "error: the Lease allotter/allotter has gone to" in first.output
    assert await kube.placed() == {"one": "n", "two": "n"}

    second.process.terminate()
    assert await second.ends() == 0
    assert not (await kube.call("GET", f"{LEASES}/allotter"))["spec"]["holderIdentity"]


async def test_the_room_of_a_pod_that_cannot_be_bound_goes_to_the_next(kube):
    rule = {
        "apiGroups": [""],
        "apiVersions": ["v1"],
        "operations": ["CREATE"],
        "resources": ["pods/binding"],
    }
    policy = {
        "matchConstraints": {"resourceRules": [rule]},
        "validations": [{"expression": "request.name != 'banned'", "message": "not that one"}],
    }
    url, metadata = "/apis/admissionregistration.k8s.io/v1", {"name": "ban"}
    await kube.create(f"{url}/validatingadmissionpolicies", {"metadata": metadata, "spec": policy})
    binding = {"policyName": "ban", "validationActions": ["Deny"]}
    bindings = f"{url}/validatingadmissionpolicybindings"
    await kube.create(bindings, {"metadata": metadata, "spec": binding})

    async def refusal():
        body = {"metadata": {"name": "banned"}, "target": {"name": "n"}}
        with pytest.raises(ApiError) as error:
            await kube.call("POST", f"{kube.url('pods')}/banned/binding", body)
        return str(error.value)

    await eventually(refusal, lambda message: "not that one" in message)
    await kube.add_node("n", 1)
    await kube.add_pod("banned")
    await kube.add_pod("next")
    await kube.start()
    assert await kube.node_of("next") == "n"
    assert "not that one" in await kube.has_event("banned", "PodBindFailure")
    await kube.call("DELETE", f"{bindings}/ban")
    await kube.finish("next")
    assert await kube.node_of("banned") == "n"


async def test_scheduling_outlasts_a_restart_of_the_api_server(kube):
    await in_parallel(kube.add_node(f"n{number}", 10) for number in range(30))
    await in_parallel(kube.add_pod(f"p{number}") for number in range(301))
    scheduler = await kube.start("--lease-seconds", 3)
    kube.cluster.stop("kube-apiserver")
    await asyncio.to_thread(kube.cluster.start_api_server)
    placed = await kube.count_placed(300)
    assert set(Counter(placed.values()).values()) == {10}
    await kube.remove(next(iter(placed)))
    await kube.count_placed(300)
    await require_mirror(kube)
    assert scheduler.process.poll() is None
    await scheduler.says("is retried")


async def test_throttled_requests_are_sent_again(kube):
    limited = {
        "nominalConcurrencyShares": 1,
        "borrowingLimitPercent": 0,
        "limitResponse": {"type": "Reject"},
    }
    level = {"metadata": {"name": "narrow"}, "spec": {"type": "Limited", "limited": limited}}
    await kube.create(f"{FLOW_CONTROL}/prioritylevelconfigurations", level)
    account = {"name": "allotter", "namespace": "allotter"}
    anything = {"verbs": ["*"], "apiGroups": ["*"], "resources": ["*"], "namespaces": ["*"]}
    rule = {
        "subjects": [{"kind": "ServiceAccount", "serviceAccount": account}],
        "resourceRules": [{**anything, "clusterScope": True}],
    }
    schema = {
        "priorityLevelConfiguration": {"name": "narrow"},
        "matchingPrecedence": 50,
        "rules": [rule],
    }
    await kube.create(
        f"{FLOW_CONTROL}/flowschemas", {"metadata": {"name": "narrow"}, "spec": schema}
    )
    await kube.add_node("n", 40)
    await in_parallel(kube.add_pod(f"p{number}") for number in range(40))
    await kube.start()
    await kube.count_placed(40)
    metrics = (await kube.server.request("GET", "/metrics")).decode().splitlines()
    assert any("rejected_requests_total" in line and '"narrow"' in line for line in metrics)
    assert "allocation.returned" not in await kube.event_types()


@pytest.mark.short
async def test_a_closed_watch_resumes_and_an_expired_one_lists_again(kube, monkeypatch):
    monkeypatch.setattr(watching, "_WATCH_SECONDS", 1)
    # The server's history of a new kind starts now, so it answers 410 to any older version.
    schema = {"openAPIV3Schema": {"type": "object"}}
    spec = {
        "group": "example.com",
        "scope": "Cluster",
        "names": {"plural": "things", "kind": "Thing"},
        "versions": [{"name": "v1", "served": True, "storage": True, "schema": schema}],
    }
    definitions = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
    await kube.create(definitions, {"metadata": {"name": "things.example.com"}, "spec": spec})
    await eventually(
        lambda: kube.call("GET", f"{definitions}/things.example.com"),
        lambda found: "InitialNamesAccepted" in str(found["status"]["conditions"]),
    )
    store = Store(Object, "/apis/example.com/v1/things", asyncio.Event())

    async def add(name):
        thing = {"apiVersion": "example.com/v1", "kind": "Thing", "metadata": {"name": name}}
        await kube.call("POST", store.url, thing)

    watch = watching.Watch(kube.server, store)
    await add("old")
    await watch.list()
    await kube.call("DELETE", f"{store.url}/old")
    watch._version = "1"
    following = asyncio.create_task(watch.follow())
    try:
        await eventually(lambda: (store.lists, store.objects), (2, {}))
        for number in range(8):
            await add(f"n{number}")
            await asyncio.sleep(0.3)
        await eventually(lambda: len(store.objects), 8)
        assert store.lists == 2
    finally:
        following.cancel()


async def test_a_request_of_any_length_harms_only_its_own_pod(kube):
    await kube.add_node("taken")
    await kube.add_node("free")
    endless = [container(requests={"memory": "1" * 70})]
    await kube.add_pod("theirs", containers=endless, schedulerName="other", nodeName="taken")
    await kube.add_pod("ours", app="ours", containers=endless)
    await kube.add_pod("plain", containers=[container(requests={"memory": "1Gi"})])
    await kube.start()
    assert await kube.node_of("plain") == "free"
    await kube.waits("ours", "memory")


@pytest.mark.short
async def test_inside_a_pod_its_service_account_is_used_and_read_again(kube, monkeypatch):
    token = kube.folder / "token"
    token.write_text("expired")
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", str(kube.cluster.port))
    monkeypatch.setattr(incluster_config, "SERVICE_TOKEN_FILENAME", token)
    monkeypatch.setattr(incluster_config, "SERVICE_CERT_FILENAME", kube.cluster.certificate)
    monkeypatch.setattr(incluster_config, "TOKEN_REFRESH_PERIOD", timedelta())
    async with connect(None) as server:
        with pytest.raises(ApiError, match="Unauthorized"):
            await server.request("GET", "/api/v1/nodes")
        token.write_text(kube.cluster.token)
        assert b"NodeList" in await server.request("GET", "/api/v1/nodes")
        with pytest.raises(ApiError, match="serviceaccount:allotter:allotter"):
            await server.request("GET", "/api/v1/secrets")


async def test_a_bad_start_is_one_clear_error(kube):
    await kube.set_queues("partitions: [")
    broken = kube.launch()
    assert await broken.ends() == 1
    assert broken.output.startswith("error: ConfigMap allotter/allotter-configs: queues.yaml")

    unauthorized = kube.launch("--scheduler-name", "unlisted")
    assert await unauthorized.ends() == 1
    assert "the Lease allotter/unlisted cannot be taken" in unauthorized.output
    assert "forbidden" in unauthorized.output


@pytest.mark.short
async def test_the_api_server_admits_the_deployment(kube):
    folder = ROOT / "deploy/kubernetes"
    applied = kube.cluster.kubectl(
        "apply", "--dry-run=server", "--warnings-as-errors", "-f", folder
    )
    assert "statefulset.apps/allotter created" in applied
