"""`run`, `ps`, `logs`, `wait` and `cancel`, against a real daemon."""

import json
import os
import pty
import select
import shlex
import signal
import stat
import sys
from contextlib import closing

import pytest
import yaml
from support.machine_room import ALLOTTER, PATIENCE, is_alive, until

from allotter.jobs.line import Line

GUARANTEE = """
partitions:
  - name: default
    queues:
      - name: root
        submitacl: "*"
        queues:
          - name: default
          - name: owed
            resources: {guaranteed: {gpu: 2}}
            properties: {preemption.delay: 1ms}
"""


@pytest.fixture
def room(room):
    room.serve()
    return room


def test_the_command_runs_as_it_would_have_without_us(room):
    (room.folder / "sub").mkdir()
    show = (
        "import json, os, sys; print(json.dumps([sys.argv[1:], os.getcwd(), sys.stdin.read()]));"
        "sys.stderr.write('warning'); sys.exit(7)"
    )
    words = ["$HOME; *", "--gpu", "--", "-h", "caf\udce9"]
    done = room.cli("run", sys.executable, "-c", show, *words, cwd=room.folder / "sub", input="in")
    assert (done.returncode, done.stderr) == (7, "warning")
    assert json.loads(done.stdout) == [words, str(room.folder / "sub"), "in"]
    [job] = room.jobs().values()
    assert (job["status"], job["exit_code"], job["command"][3:]) == ("failed", 7, words)
    assert room.cli("run", "sh", "-c", "yes | head -1").stderr == ""  # SIGPIPE is not ignored.
    assert room.spawn(["sh", "-c", '"$@" >&-', "sh", *ALLOTTER, "run", "true"]).wait() == 0


def test_the_environment_is_the_callers_and_stays_out_of_the_log(room):
    env = {name: value for name, value in room.env.items() if not name.startswith(("LC_", "LANG"))}
    env |= {"TOKEN": "hush-in-env", "CUDA_VISIBLE_DEVICES": "7"}

    def added(*flags):
        out = room.cli("run", *flags, "env", "-0", "-u", "hush-in-argument", env=env).stdout
        seen = dict(entry.split("=", 1) for entry in out.split("\0")[:-1])
        assert seen.keys() >= env.keys() and seen.pop("ALLOTTER_JOB") in room.jobs()
        return dict(seen.items() - env.items())

    assert added("--cpu", "0.5") == {"CUDA_VISIBLE_DEVICES": "", "OMP_NUM_THREADS": "1"}
    assert added("--cpu", "3", "--gpu", "2", "--memory", "1Gi") == {
        "CUDA_VISIBLE_DEVICES": "0,1",
        "CUDA_DEVICE_ORDER": "PCI_BUS_ID",
        "OMP_NUM_THREADS": "3",
    }
    events = room.cli("events", "--json").stdout
    assert "allotter.exit_code" in events and "hush" not in events


def test_a_job_waits_its_turn_and_says_why(room):
    first = room.detach("--gpu", 2, *room.script("echo early; hold a; echo late >&2"))
    second = room.start("run", "--gpu", 1, "--", "echo", "my turn")
    assert "waits:" in (said := second.stderr.readline()) and "gpu" in said
    assert room.cli("run", "--dry-run", "--gpu", 1).returncode == 1
    assert room.cli("run", "--dry-run", "--gpu", 99).stdout.startswith("It could never start")
    assert json.loads(room.cli("run", "--dry-run", "--json").stdout)["node"]
    assert "has not succeeded (running)" in room.cli("run", "--dry-run", "--after", first).stderr
    rows = room.cli("ps").stdout.splitlines()[1:]
    assert [row.split()[1] for row in rows] == ["running", "waiting"]
    assert (
        "0,1" in rows[0]
        and "echo 'my turn'" in rows[1]
        and said.split("waits: ")[1][:-1] in rows[1]
    )
    follower, everything = room.start("logs", "-f", first), room.start("wait", first, "--json")
    assert follower.stdout.readline() == "early\n"
    room.let_go("a")
    assert (follower.stdout.read(), follower.wait()) == ("late\n", 0)
    assert (second.stdout.read(), second.wait()) == ("my turn\n", 0)
    [waited] = json.load(everything.stdout)
    assert room.cli("run", "--dry-run", "--after", first).returncode == 0
    assert (waited["status"], waited["devices"]) == ("succeeded", {"gpu": ["0", "1"]})
    assert json.loads(room.cli("logs", first, "--json").stdout)["output"] == "early\nlate\n"
    for path in (room.folder / "state/allotter").rglob("*"):
        assert not stat.S_IMODE(path.stat().st_mode) & 0o077, path


def test_priority_goes_first_and_wait_covers_all_of_ones_jobs(room):
    room.detach("--cpu", 4, *room.script("hold a"))
    for name, priority in (("low", 0), ("high", "09")):
        room.detach("--cpu", 4, "--priority", priority, "sh", "-c", f"echo {name} >> order")
    room.let_go("a")
    assert room.cli("wait").returncode == 0
    assert (room.folder / "order").read_text() == "high\nlow\n"
    room.job(early := room.detach("sh", "-c", "exit 3"), "ended")
    done = room.cli("wait")
    assert (done.returncode, done.stdout) == (3, f"{early} failed: exit code 3\n")
    assert room.cli("wait").returncode == 0  # It has been told.


