"""A sort policy is one module."""

from support.rig import Rig

from allotter import sorting

NEWEST_FIRST = """
USES_SHARES = False

def key(arrival, shares):
    return -arrival
"""


def test_a_new_module_is_a_policy_that_a_queue_can_name(tmp_path, monkeypatch):
    (tmp_path / "newest.py").write_text(NEWEST_FIRST)
    monkeypatch.setattr(sorting, "__path__", [*sorting.__path__, str(tmp_path)])
    leaf = {"name": "default", "properties": {"application.sort.policy": "newest"}}
    rig = Rig({"partitions": [{"queues": [{"name": "root", "submitacl": "*", "queues": [leaf]}]}]})
    rig.run({"add_node": {"id": "n", "capacity": {"slot": 1}}})
    for app in "abc":
        rig.run({"submit_app": {"id": app}})
        rig.run({"add_task": {"app": app, "id": "t", "resources": {"slot": 1}}})

    started = []
    for _ in "abc":
        rig.run({"settle": {}})
        [running] = [task.app.id for task in rig.tasks() if task.status == "running"]
        started.append(running)
        rig.run({"finish_task": {"app": running, "id": "t"}})
    assert started == ["c", "b", "a"]
