"""Figure 8: throughput as middleboxes are added."""

from collections.abc import Iterator
from statistics import fmean

from nfweave.dashboards.page import Axis
from nfweave.dashboards.reproduction import Mark, Panel
from nfweave.models.catalogue import catalogue
from nfweave.models.devices import Kind
from nfweave.models.plan import ChainPlan
from nfweave.models.progress import silent
from nfweave.models.readers.scenario import read_scenario
from nfweave.orchestrator.planner import make_plan
from nfweave.scenarios.experiments.claims import Claim, Data
from nfweave.scenarios.experiments.confv import SIZES
from nfweave.scenarios.experiments.experiment import Experiment, Finding
from nfweave.scenarios.experiments.run import Run, RunError, point

_FUNCTION = "sqli_detector"
_FLEET: tuple[Kind, ...] = ("fpga",) * 2 + ("server",) * 8
_CEILING = 0.95
_CARRIED, _IDEAL = "carried", "ideal"


def alone(kind: Kind) -> float:
    """The bit/s of one middlebox that is never idle."""
    profile = catalogue().functions[_FUNCTION].profiles[kind]
    seconds = [max(8 * size / profile.throughput, 1 / (profile.packet_rate or float("inf"))) for size in SIZES]
    return 8 * fmean(SIZES) / fmean(seconds)


def carried(fleet: tuple[Kind, ...], seed: int, duration: str) -> float:
    """At the highest rate that is admitted, to a hundredth of the ideal."""

    def planned(rate: float) -> ChainPlan:
        room = {"fpga": {"luts": 10**6, "regions": 1}, "server": {"cores": 1}}
        devices = [{"name": kind, "count": fleet.count(kind), "capacity": room[kind]} for kind in dict.fromkeys(fleet)]
        ends = {"name": "web", "from": "site", "to": "site", "functions": [_FUNCTION], "reverse_rate": 0}
        chain = ends | {"rate": f"{rate // 1e6:.0f}Mbps", "traffic": {"packet_size": list(SIZES)}}
        settings = {"seed": seed, "max_utilization": _CEILING, "simulation": {"duration": duration}}
        scenario = read_scenario({"devices": devices, "chains": [chain], **settings})
        return make_plan(scenario, "online", 10, silent, None, simulate=True).chains[0]

    ideal = sum(map(alone, fleet))
    for rate in (ideal * percent / 100 for percent in range(round(100 * _CEILING), 0, -1)):
        if seen := planned(rate).simulated:
            return seen.throughput_bps
    raise RunError("no rate is admitted")


def _findings(run: Run) -> Iterator[Finding]:
    seeds = run.seeds(1, 5)
    for count in range(1, len(_FLEET) + 1):
        rates = [carried(_FLEET[:count], seed, run.pick("10ms", "50ms")) for seed in seeds]
        yield point("throughput", _CARRIED, "simulated", count, rates, seeds)
        yield point("throughput", _IDEAL, "simulated", count, sum(map(alone, _FLEET[:count])))
    yield Mark(panel="throughput", x=_FLEET.count("fpga"), label="last FPGA")


def _slopes(data: Data) -> float:
    rates, boards = data.series("throughput", _CARRIED), _FLEET.count("fpga")
    return rates[boards] / boards / ((rates[len(_FLEET)] - rates[boards]) / (len(_FLEET) - boards))


def _unmodelled(data: Data) -> str:
    share = data.y("throughput", _CARRIED, len(_FLEET)) / data.y("throughput", _IDEAL, len(_FLEET))
    return (
        f"Ten middleboxes carry {share:.0%} of the ideal, under a ceiling of {_CEILING:.0%}. But the simulator has no "
        "coordinator that could slow them, as no packet waits for nfweave's store. confv-fig7 measures the store."
    )


FIGURE_8 = Experiment(
    "One chain is spread by flow hash over two FPGAs, and then up to eight servers with one core each, and each runs "
    "one SQL-injection detector. Their speeds are the catalogue's: the RTL's at 250 MHz, and the node's as it was "
    f"calibrated. The chain asks for the highest rate that the planner admits with `max_utilization` at {_CEILING}, "
    f"and the packet simulator carries that, in Poisson arrivals of {SIZES[0]} to {SIZES[-1]:,} bytes. The ideal is "
    "the sum of what each could carry alone. No port limits them, where the paper's have 1 Gbit/s.",
    [Panel(name="throughput", title="Total throughput", x=Axis("Middleboxes", "count"), y=Axis("Throughput", "bps"))],
    _findings,
    [
        Claim(
            "An FPGA adds more than a server: the first slope over the second",
            "VI",
            "at least",
            1,
            "factor",
            _slopes,
            "Our servers run DPDK and Hyperscan, and the paper's run Bro in VirtualBox.",
        ),
        Claim("The coordinator keeps ten middleboxes close to the ideal", "VI", "about", 1, "share", None, _unmodelled),
    ],
)
