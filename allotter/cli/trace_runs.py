"""Plays a trace for `simulate` and `whatif`."""

import os
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from tempfile import TemporaryDirectory

import allotter
from allotter.cli.terminal import complain, counted, say_json
from allotter.config import load_config
from allotter.errors import Refused
from allotter.logs import logger
from allotter.traces import load_nodes, load_trace
from allotter.wording import shown


@asynccontextmanager
async def played_trace(
    file: str, nodes: Sequence[str], config: str | None, log: str | None = None
) -> AsyncIterator[allotter.Engine]:
    """An engine that has played the trace. Without `log`, on a temporary one."""
    trace, cluster = load_trace(file), load_nodes(nodes)
    loaded = None if config is None else load_config(config)
    continues = bool(log and os.path.exists(log))
    if not cluster and not continues:
        raise Refused(f"{file}: a trace needs nodes, such as --nodes box:vcore=64,memory=256Gi")
    for note in trace.notes:
        complain(f"warning: {note}")
    logger.disable("allotter.engine.handlers")  # Rejections are summed up below.
    with TemporaryDirectory(prefix="allotter-") as folder:
        path, clock = log or f"{folder}/log.db", allotter.VirtualClock()
        async with allotter.open(path, config=loaded, clock=clock, instant_stops=True) as engine:
            if continues:
                complain(f"warning: {log} is continued, so the figures include its earlier work")
            await engine.execute(cluster)
            outcome = await engine.run_trace(trace.jobs)
            if outcome.rejected:
                rejected = counted(outcome.rejected, "job")
                complain(f"warning: {rejected} rejected; the first: {outcome.first_rejection}")
            if outcome.never_started:
                tasks = counted(outcome.never_started, "task")
                complain(f"warning: {tasks} never started{await _first_cause(engine)}")
            yield engine


async def _first_cause(engine: allotter.Engine) -> str:
    """Empty if none waits any more, as after a gang has failed."""
    for task in await engine.tasks(status="pending", limit=1):
        found = await engine.why(task.app, task.id, brief=True)
        return f"; the first, of {shown(task.app)}: {found.summary}"
    return ""


async def simulate_trace(
    file: str, nodes: Sequence[str], config: str | None, log: str | None, as_json: bool
) -> None:
    from allotter.cli.usage_tables import print_usage

    async with played_trace(file, nodes, config, log) as engine:
        (say_json if as_json else print_usage)(await engine.usage())
