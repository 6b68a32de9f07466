"""A scenario's topology, with its source read and every gap filled."""

import math
import statistics
from collections.abc import Iterator
from ipaddress import IPv4Network
from itertools import islice
from pathlib import PurePath
from typing import Any

from nfweave.models import units
from nfweave.models.errors import BadValueError, shorten, suggest
from nfweave.models.names import unique_names
from nfweave.models.network import Link, Network, Position, Site
from nfweave.models.readers import generators, graphs
from nfweave.models.readers.document import Document
from nfweave.models.readers.networks import read_network
from nfweave.models.readers.source import Quantity, Source, SourceLink
from nfweave.models.topology import Topology

ASSUMED_CAPACITY = 100 * units.GBPS
ASSUMED_LATENCY = units.MILLISECOND
FABRIC_LATENCY = units.MICROSECOND
_EARTH_RADIUS_METRES = 6_371_009


def read_source(topology: Topology, document: Document) -> Source:
    """The sites and links that the topology takes from elsewhere."""
    given = topology.source
    with document.blaming("topology", "source"):
        if given is None:
            return Source(str(document.path or "topology"))
        if hasattr(given, "is_directed"):
            return graphs.from_networkx(given, "the networkx graph")
        if not isinstance(given, str | PurePath):
            raise BadValueError("expected a name or a file", "write sizes beside it: source: fat-tree, then k: 4")
        if given == "fat-tree":
            return generators.fat_tree(topology.k)
        if given == "leaf-spine":
            return generators.leaf_spine(topology.leaves, topology.spines)
        return read_network(str(given), document.beside(str(given)))


def build_network(topology: Topology, source: Source, document: Document, notes: list[str]) -> Network:
    positions = _positions(topology, source, document)
    places = positions if source.geographic else dict.fromkeys(positions)
    given = source.links + list(_listed_links(topology, places, document))
    names = unique_names(link.name or "-".join(link.between) for link in given)
    figures = []
    for link in given:
        try:
            figures.append(_figures(link, topology, places))
        except BadValueError as error:
            source.fail(f"the link {' to '.join(link.between)}: {error.cause}", error.fix, link.line)
    fallbacks = _fallbacks(topology, figures, notes)
    links = {
        name: Link(name, link.between, **(fallbacks | known))
        for name, link, known in zip(names, given, figures, strict=True)
    }
    for name in topology.prefixes.keys() - positions.keys():
        document.fail(("topology", "prefixes", name), f"unknown site {shorten(name)}", suggest(name, positions))
    spare = _spare_prefixes(topology, len(positions))
    sites = {name: Site(name, topology.prefixes.get(name) or next(spare), at) for name, at in positions.items()}
    limits = topology.host_mtu, topology.link_mtu, topology.switch_table_size
    return Network(sites, links, source.geographic and any(positions.values()), topology.switch_availability, *limits)


def _positions(topology: Topology, source: Source, document: Document) -> dict[str, Position | None]:
    positions = dict(source.sites)
    listed = set()
    for index, site in enumerate(topology.sites):
        if site.name in listed:
            document.fail(("topology", "sites", index), f"'{site.name}' is listed twice", "keep one of them")
        listed.add(site.name)
        positions.setdefault(site.name, None)
        if site.longitude is not None and site.latitude is not None:
            if not source.geographic:
                cause = "the source's sites have no geographic coordinates"
                document.fail(("topology", "sites", index), cause, "give this site's links a length instead")
            positions[site.name] = site.longitude, site.latitude
    if not positions:
        document.fail(("topology",), "there are no sites", "add sites, or a source")
    return positions


def _listed_links(topology: Topology, places: dict[str, Position | None], document: Document) -> Iterator[SourceLink]:
    named = set()
    for index, link in enumerate(topology.links):
        at = ("topology", "links", index)
        a, b = link.between
        for end in (a, b):
            if end not in places:
                document.fail((*at, "between"), f"unknown site {shorten(end)}", suggest(end, places))
        if a == b:
            document.fail((*at, "between"), f"the link joins '{a}' to itself", "name two different sites")
        if link.name and link.name in named:
            document.fail((*at, "name"), f"another link is called '{link.name}'", "give each its own name")
        named.add(link.name)
        if (link.latency, link.length, topology.link_latency) == (None,) * 3 and not (places[a] and places[b]):
            document.fail(at, "the link has no latency", "add latency or length, or link_latency for all links")
        yield SourceLink(
            (a, b),
            link.name,
            capacity=link.capacity,
            latency=link.latency,
            length=link.length,
            availability=link.availability,
            monthly_cost=link.monthly_cost,
            buffer=link.buffer,
        )


