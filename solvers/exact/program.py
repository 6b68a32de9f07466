"""A mixed-integer program, and all that touches PuLP. It works alike on PuLP 3 and 4."""

import inspect
import math
import warnings
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import pulp

from nfweave.models.compiled import clock
from nfweave.models.errors import Fault, InputError, shorten, suggest
from nfweave.solvers.exact.scope import OTHER_SOLVER

DEFAULT_ENGINE = "HiGHS"
MOST_VARIABLES = 200_000

Terms = list[tuple[int, float]]
"""Variables by number, each with its coefficient."""


def times(factor: float, variables: Iterable[int]) -> Terms:
    return [(variable, factor) for variable in variables]


@dataclass(frozen=True)
class Answer:
    values: list[float] | None
    """None if no solution was found."""
    bound: float
    """No solution is below it. Infinite if there is none."""
    finished: bool


class Program:
    """It minimises, and no variable is negative."""

    def __init__(self) -> None:
        self.objective: Terms = []
        self._variables: list[tuple[str, float | None, bool]] = []
        self._rows: list[tuple[str, Terms, bool, float]] = []

    def variable(self, name: str, most: float | None = 1, *, whole: bool = True) -> int:
        if len(self._variables) == MOST_VARIABLES:
            raise InputError(Fault(f"the exact model would have over {MOST_VARIABLES:,} variables", OTHER_SOLVER))
        self._variables.append((name, most, whole))
        return len(self._variables) - 1

    def at_most(self, name: str, terms: Terms, limit: float = 0) -> None:
        self._rows.append((name, terms, False, limit))

    def equal(self, name: str, terms: Terms, total: float = 0) -> None:
        self._rows.append((name, terms, True, total))

    def write(self, path: Path) -> None:
        # PuLP 4 would hide the OSError.
        path.touch()
        problem, _ = self._in_pulp()
        (problem.writeLP if path.suffix.lower() == ".lp" else problem.writeMPS)(str(path))

    def solve(self, engine: str, seconds: float, below: float) -> Answer:
        """The best solution whose objective is at most `below`, which is above zero."""
        # Engines' tolerances are absolute, and money may be counted in any unit.
        scale = 1e4 / below
        called = clock()
        problem, variables = self._in_pulp(scale, below)
        started = clock()
        if (seconds := seconds - (started - called)) <= 0:
            return Answer(None, 0.0, finished=False)
        try:
            result = problem.solve(_engine(engine, seconds))
        except pulp.PulpSolverError as error:
            raise InputError(Fault(f"PuLP's {shorten(engine)} failed: {error}", "try another engine")) from error
        # Some engines call an answer optimal, or the program infeasible, when their time has merely run out.
        in_time = engine == "HiGHS" or clock() - started < 0.95 * seconds
        if hasattr(result, "has_solution"):
            found, optimal, infeasible = result.has_solution, result.status == 1, result.status == -1
        else:
            found, optimal, infeasible = problem.sol_status in (1, 2), problem.sol_status == 1, result == -1
        if infeasible and in_time:
            return Answer(None, math.inf, finished=True)
        values = [variable.value() or 0.0 for variable in variables] if found else None
        if values and optimal and in_time:
            return Answer(values, sum(values[number] * cost for number, cost in self.objective), finished=True)
        bound = problem.solverModel.getInfo().mip_dual_bound if engine == "HiGHS" else getattr(result, "best_bound", 0)
        return Answer(values, bound / scale if bound and math.isfinite(bound) else 0.0, finished=False)

    def _in_pulp(self, scale: float = 1, below: float | None = None) -> tuple[Any, list[Any]]:
        problem = pulp.LpProblem("nfweave", pulp.LpMinimize)
        variables = [
            problem.add_variable(name, 0, most, pulp.LpInteger if whole else pulp.LpContinuous)
            for name, most, whole in self._variables
        ]
        # Formats and engines differ on rows without variables, so such a row gets this one.
        nothing = problem.add_variable("nothing", 0, 0)

        def total(terms: Terms) -> Any:
            merged: dict[int, float] = defaultdict(float)
            for number, factor in terms:
                merged[number] += float(factor)
            return pulp.lpSum([variables[number] * factor for number, factor in merged.items() if factor] or [nothing])

        objective = [(number, cost * scale) for number, cost in self.objective]
        problem += total(objective), "cost"
        cutoff = [] if below is None else [("cutoff", objective, False, below * scale)]
        seen: Counter[str] = Counter()
        for name, terms, is_equation, limit in self._rows + cutoff:
            seen[name] += 1
            row = total(terms) == float(limit) if is_equation else total(terms) <= float(limit)
            problem += row, f"{name}_{seen[name]}"
        return problem, variables


@cache
def check_engine(name: str) -> None:
    """PuLP also knows engines that relax whole variables or round the others. Their proofs would be wrong."""
    probe = Program()
    whole, real = probe.variable("whole", 5), probe.variable("real", 0.4, whole=False)
    probe.at_most("cover", [(whole, -1), (real, -1)], -1.25)
    probe.objective = [(whole, 1), (real, 0.5)]
    if not math.isclose(probe.solve(name, 60, 10).bound, 1.125, rel_tol=1e-6):
        cause = f"PuLP's {shorten(name)} does not solve programs with both whole and real variables"
        raise InputError(Fault(cause, f"use {DEFAULT_ENGINE}"))


def _engine(name: str, seconds: float) -> Any:
    with warnings.catch_warnings():
        # PuLP 3 warns of the CBC that it ships, though the user asked for it by name.
        warnings.simplefilter("ignore", DeprecationWarning)
        if name in pulp.listSolvers():
            takes_gap = "gapRel" in inspect.signature(type(pulp.getSolver(name))).parameters
            # Engines without that option tend to take whole seconds only.
            seconds = seconds if takes_gap else math.ceil(seconds)
            engine = pulp.getSolver(name, msg=False, timeLimit=seconds, **({"gapRel": 0} if takes_gap else {}))
            if engine.available():
                return engine
        fix = suggest(name, pulp.listSolvers(onlyAvailable=True))
    raise InputError(Fault(f"PuLP has no solver {shorten(name)} on this machine", fix))
