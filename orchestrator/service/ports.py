"""Reads chains' leased NAT ports from the devices, and stores them so that every replica can show them."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from concurrent.futures import Future
from contextlib import suppress
from functools import partial

from sqlalchemy import delete, insert

from nfweave.models.drivers import Device, Inspectable
from nfweave.models.service.ports import ChainPorts
from nfweave.orchestrator.service.books import Books
from nfweave.orchestrator.service.lease import Fenced
from nfweave.orchestrator.service.mediator import ApplyError, Mediator
from nfweave.orchestrator.store import tables

_BLOCK = "translate_source"
_READ_SECONDS = 5.0
_READ_PER_SECOND = 100
"""Chains, at most."""

_Counts = dict[tuple[str, str], Mapping[str, int]]
"""By chain and instance."""


class PortMeter:
    def __init__(self, mediator: Mediator, fenced: Fenced) -> None:
        self._mediator, self._fenced = mediator, fenced
        self._reading: Future[_Counts] | None = None
        self._counts: _Counts = {}
        self._due = self._read = 0.0
        self._stored: dict[str, ChainPorts] | None = None

    def step(self, books: Books, now: float) -> None:
        if self._reading and self._reading.done():
            counts, self._reading = self._reading.result(), None
            self._store(self._by_chain(books, counts, now - self._read))
            self._counts, self._read = counts, now
        elif not self._reading and now >= self._due:
            self._due = now + max(_READ_SECONDS, len(self._stored or ()) / _READ_PER_SECOND)
            self._reading = self._mediator.start(partial(self._ask, self._translating(books)), "look")

    def _translating(self, books: Books) -> dict[str, set[str]]:
        """By device that is up: the chains that have a NAT on it."""
        functions = books.offered.functions.items()
        nats = {name for name, each in functions if any(block.type == _BLOCK for block in each.blocks or ())}
        found = defaultdict(set)
        for chain in (name for name, each in books.chains.items() if not nats.isdisjoint(each.functions)):
            for device, config in self._mediator.layout(chain).configs.items():
                if (
                    any(role.function in nats for role in config.roles.values())
                    and not books.part(f"device:{device}").down
                ):
                    found[device].add(chain)
        return found

    def _ask(self, chains: Mapping[str, set[str]]) -> _Counts:
        counts: _Counts = {}
        for device, own in chains.items():
            with suppress(ApplyError):
                counts |= self._mediator.ask(device, partial(_counts_of, own))
        return counts

    def _by_chain(self, books: Books, counts: _Counts, seconds: float) -> dict[str, ChainPorts]:
        sums: dict[str, Counter[str]] = defaultdict(Counter)
        for (chain, instance), each in counts.items():
            if not (chain in books.records and (placement := books.records[chain].reserved.applied)):
                continue
            working = any(instance in route.instances for route in placement.entry.routes)
            sums[chain].update({"held" if working else "copied": each["held"], "spare": each["spare"]})
            # A table that has started again counts from 0.
            earlier = self._counts.get((chain, instance), each)
            sums[chain].update({key: max(each[key] - earlier[key], 0) for key in ("bound", "refused")})
        return {
            chain: ChainPorts(
                held=max(each["held"], each["copied"]),
                spare=each["spare"],
                bound_per_second=each["bound"] and each["bound"] / seconds,
                refused_per_second=each["refused"] and each["refused"] / seconds,
            )
            for chain, each in sums.items()
        }

    def _store(self, ports: dict[str, ChainPorts]) -> None:
        if ports != self._stored:
            with self._fenced() as connection:
                connection.execute(delete(tables.ports))
                if rows := [{"chain_id": chain, **each.model_dump()} for chain, each in ports.items()]:
                    connection.execute(insert(tables.ports), rows)
            self._stored = ports


def _counts_of(chains: set[str], device: Device) -> _Counts:
    found = device.inspect(sorted(chains))["chains"] if isinstance(device, Inspectable) else {}
    roles = ((chain, name, role) for chain, each in found.items() for name, role in each.items())
    return {(chain, name): role["ports"] for chain, name, role in roles if "ports" in role}
