"""Usage, summaries, stories and past states, against sums worked out by hand or by brute force."""

import ast
import asyncio
import math
import re
import sqlite3
from collections import Counter
from contextlib import closing
from pathlib import Path
from typing import get_args

import pytest
from support.random_work import RandomWork, seeds
from support.rig import Rig
from support.thresholds import lowered_thresholds

import allotter
from allotter import events
from allotter.projections.apply import replay
from allotter.projections.recap import recap
from allotter.projections.state import State
from allotter.projections.story import _WORDING
from allotter.projections.usage_meters import Waits
from allotter.resources import SECOND
from allotter.simulate import load_scenario, play

HOUR = 3600 * SECOND
SHARED = {
    "partitions": [
        {
            "queues": [
                {
                    "name": "root",
                    "submitacl": "*",
                    "queues": [
                        {"name": "a"},
                        {"name": "b", "resources": {"guaranteed": {"gpu": 2}}},
                    ],
                }
            ]
        }
    ]
}


@pytest.fixture
async def engine(tmp_path):
    clock = allotter.VirtualClock()
    async with allotter.open(
        tmp_path / "l.db", config=SHARED, clock=clock, instant_stops=True
    ) as e:
        await e.add_node("n", {"gpu": 4}, labels={"si/instance-type": "big"})
        yield e


@pytest.fixture
async def contested(engine):
    """A holds all four GPUs. B comes after an hour, and takes two of them 30 seconds later."""
    await engine.submit_app("A", queue="root.a", user="ada")
    await engine.add_task("A", "t", {"gpu": 2}, count=2)
    await engine.advance("1h")
    await engine.submit_app("B", queue="root.b", user="bo")
    await engine.add_task("B", "t", {"gpu": 2})
    await engine.advance("1h")
    return engine


async def test_usage_by_queue_user_and_app(contested):
    usage = await contested.usage()
    a, b = usage.rows
    assert (usage.since, usage.until) == (0, 2 * HOUR)
    assert a.resource_hours == {"gpu": pytest.approx(6 + 1 / 60)}
    assert b.resource_hours == {"gpu": pytest.approx(2 - 1 / 60)}
    assert (a.started, a.preempted, a.wait_p95) == (2, 1, 0)
    assert (b.started, b.preempted, b.wait_p50) == (1, 0, 30 * SECOND)
    assert usage.total.utilisation == {"gpu": 1}
    assert (usage.total.wait_p50, usage.total.wait_p95) == (0, 30 * SECOND)
    for by, names in (("user", ["ada", "bo"]), ("app", ["A", "B"])):
        other = await contested.usage(by)
        assert ([row.name for row in other.rows], other.total) == (names, usage.total)


