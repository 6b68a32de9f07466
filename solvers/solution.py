"""A plan in the making: a ledger, and whose each reservation is."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np

from nfweave.models.capacity.ledger import Booking, Hold
from nfweave.models.chains import Chain
from nfweave.solvers.budget import Budget
from nfweave.solvers.chaining.admission import Admission, Admitted, Choice
from nfweave.solvers.chaining.empty import EmptyNetwork
from nfweave.solvers.chaining.pricing import Pricing
from nfweave.solvers.chaining.router import Limits
from nfweave.solvers.fixed import FixedInventory

K = TypeVar("K")
V = TypeVar("V")


class Score(NamedTuple):
    """Lower is better, field by field."""

    left_out: int
    rate_left_out: int
    cost: float
    hardware_stops: int


class Solution:
    """Every change here is undone with the ledger's trial."""

    def __init__(self, empty: EmptyNetwork, fixed: FixedInventory, chains: list[Chain], budget: Budget) -> None:
        self.fixed = fixed
        self.admission = Admission(empty, budget)
        self.ledger = self.admission.ledger
        self.admitted: dict[str, Admitted] = {}
        self.refused: dict[str, Chain] = {chain.name: chain for chain in chains}
        self.holds: dict[int, Hold] = {}
        """By the fixed instance's number."""
        self.owners: dict[Booking, Admitted] = {}

    def admit(self, chain: Chain, pricing: Pricing, limits: Limits | None = None) -> bool:
        if admitted := self.admission.admit(chain, pricing, limits):
            self._record(admitted, present=True)
        return admitted is not None

    def adopt(self, chain: Chain, routes: Sequence[Choice]) -> bool:
        if admitted := self.admission.adopt(chain, routes):
            self._record(admitted, present=True)
        return admitted is not None

    def remove(self, admitted: Admitted) -> None:
        self.admission.release(admitted)
        self._record(admitted, present=False)

    def place_fixed(self, items: Iterable[int], budget: Budget) -> float:
        holds, bound = self.fixed.place(self.ledger, items, budget)
        for item, hold in holds.items():
            self._set(self.holds, item, hold)
        return bound

    def move_fixed(self, item: int, hold: Hold) -> None:
        self.ledger.hold(self.holds[item], -1)
        self.ledger.hold(hold)
        self._set(self.holds, item, hold)

    def chains_on(self, queues: Iterable[int]) -> list[Admitted]:
        found = (self.owners[booking] for queue in queues for booking in self.ledger.users[queue])
        return list({each.chain.name: each for each in found}.values())

    def score(self) -> Score:
        ledger = self.ledger
        instances = ledger.accounts.queues[ledger.arc_count : ledger.queue_count]
        kinds = ledger.tables.groups["kind"][ledger.accounts.devices["group"][instances["device"]]]
        return Score(
            len(self.refused) + len(self.fixed.instances) - len(self.holds),
            sum(chain.rate + chain.rate_back for chain in self.refused.values()),
            float(f"{ledger.cost():.12g}"),
            int(np.sum(instances["users"][kinds > 0])),
        )

    def _record(self, admitted: Admitted, *, present: bool) -> None:
        chain = admitted.chain
        self._set(self.admitted, chain.name, admitted if present else None)
        self._set(self.refused, chain.name, None if present else chain)
        for booking in admitted.bookings:
            self._set(self.owners, booking, admitted if present else None)

    def _set(self, mapping: dict[K, V], key: K, value: V | None) -> None:
        self.ledger.on_undo(partial(self._set, mapping, key, mapping.get(key)))
        if value is None:
            del mapping[key]
        else:
            mapping[key] = value
