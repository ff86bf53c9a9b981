"""Snapshots, the index, forgotten work, backups and the archive, on real files."""

import asyncio
import shutil
import sqlite3
from contextlib import closing
from itertools import pairwise

import pytest
from msgspec import structs
from support.random_work import APPS, NODES, RandomWork, seeds

import allotter
from allotter import limits
from allotter.engine import recovery
from allotter.events.database import Database
from allotter.events.reader import LogReader
from allotter.projections.apply import replay
from allotter.projections.snapshot_comparing import difference
from allotter.projections.state import State

pytestmark = pytest.mark.usefixtures("small_scale")
EVER = 2**62


def simulation(log, **options):
    return allotter.open(log, clock=allotter.VirtualClock(), **options)


async def play(log, seed, count=400):
    work = RandomWork(seed)
    async with simulation(log, config=work.config()) as engine:
        steps = work.steps(count)
        for start in range(0, len(steps), 10):
            await engine.execute(steps[start : start + 10], return_errors=True)


async def records_of(log):
    async with allotter.read(log) as reader:
        return [record async for record in reader.events(follow=False)]


def sql(path, statement):
    with closing(sqlite3.connect(path, isolation_level=None)) as database:
        return database.execute(statement).fetchall()


@pytest.fixture
async def log(tmp_path, small_scale):
    await play(tmp_path / "log.db", 1)
    return tmp_path / "log.db"


