"""Figures 7 to 9: the tables and metadata that the hypervisor declares, and the tables that a packet meets."""

import struct
from collections.abc import Iterator
from functools import partial

from nfweave.dashboards.page import Axis
from nfweave.dashboards.reproduction import Panel
from nfweave.lab.conformance.cases.common import DATAGRAM, FORMS
from nfweave.lab.hypervisor import Hypervisor, over_ethernet, packaged, written
from nfweave.models.p4.allocation import Allocator, Guest, Plane
from nfweave.models.p4.changes import Entry
from nfweave.models.p4.pipeline import PIPELINE, sizes
from nfweave.nodes.p4.switch import Frame
from nfweave.scenarios.experiments.claims import Claim, Data
from nfweave.scenarios.experiments.experiment import Experiment, Finding
from nfweave.scenarios.experiments.hypervdp.contest import NO_HYPER4, OURS
from nfweave.scenarios.experiments.hypervdp.workload import entry
from nfweave.scenarios.experiments.run import Run, RunError, point

_DECLARED, _FILLED = "nfweave declares", "Of those, the program has entries in"
_STAGES, _PRIMITIVES = 5, 9
_WORD = 64


def declared(slots: int) -> set[str]:
    """The pipeline's tables, less those of its later slots."""
    return PIPELINE.tables.keys() - {sizes.table_name(n) for n in range(slots * sizes.SLOT_TABLES, sizes.TABLES)}


def staged(stages: int, primitives: int) -> Guest:
    """Tables in a row. Each has an action that sets so many fields, and no later action makes that needless."""
    fields = range(primitives)
    params = ", ".join(f"bit<6> v{n}" for n in fields)
    declarations, tables = [], {}
    for stage in range(stages):
        steps = " ".join(f"hdr.tag.value[{7 * n + 5}:{7 * n}] = v{n};" for n in fields)
        declarations.append(
            f"action set{stage}({params}) {{ {steps} }}"
            f"table stage{stage} {{ key = {{ hdr.tag.value: exact; }} actions = {{ set{stage}; NoAction; }} }}"
        )
        tables[f"stage{stage}"] = {"entries": [entry({"value": stage}, f"set{stage}", **{f"v{n}": 1 for n in fields})]}
    applied = " ".join(f"{table}.apply();" for table in tables)
    return written(over_ethernet(applied, " ".join(declarations), tagged=True), tables=tables)


def _filled(stages: int, primitives: int) -> set[str]:
    update = Allocator().load("plane", Plane({"guest": staged(stages, primitives)}, ports={0: 1}))
    return {change.table for change in (*update.prepare, *update.tidy) if isinstance(change, Entry)}


def _tables(_: Run) -> Iterator[Finding]:
    for primitives in range(1, _PRIMITIVES + 1):
        filled = _filled(_STAGES, primitives)
        yield point("primitives", _DECLARED, "measured", primitives, len(filled | declared(sizes.SLOTS)))
        yield point("primitives", _FILLED, "measured", primitives, len(filled))
    for slots in range(1, sizes.SLOTS + 1):
        yield point("slots", _DECLARED, "measured", slots, len(declared(slots)))
    yield point("slots", "HyperVDP", "from the paper", 8, 197)
    yield point("slots", "Hyper4, more than", "from the paper", 8, 650)


TABLES = Experiment(
    f"Tables are counted in the description that the switch's pipeline is made from. In (a), programs of {_STAGES} "
    "tables, whose actions set 1 to 9 fields, are compiled and placed. The pipeline is the shipped one of "
    f"{sizes.SLOTS} slots, where the paper builds one of 5. In (b), the count for fewer slots leaves out the later "
    "slots' tables; those pipelines are not built. One of our match tables has a key as wide as all the paper's "
    "together, so fewer tables need not mean less memory on an ASIC.",
    [
        Panel(
            name="primitives",
            title=f"(a) A program of {_STAGES} stages",
            x=Axis("Primitives in an action", "count"),
            y=Axis("Tables", "count"),
        ),
        Panel(name="slots", title="(b) By slots", x=Axis("Slots", "count"), y=Axis("Tables", "count", log=True)),
    ],
    _tables,
    [
        Claim(
            "Tables declared for actions of 9 primitives, over those for 1",
            "V-A1",
            "at most",
            1,
            "factor",
            lambda data: data.y("primitives", _DECLARED, _PRIMITIVES) / data.y("primitives", _DECLARED, 1),
            "Long actions were given tables that the pipeline lacks.",
        ),
        Claim(
            "Tables declared for 8 slots",
            "V-A1",
            "at most",
            197,
            "count",
            lambda data: data.y("slots", _DECLARED, 8),
            "Our slots are laid out otherwise.",
        ),
        Claim(
            "Tables in a slot",
            "Figure 6",
            "at most",
            24,
            "count",
            lambda data: data.y("slots", _DECLARED, 8) - data.y("slots", _DECLARED, 7),
            "Our slots are laid out otherwise.",
        ),
        Claim("Tables that Hyper4 declares for 8 stages", "V-A1", "at least", 650, "count", None, NO_HYPER4),
    ],
)

