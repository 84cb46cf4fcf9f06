"""What carries a repeated request: the transport of litellm's client, or a run's own sockets.

httpx's pool for threads holds 100 connections and looks through all of them for every request. So
where it would do no more than open a socket (no proxy, no test tool), a run keeps its own.
"""

from __future__ import annotations

import functools
import http.client
import selectors
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from .compat import direct_tls

_KEPT_SECONDS = 4.0  # many servers hang up after five
_BLOCK = 2**16
_Selector = getattr(selectors, "PollSelector", selectors.SelectSelector)


class Connections:
    """The sockets of one run. Each carries one request at a time."""

    def __init__(self) -> None:
        self._idle: dict[object, list[tuple[socket.socket, float]]] = {}
        self._closed = False

    def send(self, library: Any, transport: Any, request: Any) -> Any:
        """As `transport.handle_request`. `library` is httpx, under the name that the client has."""
        url = request.url
        if (tls := direct_tls(library, transport)) is None:
            return transport.handle_request(request)
        limits = request.extensions.get("timeout") or {}
        idle = self._idle.setdefault((transport, url.scheme, url.netloc), [])
        with _errors(library.ConnectTimeout, library.ConnectError):
            connection = _still_open(idle) or _connect(url, tls, limits.get("connect"))
        exchange = _exchange_in(library)(library, connection, lambda: self._keep(idle, connection))
        try:
            return exchange.begin(request, limits.get("read"))
        except BaseException:
            exchange.close()
            raise

    def _keep(self, idle: list[tuple[socket.socket, float]], connection: socket.socket) -> None:
        idle.append((connection, time.monotonic()))
        if self._closed:
            self.close()

    def close(self) -> None:
        """Those in use are closed as their replies end."""
        self._closed = True
        for idle in list(self._idle.values()):
            with suppress(IndexError):
                while True:
                    idle.pop()[0].close()


def _still_open(idle: list[tuple[socket.socket, float]]) -> socket.socket | None:
    """An idle connection has something to read only if the server has hung up."""
    with suppress(IndexError):
        while True:
            connection, since = idle.pop()
            with _Selector() as selector:
                selector.register(connection, selectors.EVENT_READ)
                if time.monotonic() - since < _KEPT_SECONDS and not selector.select(0):
                    return connection
            connection.close()
    return None


def _connect(url: Any, tls: Any, timeout: float | None) -> socket.socket:
    host, is_secure = url.raw_host.decode(), url.scheme == "https"
    plain = socket.create_connection((host, url.port or (443 if is_secure else 80)), timeout)
    plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return tls.wrap_socket(plain, server_hostname=host) if is_secure else plain


@contextmanager
def _errors(late: type[Exception], broken: type[Exception]) -> Iterator[None]:
    try:
        yield
    except (OSError, http.client.HTTPException) as error:
        raise (late if isinstance(error, TimeoutError) else broken)(str(error)) from error


class _Exchange:
    """One exchange on a connection, which is handed back only if the reply was read to its end."""

    def __init__(self, library: Any, connection: socket.socket, hand_back: Any) -> None:
        self._library, self._connection, self._hand_back = library, connection, hand_back
        self._reply = http.client.HTTPResponse(connection, method="POST")
        self._is_whole = False

    def begin(self, request: Any, timeout: float | None) -> Any:
        library, connection, reply = self._library, self._connection, self._reply
        host_first = sorted(request.headers.raw, key=lambda field: field[0].lower() != b"host")
        lines = [b"POST %s HTTP/1.1" % request.url.raw_path, *map(b": ".join, host_first)]
        with _errors(library.ReadTimeout, library.ReadError):
            if connection.gettimeout() != timeout:
                connection.settimeout(timeout)
            with suppress(ConnectionError):  # a server that refuses early has said why
                connection.sendall(b"\r\n".join((*lines, b"", request.content)))
            sent = time.monotonic()
            reply.begin()
            while reply.status < 200:  # such as "102 Processing", which the real reply follows
                if timeout and time.monotonic() - sent > timeout:
                    raise TimeoutError
                reply.headers = None  # type: ignore[assignment]
                reply.begin()
        headers = [(k.encode("latin-1"), v.encode("latin-1")) for k, v in reply.headers.raw_items()]
        extensions = {"network_stream": self}
        return library.Response(reply.status, headers=headers, stream=self, extensions=extensions)

    def __iter__(self) -> Iterator[bytes]:
        library, reply = self._library, self._reply
        with _errors(library.ReadTimeout, library.ReadError):
            while block := reply.read1(_BLOCK):
                yield block
            if reply.length:
                raise http.client.IncompleteRead(b"", reply.length)
        self._is_whole = True

    def get_extra_info(self, name: str) -> socket.socket:
        """By this the seam hangs up on a reply that is out of time."""
        return self._connection

    def close(self) -> None:
        self._reply.close()
        if self._is_whole and not self._reply.will_close:
            self._hand_back()
        else:
            self._connection.close()


@functools.cache
def _exchange_in(library: Any) -> type[_Exchange]:
    """httpx reads only a body that is of its own class."""
    return type("Exchange", (_Exchange, library.SyncByteStream), {})
