"""Nodes from a CSV file, or from a few words on the command line."""

import os
from collections.abc import Iterable

from allotter.commands import AddNode
from allotter.errors import Refused
from allotter.traces import cells
from allotter.traces.cells import cell
from allotter.traces.table import Row, Table, plain_name
from allotter.wording import shown

MOST_NODES = 100_000
_ALIASES = cells.RESOURCE_ALIASES | {"node": "id", "name": "id"}
_LABEL = "label:"
_TOTALS = ("total", "totals", "subtotal", "grand total", "sum")


def load_nodes(sources: Iterable[str | os.PathLike[str]]) -> list[AddNode]:
    """Each source is a CSV file, or text such as `box:vcore=64,memory=256Gi,count=4`."""
    nodes: dict[str, AddNode] = {}
    for source in map(os.fsdecode, sources):
        is_text = "=" in source and not os.path.exists(source)
        for kind, count in [_from_text(source)] if is_text else _from_file(source):
            if len(nodes) + (count or 1) > MOST_NODES:
                raise Refused(f"{source}: at most {MOST_NODES:,} nodes can be given")
            for id in [kind.id] if count is None else (f"{kind.id}-{n}" for n in range(count)):
                if id in nodes:
                    raise Refused(f"{source}: node {shown(id)} is given twice")
                nodes[id] = AddNode(id, kind.capacity, kind.labels)
    return list(nodes.values())


def _from_text(text: str) -> tuple[AddNode, int | None]:
    id, colon, rest = text.partition(":")
    try:
        if not colon or "=" in id:
            raise Refused("write a node as ID:vcore=8,memory=32Gi")
        row, amounts = {"id": id}, []
        for key, value in cells.pairs(rest).items():
            if (name := plain_name(key)) == "count" or name.startswith(_LABEL):
                row[name] = value
            else:
                amounts.append(f"{key}={value}")
        return _node({**row, "resources": " ".join(amounts)}, {}, ",")
    except Refused as refusal:
        raise Refused(f"{shown(text)}: {refusal}") from None


def _from_file(path: str) -> list[tuple[AddNode, int | None]]:
    table = Table(path, "id", _ALIASES, "start it with id,vcore,memory")
    amounts = cells.resource_columns(table.columns)
    for column in filter(None, table.columns):
        if column not in ("id", "count", "resources", *amounts) and not column.startswith(_LABEL):
            raise table.header_fault(
                f"unknown column {shown(column)}; write resource:NAME or label:NAME"
            )
    if not (nodes := table.read(lambda row, number: _node(row, amounts, table.delimiter))):
        raise Refused(f"{path}: it has no node")
    return nodes


def _node(row: Row, amounts: dict[str, str], delimiter: str) -> tuple[AddNode, int | None]:
    if not (id := cell(row, "id", cells.name)):
        raise Refused("id: it is empty")
    if id.lower().rstrip(":") in _TOTALS:
        raise Refused(f"id: {shown(id)} may be a sum of the rows; delete the row, or rename it")
    labels = {key[len(_LABEL) :]: row[key] for key in row if key.startswith(_LABEL) and row[key]}
    count = cell(row, "count", cells.whole_number, 1, MOST_NODES) if row.get("count") else None
    return AddNode(id, cells.resources(row, amounts, delimiter), labels or None), count