_BITS = {
    "Header": (800, 800, f"Tables match a packet's first {sizes.WINDOW_BYTES} bytes, where the paper's match 100."),
    "User": (
        256,
        256,
        f"A program may have {sizes.VARIABLES:,} words of fields and variables, since a software switch pays only "
        "for those that it touches. No ASIC has that many.",
    ),
    "Control": (
        312,
        2256,
        f"Each of our {len(PIPELINE.fields)} fields is a 64-bit word, which is quickest on a processor. They take in "
        f"{sizes.KEY_WORDS} words of keys, {len(PIPELINE.digest)} of a digest and the operands of hashes and meters.",
    ),
    "Total": (1368, 3312, "Nearly all of it is the room for programs' variables."),
}
"""HyperVDP's, Hyper4's, and why ours is more."""


def _metadata(_: Run) -> Iterator[Finding]:
    ours = {
        "Header": max(key.width for table in PIPELINE.tables.values() for key in table.keys if key.field == "window"),
        "User": _WORD * PIPELINE.variables,
        "Control": _WORD * len(PIPELINE.fields),
    }
    for part, bits in (ours | {"Total": sum(ours.values())}).items():
        yield point("bits", OURS, "measured", part, bits)
        yield point("bits", "HyperVDP", "from the paper", part, _BITS[part][0])
        yield point("bits", "Hyper4", "from the paper", part, _BITS[part][1])


METADATA = Experiment(
    "Bits are counted in the description that the switch's pipeline is made from. The header is the window that "
    "tables match, the user's part is the array of variables, and control is every other field of a packet.",
    [Panel(name="bits", title="Metadata of a packet", x=Axis("", "text"), y=Axis("Bits", "count", log=True))],
    _metadata,
    [
        *(
            Claim(
                f"{part} metadata, in bits",
                "Figure 8",
                "at most",
                bits,
                "count",
                partial(Data.y, panel="bits", series=OURS, x=part),
                why,
            )
            for part, (bits, _, why) in _BITS.items()
        ),
        Claim("Hyper4's control metadata, over the hypervisor's", "V-A2", "at least", 6, "factor", None, NO_HYPER4),
    ],
)

_USUAL, _UNUSUAL = "nfweave", "nfweave, with IP options or a flood"
_OPTIONS = DATAGRAM.but(**FORMS["IPv4 options"]).build()
_ASKING = struct.pack("!HHHBBH6s4B6x4B18x", 0x806, 1, 0x800, 6, 4, 1, DATAGRAM.build()[6:12], 10, 1, 0, 5, 10, 1, 0, 1)
_FUNCTIONS = {
    "Switch": (("mac_learning", "l2_switch"), DATAGRAM.build(), DATAGRAM.but(eth_dst="ff:ff:ff:ff:ff:ff").build()),
    "Firewall": (("firewall",), DATAGRAM.build(), _OPTIONS),
    "Router": (("router",), DATAGRAM.build(), _OPTIONS),
    "ARP proxy": (("arp_proxy",), b"\xff" * 6 + DATAGRAM.build()[6:12] + _ASKING, None),
}
"""Its programs, its usual packet, and one that takes a long way."""
_MET = {"Switch": (2, 13, 5), "Firewall": (3, 22, 8), "Router": (4, 28, 16), "ARP proxy": (4, 48, 10)}
_PLATFORMS = "Native P4", "Hyper4", "HyperVDP"


def _lookups(_: Run) -> Iterator[Finding]:
    with Hypervisor() as switch:
        for function, (names, *frames) in _FUNCTIONS.items():
            guests = {name: packaged(name) for name in names}
            switch.host("plane", Plane(guests, ports={port: port for port in range(4)}))
            own = sum(len(guest.compiled.program.tables) for guest in guests.values())
            yield point("tables", "Our programs' own tables", "measured", function, own)
            for series, data in zip((_USUAL, _UNUSUAL), frames, strict=True):
                if data:
                    if not switch.run([frame := Frame(data, 1)])[0]:
                        raise RunError(f"{function} dropped its packet")
                    yield point("tables", series, "measured", function, switch.lookups_for(frame).total())
            for platform, tables in zip(_PLATFORMS, _MET[function], strict=True):
                yield point("tables", platform, "from the paper", function, tables)


LOOKUPS = Experiment(
    "The packaged programs run on the hypervisor, and the switch counts one packet's lookups, with that which finds "
    "its virtual data plane. The switch is MAC learning and then L2 forwarding, as in the paper; its flood is to a "
    "group of three. The paper does not give its other programs, which have three or four tables where ours have one "
    "table and conditions, so those are the same functions but not the same programs.",
    [Panel(name="tables", title="Tables that a packet meets", x=Axis("", "text"), y=Axis("Lookups", "count"))],
    _lookups,
    [
        *(
            Claim(
                f"{function}: tables that the usual packet meets",
                "Figure 9",
                "at most",
                tables[2],
                "count",
                partial(Data.y, panel="tables", series=_USUAL, x=function),
                "Our compiler spends lookups on parsing, on conditions and on going from one program to the next.",
            )
            for function, tables in _MET.items()
        ),
        Claim("Hyper4's tables at run time, over the hypervisor's", "V-A3", "at least", 2, "factor", None, NO_HYPER4),
    ],
)
