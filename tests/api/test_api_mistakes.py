"""A mistake in a call is answered with what would be right."""

from datetime import UTC, datetime

import pytest

import allotter

CORE = {"vcore": 1}


class AsyncProjection:
    async def apply(self, record):
        pass


def task_where(**constraints):
    return lambda engine: engine.add_task("a", "t", CORE, constraints=constraints)


def task_with(operator):
    expression = {"key": "k", "operator": operator, "values": ["v"]}
    return task_where(node_affinity=[{"match_expressions": [expression]}])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (
            lambda e: e.tasks("a", status="Running"),
            "status: expected one of .*running.*, not 'Running'",
        ),
        (lambda e: e.apps(state="running"), "state: expected one of .*Running.*, not 'running'"),
        (task_with("in"), "operator: expected one of .*NotIn.*, not 'in'"),
        (task_with("Gt"), ": Gt takes one whole number"),
        (task_where(nodeSelector={}), "constraints: unknown field .*did you mean 'node_selector'"),
        (
            lambda e: e.submit_app("g", gang={"task_groups": [{"minMember": 2}]}),
            r"gang.task_groups\[0\]: unknown field 'minMember'; did you mean 'min_member'",
        ),
        (lambda e: e.add_node("m", [CORE]), "capacity: expected `dict`, got `list`"),
        (lambda e: e.add_task("a", "t", {"vcore": 0.5}), "a whole number, or text such as 500m"),
        (lambda e: e.advance(30), "duration: a duration is a timedelta, or text such as"),
        (lambda e: e.project(AsyncProjection()), "apply must not be async"),
        (lambda e: e.reconfigure("partitions:\n- name: default\n"), "not a file's text"),
    ],
)
async def test_a_refusal_says_what_would_be_right(engine, call, message):
    with pytest.raises(allotter.Refused, match=message):
        await call(engine)


async def test_a_datetime_is_taken_for_a_time(tmp_path):
    earlier, later = (datetime.fromtimestamp(second, UTC) for second in (5, 10))
    async with allotter.open(tmp_path / "log.db", clock=allotter.VirtualClock()) as engine:
        await engine.advance("10s")
        await engine.add_node("late", CORE)
        assert [len(await engine.at(time=time).nodes()) for time in (earlier, later)] == [0, 1]
        assert await engine.usage(since=earlier) == await engine.usage(since=5 * 10**9)


def test_sqlites_name_for_memory_leaves_no_file_of_that_name():
    with pytest.raises(allotter.Refused, match="a log is a file"):
        allotter.open(":memory:")
