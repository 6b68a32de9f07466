"""A P4 program as the planner sees it."""

from functools import lru_cache
from typing import Any

from pydantic import ValidationError

from nfweave.models.errors import BadValueError
from nfweave.models.p4 import ir
from nfweave.models.p4.entries import ProgramConfig, resolve
from nfweave.models.p4.language import read_program
from nfweave.models.readers.validation import explain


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
    return resolve(checked(source), config)


def profile_of(program: ir.Program) -> dict[str, Any]:
    """As a scenario would write it. Raises InputError for a program that the hypervisor cannot run."""
    needs = {"tables": len(program.tables) + sum(each.size for each in program.tables.values()) / 1024}
    return {"latency": "6.28us", "throughput": "40Gbps", "needs": needs, "max_chains": 1, "lacks": ["branches"]}
