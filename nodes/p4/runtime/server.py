"""Where the service listens: TCP with mutual TLS, or a Unix socket that only its owner can open."""

import os
from concurrent.futures import ThreadPoolExecutor

import grpc

from nfweave.models.closing import Closing
from nfweave.models.errors import Fault, InputError
from nfweave.models.p4.runtime import MOST_BYTES, credentials, target
from nfweave.models.tls import Tls
from nfweave.models.wiring import Endpoint
from nfweave.nodes.agent.listening import Listener
from nfweave.nodes.p4.runtime.arbitration import MAX_CONTROLLERS
from nfweave.nodes.p4.runtime.service import Service

_CALLS = 2 * MAX_CONTROLLERS
_OPTIONS = {
    "grpc.max_receive_message_length": MOST_BYTES,
    "grpc.so_reuseport": 0,
    "grpc.server_handshake_timeout_ms": 10_000,
    # A controller that has vanished gives up its stream.
    "grpc.keepalive_time_ms": 10_000,
}


class Server(Closing):
    """It serves from when it is made until it is closed. It does not close the service."""

    def __init__(self, service: Service, endpoint: Endpoint, tls: Tls | None = None) -> None:
        # The agent's rules and messages. Left to itself, gRPC would take over a socket that is in use.
        Listener(endpoint, tls).close()
        if tls:
            tls.server()  # gRPC would not say what is wrong with the files
        self._threads = ThreadPoolExecutor(_CALLS, "p4runtime")
        handler = grpc.method_handlers_generic_handler("p4.v1.P4Runtime", service.handlers())
        self._server = grpc.server(self._threads, [handler], None, list(_OPTIONS.items()), _CALLS)
        self.endpoint = endpoint
        before = os.umask(0o077)
        try:
            if tls and endpoint.scheme != "unix":
                port = self._server.add_secure_port(target(endpoint), credentials(tls).to_server_credentials())
                self.endpoint = endpoint._replace(port=port)
            else:
                self._server.add_insecure_port(target(endpoint))
        except RuntimeError:
            raise InputError(Fault(f"cannot listen on {endpoint.address}", "choose another --listen")) from None
        finally:
            os.umask(before)
        self._server.start()

    def close(self) -> None:
        self._server.stop(None).wait()
        self._threads.shutdown()
