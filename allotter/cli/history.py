"""`allotter history`: the story of one application, task, node or queue."""

from typing import Any

import click

from allotter.cli.awaiting import awaiting
from allotter.cli.options import after_optional_log, socket_option


@click.command()
@click.argument("names", nargs=-1, required=True, metavar="[LOG] ID")
@socket_option
@click.option(
    "--kind", type=click.Choice(["app", "task", "node", "queue"]), help="What ID is, if in doubt."
)
@click.option("--no-tasks", is_flag=True, help="Of an application: leave out its tasks' events.")
@click.option("--latest", is_flag=True, help="Show the last events, not the first.")
@click.option(
    "--after",
    type=click.IntRange(0, 2**62),
    default=0,
    metavar="N",
    help="Later than this sequence number.",
)
@click.option(
    "--limit",
    type=click.IntRange(1, 10_000),
    default=50,
    metavar="N",
    help="At most this many events. Default: 50.",
)
@click.option("--all", "every_page", is_flag=True, help="Do not stop at the limit.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@awaiting
async def history(names: tuple[str, ...], socket: str | None, **options: Any) -> None:
    """Tell what happened to an application, APP/TASK, node or queue, and why."""
    from allotter.cli.history_runs import tell

    log, id = after_optional_log(names, "ID")
    await tell(log, socket, id, **options)
