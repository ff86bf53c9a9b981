import json
import os
import signal

import pytest

import allotter

STEPS = [
    "add_node: {id: n1, capacity: {vcore: 2, memory: 8Gi}}",
    "add_node: {id: n2, capacity: {vcore: 2, memory: 8Gi}}",
    "submit_app: {id: A, queue: root.team.a, user: ada}",
    "submit_app: {id: B, queue: root.teams, user: bo}",
    "add_task: {app: A, id: t, resources: {vcore: 2}, required_node: n1}",
    "add_task: {app: B, id: t, resources: {vcore: 500m}, required_node: n2}",
    "advance: 90s",
    "finish_task: {app: A, id: t}",
    "expect:",
]


@pytest.fixture
def observed(simulate):
    """Writes `log.db`, and gives what `simulate` saw at its end."""
    return simulate(STEPS, "--json", "--log", "log.db").stdout


@pytest.fixture
def events(cli, observed):
    def run(*filters):
        done = cli("events", "log.db", "--json", *filters)
        assert (done.returncode, done.stderr) == (0, "")
        return [json.loads(line) for line in done.stdout.splitlines()]

    return run


def words(output):
    return [" ".join(line.split()) for line in output.splitlines()]


def test_status_json_is_what_simulate_observed(cli, observed):
    assert json.loads(cli("status", "log.db", "--json").stdout) == json.loads(observed)


def test_status_shows_the_tree_the_nodes_and_the_applications(cli, observed):
    lines = words(cli("status", "log.db").stdout)
    assert lines[0].endswith("at +1m30s: 2 nodes, 2 applications, 1 task running, 0 pending")
    queues = [line.split()[0] for line in lines if line.startswith("root")]
    assert queues[queues.index("root.team") + 1] == "root.team.a"
    assert "root.teams Active 1 vcore 500m - - -" in lines
    assert "n2 Active memory 0/8Gi, vcore 500m/2" in lines
    assert "B Running root.teams bo 1 0 vcore 500m -" in lines


def test_status_cuts_long_tables_short(cli, simulate):
    simulate([f"add_node: {{id: n{i}, capacity: {{vcore: 1}}}}" for i in range(60)], "--log", "l")
    assert "and 10 more; --all shows them" in cli("status", "l").stdout
    assert "n59 Active vcore 0/1" in words(cli("status", "l", "--all").stdout)


async def test_status_finds_a_busy_application_behind_many_idle_ones(cli, tmp_path):
    async with allotter.open(tmp_path / "l") as engine:
        await engine.execute({"submit_app": {"id": f"a{n}"}} for n in range(1_100))
        await engine.add_task("a1099", "t", {"vcore": 1})
    lines = words(cli("status", "l").stdout)
    assert lines[0].endswith("0 nodes, 1,100 applications, 0 tasks running, 1 pending")
    assert (lines[-51].split()[0], lines[-1]) == ("a1099", "and 1,050 more; --all shows them")


def test_events_are_numbered_and_after_skips_some(events):
    every = events()
    assert [event["sequence"] for event in every] == list(range(1, len(every) + 1))
    assert events("--after", "5") == every[5:]


@pytest.mark.parametrize(
    ("filters", "wanted"),
    [
        ("--type task", ["task.added A", "task.added B", "task.ended A"]),
        ("--type task.ended --type node.added", ["node.added", "node.added", "task.ended A"]),
        ("--type task --app B", ["task.added B"]),
        ("--task A/t", ["task.added A", "allocation.made A", "task.ended A"]),
        ("--task t --type task.added", ["task.added A", "task.added B"]),
        ("--node n1", ["node.added", "allocation.made A", "task.ended A"]),
        ("--queue root.team --type task", ["task.added A", "task.ended A"]),
        ("--app A --node n1", ["allocation.made A", "task.ended A"]),
        ("--app B --node n1", []),
        ("--app nobody --after 3", []),
    ],
)
def test_event_filters(events, filters, wanted):
    found = events(*filters.split())
    assert [f"{event['type']} {event.get('app', '')}".strip() for event in found] == wanted


@pytest.mark.parametrize(
    ("filters", "subject"),
    [
        ("--app nobody", "application nobody"),
        ("--node n9", "node n9"),
        ("--queue root.none", "queue root.none"),
        ("--app A --task none", "task 'none' of application 'A'"),
    ],
)
def test_events_of_something_unknown_are_an_error(cli, observed, filters, subject):
    done = cli("events", "log.db", *filters.split())
    assert (done.returncode, done.stderr) == (1, f"error: the log has no event about {subject}\n")


