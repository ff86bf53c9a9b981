"""The jobs in the output of `sacct --parsable2`."""

import re
from collections import Counter
from decimal import Decimal
from typing import NamedTuple

from allotter.commands import TimedJob
from allotter.errors import Refused
from allotter.limits import MOST_TASKS_PER_COMMAND
from allotter.traces import cells
from allotter.traces.cells import cell
from allotter.traces.table import Row, Table
from allotter.wording import shown

COMMAND = "sacct --parsable2 --format=JobID,User,Partition,Submit,Start,ElapsedRaw,AllocTRES"
_IDS = ("jobid", "jobidraw")
_LENGTHS = ("elapsedraw", "elapsed")
_TRES = ("alloctres", "reqtres")
_CPUS = ("alloccpus", "ncpus", "reqcpus")
_GRES = ("allocgres", "reqgres")
_READ_TRES = ("cpu", "mem", "node", "gres/gpu")
_MEASURED_TRES = ("billing", "energy", "gres/gpumem", "gres/gpuutil")
_NO_TIME = ("None", "Unknown", "")
_SIZE = re.compile(r"([0-9]{1,15}(?:\.[0-9]{1,9})?)([KMGTP]?)")
_GPU_GRES = re.compile(r"gpu(?::(?![0-9]+(?:\(|$))[^:(]+)?(?::([0-9]{1,9}))?(?:\(.*)?")


class JobRow(NamedTuple):
    number: int
    submit: tuple[str, int]
    job: TimedJob


def is_sacct(table: Table) -> bool:
    return any(column in table.columns for column in (*_IDS, *_LENGTHS, *_TRES))


def read_sacct(table: Table) -> tuple[list[JobRow], list[str]]:
    """Steps are part of their job. A job that never started has no run time, and is left out."""
    present = set(table.columns)
    needs = (
        ("JobID", present.intersection(_IDS)),
        ("ElapsedRaw", present.intersection(_LENGTHS) or present >= {"start", "end"}),
        ("AllocTRES", present.intersection((*_TRES, *_CPUS))),
    )
    for column, is_met in needs:
        if not is_met:
            raise table.header_fault(f"{column} is missing; use {COMMAND}")
    left_out, unread = Counter[str](), set[str]()

    def convert(row: Row, number: int) -> JobRow | None:
        id = cell(row, _first(row, _IDS), cells.name)
        if "." in id:
            return None
        if (length := _run_time(row, table.delimiter)) is None:
            left_out["run time"] += 1
            return None
        tres = cell(row, _first(row, _TRES), cells.pairs)
        unread.update(key.partition(":")[0] for key in tres)
        total, nodes = _allocation(row, tres)
        if not any(total.values()):
            left_out["resources"] += 1
            return None
        job = TimedJob(
            id=id or f"row-{number}",
            submit="",
            duration=cells.written_duration(length),
            resources=cells.quantities({kind: -(-n // nodes) for kind, n in total.items()}),
            queue=cell(row, _first(row, ("partition", "account")), cells.name) or None,
            user=cell(row, "user", cells.name) or "nobody",
            count=nodes,
        )
        arrival = "submit" if row.get("eligible", "") in _NO_TIME else "eligible"
        return JobRow(number, cell(row, arrival, cells.moment, table.delimiter), job)

    quoted = table.delimiter != "|" or table.has_quoted_header  # sacct itself quotes nothing.
    rows = list(filter(None, table.read(convert, quoted=quoted)))
    notes = [f"jobs left out, as they have no {what}: {n:,}" for what, n in left_out.items()]
    if kinds := sorted(unread.difference(_READ_TRES, _MEASURED_TRES)):
        notes.append(f"resources not read: {', '.join(map(shown, kinds[:10]))}")
    return rows, notes


def _first(row: Row, columns: tuple[str, ...]) -> str:
    return next((column for column in columns if row.get(column)), columns[0])


def _run_time(row: Row, delimiter: str) -> int | None:
    if row.get("start") in _NO_TIME or row.get("state", "").startswith("PENDING"):
        return None
    column = _first(row, _LENGTHS)
    if row.get(column):
        is_short = column == "elapsed" and row[column].count(":") == 1
        text = {column: "0:" * is_short + row[column]}
        length = cell(text, column, cells.duration, delimiter)
    elif row.get("end", "") in _NO_TIME:
        return None
    else:
        start, end = (cell(row, column, cells.moment, delimiter)[1] for column in ("start", "end"))
        if (length := end - start) < 0:
            raise Refused("it ends before it starts")
    # A job that is cancelled while it waits shows no time and nothing allocated.
    return length if length or row.get("alloctres") else None


def _allocation(row: Row, tres: Row) -> tuple[dict[str, int], int]:
    """Of the whole job, and its number of nodes."""
    tres.setdefault("node", row.get("nnodes") or row.get("allocnodes") or "1")
    tres.setdefault("cpu", row.get(_first(row, _CPUS)) or "0")
    nodes = cell(tres, "node", _count) or 1
    if nodes > MOST_TASKS_PER_COMMAND:
        raise Refused(f"node: a job has at most {MOST_TASKS_PER_COMMAND:,} nodes")
    cpus = cell(tres, "cpu", _count)
    if "mem" in tres:
        memory = cell(tres, "mem", _bytes)
    else:
        asked = row.get("reqmem", "").removesuffix("?") or "0"
        per = {"n": nodes, "c": cpus}.get(asked[-1], 1)
        memory = per * cell({"reqmem": asked.rstrip("nc")}, "reqmem", _bytes)
    typed = [key for key in tres if key.startswith("gres/gpu:")]
    gpus = sum(cell(tres, key, _count) for key in (["gres/gpu"] if "gres/gpu" in tres else typed))
    return {"vcore": 1000 * cpus, "memory": memory, "gpu": gpus or _gres_gpus(row, nodes)}, nodes


def _gres_gpus(row: Row, nodes: int) -> int:
    """Before Slurm 20.11: `gpu:a100:2`, allocated to the whole job or asked for on each node."""
    column = _first(row, _GRES)
    matches = filter(None, map(_GPU_GRES.fullmatch, row.get(column, "").split(",")))
    return sum(int(match[1] or 1) for match in matches) * (nodes if column == "reqgres" else 1)


def _scaled(text: str, usual_unit: str) -> int:
    """Slurm's units are powers of 1024, also where it shortens a count to `2K`."""
    if not (match := _SIZE.fullmatch(text)):
        raise Refused(f"{shown(text)} is not an amount")
    return round(Decimal(match[1]) * (1 << 10 * " KMGTP".index(match[2] or usual_unit)))


def _count(text: str) -> int:
    return _scaled(text, " ")


def _bytes(text: str) -> int:
    return _scaled(text, "M")
