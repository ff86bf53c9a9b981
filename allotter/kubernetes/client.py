"""Requests to the API server. kubernetes-asyncio supplies the credentials and the connections."""

import os
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager, suppress
from typing import Any

import aiohttp
import anyio
import msgspec
from kubernetes_asyncio.client import Configuration
from kubernetes_asyncio.client.rest import RESTClientObject
from kubernetes_asyncio.config import load_incluster_config, load_kube_config
from kubernetes_asyncio.config.kube_config import KubeConfigLoader

from allotter import Error
from allotter.logs import logger

_PATCH = "application/strategic-merge-patch+json"
_TIMEOUT = aiohttp.ClientTimeout(total=70, sock_connect=5)  # The server gives up after a minute.
_LONGEST_THROTTLE_SECONDS = 30
_REFRESH_SECONDS = 60

Gate = Callable[[], Awaitable[None]]
"""Awaited before each attempt at a request."""


class ApiError(Error):
    """`status` is 0 when no answer came, so the request may or may not have had its effect."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class Status(msgspec.Struct):
    code: int = 0
    message: str = ""


class ApiServer:
    def __init__(self, configuration: Configuration, loader: KubeConfigLoader | None) -> None:
        self._configuration, self._loader = configuration, loader
        # Otherwise each request goes to a thread to read .netrc, which doubles its cost.
        configuration.trust_env = False
        # The callers limit their writes. A limit here would hold the Lease's renewal behind them.
        self._rest = RESTClientObject(configuration, maxsize=0)

    async def close(self) -> None:
        await self._rest.pool_manager.close()

    async def refresh_credentials(self) -> None:
        """Token files change and plugins' tokens expire. Runs until cancelled."""
        while self._loader is not None:
            await anyio.sleep(_REFRESH_SECONDS)
            try:
                await self._loader.load_and_set(self._configuration)
            except Exception as error:  # A plugin can fail in any way, and the old token may do.
                logger.warning("The credentials could not be refreshed: {}", error)

    async def request(
        self,
        method: str,
        path: str,
        body: object = None,
        query: Mapping[str, str] | None = None,
        gate: Gate | None = None,
    ) -> bytes:
        async with self.stream(method, path, body, query, gate=gate) as response:
            return await response.read()

    @asynccontextmanager
    async def stream(
        self,
        method: str,
        path: str,
        body: object = None,
        query: Mapping[str, str] | None = None,
        timeout: aiohttp.ClientTimeout = _TIMEOUT,
        gate: Gate | None = None,
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        """Waits out the server's throttling. Any other failure raises `ApiError`."""
        host = self._configuration.host
        try:
            while True:
                if gate is not None:
                    await gate()
                async with self._rest.pool_manager.request(
                    method,
                    f"{host}{path}",
                    params=query,
                    data=None if body is None else msgspec.json.encode(body),
                    headers=await self._headers(method),
                    timeout=timeout,
                    allow_redirects=False,
                    proxy=self._rest.proxy,
                    server_hostname=self._rest.server_hostname,
                ) as response:
                    if response.status < 300:
                        yield response
                        return
                    message = _message(await response.read()) or f"HTTP {response.status}"
                # A disruption budget answers 429 too, but that is a refusal.
                if response.status != 429 or "disruption budget" in message:
                    raise ApiError(response.status, message)
                pause = response.headers.get("Retry-After", "")
                await anyio.sleep(
                    min(int(pause) if pause.isdecimal() else 1, _LONGEST_THROTTLE_SECONDS)
                )
        except (aiohttp.ClientError, OSError) as error:
            cause = str(error) or type(error).__name__
            raise ApiError(0, f"the API server at {host} does not answer: {cause}") from None

    async def _headers(self, method: str) -> dict[str, str]:
        headers = {
            "Accept": "application/json",
            "Content-Type": _PATCH if method == "PATCH" else "application/json",
            "User-Agent": "allotter",
        }
        settings: dict[str, Any] = await self._configuration.auth_settings()
        for setting in settings.values():
            headers[setting["key"]] = setting["value"].strip()
        return headers


def _message(body: bytes) -> str:
    with suppress(msgspec.DecodeError):
        return msgspec.json.decode(body, type=Status).message
    return body[:200].decode(errors="replace").strip()


@asynccontextmanager
async def connect(kubeconfig: str | None) -> AsyncIterator[ApiServer]:
    """With the given kubeconfig, or else as the service account of the pod that we run in."""
    configuration, loader = Configuration(), None
    if kubeconfig is not None and not _has_content(kubeconfig):
        raise Error(f"{kubeconfig}: the kubeconfig is missing or empty")
    try:
        if kubeconfig is None:
            load_incluster_config(configuration)
        else:
            loader = await load_kube_config(
                kubeconfig, client_configuration=configuration, persist_config=False
            )
        server = ApiServer(configuration, loader)
    except Exception as error:  # The loader lets the errors of YAML, TLS and plugins through.
        if kubeconfig is None:
            raise Error(f"outside a pod, give --kubeconfig FILE ({error})") from None
        raise Error(f"{kubeconfig}: not a usable kubeconfig: {_without_quotes(error)}") from None
    try:
        yield server
    finally:
        with anyio.CancelScope(shield=True):
            await server.close()


def _has_content(kubeconfig: str) -> bool:
    """As in $KUBECONFIG, several files may be named, and some of them may be absent."""
    paths = map(os.path.expanduser, kubeconfig.split(os.pathsep))
    return any(os.path.isfile(path) and os.path.getsize(path) for path in paths)


def _without_quotes(error: Exception) -> str:
    """YAML errors quote the file, which holds secrets."""
    if mark := getattr(error, "problem_mark", None):
        return f"invalid YAML at line {mark.line + 1}"
    return str(error)
