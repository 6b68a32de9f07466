"""A series of measured demand matrices, as factors on the rates of a scenario's chains."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from nfweave.models import units
from nfweave.models.chains import Chain, Demands
from nfweave.models.errors import BadValueError
from nfweave.models.names import natural
from nfweave.models.parts import matches
from nfweave.models.readers.demands import SiteNames, rate_of, read_demands
from nfweave.models.readers.document import Document, KeyPath
from nfweave.models.readers.moments import Moments
from nfweave.models.readers.source import Source
from nfweave.models.scenario import Scenario
from nfweave.models.spreads import MAX_POINTS
from nfweave.models.timeline import Load

MAX_FILES = 10_000
MAX_FACTORS = 5_000_000
"""Times by chains."""

Pair = tuple[str, frozenset[str]]
Matrix = dict[Pair, int]


def measured_load(load: Load, at: KeyPath, document: Document, scenario: Scenario, notes: list[str]) -> Load:
    """Chains between the same sites share their demand in proportion to their rates. One that is missing is zero."""
    series = _read(load, at, document, scenario)
    measured = {pair for matrix in series.values() for pair in matrix}
    chains: dict[Pair, list[Chain]] = defaultdict(list)
    for chain in scenario.chains.values():
        pair = chain.source, frozenset(chain.exits)
        if pair in measured and any(matches(chain.name, pattern) for pattern in load.chains):
            chains[pair].append(chain)
    if not chains:
        document.fail(
            at, "no chain runs between the sites of any demand in the matrices", "add demands: with one of them"
        )
    if len(series) > MAX_POINTS or len(series) * sum(map(len, chains.values())) > MAX_FACTORS:
        document.fail(
            at, "the series is too long", f"the limits are {MAX_POINTS:,} times, and {MAX_FACTORS:,} by chains"
        )
    if unused := len(measured) - len(chains):
        notes.append(
            f"The matrices' demands are left out for {unused:,} pair{'s' * (unused > 1)} of sites that no chain joins."
        )
    factors: dict[str, tuple[float, ...]] = {}
    for pair, sharers in chains.items():
        reserved = sum(chain.rate for chain in sharers)
        shares = tuple(min(float(f"{matrix.get(pair, 0) / reserved:.9g}"), 1e9) for matrix in series.values())
        factors |= dict.fromkeys((chain.name for chain in sharers), shares)
    return Load.model_construct(times=tuple(series), factors=factors)


def _read(load: Load, at: KeyPath, document: Document, scenario: Scenario) -> dict[int, Matrix]:
    """By time, in order."""
    entry = Demands.model_construct(unit=load.unit, scale=load.scale, sheet=load.sheet, decimal=load.decimal)
    paths = [path for pattern in load.matrices or () for path in _files(pattern, at, document)]
    if len(paths) > MAX_FILES:
        document.fail((*at, "matrices"), "there are too many files", f"the limit is {MAX_FILES:,}")
    moments, resolve = Moments(load.time_unit), SiteNames(scenario.network.sites)
    series: dict[int, Matrix] = {}
    values = 0
    for number, path in enumerate(paths):
        source = read_demands(path, entry, at, document, scenario.network.sites, () if load.every else ("time",))
        if (values := values + len(source.demands)) > MAX_FACTORS:
            source.fail("the series is too long", f"the limit is {MAX_FACTORS:,} demands in all")
        own: dict[int, Matrix] = defaultdict(dict)
        line = None
        try:
            whole = number * load.every if load.every else _stated_time(source, moments)
            if whole is not None:
                own[whole] = {}
            for demand in source.demands:
                line, time = demand.line, demand.terms.pop("time", None)
                if demand.terms:
                    raise BadValueError(f"a measured demand takes no {next(iter(demand.terms))}", "remove the column")
                if time is None and whole is None:
                    raise BadValueError(
                        "the demand has no time", "add a time column, or every: 5min, say, to the entry"
                    )
                matrix = own[moments.read(time) if time else whole or 0]
                pair = resolve(demand.source), frozenset(resolve.exits(demand.target))
                matrix[pair] = matrix.get(pair, 0) + rate_of(demand.rate, entry)
        except BadValueError as error:
            source.fail(error.cause, error.fix, line)
        if not series.keys().isdisjoint(own):
            source.fail("an earlier file is for the same time", "remove one, or add every: 5min, say, to the entry")
        series |= own
    if max(series, default=0) - moments.origin > units.SPAN.most:
        document.fail(at, "the series is too long", f"the limit is {units.SPAN.show(units.SPAN.most)}")
    return {time - moments.origin: series[time] for time in sorted(series)}


def _stated_time(source: Source, moments: Moments) -> int | None:
    return moments.read(source.measured) if source.measured else None


def _files(pattern: str, at: KeyPath, document: Document) -> Iterator[Path]:
    """By name, with tm-2 before tm-10."""
    path = document.beside(pattern)
    found = [each for each in path.parent.glob("*") if matches(each.name, path.name)] if "*" in path.name else [path]
    if not found:
        document.fail((*at, "matrices"), f"no file matches '{path}'", "check the folder; * works only in a file's name")
    return iter(sorted(found, key=lambda each: natural(each.name)))
