"""`allotter whatif`: the recorded work again, with something changed."""

from typing import Any

import click

from allotter.cli.awaiting import awaiting
from allotter.cli.options import nodes_option, socket_option


@click.command()
@click.argument("file", required=False, metavar="[LOG|TRACE]")
@socket_option
@click.option("--config", metavar="FILE", help="Use this queues.yaml throughout.")
@click.option(
    "--add-node", "added", multiple=True, metavar="NODES", help="ID:vcore=8,count=2, or a CSV file."
)
@click.option(
    "--remove-node", "removed", multiple=True, metavar="ID", help="As if it never joined."
)
@nodes_option
@click.option("--base-config", metavar="FILE", help="For a trace: the queues.yaml to compare with.")
@click.option("--report", metavar="FILE.html", help="Also write one page with charts.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON, in base units.")
@awaiting
async def whatif(**options: Any) -> None:
    """Re-run a log, a trace or the daemon's history with a change, and compare."""
    from allotter.cli.process import log_to_stderr
    from allotter.cli.whatif_runs import compare

    report = options["report"]
    if report is not None and not report.lower().endswith((".html", ".htm")):
        raise click.BadParameter("the name must end in .html", param_hint="--report")
    log_to_stderr()
    await compare(**options)