def test_dependants_follow_a_success_and_are_cancelled_by_a_failure(room):
    good, bad = (room.detach(*room.script(text)) for text in ("hold a", "hold b; exit 3"))
    follower = room.detach("--after", good, "true")
    assert f"only after job {good} has succeeded" in room.cli("why", follower).stdout
    doomed = room.detach("--after", good, "--after", bad, "touch", "ran")
    last = room.start("run", "--after", doomed, "touch", "ran")
    assert f"waits for {doomed}" in last.stderr.readline()
    assert room.jobs()[follower]["reason"] == f"it waits for {good} to succeed"
    room.let_go("b")
    assert last.wait() == 1 and f"job {doomed}, which it was to follow" in last.stderr.read()
    done = room.cli("wait", bad, doomed)
    assert done.returncode == 3
    assert f"{doomed} cancelled: job {bad}, which it was to follow, failed with exit" in done.stdout
    assert room.job(follower)["status"] == "waiting"
    room.let_go("a")
    assert room.job(follower, "ended")["status"] == "succeeded"
    assert room.cli("run", "--after", good, "true").returncode == 0
    assert room.cli("run", "--after", bad, "touch", "ran").returncode == 1
    assert not (room.folder / "ran").exists()


def test_signals_pass_through_and_withdraw_a_waiting_job(room):
    running = room.start("run", "--cpu", 4, *room.script("trap 'echo usr1' USR1; hold a"))
    room.held("a")
    waiting = room.start("run", "true")
    id = waiting.stderr.readline().split()[2]
    waiting.send_signal(signal.SIGINT)
    assert waiting.wait() == -signal.SIGINT
    assert room.job(id)["reason"] == "cancelled by SIGINT"
    running.send_signal(signal.SIGUSR1)
    assert running.stdout.readline() == "usr1\n"
    running.terminate()
    assert running.wait() == 128 + signal.SIGTERM


def test_cancel_sends_sigterm_and_then_sigkill(room):
    deaf = room.detach("--grace", "300ms", *room.script("trap 'echo term' TERM; hold a"))
    polite = room.detach("--grace", "1h", *room.script("trap 'exit 0' TERM; hold b"))
    waiting = room.detach("--cpu", 4, "touch", "ran")
    pids = [room.held(name) for name in "ab"]
    done = room.cli("cancel", "--json", waiting, "nosuch", deaf, polite)
    assert (done.returncode, done.stderr) == (1, "error: unknown job 'nosuch'\n")
    assert [job["status"] for job in json.loads(done.stdout)] == ["cancelled", *["stopping"] * 2]
    ends = [room.job(id, "ended") for id in (deaf, polite)]
    assert [(job["status"], job["exit_code"]) for job in ends] == [
        ("cancelled", 137),
        ("cancelled", 0),
    ]
    assert not any(map(is_alive, pids)) and not (room.folder / "ran").exists()
    assert "term\n" in room.cli("logs", deaf).stdout
    assert room.cli("wait", polite).returncode == 1


def test_a_preempted_job_is_stopped_and_a_protected_one_is_not(room):
    with closing(Line(str(room.socket))) as line:
        line.call("reconfigure", document=yaml.safe_load(GUARANTEE))
    victim = room.detach("--gpu", 1, *room.script("hold a"))
    spared = room.detach("--gpu", 1, "--protected", *room.script("hold b"))
    room.held("a")
    done = room.cli("run", "--queue", "root.owed", "--gpu", 1, "printenv", "CUDA_VISIBLE_DEVICES")
    assert done.stdout == "0\n"
    assert (room.job(victim)["status"], room.job(victim)["exit_code"]) == ("preempted", 143)
    assert room.job(spared)["status"] == "running"


def test_room_is_held_until_the_whole_group_is_gone(room):
    run = room.start("run", "--gpu", 2, *room.script("hold a & exit 4"))
    assert "left behind" in (said := run.stderr.readline())
    assert room.job(said.split()[2])["status"] == "running"
    room.let_go("a")
    assert run.wait() == 4


def test_the_daemon_steps_in_for_a_killed_runner(room):
    scripts = ("hold a", "trap '' TERM; hold b", "true")
    ends, stays, waits = (
        room.detach("--gpu", 1, "--grace", "50ms", *room.script(s)) for s in scripts
    )
    pids = [room.held(name) for name in "ab"]
    for job in room.jobs().values():
        os.kill(job["runner_pid"], signal.SIGKILL)
    assert "died" in room.job(waits, "ended")["reason"]
    assert [room.job(id)["status"] for id in (ends, stays)] == ["running", "running"]
    room.let_go("a")
    assert room.job(ends, "ended")["exit_code"] is None
    room.cli("cancel", stays)
    assert room.job(stays, "ended")["status"] == "cancelled"
    assert not any(map(is_alive, pids))


