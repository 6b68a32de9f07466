"""The exact solver from scenario to plan, and its model as a file."""

from functools import partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from nfweave.models.capacity.inventory import Margins
from nfweave.models.compiled import clock
from nfweave.models.errors import Fault, InputError
from nfweave.models.plan import Plan
from nfweave.models.progress import Progress, silent
from nfweave.models.scenario import Scenario
from nfweave.solvers.baselines.placements import FirstFitDecreasing
from nfweave.solvers.budget import Budget
from nfweave.solvers.exact.candidates import candidates
from nfweave.solvers.exact.model import Model, Task
from nfweave.solvers.exact.program import DEFAULT_ENGINE, check_engine
from nfweave.solvers.exact.scope import check_scope, may_run_in_parallel
from nfweave.solvers.exact.search import Search
from nfweave.solvers.outcome import blank_solution, general_bound, write_plan
from nfweave.solvers.plugins import Obstacle, Workspace
from nfweave.solvers.solution import Solution

if TYPE_CHECKING:
    from nfweave.solvers.registry import Solver

_SEQUENTIAL = "The exact model runs each chain's functions one after another, so its own bound is not used."
_LEFT_OUT = Obstacle(None, "the exact model found no place for it in the time given")


class _Start(NamedTuple):
    solution: Solution
    fullest: bool
    """No plan carries more."""
    timed_out: bool


def solver_using(engine: str) -> "Solver":
    """`engine` is one of PuLP's names for a solver."""
    check_engine(engine)
    return partial(_solve, engine)


def export_model(
    scenario: Scenario, path: str | PathLike[str], seconds: float = 10, engine: str = DEFAULT_ENGINE
) -> None:
    """Write the detailed model as `.lp` or `.mps`. Its objective is the cost of the chains that can be carried.

    Up to `seconds` go on gathering queueing cuts. If they run out, the file's optimum is still a lower bound.
    """
    if (path := Path(path)).suffix.lower() not in (".lp", ".mps"):
        raise InputError(Fault(f"'{path.name}' is not a kind of model file", "end its name in .lp or .mps"))
    check_engine(engine)
    deadline = clock() + seconds
    start = _fullest_start(scenario, Budget(seconds), Margins(), silent, engine)
    search = Search(_carrying(start.solution), start.solution, 0.0, engine)
    model = Model(search.task, search.stock(), detailed=True)
    search.tighten(model, deadline)
    try:
        model.program.write(path)
    except OSError as error:
        raise InputError(Fault(f"cannot write '{path}': {error}", "check the folder")) from None


def _solve(engine: str, scenario: Scenario, budget: Budget, margins: Margins, progress: Progress) -> Plan:
    deadline = clock() + budget.left
    start = _fullest_start(scenario, budget, margins, progress, engine)
    bound = general_bound(start.solution)
    progress("Solving the exact model", None)
    search = Search(_carrying(start.solution), start.solution, bound, engine)
    search.run(deadline)
    # Margins and sequential functions bind the model, but not every plan.
    parallel = may_run_in_parallel(start.solution.admission.empty)
    general = margins == Margins() and not parallel
    obstacles = dict.fromkeys(scenario.chains, _LEFT_OUT)
    plan = write_plan(
        search.best, obstacles, search.bound if general else bound, progress, fullest=start.fullest and general
    )
    notes = [*plan.notes, *([_SEQUENTIAL] if parallel else [])]
    return plan.model_copy(update={"clock_hit": start.timed_out or search.timed_out, "notes": notes})


def _fullest_start(scenario: Scenario, budget: Budget, margins: Margins, progress: Progress, engine: str) -> _Start:
    """A plan that carries as much as can be. It owes nothing to the default solver, for which it is the reference."""
    deadline = clock() + budget.left / 2
    solution = blank_solution(scenario, margins, budget)
    empty, fixed = solution.admission.empty, solution.fixed
    check_scope(empty)
    FirstFitDecreasing().solve(Workspace(solution, budget, progress))
    everywhere = np.ones(len(empty.inventory.tables.groups), bool)
    chains = [
        chain
        for name, chain in scenario.chains.items()
        if name in solution.admitted or not candidates(empty, chain, everywhere).hopeless
    ]
    items = [item for item in range(len(fixed.instances)) if fixed.possible(item).any()]
    search = Search(Task(empty, fixed, chains, items, optional=True), solution, 0.0, engine)
    progress("Finding what fits", None)
    search.run(deadline)
    return _Start(search.best, search.proved, search.timed_out)


def _carrying(solution: Solution) -> Task:
    empty = solution.admission.empty
    chains = [chain for name, chain in empty.inventory.scenario.chains.items() if name in solution.admitted]
    return Task(empty, solution.fixed, chains, sorted(solution.holds))
