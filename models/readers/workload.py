"""Checks a workload's names, and reads its traces."""

from collections.abc import Collection, Iterator, Mapping, Sequence

from nfweave.models import units
from nfweave.models.chains import Chain
from nfweave.models.devices import Function
from nfweave.models.errors import BadValueError, InputError, check_known
from nfweave.models.names import unique_names
from nfweave.models.readers.chains import ChainChecker
from nfweave.models.readers.demands import chains_from, placed, read_demands
from nfweave.models.readers.document import Document, KeyPath
from nfweave.models.readers.moments import Moments
from nfweave.models.readers.source import Demand, Source
from nfweave.models.workload import MAX_REQUESTS, Arrivals, Listed, Request, Trace


def read_workload(
    entries: Sequence[Arrivals | Trace | Listed],
    document: Document,
    sites: Collection[str],
    functions: Mapping[str, Function],
    chains: Collection[str],
) -> tuple[Arrivals | Listed, ...]:
    settle, taken = ChainChecker(sites, functions), set(chains)
    workload: dict[str, Arrivals | Listed] = {}
    for at, given in placed(entries, document, "workload"):
        with document.blaming(*at):
            entry: Arrivals | Listed
            if isinstance(given, Arrivals):
                entry = _checked(given, sites, settle)
            else:
                requests = (
                    _traced(given, at, document, sites, settle) if isinstance(given, Trace) else _listed(given, settle)
                )
                entry = Listed.model_construct(name=given.name or "trace", requests=_named_apart(list(requests), taken))
            if entry.name in workload:
                raise BadValueError(
                    f"the name '{entry.name}' is used twice", "give each entry a name of its own", "name"
                )
        workload[entry.name] = entry
    return tuple(workload.values())


def _checked(entry: Arrivals, sites: Collection[str], settle: ChainChecker) -> Arrivals:
    for key in ("sources", "destinations", "exits"):
        check_known("site", getattr(entry, key) or (), sites, key)
    site = next(iter(sites))
    functions = settle(entry.chain(site, [site])).functions
    stated = entry.length and (entry.length.uniform or entry.length.choice or [entry.length.fixed or 0])
    if stated and max(stated) > len(functions):
        raise BadValueError(
            f"there are only {len(functions)} functions to pick from", "list more, or lower it", "length"
        )
    return entry.model_copy(update={"functions": functions})


def _listed(entry: Listed, settle: ChainChecker) -> Iterator[Request]:
    for index, request in enumerate(entry.requests):
        try:
            yield request.model_copy(update={"chain": settle(request.chain)})
        except BadValueError as error:
            raise BadValueError(error.cause, error.fix, "requests", index, "chain", *error.at) from None


def _traced(
    entry: Trace, at: KeyPath, document: Document, sites: Collection[str], settle: ChainChecker
) -> Iterator[Request]:
    source = read_demands(document.beside(entry.file), entry, at, document, sites, ("time", "lifetime", "end"))
    if not 0 < len(source.demands) <= MAX_REQUESTS:
        source.fail(f"the trace has {len(source.demands):,} requests", f"give 1 to {MAX_REQUESTS:,}")
    moments = Moments(entry.time_unit)
    stays = [_stay(demand, moments, source) for demand in source.demands]
    for index, made in chains_from(source, entry, at, document, sites):
        start, lifetime = stays[index]
        try:
            start = units.SPAN.checked(start - moments.origin, "since the first")
            yield Request.model_construct(at=start, lifetime=lifetime, chain=settle(made.chain))
        except BadValueError as error:
            raise InputError(made.locate(error.at, error.cause, error.fix)) from None


def _stay(demand: Demand, moments: Moments, source: Source) -> tuple[int, int | None]:
    """Takes its arrival and lifetime out of a row's terms."""
    time, lifetime, end = (demand.terms.pop(key, None) for key in ("time", "lifetime", "end"))
    try:
        if time is None:
            raise BadValueError("the row has no time", "give each request one, in a column headed time")
        if lifetime and end:
            raise BadValueError("the row has both a lifetime and an end", "keep one of them")
        start = moments.read(time)
        stay = moments.span(lifetime) if lifetime else moments.read(end) - start if end else None
        if stay is not None and not 0 < stay <= units.SPAN.most:
            raise BadValueError("the request does not leave within ten years after it arrives", "check its times")
    except BadValueError as error:
        source.fail(error.cause, error.fix, demand.line)
    return start, stay


def _named_apart(requests: list[Request], taken: set[str]) -> tuple[Request, ...]:
    """A chain may well come back in a trace. Each stay gets a name of its own."""
    names = unique_names((each.chain.name for each in requests), taken)
    taken.update(names)
    return tuple(
        each if name == each.chain.name else each.model_copy(update={"chain": _renamed(each.chain, name)})
        for each, name in zip(requests, names, strict=True)
    )


def _renamed(chain: Chain, name: str) -> Chain:
    return chain.model_copy(update={"name": name})
