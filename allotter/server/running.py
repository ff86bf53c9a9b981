"""Serves an engine on a TCP address, inside the caller's event loop."""

import asyncio
import socket
from collections.abc import AsyncIterator, Iterable, Iterator
from contextlib import asynccontextmanager, contextmanager

import anyio
import uvicorn
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

import allotter
from allotter.logs import logger
from allotter.server import limits
from allotter.server.app import App
from allotter.server.guard import is_loopback
from allotter.server.tokens import Token

_GRACE_SECONDS = 5


@asynccontextmanager
async def serve(
    engine: allotter.Engine,
    address: str = "127.0.0.1:9080",
    *,
    tokens: Iterable[Token] = (),
    hosts: Iterable[str] = (),
    origins: Iterable[str] = (),
    read_only: bool = False,
) -> AsyncIterator[str]:
    """Serve `engine` until the block ends, and give the URL. The options are those of `App`.

    `address` is `HOST:PORT`, or a port on loopback; port 0 takes a free one. Any other host than
    loopback needs `tokens`. Signals stay the caller's.
    """
    tokens = list(tokens)
    host, port = checked_address(address, has_tokens=bool(tokens))
    private = not is_loopback(host)
    if private and host not in ("0.0.0.0", "::") and not isinstance(hosts, str):
        hosts = [*hosts, host]
    app = App(
        engine, tokens=tokens, hosts=hosts, origins=origins, private=private, read_only=read_only
    )
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family)
    except (OSError, UnicodeError) as error:
        cause = str(getattr(error, "strerror", None) or error).partition(" (while")[0]
        raise allotter.Refused(f"cannot listen on {address}: {cause}") from None
    with listener:
        # Accepted sockets inherit it. Without it a reply's body waits for its head's ACK.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        server = _Server(app)
        running = asyncio.create_task(server.serve([listener]))
        url = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
        logger.info("Serving HTTP at {}{}", url, "" if tokens and not read_only else ", read-only")
        try:
            yield url
        finally:
            server.stopping.set()
            app.close_streams()
            with anyio.CancelScope(shield=True):
                await running


def checked_address(address: str, *, has_tokens: bool) -> tuple[str, int]:
    """The host and port that `serve` would listen on, or the refusal that it would raise."""
    host, _, port = str(address).strip().rpartition(":")
    is_port = port.isascii() and port.isdigit() and len(port) <= 5 and int(port) < 2**16
    if not is_port or (":" in host and not (host.startswith("[") and host.endswith("]"))):
        raise allotter.Refused(f"{address!r} is not an address; write one such as 127.0.0.1:9080")
    host = host.strip("[]").lower() or "127.0.0.1"
    if not (has_tokens or is_loopback(host)):
        raise allotter.Refused(
            f"{address} is beyond loopback, where reads need a token too; give tokens "
            "(--http-tokens FILE), or listen on 127.0.0.1"
        )
    return host, int(port)


class _Server(uvicorn.Server):
    def __init__(self, app: App) -> None:
        config = uvicorn.Config(
            app,
            http=_Protocol,
            ws="none",
            lifespan="off",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            limit_concurrency=limits.CONNECTIONS,
            timeout_graceful_shutdown=_GRACE_SECONDS,
        )
        super().__init__(config)
        self.stopping = anyio.Event()

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield

    async def main_loop(self) -> None:
        """uvicorn's own wakes ten times a second, and an idle daemon is to use no CPU."""
        await self.stopping.wait()


class _Protocol(HttpToolsProtocol):
    """Bounds the size of a request's head and the wait for it, which uvicorn does not."""

    _head_bytes = 0
    _is_in_head = True
    _impatience: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._time_the_head()

    def connection_lost(self, exc: Exception | None) -> None:
        self._end_head()
        super().connection_lost(exc)

    def data_received(self, data: bytes | memoryview) -> None:
        self._head_bytes += len(data)
        super().data_received(data)
        if self._head_bytes > limits.HEAD_BYTES and not self.transport.is_closing():
            self.send_400_response(f"the head may have at most {limits.HEAD_BYTES:,} bytes")
        elif self._is_in_head:
            self._time_the_head()

    def on_message_begin(self) -> None:
        self._is_in_head = True
        super().on_message_begin()

    def on_headers_complete(self) -> None:
        self._end_head()
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._head_bytes = 0
        super().on_body(body)

    def _time_the_head(self) -> None:
        if self._impatience is None:
            self._impatience = self.loop.call_later(limits.HEAD_SECONDS, self.transport.close)

    def _end_head(self) -> None:
        self._head_bytes, self._is_in_head = 0, False
        if self._impatience is not None:
            self._impatience.cancel()
            self._impatience = None
