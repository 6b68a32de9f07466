"""Chains from a scenario's demand entries."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from nfweave.models import units
from nfweave.models.chains import Chain, DemandClass, Demands, Terms
from nfweave.models.errors import BadValueError, Fault, InputError, shorten, suggest
from nfweave.models.names import folded
from nfweave.models.readers.document import Document, KeyPath
from nfweave.models.readers.files import read_text
from nfweave.models.readers.networks import read_network_file
from nfweave.models.readers.source import Demand, Quantity, Source
from nfweave.models.readers.tables import read_table
from nfweave.models.readers.validation import Locate, validate

T = TypeVar("T")


@dataclass(frozen=True)
class DemandChain:
    chain: Chain
    """Its name may still repeat another's, unless the table gave it."""
    named: bool
    locate: Locate


def demand_chains(
    entry: Demands, at: KeyPath, document: Document, topology: Source, sites: Collection[str]
) -> Iterator[DemandChain]:
    source = read_demands(document.beside(entry.file), entry, at, document, sites) if entry.file else topology
    if not source.demands:
        fix = "check the file" if entry.file else "add file: with a table of them"
        document.fail(at, f"{source.origin} holds no demands", fix)
    return (made for _, made in chains_from(source, entry, at, document, sites))


def placed(entries: Sequence[T], document: Document, *keys: str) -> Iterator[tuple[KeyPath, T]]:
    """Each entry with its place in the file, where one entry may stand for a list of one."""
    given: Any = document.data
    for key in keys:
        given = given.get(key) if isinstance(given, dict) else None
    return (((*keys, n) if isinstance(given, list | tuple) else keys, each) for n, each in enumerate(entries))


def chains_from(
    source: Source, entry: Demands, at: KeyPath, document: Document, sites: Collection[str]
) -> Iterator[tuple[int, DemandChain]]:
    """Each with its demand's index. A demand of zero makes none."""
    classes = [_stated(entry) | _stated(each) for each in entry.mix] or [_stated(entry)]
    resolve = SiteNames(sites)
    count = 0
    for index, demand in enumerate(source.demands):
        turn = count % len(classes)

        def locate(keys: KeyPath, cause: str, fix: str | None, demand: Demand = demand, turn: int = turn) -> Fault:
            if keys and keys[0] in Terms.known_keys and keys[0] not in demand.terms:
                mixed = entry.mix and keys[0] in entry.mix[turn].model_fields_set
                return document.fault((*at, *(("mix", turn) if mixed else ()), *keys), cause, fix)
            place = f"{demand.source} to {demand.target}"
            return Fault(f"{place}{''.join(f', {key}' for key in keys[:1])}: {cause}", fix, source.origin, demand.line)

        try:
            ends = resolve(demand.source), resolve.exits(demand.target)
            if not (rate := rate_of(demand.rate, entry)):
                continue
            chain = _chain(demand, ends, rate, classes[turn], entry, locate)
        except BadValueError as error:
            raise InputError(locate((), error.cause, error.fix)) from None
        count += 1
        yield index, DemandChain(chain, "name" in demand.terms, locate)


def read_demands(
    path: Path, entry: Demands, at: KeyPath, document: Document, sites: Collection[str], timed: Collection[str] = ()
) -> Source:
    suffix = path.suffix.lower()
    if suffix in (".xml", ".sndlib", ".json") or (suffix == ".txt" and "DEMANDS (" in read_text(path)):
        return read_network_file(path)
    if suffix not in (".csv", ".tsv", ".txt", ".xlsx", ".xlsm"):
        document.fail((*at, "file"), f"{shorten(path.name)} is not a known kind of table", "save it as CSV or xlsx")
    return read_table(path, entry, sites, timed)


def _stated(terms: DemandClass) -> dict[str, Any]:
    return {key: getattr(terms, key) for key in terms.model_fields_set & DemandClass.known_keys}


def _chain(
    demand: Demand, ends: tuple[str, list[str]], rate: int, shared: dict[str, Any], entry: Demands, locate: Locate
) -> Chain:
    own = dict(demand.terms)
    name = own.pop("name", None) or "-".join([ends[0], *ends[1]])[:150]
    back = own.pop("reverse_rate", None)
    if "traffic" in own and "traffic" in shared:
        inherited = shared["traffic"].model_dump(exclude_unset=True)
        if own["traffic"].get("arrivals", "bursty") != "bursty":
            inherited.pop("burst", None)
        own["traffic"] = inherited | own["traffic"]
    terms = shared | (_stated(validate(DemandClass, own, locate)) if own else {})
    if "functions" not in terms:
        raise InputError(locate(("functions",), "no functions are given", "list them, or write functions: []"))
    ratio = terms.pop("reverse_ratio", 0)
    rate_back = (
        units.RATE.checked(rate * ratio, "back") if back is None else rate_of(Quantity(back), entry, demand.rate)
    )
    chain = {
        "name": f"{entry.name}-{name}" if entry.name else name,
        "from": ends[0],
        "to": ends[1],
        "rate": units.RATE.write(rate),
        "reverse_rate": units.RATE.write(rate_back),
    }
    return validate(Chain, chain | {"functions": ()}, locate).model_copy(update=terms)


def rate_of(given: Quantity, entry: Demands, like: Quantity | None = None) -> int:
    text = str(given.value).strip()
    if text[-1:].isdigit() or text.endswith("."):
        stated = given.unit or (like.unit if like else None)
        if stated and entry.unit and units.RATE.factor(stated) != units.RATE.factor(entry.unit):
            cause = f"the file counts in {stated}, but the scenario says {entry.unit}"
            raise BadValueError(cause, "remove unit; use scale to multiply the rates")
        if not (stated or entry.unit) and text.strip("0."):
            raise BadValueError(f"the rate {shorten(text)} has no unit", "add unit: Mbps, say, beside the file's name")
        text += f" {stated or entry.unit or ''}"
    return units.RATE.checked(units.RATE.parse(text) * entry.scale, f"{text}, once scaled,")


class SiteNames:
    """A table's spelling of a site, in any letter case that leaves no doubt."""

    def __init__(self, sites: Collection[str]) -> None:
        self._sites = sites
        self._folded: dict[str, list[str]] = {}
        for site in sites:
            self._folded.setdefault(folded(site), []).append(site)

    def exits(self, names: str) -> list[str]:
        return [names] if names in self._sites else [self(name.strip()) for name in names.split("|")]

    def __call__(self, name: str) -> str:
        if name in self._sites:
            return name
        matches = self._folded.get(folded(name), [])
        if len(matches) != 1:
            raise BadValueError(f"unknown site {shorten(name)}", suggest(name, self._sites))
        return matches[0]
