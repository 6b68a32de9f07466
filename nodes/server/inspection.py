"""Alerts and counters from all of a server's processes, as if they were one."""

from collections.abc import Iterator, Sequence
from typing import Any

from nfweave.models.drivers import Event
from nfweave.models.flows import BRANCH_MEMORY
from nfweave.nodes.server.balancer import Balancer
from nfweave.nodes.server.processes import Processes


def alerts_of(processes: Processes) -> Iterator[Event]:
    for link in filter(processes.up, processes.links):
        for alert in processes.call(link, "alerts")["alerts"]:
            if (alert["instance"], alert["kind"]) == (BRANCH_MEMORY, "demand"):
                yield Event("demand", alert["chain"], {"branch": int(alert["text"])})
            else:
                yield Event("alert", alert.pop("chain"), alert)


def inspect(processes: Processes, balancer: Balancer, chains: Sequence[str], *, reports: bool) -> dict[str, Any]:
    described = []
    found: dict[str, dict[str, Any]] = {chain: {} for chain in chains}
    for link in processes.links:
        name = "node" if link is None else processes.plugins[link].name
        described.append({"name": name, "pid": None, "restarts": processes.starts[link] - 1})
        if not processes.up(link):
            continue
        stats = processes.call(link, "stats", chains=chains)
        for chain, roles in stats.pop("chains").items():
            for instance, role in roles.items():
                for block, workers in zip(role["blocks"], balancer.workers(instance), strict=False):
                    block["workers"] = workers
                if reports:
                    role |= processes.call(link, "report", instance=instance, chain=chain)
                found[chain][instance] = role | {"process": name}
        described[-1] |= stats | {"pid": processes.nodes[link].pid}
    return {"processes": described, "chains": found}
