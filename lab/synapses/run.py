"""From labelled captures to a `config`, with its accuracy on flows that had no part in the choice."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import yaml
from numpy.typing import NDArray
from scipy.stats import binomtest

from nfweave.lab.synapses import bins
from nfweave.lab.synapses.flows import CELLS, EDGES, MOST_FLOWS, MOST_PACKETS, MTU, Collector, Flows
from nfweave.models.errors import Fault, InputError, shorten
from nfweave.models.progress import Progress
from nfweave.models.settings.synapses import CELL_BYTES, write_bin

LEAST_FLOWS, MOST_LABELS = 10, 200
SAMPLED, SEARCHED = 20_000, 4000
"""The most flows that are used at all, and in the search for bins."""
HELD_OUT = 0.3


@dataclass(frozen=True)
class Score:
    bytes: int
    """For each flow: its counts, and its number of packets."""
    accuracy: float
    interval: tuple[float, float]
    """Wilson's, at 95%."""
    balanced: float
    """The mean of `recall`."""
    recall: dict[str, float]


@dataclass(frozen=True)
class Choice:
    config: dict[str, Any]
    """For the function `synapses`."""
    chosen: Score
    even: Score
    """Of as many bins, all of one width."""
    full: Score
    guessing: float
    """The accuracy of always giving the commonest label."""
    training: dict[str, int]
    held_out: dict[str, int]
    """Flows, by label."""
    notes: list[str]

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def to_yaml(self) -> str:
        """For a chain."""
        return yaml.safe_dump({"config": {"synapses": self.config}}, sort_keys=False, default_flow_style=None)


def choose(collector: Collector, count: int, min_packets: int, seed: int, progress: Progress) -> Choice:
    random, notes = np.random.default_rng(seed), list(_remarks(collector))
    training, held = _split(_usable(collector, min_packets, random, notes), random, notes)
    progress("Choosing bins", None)
    spans, unbudgeted = bins.choose(training[_sample(training.labels, SEARCHED, random)], count, seed)

    def score(spans: Sequence[bins.Span], cells: int) -> Score:
        return _score(bins.predict(training, held, spans, seed), held.labels, (cells + 1) * CELL_BYTES)

    progress("Testing them", None)
    config: dict[str, Any] = {}
    for name, low, end in spans:
        config.setdefault(name, []).append(write_bin(name, (int(EDGES[name][low]), int(EDGES[name][end]))))
    counts = [dict(sorted(Counter(each.labels.tolist()).items())) for each in (training, held)]
    guessing = counts[1][max(counts[0], key=counts[0].__getitem__)] / len(held)
    scores = score(spans, len(spans)), score(bins.even(count), count), score(unbudgeted, CELLS)
    return Choice(config, *scores, guessing, counts[0], counts[1], notes)


def _remarks(collector: Collector) -> Iterator[str]:
    for path in collector.cut_short:
        yield f"Only the first {MOST_PACKETS:,} packets or {MOST_FLOWS:,} flows of {path} were read."
    for what, words in (
        ("unlabelled", "flows that no row labels. --otherwise gives them a label"),
        ("clashing", "flows that rows give different labels"),
        ("packets", "packets that are not IP, or whose headers are not whole"),
    ):
        if count := collector.left_out[what]:
            yield f"Left out: {count:,} {words}."
    if collector.labels and (share := collector.oversize) > 0.01:
        yield f"{share:.0%} of the packets have over {MTU:,} bytes. If an offload joined them, a node will see others."


def _usable(collector: Collector, min_packets: int, random: np.random.Generator, notes: list[str]) -> Flows:
    numbers = np.flatnonzero(collector.packets >= min_packets)
    if short := len(collector.labels) - len(numbers):
        notes.append(f"Left out: {short:,} flows of under {min_packets} packets.")
    labels = np.array(collector.labels, np.str_)[numbers]
    if len(kinds := np.unique(labels)) > MOST_LABELS:
        raise InputError(Fault(f"there are {len(kinds):,} labels", f"give at most {MOST_LABELS}"))
    if len(numbers) > SAMPLED:
        notes.append(f"{SAMPLED:,} of the {len(numbers):,} flows were drawn, from the commonest labels' alone.")
    return collector.flows(numbers[_sample(labels, SAMPLED, random)])


def _sample(labels: NDArray[np.str_], most: int, random: np.random.Generator) -> NDArray[np.int64]:
    """Of each label in turn, so that a rare one keeps all its flows."""
    order, turns = random.permutation(len(labels)), np.zeros(len(labels))
    shuffled = labels[order]
    for label in np.unique(labels):
        own = shuffled == label
        turns[own] = np.arange(own.sum())
    return np.sort(order[np.argsort(turns, kind="stable")[:most]])


def _split(flows: Flows, random: np.random.Generator, notes: list[str]) -> tuple[Flows, Flows]:
    """A five-tuple's flows stay on one side, or the test would be of memory."""
    held, kept, rare = np.zeros(len(flows), np.bool_), np.ones(len(flows), np.bool_), []
    for label in np.unique(flows.labels).tolist():
        groups = random.permutation(np.unique(flows.groups[flows.labels == label]))
        if len(groups) < LEAST_FLOWS:
            kept &= flows.labels != label
            rare.append(f"{shorten(label)} ({len(groups)})")
        held |= np.isin(flows.groups, groups[: round(HELD_OUT * len(groups))])
    if rare:
        notes.append(f"Left out, with under {LEAST_FLOWS} flows: {', '.join(rare)}.")
    if len(np.unique(flows.labels[kept])) < 2:
        cause = " ".join(
            [f"two labels or more need {LEAST_FLOWS} flows each, and {len(flows):,} flows have a label.", *notes]
        )
        raise InputError(Fault(cause, "check that the labels are of these captures"))
    return flows[kept & ~held], flows[kept & held]


def _score(guesses: NDArray[np.str_], labels: NDArray[np.str_], size: int) -> Score:
    right = guesses == labels
    recall = {label: float(right[labels == label].mean()) for label in np.unique(labels).tolist()}
    low, high = binomtest(int(right.sum()), len(labels)).proportion_ci(method="wilson")
    return Score(size, float(right.mean()), (float(low), float(high)), float(np.mean(list(recall.values()))), recall)
