"""Opens a log and runs an engine on it."""

import asyncio
import os
import warnings
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager
from functools import partial
from pathlib import Path

from allotter.api.bookmarks import LogBookmarks
from allotter.api.engine import Engine
from allotter.api.ownership import owned
from allotter.api.streams import stream
from allotter.api.subscriptions import Subscriptions
from allotter.config import ConfigSource, load_config
from allotter.config.model import BUILTIN, Config
from allotter.engine.clock import RealClock, VirtualClock
from allotter.engine.core import Core
from allotter.engine.dispatcher import Dispatcher
from allotter.engine.handlers.leases import RecoverLeases
from allotter.engine.handlers.queues import Configure
from allotter.engine.recovery import catch_up, restore
from allotter.errors import Error, LogError, Refused
from allotter.events.database import as_path
from allotter.events.reader import LogReader
from allotter.events.writer import open_writer
from allotter.logs import logger


def open(
    path: str | os.PathLike[str],
    *,
    config: ConfigSource | None = None,
    clock: VirtualClock | RealClock | None = None,
    instant_stops: bool = False,
    paused: bool = False,
) -> AbstractAsyncContextManager[Engine]:
    """Create the log at `path`, or recover from it, and run an engine until the block ends.

    `config` is a queues.yaml file or document; without it, the log keeps the one that it has.
    With `instant_stops`, a task that is asked to stop ends at once, as suits a simulation.
    A `paused` engine takes calls, but schedules nothing and times nothing out until `resume`.
    """
    if not isinstance(clock, VirtualClock | RealClock | None):
        raise Refused(f"clock: expected allotter.VirtualClock() or None, not {type(clock)}")
    real = None if isinstance(clock, VirtualClock) else clock or RealClock()
    return owned(_run(as_path(path), config, real, instant_stops, paused))


@asynccontextmanager
async def _run(
    path: Path,
    source: ConfigSource | None,
    clock: RealClock | None,
    instant_stops: bool,
    paused: bool,
) -> AsyncIterator[Engine]:
    config = None if source is None else load_config(source)
    async with AsyncExitStack() as stack:
        try:
            writer = await stack.enter_async_context(
                open_writer(path, "real" if clock else "virtual")
            )
            state = await restore(writer)
            snapshot_at = state.sequence
            await catch_up(state, writer)
            core = Core(state, virtual=clock is None, instant_stops=instant_stops)
            dispatcher = Dispatcher(core, writer, clock, snapshot_at)
            dispatcher.paused = paused
            await _first_turn(dispatcher, config)
            reader = await LogReader.open(path)
        except LogError as error:
            logger.error("The log could not be opened: {}", error)
            raise
        stack.push_async_callback(reader.close)
        if clock is not None:
            reader.present = clock.now
        subscriptions = Subscriptions(partial(stream, dispatcher, reader), LogBookmarks(dispatcher))
        running = asyncio.create_task(_dispatch(dispatcher))
        try:
            yield Engine(dispatcher, reader, subscriptions)
        finally:
            await subscriptions.close()
            dispatcher.close()
            await running


async def _first_turn(dispatcher: Dispatcher, config: Config | None) -> None:
    """Everything has come back under the stored configuration. A changed one is then a reload."""
    core = dispatcher.core
    is_new = not core.state.partitions
    if config is None and is_new:
        config = BUILTIN
    reload = [] if config is None else [Configure(config, "open")]
    for result in await dispatcher.turn([RecoverLeases(), *reload]):
        if isinstance(result, Error):
            if is_new:
                raise result
            logger.error("The stored configuration stays in force: {}", result)
            warnings.warn(f"the stored configuration stays in force: {result}", stacklevel=1)
    for partition in core.state.partitions.values():
        core.scheduler(partition)


async def _dispatch(dispatcher: Dispatcher) -> None:
    try:
        await dispatcher.run()
    except Exception as error:  # Every call now says why.
        is_bug = not isinstance(error, Error)
        logger.opt(exception=is_bug).error("{}", dispatcher.stopped)
