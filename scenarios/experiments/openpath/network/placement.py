"""Figures 27 to 30: what each solver makes of the same requests."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import product
from statistics import fmean

from nfweave.dashboards.page import Axis
from nfweave.dashboards.reproduction import Panel
from nfweave.scenarios.experiments.claims import Claim, Data
from nfweave.scenarios.experiments.experiment import Experiment, Finding
from nfweave.scenarios.experiments.openpath.network.cluster import CLUSTERS, LINEAR, MIXED, RANDOM, place
from nfweave.scenarios.experiments.run import Run, point

_OURS, _BASELINES = "joint", ("strawman", "nfp", "parabox")
_MOST, _SHAPES, _JUDGED = 300, (LINEAR, RANDOM), "star"

_Case = tuple[str, str, str, int]
"""A cluster, a solver, the chains' shape and their number."""
_Results = dict[_Case, list[Mapping[str, float | None]]]


def _seeds(run: Run) -> list[int]:
    return run.seeds(1, 3)


def _placed(run: Run, shapes: Sequence[str], requests: Sequence[int]) -> _Results:
    solvers, seeds = run.solvers(_OURS, "online", *_BASELINES), _seeds(run)
    cases = list(product(run.pick([_JUDGED], list(CLUSTERS)), solvers, shapes, requests))
    calls = (
        partial(place, solvers[solver], name, shape, count, seed)
        for (name, solver, shape, count), seed in product(cases, seeds)
    )
    found = iter(run.each(calls))
    return {case: [next(found) for _ in seeds] for case in cases}


def _growing(run: Run) -> _Results:
    return _placed(run, [MIXED], run.pick((20, 100, _MOST), (20, 60, 100, 150, 200, 250, _MOST)))


def _saturated(run: Run) -> _Results:
    return _placed(run, _SHAPES, [_MOST])


def _findings(results: Callable[[Run], _Results], figure: str, run: Run) -> Iterator[Finding]:
    for (cluster, solver, shape, requests), rows in run.once(results).items():
        values = [value for row in rows if (value := row[figure]) is not None]
        yield point(cluster, solver, "simulated", requests if shape == MIXED else shape, values, _seeds(run))


def _panels(x: Axis, y: Axis) -> list[Panel]:
    return [Panel(name=name, title=each.title, x=x, y=y) for name, each in CLUSTERS.items()]


def _lead(data: Data, x: float | str) -> float:
    """Over the best baseline."""
    return data.y(_JUDGED, _OURS, x) / max(data.y(_JUDGED, each, x) for each in _BASELINES)


def _below(lower: str, higher: str, data: Data) -> float:
    return 1 - data.y(_JUDGED, lower, _MOST) / data.y(_JUDGED, higher, _MOST)


def _nfp_to_least(data: Data) -> float:
    return data.y(_JUDGED, "nfp", _MOST) / min(data.y(_JUDGED, each, _MOST) for each in _BASELINES if each != "nfp")


_REQUESTS = Axis("Requests", "count")
_SET_UP = (
    "The planner places one-way requests of 100 to 500 Mbit/s in 256-byte packets, between edge sites chosen at "
    "random, and the simulator sends their packets. Servers are the paper's: 24 cores and 20 Gbit/s. A visit to one "
    "takes 120 us, links are 10 Gbit/s and 5 us, and functions have the `papers` profiles. The paper does not "
    "describe its requests. `joint` is nfweave's default solver, which sees them all at once. `online` and the "
    "baselines take them as they come. The baselines follow the paper's sentence on each, and all share instances and "
    "run independent functions in parallel. `parabox` needs a server for each function, so it refuses a chain that is "
    "longer than the cluster. Claims are judged on `joint`, with 300 requests, on the paper's cluster of a core and "
    "two edges. A quick run has no other."
)
_MIXED = f"{_SET_UP} Each chain has 2 to 7 functions, and a latency bound of 0.5 to 1 ms."
_NFP_FITS = (
    "A whole chain fits on one server here, and shares its instances, so `nfp` loses little by keeping it there."
)

THROUGHPUT = Experiment(
    f"{_SET_UP} Here 300 requests, more than fit, all want one chain: 7 functions in a line, or 12 in a random order, "
    "of which the compiler makes a graph.",
    _panels(Axis("", "text"), Axis("Throughput", "bps")),
    partial(_findings, _saturated, "throughput"),
    [
        Claim(
            "The gain in throughput over the best other method, as the mean of both graphs",
            *("7.5", "about", 0.15, "share", lambda data: fmean(_lead(data, each) for each in _SHAPES) - 1),
            f"{_NFP_FITS} Every method that fills the cores carries about the same.",
        ),
        Claim(
            "It outperforms every baseline in all cases: the least ratio of throughputs",
            *("7.5", "at least", 1, "factor", lambda data: min(_lead(data, each) for each in _SHAPES)),
            "`joint` seeks the most requests and not the most traffic, so it prefers small ones.",
        ),
        Claim(
            "The gain over FlexChain on realistic graphs", "7.5", "about", 0.05, "share", None, "FlexChain is left out."
        ),
    ],
)
UTILIZATION = Experiment(
    f"{_MIXED} The figure is the share of all cores' time that accepted packets take. The planner's ceiling is 80%.",
    _panels(_REQUESTS, Axis("Cores' time in use", "share")),
    partial(_findings, _growing, "busy"),
    [
        Claim(
            "Nodes are used more than by any other method: the ratio to the best",
            *("7.5", "at least", 1, "factor", lambda data: _lead(data, _MOST)),
            f"{_NFP_FITS} `joint` seeks the most requests, so it prefers those that take little work.",
        )
    ],
)
ACCEPTANCE = Experiment(
    _MIXED,
    _panels(_REQUESTS, Axis("Accepted requests", "count")),
    partial(_findings, _growing, "accepted"),
    [
        Claim(
            "How many fewer requests the strawman accepts",
            *("7.5", "about", 0.3, "share", partial(_below, "strawman", _OURS)),
            "The strawman spreads a chain over servers, and each visit takes a server's ports again. `joint` also "
            "chooses among the requests, which the strawman cannot. How much that matters depends on the requests.",
        ),
        Claim(
            "NFP accepts the fewest: its requests against the least of the other baselines'",
            *("7.5", "at most", 1, "factor", _nfp_to_least),
            f"`parabox` refuses most requests, for want of servers. {_NFP_FITS}",
        ),
    ],
)
LATENCY = Experiment(
    f"{_MIXED} The figure is the mean, over the accepted requests, of their packets' mean latency.",
    _panels(_REQUESTS, Axis("Mean latency", "us")),
    partial(_findings, _growing, "latency"),
    [
        Claim(
            "How much lower the latency is than the strawman's",
            *("7.5", "about", 0.52, "share", partial(_below, _OURS, "strawman")),
            "The strawman gets parallel functions too, and has few servers to spread a chain over in this cluster.",
        ),
        Claim(
            "How much lower the latency is than NFP's",
            *("7.5", "about", 0.33, "share", partial(_below, _OURS, "nfp")),
            "`nfp` visits one server, which is the least that a chain can, and gets the same parallel functions.",
        ),
    ],
)
