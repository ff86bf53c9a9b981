"""`allotter backup`: a checked copy of a log."""

import click

from allotter.cli.awaiting import awaiting


@click.command()
@click.argument("log")
@click.argument("destination", metavar="DEST")
@awaiting
async def backup(log: str, destination: str) -> None:
    """Copy a log and its archive to one new file, even while an engine runs."""
    import allotter
    from allotter.cli.progress import progress_of_events
    from allotter.cli.terminal import counted, say

    with progress_of_events("Copying") as progress:
        events = await allotter.backup(log, destination, progress=progress)
    say(f"{counted(events, 'event')} copied to {destination}")
