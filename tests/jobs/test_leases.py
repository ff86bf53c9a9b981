"""Leases behave the same in process and over the socket."""

import asyncio
import random
from contextlib import AsyncExitStack
from datetime import timedelta

import anyio
import pytest

import allotter
from allotter.projections import invariants

GPU = {"gpu": 1}


def config(*queues):
    root = {"name": "root", "submitacl": "*", "queues": list(queues)}
    return {"partitions": [{"name": "default", "queues": [root]}]}


@pytest.fixture
async def engine(folder):
    async with allotter.open(folder / "log.db") as engine:
        await engine.add_node("box", {"vcore": 4, "gpu": 2})
        yield engine
        assert not list(invariants.violations(engine._dispatcher.core.state))


@pytest.fixture(params=["in process", "over the socket"])
async def calls(request, engine):
    if request.param == "in process":
        yield engine
    else:
        async with allotter.listen(engine), allotter.connect() as client:
            yield client


async def live(calls):
    return [task for task in await calls.tasks() if task.status in ("pending", "running")]


async def until_pending(calls, count):
    while len(await calls.tasks(status="pending")) < count:
        pass


async def test_it_gives_devices_and_releases_on_any_exit(calls):
    async with calls.lease(GPU) as first:
        with pytest.raises(KeyError):
            async with calls.lease(GPU) as second:
                assert (first.node, first.devices) == ("box", {"gpu": ("0",)})
                assert second.devices == {"gpu": ("1",)}
                raise KeyError
        assert (await calls.node("box")).allocated == GPU
    assert not await live(calls)


async def test_a_node_names_its_own_ids_for_any_resource(calls):
    await calls.add_node("rack", {}, devices={"port": ["eth0", "eth1"]})
    async with calls.lease({"port": 2}) as lease:
        assert (lease.node, lease.devices) == ("rack", {"port": ("eth0", "eth1")})


async def served(engine, requests, **common):
    """The order in which leases of the whole machine are granted."""
    order, waiters = [], []

    async def take(name, terms):
        async with engine.lease({"gpu": 2}, **common, **terms):
            order.append(name)

    async with engine.lease({"gpu": 2}, user="ada", **common):
        for name, terms in requests.items():
            waiters.append(asyncio.create_task(take(name, terms)))
            await until_pending(engine, len(waiters))
    await asyncio.gather(*waiters)
    return order


async def test_a_fifo_queue_serves_by_priority_and_then_arrival_whoever_asks(engine):
    users = ["bo", "ada", "ada", "bo", "cy", "ada", "bo"]
    requests = {number: {"user": user} for number, user in enumerate(users)}
    requests["urgent"] = {"user": "cy", "priority": 5}
    assert await served(engine, requests) == ["urgent", *range(len(users))]


async def test_a_fair_queue_serves_the_user_who_holds_less(engine):
    await engine.reconfigure(
        config({"name": "f", "properties": {"application.sort.policy": "fair"}})
    )
    async with engine.lease({"vcore": 1}, queue="root.f", user="ada"):
        requests = {"ada": {"user": "ada"}, "bo": {"user": "bo"}}
        assert await served(engine, requests, queue="root.f") == ["bo", "ada"]


async def test_maxapplications_counts_leases(calls):
    await calls.reconfigure(config({"name": "two", "maxapplications": 2}))
    small = {"resources": {"vcore": 1}, "queue": "root.two"}
    async with calls.lease(**small):
        async with calls.lease(**small):
            with pytest.raises(allotter.TimedOut, match=r"root\.two"):
                async with calls.lease(**small, timeout=0):
                    pass
        async with calls.lease(**small, timeout=0):
            pass


@pytest.mark.parametrize("timeout", [0.01, "10ms", timedelta(milliseconds=10)])
async def test_a_timeout_says_what_it_waited_for_and_leaves_the_line(calls, timeout):
    async with calls.lease({"gpu": 2}):
        with pytest.raises(TimeoutError, match=r"no lease within 0.01 s: .*gpu"):
            async with calls.lease(GPU, timeout=timeout):
                pass
        assert len(await live(calls)) == 1


@pytest.mark.parametrize(
    ("members", "queue", "reason"),
    [
        ([{"gpu": 2}], "root.small", "needs gpu 2, but the maximum of root.small is gpu 1"),
        ([{"gpu": 2}], "root.limited", "the limit of user:.* in root.limited is gpu 1"),
        ([{"gpu": 3}], "root.large", "no node is large enough for gpu 3; box has gpu 2"),
        ([{"tpu": 1}], "root.large", "no node is large enough for tpu 1"),
        ([GPU] * 3, "root.large", "needs gpu 3, but the maximum of root is gpu 2"),
        ([GPU], "root.missing", "root.missing does not exist"),
    ],
)
async def test_what_could_never_fit_fails_at_once(calls, members, queue, reason):
    limit = {"limit": "each", "users": ["*"], "maxresources": GPU}
    await calls.reconfigure(
        config(
            {"name": "small", "resources": {"max": GPU}},
            {"name": "limited", "limits": [limit]},
            {"name": "large"},
        )
    )
    with pytest.raises(allotter.Rejected, match=reason):
        async with calls.lease_gang(members, queue=queue):
            pass
    assert not await live(calls)


@pytest.mark.parametrize(
    "terms",
    [
        {"timeout": -1},
        {"grace": timedelta(-1)},
        {"timeout": "soon"},
        {"grace": float("nan")},
        {"priority": "high"},
    ],
)
async def test_bad_terms_are_refused_by_name(calls, terms):
    with pytest.raises(allotter.Refused, match=next(iter(terms))):
        async with calls.lease(GPU, **terms):
            pass


