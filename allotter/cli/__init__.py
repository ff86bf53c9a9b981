"""The `allotter` command. Its modules import the engine and rich only once a command runs."""

import sys

from allotter.cli.failures import reported

SUBCOMMANDS = (
    "serve",
    "run",
    "ps",
    "logs",
    "wait",
    "cancel",
    "simulate",
    "status",
    "events",
    "why",
    "history",
    "usage",
    "whatif",
    "config",
    "verify",
    "backup",
    "compact",
    "kubernetes",
)
"""Each is `NAME` in the module `allotter.cli.NAME`, and all but `run` are click commands."""


def main() -> None:
    name = sys.argv[1] if sys.argv[1:] else None
    if name == "run":  # Every job pays for this start, and loading click would nearly double it.
        from allotter.cli.run import run

        with reported():
            run(sys.argv[2:])
    from allotter.cli.group import group_of

    group_of([name] if name in SUBCOMMANDS else SUBCOMMANDS)(prog_name="allotter")
