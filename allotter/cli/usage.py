"""`allotter usage`: resource-hours, waits and preemptions."""

from typing import Literal

import click

from allotter.cli.awaiting import awaiting
from allotter.cli.options import socket_option


@click.command()
@click.argument("log", required=False)
@socket_option
@click.option("--by", type=click.Choice(["queue", "user", "app"]), default="queue")
@click.option("--since", metavar="TIME", help="A date, 2h (ago) or +2h (from the start).")
@click.option("--until", metavar="TIME", help="Default: now, or the last event of a LOG.")
@click.option("--csv", "as_csv", is_flag=True, help="Print CSV.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON, in base units.")
@awaiting
async def usage(
    log: str | None,
    socket: str | None,
    by: Literal["queue", "user", "app"],
    since: str | None,
    until: str | None,
    as_csv: bool,
    as_json: bool,
) -> None:
    """Show resource-hours, waits and preemptions in LOG, or else in the daemon."""
    from allotter.cli.moments import parse_time
    from allotter.cli.source import open_source
    from allotter.cli.terminal import say_json
    from allotter.cli.usage_tables import print_usage, print_usage_csv

    if as_csv and as_json:
        raise click.UsageError("Give --csv or --json, not both.")
    async with open_source(log, socket) as source:
        found = await source.usage(
            by,
            since=None if since is None else await parse_time(source, "--since", since),
            until=None if until is None else await parse_time(source, "--until", until),
        )
    (say_json if as_json else print_usage_csv if as_csv else print_usage)(found)
