"""Runs `allotter whatif`, and words its result."""

from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager
from pathlib import Path

from msgspec import structs

from allotter import Queries
from allotter.cli.comparison_text import columns, findings, rows
from allotter.cli.options import is_trace
from allotter.cli.source import open_source
from allotter.cli.terminal import displayable, say, say_json
from allotter.cli.trace_runs import played_trace
from allotter.config import load_config
from allotter.errors import Refused
from allotter.traces import load_nodes

_CHART_POINTS = 400


async def compare(
    file: str | None,
    socket: str | None,
    config: str | None,
    added: Sequence[str],
    removed: Sequence[str],
    nodes: Sequence[str],
    base_config: str | None,
    report: str | None,
    as_json: bool,
) -> None:
    changed, new_nodes = config and load_config(config), load_nodes(added)
    if report is not None and not Path(report).parent.is_dir():
        raise Refused(f"--report: there is no folder {Path(report).parent}")
    opened: AbstractAsyncContextManager[Queries]
    if file is not None and is_trace(file, nodes):
        opened = played_trace(file, nodes, base_config)
    elif nodes or base_config:
        raise Refused("--nodes and --base-config are for a trace; a log has its own")
    else:
        opened = open_source(file, socket)
    async with opened as source:
        compared = await source.whatif(
            changed or None,
            add_nodes=new_nodes,
            remove_nodes=removed,
            points=_CHART_POINTS if report else 0,
        )
    if as_json:
        say_json({**structs.asdict(compared), "is_identical": compared.is_identical})
    else:
        from allotter.cli.tables import print_table

        print_table(list(map(displayable, columns(compared))), rows(compared))
        say("")
        for line in findings(compared):
            say(line)
    if report is not None:
        from allotter.cli.comparison_page import comparison_page

        changes = [f"configuration {config}"] if config else []
        changes += [*(f"added {text}" for text in added), *(f"removed {id}" for id in removed)]
        page = comparison_page(compared, file or "the daemon's log", changes)
        Path(report).write_text(page, encoding="utf-8")
