"""From what a device should do for a chain to a virtual data plane of the hypervisor. Faults raise BadValueError."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from nfweave.models.devices import Function
from nfweave.models.errors import BadValueError, InputError
from nfweave.models.holdings import ChainConfig, Role
from nfweave.models.p4 import allocation, ir
from nfweave.models.p4.compiler import Compiled, compile_program
from nfweave.models.p4.functions import DEFAULT_FLOWS, HOSTS, Host, host_for
from nfweave.models.p4.functions.base import PORTS
from nfweave.models.p4.memory import Memory
from nfweave.models.p4.profiles import check_contents, checked

_MOST_REPORTED = 1024


class Recipe(NamedTuple):
    """What runs for one role. With neither `source` nor `host`, nothing need."""

    source: str | None = None
    host: str | None = None
    """A function of the catalogue."""
    flows: int = 0


class Own(Host):
    """A tenant's own program. It has no host side, but for telling of its digests and counters."""

    function = block = "program"

    def __init__(self, source: str, settings: Any) -> None:
        self.program, self.contents = checked(source), check_contents(source, settings or {})

    def heard(self, memory: Memory, digest: str, values: Sequence[int]) -> dict[str, Any]:
        fields = zip(self.program.digests[digest].fields, values, strict=True)
        return {"kind": digest, "key": None, "text": " ".join(f"{field.name}={value:#x}" for field, value in fields)}

    def report(self, memory: Memory) -> dict[str, Any]:
        """The first cells of each counter that have counted anything."""
        return {
            name: [
                {"index": index, "packets": packets, "bytes": octets}
                for index, (packets, octets) in enumerate(zip(*memory.counter(name), strict=True))
                if packets
            ][:_MOST_REPORTED]
            for name in self.program.counters
        }


class Hosted(NamedTuple):
    host: Host
    guest: allocation.Guest
    basis: tuple[object, ...]
    """All that they were made from."""


def recipe_of(name: str, function: Function, *, skip_unknown: bool = False) -> Recipe:
    if function.source is not None:
        try:
            _compiled(Recipe(function.source))
        except InputError as error:
            raise BadValueError(f"the program of '{name}' is wrong: {error}") from None
        return Recipe(function.source)
    if host := host_for(function):
        return Recipe(host=host, flows=DEFAULT_FLOWS)
    if skip_unknown if function.blocks is None else [block.type for block in function.blocks] == ["parse"]:
        return Recipe()
    raise BadValueError(f"it cannot run '{name}', which has no P4 program")


def sized(recipe: Recipe, role: Role, earlier: Recipe | None) -> Recipe:
    """A table of flows never shrinks, as it might not hold those that it has."""
    return (
        recipe._replace(flows=max(recipe.flows, role.flows, earlier.flows if earlier else 0)) if recipe.host else recipe
    )


def hosted_for(config: ChainConfig, recipes: Mapping[str, Recipe], earlier: Mapping[str, Hosted]) -> dict[str, Hosted]:
    """By instance. Those that have not changed are kept, with what they have cached."""
    hashes: dict[str, set[tuple[int, int]]] = {name: set() for name in config.roles}
    for visit in (visit for visits in config.paths.values() for visit in visits):
        for task in (task for stage in visit.stages for task in stage):
            hashes[task.instance].add(visit.hashes)
    found = {}
    for name, role in config.roles.items():
        recipe, routes = recipes[name], sorted(hashes[name])
        basis = (recipe, role.settings, role.bps, routes) if recipe.host else (recipe, role.settings)
        if name in earlier and earlier[name].basis == basis:
            found[name] = earlier[name]
        elif recipe != Recipe():
            host = (
                HOSTS[recipe.host](role, routes, recipe.flows)
                if recipe.host
                else Own(recipe.source or "", role.settings)
            )
            found[name] = Hosted(host, allocation.Guest(_compiled(recipe), host.contents, bool(recipe.host)), basis)
    return found


def plane_of(config: ChainConfig, hosted: Mapping[str, Hosted]) -> allocation.Plane:
    if branching := config.branching:
        raise BadValueError(f"'{branching[0]}' has a part in a branch, and a P4 switch runs no branches")
    visits = {
        (path, visit.position): allocation.Visit(
            tuple(task.instance for stage in visit.stages for task in stage if task.instance in hosted),
            PORTS[visit.reverse],
        )
        for path, each in config.paths.items()
        for visit in each
    }
    return allocation.Plane({name: each.guest for name, each in hosted.items()}, visits)


@lru_cache(256)
def _compiled(recipe: Recipe) -> Compiled:
    program: ir.Program = HOSTS[recipe.host].program_for(recipe.flows) if recipe.host else checked(recipe.source)
    return compile_program(program)
