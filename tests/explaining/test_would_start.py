"""`would_start` where it takes a rehearsal on a copy of the state."""

import ast
import getpass
import re
from pathlib import Path

import pytest
from support.random_work import RandomWork, seeds

import allotter
from allotter.engine.explaining.would_start import as_commands
from allotter.engine.queries import WouldStart
from allotter.engine.validation import checked
from allotter.simulate import load_scenario, play

NODE = "- add_node: {id: n, capacity: {vcore: 4}}\n"


async def test_it_says_what_submitting_does_and_writes_nothing(tmp_path):
    causes = set()
    for seed in seeds(12):
        work, clock = RandomWork(seed), allotter.VirtualClock()
        async with allotter.open(
            tmp_path / f"{seed}.db", config=work.config(), clock=clock
        ) as engine:
            await engine.execute(work.opening(), return_errors=True)
            for id in "wxyz":
                await engine.execute([work.step() for _ in range(12)], return_errors=True)
                fields = work.app(id) | work.task(id)
                known = {k: v for k, v in fields.items() if k in WouldStart.__struct_fields__}
                query, before = checked(known | {"do": "would_start"}), await engine.position()
                foretold = await engine.call(query)
                assert await engine.position() == before
                await engine.execute([*as_commands(query, id), {"settle": {}}], return_errors=True)
                found = await engine.why(id)
                assert foretold.cause == found.cause.replace("running", "fits"), seed
                if foretold.starts:
                    assert foretold.node in {task.node for task in await engine.tasks(id)}, seed
                causes.add(foretold.cause)
    assert causes >= {"fits", "no_room", "gang"}


async def test_those_who_are_ahead_take_the_room_first(cluster):
    engine = await cluster("[{name: a}]", NODE + "- submit_app: {id: x, queue: root.a}")
    assert (await engine.would_start({"vcore": 2}, queue="root.a")).node == "n"
    await engine.add_task("x", "t", {"vcore": 3})
    assert (await engine.would_start({"vcore": 2}, queue="root.a")).cause == "no_room"
    assert (await engine.would_start({"vcore": 2}, queue="root.a", priority=1)).starts
    assert (await engine.task("x", "t")).status == "pending"


async def test_a_queue_that_would_be_created_has_its_templates_maximum(cluster):
    queues = "[{name: home, parent: true, childtemplate: {resources: {max: {vcore: 2}}}}]"
    rule = {"name": "user", "create": True, "parent": {"name": "fixed", "value": "root.home"}}
    engine = await cluster(queues, NODE, placementrules=[rule])
    found = await engine.would_start({"vcore": 3}, user="ada")
    assert (found.cause, found.queue) == ("never_fits", "root.home.ada")
    assert [queue.path for queue in await engine.queues()] == ["root", "root.home"]


async def test_a_rejection_and_bad_input(cluster):
    engine = await cluster("[{name: a}]", NODE)
    found = await engine.would_start({"vcore": 1}, queue="root.b")
    assert not found.starts and "root.b does not exist" in found.summary
    for resources in ({"vcore": "lots"}, {"gpu": "lots"}, {}):
        with pytest.raises(allotter.Refused, match="resources: "):
            await engine.would_start(resources, queue="root.b")


async def test_asking_uses_up_no_resource_type(cluster):
    engine = await cluster("[{name: a}]", NODE)
    many = {f"kind{number}": 1 for number in range(255)}
    assert (await engine.would_start(many, queue="root.a")).cause == "never_fits"
    assert await engine.add_node("m", {"gpu": 1})


async def test_a_user_asks_as_that_user(cluster):
    queues = "[{name: a, limits: [{groups: [staff], maxresources: {vcore: 1}}]}]"
    engine = await cluster(queues, NODE)
    ada = engine.acting_as("ada", ["staff"])
    assert (await ada.would_start({"vcore": 2}, queue="root.a")).quota.limit == "group:staff"
    assert (await ada.would_start({"vcore": 2}, queue="root.a", user="bo")).starts


async def test_a_reader_asks_the_operating_system_for_groups(cluster, tmp_path):
    await cluster("[{name: a}]", NODE, usergroupresolver={"type": "os"})
    async with allotter.read(tmp_path / "log.db") as reader:
        known = await reader.would_start({"vcore": 1}, queue="root.a", user=getpass.getuser())
        unknown = await reader.would_start({"vcore": 1}, queue="root.a", user="no-such-user")
    assert (known.cause, unknown.cause) == ("fits", "rejected")


async def test_the_manuals_example(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    root, log = Path(__file__).parents[2], "waiting.db"
    [example] = re.findall(r"```python\n(.*?)```", (root / "docs/explaining.md").read_text(), re.S)
    await play(load_scenario(root / "examples/waiting.yaml"), log, lambda outcome: None)
    code = compile(example, "explaining.md", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
    await eval(code, {"allotter": allotter})
