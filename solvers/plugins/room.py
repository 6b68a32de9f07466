"""Quick answers about one chain at one stop. They guide a search; only the ledger accepts a route."""

from collections import Counter
from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from nfweave.models.capacity.accounts import needs_for_flow, work_of
from nfweave.models.capacity.ledger import Ledger
from nfweave.models.capacity.queueing import THETAS, tail_wait
from nfweave.models.chains import Chain
from nfweave.models.compiled import Floats, Ints
from nfweave.models.devices import KINDS, Kind
from nfweave.solvers.chaining.router import flow_of
from nfweave.solvers.plugins.views import Device, Instance, Stop

_IDLE = np.zeros(len(THETAS), np.int64)


class _Demand(NamedTuple):
    """What the chain asks of one function on one kind of device."""

    work: int
    limit: int
    flows: int
    max_flows: int
    if_shared: list[int]
    if_new: list[int]
    latency: int
    curve: Floats


class Room:
    def __init__(self, ledger: Ledger, chain: Chain, floors: Ints) -> None:
        self._floors = floors
        self.chain = chain
        self._ledger = ledger
        self._outages = ledger.outages.down
        self._rate = chain.rate_both_ways
        self._demands: dict[tuple[int, Kind], _Demand] = {}

    def holds(self, stops: Sequence[Stop], first: int) -> bool:
        accounts = self._ledger.accounts
        free: dict[Device, list[int]] = {}
        visits: Counter[Device] = Counter()
        passes: Counter[Instance] = Counter()
        visiting = None
        for stage, stop in enumerate(stops, first):
            demand, device = self._demand(stage, stop.kind), stop.device
            work, flows, needs = demand.work, demand.flows, demand.if_new
            if isinstance(stop, Instance):
                passes[stop] += 1
                work = passes[stop] * work + accounts.queues["work"][stop.row]
                flows = passes[stop] * flows + accounts.queues["flows"][stop.row]
                needs = demand.if_shared
            if work > demand.limit or flows > demand.max_flows or (self._outages and device.down):
                return False
            left = free.get(device) or accounts.free[device.row].tolist()
            free[device] = [amount - need for amount, need in zip(left, needs, strict=True)]
            visits[device] += device is not visiting
            if min(free[device], default=0) < 0 or visits[device] * self._rate > device.free_throughput:
                return False
            visiting = device
        return True

    def delay(self, stage: int, stop: Stop) -> int:
        demand = self._demand(stage, stop.kind)
        present = self._ledger.accounts.curves[stop.row] if isinstance(stop, Instance) else _IDLE
        return demand.latency + tail_wait(present, demand.curve, self._rate)

    def _demand(self, stage: int, kind: Kind) -> _Demand:
        if (stage, kind) not in self._demands:
            inventory, tables = self._ledger.inventory, self._ledger.tables
            number = inventory.profile_index(self.chain.functions[stage], KINDS.index(kind))
            profile, burden = tables.profiles[number], inventory.burden(self.chain.traffic)
            service = profile["service"]
            for_rate = needs_for_flow(tables, number, flow_of(self.chain, Fraction(1)))
            self._demands[stage, kind] = _Demand(
                # Where the function does not run, its limit is 0.
                work=max(work_of(self._rate, burden.stretch[service]), 1),
                limit=int(profile["limit"]),
                flows=max(self.chain.flows, int(self._floors[stage, KINDS.index(kind)])),
                max_flows=int(profile["max_flows"]),
                if_shared=for_rate,
                if_new=(tables.needs[number] + for_rate).tolist(),
                latency=int(profile["latency"] + burden.own[service]),
                curve=burden.curve[service],
            )
        return self._demands[stage, kind]
