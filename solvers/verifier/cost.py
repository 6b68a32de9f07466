"""The plan costs what it says, and claims no more than it can."""

import math
from collections import Counter
from collections.abc import Iterator

from nfweave.models.plan import Plan
from nfweave.models.units import GBPS
from nfweave.models.walks import Hop
from nfweave.solvers.verifier.findings import Violation, exceeds
from nfweave.solvers.verifier.layout import Layout
from nfweave.solvers.verifier.loads import Loads


def check_cost(plan: Plan, layout: Layout, loads: Loads) -> Iterator[Violation]:
    return (Violation("cost", message, misstated=True) for message in _faults(plan, layout, loads))


def _faults(plan: Plan, layout: Layout, loads: Loads) -> Iterator[str]:
    scenario, months = layout.scenario, layout.scenario.horizon
    costs = [profile.cost + profile.monthly_cost * months for profile in layout.profiles.values()]
    for (name, site), count in Counter((device.type, device.site) for device in plan.devices).items():
        entry = scenario.devices[name]
        costs.append(max(count - entry.owned_at(site), 0) * entry.cost + count * entry.monthly_cost * months)
    stated = {link.name: link.reserved_bps for link in plan.links}
    for name, link in scenario.network.links.items():
        needed = [loads.peak_bits(Hop(name, *ends)) for ends in (link.between, link.between[::-1])]
        reserved = stated.get(name, needed)
        if any(map(exceeds, needed, reserved)):
            yield f"the link '{name}' carries more than the plan says is reserved on it"
        costs.append(sum(reserved) / GBPS * link.monthly_cost * months)
    if not math.isclose(total := math.fsum(costs), plan.cost, rel_tol=1e-9, abs_tol=1e-9):
        yield f"the plan costs {total:.12g}, and says {plan.cost:.12g}"
    if exceeds(plan.lower_bound, plan.cost):
        yield "the lower bound is above the cost"
    if plan.status == "optimal" and exceeds(plan.cost, plan.lower_bound):
        yield "the plan says that it is optimal, and its lower bound does not prove it"
