"""The ports that other devices' hosts choose in Python are the server's."""

from ipaddress import IPv4Address, IPv4Network
from random import Random

import pytest

from nfweave.models.flows import HASHES
from nfweave.models.ports import Binding, Ports
from tests.nodes.wire import key, key_of, quick_udp

OWN = key().flow_hash()


@pytest.mark.parametrize(
    ("public", "hashes"),
    [("203.0.113.1/32", (0, HASHES)), ("203.0.113.0/31", (OWN, OWN + 512)), ("203.0.0.0/16", (OWN, OWN + 1))],
)
def test_a_crowd_on_one_low_byte_gets_the_servers_ports(bench, public, hashes):
    """They spill over to other low bytes and other addresses, and in the narrow ranges some find none."""
    random, ports = Random(1), Ports()
    # Each client's four bytes have the same XOR, and so it has the same own address.
    clients = [random.randrange(256) * 0x101 for _ in range(4500)]
    frames = list(dict.fromkeys(quick_udp(each, random.randrange(256) << 8 | 40000 & 255) for each in clients))
    chosen = {key_of(frame): ports.take(key_of(frame), IPv4Network(public), hashes) for frame in frames}
    left = dict(bench.chain(["nat"], {"nat": {"public": public}}, hashes=hashes, flows=8192).send(frames).left)
    assert [binding and binding.outside(flow) for flow, binding in chosen.items()] == [
        key_of(left[place]) if place in left else None for place in range(len(frames))
    ]
    assert (None in chosen.values()) == (hashes != (0, HASHES))


def test_a_port_is_free_once_the_last_flow_of_its_endpoint_has_ended():
    ports, public = Ports(), IPv4Network("203.0.113.1/32")
    first, second, rival = key(), key(dst_port=80), key(src="10.1.0.2")
    own = Binding(IPv4Address("203.0.113.1"), 40000)
    assert ports.take(first, public) == own
    ports.adopt(second, own)
    for ended, port in ((first, 40256), (second, 40000)):
        ports.release(ended)
        assert ports.take(rival, public).port == port
        ports.release(rival)


def test_an_outside_key_that_another_device_gave_out_is_passed_over():
    taken = Ports().take(key(), IPv4Network("203.0.113.1/32"), in_use=lambda outside: outside.src_port == 40000)
    assert taken.port == (40000 + 101 * 256) % 65536 + 3 * 256