@pytest.mark.parametrize("seed", seeds(3))
async def test_any_past_state_and_any_subject_are_found(seed, tmp_path):
    path = tmp_path / "log.db"
    await play(path, seed)
    records = await records_of(path)
    await allotter.compact(path, before=records[len(records) // 2].event.at)
    assert (await allotter.verify(path)).snapshots >= 2
    assert sql(path, "SELECT count(*) FROM mentions") == [(len(records) // 64 * 16,)]
    async with await LogReader.open(path) as log:
        state = State()
        for record, later in pairwise(records):
            replay(state, [record.event])
            if record.sequence % 97 == 0:
                assert difference(state, await recovery.state_at(log, record.sequence)) is None
            if later.event.at > record.event.at and record.sequence % 5 == 0:
                assert difference(state, await recovery.state_at(log, at=state.now)) is None

        def work(event):
            fields = structs.asdict(event)
            return [(fields.get(f"{p}app"), fields.get(f"{p}task")) for p in ("", "for_")]

        tasks = sorted({pair for r in records for pair in work(r.event) if pair[1]})[::7]
        cases = [({"node": n}, lambda e, n=n: getattr(e, "node", None) == n) for n in NODES]
        cases += [({"app": a}, lambda e, a=a: a in dict(work(e))) for a in APPS]
        for pair in [*tasks, *((app, None) for app in APPS)]:
            subject = {"app": pair[0], "task": pair[1], "with_tasks": False}
            cases.append((subject, lambda e, pair=pair: pair in work(e)))
        for subject, names in cases:
            expected = [record for record in records if names(record.event)]
            assert [r async for r in log.mentions(**subject)] == expected
            some = log.mentions(**subject, after=70, until=333, newest_first=True)
            assert [r async for r in some] == [r for r in expected if 70 < r.sequence <= 333][::-1]


@pytest.mark.parametrize("seed", seeds(3))
async def test_forgotten_work_answers_as_if_it_were_in_memory(seed, tmp_path, monkeypatch):
    path = tmp_path / "log.db"
    await play(path, seed)
    events = [record.event for record in await records_of(path)]
    tasks = sorted({(e.app, e.task) for e in events if e.type == "task.added"})

    async def answers():
        async with allotter.read(path) as reader:
            calls = [*map(reader.app, APPS), *(reader.task(*task) for task in tasks)]
            found = await asyncio.gather(*calls, return_exceptions=True)
            listed = len(await reader.tasks())
        return listed, [
            repr(x)
            if isinstance(x, allotter.Unknown)
            else structs.replace(x, peak={})
            if isinstance(x, allotter.AppInfo)
            else x
            for x in found
        ]

    few, recalled = await answers()
    monkeypatch.setattr(limits, "REMEMBERED_ENDS", 10**6)
    many, remembered = await answers()
    assert recalled == remembered and few < many


async def test_a_late_task_for_a_forgotten_application(tmp_path):
    gang = {
        "style": "hard",
        "task_groups": [{"name": "g", "min_member": 1, "min_resource": {"x": 1}}],
    }
    async with simulation(tmp_path / "log.db") as engine:
        for id in ("done", "removed"):
            await engine.submit_app(id, user="ada", queue="root.q")
            await engine.add_task(id, "t", {"x": 1})
            await engine.finish_task(id, "t")
        await engine.submit_app("failed", gang=gang)
        await engine.add_task("failed", "t", {"x": 2}, task_group="g")
        await engine.advance("1m")
        await engine.remove_app("removed")
        await engine.submit_app("filler")
        await engine.add_task("filler", "t", {"x": 1}, count=200)
        await engine.remove_app("filler")
        own = await engine.history(app="filler", with_tasks=False)
        assert len(own.entries) == 3  # Submitted, Accepted and Removed.
        assert await engine.apps() == [] == await engine.tasks("done")
        with pytest.raises(allotter.TaskEnded, match="withdrawn"):
            await engine.allocated("done", "t")
        with pytest.raises(allotter.Forbidden):
            await engine.acting_as("bo").add_task("done", "late", {"x": 1})
        assert await engine.acting_as("ada").add_task("done", "late", {"x": 1})
        app = await engine.app("done")
        assert (app.state, app.user, app.queue) == ("Accepted", "ada", "root.q")
        with pytest.raises(allotter.Refused, match="is Failed: task t needs"):
            await engine.add_task("failed", "late", {"x": 1})
        for id in ("removed", "never"):
            with pytest.raises(allotter.Unknown):
                await engine.add_task(id, "late", {"x": 1})


@pytest.mark.parametrize(
    ("harm", "complaint"),
    [
        ("DELETE FROM snapshots", None),
        ("DELETE FROM snapshots WHERE part = 1", None),
        ("DELETE FROM mentions", None),
        ("UPDATE snapshots SET payload = zeroblob(9)", "snapshot at event .* is damaged"),
        ("UPDATE mentions SET entries = x''", "the index of events 1 on is damaged"),
    ],
)
async def test_caches_are_done_without_and_made_again(log, harm, complaint):
    async with allotter.read(log) as reader:
        expected = await reader.observe(), await reader.history(app="A1")
    sql(log, harm)
    if complaint:
        with pytest.raises(allotter.LogError, match=complaint):
            await allotter.verify(log)
    async with simulation(log) as engine:
        assert (await engine.observe(), await engine.history(app="A1")) == expected
    if "SET entries" not in harm:
        assert (await allotter.verify(log)).snapshots and sql(log, "SELECT * FROM mentions")


async def test_verify_finds_a_snapshot_that_differs_from_the_replay(tmp_path):
    async with simulation(tmp_path / "log.db") as engine:
        await engine.submit_app("a")
        await engine.add_task("a", "t", {"x": 1}, count=50)
        engine._dispatcher.core.state.task("a", "t-7").added_at = 5
    with pytest.raises(
        allotter.LogError, match="differs from the replay in added_at of task a/t-7"
    ):
        await allotter.verify(tmp_path / "log.db")


async def test_old_damage_is_named_by_all_that_read_it(log, tmp_path):
    [(first,)] = sql(log, "SELECT first FROM batches ORDER BY first LIMIT 1 OFFSET 3")
    sql(log, f"UPDATE batches SET payload = x'90' WHERE first = {first}")
    for work in (allotter.verify(log), allotter.backup(log, tmp_path / "copy.db")):
        with pytest.raises(allotter.LogError, match=f"starts at event {first} fails its checksum"):
            await work
    assert not list(tmp_path.glob("copy*"))


async def test_lost_commits_are_noticed(tmp_path):
    live, crashed = tmp_path / "live.db", tmp_path / "crashed.db"
    async with simulation(live):
        pass
    shutil.copy(live, crashed)  # As if its write-ahead file had then been deleted.
    async with simulation(live) as engine:
        await engine.submit_app("a")
    shutil.copy(f"{live}.lock", f"{crashed}.lock")
    sql(live, "DELETE FROM batches WHERE first > 1")
    (tmp_path / "live.db.lock").unlink()
    for path in (live, crashed):
        with pytest.raises(allotter.LogError, match=r"starts at event 2 .*missing"):
            await simulation(path).__aenter__()
    crashed.write_bytes(b"")
    with pytest.raises(allotter.LogError, match=r"starts at event 1 .*missing"):
        await simulation(crashed).__aenter__()
    crashed.unlink()
    async with simulation(crashed) as engine:
        assert await engine.apps() == []


async def test_backup_and_compaction_beside_a_busy_engine(log, tmp_path):
    copy, seen = tmp_path / "copy.db", []
    async with simulation(log) as engine:
        with pytest.raises(allotter.LogError, match="already open"):
            await allotter.compact(log, before=EVER)
        acknowledged = (await engine.position()).sequence
        moved, copied, _, *_ = await asyncio.gather(
            engine.compact(before=EVER),
            allotter.backup(log, copy, progress=lambda *done: seen.append(done)),
            allotter.verify(log),
            *(engine.advance("1s") for _ in range(20)),
        )
    assert moved > 300 and copied >= acknowledged and seen[-1] == (copied, copied)
    assert await records_of(copy) == (await records_of(log))[:copied]
    assert (await allotter.verify(copy)).archived == 0 < (await allotter.verify(log)).archived
    assert {path.stat().st_mode & 0o777 for path in tmp_path.iterdir()} == {0o600}
    with pytest.raises(allotter.LogError, match="replaces nothing"):
        await allotter.backup(log, copy)
    shutil.copy(f"{log}.archive", f"{copy}.archive")
    with pytest.raises(allotter.LogError, match="belongs to another log"):
        await allotter.compact(copy, before=EVER)


async def test_compaction_may_be_cut_off_before_any_write(log, tmp_path, monkeypatch):
    expected, rows, left = await records_of(log), Database.rows, [0]

    async def failing(self, statement, parameters=()):
        left[0] -= statement.startswith(("INSERT", "DELETE", "VACUUM"))
        if left[0] == -1:
            left[0] = -2
            raise InterruptedError
        return await rows(self, statement, parameters)

    monkeypatch.setattr(Database, "rows", failing)
    for writes in range(9):
        path, left[0] = shutil.copy(log, tmp_path / f"{writes}.db"), writes
        with pytest.raises(InterruptedError):
            await allotter.compact(path, before=EVER)
        assert await records_of(path) == expected
        await allotter.compact(path, before=EVER)
        assert await records_of(path) == expected
        assert sql(path, "SELECT count(*) FROM batches") == [(1,)]
