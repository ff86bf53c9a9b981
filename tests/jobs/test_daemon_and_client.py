"""`allotter serve` and `allotter.connect`, as separate processes."""

import asyncio
import grp
import json
import os
import pwd
import resource
import signal
import stat
import sys
import time
from contextlib import AsyncExitStack
from pathlib import Path

import pytest
from support.machine_room import until

import allotter
from allotter import commands
from allotter.api.remote import listener, session

GPU = {"gpu": 1}
ME = pwd.getpwuid(os.geteuid()).pw_name
HOLDER = """
import allotter, asyncio, sys
async def main():
    async with allotter.connect() as daemon, daemon.lease({"gpu": 1}) as lease:
        print(lease.app, lease.id, flush=True)
        await asyncio.to_thread(sys.stdin.readline)
    print("left", flush=True)
asyncio.run(main())
"""


def queues(*names):
    root = {"name": "root", "submitacl": "*", "queues": [{"name": name} for name in names]}
    return {"partitions": [{"name": "default", "queues": [root]}]}


def hold(room):
    holder = room.spawn([sys.executable, "-c", HOLDER], stdin=-1)
    return holder, holder.stdout.readline().split()


async def test_it_starts_in_its_default_places_reloads_and_stops(room):
    config = room.folder / "queues.yaml"
    config.write_text(json.dumps(queues("a")))
    room.serve("--config", config, "--gpu-ids", "1,3", "--resource", "licence=2", "--node", "box")
    assert stat.S_IMODE(room.socket.stat().st_mode) == 0o600
    async with allotter.connect() as daemon:
        node = await daemon.node("box")
        assert (node.devices, node.capacity["licence"]) == ({"gpu": ("1", "3")}, 2)
        assert 0 < node.capacity["vcore"] <= 1000 * os.cpu_count() and node.capacity["memory"]
        for text, answer in ((json.dumps(queues("b")), "in force"), ("partitions: 3", "stays")):
            config.write_text(text)
            room.daemon.send_signal(signal.SIGHUP)
            room.daemon_says(answer)
            assert (await daemon.queue("root.b")).state == "Active"
        room.daemon.terminate()
        assert room.daemon.wait() == 0 and "Traceback" not in room.daemon.stderr.read()
    assert room.log.exists() and not room.socket.exists()
    room.serve("--node", "renamed", "--gpu", "1")
    async with allotter.connect() as daemon:
        assert [(node.id, node.devices) for node in await daemon.nodes()] == [
            ("box", {"gpu": ("0",)})
        ]


def test_a_second_daemon_is_refused_and_harms_nothing(room):
    room.serve()
    (room.folder / "notes").write_text("mine")
    for flags, message in [
        (["--socket", "other"], "already open in another engine"),
        (["--log", "other.db"], "another daemon listens there"),
        (["--log", "other.db", "--socket", "notes"], "is no socket"),
    ]:
        done = room.cli("serve", *flags)
        assert done.returncode == 1 and message in done.stderr and "Traceback" not in done.stderr
    assert room.cli("status").returncode == 0 and (room.folder / "notes").read_text() == "mine"


def test_an_idle_daemon_is_never_woken(room):
    room.serve()
    hold(room)
    room.detach("sleep", "600")

    def switches():
        threads = Path(f"/proc/{room.daemon.pid}/task").glob("*/status")
        return [line for t in threads for line in t.read_text().splitlines() if "ctxt" in line]

    def sleeps_through_a_second():
        before = switches()
        asyncio.run(asyncio.sleep(1.1))
        return switches() == before

    until(sleeps_through_a_second)


