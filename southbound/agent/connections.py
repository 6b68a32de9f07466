"""Connections to one agent: dialling, timeouts, and coming back after a loss."""

import socket
import ssl
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from threading import Lock
from typing import Any

from nfweave.models.agents import channel
from nfweave.models.drivers import UnreachableError
from nfweave.models.errors import BadValueError
from nfweave.models.tls import Tls, identity
from nfweave.models.wiring import Endpoint
from nfweave.southbound.redialling import Redialler


class Connections:
    """Each call in progress has a connection to itself, so a slow one holds up no other thread's."""

    def __init__(self, name: str, endpoint: Endpoint, tls: Tls | None, dial_timeout: float) -> None:
        if endpoint.scheme != "unix" and tls is None:
            raise BadValueError(f"the agent at {endpoint.address} needs certificates", "make them with `nfweave keys`")
        self._name, self._endpoint, self._dial_timeout = name, endpoint, dial_timeout
        self._context = tls.client() if tls and endpoint.scheme != "unix" else None
        self._idle: list[socket.socket] = []
        self._lock = Lock()
        self.redialler = Redialler(name, self.connect)

    def exchange(self, request: Sequence[bytes], timeout: float) -> tuple[Any, list[Any]]:
        try:
            if stream := self._take():
                # It may have closed while it lay idle. Calls are idempotent, so one more try is safe.
                with suppress(ConnectionError, ssl.SSLError):
                    return self._use(stream, request, timeout)
            return self._use(self._dial(), request, timeout)
        except OSError as error:
            raise self._lose(error) from error

    def connect(self) -> None:
        try:
            self._keep(self._dial())
        except OSError as error:
            raise self._lose(error) from error

    def close(self) -> None:
        self.redialler.closed.set()
        self._drop_idle()

    def _use(self, stream: socket.socket, request: Sequence[bytes], timeout: float) -> tuple[Any, list[Any]]:
        try:
            channel.send(stream, request, timeout)
            answer = channel.receive(stream, timeout)
        except BaseException:
            stream.close()
            raise
        self._keep(stream)
        return answer

    def _dial(self) -> socket.socket:
        if self.redialler.closed.is_set():
            raise ConnectionAbortedError("its driver has been closed")
        with ExitStack() as on_failure:
            if self._endpoint.scheme == "unix":
                stream = on_failure.enter_context(socket.socket(socket.AF_UNIX))
                stream.settimeout(self._dial_timeout)
                stream.connect(self._endpoint.host)
            else:
                stream = on_failure.enter_context(socket.create_connection(self._endpoint[1:], self._dial_timeout))
            channel.tune(stream)
            if self._context:
                expected = identity("agent", self._name)
                stream = on_failure.enter_context(self._context.wrap_socket(stream, server_hostname=expected))
            if channel.receive(stream, self._dial_timeout)[0] != {"nfweave_agent": channel.VERSION}:
                raise channel.ProtocolError("it is not an agent of this version of nfweave")
            on_failure.pop_all()
        return stream

    def _take(self) -> socket.socket | None:
        with self._lock:
            return self._idle.pop() if self._idle else None

    def _keep(self, stream: socket.socket) -> None:
        with self._lock:
            self._idle.append(stream)
        self.redialler.found()
        if self.redialler.closed.is_set():
            self._drop_idle()

    def _drop_idle(self) -> None:
        while stream := self._take():
            stream.close()

    def _lose(self, error: OSError) -> UnreachableError:
        self._drop_idle()
        return self.redialler.lose(self._explain(error))

    def _explain(self, error: OSError) -> str:
        if isinstance(error, ssl.SSLCertVerificationError):
            mismatch = "mismatch" in error.verify_message
            why = f"its certificate is not that of '{self._name}'" if mismatch else error.verify_message
        elif isinstance(error, ssl.SSLError):
            why = f"TLS failed ({(error.reason or 'closed').lower().replace('_', ' ')})"
        else:
            why = "it did not answer in time" if isinstance(error, TimeoutError) else error.strerror or str(error)
        return f"the agent at {self._endpoint.address} cannot be reached: {why}"
