"""What `check` and `topology` say about their input."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

from nfweave.models.errors import bad_input

if TYPE_CHECKING:
    from nfweave.models.scenario import Scenario


def scenario_facts(scenario: "Scenario") -> dict[str, Any]:
    chains = scenario.chains.values()
    return {
        "name": scenario.name,
        "sites": len(scenario.network.sites),
        "links": len(scenario.network.links),
        "devices_on_offer": sum(each.count_at(site) for each in scenario.devices.values() for site in each.sites or ()),
        "instances": len(scenario.instances),
        "chains": len(chains),
        "rate_bps": sum(chain.rate for chain in chains),
        "reverse_rate_bps": sum(chain.rate_back for chain in chains),
        "notes": list(scenario.notes),
    }


def topology_facts(name: str) -> dict[str, Any]:
    import networkx as nx

    from nfweave.models.readers.networks import read_network

    with bad_input():
        source = read_network(name, Path(name))
    graph: nx.Graph[str] = nx.Graph([link.between for link in source.links])
    graph.add_nodes_from(source.sites)
    return {
        "sites": len(source.sites),
        "links": len(source.links),
        "demands": len(source.demands),
        "parallel_links": len(source.links) - graph.number_of_edges(),
        "self_loops_dropped": source.self_loops,
        "components": nx.number_connected_components(graph),
        "links_with_capacity": sum(link.capacity is not None for link in source.links),
        "sites_without_coordinates": sum(not (place and source.geographic) for place in source.sites.values()),
        "site_names": list(source.sites),
    }


def print_facts(facts: dict[str, Any], *, as_json: bool) -> None:
    from nfweave.models.units import RATE

    if as_json:
        print(json.dumps(facts, indent=1))
        return
    for key, value in facts.items():
        if isinstance(value, list):
            value = (" " if key == "notes" else ", ").join(value) or "none"
        elif key.endswith("_bps"):
            key, value = key.removesuffix("_bps"), RATE.show(value)
        print(f"{key.replace('_', ' ')}: {value}")
