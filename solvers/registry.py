"""Finds a solver by name, entry point, `module:Class` or `file.py:Class`. Nothing is imported until it is asked for.

The last two forms run the code that they name, so take them only from someone who may run code here.
"""

import sys
from collections.abc import Callable
from functools import partial, reduce
from importlib import import_module, metadata, util
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, TypeAlias

from nfweave.models.errors import BadValueError, Fault, InputError, bad_input, shorten, suggest

if TYPE_CHECKING:
    from nfweave.models.capacity.inventory import Margins
    from nfweave.models.plan import Plan
    from nfweave.models.progress import Progress
    from nfweave.models.scenario import Scenario
    from nfweave.solvers.budget import Budget
    from nfweave.solvers.online import PricedAdmission
    from nfweave.solvers.plugins import Plugin
    from nfweave.solvers.plugins.running import Online
    from nfweave.solvers.solution import Solution

Solver: TypeAlias = Callable[["Scenario", "Budget", "Margins", "Progress"], "Plan"]
SolverLike: TypeAlias = "str | Plugin | type[Plugin]"

ENTRY_POINT_GROUP = "nfweave.solvers"

_BASELINES = {
    "first-fit-decreasing": "placements:FirstFitDecreasing",
    "least-used": "placements:LeastUsed",
    "least-busy": "placements:LeastBusy",
    "hyper": "staged:Hyper",
    "function-only": "staged:FunctionOnly",
    "strawman": "servers:Strawman",
    "nfp": "servers:Nfp",
    "parabox": "servers:ParaBox",
}


def built_in_names() -> list[str]:
    return ["joint", "online", "exact", *_BASELINES]


def name_of(given: SolverLike) -> str:
    """What a plan calls its solver. A file's folder is left out, so that plans do not differ by it."""
    if not isinstance(given, str):
        return (given if isinstance(given, type) else type(given)).__name__
    home, _, attribute = given.rpartition(":")
    return f"{Path(home).name}:{attribute}" if home.endswith(".py") else given


def solver_named(given: SolverLike, earlier: "Plan | None" = None) -> Solver:
    if given == "joint":
        from nfweave.solvers import joint

        return partial(joint.solve, earlier=earlier)
    if earlier:
        raise InputError(Fault(f"the solver '{name_of(given)}' cannot start from an earlier plan", "use joint"))
    if given == "online":
        from nfweave.solvers import online

        return online.solve
    if isinstance(given, str) and _is_exact(given):
        from nfweave.solvers import exact

        return exact.solver_using(given.partition(":")[2] or exact.DEFAULT_ENGINE)
    from nfweave.solvers.plugins import running

    return partial(running.solve, name_of(given), plugin_named(given))


def online_solver(
    given: SolverLike, solution: "Solution", budget: "Budget | None" = None
) -> "Online | PricedAdmission":
    """A solver that takes one chain at a time, working on `solution`."""
    from nfweave.solvers.online import PricedAdmission
    from nfweave.solvers.plugins import running

    with bad_input():
        check_online(given)
    if given in ("joint", "online"):
        return PricedAdmission(solution)
    return running.Online(name_of(given), plugin_named(given), solution, budget)


def check_online(given: SolverLike) -> None:
    from nfweave.solvers.plugins import Plugin

    if given in ("joint", "online"):
        return
    plugin = None if isinstance(given, str) and _is_exact(given) else plugin_named(given)
    if not plugin or (plugin if isinstance(plugin, type) else type(plugin)).admit is Plugin.admit:
        fix = "choose online, a baseline, or a plug-in that defines admit"
        raise BadValueError(f"the solver '{name_of(given)}' plans only whole scenarios", fix)


def _is_exact(name: str) -> bool:
    return name.partition(":")[0] == "exact"


def plugin_named(given: object) -> "Plugin | type[Plugin]":
    from nfweave.solvers.plugins import Plugin

    found = _look_up(given) if isinstance(given, str) else given
    if isinstance(found, Plugin) or (isinstance(found, type) and issubclass(found, Plugin)):
        return found
    raise InputError(Fault(f"{shorten(given)} is not a solver", "derive it from nfweave.solvers.plugins.Plugin"))


def _look_up(name: str) -> object:
    from nfweave.solvers.plugins.base import blaming

    address = f"nfweave.solvers.baselines.{_BASELINES[name]}" if name in _BASELINES else name
    home, _, attribute = address.rpartition(":")
    if not home:
        installed = metadata.entry_points(group=ENTRY_POINT_GROUP)
        if name.endswith(".py"):
            raise InputError(Fault(f"{shorten(name)} names no class", f"write {name}:YourClass"))
        if name not in installed.names:
            known = [*built_in_names(), *sorted(installed.names)]
            raise InputError(Fault(f"unknown solver {shorten(name)}", suggest(name, known)))
        with blaming(name):
            return installed[name].load()
    if home.endswith(".py") and not Path(home).is_file():
        raise InputError(Fault(f"there is no solver file '{home}'", "check the path"))
    with blaming(name_of(name)):
        module = _run_file(Path(home)) if home.endswith(".py") else import_module(home)
    try:
        return reduce(getattr, attribute.split("."), module)
    except AttributeError:
        classes = [key for key, value in vars(module).items() if isinstance(value, type)]
        raise InputError(Fault(f"'{home}' has no {shorten(attribute)}", suggest(attribute, classes))) from None


def _run_file(path: Path) -> ModuleType:
    spec = util.spec_from_file_location(f"nfweave_plugin_{path.stem}", path)
    if spec is None or spec.loader is None:
        raise ImportError(f"{path} cannot be imported")
    # Dataclasses and pickle look a class's module up by name.
    module = sys.modules[spec.name] = util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
