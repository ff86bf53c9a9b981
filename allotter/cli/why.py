"""`allotter why`: why work waits, or why it has ended."""

import os

import click

from allotter.cli.awaiting import awaiting
from allotter.cli.options import after_optional_log, socket_option


@click.command()
@click.argument("arguments", nargs=-1, metavar="[LOG] APP[/TASK]")
@socket_option
@click.option("--json", "as_json", is_flag=True, help="Print the answer's fields.")
@awaiting
async def why(arguments: tuple[str, ...], socket: str | None, as_json: bool) -> None:
    """Say why an application or a task waits, or has ended. Without LOG, ask the daemon."""
    from allotter.cli.explanation_lines import explanation_lines
    from allotter.cli.source import open_source
    from allotter.cli.terminal import say, say_json

    log, name = after_optional_log(arguments, "APP[/TASK]")
    if log is None and name.endswith(".db") and os.path.isfile(name):
        raise click.UsageError("Expected APP[/TASK] after the log.")
    app, _, task = name.partition("/")
    async with open_source(log, socket) as source:
        found = await source.why(app, task or None)
    if as_json:
        say_json(found)
    else:
        for line in explanation_lines(found):
            say(line)
