"""Which bins tell the labels apart, and how well a classifier does with them.

The classifier is always a random forest on each bin's share of the flow's packets, and on the number of packets.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.ensemble import RandomForestClassifier

from nfweave.lab.synapses.flows import EDGES, MTU, Flows

_TREES, _QUICK_TREES = 100, 40
_SHORTLIST = 3
"""Candidates for each bin, from each of two methods."""
_COARSE, _UNBUDGETED = 16, 400

Matrix = NDArray[np.float32]


class Span(NamedTuple):
    """A bin, by the numbers of its two edges."""

    histogram: str
    low: int
    end: int


def choose(flows: Flows, count: int, seed: int) -> tuple[list[Span], list[Span]]:
    """Stepwise regression finds bins that add to each other, and a forest those that matter only together.

    The forest then thins out both lists. Whichever of the two choices does better out of bag is taken.

    The second list stands for the full histograms: hundreds of bins, with no budget. A forest that is given their
    thousands of single cells does worse, and would flatter the choice.
    """
    spans = _candidates(flows)
    shares = _shares(flows, spans)
    stepwise = _stepwise(np.sqrt(shares), flows.labels, _SHORTLIST * count)
    ranked = np.argsort(-_forest(shares, flows, seed, _QUICK_TREES).feature_importances_[:-1], kind="stable")
    kept = list(dict.fromkeys([*stepwise, *ranked[: _SHORTLIST * count].tolist()]))
    while len(kept) > count:
        worth = _forest(shares[:, kept], flows, seed, _QUICK_TREES).feature_importances_[:-1]
        kept = [kept[at] for at in np.argsort(-worth, kind="stable")[: max(count, len(kept) * 3 // 4)]]
    choices = [each for each in (stepwise[:count], kept) if each]
    best = max(choices, key=lambda each: _forest(shares[:, each], flows, seed, _TREES, oob_score=True).oob_score_)
    return sorted(spans[at] for at in best), [spans[at] for at in dict.fromkeys([*stepwise, *ranked[:_UNBUDGETED]])]


def even(count: int) -> list[Span]:
    """What one might use with no labels: bins of one width, shared out among the histograms."""
    spans = []
    for index, name in enumerate(EDGES):
        cells = int(np.searchsorted(EDGES[name], 10**6)) if name == "gaps" else MTU
        edges = np.linspace(0, cells, len(range(index, count, len(EDGES))) + 1).astype(int).tolist()
        spans += [Span(name, low, end) for low, end in pairwise([*edges[:-1], len(EDGES[name]) - 1])]
    return spans


def predict(training: Flows, others: Flows, spans: Sequence[Span], seed: int) -> NDArray[np.str_]:
    forest = _forest(_shares(training, spans), training, seed, _TREES)
    return np.asarray(forest.predict(np.column_stack([_shares(others, spans), others.packets])))


def _forest(shares: Matrix, flows: Flows, seed: int, trees: int, **options: bool) -> Any:
    forest = RandomForestClassifier(trees, random_state=seed, n_jobs=-1, **options)
    return forest.fit(np.column_stack([shares, flows.packets]), flows.labels)


def _shares(flows: Flows, spans: Sequence[Span]) -> Matrix:
    shares = np.empty((len(flows), len(spans)), np.float32, order="F")
    for name, below in flows.below.items():
        if own := [(at, each.low, each.end) for at, each in enumerate(spans) if each.histogram == name]:
            places, lows, ends = np.array(own).T
            shares[:, places] = below[:, ends] - below[:, lows]
    shares /= flows.packets[:, None]
    return shares


def _candidates(flows: Flows) -> list[Span]:
    """Of every width that is a power of two, each overlapping its neighbour by half, and running totals.

    Of those that count the same packets, one is kept: the widest, which leaves room for lengths that were not seen.
    """
    spans = {}
    for name, below in flows.below.items():
        cells, totals = below.shape[1] - 1, below.sum(axis=0).tolist()
        ends = [
            (low, min(low + width, cells))
            for width in (1 << n for n in range(cells.bit_length()))
            for low in range(0, cells, max(width // 2, 1))
        ]
        ends += [
            pair
            for at in range(0, cells, _COARSE // 4 if name == "gaps" else _COARSE * 2)
            for pair in ((0, at), (at, cells))
        ]
        for low, end in sorted(ends, key=lambda pair: pair[1] - pair[0]):
            if totals[low] < totals[end]:
                spans[name, totals[low], totals[end]] = Span(name, low, end)
    return list(spans.values())


def _stepwise(features: Matrix, labels: NDArray[np.str_], count: int) -> list[int]:
    """Forward selection by least squares on the labels, each of which weighs the same. It changes `features`."""
    targets = (labels[:, None] == np.unique(labels)).astype(np.float32)
    targets = (targets - targets.mean(axis=0)) / targets.std(axis=0)
    features -= features.mean(axis=0)
    whole = np.einsum("ij,ij->j", features, features)
    left, pull = whole.copy(), features.T @ targets
    chosen: list[int] = []
    basis = np.zeros((len(labels), 0), np.float32)
    while len(chosen) < count and (usable := left > 1e-3 * whole + 1e-9).any():
        chosen.append(best := int(np.argmax(np.where(usable, (pull**2).sum(axis=1) / np.maximum(left, 1e-9), -1))))
        new = features[:, best] - basis @ (basis.T @ features[:, best])
        new /= np.linalg.norm(new)
        basis, along = np.column_stack([basis, new]), features.T @ new
        left, pull = left - along**2, pull - np.outer(along, new @ targets)
    return chosen
