"""The daemon over HTTP: commands a second, and how long each read holds up a command."""

import asyncio
import re
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

import msgspec

import allotter
from bench.lab import Lab, require, timed
from bench.rows import Row

TOKEN = "a-token-for-benchmarks"
_SIZE = {"vcore": 1, "memory": "1Gi"}
_PARTITION = "/ws/v1/partition/default"
_SHAPES = {100: "", 1: ", one task an application", 100_000: ", one application"}
_READS = {
    "/api lists": (
        "/api/tasks?limit=1000&offset=98000",
        "/api/tasks?search=no-such-task",
        "/api/apps?limit=1000",
        "/api/nodes?limit=1000&search=zone",
        '/api/count?of={"do":"tasks","search":"t-1"}',
        "/api/census?backlog=true",
    ),
    "/api why and history": ("/api/why?app=app-0", "/api/history?app=app-0"),
    "/api usage and the past": ("/api/usage?points=120", "/api/observe"),
    "/ws/v1": (
        f"{_PARTITION}/queues",
        f"{_PARTITION}/nodes",
        f"{_PARTITION}/applications/active",
        f"{_PARTITION}/usage/users",
        "/ws/v1/events/batch",
    ),
    "/metrics": ("/metrics",),
}


async def measure(lab: Lab) -> AsyncIterator[Row]:
    for work, clients, each, total, target in (
        ("single commands over HTTP", 64, 1, 20_000, 3_000),
        ("batches of 1,000 over HTTP", 4, 1_000, 200_000, 30_000),
    ):
        requests = lab.scaled(total // each)
        seconds = await lab.best(_commands, clients, each, requests)
        yield Row(work, requests * each / seconds, "commands/s", at_least=target)
    for each, shape in _SHAPES.items():
        async with daemon(lab) as (engine, port, _):
            await crowd(lab, engine, min(each, lab.scaled(100_000)))
            for name, paths in _READS.items():
                held = max([await lab.best(_longest_hold, engine, port, path) for path in paths])
                yield Row(f"a command waits during {name}{shape}", 1000 * held, "ms", at_most=50)


@asynccontextmanager
async def daemon(
    lab: Lab, log: Path | None = None
) -> AsyncIterator[tuple[allotter.Calls, int, Path]]:
    """`allotter serve --http` in a process of its own, with a client, its port and its socket."""
    with TemporaryDirectory() as folder:  # A socket's path must be short.
        tokens, socket = Path(folder, "tokens.yaml"), Path(folder, "socket")
        tokens.touch(0o600)
        tokens.write_text(f"- {{user: bench, token: {TOKEN}, admin: true}}")
        log = log or lab.new_log()
        options = (f"--log={log}", f"--socket={socket}", f"--http-tokens={tokens}")
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-m", "allotter", "serve", "--no-node", "--http=0", *options),
            stderr=asyncio.subprocess.PIPE,
        )
        assert process.stderr
        try:
            said = await process.stderr.readuntil(b"Listening at")
            async with allotter.connect(socket) as engine:
                yield engine, int(re.findall(rb"http://127.0.0.1:(\d+)", said)[0]), socket
        finally:
            process.terminate()
            await process.communicate()


async def crowd(lab: Lab, engine: allotter.Calls, each: int = 100) -> None:
    """100,000 tasks, `each` to an application, in 100 queues. 80,000 fit on the 5,000 nodes."""
    nodes, apps = lab.scaled(5_000), lab.scaled(100_000 // each)
    machine = {"capacity": {"vcore": 16, "memory": "64Gi", "gpu": 8}, "labels": {"zone": "a"}}
    await engine.execute({"add_node": {"id": f"node-{n}", **machine}} for n in range(nodes))
    await engine.execute(
        {"submit_app": {"id": f"app-{n}", "queue": f"root.org-{n % 10}.team-{n % 100}"}}
        for n in range(apps)
    )
    await engine.execute(
        {"add_task": {"app": f"app-{n}", "id": "t", "resources": _SIZE, "count": each}}
        for n in range(apps)
    )
    running = sum(app.running for app in await engine.apps())
    require("running tasks", running, min(16 * nodes, each * apps))


async def _commands(lab: Lab, clients: int, each: int, requests: int) -> float:
    ids = count()

    def request() -> bytes:
        tasks = [{"app": "load", "id": f"t{next(ids)}", "resources": _SIZE} for _ in range(each)]
        name, fields = (
            ("add_task", tasks[0]) if each == 1 else ("execute", [{"add_task": t} for t in tasks])
        )
        body = msgspec.json.encode(fields)
        head = f"POST /api/{name} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {TOKEN}\r\n"
        return f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body

    async def client() -> None:
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        while unsent:
            writer.write(unsent.pop())
            head = await reader.readuntil(b"\r\n\r\n")
            await reader.readexactly(int(re.findall(rb"content-length: (\d+)", head)[0]))
        writer.close()

    async def all_clients() -> None:
        await asyncio.gather(*(client() for _ in range(clients)))

    unsent = [request() for _ in range(requests)]
    async with daemon(lab) as (engine, port, _):
        await engine.submit_app("load")
        seconds = await timed(all_clients())
        require("tasks added", (await engine.app("load")).pending, requests * each)
    return seconds


async def _longest_hold(lab: Lab, engine: allotter.Calls, port: int, path: str) -> float:
    """The slowest of the commands that are sent, one after another, while `path` is read."""

    async def read() -> None:
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        writer.write(
            f"GET {path} HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n".encode()
        )
        require(f"answers to {path}", b" 200 " in await reader.readline(), 1)
        while await reader.read(2**20):
            pass
        writer.close()

    reading, longest = asyncio.create_task(read()), 0.0
    while not reading.done():
        start = perf_counter()
        await engine.settle()
        longest = max(longest, perf_counter() - start)
    await reading
    return longest
