"""`allotter compact`: moves a log's old events to its archive."""

import click

from allotter.cli.awaiting import awaiting


@click.command()
@click.argument("log")
@click.option("--before", required=True, metavar="TIME", help="A date, 30d (ago), or now.")
@awaiting
async def compact(log: str, before: str) -> None:
    """Move old events to a compressed archive. The log's engine must be stopped."""
    import allotter
    from allotter.cli.moments import parse_time
    from allotter.cli.progress import progress_of_events
    from allotter.cli.terminal import counted, say

    async with allotter.read(log) as reader:
        time = await parse_time(reader, "--before", before)
    with progress_of_events("Archiving") as progress:
        moved = await allotter.compact(log, before=time, progress=progress)
    say(f"{counted(moved, 'event')} moved to the archive")
