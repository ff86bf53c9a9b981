"""Where pods go, and what those that wait are told."""

import json
import re

import aiohttp
import pytest
from kube_world import eventually
from support.local_cluster import in_parallel
from support.manifests import Y, container, gang, node_selector, pod, pod_term, queues, required


@pytest.mark.short
async def test_pods_share_nodes_with_those_of_other_schedulers(kube):
    await kube.add_node("n", 3)
    await kube.add_pod("theirs", 1, schedulerName="default-scheduler", nodeName="n")
    await kube.add_pod("not-ours", 1, schedulerName="default-scheduler")
    scheduler = await kube.start()
    await kube.add_pod("first", 1.5)
    await kube.add_pod("second", 1)
    assert await kube.node_of("first") == "n"
    assert await kube.has_event("first", "Scheduled")
    assert await kube.waits("second") == "Unschedulable"
    assert "vcore" in await kube.has_event("second", "FailedScheduling")

    await kube.finish("theirs")
    await eventually(kube.placed, {"first": "n", "second": "n"})
    assert (await kube.ask("queue", f"root.{kube.namespace}")).allocated["vcore"] == 2500
    scheduler.process.terminate()
    assert await scheduler.ends() == 0
    assert "error" not in scheduler.output and "warning" not in scheduler.output


@pytest.mark.short
async def test_hard_requirements_are_honoured(kube):
    await kube.add_node("plain", 64, labels={"zone": "a"})
    await kube.add_node("ssd", 64, labels={"zone": "b", "disk": "ssd"})
    await kube.add_node("tainted", 64, taints=[{"key": "gpu", "effect": "NoSchedule"}])
    await kube.add_node("cordoned", 64, unschedulable=True)
    await kube.start()

    def on(name):
        return {"kubernetes.io/hostname": name}

    await kube.add_pod("db", labels={"role": "db"}, nodeSelector={"disk": "ssd"})
    await kube.add_pod("near", affinity={"podAffinity": required([pod_term({"role": "db"})])})
    await kube.add_pod("far", affinity={"podAntiAffinity": required([pod_term({"role": "db"})])})
    await kube.add_pod("zoned", affinity={"nodeAffinity": required(node_selector("zone", "a"))})
    tolerant = [{"key": "gpu", "operator": "Exists"}]
    await kube.add_pod("tolerant", nodeSelector=on("tainted"), tolerations=tolerant)
    await kube.add_pod("intolerant", nodeSelector=on("tainted"))
    await kube.add_pod("shut-out", nodeSelector=on("cordoned"))
    await kube.add_pod("gated", schedulingGates=[{"name": "later"}], nodeSelector=on("ssd"))
    device = [{"name": "gpu", "resourceClaimName": "gpu"}]
    await kube.add_pod("dra", resourceClaims=device)
    for number in range(3):
        ports = [{"containerPort": 80, "hostPort": 8080}]
        await kube.add_pod(f"port{number}", containers=[container(ports=ports)])

    assert await kube.waits("dra", "cannot check") == "SchedulingSkipped"
    for name in ("intolerant", "shut-out", "port2"):
        assert await kube.waits(name) == "Unschedulable"
    placed = await kube.count_placed(7)
    assert {placed.pop("port0"), placed.pop("port1")} == {"plain", "ssd"}
    assert placed == {
        "db": "ssd", "near": "ssd", "far": "plain", "zoned": "plain", "tolerant": "tainted"
    }  # fmt: skip

    await kube.change_pod("gated", {"spec": {"schedulingGates": None}})
    await kube.call("PATCH", "/api/v1/nodes/cordoned", {"spec": {"unschedulable": False}})
    await kube.change_pod("intolerant", {"spec": {"tolerations": await more(kube, tolerant)}})
    assert await kube.node_of("gated") == "ssd"
    assert await kube.node_of("shut-out") == await kube.node_of("port2") == "cordoned"
    assert await kube.node_of("intolerant") == "tainted"