async def test_a_period_counts_what_falls_within_it(contested):
    usage = await contested.usage(since=HOUR // 2, until=HOUR + 10 * SECOND)
    a, b = usage.rows
    assert a.resource_hours == {"gpu": pytest.approx(4 * (0.5 + 10 / 3600))}
    assert (a.started, a.preempted, a.wait_p50, b.waiting) == (0, 0, None, 1)
    assert (await contested.usage(until=9 * HOUR)).until == 2 * HOUR
    assert (await contested.usage(since=9 * HOUR)).total.resource_hours == {}
    with pytest.raises(allotter.Refused, match="since is later"):
        await contested.usage(since=2, until=1)


async def test_series(contested):
    usage = await contested.usage(points=4)
    a, b = usage.rows
    assert usage.times == [n * HOUR // 2 for n in range(5)]
    assert a.allocated_series["gpu"] == pytest.approx([4, 4, 2 + 1 / 30, 2])
    assert b.waiting_series == pytest.approx([0, 0, 1 / 60, 0])
    assert usage.total.allocated_series == usage.capacity_series == {"gpu": pytest.approx([4] * 4)}


async def test_on_a_real_clock_running_work_counts_up_to_now(tmp_path):
    now = [1_700_000_000 * SECOND]
    async with allotter.open(tmp_path / "l.db", clock=allotter.RealClock(lambda: now[0], int)) as e:
        await e.add_node("n", {"gpu": 1})
        await e.submit_app("A")
        await e.add_task("A", "t", {"gpu": 1})
        now[0] += 2 * HOUR
        assert (await e.usage()).total.resource_hours == {"gpu": 2}
        assert (await e.summary("A")).used == {"UNKNOWN": {"gpu": 7200}}


def test_usage_equals_the_integral_of_the_state():
    for seed in seeds(20):
        work = RandomWork(seed)
        rig = Rig(work.config(), instant_stops=seed % 2 == 0)
        rig.attempt(*work.steps(150))
        since = work.rng.randrange(rig.state.now)
        whole, resumed = (allotter.UsageProjection(since=since, points=7) for _ in range(2))
        state, area, has_resumed = State(), Counter(), False
        for number, event in enumerate(rig.events, 1):
            for queue in state.partitions["default"].queues.values() if number > 1 else ():
                for kind, amount in state.kinds.unpack(queue.allocated).items():
                    span = max(event.at, since) - max(state.now, since)
                    area[queue.path, kind] += queue.config.leaf * amount * span / HOUR
            if event.at >= since:
                resumed.take_all(() if has_resumed else recap(state))
                resumed.take_all([event])
                has_resumed = True
            replay(state, [event])
            whole.apply(allotter.Record(number, event))
        usage = whole.result()
        assert resumed.result() == usage, seed
        hours = {(r.name, kind): n for r in usage.rows for kind, n in r.resource_hours.items()}
        assert hours == pytest.approx(dict(+area)), seed
        assert usage.total.waiting == sum(app.pending for app in state.apps.values()), seed
        assert 4 <= len(usage.times) <= 8
        spans = [b - a for a, b in zip(usage.times, usage.times[1:], strict=False)]
        for kind, means in usage.total.allocated_series.items():
            summed = sum(mean * span for mean, span in zip(means, spans, strict=True)) / HOUR
            assert summed == pytest.approx(usage.total.resource_hours[kind]), seed


def test_percentiles_are_real_waits_within_a_thousandth():
    rng, waits = RandomWork(0).rng, Waits()
    every = sorted(int(rng.lognormvariate(22, 2)) for _ in range(20_000))
    for wait in every:
        waits.add(wait)
    for percent, found in zip((50, 95, 100), waits.percentiles(50, 95, 100), strict=True):
        assert found in every
        assert found == pytest.approx(every[math.ceil(len(every) * percent / 100) - 1], rel=1e-3)


async def test_summary_tells_used_from_preempted(contested):
    summary = await contested.summary("A")
    assert summary.used == {"big": {"gpu": 2 * 7200}}
    assert summary.preempted == {"big": {"gpu": 2 * 3630}}
    assert (summary.user, summary.queue, summary.finished_at) == ("ada", "root.a", None)


async def test_summary_has_the_first_start_each_size_and_a_removal(engine):
    await engine.submit_app("A", queue="root.a")
    await engine.advance("5s")
    await engine.add_task("A", "first", {"gpu": 1})
    await engine.advance("10500ms")
    await engine.finish_task("A", "first")
    await engine.add_task("A", "second", {"gpu": 1})
    await engine.advance("20s")
    await engine.add_task("A", "second", {"gpu": 3}, node="n")
    await engine.advance("100s")
    await engine.remove_app("A")
    await engine.advance("1h")
    summary = await engine.summary("A")
    assert summary.used == {"big": {"gpu": 10 + 20 + 300}}
    assert (summary.submitted_at, summary.started_at) == (0, 5 * SECOND)
    assert (summary.state, summary.finished_at) == ("Removed", 135_500_000_000)
    await engine.submit_app("A", queue="root.a")
    assert (await engine.summary("A")).used == {}
    with pytest.raises(allotter.Unknown):
        await engine.summary("never")


async def test_summary_of_placeholders(engine):
    group = {"name": "g", "min_member": 3, "min_resource": {"gpu": 2}}
    await engine.submit_app("A", queue="root.a", gang={"task_groups": [group], "timeout": "100s"})
    await engine.advance("10s")
    await engine.submit_app("B", queue="root.b")
    await engine.add_task("B", "t", {"gpu": 2})
    await engine.advance("1h")
    summary = await engine.summary("A")
    assert summary.preempted == {"big": {"gpu": 2 * 40}}
    assert (summary.placeholders, summary.used) == ({"big": {"gpu": 2 * 100}}, {})


async def test_stories(contested):
    def told(story):
        return [entry.text for entry in story.entries]

    victim = await contested.history("A", "t-1")
    assert told(victim) == [
        "A/t-1 asked for gpu 2",
        "A/t-1 started on n, with gpu 2,3",
        "A/t-1 was asked to stop",
        "A/t-1 was preempted",
    ]
    assert victim.entries[-1].cause == "preempted by B/t, for the guarantee of root.b"
    assert "A/t-1 was asked to stop" in told(await contested.history("B", "t"))
    assert "A/t-1 was preempted" in told(await contested.history(node="n"))
    assert told(await contested.history(queue="ROOT.b")) == [
        "root.b was configured with no maximum; a guarantee of gpu 2",
        "B was submitted by bo to root.b",
    ]
    assert not any(e.task for e in (await contested.history("A", with_tasks=False)).entries)
    for wrong in ({}, {"task": "t"}, {"app": "A", "node": "n"}):
        with pytest.raises(allotter.Refused, match="name one"):
            await contested.history(**wrong)
    with pytest.raises(allotter.Unknown, match="node m"):
        await contested.history(node="m")


async def test_pages_of_a_story(contested):
    whole, paged, after = (await contested.history("A")).entries, [], 0
    while after is not None:
        page = await contested.history("A", after=after, limit=3)
        paged, after = paged + page.entries, page.next
    assert paged == whole
    latest = await contested.history("A", limit=3, latest=True)
    assert (latest.entries, latest.has_earlier) == (whole[-3:], True)


def test_every_event_has_words():
    assert set(get_args(events.AnyEvent)) == set(_WORDING)


@pytest.mark.parametrize("seed", seeds(3))
async def test_the_past_is_what_was_seen_then(tmp_path, seed):
    work, seen = RandomWork(seed), []
    clock = allotter.VirtualClock()
    async with allotter.open(tmp_path / "l.db", config=work.config(), clock=clock) as engine:
        await engine.execute(work.opening(), return_errors=True)
        for _ in range(8):
            steps = [*(work.step() for _ in range(15)), {"settle": {}}]
            await engine.execute(steps, return_errors=True)
            seen.append((await engine.position(), await engine.observe(), await engine.queues()))
            await engine.advance("1s")
        async with allotter.read(tmp_path / "l.db") as reader:
            for position, observed, queues in seen:
                for then in (engine.at(sequence=position.sequence), reader.at(time=position.now)):
                    assert await then.position() == position
                    assert (await then.observe(), await then.queues()) == (observed, queues)


async def test_a_time_that_is_not_over_is_not_remembered(engine):
    assert len(await engine.at(time=0).nodes()) == 1
    await engine.add_node("m", {"gpu": 1})
    assert len(await engine.at(time=0).nodes()) == 2
    with pytest.raises(allotter.Refused, match="no event 99: the last is 3"):
        await engine.at(sequence=99).nodes()
    with pytest.raises(allotter.Refused, match="past state"):
        await engine.at(sequence=1).usage()


async def test_a_projection_of_ones_own_gets_history_and_then_live_records(contested):
    class Starts:
        def __init__(self):
            self.tasks, self.saw_late = [], asyncio.Event()

        def apply(self, record):
            if isinstance(record.event, events.Allocated):
                self.tasks.append(record.event.task)
                if record.event.task == "late":
                    self.saw_late.set()

    starts, summary = Starts(), allotter.SummaryProjection("A")
    last = await contested.project(starts)
    await contested.project(summary)
    assert summary.result() == await contested.summary("A")
    following = asyncio.create_task(contested.project(starts, last, follow=True))
    await contested.finish_task("B", "t")
    await contested.add_task("B", "late", {"gpu": 1})
    await contested.settle()
    await starts.saw_late.wait()
    following.cancel()
    assert starts.tasks == ["t-0", "t-1", "t", "late"]


async def test_the_manuals_example(tmp_path, monkeypatch):
    root = Path(__file__).parents[2]
    monkeypatch.chdir(tmp_path)
    await play(load_scenario(root / "examples/scenario.yaml"), "history.db", lambda outcome: None)
    [example] = re.findall(r"```python\n(.*?)```", (root / "docs/history.md").read_text(), re.S)
    await eval(compile(example, "history.md", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT), {})


async def test_usage_of_a_recent_period_starts_from_a_snapshot(tmp_path):
    path = tmp_path / "long.db"
    with lowered_thresholds():
        for opening in range(4):  # Each close writes a snapshot.
            async with allotter.open(path, clock=allotter.VirtualClock()) as engine:
                await engine.add_node("n", {"gpu": 1})
                await engine.submit_app("A")
                for task in (f"t{opening}-{number}" for number in range(10)):
                    await engine.add_task("A", task, {"gpu": 1})
                    await engine.advance("1h")
                    await engine.finish_task("A", task)
        with closing(sqlite3.connect(path)) as file, file:
            file.execute("UPDATE batches SET checksum = 0 WHERE first < 50")
        async with allotter.read(path) as log:
            assert (await log.usage(since=37 * HOUR)).total.resource_hours == {"gpu": 3}
            with pytest.raises(allotter.LogError, match="checksum"):
                await log.usage()
