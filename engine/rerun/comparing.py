"""Re-runs a log with something changed, in memory, and holds the two runs together."""

from collections import Counter
from collections.abc import Sequence

import anyio.to_thread
from msgspec import structs

from allotter.config import Config, load_config
from allotter.engine import commands, queries
from allotter.engine.core import Core
from allotter.engine.handlers.past import runs_of_events
from allotter.engine.handlers.queues import Configure
from allotter.engine.journal import Sliced
from allotter.engine.offstage import drive
from allotter.engine.pacing import paced
from allotter.engine.rerun.player import Player
from allotter.engine.rerun.recording import Recording
from allotter.engine.rerun.script import RUN_TIME_TAG, Job, Required, Script
from allotter.errors import Refused, Unknown
from allotter.events.reader import LogReader
from allotter.projections.comparison import Comparison, Starts
from allotter.projections.state import State
from allotter.projections.usage import UsageProjection

_TALLIED_AT_ONCE = 1_024


async def compare(log: LogReader, query: queries.WhatIf) -> Comparison:
    config = None
    if query.config is not None:
        config = await anyio.to_thread.run_sync(load_config, query.config)
    recording = Recording()
    before, after = UsageProjection(points=query.points), UsageProjection(points=query.points)
    last = 0
    async for events in runs_of_events(log):
        recording.take(events)
        before.take_all(events)
        last = events[-1].at
    script = await paced(recording.to_script(await log.clock_kind() == "virtual"))
    recorded = await paced(before.wind_up(last))

    core = Core(State(), virtual=True, instant_stops=True)
    core.is_rehearsal = True
    player = Player(core, script, after.take_all)
    await paced(change(script, config, query.add_nodes, set(query.remove_nodes)))
    await drive(core, log, player.play())
    starts, unknown, used = await paced(_tally(script.jobs))
    await paced(player.free_memory())
    return Comparison(
        recorded,
        await paced(after.wind_up(last)),
        starts,
        unknown,
        len(player.rejections),
        next(iter(player.rejections), None),
        sum(node.id not in used for node in query.add_nodes),
    )


def change(
    script: Script, config: Config | None, added: Sequence[commands.AddNode], removed: set[str]
) -> Sliced[None]:
    """Each change holds from the start. A node that is removed never joins."""
    # The log may end before a pass, which is worth making only if it has something new to see.
    script.ends_with_pass = bool(config or added or removed)
    if not script.ends_with_pass:
        return
    partitions = config and {partition.name for partition in config.partitions}
    nodes, has_begun = set(), False
    added = yield from _with_markings(script, added)
    replacing = {node.id: node for node in added if node.id in removed}

    def housed(node: commands.AddNode) -> commands.AddNode:
        """In the default partition, if the new configuration lacks its own."""
        is_lost = partitions and node.partition not in partitions
        return structs.replace(node, partition=None) if is_lost else node

    for moment in script.moments:
        steps: list[object] = []
        for step in moment.steps:
            if type(step) is commands.AddNode:
                if step.id not in removed:
                    steps.append(housed(step))
                elif step.id in replacing and step.id in nodes:  # It had left, and is back.
                    steps.append(housed(replacing[step.id]))
                nodes.add(step.id)
            elif type(step) is commands.ResizeNode and step.id in removed:
                continue
            elif type(step) is not Configure:
                steps.append(step)
            elif not has_begun:
                has_begun = True
                steps += map(Required, (Configure(config) if config else step, *map(housed, added)))
            elif config is None:
                steps.append(step)
        moment.steps = steps
        yield True
    if unknown := removed - nodes:
        raise Unknown(f"remove_nodes: the log has no node {min(unknown)!r}")
    if taken := (nodes - removed) & {node.id for node in added}:
        raise Refused(f"add_nodes: the log has a node {min(taken)!r}; remove it to replace it")


def _with_markings(
    script: Script, added: Sequence[commands.AddNode]
) -> Sliced[list[commands.AddNode]]:
    """A node that replaces a recorded one has its labels and taints, since tasks select by them."""
    replacing = {node.id: node for node in added}
    for moment in reversed(script.moments) if added else ():
        for old in moment.steps:
            if type(old) is commands.AddNode and (new := replacing.get(old.id)):
                labels = {**(old.labels or {}), **(new.labels or {})}
                replacing[old.id] = structs.replace(
                    new,
                    labels=labels,
                    taints=new.taints or old.taints,
                    partition=new.partition or old.partition,
                )
        yield True
    return list(replacing.values())


def _tally(jobs: list[Job]) -> Sliced[tuple[Starts, int, set[str | None]]]:
    """With the number of assumed run times, and the nodes that the re-run used."""
    counts, unknown, used = Counter[str](), 0, set[str | None]()
    for first in range(0, len(jobs), _TALLIED_AT_ONCE):
        some = jobs[first : first + _TALLIED_AT_ONCE]
        counts.update(map(_outcome, some))
        used.update(job.first_node for job in some)
        guessed = (job for job in some if not job.is_owed and job.first_start is not None)
        unknown += sum(RUN_TIME_TAG not in (job.tags or ()) for job in guessed)
        yield True
    return Starts(**counts), unknown, used


def _outcome(job: Job) -> str:
    if not job.recorded_starts:
        return "neither" if job.first_start is None else "only_rerun"
    if job.first_start is None:
        return "only_recorded"
    if job.first_start == job.recorded_starts[0]:
        return "same" if job.first_node == job.recorded_node else "other_node"
    return "earlier" if job.first_start < job.recorded_starts[0] else "later"
