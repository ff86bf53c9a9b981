"""A change makes the scheduler try only the tasks that it could help."""

import pytest
from support.rig import Rig

from allotter.engine.scheduling import nodes, scheduler
from allotter.engine.scheduling.backlog.shelves import Shelf
from allotter.events.constraints import NODE_KEY, Selector

QUEUES = [{"name": "hog"}, {"name": "owner", "resources": {"guaranteed": {"memory": 1_000}}}]
CONFIG = {"partitions": [{"queues": [{"name": "root", "submitacl": "*", "queues": QUEUES}]}]}
SETTLE = {"settle": {}}


def task(app, id, memory, **more):
    return {"add_task": {"app": app, "id": id, "resources": {"memory": memory}, **more}}


def attempts(monkeypatch):
    """The tasks that are tried from now on."""
    tried, attempt = [], scheduler.attempt
    monkeypatch.setattr(scheduler, "attempt", lambda s, t: tried.append(t) or attempt(s, t))
    return tried


def test_an_applications_first_start_does_not_wake_its_backlog(monkeypatch):
    rig = Rig(CONFIG)
    rig.run(
        {"add_node": {"id": "n", "capacity": {"memory": 100}}},
        {"submit_app": {"id": "A", "queue": "root.hog"}},
        *(task("A", f"t{size}", size) for size in range(500, 600)),
        SETTLE,
    )
    tried = attempts(monkeypatch)
    rig.run(task("A", "small", 1), SETTLE)
    assert [task.id for task in tried] == ["small"]


@pytest.mark.parametrize("out_of_reach", [{"protected": True}, {"priority": 1}])
def test_entitled_tasks_rest_until_there_is_somebody_to_preempt(out_of_reach, monkeypatch):
    rig = Rig(CONFIG)
    rig.run(
        {"add_node": {"id": "n", "capacity": {"memory": 1_000}}},
        {"submit_app": {"id": "hog", "queue": "root.hog"}},
        {"submit_app": {"id": "owner", "queue": "root.owner"}},
        task("hog", "safe", 400, **out_of_reach),
        task("hog", "first", 600, **out_of_reach),
        SETTLE,
        *(task("owner", f"t{size}", size) for size in range(500, 600)),
        {"advance": "30s"},
    )
    tried = attempts(monkeypatch)
    rig.run({"submit_app": {"id": "unrelated", "queue": "root.hog"}}, SETTLE)
    assert tried == []

    rig.run({"finish_task": {"app": "hog", "id": "first"}}, task("hog", "prey", 600, node="n"))
    rig.run(SETTLE)
    assert rig.state.task("hog", "prey").status == "preempted"
    assert rig.state.task("owner", "t500").status == "running"


def crowd(rig, count, queue, size=lambda number: 1, **more):
    for number in range(count):
        rig.run({"submit_app": {"id": f"A{number}", "queue": queue(number)}})
        rig.run(task(f"A{number}", "t", size(number), **{k: v(number) for k, v in more.items()}))


@pytest.mark.parametrize(
    "shape",
    [
        {"queue": lambda n: f"root.g{n % 10}.q{n}"},
        {"queue": lambda n: "root.q", "priority": lambda n: -n},
        {"queue": lambda n: "root.few", "size": lambda n: 1 + (n > 0) * n % 2, "priority": int},
        {"queue": lambda n: "root.q", "required_node": lambda n: f"n{n % 50}"},
        {
            "queue": lambda n: "root.q",
            "constraints": lambda n: {"node_selector": {NODE_KEY: f"n{n % 49}"}},
        },
    ],
    ids=["leaves", "priorities", "maxapplications", "required nodes", "node selectors"],
)
def test_a_release_tries_few_of_a_varied_backlog(shape, monkeypatch):
    root = {"name": "root", "submitacl": "*", "queues": [{"name": "few", "maxapplications": 1}]}
    rules = [{"name": "provided", "create": True}]
    rig = Rig({"partitions": [{"placementrules": rules, "queues": [root]}]})
    rig.run(*({"add_node": {"id": f"n{n}", "capacity": {"memory": 2}}} for n in range(50)))
    crowd(rig, 400, **shape)
    rig.run({"advance": "3s"})
    running = [task for task in rig.tasks() if task.status == "running"]

    tried, asked, first = attempts(monkeypatch), [], Shelf.first
    monkeypatch.setattr(Shelf, "first", lambda *given: asked.append(given) or first(*given))
    rig.run({"finish_task": {"app": running[0].app.id, "id": "t"}}, SETTLE)
    assert sum(task.status == "running" for task in rig.tasks()) == len(running)
    assert len(tried) < 10
    assert len(asked) < 50


