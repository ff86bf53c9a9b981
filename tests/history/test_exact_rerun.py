"""With nothing changed that matters, a re-run makes every decision of the log again."""

import itertools
import os
import random

import pytest
from msgspec import structs
from support.random_work import RandomWork, seeds
from support.rig import Rig

import allotter
from allotter import events
from allotter.config import load_config
from allotter.engine import holding
from allotter.engine.core import Core
from allotter.engine.rerun import causes
from allotter.engine.rerun.comparing import change
from allotter.engine.rerun.player import Player
from allotter.engine.rerun.recording import Recording
from allotter.processes import Process
from allotter.projections.invariants import violations
from allotter.projections.state import State
from allotter.resources import SECOND, parse_duration

DECISIONS = (
    events.Allocated,
    events.NodeReserved,
    events.RoomPromised,
    events.StopRequested,
    events.TaskOvertaken,
    events.GangClosed,
)
USELESS_NODE = {"id": "useless", "capacity": {"licence": 1}, "labels": {}}


def decisions(some):
    # A cause may quote how many placeholders or which member, and owners word their own.
    return [structs.replace(e, cause="") for e in some if isinstance(e, DECISIONS)]


def script_of(recorded, is_virtual=True):
    recording = Recording()
    recording.take(recorded)
    steps = recording.to_script(is_virtual)
    try:
        while True:
            next(steps)
    except StopIteration as finished:
        return finished.value


def rerun(recorded, is_virtual=True):
    script, again = script_of(recorded, is_virtual), []
    script.ends_with_pass = False
    for _ in Player(Core(State(), virtual=True, instant_stops=True), script, again.extend).play():
        pass
    return again


def with_reasons(steps, rng):
    """Owners may give any reason, even one that the engine itself would give."""
    for step in steps:
        [(name, fields)] = step.items()
        if name in ("finish_task", "requeue_task") and rng.random() < 0.3:
            reason = rng.choice(["node n0 was removed", "its application was removed", "adopted"])
            step = {name: fields | {"reason": reason}}
        yield step


def test_on_a_virtual_clock():
    seen = set()
    for seed in (*seeds(60), 762, 782, 1676, 2591):  # These need an idle pass, or reuse an id.
        work = RandomWork(seed)
        rig = Rig(work.config(), instant_stops=seed % 2 == 0)
        for step in with_reasons(work.steps(200), work.rng):
            rig.attempt(step)
            if work.chance(0.01):
                rig.attempt({"settle": {}})
                rig.restart()
                rig.core.next_deadline()  # Builds the scheduler, as opening a log does.
        assert decisions(rerun(rig.events)) == decisions(rig.events), seed
        seen |= set(map(type, rig.events))
    assert seen >= {*DECISIONS, events.StopDeclined, events.TaskResized, events.QueueQuotaEnforced}


def test_the_engine_writes_the_causes_that_a_rerun_reads():
    """Old logs hold these words, so a new wording must be read as well as the old one."""
    rig, size = Rig(), {"gpu": 1}
    group = {"name": "all", "min_member": 4, "min_resource": size}

    def read(test, kind, *steps):
        before = len(rig.events)
        rig.run(*steps)
        return {test(event) for event in rig.events[before:] if isinstance(event, kind)}

    rig.run(*({"add_node": {"id": id, "capacity": size}} for id in ("a", "b", "c")))
    rig.run({"submit_app": {"id": "gang", "queue": "root.q", "gang": {"task_groups": [group]}}})
    assert read(causes.is_adoption, events.Allocated, {"settle": {}}) == {False}
    for step in (
        {"resize_node": {"id": "a", "capacity": {"vcore": 1}}},
        {"set_foreign": {"id": "pod", "node": "b", "resources": size}},
        {"remove_node": {"id": "c"}},
    ):
        assert read(causes.is_decided, events.AllocationReturned, step) == {False}
    foreign = (causes.is_commanded, events.ForeignRemoved)
    assert read(*foreign, {"remove_foreign": {"id": "pod"}}) == {True}
    rig.run({"set_foreign": {"id": "pod", "node": "b", "resources": size}})
    assert read(*foreign, {"remove_node": {"id": "b"}}) == {False}
    quota = {"set_quota": {"queue": "root.q", "max_apps": 5}}
    assert read(causes.is_commanded, events.QueueQuotaSet, quota) == {True}

    rig.run({"remove_app": {"id": "gang"}}, {"submit_app": {"id": "app"}})
    assert read(causes.is_sweep, events.QueueMoved, {"advance": "10s"}) == {True}
    rig.run(*({"add_node": {"id": id, "capacity": {"disk": 2}}} for id in ("d", "e")))
    for id in ("d", "e"):
        task = {"add_task": {"app": "app", "id": id, "resources": {"disk": 1}, "node": id}}
        assert read(causes.is_adoption, events.Allocated, task) == {True}
    large = {"app": "app", "id": "large", "resources": {"disk": 2}}
    rig.run({"add_task": large})
    assert read(causes.is_idle_pass, events.ClockAdvanced, {"settle": {}}) == {True}
    rig.run({"advance": "5s"})
    other = "e" if rig.state.task("app", "large").host.id == "d" else "d"
    adopted = {"add_task": large | {"node": other}}
    assert read(causes.is_decided, events.AllocationReturned, adopted) == {False}


