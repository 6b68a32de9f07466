"""An operator's move of a chain to a named device: of all its functions or one, and of all its flows or some."""

from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction
from itertools import islice, product
from typing import Any

from sqlalchemy import Row

from nfweave.models.chains import MAX_ROUTES, Chain
from nfweave.models.compiled import Ints
from nfweave.models.devices import KINDS
from nfweave.models.errors import shorten
from nfweave.models.fit import fit
from nfweave.models.plan import Device
from nfweave.models.service.answers import RejectedError
from nfweave.models.service.moves import Move
from nfweave.models.service.records import Caller, ChainRecord, Placement
from nfweave.orchestrator.service import bookings, operations
from nfweave.orchestrator.service.books import Books
from nfweave.orchestrator.service.keeper import Session
from nfweave.orchestrator.service.placing import Placer, moved_to
from nfweave.solvers.chaining.legs import Admitted, Choice
from nfweave.solvers.steering import Steering

_MOST_TRIED = 32
"""Ways to share the device's instances."""


def move(session: Session, caller: Caller, chain_id: str, asked: Move) -> str:
    """The new place is reserved at once, beside the old. Returns the operation's id."""
    books = session.books
    record = bookings.own(books, caller, chain_id, None)
    device = books.names.described(asked.device)
    if not device or books.part(f"device:{asked.device}").use == "removed":
        raise RejectedError("not_found", f"There is no device {shorten(asked.device)}.")
    if record.state == "deleting" or chain_id not in books.solution.admitted:
        raise RejectedError("conflict", "The chain has no route, or is being deleted.")
    chain = books.chains[chain_id]
    if asked.function and asked.function not in chain.functions:
        raise RejectedError("invalid", f"The chain has no function {shorten(asked.function)}.")
    if not _is_on(record.reserved.placed, chain, asked):
        if record.due:
            raise RejectedError("conflict", "The chain is being changed. Move it once that is done.")
        functions = list(dict.fromkeys([asked.function] if asked.function else chain.functions))
        if chain.split > 1 and asked.share == 1 and set(functions) == set(chain.functions):
            raise RejectedError("conflict", "The chain asks to be split. Move one function, or a share of its flows.")
        _check(books, chain, functions, device)
        if not (placement := _placement(books, record, functions, device, _share(asked))):
            why = "There is no room for it, or it would miss its SLA or break an affinity rule"
            raise RejectedError("conflict", f"The chain cannot move to '{device.name}'. {why}.")
        session.put(moved_to(record, placement), chain)
    session.audit(caller, "chain.move", chain_id)
    session.tell_operators("chain.move", chain_id, name=record.name, **asked.model_dump(exclude_none=True))
    return operations.start(session, None, "move", f"chain:{chain_id}", asked.model_dump())


def follow(session: Session, operation: Row[Any]) -> None:
    """End the operation, once the devices have the chain in one place or the other."""
    books, asked = session.books, Move.model_validate(operation.request)
    record = books.records.get(chain_id := operation.target.removeprefix("chain:"))
    if record and record.due:
        return
    if record and chain_id in books.chains and _is_on(record.reserved.applied, books.chains[chain_id], asked):
        operations.finish(session, operation, asked.model_dump(exclude_none=True))
    else:
        why = "A device did not take it, it missed its SLA in simulation, or it changed meanwhile. Its events say which"
        operations.finish(session, operation, error=f"The chain did not move to '{asked.device}'. {why}.")


def _share(asked: Move) -> Fraction:
    """In the steps that a switch can tell apart."""
    return Fraction(max(round(asked.share * MAX_ROUTES), 1), MAX_ROUTES)


def _is_on(placement: Placement | None, chain: Chain, asked: Move) -> bool:
    if not placement:
        return False
    there = 0.0
    for route in placement.entry.routes:
        stops = (
            name for each, name in zip(chain.functions, route.instances, strict=True) if asked.function in (None, each)
        )
        there += route.share * all(placement.hosts[name] == asked.device for name in stops)
    return round(there * MAX_ROUTES) >= _share(asked) * MAX_ROUTES


def _check(books: Books, chain: Chain, functions: Sequence[str], device: Device) -> None:
    if books.closed(f"device:{device.name}") or books.closed(f"site:{device.site}"):
        raise RejectedError("conflict", f"The device '{device.name}' is down or drained.")
    if device.site in chain.avoid:
        raise RejectedError("conflict", f"The chain avoids the site '{device.site}'.")
    for name in functions:
        if not (profile := books.scenario.functions[name].profiles.get(device.kind)):
            raise RejectedError("conflict", f"'{name}' has no profile for the kind '{device.kind}'.")
        if obstacle := fit(chain, name, profile, books.scenario).obstacle:
            raise RejectedError("conflict", f"'{name}' cannot run on '{device.name}': {obstacle}.")
        if device.site not in (chain.pin or {}).get(name, [device.site]):
            raise RejectedError("conflict", f"'{name}' is pinned to other sites than '{device.site}'.")


def _placement(
    books: Books, record: ChainRecord, functions: Sequence[str], device: Device, share: Fraction
) -> Placement | None:
    admitted = books.solution.admitted[record.id]
    # One that runs below its availability is booked as it runs.
    placer = Placer.again(books, record, admitted.chain)
    places = product(*(list(_instances(books, name, device)) for name in functions))
    for targets in islice(places, _MOST_TRIED):
        routes = _routes(books, admitted, dict(zip(functions, targets, strict=True)), share)
        if routes and (placement := placer.on(routes)):
            return placement
    return None


def _instances(books: Books, function: str, device: Device) -> Iterator[int]:
    """Those that run there, and then a new one."""
    ledger, row = books.ledger, books.names.row(device.name)
    profile = ledger.inventory.profile_index(function, KINDS.index(device.kind))
    running = (each for each in ledger.instances_on(row) if ledger.accounts.queues["users"][each])
    yield from islice((each for each in running if ledger.accounts.queues["profile"][each] == profile), 3)
    yield ledger.spare_instance(row, profile, set())


def _routes(books: Books, admitted: Admitted, targets: Mapping[str, int], share: Fraction) -> list[Choice] | None:
    """The chain's routes, with this share through these instances. The flows with the highest hashes move first."""
    solution, ledger, chain = books.solution, books.ledger, admitted.chain
    steering = Steering(solution)

    def stops(path: Ints) -> list[tuple[int, int]]:
        """Each instance that is on another device than its target, with that target."""
        instances = zip(chain.functions, path[path >= ledger.arc_count].tolist(), strict=True)
        pairs = ((instance, targets.get(function, instance)) for function, instance in instances)
        return [(instance, target) for instance, target in pairs if steering.host(instance) != steering.host(target)]

    old = [leg.choice for leg in admitted.legs]
    lacking = share - sum(each.share for each in old if not stops(each.path))
    routes: list[Choice] = []
    for route in reversed(old):
        path, away = route.path, stops(route.path)
        moving = min(route.share, lacking) if away else Fraction(0)
        lacking -= moving
        try:
            for instance, target in away if moving else ():
                path = steering.through(chain, path, instance, target)
        except LookupError:
            return None
        pieces = route._replace(share=route.share - moving), route._replace(share=moving, path=path)
        routes[:0] = (each for each in pieces if each.share)
    with ledger.trial():
        return [leg.choice for leg in solution.admitted[chain.name].legs] if steering.rebook(admitted, routes) else None
