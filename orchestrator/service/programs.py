"""What tenants and operators ask of P4 programs. Each program is a function that its owner's chains may name."""

import re

from nfweave.models.devices import Function
from nfweave.models.errors import shorten
from nfweave.models.fields import MAX_NAME_LENGTH
from nfweave.models.service.answers import RejectedError
from nfweave.models.service.records import Caller, ProgramRecord
from nfweave.orchestrator.service.books import Books
from nfweave.orchestrator.service.keeper import Session
from nfweave.orchestrator.store import tenants

MAX_PROGRAMS = 100
"""For each tenant, and for the operators."""


def function_of(tenant: str | None, name: str) -> str:
    """A program's name has no slash, so no two owners' functions are called the same."""
    return name if tenant is None else f"{tenant}/{name}"


def check_name(tenant: str | None, name: str) -> None:
    if not re.fullmatch(r"\w[\w.-]{0,63}", name, re.ASCII) or len(function_of(tenant, name)) > MAX_NAME_LENGTH:
        raise RejectedError("invalid", "A program's name is up to 64 letters, digits, dots, hyphens and underscores.")


def own(books: Books, tenant: str | None, name: str) -> ProgramRecord:
    found = books.programs.get(function_of(tenant, name))
    if not found or found.tenant != tenant:
        raise RejectedError("not_found", "There is no such program.")
    return found


def put(session: Session, caller: Caller, name: str, declaration: Function) -> bool:
    """Whether it is new."""
    books, function = session.books, function_of(caller.tenant, name)
    if caller.tenant is not None:
        tenants.get(session.connection, caller.tenant)
    if function in books.stated.functions:
        raise RejectedError("conflict", f"The network has a function {shorten(function)} already. Choose another name.")
    if old := books.programs.get(function):
        if old.declaration == declaration:
            return False
        _check_unused(books, caller, old, "Upload the new one under another name, and change the chain's functions.")
    elif sum(each.tenant == caller.tenant for each in books.programs.values()) >= MAX_PROGRAMS:
        raise RejectedError("forbidden", f"The limit is {MAX_PROGRAMS} programs. Delete one first.")
    session.set_program(function, ProgramRecord(function, caller.tenant, declaration, session.now))
    session.audit(caller, "program.put", function)
    return old is None


def delete(session: Session, caller: Caller, name: str) -> None:
    program = own(session.books, caller.tenant, name)
    _check_unused(session.books, caller, program, "Change or delete the chain first.")
    session.set_program(program.function, None)
    session.audit(caller, "program.delete", program.function)


def _check_unused(books: Books, caller: Caller, program: ProgramRecord, fix: str) -> None:
    """Earlier placements count, since a change that fails goes back to one."""
    for record in (each for each in books.records.values() if caller.tenant in (None, each.tenant)):
        if any(program.function in books.chain_of(record, each).functions for each in record.reserved.placements):
            raise RejectedError("conflict", f"The chain '{record.name}' ({record.id}) runs the program. {fix}")
