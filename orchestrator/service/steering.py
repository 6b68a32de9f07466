"""What operators ask of the network. Each call changes the session wholly or not at all."""

from typing import Any

from sqlalchemy import select

from nfweave.models.errors import shorten
from nfweave.models.readers.document import Document
from nfweave.models.readers.validation import validate
from nfweave.models.scenario import Scenario
from nfweave.models.service.answers import RejectedError
from nfweave.models.service.records import Caller, Fault, PartRecord
from nfweave.models.studies.changes import Changes, Edits
from nfweave.models.written import pinned
from nfweave.orchestrator.service import operations
from nfweave.orchestrator.service.books import Books
from nfweave.orchestrator.service.keeper import Session
from nfweave.orchestrator.store import tables
from nfweave.orchestrator.studies.editing import Editor
from nfweave.orchestrator.studies.situation import NO_PLAN, Loss, Situation

MAX_STUDIES = 16
"""Waiting at one time."""
MAX_SEARCH_SECONDS = 600


def add(session: Session, caller: Caller, kind: str, entry: dict[str, Any]) -> list[str]:
    """A `device` or `link` entry, as a what-if adds it. Returns the new parts' names."""
    books, locate = session.books, Document(entry).fault
    edits = validate(Edits, {"add": {f"{kind}s": [entry]}}, lambda at, cause, fix: locate(at[3:], cause, fix))
    editor = Editor(Situation.of(books.stated, NO_PLAN))
    editor.apply(edits, {}, (), lambda at, cause, fix: locate(at[3:], cause, fix))
    old, new = books.stated, editor.scenario
    if any(each.min_availability for each in books.chains.values()) and not all(
        e.availability for e in new.devices.values()
    ):
        raise RejectedError("invalid", "A chain asks for availability, so the device must state its own.")
    names = [name for name in new.network.links if name not in old.network.links]
    for device in (each for name, each in new.devices.items() if each != old.devices.get(name)):
        for site in device.sites or ():
            before = old.devices.get(device.name)
            had = before.count_at(site) if before and site in (before.sites or ()) else 0
            names += [f"{device.name}-{site}-{n}" for n in range(had + 1, min(device.count_at(site), had + 1000) + 1)]
    _store(session, new)
    for name in (f"{kind}:{name}" for name in names if f"{kind}:{name}" in books.parts):
        session.set_part(name, **PartRecord()._asdict())
    _note(session, caller, f"{kind}.add", names[0] if names else None)
    return names


def drain(session: Session, caller: Caller, part: str) -> str:
    """Nothing new goes on a device or link, and what is there moves. Returns the operation's id."""
    _check_present(session.books, part)
    session.set_part(part, use="draining")
    _note(session, caller, f"{part.partition(':')[0]}.drain", part)
    return operations.start(session, None, "drain", part)


def resume(session: Session, caller: Caller, part: str) -> None:
    _check_present(session.books, part)
    session.set_part(part, use="open")
    _note(session, caller, f"{part.partition(':')[0]}.resume", part)


def remove(session: Session, caller: Caller, part: str) -> None:
    """A removed device keeps its number, so that the others keep their names."""
    books, (kind, _, name) = session.books, part.partition(":")
    _check_present(books, part)
    if books.users_of(part) or (kind == "device" and name in books.network.fixed.values()):
        raise RejectedError("conflict", f"The {kind} is in use. Drain it first.")
    if kind == "link":
        _store(session, Situation.of(books.stated, NO_PLAN).without(Loss(links=frozenset([name]))).scenario)
    session.set_part(part, use="removed", down=False, fault=None)
    _note(session, caller, f"{kind}.remove", part)


def inject(session: Session, caller: Caller, part: str, fault: Fault | None) -> None:
    """Only the simulated driver heeds it."""
    _check_present(session.books, part)
    session.set_part(part, fault=fault)
    _note(session, caller, f"fault.{fault or 'clear'}", part)


def ask_whatif(session: Session, caller: Caller, changes: dict[str, Any], *, simulate: bool = False) -> str:
    validate(Changes, changes)
    return _study(session, caller, "whatif", {"changes": changes, "simulate": simulate})


def optimise(session: Session, caller: Caller, seconds: float = 10) -> str:
    """A preview. It moves nothing."""
    if not 0 <= seconds <= MAX_SEARCH_SECONDS:
        raise RejectedError("invalid", f"A search may take up to {MAX_SEARCH_SECONDS} s.")
    return _study(session, caller, "optimise", {"seconds": seconds})


def apply(session: Session, caller: Caller, preview: str) -> str:
    """Make the moves of a preview. Chains that have changed since stay where they are."""
    columns = tables.operations.c
    state = session.connection.scalar(select(columns.state).where(columns.id == preview, columns.kind == "optimise"))
    if state is None:
        raise RejectedError("not_found", "There is no such preview.")
    if state != "succeeded":
        raise RejectedError("conflict", f"The preview is {state}.")
    _note(session, caller, "plan.apply", preview)
    return operations.start(session, None, "apply", preview)


def _study(session: Session, caller: Caller, kind: operations.Kind, request: dict[str, Any]) -> str:
    if len(operations.unfinished(session.connection, "whatif", "optimise")) >= MAX_STUDIES:
        raise RejectedError("conflict", f"{MAX_STUDIES} studies are waiting already.")
    operation = operations.start(session, None, kind, None, request)
    session.audit(caller, f"plan.{kind}", operation)
    return operation


def _check_present(books: Books, part: str) -> None:
    if books.element(part) is None or books.part(part).use == "removed":
        kind, _, name = part.partition(":")
        raise RejectedError("not_found", f"There is no {kind} {shorten(name)}.")


def _store(session: Session, scenario: Scenario) -> None:
    network = session.books.network.model_copy(update={"scenario": pinned(scenario)})
    Books(network)  # what cannot be loaded must not be stored
    session.set_network(network)


def _note(session: Session, caller: Caller, action: str, target: str | None) -> None:
    session.audit(caller, action, target)
    session.tell_operators(action, target=target)
