"""Solvers by name."""

from collections.abc import Callable

from nfweave.models.capacity.inventory import Margins
from nfweave.models.errors import Fault, InputError, shorten, suggest
from nfweave.models.plan import Plan
from nfweave.models.progress import Progress
from nfweave.models.scenario import Scenario
from nfweave.solvers import joint
from nfweave.solvers.budget import Budget

Solver = Callable[[Scenario, Budget, Margins, Progress], Plan]

SOLVERS: dict[str, Solver] = {"joint": joint.solve}


def solver_named(name: str) -> Solver:
    if name not in SOLVERS:
        raise InputError(Fault(f"unknown solver {shorten(name)}", suggest(name, SOLVERS)))
    return SOLVERS[name]
