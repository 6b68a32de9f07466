"""Takes a scenario in: wholly at the first start, and later as far as its edits leave every booking whole."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from sqlalchemy import select, update

from nfweave.models.chains import Chain
from nfweave.models.claims import claims_of
from nfweave.models.errors import BadValueError, InputError
from nfweave.models.on_demand import trimmed
from nfweave.models.progress import silent
from nfweave.models.scenario import Scenario
from nfweave.models.service.answers import RejectedError
from nfweave.models.service.records import NetworkRecord, Placement
from nfweave.models.written import pinned
from nfweave.orchestrator.planner import make_plan
from nfweave.orchestrator.service import bookings
from nfweave.orchestrator.service.analyst import in_live_names, moves_in
from nfweave.orchestrator.service.bookings import SCENARIO
from nfweave.orchestrator.service.books import Books
from nfweave.orchestrator.service.healing import rehouse
from nfweave.orchestrator.service.items import Difference, Items, differences_of, document_of, edited, items_of
from nfweave.orchestrator.service.keeper import Keeper, Session
from nfweave.orchestrator.service.views import live_plan
from nfweave.orchestrator.store import tables
from nfweave.orchestrator.store.database import Database
from nfweave.solvers.recovery import by_urgency
from nfweave.solvers.verifier import verify

_PLANNING_SECONDS = 2
_MOST_TRIED = 40
"""Edits that are tried one by one, when they cannot all be taken."""


def open_books(database: Database, scenario: Scenario) -> list[Difference]:
    """Returns how the scenario differs from the one last taken in. Its own chains are booked for the operators."""
    new, keeper, books = items_of(pinned(scenario)), Keeper(database), tables.books
    network = NetworkRecord(scenario=document_of(new))
    Books(network)
    with database.writing() as connection:
        source = {item: value for item, value in new.items() if not item.startswith("chain ")}
        blank = update(books).where(books.c.network.is_(None))
        first = connection.execute(
            blank.values(network=network.model_dump(mode="json"), source=source, epoch=books.c.epoch + 1)
        ).rowcount
    keeper.current()
    with keeper.writing() as session:
        differences = _take_network(session, new)
    with keeper.writing() as session:
        rehouse(session)
    seeds = _seeds(keeper.current(), scenario) if first and scenario.chains else {}
    with keeper.writing() as session:
        differences += _take_chains(session, scenario, new, seeds)
        held_back = [str(each) for each in differences if each.held_back]
        session.connection.execute(update(books).values(held_back=held_back))
    return [each for each in differences if each.held_back or not first]


def _source(session: Session) -> Items:
    return dict(session.connection.scalar(select(tables.books.c.source)) or {})


def _take_network(session: Session, new: Items) -> list[Difference]:
    """What operators have changed through the API stays, unless the file has changed the same entry."""
    books, source = session.books, _source(session)
    edits = [each for each in differences_of(source, new) if not each.item.startswith("chain ")]
    stored = items_of(pinned(books.stated))

    def objection(taken: list[Difference]) -> str | None:
        return _objection(books, document_of(edited(stored, taken, new)))

    taken, reasons = edits, {}
    if edits and objection(edits):
        additions = [each for each in edits if each.change == "added"]
        taken = [] if objection(additions) else additions
        for number, edit in enumerate(each for each in edits if each not in taken):
            reasons[edit] = (
                objection([*taken, edit]) if number < _MOST_TRIED else "too many edits conflict with bookings"
            )
            taken = taken + [edit] * (not reasons[edit])
    if taken:
        session.set_network(_network(books, document_of(edited(stored, taken, new))))
        session.connection.execute(update(tables.books).values(source=edited(source, taken, new)))
        for edit in taken:
            session.audit(SCENARIO, f"scenario.{edit.change}", edit.item)
            if (
                edit.item.startswith("link ")
                and (part := edit.item.replace(" ", ":", 1)) in books.parts
                and edit.change == "added"
            ):
                session.set_part(part, use="open")
    return [each._replace(held_back=reasons.get(each)) for each in edits]


def _network(books: Books, document: dict[str, Any]) -> NetworkRecord:
    """A function that is described anew is measured anew."""
    new, old = items_of(document), items_of(pinned(books.stated))
    revisions = {
        name: each
        for name, each in books.network.revisions.items()
        if old.get(f"function {name}") == new.get(f"function {name}")
    }
    fixed = {name: host for name, host in books.network.fixed.items() if f"instance {name}" in new}
    return NetworkRecord(scenario=document, revisions=revisions, fixed=fixed)


def _objection(books: Books, document: dict[str, Any]) -> str | None:
    """Why the bookings would not all hold on this network."""
    try:
        other = Books(_network(books, document))
        for function, program in books.programs.items():
            other.set_program(function, program)
        for name, record in books.records.items():
            for placement in record.reserved.placements:
                other.chain_of(record, placement)
                gone = [
                    each
                    for each in placement.hosts.values()
                    if other.names.described(each) != books.names.described(each)
                ]
                gone += [
                    link
                    for walk in placement.entry.walks
                    for link in walk.links
                    if _ends(other, link) != _ends(books, link)
                ]
                if gone:
                    return f"the chain '{record.name}' uses '{gone[0]}'"
            other.put(name, record)
            if name in books.chains and claims_of(books.chains[name], books.scenario) != claims_of(
                other.chains[name], other.scenario
            ):
                return f"the chain '{record.name}' would claim other packets"
    except (InputError, BadValueError, LookupError) as error:
        return f"the network or a chain needs it as it is ({str(error).splitlines()[0]})"
    if len(other.fixed) < len(other.network.fixed):
        return "a fixed instance would lose its place"
    faults, known = ([each for each in verify(*live_plan(one)) if each.rule != "cost"] for one in (other, books))
    return str(next((each for each in faults if each not in known), faults[0])) if len(faults) > len(known) else None


def _ends(books: Books, link: str) -> tuple[str, str] | None:
    return found.between if (found := books.stated.network.links.get(link)) else None


def _seeds(books: Books, scenario: Scenario) -> dict[str, Placement]:
    """Planned together, the first chains cost less than they would one by one."""
    fixed = books.snapshot()[1]
    scenario = replace(scenario, chains={name: trimmed(each, ()) for name, each in scenario.chains.items()})
    plan = in_live_names(
        fixed,
        make_plan(scenario, "joint", _PLANNING_SECONDS, silent, fixed if fixed.instances else None, simulate=False),
        set(),
    )
    return moves_in(plan, [each for each in plan.chains if each.accepted])


def _take_chains(session: Session, scenario: Scenario, new: Items, seeds: Mapping[str, Placement]) -> list[Difference]:
    source, taken, differences = _source(session), [], []
    edits = [each for each in differences_of(source, new) if each.item.startswith("chain ")]
    order = {f"chain {chain.name}": (chain.name not in seeds, by_urgency(chain)) for chain in scenario.chains.values()}
    for edit in sorted(edits, key=lambda each: order.get(each.item, (True, (0, 0)))):
        why = None
        if edit.change == "added":
            try:
                bookings.create(session, SCENARIO, new[edit.item], suggested=seeds.get(edit.item.partition(" ")[2]))
            except (RejectedError, InputError) as error:
                why = str(error)
        elif not _is_made(session.books, edit, new):
            why = "a booking is changed or deleted only through the API"
        taken += [edit] * (not why)
        differences.append(edit._replace(held_back=why))
    if taken:
        session.connection.execute(update(tables.books).values(source=edited(source, taken, new)))
    return differences


def _is_made(books: Books, edit: Difference, new: Items) -> bool:
    """Whether an operator has made the same change to the chain through the API."""
    specs = [each.spec for each in books.records.values() if each.tenant is None and f"chain {each.name}" == edit.item]
    if edit.change == "removed":
        return not specs
    return any(Chain.model_validate(each) == Chain.model_validate(new[edit.item]) for each in specs)
