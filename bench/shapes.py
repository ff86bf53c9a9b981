"""Shapes of work that defeat caches, each at two sizes: the cost of a task should barely grow."""

from collections.abc import AsyncIterator, Callable
from random import Random
from typing import Any, NamedTuple

from bench.lab import Lab, require, timed
from bench.rows import Row
from bench.workloads import SETTLE, app, config, having, node, task

SMALL, LARGE = 10_000, 100_000
ENDING_SHARE = 50  # One task in so many ends in a turnover, so at least those must run.
TURNOVER_MS = 30_000  # Of virtual time, for all the turns together.


class Shape(NamedTuple):
    config: Any
    steps: list[Any]
    backlog: bool = False  # Then tasks also end, one at a time, and others take their room.


def nodes(count: int, **more: Any) -> list[Any]:
    return [node(f"n{i}", vcore=32, memory="128Gi", **more) for i in range(count)]


def any_size(rng: Random) -> dict[str, Any]:
    return {"vcore": f"{rng.randint(500, 4_000)}m", "memory": f"{rng.randint(1_000, 16_000)}Mi"}


def one_each(count: int, queues: list[str], size: Any, users: int = 1) -> list[Any]:
    steps = []
    for i in range(count):
        steps.append(app(f"a{i}", queues[i % len(queues)], f"u{i % users}"))
        steps.append(task(f"a{i}", "t", **size()))
    return steps