async def test_a_lease_lasts_as_long_as_its_holder_across_restarts(room):
    room.serve("--gpu", "4")
    (dies, first), (dies_unseen, second), (leaves, third), (_, fourth) = (
        hold(room) for _ in range(4)
    )
    async with allotter.connect() as daemon:
        await daemon.submit_app("etl")
        await daemon.add_task("etl", "t", {"vcore": 1})
        dies.kill()
        assert "process has ended" in (await daemon.ended(*first)).reason
        waiter = asyncio.create_task(daemon.lease({"gpu": 3}).__aenter__())
        while not await daemon.tasks(status="pending"):
            pass
        room.kill_daemon()
        dies_unseen.kill()
        print(file=leaves.stdin, flush=True)
        room.serve()
        assert (await waiter).devices == {"gpu": ("0", "1", "2")}
        assert "process has ended" in (await daemon.task(*second)).reason
        assert (await daemon.task(*third)).reason == "released"
        assert (await daemon.task(*fourth)).devices == {"gpu": ("3",)}
        assert (await daemon.task("etl", "t")).status == "running"
        assert len(await daemon.tasks()) == 6  # The waiter's request was sent twice.


@pytest.fixture
async def engine(folder):
    async with allotter.open(folder / "log.db") as engine:
        await engine.add_node("box", {"gpu": 2})
        yield engine


async def test_the_client_has_the_engines_calls_results_and_errors(engine):
    async with allotter.listen(engine), allotter.connect() as client:
        steps = [commands.SubmitApp("a", user="mallory", groups=("x",)), commands.RemoveApp("b")]
        new, unknown = await client.execute(steps, return_errors=True)
        assert new is True and isinstance(unknown, allotter.Unknown)
        app = await client.app("a")
        assert app.user == ME and "x" not in app.groups
        await client.add_task("a", "t", GPU, count=3000)
        assert await client.reconfigure(queues("default", "b"))
        assert await client.config() == allotter.config.load_config(queues("default", "b"))
        for query in ("nodes", "queues", "apps", "tasks", "observe"):
            assert await getattr(client, query)() == await getattr(engine, query)()
        assert await client.why("a") == await engine.why("a")
        assert await client.at(sequence=2).nodes() == await engine.at(sequence=2).nodes()
        await client.remove_app("a")
        here, there = [[r async for r in c.events(follow=False)] for c in (engine, client)]
        assert here == there and len(here) > 6000
        following = asyncio.create_task(anext(client.events(len(here))))
        await engine.drain_node("box")
        assert (await following).event.type == "node.moved"
    with pytest.raises(allotter.Stopped, match="closed"):
        await client.nodes()


async def test_a_clients_subscriber_resumes_by_name(engine):
    async def first_seen():
        seen = asyncio.Queue()
        async with allotter.connect() as client:
            await client.subscribe("audit", seen.put)
            first = last = (await seen.get()).sequence
            while last < (await client.position()).sequence:
                last = (await seen.get()).sequence
        return first

    async with allotter.listen(engine):
        assert await first_seen() == 1
        await engine.drain_node("box")
        assert await first_seen() == 3
        async with allotter.connect() as client:
            await client.unsubscribe("audit")
        assert await first_seen() == 1


async def test_a_client_gives_up_on_an_absent_daemon_but_still_owes_its_release(engine, folder):
    with pytest.raises(allotter.Stopped, match="no daemon listens at"):
        await allotter.connect().__aenter__()
    listening = allotter.listen(engine)
    await listening.__aenter__()
    async with allotter.connect(patience=0) as client:
        async with client.lease(GPU) as lease:
            await listening.__aexit__(None, None, None)
            with pytest.raises(allotter.Stopped, match="no daemon listens at"):
                await client.nodes()
        assert (await engine.task(lease.app, lease.id)).status == "running"
        async with allotter.listen(engine):
            assert (await engine.ended(lease.app, lease.id)).reason == "released"


async def test_leases_that_outlast_their_client_are_still_released(engine):
    async with allotter.listen(engine):
        async with allotter.connect() as client:
            await (held := client.lease({"gpu": 2})).__aenter__()
            waiter = asyncio.create_task(client.lease(GPU).__aenter__())
            while not await client.tasks(status="pending"):
                pass
        with pytest.raises(allotter.Stopped):
            await waiter
        assert [task.status for task in await engine.tasks()] == ["running", "ended"]
        await held.__aexit__(None, None, None)
        assert (await engine.node("box")).allocated == {}


