"""A `timedelta` does wherever a duration is taken."""

from datetime import timedelta

import pytest

import allotter
from allotter.config import load_config, read_policy
from allotter.resources import SECOND


@pytest.fixture
async def engine(tmp_path):
    async with allotter.open(tmp_path / "log.db", clock=allotter.VirtualClock()) as engine:
        await engine.add_node("box", {"gpu": 1})
        yield engine


@pytest.mark.parametrize(
    ("span", "nanoseconds"),
    [
        (timedelta(0), 0),
        (timedelta(microseconds=7), 7_000),
        (timedelta(days=2), 172_800 * SECOND),
        (timedelta(days=1, seconds=1.5), 86_401_500_000_000),
    ],
)
async def test_advance(engine, span, nanoseconds):
    await engine.advance(span)
    await engine.execute([{"advance": span}])
    assert (await engine.position()).now == 2 * nanoseconds


@pytest.mark.parametrize(
    ("span", "message"),
    [(timedelta(seconds=-1), "cannot be negative"), (timedelta.max, "100 years")],
)
async def test_one_out_of_range_is_refused(engine, span, message):
    with pytest.raises(allotter.Refused, match=message):
        await engine.advance(span)
    with pytest.raises(allotter.Refused, match=f"patience: .*{message}"):
        allotter.connect("nowhere", patience=span)


async def test_a_gangs_timeout(engine):
    group = allotter.TaskGroup("all", 2, {"gpu": 1})
    await engine.submit_app("a", gang=allotter.Gang((group,), "hard", timedelta(minutes=2)))
    await engine.advance("119s")
    assert (await engine.app("a")).placeholders == 1
    await engine.advance("1s")
    assert (await engine.app("a")).state == "Failed"


async def test_a_timed_job(engine):
    times = {"submit": timedelta(hours=1), "duration": timedelta(hours=2)}
    await engine.run_trace([{"id": "a", "resources": {"gpu": 1}, **times}])
    [task] = await engine.tasks(app="a")
    assert (task.added_at, task.since) == (3_600 * SECOND, 10_800 * SECOND)


def test_a_queue_property():
    queue = {"name": "root", "properties": {"preemption.delay": timedelta(seconds=2.5)}}
    [root] = load_config({"partitions": [{"queues": [queue]}]}).partitions[0].queues
    assert read_policy(root.properties).preemption_delay == 2_500_000_000
