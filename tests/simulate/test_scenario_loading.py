import json
from pathlib import Path

import pytest
import yaml

import allotter
from allotter.commands import AddTask, Advance, Settle, SubmitApp
from allotter.simulate import Refusal, load_scenario, play

CONFIG = {"partitions": [{"name": "default", "queues": [{"name": "root", "submitacl": "*"}]}]}
SCENARIO = {
    "description": "Très: simple",
    "config": CONFIG,
    "steps": [
        {"add_node": {"id": "n:1", "capacity": {"vcore": 2, "memory": "8Gi"}}},
        {"reconfigure": {"partitions": [{"name": "default", "queues": [{"name": "é!"}]}]}},
        {
            "reconfigure": yaml.safe_load(
                (Path(__file__).parents[2] / "examples/queues.yaml").read_text()
            )
        },
        {"submit_app": {"id": "é", "queue": "root.batch", "user": "nobody"}},
        {"add_task": {"app": "é", "id": "t", "resources": {"vcore": "500m"}, "priority": 0}},
        {"advance": "1s"},
        {"expect": {"tasks": {"é/t": {"node": "n:1"}}, "nodes": {"n2": None}, "refused": [1]}},
    ],
}
VALID = {**SCENARIO, "steps": [SCENARIO["steps"][0], *SCENARIO["steps"][2:]]}
AS_JSON = json.dumps(SCENARIO, indent=1, ensure_ascii=False)
AS_YAML = yaml.safe_dump(SCENARIO, allow_unicode=True)


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write_and_load(content):
        Path("s").write_bytes(content.encode() if isinstance(content, str) else content)
        return load_scenario("s")

    return write_and_load


async def outcomes(scenario, log):
    seen = []
    await play(scenario, log, seen.append)
    return [outcome.step if isinstance(outcome, Refusal) else outcome for outcome in seen]


@pytest.mark.parametrize("text", [AS_JSON, AS_YAML], ids=["json", "yaml"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
async def test_every_way_of_saving_gives_the_same_result(load, text, encoding, newline):
    refused, check = await outcomes(load(text.replace("\n", newline).encode(encoding)), "log.db")
    assert (refused, check.differences) == (1, [])
    assert check.observed["nodes"] == {"n:1": {"allocated": {"vcore": 500}}}


async def test_plain_json_is_decoded_directly_with_the_same_result(load):
    direct, general = load(json.dumps(VALID)), load(yaml.safe_dump(VALID))
    assert direct.document is None
    assert direct.config == general.config
    assert await outcomes(direct, "a.db") == await outcomes(general, "b.db")


@pytest.mark.parametrize("quantity", ["2.0", "1e3", "0.5", "-1", "1" + "0" * 30])
@pytest.mark.parametrize("start", ["", "# YAML\n"])
async def test_a_bad_quantity_is_refused_in_either_format(load, quantity, start):
    step = '{"add_node": {"id": "n", "capacity": {"gpu": ' + quantity + "}}}"
    assert await outcomes(load(start + '{"steps": [' + step + "]}"), "log.db") == [0]


def test_scalars_are_read_by_their_field(load):
    scenario = load("""
        steps:
          - submit_app: {id: 007, user: no, tags: {a: true, 1: 1.10}}
          - add_task: {app: 007, id: 1, resources: {gpu: 1}, priority: -3, preemptible: no}
          - advance: 1m
          - settle:
    """)
    assert list(scenario.steps) == [
        SubmitApp("007", user="no", tags={"a": "true", "1": "1.10"}),
        AddTask("007", "1", {"gpu": "1"}, priority=-3, preemptible=False),
        Advance("1m"),
        Settle(),
    ]


def test_a_config_path_starts_from_the_scenario(tmp_path):
    (tmp_path / "queues.yaml").write_text(yaml.safe_dump(CONFIG))
    (tmp_path / "s.yaml").write_text("{config: queues.yaml, steps: []}")
    [partition] = load_scenario(tmp_path / "s.yaml").config.partitions
    assert [queue.path for queue in partition.queues] == ["root"]


@pytest.mark.parametrize(
    ("step", "message"),
    [
        ('{"add_tsak": {}}', "did you mean 'add_task'?"),
        ('{"submit_app": {"id": "A", "qeue": "q"}}', "did you mean 'queue'?"),
        ('{"drain_node": {}}', "the key 'id' is required"),
        ('{"drain_node": {"id": ""}}', "length >= 1"),
        ('{"drain_node": {"id": "a", "id": "b"}}', "the key 'id' is repeated"),
        ('{"drain_node": "n1"}', "expected a mapping"),
        ('{"submit_app": {"id": "A", "groups": "staff"}}', "groups: expected a list"),
        ('{"submit_app": {"id": "A", "tags": {"": "x"}}}', "tags: in a key: expected text of"),
        (
            '{"submit_app": {"id": "A", "gang": {"task_groups": []}}}',
            "task_groups: expected a list of length >= 1, not 0",
        ),
        ('{"advance": "1s"}, {"drain_node": {"id": "a", "id": "b"}}', "the key 'id' is repeated"),
        ('{"drain_node": {"do": "x", "id": "a"}}', "unknown key 'do'"),
        ('{"expect": {"apps": {"A": {"runing": 1}}}}', "did you mean 'running'?"),
        ('{"expect": {"apps": {"A": {"running": "many"}}}}', "expected a whole number"),
        ('{"advance": {}}', "expected text"),
        ('{"reconfigure": "queues.yaml"}', "expected a mapping"),
        ('{"settle": {}, "restart": {}}', "'restart' is a second name in one step"),
        ("{}", "expected one name with its fields"),
        ('"settle"', "expected one name with its fields"),
    ],
)
def test_a_malformed_step_gets_one_line_with_its_place(load, step, message):
    with pytest.raises(allotter.Refused) as raised:
        load('{"steps": [\n{"settle": {}},\n' + step + "]}")
    [line] = str(raised.value).splitlines()
    assert line.startswith("s:3:")
    assert message in line


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "expected a mapping"),
        ('{"step": []}', "did you mean 'steps'?"),
        ('{"steps": [], "steps": []}', "the key 'steps' is repeated"),
        ('{"steps": [', "not valid YAML"),
        ('{"steps": [], "config": []}', "config: expected"),
        ('{"steps": [], "config": "absent.yaml"}', "absent.yaml: cannot be read"),
        ('{"steps": [],\n"config": {"partitons": []}}', "s:2:12: "),
    ],
)
def test_a_malformed_file(load, content, message):
    with pytest.raises(allotter.Refused) as raised:
        load(content)
    assert message in str(raised.value)
