"""Online admission: one chain at a time against a live ledger, with no knowledge of what comes next."""

from nfweave.models.capacity.inventory import Margins
from nfweave.models.chains import Chain
from nfweave.models.plan import Plan
from nfweave.models.progress import Progress
from nfweave.models.scenario import Scenario
from nfweave.solvers.budget import Budget
from nfweave.solvers.chaining.pricing import ONLINE
from nfweave.solvers.outcome import blank_solution, general_bound, write_plan
from nfweave.solvers.solution import Solution


class PricedAdmission:
    """Capacity is priced by how scarce it has become, so early requests leave room for later ones."""

    def __init__(self, solution: Solution) -> None:
        self._solution = solution

    def admit(self, chain: Chain) -> bool:
        if chain.name in self._solution.admitted:
            raise ValueError(f"chain '{chain.name}' has arrived already")
        return self._solution.admit(chain, ONLINE)

    def depart(self, chain: Chain) -> None:
        """Release whatever the chain holds, and forget it."""
        self._solution.forget(chain)


def solve(scenario: Scenario, budget: Budget, margins: Margins, progress: Progress) -> Plan:
    """The scenario's chains as arrivals, in the order that it lists them."""
    solution = blank_solution(scenario, margins, budget)
    solution.place_fixed(range(len(scenario.instances)), budget)
    admission = PricedAdmission(solution)
    for index, chain in enumerate(scenario.chains.values()):
        progress("Admitting chains", index / len(scenario.chains))
        admission.admit(chain)
    plan = write_plan(solution, {}, general_bound(solution), progress)
    return plan.model_copy(update={"clock_hit": budget.clock_hit})
