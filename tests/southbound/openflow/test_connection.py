"""The connection, against scripted peers on private sockets, and against Open vSwitch for TLS."""

import random
import socket
import threading
from contextlib import contextmanager, suppress

import pytest

from nfweave.models.drivers import DriverError, UnreachableError
from nfweave.models.keys import make_keys
from nfweave.models.tls import Tls
from nfweave.models.wiring import Endpoint
from nfweave.southbound.openflow import messages
from nfweave.southbound.openflow.connection import HEADER, Connection
from nfweave.southbound.openflow.neighbours import Neighbours, announcement
from nfweave.southbound.openflow.probes import Prober
from tests.southbound.openflow.rig import Rig, SwitchBench, scenario_of
from tests.waiting import until

GREETING = HEADER.pack(4, 0, 8, 1) + HEADER.pack(4, 21, 8, 0xFFFFFFFF)


@contextmanager
def peer(script):
    """Gives a connection to a peer that reads our hello, and then runs `script(stream)`."""
    with socket.create_server(("127.0.0.1", 0)) as server:

        def serve():
            with server.accept()[0] as stream, suppress(OSError):
                stream.recv(24, socket.MSG_WAITALL)
                script(stream)
                while stream.recv(4096):
                    pass

        thread = threading.Thread(target=serve)
        thread.start()
        connection = Connection(Endpoint("tcp", *server.getsockname()), None, lambda *_: None)
        try:
            yield connection
        finally:
            connection.close()
            thread.join()


def test_echoes_are_answered_while_no_call_is_made():
    replies = []

    def script(stream):
        for byte in GREETING + HEADER.pack(4, 2, 12, 77) + b"ping":
            stream.sendall(bytes([byte]))
        replies.append(stream.recv(12, socket.MSG_WAITALL))

    with peer(script) as connection:
        connection.start()
        assert until(lambda: replies) == [HEADER.pack(4, 3, 12, 77) + b"ping"]


@pytest.mark.parametrize(
    "answer",
    [HEADER.pack(1, 0, 8, 1), b"SSH-2.0-OpenSSH\r\n", HEADER.pack(4, 0, 0, 1), HEADER.pack(4, 1, 12, 0) + bytes(4)],
)
def test_a_peer_that_speaks_something_else_is_named(answer):
    with (
        peer(lambda stream: stream.sendall(answer)) as connection,
        pytest.raises(UnreachableError, match=r"OpenFlow 1\.3"),
    ):
        connection.session()


def test_a_switch_that_falls_silent_costs_one_timeout():
    with peer(lambda stream: stream.sendall(GREETING)) as connection:
        session = connection.session()
        with pytest.raises(UnreachableError, match=r"no answer in 0\.05 s"):
            session.exchange([], 0.05)
        with pytest.raises(UnreachableError):
            connection.session()


def test_a_switch_with_another_sites_certificate_is_refused(ovs):
    keys, others = ovs.folder / "keys", ovs.folder / "others"
    make_keys(keys, switches=["b"])
    make_keys(others)
    ca, certificate, key = map(str, Tls.in_folder(keys, "switch", "b"))
    ovs.vsctl("set-ssl", key, certificate, ca)
    with Rig(ovs, scenario_of("a-b", "b-c")) as rig:
        SwitchBench(rig, keys)
        sites = rig.wiring["sites"]
        sites["a"]["switch"], sites["b"]["switch"] = sites["b"]["switch"], sites["a"]["switch"]
        with pytest.raises(UnreachableError, match="certificate is not this site's"):
            rig.driver().switch("a").heartbeat(1)


def test_no_bytes_from_a_switch_or_a_link_crash_the_readers():
    draw, neighbours, prober = random.Random(1), Neighbours("a"), Prober()
    honest, refused = announcement("b", "a-b"), 0
    for _ in range(3000):
        spoiled = bytearray(honest[: draw.randrange(len(honest) + 1)])
        for _ in range(draw.randrange(3) if spoiled else 0):
            spoiled[draw.randrange(len(spoiled))] = draw.randrange(256)
        neighbours.hear(1, bytes(spoiled))
        neighbours.fault("a-b", 1, "b")
        prober.hear(prober._mark + draw.randbytes(draw.randrange(12)), 0)
        messages.packet_in(draw.randbytes(draw.randrange(80)))
        try:
            list(messages.flows_in([bytes(16) + draw.randrange(100).to_bytes(2) + draw.randbytes(draw.randrange(100))]))
        except DriverError:
            refused += 1
    assert 0 < refused < 3000
    neighbours.hear(1, honest)
    assert neighbours.heard(1)[:2] == (b"b", b"a-b")
