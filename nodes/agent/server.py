"""Serves a device, with a thread for each connection."""

import logging
import socket
import time
from contextlib import suppress
from threading import Lock, Thread

from nfweave.models.agents import channel
from nfweave.models.closing import Closing
from nfweave.models.drivers import Device
from nfweave.nodes.agent.calls import Calls
from nfweave.nodes.agent.listening import Listener, authenticate

log = logging.getLogger(__name__)

MAX_STRANGERS = 64
"""Peers that have yet to prove who they are. One more ends the oldest, so they cannot keep the controller out."""
MAX_CONNECTIONS = 256
_HANDSHAKE_SECONDS = 10
_SEND_SECONDS = 60
_QUIET_SECONDS = 10


class Agent(Closing):
    """It serves from when it is made until it is closed. It closes the listener, and not the device."""

    def __init__(self, device: Device, listener: Listener) -> None:
        self._calls, self._listener = Calls(device), listener
        self._strangers: dict[socket.socket, None] = {}
        self._known: set[socket.socket] = set()
        self._lock = Lock()
        self._closing = False
        self._next_warning = 0.0
        listener.listen()
        self._acceptor = Thread(target=self._accept, name="accept", daemon=True)
        self._acceptor.start()

    @property
    def address(self) -> str:
        return self._listener.endpoint.address

    def close(self) -> None:
        with self._lock:
            self._closing = True
            for stream in (self._listener.socket, *self._strangers, *self._known):
                _hang_up(stream)
        self._acceptor.join()
        self._listener.close()

    def _accept(self) -> None:
        while not self._closing:
            try:
                stream = self._listener.accept()
            except OSError:
                time.sleep(0.01)  # it may be out of file descriptors
                continue
            with self._lock:
                if len(self._strangers) >= MAX_STRANGERS:
                    _hang_up(oldest := next(iter(self._strangers)))
                    del self._strangers[oldest]
                self._strangers[stream] = None
                if self._closing:
                    _hang_up(stream)
            Thread(target=self._serve, args=(stream,), name="connection", daemon=True).start()

    def _serve(self, stream: socket.socket) -> None:
        try:
            if self._admit(stream):
                with suppress(OSError):
                    channel.send(stream, channel.frames({"nfweave_agent": channel.VERSION}), _SEND_SECONDS)
                    while True:
                        channel.send(stream, self._calls.answer(*channel.receive(stream, None)), _SEND_SECONDS)
        finally:
            with self._lock:
                self._strangers.pop(stream, None)
                self._known.discard(stream)
                stream.close()

    def _admit(self, stream: socket.socket) -> bool:
        try:
            authenticate(stream, _HANDSHAKE_SECONDS)
            with self._lock:
                if len(self._known) >= MAX_CONNECTIONS:
                    raise ConnectionRefusedError(f"{MAX_CONNECTIONS} are open already")
                self._strangers.pop(stream, None)
                self._known.add(stream)
        except OSError as error:
            if not self._closing and time.monotonic() > self._next_warning:
                self._next_warning = time.monotonic() + _QUIET_SECONDS
                log.warning("Refused a connection: %s", error)
            return False
        return True


def _hang_up(stream: socket.socket) -> None:
    """Wake the thread that waits on it. SSLSocket's own method would drop the TLS state under that thread."""
    with suppress(OSError):
        socket.socket.shutdown(stream, socket.SHUT_RDWR)
