"""The README and the general pages of the manual say what the product does."""

import ast
import asyncio
import inspect
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

import allotter
from allotter.engine import machines
from allotter.simulate import load_scenario, play

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"
DIAGRAMS = "<!-- diagrams -->\n"


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


async def run(code, names):
    result = eval(compile(code, "example", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT), names)
    if inspect.isawaitable(result):
        await result


async def test_the_readme(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    readme, sharing = ROOT / "README.md", DOCS / "sharing-a-machine.md"
    shared, embedded = blocks(readme, "python")
    assert (blocks(readme, "sh")[0], shared) == (
        blocks(sharing, "sh")[0],
        blocks(sharing, "python")[0],
    )
    await run(embedded, {})
    await run(embedded, {})
    async with allotter.read("etl.db") as log:
        assert (await log.task("etl", "t1")).status == "running"


def test_getting_started(tmp_path):
    def output(*arguments):
        command = [sys.executable, *arguments]
        return subprocess.run(
            command, cwd=tmp_path, check=True, capture_output=True, text=True
        ).stdout

    page = DOCS / "getting-started.md"
    (tmp_path / "queues.yaml").write_text(*blocks(page, "yaml"))
    (tmp_path / "first.py").write_text(*blocks(page, "python"))
    assert [output("first.py"), output("first.py")] == blocks(page, "text") * 2
    lines = blocks(page, "sh")[0].splitlines()
    status, why, events = (output("-m", *shlex.split(line, comments=True)) for line in lines)
    assert "etl" in status and "maximum" in why and "task.added" in events


async def test_embedding(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    async with allotter.open("cluster.db") as engine:  # As the page before it leaves the folder.
        await engine.add_node("box", {"vcore": 16})
    examples, names = (
        blocks(DOCS / "embedding.md", "python"),
        {"allotter": allotter, "asyncio": asyncio},
    )
    assert examples and all("assert " in example for example in examples)
    for example in examples:
        await run(example, names)


@pytest.mark.parametrize(
    "text", blocks(DOCS / "scheduling.md", "yaml"), ids=["gang", "constraints"]
)
async def test_scheduling(text, tmp_path):
    (tmp_path / "example.yaml").write_text(text)
    checks = []
    await play(load_scenario(tmp_path / "example.yaml"), tmp_path / "log.db", checks.append)
    assert [check.differences for check in checks] == [[]] * text.count("expect:")


def test_the_api_page_names_every_call_and_error():
    page = (DOCS / "api.md").read_text()
    public = {name: getattr(allotter, name) for name in allotter.__all__}
    names = {n for kind in (allotter.Engine, allotter.Reader) for n in dir(kind) if n[0] != "_"}
    names |= {name for name, value in public.items() if inspect.isfunction(value)}
    names |= {n for n, v in public.items() if inspect.isclass(v) and issubclass(v, Exception)}
    assert [name for name in sorted(names) if not re.search(rf"`{name}[`(]", page)] == []


def test_every_link_leads_somewhere_and_every_page_is_listed():
    linked = set()
    for page in (*ROOT.glob("*.md"), *DOCS.glob("*.md")):
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = (page.parent / path).resolve() if path else page
            assert target.exists(), f"{page.name}: {path}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
                slugs = [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings]
                assert anchor in slugs, f"{page.name}: {path}#{anchor}"
            if page.name == "README.md":
                linked.add(target)
    assert {page.resolve() for page in DOCS.glob("*.md")} <= linked


def diagrams():
    text = ""
    for name in ("APPLICATION", "TASK", "ALLOCATION", "NODE", "QUEUE", "PARTITION"):
        machine, moves = getattr(machines, name), {}
        for state, row in machine.table.items():
            for trigger, target in row.items():
                if target in machine.states:
                    moves.setdefault((state, target), []).append(trigger)
        text += f"\n### {name.title()}\n\n```mermaid\nstateDiagram-v2\n"
        text += f"    [*] --> {machine.states[0]}\n"
        text += "".join(f"    {a} --> {b}: {', '.join(by)}\n" for (a, b), by in moves.items())
        text += "```\n"
    return text


def test_the_diagrams_are_those_of_the_tables():
    assert (DOCS / "architecture.md").read_text().partition(DIAGRAMS)[2] == diagrams()


if __name__ == "__main__":
    page = DOCS / "architecture.md"
    page.write_text(page.read_text().partition(DIAGRAMS)[0] + DIAGRAMS + diagrams())