def test_a_task_that_no_reservation_yields_to_does_not_look_at_reserved_nodes(monkeypatch):
    rig = Rig(CONFIG)
    rig.run(*({"add_node": {"id": f"n{n}", "capacity": {"memory": 3}}} for n in range(50)))
    rig.run({"submit_app": {"id": "A", "queue": "root.hog"}}, task("A", "t", 2, count=100))
    rig.run({"advance": "3s"})
    assert all(node.holders for node in rig.state.nodes.values())

    seen, is_open_to = [], nodes.is_open_to
    monkeypatch.setattr(nodes, "is_open_to", lambda t, n: seen.append(t.id) or is_open_to(t, n))
    rig.run(task("A", "small", 1), SETTLE)
    assert rig.state.task("A", "small").status == "pending"
    assert "small" not in seen


def test_a_task_reserves_the_node_that_it_selects_once_the_cluster_has_its_room():
    def on(id):
        return task("A", id, 1, constraints={"node_selector": {NODE_KEY: id[0]}})

    rig = Rig(CONFIG)
    rig.run(*({"add_node": {"id": id, "capacity": {"memory": 1}}} for id in "abc"))
    rig.run({"submit_app": {"id": "A", "queue": "root.hog"}}, *map(on, ("a1", "b1", "a2", "a3")))
    rig.run({"advance": "3s"}, on("c1"), SETTLE)
    rig.run({"finish_task": {"app": "A", "id": "a1"}}, SETTLE)
    assert rig.state.task("A", "a3").allocation == "none"
    rig.run({"finish_task": {"app": "A", "id": "b1"}}, SETTLE)
    assert rig.state.task("A", "a3").allocation == "reserved"


def test_holders_that_yield_to_an_earlier_application_are_not_all_woken(monkeypatch):
    leaf = {"name": "default", "properties": {"application.sort.priority": "disabled"}}
    rig = Rig({"partitions": [{"queues": [{"name": "root", "submitacl": "*", "queues": [leaf]}]}]})
    rig.run(*({"add_node": {"id": f"n{n}", "capacity": {"memory": 3}}} for n in range(100)))
    rig.run({"submit_app": {"id": "early"}}, {"submit_app": {"id": "late"}})
    rig.run(task("late", "t", 2, priority=1, count=200), {"advance": "3s"})
    rig.run(task("early", "t", 2), SETTLE)
    tried = attempts(monkeypatch)
    rig.run({"add_node": {"id": "new", "capacity": {"memory": 2}}}, SETTLE)
    assert rig.state.task("early", "t").status == "running"
    assert len(tried) < 10


def test_a_release_in_a_fair_leaf_does_not_wake_its_applications_backlog(monkeypatch):
    leaf = {"name": "default", "properties": {"application.sort.policy": "fair"}}
    rig = Rig({"partitions": [{"queues": [{"name": "root", "submitacl": "*", "queues": [leaf]}]}]})
    rig.run({"add_node": {"id": "n", "capacity": {"memory": 1_000}}}, {"submit_app": {"id": "A"}})
    rig.run(*(task("A", f"t{size}", size) for size in range(500, 700)), SETTLE)
    tried = attempts(monkeypatch)
    rig.run({"finish_task": {"app": "A", "id": "t500"}}, SETTLE)
    assert [task.id for task in tried] == ["t501"]


def test_tasks_that_fit_no_node_are_not_woken_by_their_neighbours(monkeypatch):
    term = {"selector": {"match_labels": {"role": "db"}}, "topology_key": "allotter/node"}
    apart = {"labels": {"role": "db"}, "constraints": {"anti_affinity": [term]}}
    rig = Rig(CONFIG)
    rig.run(
        *({"add_node": {"id": id, "capacity": {"memory": 1_000}}} for id in "mn"),
        {"submit_app": {"id": "A", "queue": "root.hog"}},
        task("A", "half", 600, count=2),
        *(task("A", f"t{size}", size, **apart) for size in range(500, 600)),
        SETTLE,
    )
    tried = attempts(monkeypatch)
    rig.run(task("A", "small", 1, **apart), SETTLE)
    assert [task.id for task in tried] == ["small"]


def test_a_task_meets_few_selectors_of_jobs_that_share_a_label_with_it(monkeypatch):
    def job(number):
        labels = {"app": "db", "job": str(number)}
        term = {"selector": {"match_labels": labels}, "topology_key": "allotter/node"}
        return task("A", f"t{number}", 1, labels=labels, constraints={"anti_affinity": [term]})

    rig = Rig(CONFIG)
    rig.run(
        {"add_node": {"id": "n", "capacity": {"memory": 1_000}}},
        {"submit_app": {"id": "A", "queue": "root.hog"}},
        *map(job, range(100)),
        SETTLE,
    )
    met, matches = [], Selector.matches
    monkeypatch.setattr(Selector, "matches", lambda s, labels: met.append(s) or matches(s, labels))
    rig.run(job(100), SETTLE)
    assert rig.state.task("A", "t100").status == "running"
    assert len(met) < 10
