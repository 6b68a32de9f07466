"""Table I: what each core takes of an FPGA."""

from collections.abc import Iterator

from nfweave.dashboards.page import Axis
from nfweave.dashboards.reproduction import Panel
from nfweave.models.catalogue import synthesised
from nfweave.models.synthesis import SHELL
from nfweave.scenarios.experiments.claims import Claim, Data
from nfweave.scenarios.experiments.confv import TITLES
from nfweave.scenarios.experiments.experiment import Experiment, Finding
from nfweave.scenarios.experiments.run import Run, point

_SQLI = TITLES["sqli_detector"]
_ROWS = TITLES | {SHELL: "Shell, or NIOS II system"}
_PANELS = "luts", "flip_flops", "ram"
_STATED = {
    "nat": (56_345, 59_637, 18.202624),
    "sqli_detector": (86_127, 51_009, 1.726768),
    "syn_flood_detector": (16_273, 10_467, 1.191936),
    "firewall": (11_328, 12_379, 1.442816),
    SHELL: (24_634, 34_340, 3.412704),
}
_MHZ = 100


def _findings(_: Run) -> Iterator[Finding]:
    modules, tools = synthesised().modules, set()
    for name, title in _ROWS.items():
        found = modules[name]
        if size := found.size:
            tools.add(size.tool)
            counts = size.luts, size.flip_flops, 1024 * size.ram_kbits / 1e6
            for panel, ours, theirs in zip(_PANELS, counts, _STATED[name], strict=True):
                yield point(panel, "nfweave", "RTL", title, ours)
                yield point(panel, "CoNFV", "from the paper", title, theirs)
        if name != SHELL:
            yield point("clock", "nfweave", "RTL", title, found.clock.mhz if found.clock else None)
            yield point("clock", "CoNFV", "from the paper", title, _MHZ)
    yield f"The counts are from {', '.join(sorted(tools))}."


def _luts(name: str) -> Claim:
    return Claim(
        f"{TITLES[name]}: LUTs",
        "Table I",
        "about",
        _STATED[name][0],
        "count",
        lambda data: data.y("luts", "nfweave", TITLES[name]),
        "The core is another design, for 100 Gbit/s, and another tool counts it in another family's LUTs.",
    )


def _over_the_next(data: Data) -> float:
    return data.y("luts", "nfweave", _SQLI) / max(data.y("luts", "nfweave", e) for e in TITLES.values() if e != _SQLI)


_CORE = Axis("", "text")
TABLE_1 = Experiment(
    "The counts are those that `nfweave fpga synth` found of the Verilog, as the catalogue keeps them. They are not "
    "found again here, as a core takes up to forty minutes. Sizes are for UltraScale+, at 512 bits and with tables of "
    "4,096 entries, and RAM is that of whole blocks. Clock rates are after routing on an ECP5, at 64 bits. The "
    "paper's cores are on a Stratix V, so the two compare only roughly. Our shell, with four regions, does in logic "
    "and on the host what the paper's soft processor does.",
    [
        Panel(name="luts", title="Logic", x=_CORE, y=Axis("LUTs", "count")),
        Panel(name="flip_flops", title="Registers", x=_CORE, y=Axis("Flip-flops", "count")),
        Panel(name="ram", title="Block memory", x=_CORE, y=Axis("Mbit")),
        Panel(name="clock", title="Clock rate", x=_CORE, y=Axis("MHz")),
    ],
    _findings,
    [
        Claim(
            "The SQL-injection detector takes the most logic: its LUTs over the next core's",
            "VI",
            "at least",
            1,
            "factor",
            _over_the_next,
            "Another of our cores is larger.",
        ),
        *map(_luts, TITLES),
        Claim(
            "All circuits run at this many MHz",
            "VI",
            "at least",
            _MHZ,
            "number",
            lambda data: min(data.y("clock", "nfweave", each) for each in TITLES.values()),
            "The ECP5 is a much slower family than the Stratix V, and the only one that an open tool routes these on.",
        ),
    ],
)
