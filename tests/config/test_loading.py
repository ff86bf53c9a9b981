import subprocess
import sys

import pytest
import yaml

from allotter.config import (
    BUILTIN,
    MAX_QUEUE_DEPTH,
    Acl,
    Policy,
    Rule,
    Template,
    check_config,
    filter_allows,
    load_config,
    parse_config,
    read_policy,
    to_document,
)
from allotter.documents import parse_document
from allotter.errors import ConfigError
from allotter.logs import logger
from allotter.resources import SECOND


def document(*queues, **partition):
    return {"partitions": [{"queues": list(queues), **partition}]}


def queues_of(*queues, **partition):
    config = load_config(document(*queues, **partition))
    assert load_config(to_document(config)) == config
    return {queue.path: queue for queue in config.partitions[0].queues}


def test_a_path_a_mapping_and_a_config_are_all_sources(tmp_path):
    given = document({"name": "a", "parent": True, "resources": {"max": {"vcore": 2}}})
    path = tmp_path / "queues.yaml"
    path.write_text(yaml.safe_dump(given))
    config = load_config(given)
    assert load_config(path) == load_config(str(path)) == config
    assert load_config(config) is config


def test_defaults():
    (partition,) = load_config(document(name="DEFAULT")).partitions
    assert (partition.name, partition.node_sort) == ("default", "fair")
    assert partition.rules == (Rule("provided"),)
    assert partition.weights == {"vcore": 1, "memory": 1}
    assert partition.preemption and not partition.quota_preemption
    assert [(queue.path, queue.leaf) for queue in partition.queues] == [("root", False)]


def test_an_empty_file_is_yunikorns_default_but_only_comments_are_an_error():
    (partition,) = parse_config("").partitions
    assert partition.rules == (Rule("tag", create=True, value="namespace"),)
    assert partition.queues[0].submit_acl.everyone
    for text in ("# nothing\n", "partitions: []"):
        with pytest.raises(ConfigError, match="partition"):
            parse_config(text)


def test_case_never_matters_in_queue_names_and_zero_means_zero():
    queues = queues_of(
        {"name": "Root", "queues": [{"name": "Jobs", "resources": {"max": {"gpu": 0}}}]},
        placementrules=[{"name": "fixed", "value": "ROOT.JOBS"}],
    )
    assert list(queues) == ["root", "root.jobs"]
    assert queues["root.jobs"].max == {"gpu": 0}


def test_inheritance_of_properties():
    properties = {
        "application.sort.policy": "fair",
        "priority.offset": -5,
        "priority.policy": "FENCE",
        "preemption.policy": "fence",
        "preemption.delay": "1m30s",
    }
    queues = queues_of(
        {"name": "a", "properties": properties, "queues": [{"name": "b"}]},
        {"name": "c", "properties": {"preemption.policy": "Disabled"}, "queues": [{"name": "d"}]},
    )
    policies = {path: read_policy(queue.properties) for path, queue in queues.items()}
    assert policies["root.a"] == Policy("fair", True, True, -5, "fence", 90 * SECOND)
    assert policies["root.a.b"] == Policy(order="fair", preemption_delay=90 * SECOND)
    assert policies["root.c.d"] == Policy(preemption="disabled")


def test_a_parent_takes_a_template_whole_unless_it_has_its_own():
    children = [
        {"name": "inherits", "parent": True, "childtemplate": {}},
        {"name": "own", "parent": True, "childtemplate": {"properties": {"k": "v", "none": ""}}},
        {"name": "leaf"},
    ]
    queues = queues_of(
        {"name": "root", "childtemplate": {"maxapplications": 3}, "queues": children}
    )
    assert queues["root.inherits"].template == Template(max_apps=3)
    assert queues["root.own"].template == Template(properties={"k": "v"})
    assert queues["root.leaf"].template is None


@pytest.mark.parametrize(
    ("text", "acl"),
    [
        (" ", Acl()),
        (" *", Acl(everyone=True)),
        ("ada,* dev.eu", Acl(users=("ada",), groups=("dev.eu",))),
        ("system:serviceaccount:ns:sa", Acl(users=("system:serviceaccount:ns:sa",))),
        (" ops", Acl(groups=("ops",))),
    ],
)
def test_acls(text, acl):
    assert queues_of({"name": "a", "submitacl": text})["root.a"].submit_acl == acl


@pytest.mark.parametrize(
    ("given", "allowed"),
    [
        ({}, True),
        ({"type": "Deny"}, False),
        ({"users": ["ada"]}, True),
        ({"users": ["ad"]}, False),
        ({"users": ["d(a|e)"]}, True),
        ({"users": ["^d"]}, False),
        ({"users": ["bo"], "groups": ["^op"]}, True),
        ({"type": "deny", "groups": ["ops", "qa"]}, False),
        ({"users": ["1a", "2b"]}, False),
        ({"users": ["ada$", "2b"]}, False),
    ],
)
def test_filters(given, allowed):
    config = load_config(document(placementrules=[{"name": "provided", "filter": given}]))
    assert filter_allows(config.partitions[0].rules[0].filter, "ada", ("dev", "ops")) is allowed
    assert load_config(to_document(config)) == config


