"""Serves the console, the API and the probes from a background thread."""

import socket
import threading
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager

import uvicorn

from oddframe.errors import ConfigError
from oddframe.store.database import Database
from oddframe.web.access import Access, is_loopback
from oddframe.web.app import create_app
from oddframe.web.probes import Metrics

_GRACE = 3


@contextmanager
def serving(
    db: Database,
    *,
    host: str,
    port: int,
    token: str | None,
    metrics: Metrics | None = None,
    names: Collection[str] = (),
) -> Iterator[str]:
    """Yields the base URL. Port 0 picks a free one. `names` are further host names that requests may use."""
    with closing(_listen(host, port, guarded=bool(token))) as listener:
        config = uvicorn.Config(
            create_app(db, Access(token, [host, *names]), metrics),
            ws="none",
            log_config=None,
            access_log=False,
            server_header=False,
            timeout_graceful_shutdown=_GRACE,
        )
        server = uvicorn.Server(config)
        thread = threading.Thread(target=server.run, args=([listener],), name="web", daemon=True)
        url = _url(*listener.getsockname()[:2])
        thread.start()
        try:
            yield url
        finally:
            server.should_exit = True
            thread.join()


def _listen(host: str, port: int, *, guarded: bool) -> socket.socket:
    try:
        found = socket.getaddrinfo(host or None, port, type=socket.SOCK_STREAM, flags=socket.AI_PASSIVE)
    except (OSError, UnicodeError) as error:
        raise ConfigError(f"--host {host!r} is not an address of this machine: {error}") from error
    family, kind, protocol, _, address = min(found, key=lambda each: each[0] != socket.AF_INET)
    if not guarded and not is_loopback(str(address[0])):
        raise ConfigError(
            f"--host {host} would show your frames to the network; set ODDFRAME_TOKEN to a long random secret"
        )
    try:
        bound = socket.create_server(address, family=family)
    except OSError as error:
        raise ConfigError(
            f"cannot serve on {host}:{port}: {str(error.strerror).partition(' (')[0]}; "
            "choose another --port or --host"
        ) from error
    # asyncio turns Nagle's algorithm off only where the protocol is named; with it on, replies wait 40 ms.
    return socket.socket(family, kind, protocol, bound.detach())


def _url(address: str, port: int) -> str:
    address = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(address, address)
    return f"http://[{address}]:{port}" if ":" in address else f"http://{address}:{port}"
