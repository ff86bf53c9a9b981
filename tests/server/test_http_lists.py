"""The filters and counts that the server reads the engine with."""

import asyncio
import random

import msgspec
import pytest
from support.website import ROOT

import allotter
from allotter import limits
from allotter.engine.handlers import parts


async def test_any_page_is_a_slice_of_the_filtered_list(site):
    engine, chance = site.engine, random.Random(1)
    await engine.add_task("shop", "Bulk", {"vcore": 1}, count=4_500)  # More than two chunks.
    await engine.finish_task("shop", "Bulk-7")
    await engine.settle()
    everything = await engine.tasks()
    words = allotter.vocabulary()
    for _ in range(30):
        status = chance.choice([None, "pending", "running", "ended"])
        search, node = chance.choice([None, "bulk-1", "N/T-"]), chance.choice([None, None, "big"])
        wanted = [
            task
            for task in everything
            if status in (None, task.status)
            and node in (None, task.node)
            and (search or "").lower() in f"{task.app}/{task.id}".lower()
        ]
        filters = {"status": status, "search": search, "node": node}
        count = words["count"].request(words["tasks"].request(**filters))
        assert await engine.call(count) == len(wanted)
        offset, is_reversed = chance.randint(0, len(wanted)), chance.random() < 0.5
        page = await engine.tasks(**filters, newest_first=is_reversed, offset=offset, limit=40)
        assert page == (wanted[::-1] if is_reversed else wanted)[offset : offset + 40]


async def test_searching_applications_and_nodes(site):
    assert [app.id for app in await site.engine.apps(search="ADA")] == ["train"]
    assert [app.id for app in await site.engine.apps(search="root.", newest_first=True)] == [
        "shop",
        "train",
    ]
    [node] = await site.engine.nodes(search="zone=e")
    assert (node.tasks, node.device_holders["gpu"]["2"]) == (3, ("train", "t-2"))


async def test_a_census_of_the_present_and_the_past(site):
    [now] = await site.engine.census(backlog=True)
    lab = now.leaves["root.lab"]
    assert (lab.running, lab.pending, lab.top_priority, lab.waiting_since) == (3, 1, 2, 10**10)
    [then] = await site.engine.at(time=0).census()
    assert (then.nodes, then.leaves) == ({"Active": 2, "Drained": 0}, {})


async def test_each_list_can_be_of_one_partition(site):
    engine = site.engine
    await engine.reconfigure(
        {"partitions": [{"name": n, "queues": [ROOT]} for n in ("default", "far")]}
    )
    await engine.add_node("remote", {"vcore": 1}, partition="far")
    await engine.submit_app("away", queue="root.web", partition="far")
    await engine.add_task("away", "only", {"vcore": 1})
    lists = [await each(partition="far") for each in (engine.nodes, engine.apps, engine.tasks)]
    assert [[item.id for item in items] for items in lists] == [["remote"], ["away"], ["only"]]
    assert "allocatedResource" not in await site.get("/ws/v1/partition/far/queues")
    assert (await site.client.get("/ws/v1/partition/default/node/remote")).status_code == 404


@pytest.fixture
async def crowded(site, monkeypatch):
    """Each list takes several parts."""
    monkeypatch.setattr(parts, "_STEPS_IN_A_PART", 0)
    steps = [{"add_node": {"id": f"n{n}", "capacity": {"vcore": 1}}} for n in range(600)]
    for n in range(1_000):
        steps.append({"submit_app": {"id": f"a{n}", "queue": "root.web"}})
        steps.append({"add_task": {"app": f"a{n}", "id": "t", "resources": {"vcore": 1}}})
    await site.engine.execute([*steps, {"settle": {}}])
    return site


async def test_a_scan_in_parts_gives_what_a_whole_one_does(crowded):
    engine = crowded.engine
    for name in ("tasks", "apps", "nodes", "queues", "census"):
        assert await getattr(engine.in_parts(), name)() == await getattr(engine, name)()
    with pytest.raises(allotter.Unknown):
        await engine.in_parts().tasks("nobody")


@pytest.mark.parametrize("name", ["tasks", "apps", "nodes"])
async def test_commands_are_served_during_a_scan_and_no_item_is_lost(crowded, name, monkeypatch):
    monkeypatch.setattr(limits, "REMEMBERED_ENDS", 0)
    engine, rounds = crowded.engine, 0
    before = await getattr(engine, name)()
    scan = asyncio.create_task(getattr(engine.in_parts(), name)())
    await asyncio.sleep(0)
    while not scan.done():  # What goes lies behind the scan, so offsets would skip an item.
        await engine.execute(
            [
                {"remove_node": {"id": f"n{rounds}"}},
                {"remove_app": {"id": f"a{rounds}"}},
                {"submit_app": {"id": f"new{rounds}", "queue": "root.web"}},
            ]
        )
        rounds += 1
    assert rounds > 2
    assert [item.id for item in await scan] == [item.id for item in before]


@pytest.mark.parametrize(
    "path", ["/api/tasks?search=none", "/api/census", "/metrics", "/ws/v1/partitions"]
)
async def test_the_server_scans_in_parts(crowded, path, monkeypatch):
    seen = []

    def next_part(journal, scan):
        seen.append(scan)
        return parts.next_part(journal, scan)

    monkeypatch.setitem(parts.HANDLERS, parts.Scan, next_part)
    assert (await crowded.client.get(path)).status_code == 200
    assert len(seen) > len(set(seen)) > 0


async def test_answers_that_are_written_in_parts_are_whole(site):
    engine, ids = site.engine, [f"many-{n}" for n in range(600)]
    await engine.add_node("spare", {"disk": len(ids)})
    await engine.execute({"submit_app": {"id": id, "queue": "root.web", "user": id}} for id in ids)
    task = {"id": "t", "resources": {"disk": 1}}
    await engine.execute({"add_task": {"app": id, **task}} for id in ids)
    await engine.advance("1s")
    assert await site.get("/api/observe") == await engine.observe()
    usage = await engine.usage("user", points=3)
    assert await site.get("/api/usage", by="user", points=3) == msgspec.to_builtins(usage)
    apps = await site.get("/ws/v1/partition/default/applications/active")
    assert [app["applicationID"] for app in apps[2:]] == ids
    assert sum("resourceHistory" in app for app in apps) == 100
    users = await site.get("/ws/v1/partition/default/usage/users")
    assert [user["queues"]["runningApplications"] for user in users[2:]] == [[id] for id in ids]
    await engine.add_task("many-0", "wide", {"disk": 2}, count=600)
    wide = await site.get("/ws/v1/partition/default/application/many-0")
    assert [task["allocationKey"] for task in wide["requests"]] == [f"wide-{n}" for n in range(600)]
    assert ["allocationLog" in task for task in wide["requests"]] == [True] + [False] * 599
    assert wide["pendingResource"] == {"disk": 1_200}
    batch = await site.get("/ws/v1/events/batch")
    assert len(batch["EventRecords"]) == (await engine.position()).sequence
