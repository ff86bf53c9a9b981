"""`allotter run`: a command that waits its turn.

Each job is one such process, so it loads as little as it can. optparse is the standard parser that
stops at the command and leaves all that follows as it is.
"""

import os
import signal
import sys
from optparse import OptionParser, Values
from typing import Any, NoReturn

from allotter.cli.sizes import resources_from
from allotter.errors import Error, Refused
from allotter.jobs import LOCAL_NODE
from allotter.wording import printable, shown


def run(arguments: list[str]) -> NoReturn:
    """Wait for room on this machine, and then run COMMAND, with no shell."""
    parser = _parser()
    options, command = parser.parse_args(arguments)
    try:
        priority = int(options.priority)  # optparse's own would read 010 as eight.
    except ValueError:
        parser.error(f"--priority: {shown(options.priority)} is not a whole number")
    resources = resources_from(options.cpu, options.memory, options.gpu, options.resource)
    request = {
        "resources": {"vcore": "1", **resources},
        "queue": options.queue,
        "priority": priority,
        "constraints": {"node_selector": LOCAL_NODE},
    }
    if options.dry_run:
        import asyncio

        _require_success(options.socket, options.after)
        sys.exit(asyncio.run(_rehearse(options, request)))
    if not command:
        parser.error("name a command, as in: allotter run --gpu 1 -- python train.py")
    code = _launch(options, request, command)
    if code == 128 + signal.SIGINT:  # Only a death by the signal makes a shell leave its loop.
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        os.kill(os.getpid(), signal.SIGINT)
    os._exit(code)  # Taking the interpreter apart would take longer than a short job.


class _Parser(OptionParser):
    def error(self, msg: str) -> NoReturn:
        """In the form that the other commands have from click."""
        self.exit(
            2, f"{self.get_usage()}Try '{self.prog} -h' for help.\n\nError: {printable(msg)}\n"
        )


def _parser() -> OptionParser:
    usage = "%prog [OPTIONS] [--] COMMAND..."
    parser = _Parser(usage, prog="allotter run", description=run.__doc__)
    parser.disable_interspersed_args()
    parser.set_defaults(priority=0, grace="30s", resource=[], after=[])
    add = parser.add_option
    add("--cpu", metavar="N", help="Cores, such as 4 or 0.5. Default: 1.")
    add("--memory", metavar="Q", help="Such as 16Gi.")
    add("--gpu", metavar="N", help="GPUs. Default: none.")
    add("--resource", action="append", metavar="NAME=Q", help="Any other resource.")
    add("--queue", metavar="PATH", help="Default: where the placement rules put it.")
    add("--priority", metavar="P", help="Higher goes first.")
    add("--after", action="append", metavar="JOB", help="Only once this job has succeeded.")
    add("--protected", action="store_true", help="Never preempt it.")
    add("--grace", metavar="TIME", help="From SIGTERM to SIGKILL, up to 100 years. Default: 30s.")
    add("-d", "--detach", action="store_true", help="Print the job's id, and go on without us.")
    add("--dry-run", action="store_true", help="Only say if it would start now; exit 1 if not.")
    add("--json", action="store_true", help="Print JSON.")
    add("--socket", metavar="PATH", help="The daemon's. Default: $ALLOTTER_SOCKET, or your own.")
    return parser


def _launch(options: Values, request: dict[str, Any], command: list[str]) -> int:
    from allotter.jobs import child, detaching, files, runner

    if not options.after and not child.is_found(command[0]):  # An earlier job may build it.
        hint = "; for shell syntax, use sh -c '...'" if set(command[0]) & set(" =") else ""
        print(f"error: {command[0]!a}: command not found{hint}", file=sys.stderr)
        return child.NOT_FOUND
    request |= {
        "after": list(dict.fromkeys(options.after)),
        "preemptible": not options.protected,
        "grace": options.grace,
    }
    id, let_go = files.new_id(), None
    files.save_command(id, command)
    if options.detach:
        files.expect_report(id)
        announcement = f'{{"id": "{id}"}}' if options.json else id
        let_go = detaching.detach(files.create_output(id), lambda pid: announcement)
    try:
        return runner.Runner(options.socket, id, request, command).run(let_go)
    except Error:
        files.discard(id)
        raise


def _require_success(socket: str | None, ids: list[str]) -> None:
    """A job asks for room only after these, so until then there is nothing to rehearse."""
    from contextlib import closing

    from allotter.cli.job_reports import PATIENCE
    from allotter.jobs.line import Line

    with closing(Line(socket, PATIENCE)) as line:
        for id in ids:
            if (status := line.call("await_job", id=id, until="now")["status"]) != "succeeded":
                raise Refused(f"it would not start now: job {id} has not succeeded ({status})")


async def _rehearse(options: Values, request: dict[str, Any]) -> int:
    import allotter
    from allotter.cli.explanation_lines import explanation_lines
    from allotter.cli.terminal import say, say_json

    async with allotter.connect(options.socket) as daemon:
        found = await daemon.would_start(**request)
    if options.json:
        say_json(found)
    else:
        for line in explanation_lines(found):
            say(line)
    return 0 if found.starts else 1
