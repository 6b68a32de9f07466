"""The metrics of graphs that change as they run."""

from collections import Counter
from collections.abc import Iterator

from prometheus_client.core import GaugeMetricFamily, Metric
from sqlalchemy import Connection

from nfweave.models.edges import edges_of
from nfweave.models.on_demand import declared, on_demand
from nfweave.orchestrator.rest.recent import recent_events
from nfweave.orchestrator.service.books import Books


def branch_gauges(books: Books) -> Iterator[Metric]:
    states = Counter(dict.fromkeys(("absent", "inserted"), 0))
    kinds = Counter(dict.fromkeys(("skippable", "signals", "sticky", "mice_first"), 0))
    for chain in books.chains.values():
        states.update("inserted" if each in chain.branches else "absent" for each in on_demand(chain))
        declares = edges_of(chain)._asdict() | {"sticky": any(each.sticky for each in declared(chain).branches)}
        kinds.update(kind for kind, given in declares.items() if given)
    for name, text, label, counts in (
        ("branches_on_demand", "Branches on demand, by whether they are placed.", "state", states),
        ("chains_with_edges", "Chains whose functions may steer flows, by how.", "kind", kinds),
    ):
        family = GaugeMetricFamily(f"nfweave_{name}", text, labels=[label])
        for key, count in counts.items():
            family.add_metric([key], count)
        yield family


def branch_events(connection: Connection) -> Metric:
    kinds = [f"chain.branch_{what}" for what in ("wanted", "inserted", "removed", "failed")]
    return recent_events(connection, "branch_events", kinds)
