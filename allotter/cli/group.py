"""The subcommands as a click group."""

from collections.abc import Callable, Iterable
from importlib import import_module
from typing import Any

import click

from allotter.cli.failures import reported


class _ReportingGroup(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        with reported():
            return super().invoke(ctx)


class _SelfParsing(click.Command):
    """A plain function of the arguments, which reads its own options."""

    def __init__(self, function: Callable[[list[str]], object]) -> None:
        super().__init__(function.__name__, callback=function, help=function.__doc__)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.params["arguments"] = args
        return []


def group_of(names: Iterable[str]) -> click.Group:
    @click.group(cls=_ReportingGroup, context_settings={"help_option_names": ["-h", "--help"]})
    @click.version_option(package_name="allotter")
    def allotter() -> None:
        """A durable resource scheduler with Apache YuniKorn's policies."""

    for name in names:
        found = getattr(import_module(f"allotter.cli.{name}"), name)
        allotter.add_command(found if isinstance(found, click.Command) else _SelfParsing(found))
    return allotter
