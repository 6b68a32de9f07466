"""Networks from attributed graphs: GraphML, GML, node-link JSON and networkx."""

import re
import warnings
from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING, Any

from nfweave.models.errors import BadValueError, shorten
from nfweave.models.fields import checked_name
from nfweave.models.names import unique_names
from nfweave.models.network import Position
from nfweave.models.readers.files import read_text
from nfweave.models.readers.source import Demand, Quantity, Source, SourceLink, coordinates

if TYPE_CHECKING:
    import networkx as nx

Attributes = Mapping[str, Any]
Node = tuple[Hashable, Attributes]
Edge = tuple[Hashable, Hashable, Attributes]


def _with_units(names: str, suffixes: str) -> dict[str, str | None]:
    plain: dict[str, str | None] = dict.fromkeys(names.split())
    return {f"{name}_{unit}": unit for name in plain for unit in suffixes.split()} | plain


# Attribute names, most explicit first, with the unit that each implies.
_CAPACITY = {"linkspeedraw": "bps"} | _with_units("capacity bandwidth bw", "bps kbps mbps gbps")
_LATENCY = _with_units("latency delay", "ns us ms s")
_LENGTH = {name: unit or "km" for name, unit in _with_units("length distance dist", "m km").items()}
_GEOGRAPHIC_AXES = (("longitude", "latitude"), ("lon", "lat"), ("lng", "lat"), ("long", "lat"))


def read_graphml(path: Path, content: bytes) -> Source:
    import networkx as nx

    source = Source(str(path))
    try:
        with warnings.catch_warnings(action="ignore"):
            graph = nx.read_graphml(BytesIO(content), force_multigraph=True)
    except (nx.NetworkXError, ValueError, KeyError, TypeError, RecursionError) as error:
        source.fail(f"not valid GraphML: {error}", "check that each value fits the type that its key declares")
    return from_networkx(graph, source.origin)


def read_gml(path: Path) -> Source:
    import networkx as nx

    source = Source(str(path))
    # Most files with parallel links do not declare them, and networkx then refuses.
    text = re.sub(r"(?m)^(\s*)multigraph\s+[01]\b", r"\1", read_text(path))
    text = re.sub(r"\bgraph(\s*)\[", r"graph\1[ multigraph 1 ", text, count=1)
    try:
        graph = nx.parse_gml(text, label="id")
    except (nx.NetworkXError, ValueError, TypeError, AttributeError, IndexError, RecursionError) as error:
        line = re.search(r"at \((\d+), \d+\)", str(error))
        cause = f"not valid GML: {str(error)[:200]}"
        source.fail(cause, "check its brackets, quotes and node ids", int(line[1]) if line else None)
    return from_networkx(graph, source.origin)


def from_networkx(graph: "nx.Graph[Any]", origin: str) -> Source:
    node_defaults, edge_defaults = (graph.graph.get(key) or {} for key in ("node_default", "edge_default"))
    nodes = [(node, node_defaults | data) for node, data in graph.nodes(data=True)]
    edges = [(a, b, edge_defaults | data) for a, b, data in graph.edges(data=True)]
    return _from_parts(origin, nodes, edges, graph.graph.get("demands"), directed=graph.is_directed())


def from_node_link(data: Any, origin: str) -> Source:
    try:
        nodes = [(_node_id(node.get("id", index)), node) for index, node in enumerate(data["nodes"])]
        records = data["edges"] if "edges" in data else data["links"]
        edges = [(_node_id(edge["source"]), _node_id(edge["target"]), edge) for edge in records]
        demands = dict(data.get("graph") or {}).get("demands")
    except (KeyError, TypeError, AttributeError, ValueError):
        fix = "it needs 'nodes', each with an id, and 'edges' or 'links', each with a source and a target"
        Source(origin).fail("not a node-link graph", fix)
    return _from_parts(origin, nodes, edges, demands, directed=bool(data.get("directed")))


def _node_id(value: Any) -> str:
    return str(tuple(value) if isinstance(value, list) else value)