def test_a_daemon_that_cannot_write_exits_and_its_successor_takes_over(room):
    room.serve()
    resource.prlimit(room.daemon.pid, resource.RLIMIT_FSIZE, (1, 1))
    run = room.start("run", "echo", "ran")
    assert room.daemon.wait() == 1 and "the engine has stopped" in room.daemon.stderr.read()
    room.serve()
    assert (run.stdout.read(), run.wait()) == ("ran\n", 0)


async def test_a_malformed_call_costs_only_its_sender(engine, monkeypatch, folder):
    monkeypatch.setenv("ALLOTTER_SOCKET", str(folder / "named"))
    async with allotter.listen(engine), allotter.connect() as client:
        reader, writer = await asyncio.open_unix_connection(folder / "named")
        writer.write(b'[1, {"do": "nothing"}]\n')
        assert json.loads(await reader.readline())[:2] == [1, "Refused"]
        writer.write(b"GET / HTTP/1.1\r\n")
        assert await reader.read() == b""
        writer.close()
        assert len(await client.nodes()) == 1


async def test_a_group_shares_the_socket(engine):
    async with allotter.listen(engine, group=grp.getgrgid(os.getegid()).gr_name) as path:
        assert (stat.S_IMODE(path.stat().st_mode), path.stat().st_gid) == (0o660, os.getegid())
    for group in ("no-such-group", str(2**32), "a\0b"):
        with pytest.raises(allotter.Refused, match="no group"):
            await allotter.listen(engine, group=group).__aenter__()


async def test_a_job_is_remembered_after_it_has_left_memory(engine, room, monkeypatch):
    monkeypatch.setattr(allotter.limits, "REMEMBERED_ENDS", 2)
    await engine.add_node("here", {"vcore": 1}, labels={"allotter.local": "true"})
    async with allotter.listen(engine):
        id = await asyncio.to_thread(room.detach, "sh", "-c", "exit 9")
        await asyncio.to_thread(room.job, id, "ended")
        for _ in range(3):
            async with engine.lease(GPU):
                pass
        assert id not in {app.id for app in await engine.apps()}
        assert (await asyncio.to_thread(room.job, id))["exit_code"] == 9
        done = await asyncio.to_thread(room.cli, "run", "--after", id, "true")
        assert "failed with exit code 9" in done.stderr


async def test_a_peer_is_held_to_the_rules_of_its_own_user(engine, monkeypatch):
    """The kernel's word is replaced here. `as_root` has the same with a real second user."""

    async def as_stranger(peer):
        return (await session.identify(peer))._replace(user="bo", groups=(), admin=False)

    monkeypatch.setattr(listener, "identify", as_stranger)
    await engine.submit_app("etl", user="ada")
    async with (
        allotter.listen(engine),
        allotter.connect() as client,
        client.lease(GPU, user="ada") as lease,
    ):
        assert (await client.app(lease.app)).user == "bo"
        for app in ("etl", lease.app):
            with pytest.raises(allotter.Forbidden):
                await client.remove_app(app)


async def test_a_release_that_a_stopped_engine_refuses_reaches_its_successor(folder):
    async with AsyncExitStack() as first, AsyncExitStack() as listening:
        engine = await first.enter_async_context(allotter.open(folder / "log.db"))
        await engine.add_node("box", GPU)
        await listening.enter_async_context(allotter.listen(engine))
        async with allotter.connect() as client:
            async with client.lease(GPU):
                await first.aclose()
            await listening.aclose()
            async with allotter.open(folder / "log.db") as engine, allotter.listen(engine):
                assert [task.status for task in await client.tasks()] == ["ended"]


async def test_patience_runs_from_the_call_and_not_from_an_earlier_loss(engine):
    async with AsyncExitStack() as listening:
        await listening.enter_async_context(allotter.listen(engine))
        async with allotter.connect(patience=0.3) as client:
            await client.nodes()
            await listening.aclose()
            await asyncio.sleep(0.4)
            asked_at = time.monotonic()
            with pytest.raises(allotter.Stopped):
                await client.nodes()
            assert time.monotonic() - asked_at >= 0.3
