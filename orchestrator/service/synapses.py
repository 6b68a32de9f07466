"""Exports of chains' synapses. Any replica books one, and the reconciler reads it from the devices, one at a time."""

import logging
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future
from functools import partial
from typing import Any

import numpy as np
from sqlalchemy import Row
from sqlalchemy.exc import SQLAlchemyError

from nfweave.models.blocks import Behaviour, Block
from nfweave.models.errors import shorten
from nfweave.models.flow_pages import Reading, read_flows
from nfweave.models.holdings import Layout
from nfweave.models.service.answers import RejectedError
from nfweave.models.service.records import Caller
from nfweave.models.service.synapses import SynapseBin, SynapseExport, SynapseSummary
from nfweave.models.settings import check_settings
from nfweave.models.settings.synapses import SynapseConfig, write_bin
from nfweave.models.synapses import BLOCK, Rows, row_type, rows_of
from nfweave.orchestrator.service import operations
from nfweave.orchestrator.service.keeper import Keeper, Session, Writing
from nfweave.orchestrator.service.lease import Fenced, LeaseLostError
from nfweave.orchestrator.service.mediator import Mediator, ReplacedError
from nfweave.orchestrator.service.mediator.errors import ApplyError
from nfweave.orchestrator.service.mediator.feeds import Holder, all_pages
from nfweave.orchestrator.service.mediator.handover import buckets_of, holders_of
from nfweave.orchestrator.store import reads
from nfweave.orchestrator.store import synapses as stored

MOST_WAITING = 8
"""For each tenant."""
_SWEEP_SECONDS = 60

log = logging.getLogger("nfweave.reconciler")


def ask(session: Session, caller: Caller, chain_id: str, request: SynapseExport) -> str:
    record, books = reads.chain(session.connection, caller, chain_id), session.books
    named = books.chains[chain_id].functions if chain_id in books.chains else ()
    keeping = [name for name in named if _block(books.offered.functions[name]) and request.function in (None, name)]
    if not keeping:
        which = "function" if request.function is None else shorten(request.function)
        raise RejectedError("conflict", f"The chain has no {which} that keeps synapses.")
    waiting = [each for each in operations.unfinished(session.connection, "synapses") if each.tenant == record.tenant]
    if len(waiting) >= MOST_WAITING:
        raise RejectedError("conflict", f"{MOST_WAITING} exports are waiting already.")
    session.audit(caller, "synapses.export", chain_id)
    asked = request.model_dump() | {"function": keeping[0]}
    return operations.start(session, record.tenant, "synapses", chain_id, asked)


class Exporter:
    def __init__(self, keeper: Keeper, mediator: Mediator, writing: Writing, fenced: Fenced) -> None:
        self._keeper, self._mediator = keeper, mediator
        self._writing, self._fenced = writing, fenced
        self._export: tuple[Row[Any], Future[SynapseSummary | str]] | None = None
        self._looked = -1
        self._sweep_at: float | None = 0

    def step(self, now: float) -> None:
        if self._export and self._export[1].done():
            operation, outcome = self._export[0], self._export[1].result()
            with self._writing() as session:
                if isinstance(outcome, str):
                    operations.finish(session, operation, error=outcome)
                else:
                    operations.finish(session, operation, outcome.model_dump())
            self._export, self._sweep_at = None, now
        if self._export:
            return
        if self._sweep_at is not None and now >= self._sweep_at:
            chains = self._keeper.current().chains
            with self._fenced() as connection:
                self._sweep_at = now + _SWEEP_SECONDS if stored.sweep(connection, chains) else None
        if self._looked != self._keeper.version:
            self._looked, functions = self._keeper.version, self._keeper.current().offered.functions
            with self._keeper.database.reading() as connection:
                waiting = operations.unfinished(connection, "synapses")
            if waiting:
                self._export = waiting[0], self._mediator.start(partial(self._attempt, waiting[0], functions), "look")

    def _attempt(self, operation: Row[Any], functions: Mapping[str, Behaviour]) -> SynapseSummary | str:
        """Or why it failed, in words for the tenant."""
        try:
            return self._read(operation, functions) or "The function is not running."
        except ApplyError as failure:
            log.warning("synapses could not be read", extra={"operation": operation.id, "cause": str(failure)})
            return "A device did not answer. Try again."
        except (LeaseLostError, ReplacedError, SQLAlchemyError):
            raise  # the next term begins the export again
        except Exception:
            log.exception("an export failed", extra={"operation": operation.id})
            return "The export failed through a fault of nfweave's. The log has the details."

    def _read(self, operation: Row[Any], functions: Mapping[str, Behaviour]) -> SynapseSummary | None:
        """A chunk at a time, so that neither memory nor a transaction grows with the flows."""
        asked, layout = SynapseExport.model_validate(operation.request), self._mediator.layout(operation.target)
        function = asked.function or ""
        if not (sources := _sources(layout, function)):
            return None
        first = next(iter(sources))
        config = _config(functions[function], layout.configs[first.device].roles[first.instance].settings)
        waiting, totals = np.zeros(0, row_type(len(config.bins))), np.zeros(len(config.bins), np.int64)
        flows = chunks = 0
        complete = True
        self._store(stored.remove, operation.id)  # what an earlier holder of the lease began
        for rows in self._pages(operation.target, sources, config):
            rows = rows[rows["packets"] >= asked.min_packets]
            complete, rows = flows + len(rows) <= stored.MOST_FLOWS, rows[: stored.MOST_FLOWS - flows]
            flows, totals = flows + len(rows), totals + rows["counts"].sum(axis=0, dtype=np.int64)
            waiting = np.concatenate([waiting, rows], dtype=rows.dtype)
            while len(waiting) >= stored.CHUNK:
                self._store(stored.write, operation.id, chunks, waiting[: stored.CHUNK])
                waiting, chunks = waiting[stored.CHUNK :], chunks + 1
            if not complete:
                break
        if len(waiting):
            self._store(stored.write, operation.id, chunks, waiting)
        bins = [
            SynapseBin(histogram=name, range=write_bin(name, ends), total=total)
            for (name, ends), total in zip(config.bins, totals.tolist(), strict=True)
        ]
        return SynapseSummary(bins=bins, flows=flows, complete=complete)

    def _pages(self, chain: str, sources: Mapping[Holder, list[range]], config: SynapseConfig) -> Iterator[Rows]:
        def read(holder: Holder, cursor: str | None) -> Reading:
            return self._mediator.ask(holder.device, lambda device: read_flows(device, holder.instance, chain, cursor))

        for holder, hashes in sources.items():
            yield from (rows_of(page, config) for page in all_pages(partial(read, holder), hashes))

    def _store(self, change: Callable[..., None], *arguments: object) -> None:
        with self._fenced() as connection:
            change(connection, *arguments)


def _sources(layout: Layout, function: str) -> dict[Holder, list[range]]:
    """The instances that packets pass, with the hashes of their flows. A backup only has copies."""
    holders, sources = holders_of(layout), dict[Holder, list[range]]()
    for bucket in buckets_of(layout):
        if holder := holders.get(bucket.path, {}).get((function, 1)):
            sources.setdefault(holder, []).append(range(bucket.low, bucket.high))
    return sources


def _block(function: Behaviour) -> Block | None:
    return next((each for each in function.blocks or () if each.type == BLOCK), None)


def _config(function: Behaviour, settings: object) -> SynapseConfig:
    block = _block(function)
    given = (each for each in check_settings(function.blocks or (), settings) if isinstance(each, SynapseConfig))
    return next(given, None) or SynapseConfig.model_validate(block.config if block else {})