def _from_parts(origin: str, nodes: Sequence[Node], edges: Sequence[Edge], demands: Any, *, directed: bool) -> Source:
    source = Source(origin)
    lowered = [{str(key).lower(): value for key, value in data.items()} for _, data in nodes]
    try:
        labels = [_label(node, data) for (node, _), data in zip(nodes, lowered, strict=True)]
        source.sites = dict(zip(unique_names(labels), map(_position, lowered), strict=True))
    except BadValueError as error:
        source.fail(error.cause, error.fix)
    _settle_geography(source, lowered)
    names = {str(node): name for (node, _), name in zip(nodes, source.sites, strict=True)}
    if len(names) < len(nodes):
        source.fail("two nodes have the same id", "give each its own")

    def site(node: Hashable) -> str:
        if str(node) not in names:
            source.fail(f"a link or demand ends at {shorten(node)}, which is not a node", "add it, or use an id")
        return names[str(node)]

    links = [_link(site(a), site(b), data) for a, b, data in edges]
    for link in _paired(links, source) if directed else links:
        source.add_link(link)
    if isinstance(demands, dict) and all(isinstance(row, dict) for row in demands.values()):
        source.demands = [
            Demand(site(a), site(b), Quantity(rate)) for a, row in demands.items() for b, rate in row.items()
        ]
    return source


def _label(node: Hashable, data: Attributes) -> str:
    texts = (" ".join(str(data.get(key) or "").split()) for key in ("label", "name"))
    return checked_name(next((text for text in texts if text), str(node)))


def _position(data: Attributes) -> Position | None:
    for x, y in (*_GEOGRAPHIC_AXES, ("x", "y")):
        if data.get(x) not in (None, "") and data.get(y) not in (None, ""):
            return coordinates(data[x], data[y])
    pair: Any = data.get("pos")
    return coordinates(*pair) if hasattr(pair, "__len__") and len(pair) == 2 else None


def _settle_geography(source: Source, nodes: list[dict[str, Any]]) -> None:
    named = [any(x in data and y in data for x, y in _GEOGRAPHIC_AXES) for data in nodes]
    if any(named):
        for (name, place), has_degrees in zip(list(source.sites.items()), named, strict=True):
            if not has_degrees:
                source.sites[name] = None
            elif place and (abs(place[0]) > 180 or abs(place[1]) > 90):
                source.fail(f"'{name}' is off the globe", "check that longitude and latitude are not swapped")
    elif any("x" in data for data in nodes):
        source.geographic = False
    else:
        source.settle_coordinates()
        # networkx's layouts also write `pos`, within the unit square.
        source.geographic &= any(max(map(abs, place)) > 1 for place in source.sites.values() if place)


def _link(a: str, b: str, attributes: Attributes) -> SourceLink:
    data = {str(key).lower(): value for key, value in attributes.items() if value is not None and value != ""}

    def first(candidates: Mapping[str, str | None]) -> Quantity | None:
        return next((Quantity(data[key], unit) for key, unit in candidates.items() if key in data), None)

    return SourceLink(
        (a, b),
        name=str(data["link_name"]) if "link_name" in data else None,
        capacity=first(_CAPACITY),
        latency=first(_LATENCY),
        length=first(_LENGTH),
        availability=data.get("availability"),
        monthly_cost=data.get("monthly_cost"),
    )


def _paired(arcs: list[SourceLink], source: Source) -> list[SourceLink]:
    """An arc and its opposite are one full-duplex link, not two."""
    waiting: defaultdict[tuple[str, str], list[SourceLink]] = defaultdict(list)
    links = []
    for arc in arcs:
        a, b = arc.between
        opposites = waiting[b, a]
        twin = next((each for each in opposites if (each.capacity, each.latency) == (arc.capacity, arc.latency)), None)
        if twin:
            opposites.remove(twin)
        else:
            waiting[a, b].append(arc)
            links.append(arc)
    for (a, b), left in waiting.items():
        if a != b and left and waiting.get((b, a)):
            fix = "links are full duplex, so give both directions the same figures"
            source.fail(f"the two directions between '{a}' and '{b}' differ in capacity or latency", fix)
    return links
