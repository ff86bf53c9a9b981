"""Timed jobs from a file."""

import os
from typing import NamedTuple

from msgspec import structs

from allotter.commands import TimedJob
from allotter.documents import DocumentError
from allotter.errors import Refused
from allotter.limits import MOST_TASKS_PER_COMMAND
from allotter.resources import SECOND
from allotter.traces import cells, slurm
from allotter.traces.cells import cell
from allotter.traces.table import Row, Table
from allotter.wording import shown

_ALIASES = cells.RESOURCE_ALIASES | {"job": "id", "job_id": "id", "name": "id"}
_ALIASES |= dict.fromkeys(("submit_time", "submitted", "arrival", "arrival_time"), "submit")
_ALIASES |= {"runtime": "duration", "run_time": "duration"}
_DAY_NUMBERS = range(36_526, 55_000)  # The years 2000 to 2050.
_COLUMNS = ("id", "submit", "duration", "resources", "queue", "user", "priority", "count")
_ADVICE = f"start a CSV with submit,duration,vcore, or use {slurm.COMMAND}"


class Trace(NamedTuple):
    jobs: list[TimedJob]  # The earliest arrives at zero.
    notes: list[str]  # What was left out.


def load_trace(path: str | os.PathLike[str]) -> Trace:
    """A CSV, or the output of `sacct --parsable2`. Raises `Refused` with each faulty row."""
    table = Table(path, "submit", _ALIASES, _ADVICE)
    is_slurm = "duration" not in table.columns and slurm.is_sacct(table)
    rows, notes = slurm.read_sacct(table) if is_slurm else _read_csv(table)
    if not rows:
        raise DocumentError(f"{table.name}: it has no job{' that ran' * is_slurm}")
    first_kind, start = rows[0].submit[0], min(row.submit[1] for row in rows)
    if all(row.submit[1] // SECOND in _DAY_NUMBERS for row in rows) and any(
        row.submit[1] % SECOND for row in rows
    ):
        raise DocumentError(
            f"{table.name}: row {rows[0].number}: submit: these may be spreadsheet day numbers; "
            "format the column as 2024-03-01 09:30:00, or start the seconds at zero"
        )
    jobs, ids = [], set()
    for number, (kind, at), job in rows:
        if kind != first_kind:
            raise DocumentError(
                f"{table.name}: row {number}: submit: this is {kind}, but the first is {first_kind}"
            )
        id = job.id.replace("/", "_")
        id = f"{id}#{number}" if id in ids else id
        ids.add(id)
        jobs.append(structs.replace(job, id=id, submit=cells.written_duration(at - start)))
    return Trace(jobs, [f"{table.name}: {note}" for note in notes])


def _read_csv(table: Table) -> tuple[list[slurm.JobRow], list[str]]:
    amounts, delimiter = cells.resource_columns(table.columns), table.delimiter
    if "duration" not in table.columns:
        raise table.header_fault("the column 'duration' is missing")
    if not amounts and "resources" not in table.columns:
        raise table.header_fault("no column is vcore, memory, gpu, resource:NAME or resources")

    def convert(row: Row, number: int) -> slurm.JobRow:
        for column in ("submit", "duration"):
            if not row[column]:
                raise Refused(f"{column}: it is empty")
        job = TimedJob(
            id=cell(row, "id", cells.name) or f"row-{number}",
            submit="",
            duration=cells.written_duration(cell(row, "duration", cells.duration, delimiter)),
            resources=cells.resources(row, amounts, delimiter),
            queue=cell(row, "queue", cells.name) or None,
            user=cell(row, "user", cells.name) or "nobody",
            priority=_optional(row, "priority", 0, -(2**31), 2**31 - 1),
            count=_optional(row, "count", 1, 1, MOST_TASKS_PER_COMMAND),
        )
        return slurm.JobRow(number, cell(row, "submit", cells.moment, delimiter), job)

    unread = [shown(name) for name in table.columns if name and name not in (*_COLUMNS, *amounts)]
    return table.read(convert), [f"columns not read: {', '.join(unread)}"] if unread else []


def _optional(row: Row, column: str, usual: int, least: int, most: int) -> int:
    return cell(row, column, cells.whole_number, least, most) if row.get(column) else usual
