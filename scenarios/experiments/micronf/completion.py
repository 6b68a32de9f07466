"""Figure 10: a chain of TTL decrements, run to completion or as a pipeline."""

from collections.abc import Iterator
from pathlib import Path

from nfweave.dashboards.page import Axis
from nfweave.dashboards.reproduction import Panel
from nfweave.lab.bench import captures, looping
from nfweave.lab.bench.staging import two_cores
from nfweave.lab.replay.server import running_node
from nfweave.scenarios.experiments.claims import Claim
from nfweave.scenarios.experiments.experiment import Experiment, Finding
from nfweave.scenarios.experiments.micronf import measuring
from nfweave.scenarios.experiments.micronf.measuring import FLOWS, MPPS, Reading
from nfweave.scenarios.experiments.run import Run

_WHOLE, _PIPELINE = "Run to completion", "Pipeline"
_BLOCKS = "parse", "decrement_ttl"
_MOST_THREADS = 8
_LENGTH = Axis("Functions", "count")


def _split(length: int, workers: int) -> list[int]:
    return [workers * place // length for place in range(length) for _ in _BLOCKS]


def _launch(run: Run, folder: Path) -> Iterator[Reading]:
    cores = two_cores()
    lengths = run.pick((2, 4, 8, 16, 24), (1, 2, 3, 4, 6, 8, 12, 16, 20, 24))
    chains = {length: measuring.repeated(length, *_BLOCKS) for length in lengths}
    whole = {("one", _WHOLE, length): (trial, _split(length, 1)) for length, trial in chains.items()}
    halved = {("two", _PIPELINE, length): (chains[length], _split(length, 2)) for length in lengths if length > 1}
    with measuring.looped(folder, cores) as node:
        yield from ((*case, rate) for case, rate in measuring.mpps(run, node, whole | halved).items())
    for length in (each for each in lengths if each <= _MOST_THREADS):
        with measuring.looped(folder, cores[:1] * length) as node:
            yield "one", _PIPELINE, length, measuring.threaded_mpps(run, node, chains[length], _split(length, length))
    capture = captures.write_flows(folder / "twice.pcap", FLOWS)
    way_in, way_out = looping.ports(capture)
    ports = f"{way_in},rx_pcap={capture}", way_out
    with running_node((), ports=ports, cores=cores, paired=True, queues=2, buffers=4 * FLOWS) as node:
        rates = measuring.mpps(run, node, {length: (trial, ()) for length, trial in chains.items()})
    yield from (("two", _WHOLE, length, rate) for length, rate in rates.items())


def _findings(run: Run) -> Iterator[Finding]:
    points = measuring.measured(measuring.launched(run, _launch))
    # Each design keeps its colour in both panels.
    yield from sorted(points, key=lambda each: each.series != _WHOLE)
    for panel in "one", "two":
        yield from measuring.line_rate(panel, points)


COMPLETION = Experiment(
    "Each function parses a packet and takes one from its TTL, and nothing is merged. Running to completion, as "
    "NetBricks does and the node does by default, each core reads its own queue and calls the whole chain. The "
    "pipeline on one core has a thread for each function, which sleeps when idle. On two, each core calls half of "
    f"the chain, with a ring between them. {measuring.RATE_METHOD} Packets have 64 bytes.",
    [
        Panel(name="one", title="On one core", x=_LENGTH, y=MPPS),
        Panel(name="two", title="On two cores", x=_LENGTH, y=MPPS),
    ],
    _findings,
    [
        Claim(
            "On one core, a pipeline carries more than running to completion does (eight functions)",
            "VII-C1",
            "at least",
            1,
            "factor",
            lambda data: data.y("one", _PIPELINE, 8) / data.y("one", _WHOLE, 8),
            "The threads do not yield after each burst, as the paper's processes do. The first fills its ring and then "
            "drops packets for the rest of its time slice. At best a pipeline could tie, as both run the same blocks.",
        ),
        Claim(
            "A pipeline needs no more cores for a rate: on two it carries as much (eight functions)",
            "VII-C1",
            "at least",
            1,
            "factor",
            lambda data: data.y("two", _PIPELINE, 8) / data.y("two", _WHOLE, 8),
            "A pipeline moves each packet between two cores' caches, and its slower half sets the rate.",
        ),
    ],
)
