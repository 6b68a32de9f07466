"""Runs a plug-in: on a whole scenario, or one chain at a time on a solution that someone else keeps."""

import math

from nfweave.models.capacity.inventory import Margins
from nfweave.models.chains import Chain
from nfweave.models.plan import Plan
from nfweave.models.progress import Progress
from nfweave.models.scenario import Scenario
from nfweave.solvers.budget import Budget
from nfweave.solvers.outcome import blank_solution, general_bound, write_plan
from nfweave.solvers.plugins.base import Plugin, blaming
from nfweave.solvers.plugins.routes import Obstacle
from nfweave.solvers.plugins.workspace import Workspace
from nfweave.solvers.solution import Solution

Source = Plugin | type[Plugin]


def _started(name: str, source: Source) -> Plugin:
    if isinstance(source, Plugin):
        return source
    with blaming(name, source):
        return source()


def solve(name: str, source: Source, scenario: Scenario, budget: Budget, margins: Margins, progress: Progress) -> Plan:
    plugin, solution = _started(name, source), blank_solution(scenario, margins, budget)
    workspace = Workspace(solution, budget, progress)
    with blaming(name, type(plugin)):
        plugin.solve(workspace)
        for chain in (admitted.chain for admitted in solution.admitted.values()):
            if scenario.chains.get(chain.name) != chain:
                raise ValueError(f"it accepted a chain '{chain.name}' that is not the scenario's")
    plan = write_plan(solution, workspace.obstacles, general_bound(solution), progress)
    unplaced = [
        each.model_copy(update={"reason": "the solver left it out"}) if workspace.hosts(each.name) else each
        for each in plan.unplaced
    ]
    return plan.model_copy(update={"unplaced": unplaced, "clock_hit": budget.clock_hit})


class Online:
    """Feeds arrivals and departures to a plug-in. The chains need not be among the scenario's."""

    def __init__(self, name: str, source: Source, solution: Solution, budget: Budget | None = None) -> None:
        self.name = name
        self.workspace = Workspace(solution, budget or Budget(math.inf))
        self._plugin = _started(name, source)
        self._solution = solution

    def admit(self, chain: Chain) -> bool:
        if self.workspace.is_accepted(chain):
            raise ValueError(f"chain '{chain.name}' has arrived already")
        with blaming(self.name, type(self._plugin)):
            return self.workspace.offer(chain, self._plugin.admit)

    def obstacle(self, chain: Chain) -> Obstacle | None:
        """Why the chain was last refused, if the solver tried a route or said so."""
        return self.workspace.obstacles.get(chain.name)

    def depart(self, chain: Chain) -> None:
        """Release whatever the chain holds, and forget it."""
        if self.workspace.is_accepted(chain):
            self.workspace.remove(chain)
        self._solution.forget(chain)
        self.workspace.obstacles.pop(chain.name, None)
