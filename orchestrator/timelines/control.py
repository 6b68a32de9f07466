"""The controller of a timeline: a solver takes the requests, and the policies keep them running."""

import math
import os
import time
from collections.abc import Sequence
from typing import NamedTuple

from nfweave.models.capacity.ledger import Booking
from nfweave.models.chains import Chain
from nfweave.models.compiled import clock
from nfweave.models.plan import Binding
from nfweave.models.workload import MAX_REQUESTS
from nfweave.orchestrator.timelines.elastic import Elastic
from nfweave.orchestrator.timelines.handover import Handover
from nfweave.orchestrator.timelines.repairs import Repairs
from nfweave.simulator.longrun.fluid import Look
from nfweave.simulator.longrun.incidents import Incident
from nfweave.simulator.longrun.world import World
from nfweave.solvers.budget import Budget
from nfweave.solvers.chaining.admission import Admission
from nfweave.solvers.chaining.pricing import ONLINE
from nfweave.solvers.plugins.running import Online
from nfweave.solvers.refusals import Explainer
from nfweave.solvers.registry import SolverLike, online_solver
from nfweave.solvers.solution import Solution

EXPLAINED = 50
"""Refusals, as explaining one takes many searches."""


class Decision(NamedTuple):
    accepted: bool
    seconds: float
    binding: Binding | None = None
    reason: str | None = None


class Control:
    def __init__(self, solution: Solution, world: World, solver: SolverLike) -> None:
        self._solution = solution
        self._world = world
        self._solver = online_solver(solver, solution)
        self.handover = Handover(solution, world)
        self._repairs = Repairs(solution, world, self.handover, self._solver.admit)
        self._elastic = Elastic(solution, world, self.handover)
        self._to_explain = EXPLAINED
        self.decisions: dict[str, Decision] = {}
        # A rehearsal on another ledger keeps the loading of kernels out of the first decision's time.
        for request in world.requests[:1]:
            Admission(solution.admission.empty, Budget(math.inf)).admit(request.chain, ONLINE)

    def admit(self, chain: Chain) -> Sequence[Booking] | None:
        started, worked = clock(), _cpu_seconds()
        accepted = self._solution.restore(chain) or self._solver.admit(chain)
        # One clock leaves out compiling, and the other whatever else the machine is doing.
        decision = Decision(accepted, min(_cpu_seconds() - worked, clock() - started))
        if not accepted:
            decision = self._explained(chain, decision)
            self._solver.depart(chain)
        self.decisions[chain.name] = decision
        return self.handover.booked(chain.name) if accepted else None

    def depart(self, chain: Chain) -> None:
        self._solver.depart(chain)
        self._repairs.forget(chain)
        self.handover.forget(chain.name)
        self._elastic.prune()

    def begin(self, incident: Incident) -> None:
        self._repairs.begin(incident)

    def end(self, incident: Incident) -> None:
        self._repairs.end(incident)

    def observe(self, look: Look) -> None:
        self._repairs.retry()
        self._elastic.observe(look)

    def _explained(self, chain: Chain, decision: Decision) -> Decision:
        ledger = self._solution.ledger
        if not self._to_explain or self._world.now < ledger.inventory.scenario.timeline.warm_up:
            return decision
        self._to_explain -= 1
        with ledger.trial():
            explainer = Explainer(self._solution.admission, MAX_REQUESTS)
            if explainer.negotiator.passes(chain):
                own = self._solver.obstacle(chain) if isinstance(self._solver, Online) else None
                cause = f"The default solver finds a route, and this one did not{f': {own.cause}' if own else ''}."
                return decision._replace(binding=own and own.binding, reason=cause)
            if down := list(ledger.outages.down.elements()):
                ledger.outages.lift(down)
                if explainer.negotiator.passes(chain):
                    parts = ", ".join(self._repairs.down[:5]) or "an FPGA that is being reconfigured"
                    return decision._replace(reason=f"It would fit if everything were in service. Down: {parts}.")
            explained = explainer.explain(chain)
        return decision._replace(
            binding=explained.refusal.binding if explained.refusal else None, reason=explained.reason
        )


def _cpu_seconds() -> float:
    """With those of programs that a solver has run."""
    times = os.times()
    return time.process_time() + times.children_user + times.children_system