def different_sizes(n: int, rng: Random) -> Shape:
    """Every task a different size"""
    tasks = [task("a", f"t{i}", **any_size(rng)) for i in range(n)]
    leaf = {"name": "q", "properties": {"application.sort.policy": "fair"}}
    return Shape(config([leaf]), [*nodes(n // 10), app("a", "root.q"), *tasks])


def different_priorities(n: int, rng: Random) -> Shape:
    """Every task a different priority"""
    tasks = [having(task("a", f"t{i}", vcore=2), priority=rng.randrange(n)) for i in range(n)]
    return Shape(config([{"name": "q"}]), [*nodes(n // 10), app("a", "root.q"), *tasks])


def one_application(n: int, rng: Random) -> Shape:
    """One application with every task"""
    tasks = [task("a", f"t{i}", vcore=2, memory="4Gi") for i in range(n)]
    return Shape(config([{"name": "q"}]), [*nodes(n // 10), app("a", "root.q"), *tasks])


def many_applications(n: int, rng: Random) -> Shape:
    """An application for each task"""
    steps = one_each(n, ["root.q"], lambda: {"vcore": 2})
    return Shape(config([{"name": "q"}]), nodes(n // 10) + steps)


def deep_tree(n: int, rng: Random) -> Shape:
    """A tree 20 deep"""
    level: list[Any] = [{"name": "leaf"}]
    for _ in range(19):
        level = [{"name": "leaf"}, {"name": "d", "queues": level}]
    steps = [app(f"a{depth}", f"root{'.d' * depth}.leaf") for depth in range(20)]
    steps += [task(f"a{i % 20}", f"t{i}", vcore=2) for i in range(n)]
    return Shape(config(level), nodes(n // 10) + steps)


def many_types(n: int, rng: Random) -> Shape:
    """50 resource types"""
    kinds = [f"kind{k}" for k in range(48)]
    sizes = [{"vcore": 1, **dict.fromkeys(rng.sample(kinds, 10), 1)} for _ in range(100)]
    steps = [app(name, f"root.{name}") for name in "ab"]
    steps += [task("ab"[i % 2], f"t{i}", **rng.choice(sizes)) for i in range(n)]
    cluster = nodes(n // 10, **dict.fromkeys(kinds, 16))
    return Shape(config([{"name": "a"}, {"name": "b"}]), cluster + steps)


def never_fits(n: int, rng: Random) -> Shape:
    """A backlog of different sizes that never fits"""
    steps = [task("a", f"big{i}", vcore=f"{33_000 + i}m") for i in range(n)]
    steps += [task("a", f"t{i}", vcore=8) for i in range(n // 25 + n // 100)]
    return Shape(config([{"name": "q"}]), [*nodes(n // 100), app("a", "root.q"), *steps], True)


def nearly_full(n: int, rng: Random) -> Shape:
    """Binpacking of different sizes until the cluster is full"""
    tasks = [task("a", f"t{i}", **any_size(rng)) for i in range(n)]
    return Shape(
        config([{"name": "q"}], "binpacking"), [*nodes(n // 15), app("a", "root.q"), *tasks]
    )


def deep_backlog(n: int, rng: Random) -> Shape:
    """Turnover under a backlog of different sizes"""
    steps = one_each(n, ["root.q"], lambda: any_size(rng))
    return Shape(config([{"name": "q"}]), nodes(n // 100) + steps, True)


def crowded_queues(n: int, rng: Random) -> Shape:
    """Turnover under a backlog in many queues, with user limits"""
    limit = {"users": ["*"], "maxresources": {"vcore": 1_000}}
    queues = [{"name": f"q{i}", "limits": [limit]} for i in range(n // 100)]
    paths = [f"root.{queue['name']}" for queue in queues]
    steps = one_each(n, paths, lambda: {"vcore": rng.choice([1, 3, 6, 12])}, users=7)
    return Shape(config(queues), nodes(n // 100) + steps, True)


def ranked_backlog(n: int, rng: Random) -> Shape:
    """Turnover under a backlog of applications, each of another priority"""
    steps = one_each(n, ["root.q"], lambda: {"vcore": rng.choice([1, 3, 6, 12])})
    steps[1::2] = [having(step, priority=rng.randrange(n)) for step in steps[1::2]]
    return Shape(config([{"name": "q"}]), nodes(n // 100) + steps, True)


def ranked_tasks(n: int, rng: Random) -> Shape:
    """Turnover under one application's backlog, each task of another priority"""
    tasks = [having(task("a", f"t{i}", vcore=3), priority=rng.randrange(n)) for i in range(n)]
    return Shape(config([{"name": "q"}]), [*nodes(n // 100), app("a", "root.q"), *tasks], True)


def mixed_ranks(n: int, rng: Random) -> Shape:
    """Turnover under a backlog of applications whose five tasks differ in priority"""
    steps = [app(f"a{i}", "root.q") for i in range(n // 5)]
    steps += [
        having(task(f"a{i // 5}", f"t{i}", vcore=4), priority=rng.randrange(n)) for i in range(n)
    ]
    return Shape(config([{"name": "q"}]), nodes(n // 100) + steps, True)


def fair_backlog(n: int, rng: Random) -> Shape:
    """Turnover under a backlog of different sizes, of ten applications that share fairly"""
    leaf = {"name": "q", "properties": {"application.sort.policy": "fair"}}
    steps = [app(f"a{i}", "root.q") for i in range(10)]
    steps += [task(f"a{i % 10}", f"t{i}", **any_size(rng)) for i in range(n)]
    return Shape(config([leaf]), nodes(n // 100) + steps, True)


def few_at_a_time(n: int, rng: Random) -> Shape:
    """Turnover under a backlog of different sizes that waits for maxapplications"""
    steps = one_each(n, ["root.q"], lambda: any_size(rng))
    return Shape(config([{"name": "q", "maxapplications": n // 20}]), nodes(n // 100) + steps, True)


def pinned_backlog(n: int, rng: Random) -> Shape:
    """Turnover under a backlog of tasks that each select one node, in a full cluster"""
    steps, count = one_each(n, ["root.q"], lambda: {"vcore": 8}), n // 100
    selectors = ({"node_selector": {"allotter/node": f"n{i % count}"}} for i in range(n))
    steps[1::2] = [having(step, constraints=next(selectors)) for step in steps[1::2]]
    return Shape(config([{"name": "q"}]), nodes(count) + steps, True)


def pinned_beside_room(n: int, rng: Random) -> Shape:
    """The same beside an empty node that none selects"""
    shape = pinned_backlog(n, rng)
    return shape._replace(steps=[node("spare", vcore=32), *shape.steps])


def spread_jobs(n: int, rng: Random) -> Shape:
    """Jobs of ten tasks, each spread over the nodes"""
    steps = []
    for name in (f"a{i}" for i in range(n // 10)):
        rules = {"spread": [{"selector": {"match_labels": {"job": name}}}]}
        tasks = having(task(name, "t", vcore=2), count=10, labels={"job": name}, constraints=rules)
        steps += [app(name, "root.q"), tasks]
    return Shape(config([{"name": "q"}]), nodes(n // 10) + steps)


SHAPES = (
    different_sizes,
    different_priorities,
    one_application,
    many_applications,
    deep_tree,
    many_types,
    nearly_full,
    spread_jobs,
    never_fits,
    deep_backlog,
    crowded_queues,
    ranked_backlog,
    ranked_tasks,
    mixed_ranks,
    fair_backlog,
    few_at_a_time,
    pinned_backlog,
    pinned_beside_room,
)


async def measure(lab: Lab) -> AsyncIterator[Row]:
    for make in SHAPES:
        small, large = [await _costs(lab, make, max(lab.scaled(n), 100)) for n in (SMALL, LARGE)]
        name, tenth = make.__doc__ or "", "a tenth as many"
        yield Row(f"{name}: a task", large[0], "µs", small[0], tenth, at_most=1.5)
        if large[1:]:
            yield Row(f"{name}: a turnover", large[1], "µs", small[1], tenth, at_most=1.5)


async def _costs(lab: Lab, make: Callable[[int, Random], Shape], n: int) -> list[float]:
    """Microseconds to add and schedule a task; and to end one, commit and schedule again."""
    shape = make(n, Random(1))
    async with lab.simulation(shape.config) as engine:
        costs = [await timed(engine.execute([*shape.steps, SETTLE])) / n]
        running = await engine.tasks(status="running")
        require("running tasks", len(running), n // ENDING_SHARE)
        if shape.backlog:
            ending = Random(1).sample(running, n // ENDING_SHARE)
            advance = {"advance": f"{TURNOVER_MS // len(ending)}ms"}

            async def turn_over() -> None:
                for done in ending:
                    finish = {"finish_task": {"app": done.app, "id": done.id}}
                    await engine.execute([finish, advance])

            await engine.advance("3s")  # Now every waiting task may reserve a node.
            costs.append(await timed(turn_over()) / len(ending))
    return [1e6 * cost for cost in costs]
