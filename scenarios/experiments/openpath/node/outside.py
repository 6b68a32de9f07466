"""Table 5 and Figures 25 and 26: functions inside the switch, against functions that it must send packets to."""

from collections.abc import Iterator
from functools import partial

from nfweave.dashboards.reproduction import Panel
from nfweave.lab import ovs_dpdk
from nfweave.lab.doctor import install
from nfweave.scenarios.experiments.claims import Claim, Data, UntestableError
from nfweave.scenarios.experiments.experiment import Experiment, Finding
from nfweave.scenarios.experiments.openpath.node import measuring
from nfweave.scenarios.experiments.openpath.node.functions import FIREWALL
from nfweave.scenarios.experiments.openpath.node.layouts import Case, Layout
from nfweave.scenarios.experiments.openpath.node.measuring import LATENCY_AXIS, LENGTH_AXIS, LONGEST, RATE_AXIS
from nfweave.scenarios.experiments.openpath.node.open_vswitch import switched_rates
from nfweave.scenarios.experiments.run import Run, point

_SIZE = 256
_INSIDE, _OUTSIDE, _OVS = "In the node", "Outside the node", "Outside OVS-DPDK"
_LAYOUTS = {Layout.CALLS: _INSIDE, Layout.PROCESSES: _OUTSIDE}
_TABLE = {
    "OpenPATH": {1: (9.45e9, 127), 2: (9.36e9, 132), 4: (9.27e9, 142)},
    "OVS-DPDK": {1: (8.87e9, 178), 2: (8.24e9, 254), 4: (7.20e9, 378)},
    "OVS in the kernel": {1: (7.82e9, 254), 2: (6.14e9, 328), 4: (5.26e9, 478)},
}
"""By the chain's length: rate and latency."""
_NO_OVS = f"Open vSwitch on DPDK is not installed ({install(ovs_dpdk.PACKAGE)})."

_CHAINS = (
    f"Chains of a stateless firewall with 200 rules get {_SIZE}-byte packets. In the node they are calls on one core. "
    "Outside, a process on a second core runs them all, and a packet crosses memif to it and back for each."
)
_PEER = "Open vSwitch does the same with a port and a rule for each function, and its default caches."


def _on_the_node(run: Run, panel: str, lengths: list[int]) -> Iterator[Finding]:
    measure = measuring.rates if panel == "rate" else measuring.latencies
    cases = (Case((FIREWALL,) * length, layout, _SIZE) for layout in _LAYOUTS for length in lengths)
    for case, values in measure(run, cases).items():
        yield point(panel, _LAYOUTS[case.layout], "measured", case.length, values)


def _switched(run: Run) -> dict[int, tuple[float, ...]]:
    lengths = list(measuring.lengths(run))
    found = [switched_rates(FIREWALL, lengths, _SIZE) for _ in range(measuring.launches(run))]
    return dict(zip(lengths, zip(*found, strict=True), strict=True))


def _on_open_vswitch(run: Run, lengths: list[int]) -> Iterator[Finding]:
    if ovs_dpdk.PROGRAM.exists():
        yield from (point("rate", _OVS, "measured", length, run.once(_switched)[length]) for length in lengths)
    else:
        yield _NO_OVS


def _rates(run: Run) -> Iterator[Finding]:
    lengths = list(measuring.lengths(run))
    yield from _on_the_node(run, "rate", lengths)
    yield from _on_open_vswitch(run, lengths)


def _table(run: Run) -> Iterator[Finding]:
    lengths = list(_TABLE["OpenPATH"])
    yield from _on_the_node(run, "rate", lengths)
    yield from _on_the_node(run, "latency", lengths)
    for series, rows in _TABLE.items():
        for length, (rate, latency) in rows.items():
            yield point("rate", series, "from the paper", length, rate)
            yield point("latency", series, "from the paper", length, latency)
    yield from _on_open_vswitch(run, lengths)  # last, so that the other series look the same in both panels


