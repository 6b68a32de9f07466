"""Finds new routes for chains that a failure has cut, and better ones for those that are short of their SLA."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from functools import partial

from nfweave.models.capacity.accounts import NONE, first_overdrawn
from nfweave.models.service.records import ChainRecord, Placement
from nfweave.orchestrator.service.books import Books
from nfweave.orchestrator.service.keeper import Session
from nfweave.orchestrator.service.outcomes import with_health
from nfweave.orchestrator.service.placing import Placer, moved_to
from nfweave.orchestrator.service.retreating import fall_back, retreat
from nfweave.solvers.budget import Budget
from nfweave.solvers.chaining.pricing import ONLINE
from nfweave.solvers.recovery import Casualty, Recovery, by_urgency

_PACKING_SECONDS = 1


def heal(session: Session, shunned: Collection[str], culprits: Mapping[str, Iterable[str]] | None = None) -> None:
    """Chains that no failure touches keep their routes. Nothing new goes on the `shunned` devices.

    `culprits` has, by chain, the devices that it has left for its backups. They may be up.
    """
    retreat(session)
    books, solution = session.books, session.books.solution
    elements = {
        name: element for name in books.parts if books.closed(name) and (element := books.element(name)) is not None
    }
    down = frozenset(element for name, element in elements.items() if books.parts[name].down)
    drained = [element for element in elements.values() if element not in down]
    left = {
        chain: frozenset(each for name in names if (each := books.element(f"device:{name}")) is not None)
        for chain, names in (culprits or {}).items()
    }
    before = dict(solution.admitted)
    waiting = sorted((chain for name, chain in books.chains.items() if name not in before), key=by_urgency)
    exposed = [books.chains[name] for name, each in before.items() if each.chain is not books.chains[name]]
    with books.ledger.trial():
        recovery = Recovery(solution, exposed)
        # What runs on a draining part may stay there, though nothing new may go on it.
        books.ledger.outages.lift(drained)
        casualties = recovery.strike(down, left) if down or left else []
        stranded = recovery.hold_on(casualties)
        books.ledger.outages.add([*drained, *(each for each in map(books.element, shunned) if each is not None)])
        for casualty in (*stranded, *(Casualty(chain, ()) for chain in waiting)):
            recovery.reroute(casualty, ONLINE, partial(solution.admit, pricing=ONLINE))
        # A failover does not wait for backups to be set up, so new ones follow in a change of their own.
        if not (casualties or any(books.records[each.name].due for each in exposed)):
            recovery.protect(ONLINE)
        changed = [name for name in books.chains if solution.admitted.get(name) is not before.get(name)]
        moves = [move for name in changed if (move := _move(books, books.records[name]))]
    cut = {each.chain.name for each in casualties}
    moved = {each.chain.name for each in casualties if any(route.path is None for route in each.routes)}
    moved.update(each.chain.name for each in stranded)
    for record, placement in moves:
        if not placement.entry.routes and fall_back(session, record):
            continue
        abandon = record.id in cut or record.id not in before
        session.put(moved_to(record, placement, abandon=abandon), books.chains[record.id])
        if placement.entry.routes and record.id in moved:
            session.tell(record, "chain.rerouted")
    if not casualties and all(map(books.closed, shunned)):
        _replan(session, [each.name for each in sorted(exposed, key=by_urgency)])


def _replan(session: Session, exposed: Iterable[str]) -> None:
    """Where no backup fits its present routes, as when those of a split have met, a chain migrates to others."""
    books = session.books
    for name in exposed:
        if not (record := books.records[name]).due and (placement := Placer.again(books, record).anywhere()):
            session.put(moved_to(record, placement), books.chains[name])


def _move(books: Books, record: ChainRecord) -> tuple[ChainRecord, Placement] | None:
    old = record.reserved.placed
    assert old
    admitted = books.solution.admitted.get(record.id)
    new = books.placement(admitted, record.id, record.reserved.serial + 1, old.revision, old.spec)
    return None if (new.entry.routes, new.entry.degraded) == (old.entry.routes, old.entry.degraded) else (record, new)


def relieve(session: Session) -> None:
    """After a profile is revised, a chain may be over its bound, or its instances over their ceiling."""
    books = session.books
    with books.as_desired():
        ailing = {name for name in books.chains if _ails(books, name)} if books.network.revisions else set()
    for name, record in [each for each in books.records.items() if each[0] in ailing or each[1].reserved.late]:
        if record.due:
            continue
        late = name in ailing
        if late and (placement := Placer.again(books, record).anywhere()):
            session.put(moved_to(record, placement), books.chains[name])
        elif late != record.reserved.late:
            session.put(with_health(replace(record, reserved=record.reserved.model_copy(update={"late": late}))))


def _ails(books: Books, name: str) -> bool:
    ledger, admitted = books.ledger, books.solution.admitted.get(name)
    return any(
        sum(ledger.latency(each)) > each.bound or first_overdrawn(ledger.tables, ledger.accounts, each.path) != NONE
        for each in (admitted.bookings if admitted else ())
    )


def rehouse(session: Session) -> bool:
    """Moves fixed instances off closed devices, and places those that have no device, where there is room.

    Returns whether any did move.
    """
    books, solution = session.books, session.books.solution
    hosts, names = books.network.fixed, [each.name for each in solution.fixed.instances]
    items = [item for item, name in enumerate(names) if name not in hosts or books.closed(f"device:{hosts[name]}")]
    if not items:
        return False
    with books.ledger.trial():
        for item in items:
            solution.set_fixed(item, None)
        solution.place_fixed(items, Budget(_PACKING_SECONDS))
        placed = {names[item]: books.names.devices[hold.device].name for item, hold in solution.holds.items()}
    if hosts | placed != hosts:
        session.set_network(books.network.model_copy(update={"fixed": hosts | placed}))
    return hosts | placed != hosts