def test_expressions_take_linear_time_and_fail_quietly(capfd):
    def rules(pattern):
        return document(placementrules=[{"name": "user", "filter": {"users": [pattern]}}])

    (rule,) = load_config(rules("(a+)+$")).partitions[0].rules
    assert not filter_allows(rule.filter, "a" * 10_000 + "!", ())
    with pytest.raises(ConfigError, match="not an RE2 expression"):
        load_config(rules(r"(a)\1"))
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize(
    ("partition", "message"),
    [
        ({"usergroupresolver": {"type": "ldap"}}, "pass groups"),
        ({"placementrules": [{"name": "recovery"}]}, "unknown rule"),
        ({"placementrules": [{"name": "tag"}]}, "needs a value"),
        ({"placementrules": [{"name": "fixed", "value": "rooted"}]}, "root.rooted does not"),
        ({"nodesortpolicy": {"resourceweights": {"gpu": float("nan")}}}, "expected a number"),
        ({"queues": [{"name": "a", "submitacl": "ada dev "}]}, "more than one space"),
        ({"queues": [{"name": "a", "properties": {"k": "\ud800"}}]}, "not valid Unicode"),
        ({"queues": [{"name": "a", "properties": {"allotter.starvation.delay": "0s"}}]}, "'0s'"),
        ({"queues": [{"name": "a", "properties": {"allotter.starvation": "1s"}}]}, "did you mean"),
    ],
)
def test_refusals(partition, message):
    with pytest.raises(ConfigError, match=message):
        load_config({"partitions": [{"queues": [], **partition}]})


def test_every_problem_is_listed_in_file_order():
    text = """\
partitions:
  - queues:
      - name: a
        resources: {max: {memory: 1.5Gi}}
        maxaplications: 2
      - name: b
        name: b
        parent: maybe
      - nothing
"""
    with pytest.raises(ConfigError) as refusal:
        parse_config(text, "q.yaml")
    assert [line.split(": ")[:2] for line in str(refusal.value).splitlines()] == [
        ["q.yaml:4:27", "root.a"],
        ["q.yaml:5:9", "root.a"],
        ["q.yaml:7:9", "root.b"],
        ["q.yaml:8:9", "root.b"],
        ["q.yaml:9:9", "root.?"],
    ]
    assert "did you mean 'maxapplications'?" in str(refusal.value)


def test_a_mapping_is_located_by_key_path_or_by_the_document_around_it():
    outer = parse_document("config:\n  partitions: [{queues: [{name: a+b}]}]", "s.yaml")
    with pytest.raises(ConfigError, match=r"^\$\.partitions\[0\]\.queues\[0\]\.name: root"):
        load_config(outer.data["config"])
    with pytest.raises(ConfigError, match=r"^s\.yaml:2:27: root"):
        load_config(outer.data["config"], locate=outer.locator("config"))


def test_a_bad_yunikorn_property_gives_the_default_and_logs_a_warning():
    lines = []
    sink = logger.add(lines.append, format="{message}")
    logger.enable("allotter")
    try:
        queue = {"name": "a", "submitacl": "*", "properties": {"preemption.delay": "{x}"}}
        config = load_config(document(queue))
    finally:
        logger.disable("allotter")
        logger.remove(sink)
    assert read_policy(config.partitions[0].queues[1].properties) == Policy()
    (line,) = lines
    assert "root.a: preemption.delay: '{x}'" in line and "'30s' applies" in line


def test_depth_is_limited():
    queue = {"name": "q"}
    for _ in range(MAX_QUEUE_DEPTH - 2):
        queue = {"name": "q", "queues": [queue]}
    assert len(parse_config(yaml.dump(document(queue))).partitions[0].queues) == MAX_QUEUE_DEPTH
    assert "nest at most" in check_config(document({"name": "q", "queues": [queue]})).errors[0]
    queue["queues"] = [queue, queue]
    (error,) = check_config(document(queue)).errors
    assert "nested more than" in error


def test_the_builtin_configuration_exports():
    assert load_config(to_document(BUILTIN)).partitions == BUILTIN.partitions


def test_a_mapping_needs_neither_yaml_nor_re2():
    program = (
        "import sys; from allotter.config import load_config;"
        "load_config({'partitions': [{'queues': [{'name': 'a'}]}]});"
        "assert not {'yaml', 're2'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], check=True)
