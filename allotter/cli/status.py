"""`allotter status`: the state that a log holds."""

import click

from allotter.cli.awaiting import awaiting
from allotter.cli.options import socket_option


@click.command()
@click.argument("log", required=False)
@socket_option
@click.option(
    "--at", metavar="TIME|SEQUENCE", help="As it was then: a date, 2h (ago), +2h or 1500."
)
@click.option("--json", "as_json", is_flag=True, help="Print what a scenario's expect observes.")
@click.option("--all", "every_row", is_flag=True, help="Do not cut long tables short.")
@awaiting
async def status(
    log: str | None, socket: str | None, at: str | None, as_json: bool, every_row: bool
) -> None:
    """Show the queues, nodes and applications in LOG, or else in the daemon."""
    from allotter.cli.moments import as_of
    from allotter.cli.source import open_source
    from allotter.cli.terminal import say_json

    async with open_source(log, socket) as source:
        reader = source if at is None else await as_of(source, at)
        if as_json:
            say_json({**await reader.observe(), "refused": []})
        else:
            from allotter.cli.status_tables import print_status

            await print_status(reader, every_row)
