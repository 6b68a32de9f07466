"""What the figures share: chains of small blocks, a node that a capture loops through, and repeated launches."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar

from nfweave.dashboards.page import Axis
from nfweave.dashboards.reproduction import Point
from nfweave.lab.bench import captures, looping, trials
from nfweave.lab.bench.staging import carried_pps, staged
from nfweave.lab.replay.server import running_node
from nfweave.lab.replay.targets import Trial
from nfweave.models.blocks import Behaviour, Block
from nfweave.nodes.server.process import Node
from nfweave.scenarios.experiments.run import Run, point

FLOWS = 1024
LINE_MPPS = 14.88
"""Of the smallest frames at 10 Gbit/s, as the paper states it."""
MPPS = Axis("Million packets a second")
LINE = "10 Gbit/s line rate"
RATE_METHOD = (
    f"A capture of {FLOWS:,} UDP flows loops into a port, and a null port takes what leaves. No line limits the rate, "
    "and what a full ring refuses is dropped. Rivals take short turns, and each one's best counts. "
    "What crosses between cores is several times faster if they share a cache, which a virtual machine cannot choose."
)

Key = TypeVar("Key")
Reading = tuple[str, str, float | str, float]
"""A panel, a series, x and y."""
Readings = dict[tuple[str, str, float | str], list[float]]
"""A y for each launch."""


def launched(run: Run, launch: Callable[[Run, Path], Iterable[Reading]]) -> Readings:
    """`launch` starts its own nodes, and is given a folder for its files."""
    found: Readings = defaultdict(list)
    count = run.pick(1, 4)
    with TemporaryDirectory(prefix="nfweave-") as folder:
        for number in range(count):
            run.progress("Measuring the node", number / count)
            for panel, series, x, y in launch(run, Path(folder)):
                found[panel, series, x].append(y)
    return dict(found)


def measured(found: Readings) -> list[Point]:
    return [point(panel, series, "measured", x, values) for (panel, series, x), values in found.items()]


def line_rate(panel: str, beside: Iterable[Point]) -> list[Point]:
    places = dict.fromkeys(each.x for each in beside if each.panel == panel)
    return [point(panel, LINE, "from the paper", x, LINE_MPPS) for x in places]


def repeated(length: int, *blocks: str | Block | Mapping[str, Any], settings: object = None) -> Trial:
    """A chain of that many functions, each of these blocks."""
    names, behaviour = [f"f{place}" for place in range(length)], Behaviour.model_validate({"blocks": blocks})
    behaviours, own = dict.fromkeys(names, behaviour), dict.fromkeys(names, settings)
    return trials.chain(*names, behaviours=behaviours, settings=own, flows=FLOWS)


@contextmanager
def looped(folder: Path, cores: Sequence[int], size: int = 64, **options: Any) -> Iterator[Node]:
    """A worker on each of `cores`. The first reads the capture."""
    ports = looping.ports(captures.write_flows(folder / "loop.pcap", FLOWS, [size]))
    plugins = options.pop("plugins", ())
    with running_node(plugins, ports=ports, cores=cores, paired=True, queues=1, buffers=4 * FLOWS, **options) as node:
        yield node


def in_turns(run: Run, cases: Iterable[Key], measure: Callable[[Key], float]) -> dict[Key, list[float]]:
    """A slow spell of the machine then falls on all alike."""
    found: dict[Key, list[float]] = {case: [] for case in cases}
    for case in list(found) * run.pick(3, 4):
        found[case].append(measure(case))
    return found


def mpps(run: Run, node: Node, cases: Mapping[Key, tuple[Trial, Sequence[int]]]) -> dict[Key, float]:
    """A case is a chain, and a worker for each of its blocks or for none."""

    def rate(case: Key) -> float:
        with staged(node, *cases[case]):
            return carried_pps(node) / 1e6

    return {case: max(rates) for case, rates in in_turns(run, cases, rate).items()}


def threaded_mpps(run: Run, node: Node, trial: Trial, workers: Sequence[int]) -> float:
    """Where workers share a core, and a turn must hold many of their time slices."""
    with staged(node, trial, workers):
        return carried_pps(node, turns=2, seconds=run.pick(0.15, 0.25)) / 1e6
