"""Turns what was tried on the ledger into stored placements, which the reconciler applies like any other."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from nfweave.orchestrator.service.books import Books
from nfweave.orchestrator.service.elastic.families import working
from nfweave.orchestrator.service.keeper import Session
from nfweave.orchestrator.service.placing import Placer, moved_to
from nfweave.solvers.chaining.legs import Admitted
from nfweave.solvers.rebooking import Move

Serials = dict[str, int]
"""By chain: the placement that was stored."""


class NoRoomError(Exception):
    """Not every chain can move without a break. It undoes the session."""


class Draft(NamedTuple):
    chains: list[Admitted]
    """As they are to be."""
    copies: Mapping[str, str]
    promoted: Mapping[str, float]


def drafted(books: Books, moves: Sequence[Move], families: Mapping[str, str], slowness: float | None = None) -> Draft:
    """Call it within the trial that made the moves. Each target joins its source's family, if that has one."""
    names = books.names.instances
    chains = dict.fromkeys(chain for move in moves for chain in move.chains)
    joined = {names[move.target]: families.get(names[move.source]) for move in moves}
    return Draft(
        [books.solution.admitted[chain] for chain in chains],
        {name: family for name, family in joined.items() if family and family != name},
        dict.fromkeys(joined, slowness) if slowness else {},
    )


def store(session: Session, draft: Draft, *, whole: bool) -> Serials:
    """A chain that is changing already stays, and so does one with no room beside its old routes, unless `whole`."""
    books, serials = session.books, {}
    for admitted in draft.chains:
        record = books.records[name := admitted.chain.name]
        # One that runs below its availability is booked as it runs.
        placer = Placer.again(books, record, admitted.chain)
        if record.due or not (placement := placer.on([leg.choice for leg in admitted.legs])):
            if whole:
                raise NoRoomError
            continue
        used = working(placement)
        copies = placement.copies | {each: family for each, family in draft.copies.items() if each in used}
        promoted = placement.promoted | {each: slowness for each, slowness in draft.promoted.items() if each in used}
        placement = placement.model_copy(update={"copies": copies, "promoted": promoted})
        session.put(moved_to(record, placement), books.chains[name])
        serials[name] = placement.serial
    return serials


def under_way(books: Books, serials: Serials) -> bool:
    records = (books.records[name] for name in serials if name in books.due)
    return any((each.reserved.running or 0) < serials[each.id] for each in records)


def refused(books: Books, serials: Serials) -> list[str]:
    """The chains that went back to where they were."""
    records = (books.records[name] for name in serials if name in books.records)
    return [each.id for each in records if (each.reserved.running or 0) < serials[each.id]]


def tell_tenants(session: Session, serials: Serials, kind: str, function: str) -> None:
    """Those whose chains did move. It names no device."""
    books = session.books
    for name in sorted((serials.keys() & books.chains.keys()) - set(refused(books, serials))):
        placed, places = books.records[name].reserved.placed, enumerate(books.chains[name].functions)
        mine = [place for place, each in places if each == function]
        instances = {route.instances[place] for route in (placed.entry.routes if placed else ()) for place in mine}
        if instances:
            session.tell(books.records[name], kind, function=function, instances=len(instances))


def function_of(books: Books, row: int) -> str:
    return books.ledger.inventory.describe_profile(int(books.ledger.accounts.queues["profile"][row]))[0]
