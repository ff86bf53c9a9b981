"""`allotter kubernetes`: schedule a cluster's pods."""

import re
import signal
from collections.abc import Awaitable
from functools import partial
from typing import Any

import click

from allotter.cli.http_options import Serving, http_options

_NAME = re.compile(r"[a-z0-9]([-a-z0-9.]{0,61}[a-z0-9])?")


def _kubernetes_name(context: click.Context, option: click.Parameter, value: str) -> str:
    if not _NAME.fullmatch(value):
        raise click.BadParameter("expected 1 to 63 lower-case letters, digits, dots or dashes")
    return value


@click.command()
@click.option("--log", required=True, metavar="PATH", help="The log. It is created if need be.")
@click.option(
    "--kubeconfig",
    envvar="KUBECONFIG",
    metavar="FILE",
    help="How to reach the cluster. Default: $KUBECONFIG, or the pod's service account.",
)
@click.option("--config", metavar="FILE", help="A queue file, in place of the ConfigMap.")
@click.option(
    "--scheduler-name",
    default="allotter",
    show_default=True,
    metavar="NAME",
    callback=_kubernetes_name,
    help="Take the pods with this schedulerName. It also names the Lease and NAME-configs.",
)
@click.option(
    "--namespace",
    envvar="NAMESPACE",
    default="default",
    metavar="NAME",
    callback=_kubernetes_name,
    help="Where the Lease and the ConfigMap are. Default: $NAMESPACE, or default.",
)
@click.option(
    "--trust-user-annotation",
    is_flag=True,
    help="Take the user from yunikorn.apache.org/user.info, which a pod's creator can write.",
)
@click.option(
    "--lease-seconds",
    type=click.IntRange(2, 3600),
    default=15,
    show_default=True,
    help="How long a silent copy keeps the others waiting.",
)
@http_options
def kubernetes(http: Serving, **options: Any) -> None:
    """Schedule the pods of a Kubernetes cluster."""
    import asyncio

    from allotter.cli.process import calm_collector, log_to_stderr
    from allotter.errors import Error

    try:
        from allotter.kubernetes.service import schedule
    except ModuleNotFoundError as missing:
        raise Error(f"{missing}: install the extra, allotter[kubernetes]") from None
    from allotter.kubernetes.settings import Settings

    calm_collector(short_pauses=True)
    log_to_stderr("INFO")
    # Kubernetes is the truth, so a change over HTTP could only make the engine wrong.
    serving = partial(http, read_only=True)
    asyncio.run(_until_terminated(schedule(Settings(**options), serving)))


async def _until_terminated(work: Awaitable[None]) -> None:
    import asyncio

    running = asyncio.ensure_future(work)
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, running.cancel)
    await asyncio.wait([running])
    if not running.cancelled():
        running.result()
