"""`allotter simulate`: play a scenario on a virtual clock."""

import os
import sys
from contextlib import ExitStack

import click

from allotter.cli.options import is_trace, nodes_option


@click.command()
@click.argument("file")
@click.option("--json", "as_json", is_flag=True, help="Print each expect, or a trace's usage.")
@click.option("--log", metavar="PATH", help="Keep the log here. An existing one is continued.")
@nodes_option
@click.option("--config", metavar="FILE", help="For a trace: the queues.yaml to use.")
def simulate(
    file: str, as_json: bool, log: str | None, nodes: tuple[str, ...], config: str | None
) -> None:
    """Play a scenario or a trace on a virtual clock. Exits with 1 if an expect fails."""
    import asyncio

    from allotter.cli.process import calm_collector, log_to_stderr

    calm_collector()
    log_to_stderr()
    if is_trace(file, nodes):
        from allotter.cli.trace_runs import simulate_trace

        asyncio.run(simulate_trace(file, nodes, config, log, as_json))
        return
    if config is not None:
        raise click.UsageError("--config is for a trace; a scenario names its own.")

    from allotter.cli.progress import progress_bar
    from allotter.cli.simulation_report import Report
    from allotter.cli.terminal import complain
    from allotter.simulate import load_scenario, play

    scenario = load_scenario(file)
    report = Report(scenario, as_json)
    continues = log is not None and os.path.exists(log)
    with ExitStack() as stack:
        if log is None:
            from tempfile import TemporaryDirectory

            log = stack.enter_context(TemporaryDirectory(prefix="allotter-")) + "/log.db"
        prints_over_bar = as_json and sys.stdout.isatty()
        bar = progress_bar("Steps", len(scenario.steps), hidden=prints_over_bar)
        progress = stack.enter_context(bar)
        asyncio.run(play(scenario, log, report.take, progress))
    if continues and (report.failed or report.refused):
        complain(f"warning: {log} existed, and was continued; name a new log to start over")
    report.summarise()
    if report.failed:
        sys.stdout.flush()
        sys.exit(1)