@pytest.mark.parametrize("seed", range(3))
async def test_cancellation_at_any_moment_leaks_nothing(calls, seed):
    chance, holders = random.Random(seed), set()

    async def hold(size):
        async with calls.lease_gang([GPU] * size, preemptible=chance.random() < 0.3) as leases:
            ids = {lease.devices["gpu"][0] for lease in leases}
            assert len(ids) == size and not ids & holders
            holders.update(ids)
            try:
                await asyncio.sleep(chance.random() / 500)
            finally:
                holders.difference_update(ids)

    async def hold_in_scope(size):
        with anyio.move_on_after(chance.random() / 100):
            await hold(size)

    async def meddle():
        for _ in range(15):
            task = asyncio.create_task(
                chance.choice([hold, hold_in_scope])(chance.choice([1, 1, 2]))
            )
            while not task.done():
                await asyncio.sleep(chance.choice([0, 0, chance.random() / 100]))
                task.cancel()
            if not task.cancelled():
                task.result()

    await asyncio.gather(*(meddle() for _ in range(6)))
    assert not await live(calls)
    assert (await calls.node("box")).allocated == {}


async def test_a_gang_gets_all_or_nothing(calls):
    async with AsyncExitStack() as stack:
        async with calls.lease(GPU):
            gang = calls.lease_gang([GPU, {"vcore": 2}, GPU])
            entering = asyncio.create_task(stack.enter_async_context(gang))
            await until_pending(calls, 3)
            assert len(await calls.tasks(status="running")) == 1
        leases = await entering
        assert [lease.resources for lease in leases] == [GPU, {"vcore": 2000}, GPU]
        assert leases[0].devices != leases[2].devices
    assert (await calls.node("box")).allocated == {}


async def test_a_gang_whose_members_are_withdrawn_leaves_no_application_behind(calls):
    async with calls.lease(GPU):
        entering = asyncio.create_task(calls.lease_gang([GPU, GPU]).__aenter__())
        await until_pending(calls, 2)
        members = await calls.tasks(status="pending")
        await calls.execute({"finish_task": {"app": m.app, "id": m.id}} for m in members)
        with pytest.raises(allotter.TaskEnded):
            await entering
        assert (await calls.app(members[0].app)).state == "Completed"


@pytest.fixture
async def contested(calls):
    owed = {"name": "owed", "resources": {"guaranteed": {"gpu": 2}}}
    owed["properties"] = {"preemption.delay": "1ms"}
    await calls.reconfigure(config(owed, {"name": "spare"}))

    async def claim(timeout=None):
        async with calls.lease({"gpu": 2}, queue="root.owed", timeout=timeout):
            return "served"

    return claim


async def test_a_lease_is_not_preempted_unless_it_says_so(calls, contested):
    async with calls.lease(GPU, queue="root.spare") as lease:
        with pytest.raises(allotter.TimedOut):
            await contested(timeout=0.1)
        assert (await calls.task(lease.app, lease.id)).allocation == "allocated"


async def test_a_preemptible_lease_hears_of_it_and_keeps_its_room_meanwhile(calls, contested):
    async with calls.lease(GPU, queue="root.spare", preemptible=True, grace="1h") as lease:
        rival = asyncio.create_task(contested())
        assert "preempted" in await lease.stop_requested()
        assert (await calls.task(lease.app, lease.id)).status == "running"
        assert not rival.done()
    assert await rival == "served"
    assert (await calls.task(lease.app, lease.id)).status == "preempted"


async def test_a_block_that_outlasts_its_grace_is_cancelled(calls, contested):
    with pytest.raises(allotter.Preempted, match="grace period is over"):
        async with calls.lease(GPU, queue="root.spare", preemptible=True, grace=0.01):
            rival = asyncio.create_task(contested())
            await anyio.sleep_forever()
    assert await rival == "served"


async def test_recovery_releases_leases_and_keeps_tasks(folder):
    async with allotter.open(folder / "log.db") as engine:
        await engine.add_node("box", {"gpu": 4})
        held = await engine.lease(GPU).__aenter__()
        await engine.lease_gang([GPU, GPU]).__aenter__()
        await engine.submit_app("etl")
        await engine.add_task("etl", "t", GPU)
        waiter = asyncio.create_task(engine.lease_gang([GPU, GPU]).__aenter__())
        await until_pending(engine, 2)
    with pytest.raises(allotter.Stopped):
        await waiter
    async with allotter.open(folder / "log.db") as engine:
        assert [(task.id, task.devices) for task in await live(engine)] == [("t", {"gpu": ("3",)})]
        assert "process has ended" in (await engine.task(held.app, held.id)).reason
        async with engine.lease({"gpu": 3}) as lease:
            assert lease.devices == {"gpu": ("0", "1", "2")}


async def test_another_user_cannot_touch_a_lease(engine):
    async with engine.acting_as("ada").lease(GPU, user="cy") as lease:
        assert (await engine.app(lease.app)).user == "ada"
        with pytest.raises(allotter.Forbidden):
            await engine.acting_as("bo").finish_task(lease.app, lease.id)
        with pytest.raises(allotter.Forbidden):
            await engine.acting_as("bo").submit_app("fake", tags={"allotter.leases": "true"})


async def test_a_mistyped_lease_leaves_nothing_behind(engine):
    """A resource type is permanent, and only what is in the log may bring one in."""
    with pytest.raises(allotter.Rejected, match="gpus 1"):
        await engine.lease({"gpus": 1}).__aenter__()
    assert "gpus" not in engine._dispatcher.core.state.kinds.shifts
    with pytest.raises(TypeError, match="holder"):
        engine.lease(GPU, holder="me")
