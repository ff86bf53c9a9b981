"""`allotter events`: the history that a log holds."""

import sys
from typing import Any

import click

from allotter.cli.awaiting import awaiting
from allotter.cli.options import socket_option


@click.command()
@click.argument("log", required=False)
@socket_option
@click.option("--type", "types", multiple=True, metavar="TYPE", help="Such as task.ended, or task.")
@click.option("--app", metavar="ID", help="Of this application and its tasks.")
@click.option("--task", metavar="ID", help="Of tasks with this id, or of APP/ID.")
@click.option("--node", metavar="ID", help="Of this node and the tasks on it.")
@click.option("--queue", metavar="PATH", help="Of this queue, those below it, and their work.")
@click.option(
    "--after",
    type=click.IntRange(0, 2**62 - 1),
    default=0,
    metavar="N",
    help="Later than this sequence number.",
)
@click.option("-f", "--follow", is_flag=True, help="Go on to print new events as they are written.")
@click.option("--json", "as_json", is_flag=True, help="Print each event as one line of JSON.")
@awaiting
async def events(
    log: str | None, socket: str | None, follow: bool, as_json: bool, **filters: Any
) -> None:
    """Print the events in LOG, or else in the daemon, that pass every filter given."""
    from allotter.cli.event_filter import EventFilter
    from allotter.cli.event_lines import event_line
    from allotter.cli.source import open_source
    from allotter.cli.terminal import say, say_json

    wanted = EventFilter(**filters)
    async with open_source(log, socket) as source:
        async for record in wanted.read(source, follow):
            if as_json:
                say_json(record.as_dict())
            else:
                say(event_line(record))
            if follow:
                sys.stdout.flush()