def test_a_suspended_runner_cannot_outstay_its_grace(room):
    id = room.detach("--grace", "1ms", *room.script("hold a"))
    pid = room.held("a")
    os.kill(room.jobs()[id]["runner_pid"], signal.SIGSTOP)
    room.cli("cancel", id)
    assert room.job(id, "ended")["status"] == "cancelled" and not is_alive(pid)


def test_jobs_survive_a_killed_daemon(room):
    note = "echo {}:$CUDA_VISIBLE_DEVICES >> order"
    stays = room.detach("--gpu", 1, *room.script("hold a; exit 5"))
    ends = room.start("run", "--gpu", 1, *room.script("echo $ALLOTTER_JOB; hold b; exit 6"))
    ends_id = ends.stdout.readline().strip()
    waiting = [room.detach("--gpu", 1, *room.script(note.format(name))) for name in "xyz"]
    follower = room.detach("--after", waiting[-1], "true")
    room.held("a")
    room.kill_daemon()
    room.let_go("b")
    assert "will be recorded" in ends.communicate(timeout=PATIENCE)[1] and ends.returncode == 6
    room.serve()
    assert room.job(follower, "ended")["status"] == "succeeded"
    assert (room.folder / "order").read_text() == "x:1\ny:1\nz:1\n"
    assert room.job(ends_id)["exit_code"] == 6
    assert room.job(stays)["devices"] == {"gpu": ["0"]}
    room.let_go("a")
    assert room.cli("wait", stays).returncode == 5


def test_a_job_can_use_the_terminal_under_a_shells_job_control(room):
    ours, theirs = pty.openpty()
    shell = ["setsid", "--ctty", "bash", "--norc", "--noediting", "-i"]
    room.spawn(shell, stdin=theirs, stdout=theirs, stderr=theirs)
    os.close(theirs)

    def type_in(keys, expected):
        os.write(ours, keys.encode())
        seen = b""
        while expected.encode() not in seen:
            assert select.select([ours], [], [], PATIENCE)[0], seen
            seen += os.read(ours, 4096)

    script = "echo re''ady; while read word; do echo got-$word; done"
    type_in(shlex.join([*ALLOTTER, "run", "sh", "-c", script]) + "\n", "ready")
    type_in("one\n", "got-one")
    type_in("\x1a", "Stopped")
    type_in("fg; echo exit-$?\ntwo\n", "got-two")
    type_in("\x04", "exit-0")
    [id] = room.jobs()
    type_in(f"COLUMNS=60 {shlex.join(ALLOTTER)} ps --all\n", f"{id}: exit code 0")
    os.close(ours)


def test_mistakes_get_one_line(room):
    (room.folder / "data").touch()
    for arguments, code, message in [
        (["run", "nosuch"], 127, "'nosuch': command not found"),
        (["run", "echo hi"], 127, "command not found; for shell syntax, use sh -c"),
        (["run", "./data"], 126, "'./data': Permission denied"),
        (["run", "--gpu", 3, "true"], 1, "could never start: no node is large enough for gpu 3"),
        (["run", "-d", "--memory", "lots", "true"], 1, "memory: 'lots' is not a quantity"),
        (["run", "--grace", "5", "true"], 1, "grace: '5' is not a duration"),
        (["run", "--grace", "876001h", "true"], 1, "the longest duration is 100 years"),
        (["run", "--memory", 16, "true"], 1, "--memory: 16 would be bytes; add a unit"),
        (["run", "--priority", 2**31, "true"], 1, "error: priority: Expected `int` <= 2147483647"),
        (["run", "--gpu", -1, "true"], 1, "gpu: '-1' is not a quantity"),
        (["run", "--after", "nosuch", "true"], 1, "unknown job 'nosuch'"),
        (["run", "--dry-run", "--after", "nosuch"], 1, "unknown job 'nosuch'"),
        (["run", "--queue", "caf\udce9", "true"], 1, "cannot read this"),
        (["run", "--socket", "elsewhere", "-d", "true"], 1, "no daemon listens at"),
        (["logs", "../../x"], 1, "unknown job"),
    ]:
        done = room.cli(*arguments)
        assert (done.returncode, done.stdout) == (code, ""), done.stderr
        assert message in done.stderr and done.stderr.count("\n") == 1
    done = room.cli("run", "--gpu\x1b[2J", 1, "true")
    assert done.returncode == 2 and done.stderr.endswith("no such option: --gpu\\x1b[2J\n")
    assert len(list((room.folder / "state/allotter/jobs").iterdir())) == 1
    until(lambda: all(job["status"] == "failed" for job in room.jobs().values()))


def test_a_job_waits_and_starts_without_the_heavy_imports(room):
    arguments = ("run", "--after", room.detach(*room.script("hold a")), "true")
    listing = room.spawn([sys.executable, "-X", "importtime", "-m", "allotter", *arguments])
    imported = set()
    for line in listing.stderr:
        imported.add(line.split("|")[-1].strip())
        if "waits for" in line:
            room.let_go("a")
    assert "allotter.jobs.runner" in imported and listing.wait() == 0
    assert not imported & {"asyncio", "anyio", "click", "msgspec", "loguru", "rich"}
