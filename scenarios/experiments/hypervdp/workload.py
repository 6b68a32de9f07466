"""The paper's policies, entries for their programs, and traffic among the hosts that those speak of."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from random import Random
from typing import Any

from nfweave.lab.conformance.cases.common import DATAGRAM, NOT_WHOLE_IP, SEGMENT
from nfweave.lab.conformance.frames import Frame
from nfweave.models.p4 import programs
from nfweave.models.p4.allocation import Guest, Plane
from nfweave.models.p4.compiler import Compiled, compile_program
from nfweave.models.p4.entries import ProgramConfig, resolve

POLICIES = {
    1: ("l2_switch",),
    2: ("mac_learning", "l2_switch"),
    3: ("mac_learning", "qos"),
    4: ("router",),
    5: ("router", "firewall"),
    6: ("router", "source_guard", "firewall"),
    7: ("mac_learning", "router", "source_guard", "firewall", "qos"),
}
"""Its Figure 14."""
HOSTS, FLOWS = 256, 1024

Written = dict[str, Any]


def entry(match: Mapping[str, object], action: str, **params: object) -> Written:
    return {"match": match, "action": action, "params": params}


@cache
def _compiled(name: str) -> Compiled:
    return compile_program(programs.example(name)[0])


def filled(name: str, entries: Sequence[Written], groups: Mapping[int, Sequence[int]] | None = None) -> Guest:
    """A packaged program, with these in its one table."""
    compiled = _compiled(name)
    (table,) = compiled.program.tables
    config = ProgramConfig.model_validate({"tables": {table: {"entries": entries}}, "groups": groups or {}})
    return Guest(compiled, resolve(compiled.program, config))


def mac(side: int, host: int) -> str:
    return f"02:00:00:0{side}:{host // 256:02x}:{host % 256:02x}"


def _entries(name: str) -> list[Written]:
    hosts, hop = range(HOSTS), {"src": mac(3, 0), "dst": mac(3, 1)}
    match name:
        case "l2_switch":
            return [entry({"dst": mac(2, n)}, "forward", port=2) for n in hosts]
        case "mac_learning":
            return [entry({"src": mac(1, n), "ingress_port": 1}, "NoAction") for n in hosts]
        case "router":
            prefixes = [f"10.2.{n}.0/24" if n % 4 else f"10.2.{n}.0/28" for n in hosts if n % 16 != 1]
            return [entry({"dst": each}, "forward", port=2, **hop) for each in (*prefixes, "10.2.0.0/16")]
        case "source_guard":
            return [entry({"ingress_port": 1, "src": f"10.1.{n}.5"}, "NoAction") for n in hosts]
        case "firewall":
            denied = [{"src": f"10.1.{8 * n}.0/21", "protocol": 6, "dst_port": 20 + n} for n in range(32)]
            allowed = [{"src": "10.1.0.0/16", "dst": f"10.2.{8 * n}.0/21"} for n in range(32)]
            return [*(entry(each, "deny") for each in denied), *(entry(each, "allow") for each in allowed)]
    return [entry({"src": f"10.1.{16 * (n // 2)}.0/20", "protocol": (6, 17)[n % 2]}, "mark", dscp=n) for n in range(32)]


@cache
def guest(name: str) -> Guest:
    return filled(name, _entries(name), {1: [1, 2, 3]} if name == "l2_switch" else None)


def plane(names: Sequence[str]) -> Plane:
    """It takes the traffic from the switch's port 0 to its port 1."""
    way_out = 2 if {"l2_switch", "router"} & set(names) else 0
    return Plane({name: guest(name) for name in names}, ports={1: 0, way_out: 1, 3: 2})


def _flows(count: int, size: int, seed: int) -> Iterator[Frame]:
    random = Random(seed)
    for _ in range(count):
        src, dst = random.randrange(HOSTS), random.randrange(HOSTS)
        kind, headers = random.choice([(DATAGRAM, 42), (SEGMENT, 54)])
        ends: Written = {
            "eth_src": mac(1, src),
            "eth_dst": mac(2, dst),
            "src": f"10.1.{src}.5",
            "dst": f"10.2.{dst}.7",
        }
        yield kind.but(**ends, src_port=random.randrange(1024, 65536), payload=bytes(size - headers))


@cache
def traffic(size: int = 64, seed: int = 1) -> list[bytes]:
    """A frame of each flow. Every policy passes them all."""
    return [flow.build() for flow in _flows(FLOWS, size, seed)]


@cache
def oddities() -> list[bytes]:
    """Frames that take the other ways through the programs."""
    forms: list[Written] = [{"options": bytes([1] * 8)}, {"ttl": 1}, {"dst_port": 20}, {"fragment": 4}]
    forms += [{"dst": "10.3.0.1"}, {"src": "10.1.0.6"}, {"eth_src": mac(4, 0)}, {"eth_dst": "ff:ff:ff:ff:ff:ff"}]
    changed = [flow.but(**form).build() for flow in _flows(100, 64, 1) for form in forms]
    broken = [each if isinstance(each, bytes) else each.build() for each in NOT_WHOLE_IP.values()]
    return [*changed, *broken, *(changed[0][:length] for length in range(1, 64))]
