"""A chain's share of what it uses. It does not depend on who else uses the same, and so tells nothing of them."""

from collections.abc import Iterator, Mapping

from nfweave.models.chains import Chain
from nfweave.models.plan import ChainPlan, Device, Walk
from nfweave.models.scenario import Scenario
from nfweave.models.units import GBPS


def charge(scenario: Scenario, chain: Chain, entry: ChainPlan, hosts: Mapping[str, Device]) -> float:
    """Over the horizon. A backup is charged like a route."""
    shares = entry.graph.shares if entry.graph else [1.0] * len(chain.functions)

    def costs(walk: Walk, bps: float) -> Iterator[float]:
        months = scenario.horizon
        yield sum(scenario.network.links[name].monthly_cost for name in walk.links) * months * bps / GBPS
        for function, instance, seen in zip(chain.functions, walk.instances, shares, strict=True):
            device = scenario.devices[hosts[instance].type]
            profile, rate = scenario.functions[function].profiles[device.kind], seen * bps
            busy = max(
                rate / profile.throughput, rate / chain.traffic.mean_bits / (profile.packet_rate or float("inf"))
            )
            taken = busy / scenario.max_utilization
            used = profile.needs_for(rate, chain.traffic.mean_bits, taken)
            needs = (used.get(name, 0) / capacity for name, capacity in (device.capacity or {}).items() if capacity)
            yield taken * profile.total_cost(months) + max(needs, default=0) * device.total_cost(months)

    both = chain.rate_both_ways
    walks = ((walk, route.share * both) for route in entry.routes for walk in (route, route.backup) if walk)
    return float(f"{sum(cost for walk, bps in walks for cost in costs(walk, bps)):.6g}")
