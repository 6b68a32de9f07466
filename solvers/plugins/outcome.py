"""From an empty solution to a plan, for solvers that bring no bound and no explanations of their own."""

from collections.abc import Mapping
from functools import partial

from nfweave.models.capacity.inventory import Inventory, Margins
from nfweave.models.capacity.ledger import Hold
from nfweave.models.chains import Chain
from nfweave.models.plan import ChainPlan, Plan, Refusal
from nfweave.models.progress import Progress
from nfweave.models.scenario import Scenario
from nfweave.solvers.bounds import lower_bound
from nfweave.solvers.budget import Budget
from nfweave.solvers.chaining.empty import EmptyNetwork
from nfweave.solvers.export import export
from nfweave.solvers.fixed import FixedInventory
from nfweave.solvers.plugins.routes import Obstacle
from nfweave.solvers.reach import Reaches
from nfweave.solvers.refusals import Explainer
from nfweave.solvers.solution import Solution

_NO_ROUTE = Obstacle(None, "the solver proposed no route for it")


def blank_solution(scenario: Scenario, margins: Margins, budget: Budget) -> Solution:
    empty = EmptyNetwork(Inventory(scenario, margins))
    fixed = FixedInventory(Inventory(scenario) if margins.ceilings else empty.inventory)
    return Solution(empty, fixed, list(scenario.chains.values()), budget)


def hold_fixed(solution: Solution, item: int, device: int) -> None:
    """Place a fixed instance where the caller has found room. It is undone with the ledger's trial."""
    ledger, fixed = solution.ledger, solution.fixed
    kind = ledger.tables.groups["kind"][ledger.accounts.devices["group"][device]]
    size = fixed.sizes[item, kind]
    solution.holds[item] = Hold(device, size[:-1], int(size[-1]), float(fixed.fees[item, kind]))
    ledger.hold(solution.holds[item])
    ledger.on_undo(partial(solution.holds.__delitem__, item))


def general_bound(solution: Solution) -> float:
    """On any plan for the same chains and fixed instances. Margins bind this plan, but not every plan."""
    empty = solution.admission.empty
    if empty.inventory.margins != Margins():
        empty = EmptyNetwork(Inventory(empty.inventory.scenario))
    chains = [admitted.chain for admitted in solution.admitted.values()]
    return lower_bound(empty, chains, solution.fixed, sorted(solution.holds))


def write_plan(
    solution: Solution, obstacles: Mapping[str, Obstacle], bound: float, progress: Progress, *, fullest: bool = False
) -> Plan:
    """`fullest` says that the solver has proved that no plan carries more."""
    chains = solution.ledger.inventory.scenario.chains
    refused = [chain for name, chain in chains.items() if name not in solution.admitted]
    refusals: dict[str, ChainPlan] = {}
    explainer = Explainer(solution.admission, len(refused))
    for chain in refused:
        progress("Explaining refusals", len(refusals) / len(refused))
        refusals[chain.name] = _explained(chain, obstacles.get(chain.name, _NO_ROUTE), explainer)
    reaches, fixed = Reaches(solution.admission.empty), solution.fixed
    unplaced = (item for item in range(len(fixed.instances)) if item not in solution.holds)
    fullest = fullest or not (
        any(not reaches(chain).hopeless for chain in refused) or any(fixed.possible(item).any() for item in unplaced)
    )
    return export(solution, refusals, bound, refusals_proved=fullest)


def _explained(chain: Chain, obstacle: Obstacle, explainer: Explainer) -> ChainPlan:
    """The solver is blamed only where the built-in search does find a route."""
    if not explainer.negotiator.passes(chain):
        return explainer.explain(chain)
    cause = obstacle.cause.rstrip(".")
    return ChainPlan(
        name=chain.name,
        accepted=False,
        reason=f"{cause[:1].upper()}{cause[1:]}. The default solver finds a route that meets its SLA.",
        refusal=Refusal(binding=obstacle.binding) if obstacle.binding else None,
    )
