"""`allotter serve`: an engine, this machine as its node, and a socket."""

import asyncio
import os
import resource
import signal
import socket
from collections.abc import Callable, Sequence
from contextlib import AbstractAsyncContextManager, AsyncExitStack
from dataclasses import dataclass, field

import anyio.to_thread

import allotter
from allotter import places
from allotter.jobs import LOCAL_NODE, machine
from allotter.logs import logger
from allotter.resources import format_amounts, parse_quantities

_LETTER = "[a-zA-Z0-9_:#/@-]"
_FIT_FOR_A_QUEUE = "|".join(
    rf"^{_LETTER}{{1,{longest}}}(\.{_LETTER}{{1,{longest}}}){{{dots}}}$"
    for dots, longest in enumerate((64, 29, 18, 12))
)
"""A queue's name has at most 64 characters, and each dot becomes five. Others would be rejected."""
SHARED_QUEUES = {
    "partitions": [
        {
            "placementrules": [
                {"name": "user", "create": True, "filter": {"users": [_FIT_FOR_A_QUEUE]}},
                {"name": "fixed", "value": "default", "create": True},
            ],
            "queues": [
                {
                    "name": "root",
                    "submitacl": "*",
                    "properties": {"allotter.sort.ties": "turns"},
                    "childtemplate": {"properties": {"priority.policy": "fence"}},
                }
            ],
        }
    ]
}
"""For a group that has given no configuration: a queue each, and no priority over others."""

Service = Callable[[allotter.Engine], AbstractAsyncContextManager[object]]
"""Something that runs beside the socket, for as long as the daemon does."""


@dataclass(frozen=True)
class NodeSettings:
    """What is left out is detected."""

    name: str | None = None
    capacity: dict[str, str] = field(default_factory=dict)
    gpu_ids: Sequence[str] | None = None


async def serve(
    log: str | None,
    config: str | None,
    socket: str | None,
    group: str | None,
    node: NodeSettings | None,
    services: Sequence[Service],
    once_ready: Callable[[], None],
) -> None:
    """Until SIGTERM or SIGINT, or until the engine fails. SIGHUP reloads."""
    if node is not None:
        parse_quantities(node.capacity)  # Before anything is created.
    if log is None:
        os.makedirs(places.state_folder(), 0o700, exist_ok=True)
        log = places.default_log()
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))  # Two for each job.
    news: asyncio.Queue[int | None] = asyncio.Queue()
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, news.put_nowait, number)
    async with AsyncExitStack() as stack:
        engine = await stack.enter_async_context(allotter.open(log, config=config, paused=True))
        await _offer(engine, node)
        if group is not None and (await engine.config()).builtin:
            await engine.reconfigure(SHARED_QUEUES)
        await engine.resume()
        for service in services:
            await stack.enter_async_context(service(engine))
        path = await stack.enter_async_context(allotter.listen(engine, socket, group=group))
        logger.info("Listening at {}, with the log {}", path, log)
        once_ready()
        failure = asyncio.create_task(engine.wait_stopped())
        failure.add_done_callback(lambda _: news.put_nowait(None))
        while await news.get() == signal.SIGHUP:
            await _reload(engine, config, node)
        if engine.stopped:
            raise allotter.Stopped(engine.stopped)


async def _reload(engine: allotter.Engine, config: str | None, node: NodeSettings | None) -> None:
    try:
        await _offer(engine, node)
        if config is None:
            logger.info("There is no --config file to reload")
        else:
            changed = await engine.reconfigure(config)
            logger.info("Reloaded {}: {}", config, "in force" if changed else "no change")
    except allotter.Error as error:
        logger.error("The configuration stays as it was: {}", error)


async def _offer(engine: allotter.Engine, settings: NodeSettings | None) -> None:
    """The node is found by its label, so that a new host name cannot double the machine."""
    if settings is None:
        return
    capacity, devices = await anyio.to_thread.run_sync(_measure, settings)
    nodes, name = await engine.nodes(), settings.name or socket.gethostname()
    known = [node for node in nodes if LOCAL_NODE.items() <= node.labels.items()]
    known += (node for node in nodes if node.id == name)
    id = known[0].id if known else name
    if known:
        await engine.update_node(id, labels=known[0].labels | LOCAL_NODE)
        await engine.resize_node(id, capacity, devices=devices)
        if settings.name not in (None, id):
            logger.warning("This machine keeps the name {!r}, which the log has for it", id)
    else:
        await engine.add_node(id, capacity, devices=devices, labels=LOCAL_NODE)
    logger.info("Node {} offers {}", id, format_amounts((await engine.node(id)).capacity))


def _measure(settings: NodeSettings) -> tuple[dict[str, int | str], dict[str, Sequence[str]]]:
    capacity: dict[str, int | str] = {
        "vcore": f"{machine.millicores()}m",
        "memory": machine.memory(),
    }
    ids = settings.gpu_ids
    if ids is None:
        ids = machine.first(settings.capacity.get("gpu"), machine.gpus())
    return {**capacity, **settings.capacity}, {"gpu": ids} if ids else {}