async def more(kube, tolerations):
    return (await kube.pod("intolerant"))["spec"]["tolerations"] + tolerations


async def test_spread_stops_at_the_skew(kube):
    await kube.add_node("big", 64, labels={"zone": "a"})
    await kube.add_node("small", 2, labels={"zone": "b"})
    await kube.start()
    spread = pod_term({"app": "web"}, "zone", maxSkew=1, whenUnsatisfiable="DoNotSchedule")
    for number in range(6):
        await kube.add_pod(f"p{number}", labels={"app": "web"}, topologySpreadConstraints=[spread])
    await kube.waits("p5")
    assert sorted((await kube.placed()).values()) == ["big"] * 3 + ["small"] * 2


async def test_only_a_real_daemon_set_evicts_and_reaches_cordoned_nodes(kube):
    await kube.add_node("full", 1)
    await kube.add_node("cordoned", unschedulable=True)
    await kube.add_pod("victim", terminationGracePeriodSeconds=0)
    await kube.start()
    await kube.node_of("victim")
    field = {"key": "metadata.name", "operator": "In", "values": ["full"]}
    nodes = required({"nodeSelectorTerms": [{"matchFields": [field]}]})
    claimant = pod("claimant", affinity={"nodeAffinity": nodes})
    # The garbage collector leaves a pod alone if it does not know the owner's group.
    owner = {"apiVersion": "example.com/v1", "kind": "DaemonSet", "name": "agent", "uid": "made-up"}
    claimant["metadata"]["ownerReferences"] = [{**owner, "controller": True}]
    await kube.call("POST", kube.url("pods"), claimant)
    await kube.waits("claimant")
    assert await kube.placed() == {"victim": "full"}

    labels = {"app": "agent"}
    template = {
        "metadata": {"labels": labels},
        "spec": {"schedulerName": "allotter", "containers": [container()]},
    }
    spec = {"selector": {"matchLabels": labels}, "template": template}
    url = kube.url("daemonsets", group="apis/apps/v1")
    await kube.create(url, {"metadata": {"name": "agent"}, "spec": spec})
    placed = await eventually(kube.placed, lambda seen: len(seen) == 2 and "victim" not in seen)
    assert sorted(placed.values()) == ["cordoned", "full"] and "claimant" not in placed


async def test_each_pod_of_a_backlog_is_told_once(kube):
    await kube.add_node("n")
    await in_parallel(kube.add_pod(f"p{number}", 5 + number) for number in range(120))
    await kube.start()
    await kube.waits("p119")

    async def told():
        events = (await kube.call("GET", kube.url("events")))["items"]
        return sorted(event["involvedObject"]["name"] for event in events)

    await eventually(told, sorted(f"p{number}" for number in range(120)))


async def test_nodes_come_grow_and_go(kube):
    await kube.add_pod("early", 1, nodeName="n")
    await kube.start()
    gpu = {"example.com/gpu": "1"}
    await kube.add_pod("p", containers=[container(resources={"limits": {"cpu": "2", **gpu}})])
    assert await kube.waits("p", "no node offers example.com/gpu") == "Unschedulable"
    await kube.add_node("n", 2, offers=gpu)
    await kube.waits("p", "vcore")
    await kube.call("PATCH", "/api/v1/nodes/n/status", {"status": {"allocatable": {"cpu": "3"}}})
    assert await kube.node_of("p") == "n"
    await kube.call("DELETE", "/api/v1/nodes/n")
    await eventually(lambda: kube.ask("nodes"), [])
    assert await kube.ask("tasks", status="running") == []


