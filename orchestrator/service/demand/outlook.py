"""What a quote says of a chain's branches on demand."""

from nfweave.models.chains import Chain
from nfweave.models.on_demand import declared, on_demand, trimmed
from nfweave.models.service.answers import Outlook
from nfweave.models.service.records import ChainRecord, Spec
from nfweave.orchestrator.service.books import Books
from nfweave.orchestrator.service.charges import charge
from nfweave.orchestrator.service.placing import Placer


def outlook(books: Books, record: ChainRecord, chain: Chain, spec: Spec) -> Outlook | None:
    if not on_demand(chain):
        return None
    whole = trimmed(chain, declared(chain).functions)
    if not (placement := Placer(books, record, whole, 1, spec).anywhere()):
        return Outlook(fits=False)
    cost = charge(books.scenario, whole, placement.entry, books.hosts(placement))
    return Outlook(fits=True, latency_us=placement.entry.latency_us, monthly_cost=cost / max(books.scenario.horizon, 1))
