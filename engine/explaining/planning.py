"""Runs a reload on a copy of the state, and compares what follows with a copy that has none."""

from collections.abc import Iterator

import anyio.to_thread
from msgspec import structs

from allotter import events
from allotter.config.model import Config
from allotter.engine import commands
from allotter.engine.core import Core
from allotter.engine.explaining.answers import Moment
from allotter.engine.explaining.changes import changes, standings
from allotter.engine.explaining.inquiry import chunks
from allotter.engine.explaining.obstacles import noun, owner
from allotter.engine.explaining.plans import Effect, OverQuota, Plan
from allotter.engine.explaining.rehearsal import Rehearsal, present, rehearsal
from allotter.engine.handlers.queues import Configure, configure
from allotter.engine.journal import Sliced
from allotter.engine.scheduling import quotas
from allotter.engine.scheduling.preempting.search import guarantors
from allotter.events.reader import LogReader
from allotter.projections.state import State
from allotter.projections.work import Task

Effects = dict[tuple[str, str], Effect]


async def plan(log: LogReader, config: Config, moment: Moment) -> Plan:
    moment = (await present(log, moment))._replace(instant_stops=True)
    async with rehearsal(log, moment) as copy:
        state = copy.core.state
        hopeless = await copy.drive(_too_large(state))
        if (reloaded := await anyio.to_thread.run_sync(_reload, copy.core, config)) is None:
            return Plan(differs=False)
        stranded = _only_in(await copy.drive(_too_large(state)), hopeless)
        horizon = reloaded.horizon
        starts, evictions = await _play(copy, horizon)
    async with rehearsal(log, moment) as copy:
        usual_starts, usual_evictions = await _play(copy, horizon)
    return structs.replace(
        reloaded,
        starts=_only_in(starts, usual_starts),
        evictions=_only_in(evictions, usual_evictions),
        held_back=_only_in(usual_starts, starts),
        spared=_only_in(usual_evictions, evictions),
        stranded=stranded,
    )


def _reload(core: Core, config: Config) -> Plan | None:
    """The part of the plan that shows before anything is scheduled."""
    state = core.state
    before, horizon = standings(state), _horizon(state)
    if not configure(core, Configure(config)):
        return None
    changed = tuple(changes(before, standings(state)))
    return Plan(True, max(horizon, _horizon(state)), changed, tuple(_over_quota(state)))


def _horizon(state: State) -> int:
    """By then, every eviction that the present work leads to has had its delay."""
    delays = [0]
    for partition in state.partitions.values():
        delays += (queue.policy.quota_preemption_delay for queue in partition.over_quota)
        if partition.config.preemption:
            leaves = (q for q in partition.queues.values() if q.apps and guarantors(q))
            delays += (leaf.policy.preemption_delay for leaf in leaves)
    return max(delays)


async def _play(copy: Rehearsal, horizon: int) -> tuple[Effects, Effects]:
    """The starts and the evictions."""
    core = copy.core
    start, places = core.now, await copy.drive(_places(core.state))
    await copy.build_schedulers()
    await copy.serve(commands.Advance(f"{horizon}ns"))
    return await copy.drive(_effects(core.events, start, places, core.state))


def _places(state: State) -> Sliced[dict[tuple[str, str], str]]:
    """The node of each running task, which a stop request does not name."""
    places: dict[tuple[str, str], str] = {}
    for node in state.nodes.values():
        places |= {(t.app.id, t.id): node.id for t in node.occupants if isinstance(t, Task)}
        yield True
    return places


def _effects(
    happened: list[events.Event], start: int, places: dict[tuple[str, str], str], state: State
) -> Sliced[tuple[Effects, Effects]]:
    starts: Effects = {}
    evictions: Effects = {}
    for event in happened:
        if isinstance(event, events.Allocated | events.StopRequested):
            key, app = (event.app, event.task), state.apps.get(event.app)
            if isinstance(event, events.Allocated):
                places[key] = event.node
            effect = Effect(
                *key, app.path if app else None, places.get(key), event.at - start, event.cause
            )
            (starts if isinstance(event, events.Allocated) else evictions).setdefault(key, effect)
        yield True
    return starts, evictions


def _only_in(these: Effects, those: Effects) -> tuple[Effect, ...]:
    """Those that happen only here, or sooner."""
    return tuple(e for key, e in these.items() if key not in those or e.after < those[key].after)


def _over_quota(state: State) -> Iterator[OverQuota]:
    kinds = state.kinds
    for name, partition in state.partitions.items():
        for queue in partition.queues.values():
            for ceiling in (queue, *queue.allowances.values()):
                # Root's maximum is the nodes' capacity, which no reload changes.
                over = 0 if ceiling is partition.root else quotas.excess(ceiling.load, kinds.guards)
                apps = max(ceiling.slots - ceiling.max_apps, 0) if ceiling.max_apps else 0
                if over or apps:
                    yield OverQuota(name, queue.path, ceiling.limit, kinds.unpack(over), apps)


def _too_large(state: State) -> Sliced[Effects]:
    found: Effects = {}
    waiting = (app for app in state.apps.values() if app.pending or app.gathering)
    for chunk in chunks(task for app in waiting for task in app.tasks.values()):
        for task in chunk:
            if task.status == "pending" and (ceiling := quotas.never_fits(task)):
                app = task.app
                if ceiling is not app.queue.partition.root:
                    cause = f"it is larger than the {noun(ceiling)} of {owner(ceiling)}"
                    found[app.id, task.id] = Effect(app.id, task.id, app.path, None, 0, cause)
        yield True
    return found
