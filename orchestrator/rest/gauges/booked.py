"""The gauges that a replica reads from its books."""

from collections import Counter
from collections.abc import Iterator
from typing import get_args

from prometheus_client.core import Metric

from nfweave.models.edges import edges_of
from nfweave.models.on_demand import declared, on_demand
from nfweave.models.service.records import State
from nfweave.orchestrator.rest.gauges.families import age, gauge, gauges
from nfweave.orchestrator.service import protecting, views
from nfweave.orchestrator.service.books import Books
from nfweave.orchestrator.service.elastic.views import promoted

_PARTS = "device", "link", "site"


def from_books(books: Books) -> Iterator[Metric]:
    for read in (_chains, branch_gauges, _network, _scaling, _protection):
        yield from read(books)


def _chains(books: Books) -> Iterator[Metric]:
    states = Counter(each.state for each in books.records.values())
    live = {each: states[each] for each in get_args(State) if each != "deleted"}
    yield gauges("chains", "Chains by state.", ["state"], live)
    yield gauge("reconciler_backlog", "Chains with a change that the devices have yet to get.", len(books.due))
    oldest = min((books.records[each].updated for each in books.due), default=None)
    yield gauge("reconciler_backlog_age_seconds", "How long the oldest of those has waited.", age(oldest))


def branch_gauges(books: Books) -> Iterator[Metric]:
    states = Counter(dict.fromkeys(("absent", "inserted"), 0))
    kinds = Counter(dict.fromkeys(("skippable", "signals", "sticky", "mice_first"), 0))
    for chain in books.chains.values():
        states.update("inserted" if each in chain.branches else "absent" for each in on_demand(chain))
        declares = edges_of(chain)._asdict() | {"sticky": any(each.sticky for each in declared(chain).branches)}
        kinds.update(kind for kind, given in declares.items() if given)
    yield gauges("branches_on_demand", "Branches on demand, by whether they are placed.", ["state"], states)
    yield gauges("chains_with_edges", "Chains whose functions may steer flows, by how.", ["kind"], kinds)


def _network(books: Books) -> Iterator[Metric]:
    yield gauge("ceiling_ratio", "The most of a link that may be reserved.", books.scenario.max_utilization)
    links = {
        (link.name, towards): bits / link.capacity_bps
        for link in views.links(books)
        for towards, bits in zip(reversed(link.between), link.reserved_bps, strict=True)
    }
    yield gauges("link_reserved_ratio", "The share of a link that is reserved.", ["link", "towards"], links)
    loads: dict[tuple[str, ...], float] = {}
    for device in (each for each in views.devices(books) if each.instances):
        shares = {name: device.used[name] / amount for name, amount in device.capacity.items() if amount}
        if throughput := books.scenario.devices[device.type].throughput:
            shares["throughput"] = device.reserved_bps / throughput
        loads |= {(device.name, device.kind, device.site, name): share for name, share in shares.items()}
    labels = ["device", "kind", "site", "resource"]
    yield gauges("device_reserved_ratio", "The share of a resource that is taken, on devices in use.", labels, loads)
    parts = [(name.partition(":")[0], each) for name, each in books.parts.items() if each.use != "removed"]
    down = Counter(kind for kind, each in parts if each.down)
    yield gauges("parts_down", "Parts that do not answer.", ["kind"], {each: down[each] for each in _PARTS})
    names = views.cut_off(books)
    who = {"service": "service" in names, "devices": len(names) - ("service" in names)}
    yield gauges("store_cut_off", "Those that cannot use the shared state.", ["who"], who)
    closed = Counter(kind for kind, each in parts if each.use != "open")
    yield gauges("parts_drained", "Parts drained or draining.", ["kind"], {each: closed[each] for each in _PARTS})


def _scaling(books: Books) -> Iterator[Metric]:
    families = books.families()
    yield gauge("scaled_copies", "Instances that scaling out has added.", len(families) - len(set(families.values())))
    yield gauge("promoted_instances", "Instances that swaps put on FPGAs.", len(promoted(books)))


def _protection(books: Books) -> Iterator[Metric]:
    protected, exposed = protecting.cover(books)
    yield gauge("protected_chains", "Chains that have their backups.", protected)
    yield gauge("exposed_chains", "Chains that lack them after a failure.", len(exposed))
