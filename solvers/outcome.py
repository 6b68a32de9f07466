"""From an empty solution to a plan, with a bound and a reason for each refusal."""

from collections.abc import Mapping
from typing import Protocol

from nfweave.models.capacity.inventory import Inventory, Margins
from nfweave.models.chains import Chain
from nfweave.models.plan import Binding, ChainPlan, Plan, Refusal
from nfweave.models.progress import Progress
from nfweave.models.scenario import Scenario
from nfweave.solvers.bounds import lower_bound
from nfweave.solvers.budget import Budget
from nfweave.solvers.chaining.empty import EmptyNetwork
from nfweave.solvers.export import export
from nfweave.solvers.fixed import FixedInventory
from nfweave.solvers.refusals import Explainer, plain_refusal
from nfweave.solvers.solution import Solution


class Excuse(Protocol):
    """A solver's own account of a refusal."""

    @property
    def binding(self) -> Binding | None: ...

    @property
    def cause(self) -> str: ...


def groundwork(scenario: Scenario, margins: Margins) -> tuple[EmptyNetwork, FixedInventory]:
    """What all solutions for a scenario share."""
    empty = EmptyNetwork(Inventory(scenario, margins))
    return empty, FixedInventory(Inventory(scenario) if margins.ceilings else empty.inventory)


def blank_solution(scenario: Scenario, margins: Margins, budget: Budget) -> Solution:
    return Solution(*groundwork(scenario, margins), list(scenario.chains.values()), budget)


def general_bound(solution: Solution) -> float:
    """On any plan for the same chains and fixed instances. Margins bind this plan, but not every plan."""
    return bound_on(solution.ledger.inventory.scenario, solution)


def bound_on(scenario: Scenario, solution: Solution) -> float:
    """The same, for a scenario that may offer more devices than the solution's."""
    empty, fixed = solution.admission.empty, solution.fixed
    if empty.inventory.margins != Margins() or empty.inventory.scenario is not scenario:
        empty = EmptyNetwork(Inventory(scenario))
        fixed = fixed if fixed.inventory.scenario is scenario else FixedInventory(empty.inventory)
    chains = [chain for name, chain in scenario.chains.items() if name in solution.admitted]
    return lower_bound(empty, chains, fixed, sorted(solution.holds))


def write_plan(
    solution: Solution, obstacles: Mapping[str, Excuse], bound: float, progress: Progress, *, fullest: bool = False
) -> Plan:
    """`fullest` says that the solver has proved that no plan carries more."""
    chains = solution.ledger.inventory.scenario.chains
    refused = [chain for name, chain in chains.items() if name not in solution.admitted]
    refusals: dict[str, ChainPlan] = {}
    explainer = Explainer(solution.admission, len(refused))
    for chain in refused:
        progress("Explaining refusals", len(refusals) / len(refused))
        refusals[chain.name] = _explained(chain, obstacles.get(chain.name), explainer)
    hopeless = {chain.name for chain in refused if explainer.reaches(chain).hopeless}
    return export(solution, refusals, bound, refusals_proved=fullest or solution.lacks_only(hopeless))


def _explained(chain: Chain, obstacle: Excuse | None, explainer: Explainer) -> ChainPlan:
    """The solver is blamed only where the built-in search does find a route."""
    if not explainer.negotiator.passes(chain):
        return explainer.explain(chain)
    cause = obstacle.cause.rstrip(".") if obstacle else "the solver proposed no route for it"
    details = Refusal(binding=obstacle.binding) if obstacle and obstacle.binding else None
    return plain_refusal(chain.name, f"{cause}. The default solver finds a route that meets its SLA", details)
