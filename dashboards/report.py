"""One self-contained HTML page about a plan."""

from typing import Any

from nfweave.dashboards import figures
from nfweave.dashboards.formats import counted
from nfweave.dashboards.html import render
from nfweave.dashboards.network_map import draw_network
from nfweave.models.chains import Chain
from nfweave.models.plan import ChainPlan, LatencyParts, Measured, Plan, Route, Walk
from nfweave.models.scenario import Scenario
from nfweave.models.units import RATE, TIME


def render_report(scenario: Scenario, plan: Plan) -> str:
    accepted = [scenario.chains[entry.name] for entry in plan.chains if entry.accepted]
    return render(
        "report.html",
        ("chains.js", "report.js"),
        scenario=scenario,
        plan=plan,
        figures=figures,
        rate=RATE.show,
        time=TIME.show,
        carried=sum(chain.rate_both_ways for chain in accepted),
        accepted=len(accepted),
        busiest=max((max(link.reserved_bps) / link.capacity_bps for link in plan.links), default=0),
        map=draw_network(scenario.network, plan, scenario.max_utilization),
        data=_Data(scenario, plan).everything(),
    )


class _Data:
    """What the page's script shows. Sites, links and instances go by number, which keeps large plans small."""

    def __init__(self, scenario: Scenario, plan: Plan) -> None:
        self.scenario = scenario
        self.plan = plan
        self.sites = {name: number for number, name in enumerate(scenario.network.sites)}
        self.links = {name: number for number, name in enumerate(scenario.network.links)}
        self.instances = {instance.name: number for number, instance in enumerate(plan.instances)}

    def everything(self) -> dict[str, Any]:
        plan, devices = self.plan, {device.name: number for number, device in enumerate(self.plan.devices)}
        queues = {(each.name, each.towards): each for each in (plan.simulation.queues if plan.simulation else ())}

        def seen(name: str, towards: str | None = None) -> list[float] | None:
            queue = queues.get((name, towards))
            return [queue.utilization, queue.mean_wait_us, queue.dropped] if queue else None

        return {
            "sites": list(self.sites),
            "ceiling": self.scenario.max_utilization,
            "devices": [
                {
                    "name": each.name,
                    "kind": each.kind,
                    "site": self.sites[each.site],
                    "used": each.used,
                    "capacity": self.scenario.devices[each.type].capacity,
                    "rate": each.reserved_bps,
                    "cost": each.cost,
                    "price": figures.money(each.cost, plan) + (" (owned)" if each.owned else ""),
                }
                for each in plan.devices
            ],
            "instances": [
                [each.name, each.function, devices[each.device], each.reserved_bps, each.utilization, seen(each.name)]
                for each in plan.instances
            ],
            "arcs": [
                [link.name, self.sites[head], link.capacity_bps, bits, seen(link.name, head)]
                for link in plan.links
                for head, bits in zip(reversed(link.between), link.reserved_bps, strict=True)
                if bits
            ],
            "chains": [self._chain(self.scenario.chains[entry.name], entry) for entry in plan.chains],
            "unplaced": [[each.name, each.reason] for each in plan.unplaced],
        }

    def _chain(self, chain: Chain, entry: ChainPlan) -> dict[str, Any]:
        seen = entry.simulated
        return {
            "name": chain.name,
            "from": self.sites[chain.source],
            "to": [self.sites[site] for site in chain.exits],
            "functions": _graph(chain, entry),
            "rates": [chain.rate, chain.rate_back],
            "bound": chain.max_latency and chain.max_latency / 1000,
            "planned": entry.latency_us,
            "parts": _parts(entry.latency_parts) if entry.latency_parts else None,
            "availability": [entry.availability, chain.min_availability],
            "reason": entry.reason,
            "routes": [
                [each.share, self._walk(each), each.backup and self._walk(each.backup), _protection(each)]
                for each in entry.routes
            ],
            "seen": [_measured(way) for way in (seen, seen.reverse) if way] if seen else [],
        }

    def _walk(self, walk: Walk) -> list[list[int]]:
        return [
            [self.sites[site] for site in walk.sites],
            [self.links[link] for link in walk.links],
            [self.instances[instance] for instance in walk.instances],
        ]


def _graph(chain: Chain, entry: ChainPlan) -> str:
    """Such as: firewall → monitor ∥ ids → sandbox (5%)."""
    graph = entry.graph
    beside = {position for stage in (graph.parallel if graph else ()) for position in stage[1:]}
    text = ""
    for position, name in enumerate(chain.functions):
        share = graph.shares[position] if graph else 1
        text += (
            (" ∥ " if position in beside else " → " * bool(position)) + name + f" ({100 * share:.3g}%)" * (share < 1)
        )
    return text


def _protection(route: Route) -> str | None:
    if not route.backup:
        return None
    detours = f"{len(route.detours)} of {counted(len(set(route.links)), 'link')} with a detour"
    return f"Its backup (dotted), {'shared' if route.backup.shared else 'dedicated'}; {detours}"


def _parts(parts: LatencyParts) -> list[float]:
    return [parts.propagation_us, parts.processing_us, parts.transmission_us, parts.queueing_us + parts.correction_us]


def _measured(way: Measured) -> list[Any]:
    return [way.p99_us, way.p99_ci_us, way.mean_us, way.loss, way.packets, way.probes]
