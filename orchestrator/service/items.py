"""A scenario as things that can change one at a time, and the differences between two."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

_LISTS = {"device": "devices", "domain": "failure_domains", "instance": "instances", "chain": "chains"}
_OF_THE_TOPOLOGY = "switch_availability", "switch_table_size", "link_mtu", "host_mtu"
_UNUSED = "format", "workload", "timeline", "simulation"
_POLICIES = "overload", "scaling", "rebalancing", "migration", "failover"
"""What the service takes of the `timeline`."""
Items = dict[str, Any]
"""By names such as `link a-b`."""


class Difference(NamedTuple):
    item: str
    change: str
    """added, changed or removed."""
    held_back: str | None = None
    """Why, if it was."""

    def __str__(self) -> str:
        return f"{self.item}: {self.change}" + (f", but held back: {self.held_back}" if self.held_back else "")


def items_of(document: Mapping[str, Any]) -> Items:
    topology = document["topology"]
    sites = ({"name": each} if isinstance(each, str) else each for each in topology["sites"])
    return {
        **{
            f"key {key}": value
            for key, value in document.items()
            if key not in (*_LISTS.values(), "functions", "topology", *_UNUSED)
        },
        **{f"key {key}": topology[key] for key in _OF_THE_TOPOLOGY if topology.get(key) is not None},
        **{f"policy {key}": value for key, value in document.get("timeline", {}).items() if key in _POLICIES},
        **{f"site {each['name']}": each | {"prefix": topology["prefixes"][each["name"]]} for each in sites},
        **{f"link {each['name']}": each for each in topology["links"]},
        **{f"function {name}": each for name, each in document["functions"].items()},
        **{f"{kind} {each['name']}": each for kind, key in _LISTS.items() for each in document[key]},
    }


def document_of(items: Items) -> dict[str, Any]:
    def named(kind: str) -> dict[str, Any]:
        return {item.partition(" ")[2]: value for item, value in items.items() if item.partition(" ")[0] == kind}

    keys, sites = named("key"), named("site")
    topology = {
        "sites": [{key: value for key, value in each.items() if key != "prefix"} for each in sites.values()],
        "links": list(named("link").values()),
        **{key: keys.pop(key) for key in _OF_THE_TOPOLOGY if key in keys},
        "prefixes": {name: each["prefix"] for name, each in sites.items()},
    }
    lists = {key: list(named(kind).values()) for kind, key in _LISTS.items()}
    return (
        keys | lists | {"topology": topology, "functions": named("function"), "chains": [], "timeline": named("policy")}
    )


def differences_of(old: Items, new: Items) -> Iterator[Difference]:
    for item in (item for item in new | old if old.get(item) != new.get(item)):
        yield Difference(item, "added" if item not in old else "removed" if item not in new else "changed")


def edited(items: Items, edits: list[Difference], new: Items) -> Items:
    names = {each.item for each in edits}
    return {item: value for item, value in items.items() if item not in names or item in new} | {
        item: new[item] for item in new if item in names
    }
