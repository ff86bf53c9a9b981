"""What holds after any sequence of commands."""

import pytest
from support.decisions import check_allocation
from support.portrait import portrait
from support.random_work import RandomWork, seeds
from support.rig import Rig
from support.wide_work import WideWork

from allotter import Refused, events
from allotter.engine.core import Core
from allotter.engine.scheduling.attempt import attempt
from allotter.engine.scheduling.conditions import Blocked
from allotter.engine.scheduling.order.ranking import outranks
from allotter.projections.cluster import Node
from allotter.projections.invariants import violations
from allotter.projections.watcher import Watcher

STEPS = 150
IN_TURN = ("it was next", "its reservation was served")


def rig_for(seed, work, **options):
    return Rig(work.config(), instant_stops=seed % 2 == 0, **options)


def test_replay_equals_live_state_and_invariants_hold():
    for seed in seeds(60):
        work = RandomWork(seed)
        rig = rig_for(seed, work)
        for number, step in enumerate(work.steps(STEPS)):
            before = len(rig.events)
            [result] = rig.attempt(step)
            assert not list(violations(rig.state)), (seed, step)
            assert not isinstance(result, Refused) or len(rig.events) == before, (seed, step)
            assert not isinstance(result, Refused) or not {"settle", "advance"} & step.keys(), seed
            if number % 75 == 0:
                assert portrait(rig.replayed()) == portrait(rig.state), seed
        assert portrait(rig.replayed()) == portrait(rig.state), seed


class Forgetful(Core):
    """Drops all that it has worked out after each pass, as a restart does."""

    def settle(self):
        yield from super().settle()
        for partition in self.state.partitions.values():
            partition.watcher = Watcher()
            self.scheduler(partition)


def test_what_the_scheduler_remembers_changes_no_decision():
    rare_missed_wake_ups = (345, 700, 924, 1133, 1411, 1943, 2667, 6635, 8561)
    for seed in (*seeds(100), *rare_missed_wake_ups):
        work = RandomWork(seed)
        config, steps = work.config(), work.steps(STEPS)
        usual, forgetful = (
            Rig(config, instant_stops=seed % 2 == 0, core=c) for c in (Core, Forgetful)
        )
        usual.attempt(*steps)
        forgetful.attempt(*steps)
        assert usual.events == forgetful.events, seed


@pytest.mark.parametrize("few_demands", [32, 1])
def test_nor_does_it_in_a_wide_tree_with_a_deep_backlog(few_demands, monkeypatch):
    monkeypatch.setattr("allotter.engine.scheduling.backlog.racks.SHELVES_PER_SEARCH", 0.01)
    monkeypatch.setattr("allotter.engine.scheduling.backlog.waiting.FEW_DEMANDS", few_demands)
    for seed in seeds(6):
        work = WideWork(seed, leaves=16 if few_demands > 1 else 3)
        config = work.config()
        usual, forgetful = Rig(config), Rig(config, core=Forgetful)
        for step in work.steps(40, usual):
            usual.attempt(step)
            forgetful.attempt(step)
        assert usual.events == forgetful.events, seed


class Orderly(Core):
    """Tries every waiting task, at each decision and after each pass."""

    def outcomes(self):
        scheduler = self.scheduler(self.state.partition())
        tasks = (task for app in self.state.apps.values() for task in app.tasks.values())
        return {task: attempt(scheduler, task) for task in tasks if task.is_asking}

    def emit(self, event):
        if isinstance(event, events.Allocated) and event.cause in IN_TURN:
            winner = self.state.apps[event.app].tasks[event.task]
            order = self.scheduler(self.state.partition()).agenda.order
            outcomes = self.outcomes()
            able = [task for task, outcome in outcomes.items() if isinstance(outcome, Node)]
            if all(isinstance(outcomes[task], Blocked) for task in outcomes if task.node):
                assert min(able, key=lambda task: (order(task.bookmark), task.rank)) is winner
            for task in able:
                if not task.spec.ask.required_node and outranks(task, winner):
                    assert order(task.bookmark) >= order(winner.bookmark)
        super().emit(event)

    def settle(self):
        yield from super().settle()
        assert all(isinstance(outcome, Blocked) for outcome in self.outcomes().values())


@pytest.mark.parametrize("as_if_crowded", [False, True])
def test_the_first_that_can_start_does_and_a_pass_leaves_no_move(as_if_crowded, monkeypatch):
    if as_if_crowded:
        monkeypatch.setattr("allotter.engine.scheduling.backlog.racks.SHELVES_PER_SEARCH", 0.01)
        monkeypatch.setattr("allotter.engine.scheduling.backlog.waiting.FEW_DEMANDS", 1)
    rare_rivals_of_a_holder = (443, 548, 1547, 1731, 2733, 3075)
    spread_on_a_required_node = 5093
    for seed in (*seeds(60), *rare_rivals_of_a_holder, spread_on_a_required_node):
        work = RandomWork(seed)
        try:
            rig_for(seed, work, core=Orderly).attempt(*work.steps(STEPS))
        except AssertionError as error:
            raise AssertionError(f"seed {seed}") from error


class Careful(Core):
    """Checks each decision as it is made."""

    def emit(self, event):
        super().emit(event)
        if isinstance(event, events.Allocated):
            check_allocation(self.state, event)


def test_no_decision_overcommits_a_node_or_a_quota():
    for seed in seeds(100):
        work = RandomWork(seed)
        rig_for(seed, work, core=Careful).attempt(*work.steps(STEPS))


def test_application_counts_are_never_exceeded():
    for seed in seeds(40):
        work = RandomWork(seed, reloads=False, outside=False)
        rig = rig_for(seed, work)
        for step in work.steps(STEPS):
            rig.attempt(step)
            for queue in rig.state.partition().queues.values():
                active = [app for app in queue.apps if app.running or (app.gathering and app.holds)]
                assert not queue.max_apps or len(active) <= queue.max_apps, seed


@pytest.mark.parametrize("instant_stops", [True, False])
def test_with_no_new_input_evictions_stop_and_the_engine_falls_idle(instant_stops):
    for seed in seeds(50):
        work = RandomWork(seed)
        rig = Rig(work.config(), instant_stops=instant_stops)
        rig.attempt(*work.steps(STEPS))
        for _ in range(200):
            stopping = [task for task in rig.tasks() if task.allocation == "stopping"]
            rig.run(
                *({"finish_task": {"app": t.app.id, "id": t.id}} for t in stopping), {"settle": {}}
            )
            due = rig.core.next_deadline()
            if (
                due is None
                and not stopping
                and all(t.allocation != "stopping" for t in rig.tasks())
            ):
                break
            rig.run({"advance": f"{max((due or 0) - rig.core.now, 0)}ns"})
        else:
            pytest.fail(f"seed {seed} never comes to rest")
        before = len(rig.events)
        rig.restart()
        rig.run({"advance": "24h"})
        assert [type(event) for event in rig.events[before:]] == [events.ClockAdvanced], seed
