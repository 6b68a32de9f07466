"""Checks a replica's books against the stored records, and the live plan against the verifier."""

from collections.abc import Iterator, Mapping

from nfweave.models.claims import claims_of
from nfweave.models.service.answers import LedgerAudit
from nfweave.orchestrator.service.books import Books
from nfweave.solvers.verifier import verify


def drift(books: Books, stored: Books) -> list[str]:
    """How a replica's running books differ from those built afresh from the records, at the same version."""
    chains, loads = (
        _differing(books.records, stored.records),
        _differing(dict(_reserved(books)), dict(_reserved(stored))),
    )
    faults = [f"the stored chain {name} is not as this replica has it" for name in chains]
    return faults + [f"the ledger has drifted on {name}" for name in loads]


def audit(stored: Books, drifted: list[str]) -> LedgerAudit:
    scenario, plan = stored.snapshot()
    faults = [*drifted, *map(str, verify(scenario, plan))]
    for name, record in stored.records.items():
        if record.reserved.held and not record.due:
            faults.append(f"the chain {name} holds a placement that nothing will release")
        if name in stored.chains and stored.claims.rival(name, claims_of(stored.chains[name], scenario)):
            faults.append(f"the chain {name} claims packets that another does")
    return LedgerAudit(clean=not faults, chains=len(stored.records), faults=faults[:100])


def _differing(one: Mapping[str, object], other: Mapping[str, object]) -> list[str]:
    return sorted(name for name in one.keys() | other.keys() if one.get(name) != other.get(name))


def _reserved(books: Books) -> Iterator[tuple[str, object]]:
    accounts, ledger = books.ledger.accounts, books.ledger
    for queue, figures in enumerate(
        accounts.queues[["work", "bits", "packets", "flows", "users"]][: ledger.queue_count].tolist()
    ):
        if any(figures) or accounts.curves[queue].any():
            name = (
                books.names.instances.get(queue)
                or f"direction {queue % 2} of {ledger.inventory.links[queue // 2].name}"
            )
            yield name, (figures, accounts.curves[queue].tobytes())
    for row, device in enumerate(books.names.devices):
        taken = (
            ledger.tables.capacity[ledger.tables.groups["type"][accounts.devices["group"][row]]] - accounts.free[row]
        )
        if any(figures := [*taken.tolist(), *accounts.devices[["users", "bits"]][row].item()]):
            yield device.name, figures
    yield "NAT ports", ledger.ports.reserved
