"""Simulates new placements, with the chains that share their queues, before any device hears of them."""

import heapq
import math
from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

from nfweave.models.plan import ChainPlan, Instance, Plan
from nfweave.models.scenario import Scenario, Simulation
from nfweave.models.service.records import Placement
from nfweave.models.units import SECOND
from nfweave.orchestrator.feedback import eased_bound, missed
from nfweave.orchestrator.service.books import Books
from nfweave.orchestrator.studies.situation import NO_PLAN
from nfweave.simulator import run

_MOST_NEIGHBOURS = 100
"""That are measured: those with least room under their bounds. The others only send their packets."""
_PACKETS = 500_000
_MOST_SECONDS = 10
_PROBE_VISITS = 4 * 10**6


class Miss(NamedTuple):
    cause: str
    """Fit for the chain's tenant."""
    bound: int | None
    """A tighter bound that may cure it."""
    lossy: set[str]
    """Links and instances that dropped packets."""


class Rehearsal:
    """Made from the books in one thread, and run in another."""

    def __init__(self, books: Books, batch: Mapping[str, Placement]) -> None:
        self.batch = batch
        ledger, admitted, owners = books.ledger, books.solution.admitted, books.solution.owners
        queues = {queue for name in batch for leg in admitted[name].legs for queue in leg.primary.queues}
        near = {owners[user].chain.name for queue in queues for user in ledger.users[queue] if user in owners}
        self._placements = {
            name: placed for name in sorted(near | batch.keys()) if (placed := books.records[name].reserved.placed)
        }
        healthy = (name for name in self._placements if name not in batch and not books.records[name].reserved.late)

        def room(name: str) -> float:
            return min(1 - sum(ledger.latency(leg.primary)) / leg.primary.bound for leg in admitted[name].legs)

        self._measured = {*batch, *heapq.nsmallest(_MOST_NEIGHBOURS, healthy, key=room)}
        self._devices = list(books.names.devices)
        chains = {name: books.chains[name] for name in self._placements}
        packets = sum(each.rate_both_ways / each.traffic.mean_bits for each in chains.values())
        simulation = Simulation.model_construct(duration=math.ceil(min(_PACKETS / packets, _MOST_SECONDS) * SECOND))
        self._scenario: Scenario = replace(
            books.scenario, chains=chains, functions=dict(books.scenario.functions), simulation=simulation
        )

    def __call__(self) -> dict[str, Miss]:
        """By chain of the batch: those that miss their SLA, or make a neighbour miss its own."""
        seen = run.simulate(self._scenario, self._plan(), measured=self._measured, probe_visits=_PROBE_VISITS)
        lossy = {each.name for each in (seen.simulation.queues if seen.simulation else ()) if each.dropped}
        entries, misses = {each.name: each for each in seen.chains}, {}
        for name, entry in entries.items():
            if not (entry.simulated and (shortfall := missed(self._scenario.chains[name], entry.simulated))):
                continue
            if name in self.batch:
                misses[name] = Miss(shortfall, eased_bound(entry), lossy & _queues(entry))
                continue
            for newcomer in (each for each in self.batch if _queues(entries[each]) & _queues(entry)):
                shared = _queues(entries[newcomer]) & _queues(entry)
                misses.setdefault(
                    newcomer, Miss("simulation shows too little capacity for it", None, shared & lossy or shared)
                )
        return misses

    def _plan(self) -> Plan:
        instances = {
            instance: (function, placed.hosts[instance])
            for name, placed in self._placements.items()
            for route in placed.entry.routes
            for function, instance in zip(self._scenario.chains[name].functions, route.instances, strict=True)
        }
        return NO_PLAN.model_copy(
            update={
                "devices": self._devices,
                "instances": [
                    Instance(name=name, function=function, device=host) for name, (function, host) in instances.items()
                ],
                "chains": [each.entry for each in self._placements.values()],
            }
        )


def _queues(entry: ChainPlan) -> set[str]:
    return {name for route in entry.routes for name in (*route.instances, *route.links)}
