"""Planes of the packaged programs, written straight for SWX as one would for speed.

A plane's programs share one parser, which goes no deeper than they need, and one checksum. A key that lies in one
header is matched there, and a packet that is dropped meets nothing more.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from nfweave.models.p4.allocation import Plane
from nfweave.models.p4.changes import Match
from nfweave.nodes.p4.layout import DROP_PORT, Action, Pipeline, Table
from nfweave.nodes.p4.switch import Entry, Switch

_STRUCTS: dict[str, Sequence[Sequence[Any]]] = {
    "ethernet": [("dst", 48), ("src", 48), ("type", 16)],
    "ip": [
        *[("first", 8), ("tos", 8), ("length", 16), ("id", 16), ("fragment", 16), ("ttl", 8), ("protocol", 8)],
        *[("checksum", 16), ("src", 32), ("dst", 32)],
    ],
    "options": [("data", 320, "varbit")],
    "ports": [("both", 32)],
    "fields": [(name, 64) for name in ("port", "out", "mac", "src", "dst", "protocol", "ports", "extra", "a")],
    "learned": [("mac", 64), ("port", 64)],
    "port": [("port", 64)],
    "hop": [("port", 64), ("src", 48), ("dst", 48)],
    "class": [("tos", 8)],
}

_ACTIONS: dict[str, Action] = {
    "pass": {"instructions": ["return"]},
    "drop": {"instructions": ["drop"]},
    "learn": {"instructions": ["mov f.digest.mac m.mac", "mov f.digest.port m.port", "extern f.digest", "return"]},
    "switch": {
        "args": "port",
        "instructions": ["jmpeq BACK t.port m.port", "mov m.out t.port", "return", "BACK : drop"],
    },
    "route": {
        "args": "hop",
        "instructions": [
            "mov m.out t.port",
            "mov h.ethernet.src t.src",
            "mov h.ethernet.dst t.dst",
            "sub h.ip.ttl 1",
            "return",
        ],
    },
    "mark": {"args": "class", "instructions": ["and h.ip.tos 3", "or h.ip.tos t.tos", "return"]},
}

# Each program's one table: its key, its actions with the default first, and what fills the key.
_TABLES: dict[str, tuple[list[tuple[str, str]], list[str], list[str]]] = {
    "mac_learning": ([("m.mac", "exact"), ("m.port", "exact")], ["learn", "pass"], ["mov m.mac h.ethernet.src"]),
    "l2_switch": ([("h.ethernet.dst", "exact")], ["flood", "switch", "drop"], []),
    "router": ([("h.ip.dst", "lpm")], ["drop", "route"], ["jmplt DROP h.ip.ttl 2"]),
    "source_guard": ([("m.port", "exact"), ("m.src", "exact")], ["drop", "pass"], ["mov m.src h.ip.src"]),
    "firewall": (
        [(f"m.{name}", "ternary") for name in ("src", "dst", "protocol", "ports")],
        ["drop", "pass"],
        [
            *("mov m.src h.ip.src", "mov m.dst h.ip.dst", "mov m.protocol h.ip.protocol", "mov m.ports 0"),
            *("jmpeq UDP m.protocol 17", "jmpneq RULES m.protocol 6"),
            *("UDP : mov m.a h.ip.fragment", "and m.a 0x1fff", "jmpneq RULES m.a 0"),
            *("add m.extra 38", "jmplt DROP f.arrival.length m.extra", "lookahead h.ports", "mov m.ports h.ports.both"),
        ],
    ),
    "qos": ([("h.ip.src", "ternary"), ("h.ip.protocol", "ternary")], ["pass", "mark"], []),
}
_LABEL = re.compile(r"\b(?!DROP)[A-Z]+\b")


def _ip_parser(otherwise: str) -> list[str]:
    return [
        *(f"jmpneq {otherwise} h.ethernet.type 0x800", f"jmplt {otherwise} f.arrival.length 34", "extract h.ip"),
        *("mov m.extra 0", "jmpeq PARSED h.ip.first 0x45"),
        *("mov m.extra h.ip.first", "and m.extra 15", f"jmplt {otherwise} m.extra 5", "sub m.extra 5", "shl m.extra 2"),
        *("mov m.a m.extra", "add m.a 34", f"jmplt {otherwise} f.arrival.length m.a", "extract h.options m.extra"),
    ]


def _flood(plane: Plane) -> Action:
    group = plane.guests["l2_switch"].contents.groups.get(1, ())
    members, ports = sum(1 << plane.ports[port] for port in group if port in plane.ports), "f.multicast.ports"
    others = f"mov {ports} 1", f"shl {ports} m.port", f"and {ports} {members}", f"xor {ports} {members}"
    return {"instructions": [*others, "extern f.multicast", f"mov m.out {DROP_PORT}", "return"]}


def _control(name: str, plane: Plane) -> list[str]:
    programs, lines, has_ip = plane.guests.keys(), [], False
    if {"mac_learning", "l2_switch", "source_guard"} & programs:
        lines.append("mov m.port f.arrival.port")
    if not {"l2_switch", "router"} & programs:
        lines.append(f"mov m.out {plane.ports[0]}")
    for program in programs:
        steps = [step for step in _TABLES[program][2] if step != "mov m.src h.ip.src" or step not in lines]
        steps.append(f"{'RULES : ' * (program == 'firewall')}table {name}_{program}")
        if program == "source_guard" and not has_ip:
            lines += ["jmpneq END h.ethernet.type 0x800", "jmplt END f.arrival.length 34", "lookahead h.ip"]
        elif program in ("router", "qos") and not has_ip:
            lines += _ip_parser("DROP" if program == "router" else "END")
            steps[0], has_ip = f"PARSED : {steps[0]}", True
        lines += steps
    if has_ip:
        lines += ["mov h.ip.checksum 0", "ckadd h.ip.checksum h.ip"]
        lines += ["jmpnv END h.options", "ckadd h.ip.checksum h.options"]
    lines += ["END : emit h.ethernet", *["emit h.ip", "emit h.options"] * has_ip, "tx m.out"]
    return [_LABEL.sub(rf"\g<0>_{name}", line) for line in lines]


def pipeline(planes: Mapping[str, Plane]) -> Pipeline:
    """Guests are named for their programs. The first plane gets every port that is not another's."""
    lines = ["rx m.out", "extern f.arrival", "jmplt DROP f.arrival.length 14", "extract h.ethernet"]
    others = list(planes)[1:]
    lines += [f"jmpeq {name} f.arrival.port {port}" for name in others for port in planes[name].ports.values()]
    actions, tables = dict(_ACTIONS), dict[str, Table]()
    for name, plane in planes.items():
        first, *rest = _control(name, plane)
        lines += [f"{name} : {first}" if name in others else first, *rest]
        if "l2_switch" in plane.guests:
            actions[f"{name}_flood"] = _flood(plane)
        for program in plane.guests:
            key, offered, _ = _TABLES[program]
            offered = [f"{name}_flood" if each == "flood" else each for each in offered]
            tables[f"{name}_{program}"] = {"key": key, "actions": offered, "default": offered[0], "size": 4096}
    return {
        "structs": _STRUCTS,
        "headers": {name: name for name in ("ethernet", "ip", "options", "ports")},
        "metadata": "fields",
        "digest": "learned",
        "actions": actions,
        "tables": tables,
        "instructions": [*lines, "DROP : drop"],
    }


