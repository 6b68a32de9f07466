"""The paper's Figure 16: ten switches, their cables, and the virtual data planes of each.

A plane is found by the port that a packet comes in by. So flows within a pod and flows between pods each have cables
of their own, and each server has a host for either kind.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Literal, NamedTuple

from nfweave.models.p4.allocation import Plane
from nfweave.scenarios.experiments.hypervdp.workload import Written, entry, filled, mac

Kind = Literal["within", "between"]
KINDS: tuple[Kind, ...] = "within", "between"
SERVERS = range(4)
_POLICIES = {
    ("between", "edge"): ("l2_switch", "source_guard"),
    ("between", "aggregate"): ("l2_switch",),
    ("between", "core"): ("router", "firewall", "qos"),
    ("within", "edge"): ("mac_learning", "l2_switch", "source_guard", "qos"),
    ("within", "aggregate"): ("mac_learning", "l2_switch", "qos"),
}


class Place(NamedTuple):
    tier: str
    number: int


class End(NamedTuple):
    """Of a flow."""

    kind: Kind
    server: int

    @property
    def address(self) -> str:
        return f"10.{1 + KINDS.index(self.kind)}.{self.server}.5"

    @property
    def mac(self) -> str:
        return mac(1 + KINDS.index(self.kind), self.server)

    @property
    def peers(self) -> list["End"]:
        others = (End(self.kind, each) for each in SERVERS if each != self.server)
        return [each for each in others if (each.server // 2 == self.server // 2) == (self.kind == "within")]

    @property
    def next_hop(self) -> str:
        return self.peers[0].mac if self.kind == "within" else mac(3, self.server % 2)

    def path(self, to: "End") -> list[Place]:
        """The sender picks one of the two ways up."""
        way = self.server % 2
        up, down = (Place("aggregate", each.server // 2 * 2 + way) for each in (self, to))
        middle = [up] if self.kind == "within" else [up, Place("core", way), down]
        edges = Place("edge", self.server), Place("edge", to.server)
        return [Place("host", self.server), edges[0], *middle, edges[1], Place("host", to.server)]


ENDS = [End(kind, server) for kind in KINDS for server in SERVERS]


class _Hop(NamedTuple):
    source: End
    target: End
    mac: str
    """The frame's destination, as it comes in."""
    sender: str
    """And its source."""
    way_in: int
    way_out: int


_ENTRY: dict[str, Callable[[_Hop], Written]] = {
    "mac_learning": lambda hop: entry({"src": hop.sender, "ingress_port": hop.way_in}, "NoAction"),
    "l2_switch": lambda hop: entry({"dst": hop.mac}, "forward", port=hop.way_out),
    "router": lambda hop: entry(
        {"dst": f"{hop.target.address}/32"}, "forward", port=hop.way_out, src=hop.mac, dst=hop.target.mac
    ),
    "source_guard": lambda hop: entry({"ingress_port": hop.way_in, "src": hop.source.address}, "NoAction"),
    "firewall": lambda hop: entry({"src": hop.source.address, "dst": hop.target.address, "protocol": 6}, "allow"),
    "qos": lambda hop: entry({"src": hop.source.address, "protocol": 6}, "mark", dscp=10),
}


class Design(NamedTuple):
    """Of one switch."""

    ports: list[tuple[Kind, Place]]
    """What each leads to."""
    planes: dict[Kind, Plane]


def designs() -> dict[Place, Design]:
    found = defaultdict[Place, Design](lambda: Design([], {}))
    hops = defaultdict[tuple[Place, Kind], list[_Hop]](list)
    for source, target in ((end, peer) for end in ENDS for peer in end.peers):
        path, macs = source.path(target), (source.next_hop, source.mac)
        for before, here, after in zip(path, path[1:], path[2:], strict=False):
            ports, ways = found[here].ports, [(source.kind, before), (source.kind, after)]
            ports += [each for each in ways if each not in ports]
            hops[here, source.kind].append(_Hop(source, target, *macs, *map(ports.index, ways)))
            if here.tier == "core":
                macs = target.mac, source.next_hop
    for (place, kind), passing in hops.items():
        guests = {name: filled(name, _once(map(_ENTRY[name], passing))) for name in _POLICIES[kind, place.tier]}
        own = {port: port for hop in passing for port in (hop.way_in, hop.way_out)}
        found[place].planes[kind] = Plane(guests, ports=own)
    return dict(found)


def _once(entries: Iterable[Written]) -> list[Written]:
    return list({repr(each): each for each in entries}.values())
