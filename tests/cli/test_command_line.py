import os
import re
import shlex
import shutil
from importlib.metadata import version
from pathlib import Path

import pytest

from allotter.cli import SUBCOMMANDS
from allotter.cli.event_filter import EVENT_TYPES
from allotter.cli.terminal import format_time

ROOT = Path(__file__).parents[2]
MANUAL = (ROOT / "docs/command-line.md").read_text()


def test_help_lists_every_command_and_loads_no_library(cli):
    done = cli("--help", env={**os.environ, "PYTHONPROFILEIMPORTTIME": "1"})
    assert all(f"\n  {name} " in done.stdout for name in SUBCOMMANDS)
    imported = {line.split()[-1] for line in done.stderr.splitlines()}
    assert imported & {"click", "asyncio", "loguru", "msgspec", "rich", "yaml"} == {"click"}


def test_version(cli):
    assert version("allotter") in cli("--version").stdout


def test_a_misspelt_command_gets_the_nearest(cli):
    done = cli("staus")
    assert done.returncode == 2
    assert "'status'" in done.stderr


@pytest.mark.parametrize(
    ("at", "text"),
    [
        (0, "+0s"),
        (2_500_000_000, "+2.5s"),
        (5_400 * 10**9, "+1h30m"),
        (1_700_000_000_123_456_789, "2023-11-14T22:13:20.123Z"),
    ],
)
def test_format_time(at, text):
    assert format_time(at) == text


def test_the_manuals_transcripts(cli, tmp_path):
    """In one folder, as a reader goes from page to page. `...` stands for any text."""
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    pages = ("explaining", "history", "what-if", "recovery", "command-line")
    text = "".join((ROOT / f"docs/{page}.md").read_text() for page in pages)
    transcripts = re.findall(r"^\$ allotter (.*)\n((?:(?!\$|```).*\n)*)", text, re.MULTILINE)
    assert transcripts
    for arguments, shown in transcripts:
        done = cli(*shlex.split(arguments))
        printed = re.sub(" +\n", "\n", done.stdout + done.stderr)
        assert re.fullmatch(".*".join(map(re.escape, shown.split("..."))), printed, re.DOTALL), (
            printed
        )


def test_the_manual_names_every_command_and_event_type():
    assert [name for name in SUBCOMMANDS if f"`allotter {name}" not in MANUAL] == []
    assert [name for name in EVENT_TYPES if f"`{name}`" not in MANUAL] == []
