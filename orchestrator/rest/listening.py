"""The service's socket and its TLS. Both are checked before anything slow is loaded."""

import socket
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from ipaddress import ip_address
from pathlib import Path
from typing import NamedTuple

from nfweave.models.errors import Fault, InputError

BACKLOG = 2048


class Tls(NamedTuple):
    certificate: Path
    key: Path | None
    """None if the certificate's file holds it."""


class Listener:
    """It has the port from the start, but connections are refused until `listen`."""

    def __init__(self, host: str, port: int, tls: Tls | None = None) -> None:
        self.tls = tls
        self._asked = f"port {port} of {host}"
        if tls:
            _check(tls)
        with self._explained():
            family, kind, protocol, _, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
            self.socket = socket.socket(family, kind, protocol)
            self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            self.socket.bind(address)

    @property
    def url(self) -> str:
        host, port = self.socket.getsockname()[:2]
        return f"http{'s' if self.tls else ''}://{f'[{host}]' if ':' in host else host}:{port}"

    @property
    def exposed(self) -> bool:
        """Tokens would cross a network in the clear."""
        return not (self.tls or ip_address(self.socket.getsockname()[0]).is_loopback)

    def listen(self) -> None:
        with self._explained():
            self.socket.listen(BACKLOG)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (OSError, UnicodeError) as error:
            cause = f"cannot listen on {self._asked}: {getattr(error, 'strerror', error)}"
            raise InputError(Fault(cause, "choose another --port or --host")) from None


def _check(tls: Tls) -> None:
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(*tls, password="")
    except OSError as error:
        fix = "give --tls-cert and --tls-key as PEM files that belong together, with no passphrase"
        raise InputError(Fault(f"the certificate cannot be used: {error.strerror}", fix, str(tls[0]))) from None
