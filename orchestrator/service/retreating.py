"""A move whose target fails is called off, as the source still runs the chain. So is a change that has no other."""

from nfweave.models.service.records import ChainRecord, Placement
from nfweave.orchestrator.service import outcomes
from nfweave.orchestrator.service.books import Books
from nfweave.orchestrator.service.keeper import Session
from nfweave.orchestrator.service.placing import moved_to


def retreat(session: Session) -> None:
    books = session.books
    for record in [books.records[name] for name in books.due]:
        placed, running = record.reserved.placed, record.reserved.applied
        if placed and running and running.revision == placed.revision and _is_cut(books, placed):
            fall_back(session, record)


def fall_back(session: Session, record: ChainRecord) -> bool:
    """If the source is whole. It is placed anew, so it is applied even if the move was made just before the failure."""
    placed, running = record.reserved.placed, record.reserved.applied
    if not (record.due and placed and running and running.entry.routes):
        return False
    if running.abandoned or _is_cut(session.books, running):
        return False
    back = running.model_copy(update={"serial": record.reserved.serial + 1})
    after = outcomes.not_applied(moved_to(record, back, abandon=True), placed, "a part of its new route has failed")
    if session.put(after).error != record.error:
        session.tell(after, "chain.change_failed", error=after.error)
    return True


def _is_cut(books: Books, placement: Placement) -> bool:
    parts = {f"device:{name}" for name in placement.hosts.values()}
    for walk in placement.entry.walks:
        parts.update((f"site:{name}" for name in walk.sites), (f"link:{name}" for name in walk.links))
    return any(books.part(each).down for each in parts)
