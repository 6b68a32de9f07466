"""Entries for the packaged programs, and traffic among the hosts that they speak of."""

from random import Random

from nfweave.lab.conformance.cases.common import DATAGRAM, NOT_WHOLE_IP, SEGMENT
from nfweave.models.p4 import programs
from tests.p4.hosted import written
from tests.p4.samples import PACKETS

HOSTS = 256


def _mac(side, host):
    return f"02:00:00:0{side}:{host // 256:02x}:{host % 256:02x}"


def _entry(match, action, **params):
    return {"match": match, "action": action, "params": params}


def _entries(name):
    hosts, hop = range(HOSTS), {"src": _mac(3, 0), "dst": _mac(3, 1)}
    match name:
        case "l2_switch":
            return [_entry({"dst": _mac(2, n)}, "forward", port=2 + n % 2) for n in hosts]
        case "mac_learning":
            return [_entry({"src": _mac(1, n), "ingress_port": 1}, "NoAction") for n in hosts]
        case "router":
            prefixes = [f"10.2.{n}.0/24" if n % 4 else f"10.2.{n}.0/28" for n in hosts if n % 16 != 1]
            return [_entry({"dst": each}, "forward", port=2, **hop) for each in (*prefixes, "10.2.0.0/16")]
        case "source_guard":
            return [_entry({"ingress_port": 1, "src": f"10.1.{n}.5"}, "NoAction") for n in hosts]
        case "firewall":
            denied = [{"src": f"10.1.{8 * n}.0/21", "protocol": 6, "dst_port": 20 + n} for n in range(32)]
            allowed = [{"src": "10.1.0.0/16", "dst": f"10.2.{8 * n}.0/21"} for n in range(32)]
            return [*(_entry(each, "deny") for each in denied), *(_entry(each, "allow") for each in allowed)]
    return [
        _entry({"src": f"10.1.{16 * (n // 2)}.0/20", "protocol": (6, 17)[n % 2]}, "mark", dscp=n) for n in range(32)
    ]


def guest(name):
    (table,) = programs.example(name)[0].tables
    groups = {1: [1, 2, 3]} if name == "l2_switch" else {}
    return written(programs.source(name), tables={table: {"entries": _entries(name)}}, groups=groups)


def _flows(count):
    random = Random(1)
    for _ in range(count):
        src, dst = random.randrange(HOSTS), random.randrange(HOSTS)
        kind, headers = random.choice([(DATAGRAM, 42), (SEGMENT, 54)])
        ends = {"eth_src": _mac(1, src), "eth_dst": _mac(2, dst), "src": f"10.1.{src}.5", "dst": f"10.2.{dst}.7"}
        yield kind.but(**ends, src_port=random.randrange(1024, 65536), payload=bytes(64 - headers))


def traffic(count=1024):
    """Frames of 64 bytes, for port 1. Every policy passes them all."""
    return [flow.build() for flow in _flows(count)]


def oddities():
    """Frames that take the other ways through the programs."""
    forms = ({"options": bytes([1] * 8)}, {"ttl": 1}, {"dst_port": 20}, {"fragment": 4}, {"dst": "10.3.0.1"})
    changed = [flow.but(**form).build() for flow in _flows(100) for form in forms]
    broken = [each if isinstance(each, bytes) else each.build() for each in NOT_WHOLE_IP.values()]
    samples = [sample.frame for each in PACKETS.values() for sample in each]
    return [*changed, *broken, *samples, *(changed[0][:length] for length in range(1, 64))]
