"""Compiles a program for the fixed pipeline. docs/internals/p4-switch.md tells how.

`sequencing` makes a plain graph of it, `specialising` and `tidying` make that quick, `selecting` chooses primitives
and `mapping` tables. The allocator then adds a tenant's entries, pages and ports.
"""

from hashlib import sha256

from nfweave.models.errors import BadValueError
from nfweave.models.p4 import ir
from nfweave.models.p4.compiler import mapping, sequencing, specialising, tidying
from nfweave.models.p4.compiler.stages import Compiled
from nfweave.models.p4.pipeline import sizes

__all__ = ["CAPACITY", "Compiled", "compile_program", "needs"]

CAPACITY = {
    "p4_programs": sizes.PROGRAMS,
    "p4_entries": sizes.ENTRIES,
    "p4_cells": sizes.CELLS,
    "p4_meters": sizes.METERS,
}
"""Programs whose needs add up to no more than this can be loaded, and changed, in any order."""

_STEERING_ENTRIES = 8 * sizes.VISITS
"""For each program, the most that bring packets to it and take them on."""


def compile_program(program: ir.Program) -> Compiled:
    """Raises BadValueError for one that the switch cannot run."""
    try:
        graph = specialising.specialised(sequencing.sequenced(program), program)
        tidying.tidy(graph)
        stages = mapping.ordered(mapping.staged(graph, program))
    except RecursionError:
        raise BadValueError("the program nests too deeply to compile", "flatten it, or use a table") from None
    mapping.place(stages)
    fingerprint = sha256(repr(program).encode()).hexdigest()[:16]
    compiled = Compiled(program, stages[0], *mapping.costs(stages, program), fingerprint)
    if compiled.passes >= sizes.PROGRAM_PASSES:
        raise BadValueError(
            f"a packet may need {compiled.passes} passes through the switch, which allows {sizes.PROGRAM_PASSES - 1}",
            "shorten the program",
        )
    for resource, amount in needs(compiled).items():
        if amount > CAPACITY[resource]:
            raise BadValueError(
                f"the program needs {amount:,} {resource.removeprefix('p4_')}, and a switch has {CAPACITY[resource]:,}",
                "make its tables or arrays smaller",
            )
    return compiled


def arrays(program: ir.Program) -> list[tuple[str, str, int, int]]:
    """Each register, counter and meter, as its kind, name, width and number of cells."""
    return [
        *(("registers", each.name, each.width, each.size) for each in program.registers.values()),
        *(("counters", each.name, ir.WORD, 2 * each.size) for each in program.counters.values()),
        *(("meters", each.name, 0, each.size) for each in program.meters.values()),
    ]


def needs(compiled: Compiled) -> dict[str, int]:
    """For each use of it, whatever entries that is given."""
    found = {"p4_programs": 1, "p4_entries": compiled.entries + _STEERING_ENTRIES, "p4_cells": 0, "p4_meters": 0}
    for kind, _, _, size in arrays(compiled.program):
        found["p4_meters" if kind == "meters" else "p4_cells"] += size + -size % sizes.PAGE
    return found
