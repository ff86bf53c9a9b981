"""Five bugs that were reported against YuniKorn, replayed with pods, and its users' manifests."""

import asyncio
import os
import re
import subprocess
import sys

import pytest
import yaml
from kube_world import eventually
from support.local_cluster import PROGRAMS, ROOT
from support.manifests import gang, queues

EXAMPLES = ROOT.parent / "shared/conformance/manifests"


async def test_2989_a_pod_that_comes_as_its_application_completes_is_not_orphaned(kube):
    await kube.add_node("n", 64)
    await kube.start()
    delays = [29 + step / 10 for step in range(21)]  # It completes 30 seconds after its last pod.

    async def come_back(number, delay):
        await kube.add_pod(f"first{number}", app=f"a{number}")
        await kube.node_of(f"first{number}")
        await kube.finish(f"first{number}")
        await asyncio.sleep(delay)
        await kube.add_pod(f"late{number}", app=f"a{number}")

    await asyncio.gather(*(come_back(*pair) for pair in enumerate([20, *delays, 35])))
    await kube.count_placed(len(delays) + 2)
    runs = (await kube.event_types()).count("app.submitted")
    assert len(delays) + 2 < runs < 2 * (len(delays) + 2)  # Some revived it, and some came after.


@pytest.mark.short
async def test_2926_members_larger_than_their_placeholders_do_not_hang(kube):
    await kube.add_node("n", 16)
    await kube.start()
    for style in ("Soft", "Hard"):
        for number in range(2):
            name = style.lower()
            await kube.add_pod(f"{name}{number}", 2, app=name, annotations=gang(2, 1, style))
    await eventually(kube.placed, {"soft0": "n", "soft1": "n"})
    for name in ("hard0", "hard1"):
        pod = await eventually(
            lambda n=name: kube.pod(n), lambda p: p["status"]["phase"] == "Failed"
        )
        assert re.search("needs .*vcore 2.* holds .*vcore 1", pod["status"]["message"])


async def test_2599_a_normal_life_logs_no_error(kube):
    await kube.add_node("n", 4)
    scheduler = await kube.start()
    for number in range(3):
        await kube.add_pod(f"m{number}", app="gang", annotations=gang(3))
    await kube.add_pod("plain", app="plain")
    await kube.add_pod("withdrawn", 3, app="plain")
    await kube.count_placed(4)
    await kube.remove("withdrawn")
    await kube.finish("m0")
    await kube.remove("m0")
    await kube.call("DELETE", f"{kube.url('pods')}/m1")
    await kube.remove("m1")
    await kube.change_pod("plain", {"status": {"phase": "Failed"}}, "/status")
    await kube.call("DELETE", "/api/v1/nodes/n")
    await kube.remove("m2")
    await eventually(lambda: kube.ask("apps", state="Completing"), lambda apps: len(apps) == 2)
    assert all(line.startswith("info: ") for line in scheduler.output.splitlines())


@pytest.mark.parametrize("loses_log", [False, True], ids=["kept", "lost"])
async def test_703_a_restart_survives_a_removed_queue(kube, loses_log):
    await kube.set_queues(queues({"name": "old"}, {"name": "kept"}))
    await kube.add_node("a", 1)
    scheduler = await kube.start()
    await kube.add_pod("survivor", app="survivor", queue="root.old")
    await kube.node_of("survivor")
    scheduler.process.terminate()
    await scheduler.ends()

    await kube.set_queues(queues({"name": "kept"}))
    await kube.add_node("b", 1)
    await kube.add_pod("new", queue="root.kept")
    await kube.add_pod("too-many", queue="root.kept")
    log = kube.folder / "new.db" if loses_log else None
    await kube.start(log=log)
    await kube.waits("too-many")
    assert await kube.placed() == {"survivor": "a", "new": "b"}
    queue = await kube.ask("queue", "root.@recovery@" if loses_log else "root.old", log=log)
    assert queue.allocated["vcore"] == 1000


