"""The tables of `allotter status`."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import islice

from allotter import AppInfo, NodeInfo, Queries, QueueInfo
from allotter.cli.tables import print_table
from allotter.cli.terminal import counted, format_time, say
from allotter.resources import format_amounts, format_quantity

_ROWS, _FIRST_APPS = 50, 1_000
_QUEUE_COLUMNS = ("Queue", "State", "Apps", "Allocated", "Pending", "Guaranteed", "Max")
_NODE_COLUMNS = ("Node", "State", "Allocated/capacity")
_APP_COLUMNS = (
    "Application",
    "State",
    "Queue",
    "User",
    "Running",
    "Pending",
    "Allocated",
    "Reason",
)

Row = tuple[object, ...]


async def print_status(source: Queries, every_row: bool) -> None:
    limit = None if every_row else _ROWS
    position, census = await source.position(), await source.census()
    queues, nodes = await source.queues(), await source.nodes(limit=limit)
    apps = await _busy_first(source, limit)
    leaves = [leaf for partition in census for leaf in partition.leaves.values()]
    all_nodes = sum(sum(partition.nodes.values()) for partition in census)
    all_apps = max(len(apps), sum(sum(leaf.apps.values()) for leaf in leaves))
    running, pending = sum(leaf.running for leaf in leaves), sum(leaf.pending for leaf in leaves)
    say(
        f"Event {position.sequence} at {format_time(position.now)}: {counted(all_nodes, 'node')}, "
        f"{counted(all_apps, 'application')}, {counted(running, 'task')} running, "
        f"{pending:,} pending"
    )
    _section(_QUEUE_COLUMNS, list(map(_queue_row, islice(_as_tree(queues), limit))), len(queues))
    _section(_NODE_COLUMNS, list(map(_node_row, nodes)), all_nodes)
    _section(_APP_COLUMNS, list(map(_app_row, apps[:limit])), all_apps)


async def _busy_first(source: Queries, limit: int | None) -> list[AppInfo]:
    """It reads them all only if the first have too few with tasks to run."""

    def is_idle(app: AppInfo) -> bool:
        return not (app.running or app.pending)

    apps = sorted(await source.apps(limit=limit and _FIRST_APPS), key=is_idle)
    if limit and len(apps) == _FIRST_APPS and is_idle(apps[limit - 1]):
        return sorted(await source.apps(), key=is_idle)
    return apps


def _section(columns: Sequence[str], rows: list[Row], total: int) -> None:
    if rows:
        say("")
        print_table(columns, rows)
    if len(rows) < total:
        say(f"and {total - len(rows):,} more; --all shows them")


def _as_tree(queues: list[QueueInfo]) -> Iterator[QueueInfo]:
    """Each queue directly before its descendants."""
    by_path = {(queue.partition, queue.path): queue for queue in queues}
    waiting = [queue for queue in reversed(queues) if "." not in queue.path]
    while waiting:
        queue = waiting.pop()
        yield queue
        waiting += (by_path[queue.partition, path] for path in reversed(queue.children))


def _queue_row(queue: QueueInfo) -> Row:
    name = "  " * queue.path.count(".") + queue.path
    if queue.path == "root" and queue.partition != "default":
        name += f" [{queue.partition}]"
    apps = f"{queue.running_apps}/{queue.max_apps}" if queue.max_apps else queue.running_apps
    amounts = (queue.allocated, queue.pending, queue.guaranteed, queue.max)
    return name, queue.state, apps, *map(_amounts, amounts)


def _node_row(node: NodeInfo) -> Row:
    shares = (
        f"{kind} {format_quantity(kind, node.allocated.get(kind, 0))}/{format_quantity(kind, most)}"
        for kind, most in sorted((dict.fromkeys(node.allocated, 0) | node.capacity).items())
    )
    foreign = f"; foreign {format_amounts(node.foreign)}" if node.foreign else ""
    return node.id, node.state, ", ".join(shares) + foreign


def _app_row(app: AppInfo) -> Row:
    allocated = _amounts(app.allocated)
    return app.id, app.state, app.queue, app.user, app.running, app.pending, allocated, app.reason


def _amounts(amounts: Mapping[str, int]) -> list[str]:
    return [format_amounts({kind: amount}) for kind, amount in amounts.items()]
