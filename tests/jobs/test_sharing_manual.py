"""The manual's examples and the shipped units, as they are written."""

import asyncio
import configparser
import os
import re
import shlex
import sys
import textwrap
from contextlib import closing
from pathlib import Path

import pytest
from support.machine_room import ALLOTTER, PATIENCE

import allotter
from allotter.jobs.daemon import SHARED_QUEUES
from allotter.jobs.line import Line

ROOT = Path(__file__).parents[2]
MANUAL = (ROOT / "docs/sharing-a-machine.md").read_text()
UNITS = ROOT / "deploy/systemd"


def blocks(language):
    return re.findall(f"```{language}\n(.*?)```", MANUAL, re.DOTALL)


def test_the_opening_example(room):
    """Only the GPUs are pretended."""
    (room.folder / "train.py").write_text("import os; print(os.environ['CUDA_VISIBLE_DEVICES'])")
    (room.folder / "report.py").write_text("open('report', 'w')")
    (programs := room.folder / "bin").mkdir()
    for name, command in (("allotter", ALLOTTER), ("python", [sys.executable])):
        (programs / name).write_text(f'#!/bin/sh\nexec {shlex.join(command)} "$@"')
        (programs / name).chmod(0o755)
    script = blocks("sh")[0].replace("serve", "serve --cpu 2 --gpu 2") + "allotter wait"
    env = {**room.env, "PATH": f"{programs}:{room.env['PATH']}"}
    shell = room.spawn(["sh", "-ec", script], env=env)
    out, err = shell.communicate(timeout=PATIENCE)
    assert shell.returncode == 0, err
    assert (
        re.match(r"\d+\n0\n\w+\nJob ", out)
        and "\n0,1\n" in out
        and (room.folder / "report").exists()
    )


@pytest.mark.parametrize("block", blocks("python"))
async def test_the_python_examples(folder, block):
    trained = []

    async def train(gpus):
        trained.append(gpus)

    names = {"allotter": allotter, "asyncio": asyncio, "train": train}
    exec("async def example():\n" + textwrap.indent(block, "    "), names)
    async with allotter.open(folder / "log.db") as engine, allotter.listen(engine):
        await engine.add_node("box", {"vcore": 2, "gpu": 2})
        await names["example"]()
        assert ("0",) in trained and (await engine.node("box")).allocated == {}


def test_the_system_unit_starts_a_daemon_with_a_queue_for_each_user(room):
    unit = configparser.ConfigParser(interpolation=None)
    unit.read(UNITS / "system/allotter.service")
    (room.folder / "state/allotter").mkdir(parents=True)
    command = unit["Service"]["ExecStart"].replace("%E/allotter", str(UNITS))
    command = command.replace("%S", "state").replace("%t", "run")
    room.serve(*shlex.split(command.replace("--group allotter", f"--group {os.getegid()}"))[2:])
    job = room.job(room.detach("true"))
    assert job["queue"] == f"root.{job['user'].lower().replace('.', '_dot_')}"


def test_a_shared_daemon_gives_each_user_a_queue_unless_it_has_a_configuration(room):
    room.serve("--cpu", 1, "--group", os.getegid())
    job = room.job(room.detach("true"))
    assert job["queue"] == f"root.{job['user'].lower().replace('.', '_dot_')}"
    assert room.job(room.detach("--queue", "root.named", "true"))["queue"] == job["queue"]
    with closing(Line(str(room.socket))) as line:
        only = {"name": "default", "submitacl": "*"}
        line.call("reconfigure", document={"partitions": [{"queues": [only]}]})
    room.kill_daemon()
    room.serve()
    assert room.job(room.detach("true"))["queue"] == "root.default"


@pytest.mark.parametrize("config", [SHARED_QUEUES, UNITS / "queues.yaml"], ids=["default", "file"])
@pytest.mark.parametrize(("gpus", "order"), [(1, "aAbBcde"), (2, "abAcBde")])
async def test_people_share_fairly_whatever_their_arrival_backlog_and_priority(
    folder, config, gpus, order
):
    async with allotter.open(folder / "log.db", config=config) as engine:
        await engine.add_node("box", {"gpu": gpus})
        for user, ids, priority in (("ada", "abcde", 9), ("bo", "AB", 0)):
            for id in ids:
                await engine.submit_app(id, user=user)
                await engine.add_task(id, "job", {"gpu": 1}, priority=priority)
        ended = ""
        while running := await engine.tasks(status="running"):
            oldest = min(running, key=lambda task: task.since)
            await engine.finish_task(oldest.app, "job")
            ended += oldest.app
        assert ended == order


async def test_a_user_whose_name_suits_no_queue_gets_the_default_one(folder):
    queues = {"a.b": "root.a_dot_b", "host$": "root.default", "CORP\\ada": "root.default"}
    queues["first.middle.last.of.a.long.name@some.dept.example.com"] = "root.default"
    async with allotter.open(folder / "log.db", config=SHARED_QUEUES) as engine:
        for user in queues:
            await engine.submit_app(user, user=user)
        assert {app.user: app.queue for app in await engine.apps()} == queues
