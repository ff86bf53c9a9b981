"""Puts the parts together, and runs them until cancelled or until the lease is lost."""

from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, AsyncExitStack
from typing import Any

import anyio
from anyio.abc import TaskGroup

import allotter
from allotter.config import load_config
from allotter.kubernetes import recovery
from allotter.kubernetes.binding import Binder
from allotter.kubernetes.client import ApiError, ApiServer, connect
from allotter.kubernetes.cluster import Cluster, Store
from allotter.kubernetes.decisions import Decisions
from allotter.kubernetes.leadership import Leadership
from allotter.kubernetes.mirror import Mirror
from allotter.kubernetes.pod_events import PodEvents
from allotter.kubernetes.queue_file import QueueFile
from allotter.kubernetes.reports import Reports
from allotter.kubernetes.roster import Roster
from allotter.kubernetes.settings import Settings
from allotter.kubernetes.watching import Watch
from allotter.kubernetes.writer import Writer
from allotter.logs import logger


async def schedule(
    settings: Settings,
    serving: Callable[[allotter.Engine], AbstractAsyncContextManager[str | None]],
) -> None:
    """`serving` shows the engine over HTTP, if that was asked for."""
    config = None if settings.config is None else load_config(settings.config)
    async with AsyncExitStack() as stack:
        server = await stack.enter_async_context(connect(settings.kubeconfig))
        engine = await stack.enter_async_context(allotter.open(settings.log, paused=True))
        await recovery.require_only_pods(engine, settings.log)
        await stack.enter_async_context(serving(engine))
        leadership = Leadership(server, settings)
        try:
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(server.refresh_credentials)
                await leadership.acquire()
                stack.push_async_callback(leadership.release)
                tasks.start_soon(leadership.keep)
                await _lead(
                    engine, server, leadership, QueueFile(engine, settings, config), settings, tasks
                )
        except* allotter.Error as errors:
            raise _first(errors) from None


async def _lead(
    engine: allotter.Engine,
    server: ApiServer,
    leadership: Leadership,
    queue_file: QueueFile,
    settings: Settings,
    tasks: TaskGroup,
) -> None:
    cluster = Cluster()
    writer = Writer(server, leadership, settings.scheduler_name)
    roster = Roster(cluster)
    pod_events = PodEvents(roster, writer)
    reports = Reports(engine, roster, writer, pod_events)
    mirror = Mirror(engine, cluster, roster, reports, settings)
    binder = Binder(
        engine, server, leadership, writer, cluster, roster, mirror.translator, pod_events
    )
    decisions = Decisions(engine, roster, binder, writer, reports, pod_events, tasks)

    # Pods come first, so that every node, namespace and claim that they name is known.
    stores: list[Store[Any]] = [*cluster.stores, *queue_file.stores]
    for store in stores:
        watch = Watch(server, store)
        try:
            await watch.list()
        except ApiError as error:
            raise allotter.Error(f"{store.url} cannot be listed: {error}") from None
        tasks.start_soon(watch.follow)
    await queue_file.load()
    stopping = await recovery.recover(engine, cluster, roster, mirror)
    tasks.start_soon(decisions.follow, (await engine.position()).sequence)
    for entry in stopping:
        decisions.stop(entry)
    await engine.resume()
    logger.info(
        "Scheduling the pods of {!r}; nodes: {:,}, live pods: {:,}",
        settings.scheduler_name,
        len(cluster.nodes.objects),
        len(cluster.pods.objects),
    )
    tasks.start_soon(pod_events.run)
    tasks.start_soon(reports.run)
    tasks.start_soon(queue_file.follow, mirror.retry_refused)
    await mirror.run()


def _first(error: BaseException) -> BaseException:
    return _first(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error
