"""Random streams, each fixed by the seed and its own name, so that none disturbs another."""

import hashlib
from typing import Any

import numpy as np

from nfweave.models.compiled import Floats
from nfweave.models.spreads import Spread


def stream(seed: int, *name: str) -> np.random.Generator:
    digest = hashlib.blake2b(repr((seed, *name)).encode(), digest_size=16).digest()
    return np.random.Generator(np.random.PCG64(int.from_bytes(digest)))


def pick(weights: Floats, draws: Floats) -> Any:
    """The index that each draw from [0, 1) falls on."""
    totals = np.cumsum(weights)
    return np.minimum(np.searchsorted(totals, draws * totals[-1], side="right"), len(weights) - 1)


def draw(spread: Spread[int], random: np.random.Generator, count: int, least: int, most: int) -> Floats:
    """Whole numbers from `least` to `most`. A longer run starts with the draws of a shorter one."""
    if spread.uniform:
        low, high = spread.uniform
        values = np.floor(low + (high - low + 1) * random.random(count))
    elif spread.exponential is not None:
        values = random.exponential(spread.exponential, count)
    elif spread.lognormal is not None:
        values = spread.lognormal * random.lognormal(-(spread.sigma**2) / 2, spread.sigma, count)
    elif spread.pareto is not None:
        values = spread.pareto * (1 - 1 / spread.shape) * (1 + random.pareto(spread.shape, count))
    elif spread.choice:
        weights = np.array(spread.weights or [1.0] * len(spread.choice))
        values = np.array(spread.choice, float)[pick(weights, random.random(count))]
    else:
        values = np.full(count, spread.fixed, float)
    cut: Floats = np.clip(np.rint(values), least, most if spread.max is None else min(spread.max, most))
    return cut