@pytest.mark.short
async def test_a_gang_starts_whole_and_without_placeholder_pods(kube):
    await kube.add_node("a", 2)
    await kube.start()
    for number in range(3):
        await kube.add_pod(f"m{number}", app="train", annotations=gang(3))
    assert await kube.waits("m0") == "Unschedulable"
    await kube.add_pod("small", app="other")
    await kube.waits("small")
    assert await kube.placed() == {} and len(await kube.pods()) == 4
    await kube.add_node("b", 1)
    assert set(await kube.count_placed(3)) == {"m0", "m1", "m2"}


async def test_a_gang_that_times_out_or_is_deleted_lets_go(kube):
    await kube.add_node("n", 2)
    await kube.start()
    await kube.add_pod("hard", app="hard", annotations=gang(3, style="Hard", timeout=1))
    hard = await eventually(lambda: kube.pod("hard"), lambda p: p["status"]["phase"] == "Failed")
    assert hard["status"]["reason"] == "ResourceReservationTimeout"
    assert "2 of 3" in hard["status"]["message"]

    await kube.add_pod("deleted", app="deleted", annotations=gang(3))
    await kube.waits("deleted")
    await kube.add_pod("soft", app="soft", annotations=gang(3, timeout=1))
    await kube.add_pod("broken", app="broken", annotations={f"{Y}task-groups": "[{"})
    await kube.remove("deleted")
    assert await kube.node_of("soft") == "n"
    assert "task-groups is invalid" in await kube.has_event("broken", "TaskGroupsError")


@pytest.mark.short
async def test_queues_follow_the_config_map(kube):
    def capped(cpus):
        return queues({"name": "batch", "resources": {"max": {"vcore": cpus}}})

    await kube.add_node("n", 8)
    await kube.set_queues(capped(1))
    scheduler = await kube.start()
    await kube.add_pod("one", queue="root.batch")
    await kube.add_pod("two", queue="root.batch")
    await kube.add_pod("lost", queue="root.later")
    assert await kube.waits("two", "root.batch") == "SchedulingSkipped"
    assert "root.later does not exist" in await kube.has_event("lost", "ApplicationRejected")

    await kube.set_queues("partitions: [{name: default, queues: [{name: root, maxx: 1}]}]")
    await scheduler.says("The queues stay as they were")
    assert await kube.placed() == {"one": "n"}
    await eventually(lambda: kube.events("two"), lambda events: len(events) == 1)
    await kube.set_queues(queues({"name": "batch"}, {"name": "later"}))
    await kube.count_placed(3)


async def test_a_queue_follows_its_namespaces_quota(kube):
    async def annotate(quota):
        change = {"metadata": {"annotations": {f"{Y}namespace.quota": quota}}}
        await kube.call("PATCH", f"/api/v1/namespaces/{kube.namespace}", change)

    await kube.add_node("n", 8)
    await annotate('{"cpu": "1"}')
    scheduler = await kube.start()
    for number in range(4):
        await kube.add_pod(f"p{number}")
    assert await kube.waits("p1") == "SchedulingSkipped"
    await annotate('{"cpu": "2.5"}')
    await kube.count_placed(2)
    scheduler.kill()
    await annotate(None)
    await kube.start()
    await kube.count_placed(4)


async def test_no_pod_runs_as_another_user(kube):
    trusted = f"system:serviceaccount:{kube.namespace}:trusted"
    await kube.set_queues(queues({"name": "private", "submitacl": f"{trusted},ada"}))
    await kube.add_node("n", 8)
    await kube.add_account("trusted")
    await kube.add_namespace(other := f"{kube.namespace}-other")
    await kube.add_account("trusted", other)
    scheduler = await kube.start()
    same = {"app": "shared-id", "queue": "root.private"}
    await kube.add_pod("owner", serviceAccountName="trusted", **same)
    assert await kube.node_of("owner") == "n"
    await kube.add_pod("neighbour", **same)
    await kube.add_pod("stranger", serviceAccountName="trusted", namespace=other, **same)
    await kube.add_pod("claims", annotations={f"{Y}user.info": '{"user": "ada"}'}, **same)
    await kube.add_pod("self-bound", nodeName="n", **same)
    await kube.add_pod("follower", **same)
    for name in ("neighbour", "claims", "follower"):
        await kube.waits(name, "may not submit")
    await kube.waits("stranger", "may not submit", other)
    assert (await kube.ask("node", "n")).allocated["vcore"] == 2000

    scheduler.kill()
    await kube.start("--trust-user-annotation")
    await eventually(kube.placed, {"owner": "n", "self-bound": "n", "claims": "n"})


