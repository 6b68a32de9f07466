"""Closes the gap between the best plan and the bound.

Every model here is a relaxation, so its optimum bounds the cost, and every plan has been booked on a ledger.

1. The coarse model proposes a fleet of devices, and gives a bound.
2. The detailed model, on that fleet alone, is small. It gains queueing cuts until the ledger accepts its answer.
3. If that plan costs more than the bound, the fleet is ruled out and the coarse model is asked again.
4. After a few fleets, the detailed model gets all devices and the rest of the time.

The ledger rounds waits up, so it may turn down an answer that the verifier would pass. Cuts with a little caution
then lead to a plan, but nothing that follows from them counts as a bound.
"""

import math

import numpy as np

from nfweave.models.compiled import Ints, clock
from nfweave.solvers.budget import Budget
from nfweave.solvers.exact.model import Model, Task
from nfweave.solvers.exact.program import Answer, times
from nfweave.solvers.exact.queues import QueueCuts
from nfweave.solvers.exact.readout import booked
from nfweave.solvers.solution import Solution

_TOLERANCE = 1e-6
"""Plans whose costs differ by less than this share count as equal."""
_FLEETS = 4
_COARSE_SHARE = 0.85
"""Of the time left. The rest is for turning its answer into a plan."""
_CAUTION = 1.03


class Search:
    def __init__(self, task: Task, start: Solution, bound: float, engine: str) -> None:
        self.task = task
        self.best = start
        self.timed_out = False
        self._bound = bound
        self._engine = engine

    @property
    def value(self) -> float:
        return self._value_of(self.best)

    @property
    def proved(self) -> bool:
        return self._bound >= self.value * (1 - 2 * _TOLERANCE)

    @property
    def bound(self) -> float:
        return self.value if self.proved else self._bound

    def run(self, deadline: float) -> None:
        explored: list[Ints] = []
        # A bound on whatever better plans the explored fleets may still hold.
        doubt = math.inf
        for _ in range(0 if self.task.optional else _FLEETS):
            if self.proved or self.timed_out:
                break
            coarse = self._model(explored, detailed=False)
            answer = self._ask(coarse, clock() + _COARSE_SHARE * (deadline - clock()))
            self._bound = max(self._bound, min(answer.bound, doubt))
            if answer.values is None or self.proved:
                break
            explored.append(coarse.placement.fleet(answer.values))
            doubt = min(doubt, self._refine(Model(self.task, explored[-1], detailed=True), deadline, self._bound))
        # Where the coarse model ran out of time, the far larger detailed one has no chance.
        if not self.proved and not self.timed_out and clock() < deadline:
            if doubt < self.value * (1 - 2 * _TOLERANCE):
                explored.clear()
            self._bound = max(self._bound, self._refine(self._model(explored, detailed=True), deadline, self._bound))
        self.timed_out |= not self.proved and clock() >= deadline

    def _value_of(self, solution: Solution) -> float:
        if not self.task.optional:
            return solution.ledger.cost()
        chains = sum(self.task.penalty(chain) for chain in self.task.chains if chain.name not in solution.admitted)
        return chains + sum(item not in solution.holds for item in self.task.items)

    def stock(self) -> Ints:
        """The most devices of each group that a plan as good as the best could use."""
        groups = self.task.empty.inventory.tables.groups
        if self.task.optional:
            return groups["count"].copy()
        priced = groups["price"] > 0
        affordable = np.divide(
            self.value * (1 + _TOLERANCE), groups["price"], np.full(len(groups), np.inf), where=priced
        )
        return np.array(np.minimum(groups["count"], groups["owned"] + affordable), np.int64)

    def _model(self, explored: list[Ints], *, detailed: bool) -> Model:
        model = Model(self.task, self.stock(), detailed=detailed)
        for fleet in explored:
            model.go_beyond(fleet)
        return model

    def _ask(self, model: Model, deadline: float, *, equal_will_do: bool = False) -> Answer:
        """For a plan that is better than the best."""
        answer = Answer(None, 0.0, finished=False)
        if (seconds := deadline - clock()) > 0:
            below = self.value * (1 + _TOLERANCE if equal_will_do else 1 - _TOLERANCE)
            answer = model.program.solve(self._engine, seconds, below)
        self.timed_out |= not answer.finished
        return answer

    def tighten(self, model: Model, deadline: float) -> None:
        """Give a detailed model the cuts that make its optimum a real plan."""
        cuts = QueueCuts(model)
        while self.value and (values := self._ask(model, deadline, equal_will_do=True).values):
            if not cuts.separate(values):
                return

    def _refine(self, model: Model, deadline: float, enough: float) -> float:
        """Improve the best plan with a detailed model. Returns a bound on that model's better plans."""
        cuts, bound, trusted = QueueCuts(model), 0.0, True
        while self.value > max(bound, enough) / (1 - 2 * _TOLERANCE):
            answer = self._ask(model, deadline)
            if trusted:
                bound = max(bound, answer.bound)
            if answer.values is None:
                break
            if (solution := booked(model, answer.values, Budget(math.inf))) and self._value_of(solution) < self.value:
                self.best = solution
            elif solution and answer.finished:
                break
            elif not cuts.separate(answer.values):
                trusted = False
                if not cuts.separate(answer.values, _CAUTION):
                    self._exclude(model, answer.values)
        return bound

    def _exclude(self, model: Model, values: list[float]) -> None:
        """The last resort, for an answer that only an engine's tolerances let through."""
        choices = [each.variable for passages in model.passages for each in passages]
        choices += [variable for host in model.placement.hosts for variable in host.items.values()]
        taken = sorted({variable for variable in choices if values[variable] > 0.5})
        model.program.at_most("excluded", times(1, taken), len(taken) - 1)
