"""What an adapter needs when another system knows what really runs."""

import pytest

import allotter
from allotter import Affinity, Constraints, Selector, Spread


async def test_a_paused_engine_counts_running_work_before_it_decides(tmp_path):
    async with allotter.open(tmp_path / "log", paused=True) as engine:
        await engine.add_node("n", {"vcore": 2})
        await engine.submit_app("a")
        await engine.add_task("a", "first", {"vcore": 1})
        await engine.add_task("a", "second", {"vcore": 1})
        await engine.set_foreign("other", "n", {"vcore": 1})
        assert await engine.tasks(status="running") == []
        await engine.resume()
        assert [task.id for task in await engine.tasks(status="running")] == ["first"]
        assert (await engine.node("n")).foreign_ids == ("other",)


async def test_a_running_task_may_be_reported_with_new_labels(tmp_path):
    shy = Constraints(anti_affinity=(Affinity(Selector({"role": "leader"})),))
    async with allotter.open(tmp_path / "log") as engine:
        await engine.add_node("n", {"vcore": 2})
        await engine.submit_app("a")
        await engine.add_task("a", "old", {"vcore": 1}, labels={"role": "leader"}, node="n")
        await engine.add_task("a", "new", {"vcore": 1}, constraints=shy)
        assert (await engine.task("a", "new")).status == "pending"
        await engine.add_task("a", "old", {"vcore": 1}, labels={"role": "retired"}, node="n")
        assert (await engine.task("a", "new")).status == "running"


async def test_a_spread_counts_only_the_nodes_that_it_is_among(tmp_path):
    spread = Spread(
        Selector({"app": "x"}), honor_node_affinity=False, among=(Selector({"p": "1"}),)
    )
    rules = Constraints(node_selector={"disk": "here"}, spread=(spread,))
    async with allotter.open(tmp_path / "log") as engine:
        await engine.add_node("a", {"vcore": 9}, labels={"p": "1", "disk": "here"})
        await engine.add_node("b", {"vcore": 9}, labels={"p": "1"})
        await engine.add_node("outside", {"vcore": 9})
        await engine.set_foreign("f", "b", {"vcore": 1}, labels={"app": "x"})
        await engine.submit_app("a")
        await engine.add_task(
            "a", "t", {"vcore": 1}, count=4, labels={"app": "x"}, constraints=rules
        )
        assert (await engine.app("a")).running == 2


async def test_the_quota_of_a_dynamic_leaf_can_be_set_and_reset(tmp_path):
    root = {"name": "root", "submitacl": "*", "queues": [{"name": "fixed"}]}
    root["childtemplate"] = {"resources": {"max": {"vcore": 3}}}
    rules = [{"name": "provided", "create": True}]
    config = {"partitions": [{"name": "default", "placementrules": rules, "queues": [root]}]}
    async with allotter.open(tmp_path / "log", config=config) as engine:
        await engine.add_node("n", {"vcore": 9})
        await engine.submit_app("a", queue="root.made")
        await engine.set_quota("root.made", max={"vcore": 1})
        await engine.add_task("a", "t", {"vcore": 1}, count=5)
        assert (await engine.app("a")).running == 1
        await engine.set_quota("root.made")
        assert (await engine.app("a")).running == 3
        with pytest.raises(allotter.Refused, match="no dynamic leaf"):
            await engine.set_quota("root.fixed", max={"vcore": 1})


async def test_a_soft_gang_that_ran_completes_if_its_timeout_leaves_it_nothing(tmp_path):
    group = {"name": "g", "min_member": 2, "min_resource": {"vcore": 2}}
    gang = {"style": "soft", "timeout": "60s", "task_groups": [group]}
    async with allotter.open(tmp_path / "log", clock=allotter.VirtualClock()) as engine:
        await engine.add_node("n", {"vcore": 3})
        await engine.submit_app("a", gang=gang)
        await engine.add_task("a", "adopted", {"vcore": 1}, node="n")
        await engine.add_task("a", "waits", {"vcore": 1})
        await engine.settle()
        await engine.finish_task("a", "adopted")
        await engine.finish_task("a", "waits")
        assert (await engine.app("a")).state == "Running"
        await engine.advance("60s")
        assert (await engine.app("a")).state == "Completing"
        await engine.advance("30s")
        assert (await engine.app("a")).state == "Completed"
