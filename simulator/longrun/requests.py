"""Every request of a timeline, drawn before it starts, so that no solver can change them."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np

from nfweave.models import units
from nfweave.models.chains import Chain
from nfweave.models.compiled import Floats
from nfweave.models.errors import Fault, InputError
from nfweave.models.names import unique_names
from nfweave.models.scenario import Scenario
from nfweave.models.spreads import SpanSpread
from nfweave.models.workload import MAX_REQUESTS, Arrivals, Listed
from nfweave.simulator.longrun.draws import draw, pick, stream
from nfweave.simulator.longrun.load import daily_factors

_BATCH = 4096
_CURVE_STEPS = 1440


class Arrival(NamedTuple):
    at: int
    lifetime: int | None
    chain: Chain
    group: str | None


def requests_of(scenario: Scenario, duration: int) -> list[Arrival]:
    """In order. The scenario's own chains come first, by priority."""
    own = sorted(scenario.chains.values(), key=lambda chain: -chain.priority)
    requests = [Arrival(0, None, chain, None) for chain in own]
    for entry in scenario.workload:
        if isinstance(entry, Listed):
            requests += [Arrival(r.at, r.lifetime, r.chain, entry.name) for r in entry.requests if r.at < duration]
        else:
            requests += _drawn(entry, scenario, _times(entry, scenario.seed, duration, MAX_REQUESTS - len(requests)))
    names = unique_names(each.chain.name for each in requests)
    named = (
        each if name == each.chain.name else each._replace(chain=each.chain.model_copy(update={"name": name}))
        for each, name in zip(requests, names, strict=True)
    )
    return sorted(named, key=lambda each: each.at)


def digest_of(requests: Sequence[Arrival]) -> str:
    digest = hashlib.blake2b(digest_size=8)
    for at, lifetime, chain, _ in requests:
        terms = chain.name, chain.source, chain.exits, chain.functions, chain.rate, chain.rate_back, chain.max_latency
        digest.update(repr((at, lifetime, *terms)).encode())
    return digest.hexdigest()


def _times(entry: Arrivals, seed: int, duration: int, room: int) -> list[int]:
    gap = entry.gap or SpanSpread.model_construct(exponential=round(units.SECOND / (entry.arrivals or 1)))
    random, times, clock = stream(seed, "arrivals", entry.name, "gap"), list[int](), 0.0
    while True:
        steady = clock + np.cumsum(draw(gap, random, _BATCH, 1, units.SPAN.most))
        batch, clock = _warped(steady, entry.daily) if entry.daily else steady, float(steady[-1])
        times += batch[batch < duration].astype(np.int64).tolist()
        if len(times := times[: entry.count]) > room:
            cause = f"with the workload '{entry.name}', more than {MAX_REQUESTS:,} requests would arrive"
            raise InputError(Fault(cause, "lower its arrivals, or shorten the duration"))
        if batch[-1] >= duration or len(times) == entry.count:
            return times


def _warped(steady: Floats, daily: Mapping[int, float]) -> Floats:
    """The times at which a clock that runs at the curve's speed shows `steady`."""
    edges = np.union1d(np.linspace(0, units.DAY, _CURVE_STEPS + 1), list(daily))
    shown = np.append(0, np.cumsum(np.diff(edges) * daily_factors(daily, (edges[1:] + edges[:-1]) / 2)))
    days, rest = np.divmod(steady, shown[-1])
    warped: Floats = days * units.DAY + np.interp(rest, shown, edges)
    return warped


def _drawn(entry: Arrivals, scenario: Scenario, times: list[int]) -> Iterator[Arrival]:
    random, count = partial(stream, scenario.seed, "arrivals", entry.name), len(times)

    def values(key: str, least: int, most: int) -> Any:
        spread = getattr(entry, key)
        return (
            draw(spread, random(key), count, least, most).astype(np.int64).tolist() if spread else repeat(None, count)
        )

    places = random("functions").random((count, len(entry.functions))).argsort(axis=1).tolist()
    template = entry.chain("", ())
    for number, (at, lifetime, rate, bound, length, order, (source, exits)) in enumerate(
        zip(
            times,
            values("lifetime", 1, units.SPAN.most),
            values("rate", 1, units.RATE.most),
            values("max_latency", 1, units.TIME.most),
            values("length", 0, len(entry.functions)),
            places,
            _ends(entry, list(scenario.network.sites), random("sites").random((count, 2))),
            strict=True,
        ),
        1,
    ):
        terms = {"name": f"{entry.name}-{number}", "source": source, "exits": exits, "rate": rate}
        terms |= {"reverse_rate": min(round(rate * entry.reverse_ratio), units.RATE.most), "max_latency": bound}
        terms["functions"] = tuple(entry.functions[index] for index in sorted(order[:length]))
        yield Arrival(at, lifetime, template.model_copy(update=terms), entry.name)


def _ends(entry: Arrivals, sites: list[str], draws: Floats) -> list[tuple[str, tuple[str, ...]]]:
    sources, targets = (weights or dict.fromkeys(sites, 1.0) for weights in (entry.sources, entry.destinations))
    origins, names, weights = list(sources), list(targets), np.array(list(targets.values()))
    first, second = pick(np.array(list(sources.values())), draws[:, 0]), np.zeros(len(draws), np.int64)
    for origin in () if entry.exits else np.unique(first):
        others = weights * [name != origins[origin] for name in names]
        second[first == origin] = pick(others if others.any() else weights, draws[first == origin, 1])
    return [(origins[a], entry.exits or (names[b],)) for a, b in zip(first.tolist(), second.tolist(), strict=True)]
