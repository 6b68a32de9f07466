"""What a switch does with a packet, found by interpreting its compiled entries. Meters drop nothing here."""

from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

from nfweave.models.connections import ICMP, ICMPV6
from nfweave.models.flows import FlowKey
from nfweave.models.switching import WITH_PORTS
from nfweave.southbound.openflow.entries import NSH, Action, Encap, Flow, Move, Output, Program, Set, ToGroup
from nfweave.southbound.openflow.matches import family
from nfweave.southbound.openflow.pipeline import NSH_TYPE, Table, service_index

_STAYS_IN_THE_SWITCH = "in_port", "metadata", "reg"
_ECHO = {ICMP: ("icmpv4_type", 8), ICMPV6: ("icmpv6_type", 128)}


class Frame(NamedTuple):
    """A packet, as the fields that a switch reads in it. One that is left out is 0."""

    fields: Mapping[str, int]
    inner: "Frame | None" = None
    """What NSH carries."""


class Passage(NamedTuple):
    """One packet's way through one switch."""

    flows: list[Flow]
    missed: int | None
    """The table in which nothing matched."""
    port: int | None
    """None if it is dropped."""
    frame: Frame
    registers: Mapping[str, int]
    detoured: bool


class AmbiguousError(Exception):
    """Two flows of one priority match a packet and differ, so OpenFlow leaves open what happens."""


def frame_of(key: FlowKey, *, fragment: bool = False) -> Frame:
    """An ICMP packet is an echo request."""
    version = key.src.version
    fields = {"eth_type": family(version).value, "ip_proto": key.proto, "ip_frag": int(fragment)}
    fields |= {f"ipv{version}_src": int(key.src), f"ipv{version}_dst": int(key.dst)}
    if (name := WITH_PORTS.get(key.proto)) and not fragment:
        fields |= {f"{name}_src": key.src_port, f"{name}_dst": key.dst_port}
    elif key.proto in _ECHO and not fragment:
        fields.update([_ECHO[key.proto]])
    return Frame(fields)


class SwitchModel:
    def __init__(self, programs: Iterable[Program]) -> None:
        programs = list(programs)
        self._groups = {group.id: group for each in programs for group in each.groups}
        self._tables: dict[int, list[Flow]] = {}
        flows = dict.fromkeys(flow for each in programs for flow in (*each.flows, *each.shared))
        for flow in sorted(flows, key=lambda each: -each.priority):
            self._tables.setdefault(flow.table, []).append(flow)

    def run(self, port: int, frame: Frame, dead: Collection[int] = ()) -> Passage:
        """A packet comes in by `port`. The `dead` ports have no carrier."""
        packet, met = _Packet(port, frame), list[Flow]()
        table: int | None = Table.ADMIT
        while table is not None and (flow := self._look_up(table, packet)):
            met.append(flow)
            self._apply(flow.actions, packet, dead)
            table = flow.goto
        return Passage(met, table, packet.out, Frame(packet.fields, packet.inner), packet.registers, packet.detoured)

    def _look_up(self, table: int, packet: "_Packet") -> Flow | None:
        values, found = packet.fields | packet.registers, None
        for flow in self._tables.get(table, ()):
            if found and flow.priority < found.priority:
                break
            if all(values.get(field, 0) & (mask or -1) == value for field, value, mask in flow.match):
                if found and found[3:] != flow[3:]:
                    raise AmbiguousError(f"{found} and {flow}")
                found = found or flow
        return found

    def _apply(self, actions: Iterable[Action], packet: "_Packet", dead: Collection[int]) -> None:
        for action in actions:
            match action:
                case Set(field, value):
                    packet[field] = value
                case Move(source, target, bits, offset):
                    mask = (1 << bits) - 1
                    packet[target] = packet[target] & ~(mask << offset) | (packet[source] & mask) << offset
                case Output(port):
                    packet.out = None if port == packet["in_port"] else port
                case ToGroup(number):
                    buckets = self._groups[number].buckets
                    packet.detoured = buckets[0][0] in dead
                    self._apply(next((does for watched, does in buckets if watched not in dead), ()), packet, dead)
                case Encap(header):
                    packet.encapsulate(header)
                case _:
                    packet.decapsulate()


class _Packet:
    def __init__(self, port: int, frame: Frame) -> None:
        self.fields, self.inner = dict(frame.fields), frame.inner
        self.registers = {"in_port": port}
        self.out: int | None = None
        self.detoured = False
        self._bare = False
        """It starts with NSH, and has no Ethernet header."""

    def __getitem__(self, field: str) -> int:
        return self._home(field).get(field, 0)

    def __setitem__(self, field: str, value: int) -> None:
        self._home(field)[field.removesuffix("_nxm")] = value

    def encapsulate(self, header: int) -> None:
        self._bare = header == NSH
        if self._bare:
            self.inner = Frame(self.fields, self.inner)
            self.fields = {"eth_type": NSH_TYPE, "nsh_si": service_index(0)}

    def decapsulate(self) -> None:
        if self._bare:
            inner = self.inner or Frame({})
            self.fields, self.inner = dict(inner.fields), inner.inner
        self._bare = not self._bare

    def _home(self, field: str) -> dict[str, int]:
        return self.registers if field.startswith(_STAYS_IN_THE_SWITCH) else self.fields
