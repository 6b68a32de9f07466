"""Online admission: one chain at a time against a live ledger, with no knowledge of what comes next."""

from fractions import Fraction

from nfweave.models.capacity.inventory import Margins
from nfweave.models.chains import Chain
from nfweave.models.plan import Plan
from nfweave.models.progress import Progress
from nfweave.models.scenario import Scenario
from nfweave.solvers.budget import Budget
from nfweave.solvers.chaining.pricing import FASTEST, ONLINE
from nfweave.solvers.chaining.router import Limits, flow_of
from nfweave.solvers.outcome import blank_solution, general_bound, write_plan
from nfweave.solvers.solution import Solution

_TOLL = 0.3
_MEMORY = 0.999
"""What is left of a toll after each request."""


class PricedAdmission:
    """Capacity is priced by how scarce it has become, so early requests leave room for later ones."""

    def __init__(self, solution: Solution) -> None:
        self._solution = solution

    def admit(self, chain: Chain) -> bool:
        if chain.name in self._solution.admitted:
            raise ValueError(f"chain '{chain.name}' has arrived already")
        self._solution.admission.router.tolls *= _MEMORY
        if not (accepted := self._solution.admit(chain, ONLINE)):
            self._toll_what_was_full(chain)
        return accepted

    def _toll_what_was_full(self, chain: Chain) -> None:
        """A link with room now may be one that tight chains keep needing, so those with a choice should avoid it."""
        admission, flow = self._solution.admission, flow_of(chain, Fraction(1))
        limits = Limits(admission.empty.bound(chain), ignore_links=True)
        if (path := admission.router.find(chain, flow, limits, FASTEST)) is None:
            return
        ledger, arcs = admission.ledger, path[path < admission.ledger.arc_count]
        for way, rate in ((arcs, flow.rate), (arcs ^ 1, flow.rate_back)):
            queues = ledger.accounts.queues[way]
            admission.router.tolls[way[queues["bits"] + rate > queues["limit"]]] += _TOLL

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
