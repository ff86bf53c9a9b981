import json
import os
import pty
import signal

import allotter

START = [
    "add_node: {id: n1, capacity: {vcore: 2}}",
    "submit_app: {id: A, queue: root.batch}",
    "add_task: {app: A, id: t, count: 2, resources: {vcore: 2}}",
]


def test_a_normal_run_prints_only_a_summary(simulate):
    done = simulate([*START, "expect: {apps: {A: {running: 1}}}"])
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout == "4 steps played, 0 refused; 1 of 1 expectation met\n"


def test_json_prints_one_observation_for_each_expect(simulate):
    done = simulate(["expect:", *START, "expect:"], "--json")
    before, after = map(json.loads, done.stdout.splitlines())
    assert before["tasks"] == {}
    assert after["tasks"] == {
        "A/t-0": {"status": "running", "node": "n1"},
        "A/t-1": {"status": "pending", "node": None},
    }
    assert after["nodes"] == {"n1": {"allocated": {"vcore": 2000}}}
    assert after["refused"] == []


def test_a_failed_expect_exits_with_the_difference(simulate):
    done = simulate([*START, "expect: {apps: {A: {running: 2}}}", "expect:"])
    assert done.returncode == 1
    assert (
        done.stderr == "s.yaml:5:5: step 3: expect failed: apps A running: expected 2, observed 1\n"
    )
    assert "1 of 2 expectations met" in done.stdout


def test_each_refusal_is_one_line_and_the_run_goes_on(simulate):
    refused = [
        "add_node: {id: n2, capacity: {vcore: -1}}",
        "finish_task: {app: B, id: t}",
        "reconfigure: {partitions: [{name: default, queus: [], limts: []}]}",
        "advance: soon",
    ]
    done = simulate([*refused, *START, "expect: {refused: [0, 1, 2, 3], apps: {A: {running: 1}}}"])
    assert done.returncode == 0
    causes = ["'-1' is not a quantity", "'B'", "did you mean 'queues'?", "'soon' is not a duration"]
    for number, (line, cause) in enumerate(zip(done.stderr.splitlines(), causes, strict=True)):
        assert line.startswith(f"s.yaml:{number + 2}:5: step {number}: ")
        assert cause in line


def test_a_rejection_is_one_error_line_and_no_refusal(simulate):
    expect = "expect: {apps: {B: {state: Rejected}}, refused: []}"
    done = simulate([*START, "submit_app: {id: B, queue: root.batch.below}", expect])
    assert done.returncode == 0
    [line] = done.stderr.splitlines()
    assert line.startswith("error: ")
    assert "root.batch" in line


def test_a_malformed_file_creates_no_log(simulate, tmp_path):
    done = simulate([*START, "setle: {}"], "--log", "log.db")
    assert (done.returncode, done.stdout) == (1, "")
    assert (
        done.stderr == "error: s.yaml:5:5: step 3: unknown step 'setle'; did you mean 'settle'?\n"
    )
    assert [file.name for file in tmp_path.iterdir()] == ["s.yaml"]


def test_an_existing_log_is_continued(simulate):
    simulate([*START, "settle:"], "--log", "log.db")
    steps = ["finish_task: {app: A, id: t-0}", "expect: {tasks: {A/t-1: {status: running}}}"]
    done = simulate(steps, "--log", "log.db")
    assert (done.returncode, done.stderr) == (0, "")


def test_playing_twice_on_one_log_is_pointed_out(simulate, cli, tmp_path):
    steps = [*START, "expect: {tasks: {A/t-0: {status: running}}}", "remove_node: {id: n1}"]
    assert simulate(steps, "--log", "log.db").stderr == ""
    assert "log.db existed, and was continued" in simulate(steps, "--log", "log.db").stderr
    (tmp_path / "t.csv").write_text("submit,duration,gpu\n0,1h,1\n")
    trace = ("simulate", "t.csv", "--nodes", "n:gpu=1", "--log", "trace.db")
    assert cli(*trace).stderr == ""
    assert "the figures include its earlier work" in cli(*trace).stderr


def test_a_trace_says_why_a_job_never_started(cli, tmp_path):
    (tmp_path / "t.csv").write_text("id,submit,duration,gpu\nbig,0,1h,2\n")
    [line] = cli("simulate", "t.csv", "--nodes", "n:gpu=1").stderr.splitlines()
    assert "1 task never started; the first, of 'big'" in line and "too small for gpu 2" in line


def test_zero_is_a_duration_but_no_time(simulate, cli):
    job = "{id: j, submit: 0, duration: 1h, resources: {vcore: 1}}"
    done = simulate([START[0], "advance: 0", f"run_trace: {{jobs: [{job}]}}"], "--log", "log.db")
    assert done.stderr == ""
    assert "'0' is not a time" in cli("usage", "log.db", "--since", "0").stderr


def test_a_file_that_is_no_log_is_left_alone(simulate, tmp_path):
    (tmp_path / "notes").write_text("some notes\n" * 100)
    done = simulate(START, "--log", "notes")
    assert (done.returncode, done.stderr) == (1, "error: notes: not an allotter log\n")
    assert (tmp_path / "notes").read_text() == "some notes\n" * 100


async def test_a_log_that_is_open_is_refused(simulate, tmp_path):
    async with allotter.open(tmp_path / "log.db", clock=allotter.VirtualClock()):
        done = simulate(START, "--log", "log.db")
    assert done.returncode == 1
    assert done.stderr == "error: log.db: the log is already open in another engine\n"


def test_the_temporary_log_is_removed(simulate, tmp_path):
    (tmp_path / "temporary").mkdir()
    done = simulate(START, env={**os.environ, "TMPDIR": str(tmp_path / "temporary")})
    assert done.returncode == 0
    assert list((tmp_path / "temporary").iterdir()) == []


def test_json_needs_neither_yaml_nor_rich(cli, tmp_path):
    config = {"partitions": [{"name": "default", "queues": [{"name": "root"}]}]}
    (tmp_path / "s.json").write_text(json.dumps({"config": config, "steps": [{"settle": {}}]}))
    done = cli("simulate", "s.json", env={**os.environ, "PYTHONPROFILEIMPORTTIME": "1"})
    imported = {line.split()[-1] for line in done.stderr.splitlines()}
    assert imported & {"aiosqlite", "yaml", "rich"} == {"aiosqlite"}


def test_a_long_run_shows_progress_and_stops_quietly_on_ctrl_c(start_cli, tmp_path):
    (tmp_path / "s.json").write_text(json.dumps({"steps": [{"restart": {}}] * 50_000}))
    screen, terminal = pty.openpty()
    environment = {**os.environ, "TERM": "xterm", "COLUMNS": "100"}
    process = start_cli("simulate", "s.json", stderr=terminal, env=environment)
    os.close(terminal)
    with open(screen, "rb", buffering=0) as output:
        shown = b""
        while b"/50000" not in shown:
            shown += output.read(4096)
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 130
        assert b"Traceback" not in output.read(65536)
