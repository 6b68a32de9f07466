"""A move whose target fails is called off, as the source still runs the chain."""

from nfweave.models.service.records import Placement
from nfweave.orchestrator.service.books import Books
from nfweave.orchestrator.service.keeper import Session
from nfweave.orchestrator.service.placing import moved_to


def retreat(session: Session) -> None:
    """The source is placed anew, so it is applied even if the move was made a moment before the failure."""
    books = session.books
    for record in [books.records[name] for name in books.due]:
        placed, running = record.reserved.placed, record.reserved.applied
        if not (placed and running and running.entry.routes and running.revision == placed.revision):
            continue
        if _is_cut(books, placed) and not (running.abandoned or _is_cut(books, running)):
            back = running.model_copy(update={"serial": record.reserved.serial + 1})
            session.put(moved_to(record, back, abandon=True), books.chains[record.id])


def _is_cut(books: Books, placement: Placement) -> bool:
    parts = {f"device:{name}" for name in placement.hosts.values()}
    for walk in placement.entry.walks:
        parts.update((f"site:{name}" for name in walk.sites), (f"link:{name}" for name in walk.links))
    return any(books.parts[part].down for part in parts if part in books.parts)
