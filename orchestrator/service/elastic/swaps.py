"""Gives an FPGA to an overloaded function. Each step is stored in an operation, so any lease holder can take the next.

After Zhang et al., "Scalable Network Function Virtualization for Heterogeneous Middleboxes", IV-D: the overload is
detected, whatever must make way moves to software, the core is loaded, and the traffic is steered to it. The last two
are one change of the mediator's, during which the server goes on carrying the traffic.
"""

import time
from typing import Any

from sqlalchemy import Row

from nfweave.models.service.scaling import SwapProgress
from nfweave.orchestrator.service import operations
from nfweave.orchestrator.service.books import Books
from nfweave.orchestrator.service.elastic import moves
from nfweave.orchestrator.service.elastic.survey import Survey
from nfweave.orchestrator.service.keeper import Session
from nfweave.solvers.policies.overload import Reading
from nfweave.solvers.rebooking import Rebooking, Sight
from nfweave.solvers.steering import Steering

_PATIENCE_SECONDS = 600
"""For the overloaded function's chains to stop changing, while the FPGA waits for them."""


def begin(session: Session, survey: Survey, busy: Reading, sight: Sight, shunned: set[str]) -> bool:
    """Stores the moves to software, if a swap is worth making and all of it fits."""
    books, rebooking, row = session.books, survey.rebooking, survey.rows[busy.instance]
    for swap in rebooking.swaps(busy, sight):
        if (device := books.names.devices[int(swap.device)].name) in shunned:
            continue
        with books.ledger.trial():
            if (making_way := rebooking.make_way(swap, sight)) is None:
                continue
            draft = moves.drafted(books, making_way, survey.families)
            if not rebooking.move_in(row, int(swap.device), map(sight.number, swap.displaced)):
                continue
        progress = SwapProgress(
            step="making_way",
            function=moves.function_of(books, row),
            instance=busy.instance,
            device=device,
            displaced={books.names.instances[each.source]: books.names.instances[each.target] for each in making_way},
            slowness=busy.slowness,
            chains=moves.store(session, draft, whole=True),
        )
        _close(session, device)
        operation = operations.start(session, None, "rebalance", f"device:{device}", progress.model_dump(mode="json"))
        about: dict[str, Any] = {"function": progress.function, "device": device, "displaced": list(progress.displaced)}
        session.tell_operators("rebalance.started", target=busy.instance, operation=operation, **about)
        return True
    return False


def waits(books: Books, operation: Row[Any], progress: SwapProgress) -> bool:
    """For the devices to have the last step, or for one of the chains that are to move in to stop changing."""
    if moves.under_way(books, progress.chains):
        return True
    if progress.step == "loading" or not books.due or time.time() > operation.created + _PATIENCE_SECONDS:
        return False
    row = books.running_instances().get(progress.instance)
    return row is not None and all(each.chain.name in books.due for each in Steering(books.solution).users(row))


def advance(session: Session, operation: Row[Any]) -> bool:
    """Takes the next step, once the devices have the last. Returns False if the swap has failed."""
    books, progress = session.books, SwapProgress.model_validate(operation.request)
    running = books.running_instances()
    if progress.step == "loading":
        moves.tell_tenants(session, progress.chains, "chain.rebalanced", progress.function)
        return finish(session, operation, None if progress.loaded in running else "The FPGA did not take the function.")
    part = books.part(operation.target)
    if part.down or part.use not in ("open", "reconfiguring") or not books.names.described(progress.device):
        return finish(session, operation, "The FPGA has gone out of service.")
    if stayed := sorted(progress.displaced.keys() & running.keys()):
        return finish(session, operation, f"{stayed[0]} could not make way.")
    if progress.instance not in running:
        return finish(session, operation, "The overloaded instance has stopped.")
    return _load(session, operation, progress, running)


def _load(session: Session, operation: Row[Any], progress: SwapProgress, running: dict[str, int]) -> bool:
    books, row = session.books, running[progress.instance]
    _open(session, progress.device)
    with books.ledger.trial():
        move = Rebooking(books.solution).move_in(row, books.names.row(progress.device))
        draft = move and moves.drafted(books, [move], books.families(), progress.slowness)
    chains = moves.store(session, draft, whole=False) if draft else {}
    if not (move and chains):
        return finish(session, operation, "The function no longer fits on the FPGA.")
    _close(session, progress.device)
    for function in sorted(
        {moves.function_of(books, running[each]) for each in progress.displaced.values() if each in running}
    ):
        moves.tell_tenants(session, progress.chains, "chain.rebalanced", function)
    loaded = books.names.instances[move.target]
    loading = progress.model_copy(update={"step": "loading", "chains": chains, "loaded": loaded})
    operations.amend(session, operation, loading.model_dump(mode="json"))
    session.tell_operators("rebalance.loading", target=loaded, operation=operation.id, chains=len(chains))
    return True


def finish(session: Session, operation: Row[Any], error: str | None) -> bool:
    """After a failure, what has moved to software stays there."""
    progress = SwapProgress.model_validate(operation.request)
    _open(session, progress.device)
    result = {"instance": progress.loaded, "instead_of": progress.instance, "displaced": progress.displaced}
    operations.finish(session, operation, None if error else result, error)
    return not error


def _close(session: Session, device: str) -> None:
    """So that no booking takes the room. Fixed instances would be moved off a closed device, so theirs stays open."""
    if device not in session.books.network.fixed.values():
        session.set_part(f"device:{device}", use="reconfiguring")


def _open(session: Session, device: str) -> None:
    if session.books.part(f"device:{device}").use == "reconfiguring":
        session.set_part(f"device:{device}", use="open")
