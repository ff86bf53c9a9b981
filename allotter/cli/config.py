"""`allotter config`: check a queues.yaml, plan a reload, or print its schema."""

from typing import TYPE_CHECKING

import click

from allotter.cli.options import after_optional_log, socket_option

if TYPE_CHECKING:
    from allotter import Plan
    from allotter.config import Config


@click.group()
def config() -> None:
    """Work with queue configuration files."""


@config.command()
@click.argument("file")
def check(file: str) -> None:
    """List every error and warning in FILE. Exits with 1 if there is an error."""
    from allotter.cli.terminal import counted, say

    partitions = _checked(file).partitions
    queues = sum(len(partition.queues) for partition in partitions)
    counts = f"{counted(queues, 'queue')} in {counted(len(partitions), 'partition')}"
    say(f"{file}: valid, {counts}")


@config.command()
@click.argument("arguments", nargs=-1, metavar="[LOG] FILE")
@socket_option
@click.option("--json", "as_json", is_flag=True, help="Print the plan's fields.")
@click.option("--all", "every_row", is_flag=True, help="Do not cut long lists short.")
def plan(arguments: tuple[str, ...], socket: str | None, as_json: bool, every_row: bool) -> None:
    """Show what reloading FILE would do now, and change nothing. Without LOG, ask the daemon."""
    import asyncio

    from allotter.cli.plan_lines import plan_lines
    from allotter.cli.process import calm_collector
    from allotter.cli.terminal import say, say_json

    log, file = after_optional_log(arguments, "FILE")
    calm_collector()
    found = asyncio.run(_plan(log, socket, _checked(file)))
    if as_json:
        say_json(found)
    else:
        for line in plan_lines(found, every_row):
            say(line)


@config.command()
def schema() -> None:
    """Print a JSON Schema of queues.yaml, for editors."""
    import json

    from allotter.config import json_schema

    click.echo(json.dumps(json_schema(), indent=2))


def _checked(file: str) -> "Config":
    from allotter.config import check_config

    checked = check_config(file)
    for line in checked.errors:
        click.echo(line, err=True)
    for line in checked.warnings:
        click.echo(f"warning: {line}", err=True)
    if checked.config is None:
        raise SystemExit(1)
    return checked.config


async def _plan(log: str | None, socket: str | None, new: "Config") -> "Plan":
    from allotter.cli.source import open_source

    async with open_source(log, socket) as source:
        return await source.plan(new)