def _entries(name: str, plane: Plane, program: str) -> Iterator[Entry]:
    """The guest's own, with the switch's numbers for its ports."""
    (filling,) = plane.guests[program].contents.tables.values()
    for entry in filling.entries:
        values, masks, args = entry.values, entry.masks, entry.call.args
        action = entry.call.action.rpartition(".")[2]
        action = {"NoAction": "pass", "allow": "pass", "deny": "drop"}.get(action, action)
        if action == "forward":
            action, args = "route" if program == "router" else "switch", (plane.ports[args[0]], *args[1:])
        key: tuple[Match, ...] = tuple(zip(values, masks, strict=True))
        match program:
            case "router":
                key = ((values[0], masks[0].bit_count()),)
            case "firewall":
                key = (*key[:3], (values[3] << 16 | values[4], masks[3] << 16 | masks[4]))
            case "qos":
                args = tuple(dscp << 2 for dscp in args)
            case "mac_learning":
                key = values[0], plane.ports[values[1]]
            case "source_guard":
                key = plane.ports[values[0]], values[1]
            case _:
                key = values
        yield Entry(f"{name}_{program}", key, action, args, entry.priority)


_IDLE: Pipeline = {"structs": _STRUCTS, "metadata": "fields", "instructions": ["rx m.out", "drop"]}


class Native(Switch):
    """The hypervisor's host and type of table, with a pipeline that is made for its planes."""

    def __init__(self, ports: Sequence[str] = (), **options: Any) -> None:
        super().__init__(_IDLE, ports, **options)
        self._planes: dict[str, Plane] = {}

    def host(self, name: str, plane: Plane) -> None:
        """Forwarding stops meanwhile."""
        self._planes[name] = plane
        self.load(pipeline(self._planes))
        planes = self._planes.items()
        self.commit(entry for name, each in planes for guest in each.guests for entry in _entries(name, each, guest))
