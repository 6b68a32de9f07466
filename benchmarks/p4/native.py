"""The policies written straight for SWX, as one would for speed.

A policy is one pipeline. Its programs share one parser, which goes no deeper than they need, and one checksum. A key
that lies in one header is matched there, and a packet that is dropped meets nothing more.
"""

from nfweave.nodes.p4.switch import Entry

_STRUCTS = {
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

_ACTIONS = {
    "pass": {"instructions": ["return"]},
    "drop": {"instructions": ["drop"]},
    "learn": {"instructions": ["mov f.digest.mac m.mac", "mov f.digest.port m.port", "extern f.digest", "return"]},
    "switch": {
        "args": "port",
        "instructions": ["jmpeq BACK t.port m.port", "mov m.out t.port", "return", "BACK : drop"],
    },
    "flood": {
        "instructions": [
            *("mov f.multicast.ports 1", "shl f.multicast.ports m.port", "xor f.multicast.ports 14"),
            *("extern f.multicast", "mov m.out 511", "return"),
        ]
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
_TABLES = {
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


def _ip_parser(otherwise):
    return [
        *(f"jmpneq {otherwise} h.ethernet.type 0x800", f"jmplt {otherwise} f.arrival.length 34", "extract h.ip"),
        *("mov m.extra 0", "jmpeq PARSED h.ip.first 0x45"),
        *("mov m.extra h.ip.first", "and m.extra 15", f"jmplt {otherwise} m.extra 5", "sub m.extra 5", "shl m.extra 2"),
        *("mov m.a m.extra", "add m.a 34", f"jmplt {otherwise} f.arrival.length m.a", "extract h.options m.extra"),
    ]


def pipeline(programs):
    lines = ["rx m.out", "extern f.arrival", "jmplt DROP f.arrival.length 14", "extract h.ethernet"]
    if {"mac_learning", "l2_switch", "source_guard"} & set(programs):
        lines.append("mov m.port f.arrival.port")
    if not {"l2_switch", "router"} & set(programs):
        lines.append("mov m.out 4")
    has_ip = False
    for name in programs:
        steps = [step for step in _TABLES[name][2] if step != "mov m.src h.ip.src" or step not in lines]
        steps.append(f"{'RULES : ' * (name == 'firewall')}table {name}")
        if name in ("router", "qos") and not has_ip:
            lines += _ip_parser("DROP" if name == "router" else "END")
            steps[0], has_ip = f"PARSED : {steps[0]}", True
        lines += steps
    if has_ip:
        lines += [
            "mov h.ip.checksum 0",
            "ckadd h.ip.checksum h.ip",
            "jmpnv END h.options",
            "ckadd h.ip.checksum h.options",
        ]
    lines += ["END : emit h.ethernet", *["emit h.ip", "emit h.options"] * has_ip, "tx m.out", "DROP : drop"]
    return {
        "structs": _STRUCTS,
        "headers": {name: name for name in ("ethernet", "ip", "options", "ports")},
        "metadata": "fields",
        "digest": "learned",
        "actions": _ACTIONS,
        "tables": {
            name: {"key": key, "actions": actions, "default": actions[0], "size": 4096}
            for name, (key, actions, _) in _TABLES.items()
            if name in programs
        },
        "instructions": lines,
    }


def entries(name, guest):
    """The guest's own, for its native table."""
    (filling,) = guest.contents.tables.values()
    for values, masks, priority, call in ((e.values, e.masks, e.priority, e.call) for e in filling.entries):
        action, args = call.action.rpartition(".")[2], call.args
        action = {"NoAction": "pass", "allow": "pass", "deny": "drop"}.get(action, action)
        if action == "forward":
            action = "route" if name == "router" else "switch"
        key = tuple(zip(values, masks, strict=True))
        if name == "router":
            key = ((values[0], masks[0].bit_count()),)
        elif name == "firewall":
            key = (*key[:3], (values[3] << 16 | values[4], masks[3] << 16 | masks[4]))
        elif name == "qos":
            args = tuple(dscp << 2 for dscp in args)
        else:
            key = values
        yield Entry(name, key, action, args, priority)