def _figures(link: SourceLink, topology: Topology, places: dict[str, Position | None]) -> dict[str, Any]:
    """Those of a link's fields that it settles itself."""
    ignored = topology.source_capacities == "ignore" and isinstance(link.capacity, Quantity)
    a, b = (places[end] for end in link.between)
    latency = _amount(link.latency, units.TIME, topology.latency_unit, "latency_unit")
    metres = _amount(link.length, units.LENGTH, None, "a unit")
    if metres is None and a and b:
        metres = round(great_circle_metres(a, b))
    if latency is None and metres is not None:
        latency = round(metres * topology.latency_per_km / 1000)
    figures = {
        "capacity": None if ignored else _amount(link.capacity, units.RATE, topology.capacity_unit, "capacity_unit"),
        "latency": latency,
        "availability": None if link.availability is None else units.parse_fraction(link.availability),
        "monthly_cost": None if link.monthly_cost is None else _money(link.monthly_cost),
        "buffer": link.buffer,
    }
    for key in ("capacity", "availability"):
        if figures[key] == 0:
            raise BadValueError(f"its {key} is zero", "remove the link, or that figure")
    return {key: value for key, value in figures.items() if value is not None}


def _amount(given: Quantity | int | None, dimension: units.Dimension, unit: str | None, key: str) -> int | None:
    if not isinstance(given, Quantity):
        return given
    text = str(given.value).strip()
    if text[-1:].isalpha():
        return dimension.parse(text)
    if not (given.unit or unit):
        raise BadValueError(f"the {dimension.name} {shorten(text)} has no unit", f"add {key} to the topology")
    return dimension.parse(f"{text}{given.unit or unit}")


def _money(value: object) -> float:
    try:
        if 0 <= (amount := float(str(value))) <= 1e12:
            return amount
    except ValueError:
        pass
    raise BadValueError(f"{shorten(value)} is not a cost", "write a number from 0 to 1e12")


def _fallbacks(topology: Topology, figures: list[dict[str, Any]], notes: list[str]) -> dict[str, Any]:
    capacity, latency = topology.link_capacity, topology.link_latency
    if capacity is None and (count := sum("capacity" not in link for link in figures)):
        capacity = ASSUMED_CAPACITY
        notes.append(f"{count} links give no capacity, and got {units.RATE.show(capacity)}. Set link_capacity.")
    known = [link["latency"] for link in figures if "latency" in link]
    if latency is None and topology.source in ("fat-tree", "leaf-spine"):
        latency = FABRIC_LATENCY
    elif latency is None and (count := len(figures) - len(known)):
        latency = statistics.median_high(known) if known else ASSUMED_LATENCY
        how = f"the other links' median, {units.TIME.show(latency)}" if known else units.TIME.show(latency)
        notes.append(f"{count} links give no latency, length or coordinates, and got {how}. Set link_latency.")
    return {
        "capacity": capacity,
        "latency": latency,
        "availability": topology.link_availability,
        "monthly_cost": topology.link_monthly_cost,
        "buffer": topology.link_buffer,
    }


def _spare_prefixes(topology: Topology, sites: int) -> Iterator[IPv4Network]:
    """Private prefixes that overlap none that the scenario gives."""
    taken = [prefix for prefix in topology.prefixes.values() if prefix.version == 4]
    for pool in ("10.0.0.0/8", "100.64.0.0/10", "172.16.0.0/12", "240.0.0.0/4"):
        for prefix in islice(IPv4Network(pool).subnets(new_prefix=16 if sites < 256 else 24), 1, None):
            if not any(prefix.overlaps(other) for other in taken):
                yield prefix
    raise BadValueError("the prefixes leave no addresses for the other sites", "give every site a prefix")


def great_circle_metres(a: Position, b: Position) -> float:
    lon_a, lat_a, lon_b, lat_b = map(math.radians, (*a, *b))
    haversine = math.sin((lat_b - lat_a) / 2) ** 2
    haversine += math.cos(lat_a) * math.cos(lat_b) * math.sin((lon_b - lon_a) / 2) ** 2
    return 2 * _EARTH_RADIUS_METRES * math.asin(min(math.sqrt(haversine), 1.0))
