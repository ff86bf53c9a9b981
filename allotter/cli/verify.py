"""`allotter verify`: whether a log is sound."""

import click

from allotter.cli.awaiting import awaiting


@click.command()
@click.argument("log")
@awaiting
async def verify(log: str) -> None:
    """Check a log's checksums, gaps, invariants, index and snapshots."""
    import allotter
    from allotter.cli.progress import progress_of_events
    from allotter.cli.terminal import counted, say

    with progress_of_events("Verifying") as progress:
        found = await allotter.verify(log, progress=progress)
    archived = f" ({found.archived:,} in the archive)" if found.archived else ""
    events, snapshots = counted(found.events, "event"), counted(found.snapshots, "snapshot")
    say(f"{log} is sound: {events}{archived}, {snapshots}")