async def test_following_an_application_that_is_yet_to_come(start_cli, tmp_path):
    async with allotter.open(tmp_path / "log.db") as engine:
        follower = start_cli("events", "log.db", "--follow", "--json", "--app", "late")
        assert follower.stderr.readline().endswith("about application late so far\n")
        await engine.submit_app("late")
        assert json.loads(follower.stdout.readline())["type"] == "app.submitted"


def test_reading_a_log_loads_no_logger(cli, observed):
    done = cli("why", "log.db", "B", env={**os.environ, "PYTHONPROFILEIMPORTTIME": "1"})
    assert "aiosqlite" in done.stderr and "loguru" not in done.stderr


async def test_an_applications_events_may_be_far_apart(cli, tmp_path):
    async with allotter.open(tmp_path / "l") as engine:
        await engine.execute({"submit_app": {"id": id}} for id in ("A", "crowd"))
        for id in "xyz":
            await engine.add_task("crowd", id, {"vcore": 1}, count=2_500)
            await engine.add_task("A", id, {"vcore": 1})
        records = [record async for record in engine.events(follow=False)]
    printed = cli("events", "l", "--app", "A", "--json").stdout.splitlines()
    wanted = [r.sequence for r in records if getattr(r.event, "app", None) == "A"]
    assert [json.loads(line)["sequence"] for line in printed] == wanted


def test_a_filter_knows_what_came_before_after(events):
    *_, made, ended = events("--node", "n1")
    assert events("--node", "n1", "--after", str(made["sequence"])) == [ended]


def test_events_for_people(cli, observed):
    lines = words(cli("events", "log.db").stdout)
    assert any(
        line.endswith("+1m30s task.ended app=A task=t status=ended node=n1 (finished)")
        for line in lines
    )
    assert any("node=n1 partition=default capacity=[memory 8Gi, vcore 2]" in line for line in lines)


def test_a_misspelt_event_type_gets_the_nearest(cli, observed):
    done = cli("events", "log.db", "--type", "task.endd")
    assert done.returncode == 1
    assert done.stderr.endswith("did you mean 'task.ended'?\n")


@pytest.mark.parametrize("command", ["status", "events"])
def test_only_a_log_can_be_read(cli, tmp_path, command):
    (tmp_path / "notes").write_text("some notes\n" * 100)
    for name, cause in [("notes", "not an allotter log"), ("absent", "no such log")]:
        done = cli(command, name)
        assert (done.returncode, done.stderr) == (1, f"error: {name}: {cause}\n")
    assert [file.name for file in tmp_path.iterdir()] == ["notes"]


async def test_both_work_while_another_process_writes(cli, start_cli, tmp_path):
    async with allotter.open(tmp_path / "log.db") as engine:
        follower = start_cli("events", "log.db", "--follow", "--json", "--type", "node.added")
        for node in ("n1", "n2", "n3"):
            await engine.add_node(node, {"vcore": 1})
            assert json.loads(follower.stdout.readline())["node"] == node
            assert node in json.loads(cli("status", "log.db", "--json").stdout)["nodes"]
    follower.send_signal(signal.SIGINT)
    assert follower.communicate(timeout=60) == ("", "")
    assert follower.returncode == 130


@pytest.mark.parametrize(
    "arguments",
    ["status log.db", "status log.db --json", "events log.db", "simulate s.yaml --json"],
)
def test_a_closed_pipe_is_quiet(cli, observed, arguments):
    reading, writing = os.pipe()
    os.close(reading)
    with open(writing, "wb") as pipe:
        done = cli(*arguments.split(), stdout=pipe)
    assert (done.returncode, done.stderr) == (141, "")


def test_users_text_stays_text(cli, simulate):
    name = "[red]:smile:\x1b[2J\x9b\n\u202eé"
    steps = [f"submit_app: {{id: {json.dumps(name)}}}", f"remove_node: {{id: {json.dumps(name)}}}"]
    outputs = [simulate(steps, "--log", "l").stderr]
    outputs += [cli(command, "l").stdout for command in ("status", "events")]
    for output in outputs:
        assert r"[red]:smile:\x1b[2J\x9b\n\u202eé" in output
    as_json = cli("status", "l", "--json").stdout
    assert as_json.rstrip("\n").isprintable()
    assert list(json.loads(as_json)["apps"]) == [name]
    assert r"\xe9" in cli("status", "l", env={**os.environ, "PYTHONIOENCODING": "ascii"}).stdout