@pytest.mark.short
async def test_preemption_respects_disruption_budgets(kube):
    eager = {"resources": {"guaranteed": {"vcore": 1}}, "properties": {"preemption.delay": "1s"}}
    await kube.set_queues(queues({"name": "low"}, {"name": "high", **eager}))
    await kube.add_node("n", 2)
    await kube.start()
    for name in ("spare", "guarded"):  # The newer one is the first choice.
        await kube.add_pod(name, app=name, queue="root.low", labels={"name": name})
        await kube.node_of(name)
        ready = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
        await kube.change_pod(name, {"status": ready}, "/status")
    budgets = kube.url("poddisruptionbudgets", group="apis/policy/v1")
    spec = {"minAvailable": 1, "selector": {"matchLabels": {"name": "guarded"}}}
    await kube.create(budgets, {"metadata": {"name": "budget"}, "spec": spec})

    await kube.add_pod("urgent", app="urgent", queue="root.high")
    await eventually(lambda: kube.pod("spare"), lambda p: "deletionTimestamp" in p["metadata"])
    assert "urgent" in await kube.has_event("spare", "Preempted")
    assert "urgent" not in await kube.placed()  # Not until the victim has gone.
    await kube.remove("spare")
    await eventually(kube.placed, {"guarded": "n", "urgent": "n"})
    assert "deletionTimestamp" not in (await kube.pod("guarded"))["metadata"]
    assert "allocation.stop_declined" in await kube.event_types()
    assert [task.status for task in await kube.ask("tasks", f"{kube.namespace}:default:spare")] == [
        "preempted"
    ]


async def test_a_member_is_not_bound_where_its_placeholders_room_was_taken(kube):
    await kube.add_node("a", 1)
    await kube.start()
    await kube.add_pod("m0", app="train", annotations=gang(2))
    await kube.add_pod("m1", app="train", annotations=gang(2))
    await kube.waits("m1")
    await kube.add_pod("theirs", schedulerName="default-scheduler", nodeName="a")
    await eventually(lambda: kube.ask("node", "a"), lambda node: node.foreign)
    await kube.add_node("b", 2)
    await eventually(kube.placed, {"theirs": "a", "m0": "b", "m1": "b"})


@pytest.mark.short
async def test_http_shows_the_pods_and_changes_nothing(kube):
    token = "t" * 32
    (tokens := kube.folder / "tokens.yaml").write_text(
        f"- {{user: root, token: {token}, admin: true}}"
    )
    tokens.chmod(0o600)
    (config := kube.folder / "queues.yaml").write_text(json.dumps(queues({"name": "mine"})))
    await kube.set_queues(queues({"name": "unused"}))
    await kube.add_node("n")
    scheduler = await kube.start(
        "--http", "127.0.0.1:0", "--http-tokens", tokens, "--config", config
    )
    await kube.add_pod("p", queue="root.mine")
    await kube.node_of("p")
    url = re.search(r"http://[0-9.:]+", scheduler.output)[0]
    async with aiohttp.ClientSession(url, headers={"Authorization": f"Bearer {token}"}) as http:
        async with http.get("/ws/v1/partition/default/nodes") as reply:
            assert [len(node["allocations"]) for node in await reply.json()] == [1]
        async with http.post("/api/remove_node", json={"id": "n"}) as reply:
            assert reply.status == 403
    scheduler.process.terminate()
    assert await scheduler.ends() == 0
