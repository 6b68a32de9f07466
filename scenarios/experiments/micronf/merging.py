"""Tables I and II: the cycles of a firewall, a URL monitor and an application firewall, apart and as one graph."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from statistics import fmean

from nfweave.dashboards.page import Axis
from nfweave.dashboards.reproduction import Panel
from nfweave.lab.bench import trials
from nfweave.lab.bench.meter import Meter
from nfweave.lab.bench.rig import Bench, metered
from nfweave.lab.bench.staging import forward_steps, place_steps
from nfweave.lab.replay.server import ServerRig
from nfweave.scenarios.experiments.claims import Claim, Data
from nfweave.scenarios.experiments.experiment import Experiment, Finding
from nfweave.scenarios.experiments.micronf import measuring
from nfweave.scenarios.experiments.micronf.measuring import MPPS, Reading, Readings
from nfweave.scenarios.experiments.run import Run, point

CHAIN = "firewall", "url_counter", "sqli_detector"

_SIZE, _FLOWS, _BATCH = 200, 4096, 1024
_PORTS, _RINGS, _HEADER, _HTTP, _OVERALL = "Rx and Tx", "Rings", "Header check", "HTTP classifier", "Overall"
_ELEMENTS = {
    "parse": _HEADER,
    "check_header": _HEADER,
    "flow_key": "Firewall",
    "track_and_filter": "Firewall",
    "classify_http": _HTTP,
    "count_urls": "URL counter",
    "validate_url": "URL validator",
}
_APART, _MERGED, _PIPELINE = "Three functions", "Merged", "Merged, over rings"
_OURS, _THEIRS = "nfweave", "MicroNF"
_ONE, _TWO = "A core each", "A core each, and two HTTP classifiers"
_ELEMENT = Axis("", "text")
_SAVED = Panel(name="saved", title="Cycles saved", x=_ELEMENT, y=Axis("Saved", "share"))
_CYCLES = Panel(name="cycles", title="Cycles for each packet", x=_ELEMENT, y=Axis("Cycles"))
_METHOD = (
    f"A firewall of 200 rules, a URL counter and an SQL injection detector get {_SIZE}-byte HTTP requests on "
    f"{_FLOWS:,} connections, through a memif port. As three functions, each has its own Rx and Tx, and its own copy "
    "of the blocks that they share. Merged, the service-graph compiler runs each block once. Cycles are the node's own "
    f"counts, by the time-stamp counter. The layouts take turns, and each figure is the least of many batches."
)

Cycles = dict[str, float]
"""For each packet, by element."""


def _bench(meter: Meter, *functions: str) -> Bench:
    rig = ServerRig(meter.node, trials.chain(*functions, flows=_FLOWS), style={"parallel": False})
    rig.start()
    return Bench(meter, rig)


def _cycles(bench: Bench) -> Cycles:
    """Of one batch. The workers' time outside any block is counted as the ports'."""

    def counted() -> Counter[str]:
        totals = Counter[str]()
        for block in (block for function in bench.rig.stats().values() for block in function["blocks"]):
            totals[_ELEMENTS[block["type"]]] += block["cycles"]
        workers = bench.rig.node.call("stats", chains=[])["workers"]
        totals[_PORTS] = sum(each["busy_cycles"] for each in workers) - totals.total()
        return totals

    count, length = bench.write(_SIZE, _BATCH)
    before = counted()
    bench.meter.carry(bench.rig, count, length)
    return {element: (total - before[element]) / count for element, total in counted().items()}


def _least(batches: Sequence[Cycles]) -> Cycles:
    return {element: min(each[element] for each in batches) for element in batches[0]}


def _launch(run: Run, _folder: Path) -> Iterator[Reading]:
    with metered(workers=2) as meter:
        hz = meter.node.call("hello")["hz"]
        benches = [_bench(meter, *functions) for functions in (*([each] for each in CHAIN), CHAIN, CHAIN)]
        hops = len(forward_steps(benches[-1].rig))
        place_steps(benches[-1].rig, [(place + 1) % 2 for place in range(hops)])
        turns = [list(map(_cycles, benches)) for _ in range(run.pick(40, 150))]
    *alone, merged, piped = map(_least, zip(*turns, strict=True))
    apart = {element: sum(each.get(element, 0) for each in alone) for element in (_PORTS, *_ELEMENTS.values())}
    piped[_RINGS] = max(piped.pop(_PORTS) - merged[_PORTS], 0)
    for series, own in (_APART, apart), (_MERGED, merged), (_PIPELINE, piped):
        yield from (("cycles", series, element, own[element]) for element in (*apart, _RINGS) if element in own)
    yield "rate", _OURS, "Merged, on one core", hz / sum(merged.values()) / 1e6
    for layout, classifiers in (_ONE, 1), (_TWO, 2):
        stages = {**piped, _PORTS: merged[_PORTS], _HTTP: piped[_HTTP] / classifiers}
        busiest = max(each for element, each in stages.items() if element != _RINGS) + piped[_RINGS] / hops
        yield "cores", _OURS, layout, hz / busiest / 1e6


def _readings(run: Run) -> Readings:
    return measuring.launched(run, _launch)


def _launches(found: Readings, series: str, *, ports: bool) -> list[Cycles]:
    own = {str(x): each for (_, name, x), each in found.items() if name == series and (ports or x != _PORTS)}
    launches = [dict(zip(own, values, strict=True)) for values in zip(*own.values(), strict=True)]
    return [each | {_OVERALL: sum(each.values())} for each in launches]


def _compared(run: Run, series: str, stated: Mapping[str, float], *, ports: bool) -> Iterator[Finding]:
    before, after = (_launches(run.once(_readings), each, ports=ports) for each in (_APART, series))
    for name, own in (_APART, before), (series, after):
        yield from (point("cycles", name, "measured", x, [each[x] for each in own]) for x in own[0] if x != _OVERALL)
    for element, theirs in stated.items():
        saved = [1 - new[element] / old[element] for old, new in zip(before, after, strict=True)]
        yield point("saved", _OURS, "measured", element, saved)
        yield point("saved", _THEIRS, "from the paper", element, theirs)
    totals = (fmean(each[_OVERALL] for each in own) for own in (before, after))
    yield "In all, a packet takes {:,.0f} cycles as three functions, and then {:,.0f}.".format(*totals)


_TABLE_1 = {_PORTS: 0.671, _HEADER: 0.651, _HTTP: 0.4828, _OVERALL: 0.295}
_WEIGHTS = {_PORTS: 0.0022 + 0.0025, _HEADER: 0.0044, _HTTP: 0.478}
_TABLE_2 = {_HEADER: 0.278, _HTTP: 0.289, _OVERALL: 0.168}


def _merged(run: Run) -> Iterator[Finding]:
    yield from _compared(run, _MERGED, _TABLE_1, ports=True)
    apart = _launches(run.once(_readings), _APART, ports=True)
    for element, theirs in _WEIGHTS.items():
        yield point("weight", _OURS, "measured", element, [each[element] / each[_OVERALL] for each in apart])
        yield point("weight", _THEIRS, "from the paper", element, theirs)


def _pipelined(run: Run) -> Iterator[Finding]:
    yield from _compared(run, _PIPELINE, _TABLE_2, ports=False)
    apart, called = (_launches(run.once(_readings), each, ports=False) for each in (_APART, _MERGED))
    saved = [1 - new[_OVERALL] / old[_OVERALL] for old, new in zip(apart, called, strict=True)]
    yield point("saved", _OURS, "measured", "Overall, with calls in place of rings", saved)
    for (panel, series, x), values in run.once(_readings).items():
        if panel != "cycles":
            yield point("rate", series, "measured" if panel == "rate" else "simulated", x, values)
    yield from (point("rate", _THEIRS, "from the paper", x, y) for x, y in ((_ONE, 2.08), (_TWO, 4.1)))


def _saving(table: str, stated: Mapping[str, float], element: str, why: str) -> Claim:
    text = f"Cycles saved: {element}"
    return Claim(text, table, "about", stated[element], "share", lambda data: data.y("saved", _OURS, element), why)


def _heaviest(data: Data) -> str:
    cycles = {str(x): y for x, y in data.series("cycles", _PIPELINE).items() if x != _RINGS}
    return f"The busiest core sets the rate, and the heaviest block here is the {max(cycles, key=cycles.__getitem__)}."


_RUNS_ONCE = "It runs once in place of {}, but each run's time also depends on what is in the cache."
_CROSSING = "It runs as seldom as in Table I, on packets that come from another core's cache. {}"

MERGED = Experiment(
    f"{_METHOD} The node does not count Rx and Tx apart. The paper saves 71.9% of the one and 67.1% of the other.",
    [
        _SAVED,
        Panel(name="weight", title="Weight in the three functions", x=_ELEMENT, y=Axis("Share of cycles", "share")),
        _CYCLES,
    ],
    _merged,
    [
        _saving("Table I", _TABLE_1, _PORTS, _RUNS_ONCE.format("three times")),
        _saving("Table I", _TABLE_1, _HEADER, _RUNS_ONCE.format("three times")),
        _saving("Table I", _TABLE_1, _HTTP, _RUNS_ONCE.format("twice")),
        _saving(
            "Table I",
            _TABLE_1,
            _OVERALL,
            "The saving follows from the weights. The classifier weighs less here than in Click, and the ports more.",
        ),
    ],
)

PIPELINED = Experiment(
    f"{_METHOD} The merged blocks then take two cores in turn, so that a ring leads to each. As in the paper, the "
    "ports are left out and the rings are counted: they are whatever the workers spend outside blocks, beyond what one "
    "core spends. With a core for each element and one for the ports, the rate is worked out from the busiest one's "
    "measured cycles and a ring's.",
    [_SAVED, Panel(name="rate", title=f"Throughput, {_SIZE}-byte packets", x=_ELEMENT, y=MPPS), _CYCLES],
    _pipelined,
    [
        _saving("Table II", _TABLE_2, _HEADER, _CROSSING.format("For so light a block, those misses decide.")),
        _saving("Table II", _TABLE_2, _HTTP, _CROSSING.format("The paper also compares two programs.")),
        _saving(
            "Table II",
            _TABLE_2,
            _OVERALL,
            "The repeated blocks weigh less here than in Click, so rings and cache misses undo more of the saving.",
        ),
        Claim(
            "With a core for each block, the chain carries 2.08 Mpps",
            "VII-C2",
            "at least",
            2.08,
            "number",
            lambda data: data.y("rate", _OURS, _ONE, "simulated"),
            _heaviest,
        ),
        Claim(
            "A second HTTP classifier nearly doubles that",
            "VII-C2",
            "about",
            4.1 / 2.08,
            "factor",
            lambda data: data.y("rate", _OURS, _TWO, "simulated") / data.y("rate", _OURS, _ONE, "simulated"),
            _heaviest,
        ),
    ],
)
