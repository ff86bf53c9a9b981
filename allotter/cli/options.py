"""Options that several commands share."""

from collections.abc import Sequence

import click

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
socket_option = click.option(
    "--socket", metavar="PATH", help="The daemon's socket. Default: $ALLOTTER_SOCKET, or your own."
)
nodes_option = click.option(
    "--nodes",
    multiple=True,
    metavar="NODES",
    help="For a trace: ID:vcore=8,count=2, or a CSV file.",
)


def is_trace(file: str, nodes: Sequence[str]) -> bool:
    return bool(nodes) or file.lower().endswith((".csv", ".tsv", ".txt", ".sacct"))


def after_optional_log(arguments: Sequence[str], name: str) -> tuple[str | None, str]:
    """Reads `[LOG] NAME`, which click cannot: it fills arguments from the left."""
    if len(arguments) not in (1, 2):
        raise click.UsageError(f"Expected {name}, or LOG and {name}.")
    return arguments[0] if len(arguments) == 2 else None, arguments[-1]
