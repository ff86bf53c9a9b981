"""Files that load, or fail, for a reason that their author would not see."""

import pytest

from allotter.config import check_config


def warnings_of(**queue):
    checked = check_config(
        {"partitions": [{"queues": [{"name": "a", "adminacl": "ops", **queue}]}]}
    )
    assert not checked.errors
    return checked.warnings


def test_a_space_after_a_comma_in_an_acl_warns():
    [warning] = warnings_of(submitacl="ada, bo")
    assert "names groups, not users" in warning
    assert not warnings_of(submitacl="ada,bo dev")


@pytest.mark.parametrize(
    "key", ["application.sort.polcy", "Application.Sort.Policy", "sort.policy"]
)
def test_a_misspelt_property_warns(key):
    [warning] = warnings_of(properties={key: "fair"})
    assert "does nothing; did you mean 'application.sort.policy'?" in warning


def test_a_property_of_ones_own_does_not_warn():
    assert not warnings_of(properties={"team.policy": "x", "application.owner": "ada"})


def test_a_config_map_is_one_error(tmp_path):
    path = tmp_path / "map.yaml"
    path.write_text("apiVersion: v1\nkind: ConfigMap\ndata: {queues.yaml: ''}\n")
    [error] = check_config(path).errors
    assert error.startswith(f"{path}:2:") and "Kubernetes ConfigMap" in error


def test_a_partition_that_admits_nobody_warns():
    [warning] = warnings_of(adminacl="")
    assert "no ACL lets anybody submit" in warning
    assert not warnings_of(adminacl="", queues=[{"name": "b", "submitacl": " dev"}])


@pytest.mark.parametrize(
    "queue",
    [
        {"resources": {"max": {"cpu": 2}}},
        {"parent": True, "childtemplate": {"resources": {"guaranteed": {"cpu": 2}}}},
        {"limits": [{"users": ["ada"], "maxresources": {"cpu": 2}}]},
    ],
)
def test_a_quota_of_cpu_warns(queue):
    [warning] = warnings_of(**queue)
    assert "did you mean 'vcore'?" in warning


@pytest.mark.parametrize(
    ("line", "ending"),
    [
        ("max: {gpu: 2}", "unknown key 'max'; it belongs under 'resources'"),
        ("users: [ada]", "unknown key 'users'; it belongs under 'limits'"),
        ("resources: {max:2}", "write a space after the colon"),
        ("resources: {max: {gpu:2}}", "write a space after the colon"),
        ("resources: {max: {vcore: 0.5}}", "write 500m"),
        ("resources: {max: {memory: 1.5Gi}}", "write 1536Mi"),
        ("resources: {max: {memory: 16GB}}", "write 16G"),
        ("resources: {max: {memory: 1.5}}", "such as 8, 500M or 16Gi"),
        ("resources: {max: {gpu: 0.5}}", "such as 1 or 8"),
        ("limits: [{users: ada, maxapplications: 1}]", "expected a list, not 'ada'"),
        ("limits: [{group: [dev], maxapplications: 1}]", "did you mean 'groups'?"),
    ],
)
def test_a_slip_is_one_error_that_says_what_to_write(tmp_path, line, ending):
    path = tmp_path / "queues.yaml"
    path.write_text(f"partitions:\n- queues:\n  - name: a\n    {line}\n")
    [error] = check_config(path).errors
    assert error.endswith(ending)