@pytest.mark.parametrize("reason", ["cancelled", "no task came for 30 seconds"])
def test_a_job_is_over_at_once_whatever_reason_its_owner_gives(reason):
    rig = Rig()
    rig.run({"add_node": {"id": "box", "capacity": {"gpu": 1}}})
    holder = str(Process.find(os.getpid(), os.getuid()))
    rig.serve([holding.SubmitJob(id="job", resources={"gpu": 1}, holder=holder)])
    rig.run({"advance": "1s"})
    rig.serve([holding.EndJob(id="job", holder=holder, reason=reason)])
    rig.run({"advance": "1s"})
    assert rig.state.app("job").state == "Completed"
    moves = [e for e in rerun(rig.events) if isinstance(e, events.AppMoved)]
    assert (moves[-1].state, moves[-1].at) == ("Removed", SECOND)


class SteppedClock(allotter.RealClock):
    """Each reading is a little later, and the test makes it jump."""

    def __init__(self):
        self.time, ticks = 1_700_000_000 * SECOND, itertools.count()
        super().__init__(lambda: self.time + next(ticks), lambda: 0)


async def record_on_a_real_clock(path, seed):
    """Jumps make deadlines late. The engine is also closed for a while, and opened paused."""
    work, clock, rng = RandomWork(seed), SteppedClock(), random.Random(seed)
    config, steps = work.config(), with_reasons(work.steps(160), rng)
    for opening in range(3):
        paused = opening == 2
        async with allotter.open(path, config=config, clock=clock, paused=paused) as engine:
            for turn in range(25):
                together = list(itertools.islice(steps, rng.randint(1, 3)))
                for wait in (step["advance"] for step in together if "advance" in step):
                    clock.time += parse_duration(wait)
                await engine.execute(together, return_errors=True)
                if turn == 5:
                    await engine.resume()
        config = None
        clock.time += rng.choice([0, 4, 45]) * SECOND


@pytest.mark.parametrize("seed", seeds(12))
async def test_on_a_real_clock(tmp_path, seed):
    await record_on_a_real_clock(tmp_path / "log.db", seed)
    async with allotter.read(tmp_path / "log.db") as log:
        recorded = [record.event async for record in log.events(follow=False)]
        assert decisions(rerun(recorded, False)) == decisions(recorded)
        unchanged = await log.whatif()
    assert unchanged.is_identical
    assert unchanged.rerun.total.resource_hours == unchanged.recorded.total.resource_hours


@pytest.mark.parametrize("seed", seeds(12))
async def test_a_change_that_cannot_matter_changes_nothing(tmp_path, seed):
    work, clock = RandomWork(seed, constraints=False), allotter.VirtualClock()
    async with allotter.open(tmp_path / "log.db", config=work.config(), clock=clock) as engine:
        await engine.execute([*work.steps(200), {"settle": {}}], return_errors=True)
        compared = await engine.whatif(add_nodes=[USELESS_NODE])
    assert compared.is_identical
    assert compared.starts.same > 0
    assert compared.rerun.total.preempted == compared.recorded.total.preempted


def test_a_changed_world_never_breaks_the_player():
    """Under another configuration, work that its owner saw through runs for just as long."""
    compared = 0
    for seed in (*seeds(25), 248):  # In the last, a requeued task starts again at once.
        work = RandomWork(seed)
        rig = Rig(work.config(), instant_stops=seed % 2 == 0)
        rig.attempt(*work.steps(200))
        script, again = script_of(rig.events), []
        core = Core(State(), virtual=True, instant_stops=True)
        list(change(script, load_config(work.config()), [], set()))
        list(Player(core, script, again.extend).play())
        assert list(violations(core.state)) == [], seed
        wanted = {(j.run.name, j.id): j.run_time for j in script.jobs if j.is_owed}
        started, disturbed = {}, set()
        for event in again:
            key = (getattr(event, "app", None), getattr(event, "task", None))
            if isinstance(event, events.Allocated):
                started[key] = event.at
            elif isinstance(event, events.StopRequested):
                disturbed.add(key)
            elif getattr(event, "by_owner", False) and key in wanted.keys() - disturbed:
                if isinstance(event, events.TaskEnded):
                    assert event.at - started[key] == wanted[key], (seed, key)
                    compared += 1
                started.pop(key)
    assert compared > 50
