"""`allotter serve`: the daemon."""

import click

from allotter.cli.http_options import Serving, http_options
from allotter.cli.options import socket_option
from allotter.cli.sizes import resources_from


@click.command()
@click.option("--log", metavar="PATH", help="Default: ~/.local/state/allotter/log.db.")
@click.option("--config", metavar="FILE", help="A queues.yaml. SIGHUP reads it again.")
@socket_option
@click.option("--group", metavar="NAME", help="Share the socket with this Unix group.")
@click.option("--cpu", metavar="N", help="Cores to offer. Default: all, within cgroup limits.")
@click.option("--memory", metavar="Q", help="Such as 200Gi. Default: all, within cgroup limits.")
@click.option("--gpu", metavar="N", help="Default: those that NVML finds.")
@click.option("--gpu-ids", metavar="ID,ID", help="Offer exactly these GPUs.")
@click.option("--resource", "others", multiple=True, metavar="NAME=Q", help="Any other resource.")
@click.option("--node", metavar="NAME", help="This machine's name. Default: its host name.")
@click.option("--no-node", is_flag=True, help="Do not add this machine as a node.")
@click.option("-d", "--detach", is_flag=True, help="Print its pid and return once it listens.")
@http_options
def serve(
    log: str | None,
    config: str | None,
    socket: str | None,
    group: str | None,
    cpu: str | None,
    memory: str | None,
    gpu: str | None,
    gpu_ids: str | None,
    others: tuple[str, ...],
    node: str | None,
    no_node: bool,
    detach: bool,
    http: Serving,
) -> None:
    """Share this machine among programs, jobs and people."""
    import asyncio

    from allotter.cli.process import calm_collector, log_to_stderr
    from allotter.jobs import daemon, detaching, files

    ids = None if gpu_ids is None else gpu_ids.replace(",", " ").split()
    machine = daemon.NodeSettings(node, resources_from(cpu, memory, gpu, others), ids)
    log_to_stderr("INFO")
    calm_collector(short_pauses=True)
    let_go = detaching.detach(files.open_daemon_output(), str) if detach else lambda: None
    offered = None if no_node else machine
    asyncio.run(daemon.serve(log, config, socket, group, offered, [http], let_go))
