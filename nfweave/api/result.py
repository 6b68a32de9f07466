"""A plan with its scenario, as tables, a graph, a report and files."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from nfweave.dashboards.report import render_report
from nfweave.models.plan import Device, Instance, Plan, QueueLoad
from nfweave.models.scenario import Scenario
from nfweave.models.units import MICROSECOND
from nfweave.orchestrator.output import write_files

if TYPE_CHECKING:
    import networkx as nx
    import pandas as pd

_CHAIN_COLUMNS = (
    *("name", "accepted", "source", "rate_bps", "reverse_rate_bps", "routes", "max_latency_us", "latency_us"),
    *("simulated_p99_us", "simulated_loss", "availability", "reason"),
)


def _frame(rows: Iterable[Any], columns: Sequence[str], index: str | None = "name") -> "pd.DataFrame":
    import pandas as pd

    frame = pd.DataFrame(list(rows), columns=list(columns))
    return frame.set_index(index) if index else frame


@dataclass(frozen=True, repr=False)
class Result:
    scenario: Scenario
    plan: Plan
    """The typed form of plan.json."""

    def __repr__(self) -> str:
        plan = self.plan
        accepted = f"{len(plan.chains) - len(plan.refused)} of {len(plan.chains)} chains accepted"
        return f"<Result {plan.name!r}: {accepted}, {len(plan.devices)} devices, cost {plan.cost:g} ({plan.status})>"

    @property
    def chains(self) -> "pd.DataFrame":
        """One row a chain. The simulated figures are those of its worse direction."""
        rows = []
        for entry in self.plan.chains:
            chain, seen = self.scenario.chains[entry.name], entry.simulated
            asked = chain.source, chain.rate, chain.rate_back
            latencies = chain.max_latency and chain.max_latency / MICROSECOND, entry.latency_us
            simulated = (seen.worst_p99_us, seen.worst_loss) if seen else (None, None)
            outcome = *latencies, *simulated, entry.availability, entry.reason
            rows.append((entry.name, entry.accepted, *asked, len(entry.routes), *outcome))
        return _frame(rows, _CHAIN_COLUMNS).astype(dict.fromkeys(_CHAIN_COLUMNS[6:-1], float))

    @property
    def routes(self) -> "pd.DataFrame":
        """One row a route or backup."""
        rows = (
            (entry.name, route.share, walk is not route, walk.instances, walk.sites, walk.links)
            for entry in self.plan.chains
            for route in entry.routes
            for walk in (route, route.backup)
            if walk
        )
        return _frame(rows, ("chain", "share", "is_backup", "instances", "sites", "links"), index=None)

    @property
    def devices(self) -> "pd.DataFrame":
        return _frame(map(dict, self.plan.devices), list(Device.model_fields))

    @property
    def instances(self) -> "pd.DataFrame":
        return _frame(map(dict, self.plan.instances), list(Instance.model_fields))

    @property
    def links(self) -> "pd.DataFrame":
        """Every link. `forward_bps` is reserved from `a` to `b`, and `utilization` is the busier direction's."""
        loads = {link.name: link.reserved_bps for link in self.plan.links}
        rows = [
            (name, *link.between, link.capacity, link.latency / MICROSECOND, *load, max(load) / link.capacity)
            for name, link in self.scenario.network.links.items()
            for load in [loads.get(name, (0, 0))]
        ]
        columns = "name", "a", "b", "capacity_bps", "latency_us", "forward_bps", "reverse_bps", "utilization"
        return _frame(rows, columns)

    @property
    def queues(self) -> "pd.DataFrame":
        """What each instance and each direction of a link saw in simulation."""
        queues = self.plan.simulation.queues if self.plan.simulation else []
        return _frame(map(dict, queues), list(QueueLoad.model_fields), index=None)

    def to_networkx(self) -> "nx.MultiGraph[str]":
        """The network, with `devices` on each site and `utilization` on each link."""
        graph = self.scenario.network.to_networkx()
        for site in graph:
            graph.nodes[site]["devices"] = 0
        for device in self.plan.devices:
            graph.nodes[device.site]["devices"] += 1
        busiest = {link.name: max(link.reserved_bps) / link.capacity_bps for link in self.plan.links}
        for *_, data in graph.edges(data=True):
            data["utilization"] = busiest.get(data["link_name"], 0.0)
        return graph

    def to_json(self) -> str:
        return self.plan.model_dump_json(indent=1) + "\n"

    def to_html(self) -> str:
        """The report, as one page that needs nothing else."""
        return render_report(self.scenario, self.plan)

    def save(self, folder: str | PathLike[str]) -> None:
        """Write plan.json and report.html. Earlier ones stay whole until both are ready."""
        write_files(Path(folder), {"report.html": self.to_html(), "plan.json": self.to_json()})
