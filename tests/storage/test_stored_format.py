"""The stored log of this format, and the two pages of the manual."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path
from typing import get_args

import pytest

import allotter
from allotter import limits
from allotter.events import AnyEvent
from allotter.events.database import FORMAT_VERSION
from allotter.projections import snapshot_shapes

ROOT = Path(__file__).parents[2]
STORED = Path(__file__).with_name(f"format-{FORMAT_VERSION}.db")
TYPES = {kind.__struct_config__.tag: kind for kind in get_args(AnyEvent)}


@pytest.fixture
def stored(tmp_path):
    return shutil.copy(STORED, tmp_path / "cluster.db")


def run(*arguments, cwd):
    done = subprocess.run([sys.executable, *arguments], cwd=cwd, capture_output=True, text=True)
    return done.returncode, done.stdout + done.stderr


def example(page):
    [code] = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / page).read_text(), re.S)
    return code


async def test_it_holds_every_event_type_and_each_field_keeps_its_meaning(stored):
    async with allotter.read(stored) as reader:
        records = [record async for record in reader.events(follow=False)]
    assert {record.event.type for record in records} == set(TYPES), "run make_stored_log.py"
    for expected in map(json.loads, STORED.with_suffix(".jsonl").read_text().splitlines()):
        found = json.loads(json.dumps(records[expected["sequence"] - 1].as_dict()))
        assert {field: found[field] for field in expected} == expected


async def test_it_is_sound_and_an_engine_goes_on_from_it(stored):
    """This fails if `apply` has changed while old snapshots still pass for current ones."""
    before = await allotter.verify(stored)
    async with allotter.open(stored, clock=allotter.VirtualClock()) as engine:
        await engine.advance("1h")
    assert (await allotter.verify(stored)).events > before.events > 500


def test_the_version_of_snapshots_does_not_depend_on_what_is_imported(tmp_path):
    code = "from allotter.projections.snapshot_shapes import version; print(version())"
    assert run("-c", code, cwd=tmp_path) == (0, f"{snapshot_shapes.version()}\n")


def test_the_manual_lists_every_event_and_reads_a_log_without_allotter(stored, tmp_path):
    page = (ROOT / "docs/log-format.md").read_text()
    for tag, kind in TYPES.items():
        fields = ", ".join(f"`{field}`" for field in kind.__struct_fields__[2:]) or "none"
        assert f"| `{tag}` | {fields} |" in page
    _, output = run("-c", example("log-format.md"), cwd=tmp_path)
    assert {line.split()[1] for line in output.splitlines()} == set(TYPES)


def test_the_examples_of_the_recovery_page(tmp_path):
    page = (ROOT / "docs/recovery.md").read_text()
    assert run("-c", example("recovery.md"), cwd=tmp_path) == (0, "2 2\n")
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    for command, output in re.findall(r"^\$ allotter (.*)\n(.*\n)", page, re.M):
        assert run("-m", "allotter", *command.split(), cwd=tmp_path) == (0, output)
    status, output = run("-m", "allotter", "compact", "main.db", "--before=now", cwd=tmp_path)
    assert status == 0 and re.fullmatch(r"[1-9][0-9]* events? moved to the archive\n", output)
    (tmp_path / "main.db.archive").unlink()
    status, output = run("-m", "allotter", "verify", "main.db", cwd=tmp_path)
    assert status == 1 and re.fullmatch(r"error: .*main.db.archive, which is missing.*\n", output)


def test_the_manual_states_the_limits_in_force():
    page = (ROOT / "docs/recovery.md").read_text().partition("## Limits")[2]
    assert [int(n.replace(",", "")) for n in re.findall(r"\| ([0-9,]+) \|", page)] == [
        *(limits.LONGEST_ID, limits.LONGEST_TEXT, limits.MOST_ENTRIES),
        *(limits.MOST_RESOURCE_TYPES, limits.MOST_DEVICES, limits.MOST_TASKS_PER_COMMAND),
        *(limits.DEEPEST_DYNAMIC_QUEUE, limits.QUEUED_CALLS, limits.MOST_CALLS_IN_FLIGHT),
    ]