def _against_ovs(data: Data, length: int) -> float:
    try:
        return data.y("rate", _INSIDE, length) / data.y("rate", _OVS, length)
    except KeyError:
        raise UntestableError(_NO_OVS) from None


def _added(data: Data, series: str, length: int) -> float:
    return data.y("latency", series, length) - data.y("latency", series, 1)


_SLOW = "This core is slower than the paper's cores together, or it had other work."
_NO_LINE = "One core runs the whole chain, and no line holds its rate level, so each function lowers it."

SWITCHING = Experiment(
    f"{_CHAINS} {_PEER} The paper does not name its function, and gives the chains two, four and six cores. Its "
    f"rates end at a 10 Gbit/s line, and its latencies include NICs and a generator. {measuring.RATE_METHOD} "
    f"{measuring.LATENCY_METHOD} {measuring.LAUNCH_METHOD}",
    [
        Panel(name="rate", title="Rate", x=LENGTH_AXIS, y=RATE_AXIS._replace(log=True)),
        Panel(name="latency", title="Latency", x=LENGTH_AXIS, y=LATENCY_AXIS._replace(log=True)),
    ],
    _table,
    [
        Claim(
            "Rate of four functions in the switch",
            "Table 5",
            "at least",
            9.27e9,
            "bps",
            lambda data: data.y("rate", _INSIDE, 4),
            _SLOW,
        ),
        Claim(
            "That rate, against OVS-DPDK's",
            "Table 5",
            "at least",
            9.27 / 7.20,
            "factor",
            partial(_against_ovs, length=4),
            "Open vSwitch and its functions have two cores, and the node has one.",
        ),
        Claim(
            "Latency that the second to fourth functions add",
            "Table 5",
            "at most",
            142 - 127,
            "us",
            partial(_added, series=_INSIDE, length=4),
            _SLOW,
        ),
        Claim(
            "OVS-DPDK's latency with four functions, against OpenPATH's",
            "Table 5",
            "about",
            378 / 142,
            "factor",
            None,
            "Both figures include NICs and a generator, and timing Open vSwitch needs a third core to send from.",
        ),
    ],
)

RATE = Experiment(
    f"{_CHAINS} {_PEER} The paper chains load balancers, but the first of those leaves the others nothing to balance. "
    f"{measuring.RATE_METHOD} {measuring.LAUNCH_METHOD}",
    [Panel(name="rate", title=f"Rate of {_SIZE}-byte packets", x=LENGTH_AXIS, y=RATE_AXIS)],
    _rates,
    [
        Claim(
            "Six functions in the switch are faster than outside OVS-DPDK",
            "Section 7.4",
            "at least",
            1,
            "factor",
            partial(_against_ovs, length=LONGEST),
            "Open vSwitch and its functions have two cores, and the node has one.",
        ),
        Claim(
            "In the switch the rate is sustained: six functions, against one",
            "Section 7.4",
            "about",
            1,
            "factor",
            lambda data: data.y("rate", _INSIDE, LONGEST) / data.y("rate", _INSIDE, 1),
            _NO_LINE,
        ),
    ],
)

LATENCY = Experiment(
    f"{_CHAINS} That process stands for the paper's virtual machines. {measuring.LATENCY_METHOD} "
    f"{measuring.LAUNCH_METHOD}",
    [Panel(name="latency", title=f"Latency of {_SIZE}-byte packets", x=LENGTH_AXIS, y=LATENCY_AXIS)],
    lambda run: _on_the_node(run, "latency", list(measuring.lengths(run))),
    [
        Claim(
            "Latency grows faster with the chain outside the switch than in it",
            "Section 7.4",
            "at least",
            1,
            "factor",
            lambda data: _added(data, _OUTSIDE, LONGEST) / _added(data, _INSIDE, LONGEST),
            "Other work on the machine disturbed the measurement.",
        )
    ],
)
