"""What operators see of scaling, and how they change its settings."""

from collections import defaultdict
from typing import Any

from sqlalchemy import Connection

from nfweave.models.readers.validation import validate
from nfweave.models.service.records import Caller
from nfweave.models.service.scaling import Family, Member, Policies, SwapProgress
from nfweave.models.written import entry
from nfweave.orchestrator.service import operations
from nfweave.orchestrator.service.bookings import merge_patch
from nfweave.orchestrator.service.books import Books
from nfweave.orchestrator.service.elastic.moves import function_of
from nfweave.orchestrator.service.keeper import Session
from nfweave.solvers.steering import Steering


def policies(books: Books) -> Policies:
    return Policies.model_construct(**{key: getattr(books.stated.timeline, key) for key in Policies.model_fields})


def set_policies(session: Session, caller: Caller, patch: dict[str, Any]) -> Policies:
    """`patch` is a JSON Merge Patch. What is scaled stays so while scaling is off."""
    network = session.books.network
    validate(Policies, merge_patch({}, patch))
    # A plain `off` stands for `enabled: false`, and is not to forget the section's other keys.
    sections = {key: each if isinstance(each, dict | None) else {"enabled": each} for key, each in patch.items()}
    new = validate(Policies, merge_patch(entry(policies(session.books)), sections))
    others = {
        key: each for key, each in network.scenario.get("timeline", {}).items() if key not in Policies.model_fields
    }
    scenario = network.scenario | {"timeline": others | entry(new)}
    session.set_network(network.model_copy(update={"scenario": scenario}))
    session.audit(caller, "scaling.set", None)
    session.tell_operators("scaling.set", **{key: each for key, each in entry(new).items() if each})
    return new


def families(books: Books) -> list[Family]:
    rows, members = books.running_instances(), defaultdict(list)
    for name, family in books.families().items():
        members[family].append(rows[name])
    return [
        Family(origin=family, function=function_of(books, its[0]), members=[_member(books, row) for row in its])
        for family, its in sorted(members.items())
    ]


def promoted(books: Books) -> list[Member]:
    rows = books.running_instances()
    names = {name for placed in books.scaled.values() for name in placed.promoted}
    return [_member(books, rows[name]) for name in sorted(names)]


def swaps(connection: Connection) -> list[SwapProgress]:
    return [SwapProgress.model_validate(each.request) for each in operations.unfinished(connection, "rebalance")]


def _member(books: Books, row: int) -> Member:
    queue = books.ledger.accounts.queues[row]
    host = books.names.devices[queue["device"]]
    return Member(
        instance=books.names.instances[row],
        device=host.name,
        kind=host.kind,
        reserved_bps=queue["bits"],
        chains=len(Steering(books.solution).users(row)),
    )
