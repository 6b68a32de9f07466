"""A scenario as the data of one file that needs no other."""

from collections.abc import Iterable
from dataclasses import asdict
from typing import Any

from pydantic import BaseModel

from nfweave.models.catalogue import catalogue
from nfweave.models.network import Link, Network
from nfweave.models.scenario import Scenario
from nfweave.models.units import RATE, TIME

_PLAIN_KEYS = "name", "description", "seed", "max_utilization", "horizon", "currency", "move_cost"


def written(scenario: Scenario) -> dict[str, Any]:
    """Reading it gives the same scenario, but for its notes and for places that only a drawing uses."""
    stock, workload = catalogue().functions, _entries(scenario.workload)
    over_time = {"workload": workload[0] if len(workload) == 1 else workload, "timeline": entry(scenario.timeline)}
    return {
        "format": 1,
        **{key: value for key in _PLAIN_KEYS if (value := getattr(scenario, key)) is not None},
        "topology": _topology(scenario.network),
        "devices": _entries(scenario.devices.values()),
        "functions": {name: entry(each) for name, each in scenario.functions.items() if each != stock.get(name)},
        "instances": _entries(scenario.instances.values()),
        "chains": _entries(scenario.chains.values()),
        "failure_domains": _entries(scenario.failure_domains.values()),
        "simulation": entry(scenario.simulation),
        **{key: value for key, value in over_time.items() if value},
    }


def pinned(scenario: Scenario) -> dict[str, Any]:
    """With the catalogue's functions written out too, so that a release with other figures reads the same scenario."""
    return written(scenario) | {"functions": {name: entry(each) for name, each in scenario.functions.items()}}


def entry(model: BaseModel) -> dict[str, Any]:
    return model.model_dump(mode="json", exclude_unset=True, exclude_none=True)


def _entries(models: Iterable[BaseModel]) -> list[dict[str, Any]]:
    return list(map(entry, models))


def _topology(network: Network) -> dict[str, Any]:
    return {
        "sites": [
            {"name": name, "longitude": site.position[0], "latitude": site.position[1]}
            if network.geographic and site.position
            else name
            for name, site in network.sites.items()
        ],
        "links": list(map(link, network.links.values())),
        "switch_availability": network.switch_availability,
        "switch_table_size": network.switch_table_size,
        "link_mtu": network.link_mtu,
        "host_mtu": network.host_mtu,
        "prefixes": {name: str(site.prefix) for name, site in network.sites.items()},
    }


def link(given: Link) -> dict[str, Any]:
    figures = {"capacity": RATE.write(given.capacity), "latency": TIME.write(given.latency)}
    return asdict(given) | figures | {"between": list(given.between)}