@pytest.mark.parametrize("twist", ["none", "quota", "restart"])
async def test_first_in_first_out_holds(kube, twist):
    quota = {"resources": {"max": {"vcore": 2}}} if twist == "quota" else {}
    await kube.set_queues(queues({"name": "fifo", **quota}))
    await kube.add_node("n", 8 if quota else 2)
    scheduler = await kube.start()
    for name in ("a1", "a2", "b1", "a3"):
        await kube.add_pod(name, app=name[0], queue="root.fifo")
        await asyncio.sleep(1)
    await asyncio.sleep(2)  # Both have now waited long enough to reserve the node.
    if twist == "restart":
        scheduler.kill()
    await kube.finish("a2")
    if twist == "restart":
        await kube.start()
    assert await kube.count_placed(2) == {"a1": "n", "a3": "n"}
    assert len(await kube.events("b1")) <= 2


def follow_commands(kube, page):
    (kube.folder / "deploy").symlink_to(ROOT / "deploy")
    script = "".join(re.findall(r"```sh\n(.*?)```", page, re.DOTALL))
    path = os.pathsep.join((str(PROGRAMS), os.path.dirname(sys.executable), os.defpath))
    own = {"PATH": path, "HOME": kube.folder, "KUBECONFIG": kube.cluster.admin}
    subprocess.run(["sh", "-ec", script], cwd=kube.folder, env=os.environ | own, check=True)


@pytest.mark.short
async def test_the_manuals_examples_run(kube):
    page = (ROOT / "docs/moving-from-yunikorn.md").read_text()
    config_map, job = re.findall(r"```yaml\n(.*?)```", page, re.DOTALL)
    kube.cluster.kubectl("create", "namespace", "yunikorn")
    kube.cluster.kubectl("apply", "-f", "-", input=config_map.replace("allotter", "yunikorn"))
    follow_commands(kube, page)
    await kube.add_node("n", 64)
    await kube.start("--scheduler-name", "yunikorn")
    kube.cluster.kubectl("apply", "-n", kube.namespace, "-f", "-", input=job)
    await kube.count_placed(3)
    assert (await kube.ask("queue", "root.research")).allocated["vcore"] == 6000


async def test_the_manuals_first_pod_runs(kube):
    [manifest] = re.findall(
        r"```yaml\n(.*?)```", (ROOT / "docs/kubernetes.md").read_text(), re.DOTALL
    )
    await kube.add_node("n")
    await kube.start()
    kube.cluster.kubectl("apply", "-n", kube.namespace, "-f", "-", input=manifest)
    assert await kube.node_of("hello") == "n"
    app = await kube.ask("app", f"{kube.namespace}:default:greetings")
    assert app.queue == f"root.{kube.namespace}"


if EXAMPLES.is_dir():  # They are YuniKorn's, and not part of this repository.

    @pytest.mark.parametrize("path", sorted(EXAMPLES.iterdir()), ids=lambda path: path.stem)
    async def test_yunikorns_examples_run_unchanged(kube, path):
        work = list(yaml.safe_load_all(path.read_text()))[-1]
        labels = work["spec"].get("template", work)["metadata"]["labels"]
        namespace = work["metadata"].get("namespace", kube.namespace)
        if namespace != kube.namespace:
            await kube.add_namespace(namespace)
        if "queue" in labels:
            await kube.set_queues(queues(create=True), "yunikorn-configs")
        await kube.add_node("n", 64, "256Gi")
        await kube.start("--scheduler-name", "yunikorn")
        kube.cluster.kubectl("apply", "-n", namespace, "-f", path)
        placed = await kube.count_placed(work["spec"].get("parallelism", 1), namespace)
        [app] = await kube.ask("apps")
        assert app.id == f"{namespace}:default:{labels['applicationId']}"
        assert (app.queue, app.running) == (labels.get("queue", f"root.{namespace}"), len(placed))
