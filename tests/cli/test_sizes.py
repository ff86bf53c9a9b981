import pytest

from allotter import Refused
from allotter.cli.sizes import resources_from
from allotter.resources import parse_quantities


@pytest.mark.parametrize(
    ("cpu", "memory", "amounts"),
    [
        ("2", "16Gi", (2000, 16 * 2**30)),
        ("0.5", "1.5Gi", (500, 3 * 2**29)),
        (".25", "16GB", (250, 16 * 10**9)),
        ("500m", "0.1 GiB", (500, round(2**30 / 10))),
        ("1", "0", (1000, 0)),
    ],
)
def test_sizes_are_read_as_people_write_them(cpu, memory, amounts):
    parsed = parse_quantities(resources_from(cpu, memory, None, []))
    assert (parsed["vcore"], parsed["memory"]) == amounts


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (("two", None, None, []), "--cpu: 'two' is not a quantity; write one such as 4 or 0.5"),
        (("0.0001", None, None, []), "--cpu: '0.0001' is not a quantity"),
        ((None, "512m", None, []), "--memory: '512m' is not a quantity"),
        ((None, "1.5", None, []), "--memory: 1.5 would be bytes"),
        ((None, None, "0.5", []), "--gpu: '0.5' is not a quantity; write one such as 1 or 8"),
        ((None, None, None, ["memory=16"]), "--resource: 16 would be bytes"),
        ((None, None, "1", ["gpu=2"]), "--resource: 'gpu' is given twice"),
    ],
)
def test_a_mistake_names_its_option(given, message):
    with pytest.raises(Refused, match=message):
        resources_from(*given)
