"""A P4 program as the planner sees it."""

from functools import lru_cache
from typing import Any

from pydantic import ValidationError

from nfweave.models.errors import BadValueError, bad_input
from nfweave.models.p4 import allocation, ir
from nfweave.models.p4.compiler import compile_program, needs
from nfweave.models.p4.entries import ProgramConfig, resolve
from nfweave.models.p4.language import read_program
from nfweave.models.readers.validation import explain
from nfweave.models.units import PACKET_RATE, SECOND, TIME, rounded_down

PACKET_NS, LOOKUP_NS = 100, 75
"""A packet's time on the software switch, from `benchmarks.p4.costs`."""
_WAKING_NS, _THROUGHPUT = 80_000, "15Gbps"
"""Its worker sleeps, and its ports copy, as the node's do. These are about the node's figures for a light function."""
TIME_SHARE = "p4_time"
"""All programs share one worker, whose time is this resource."""
_BURST = 32


@lru_cache(256)
def checked(source: str) -> ir.Program:
    """Raises InputError."""
    return read_program(source, "program")


def check_contents(source: str, settings: dict[str, Any]) -> ir.Contents:
    """A chain's `config` for the program. Raises BadValueError."""
    try:
        config = ProgramConfig.model_validate(settings)
    except ValidationError as error:
        at, cause, fix = explain(error.errors(include_url=False)[0])
        raise BadValueError(cause, fix, *at) from None
    contents = resolve(checked(source), config)
    allocation.check_contents(checked(source), contents)
    return contents


def profile_of(program: ir.Program, *, usual: bool = False) -> dict[str, Any]:
    """As a scenario would write it, for its slowest packet or its `usual` one. Raises InputError."""
    with bad_input():
        compiled = compile_program(program)
    ns = PACKET_NS + LOOKUP_NS * (compiled.usual_tables if usual else compiled.tables)
    return {
        "latency": TIME.write(_WAKING_NS + _BURST * ns),
        "throughput": _THROUGHPUT,
        "packet_rate": PACKET_RATE.write(rounded_down(SECOND / ns)),
        "needs": needs(compiled),
        "needs_per_mpps": {TIME_SHARE: ns / 1000},
        "max_chains": 1,
        "lacks": ["branches"],
    }
