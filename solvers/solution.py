"""A plan in the making: a ledger, and whose each reservation is."""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import partial
from typing import NamedTuple

from nfweave.models.capacity.ledger import Booking, Hold
from nfweave.models.chains import Chain
from nfweave.models.plan import Plan
from nfweave.solvers.budget import Budget
from nfweave.solvers.chaining.admission import Admission
from nfweave.solvers.chaining.empty import EmptyNetwork
from nfweave.solvers.chaining.legs import Admitted, Choice
from nfweave.solvers.chaining.pricing import Pricing
from nfweave.solvers.chaining.router import Limits
from nfweave.solvers.earlier import Earlier
from nfweave.solvers.fixed import FixedInventory

_FREELY = Limits()


class Score(NamedTuple):
    """Lower is better, field by field."""

    left_out: tuple[int, ...]
    """By priority, highest first: those of an earlier plan, then all. Fixed instances have priority 0."""
    rate_left_out: int
    cost: float
    """With the price of moves."""
    moves: int


class Solution:
    """Every change here is undone with the ledger's trial."""

    def __init__(
        self,
        empty: EmptyNetwork,
        fixed: FixedInventory,
        chains: list[Chain],
        budget: Budget,
        earlier: Plan | None = None,
        *,
        by_rate: bool = False,
    ) -> None:
        """With `by_rate`, what is left out is weighed by its traffic and not by its number."""
        self._by_rate = by_rate
        self.fixed = fixed
        self.admission = Admission(empty, budget)
        self.ledger = self.admission.ledger
        self.earlier = Earlier(earlier, self.ledger) if earlier else None
        self.admitted: dict[str, Admitted] = {}
        self.refused: dict[str, Chain] = {chain.name: chain for chain in chains}
        self.holds: dict[int, Hold] = {}
        """By the fixed instance's number."""
        self.owners: dict[Booking, Admitted] = {}
        self.pinned: set[str] = set()
        """Chains that the search leaves as they are, carried or not. With any, it leaves fixed instances too."""
        self._moved: dict[str | int, str] = {}
        self._priorities = sorted({0, *(chain.priority for chain in chains)}, reverse=True)
        self._left_out: Counter[tuple[int, bool]] = Counter()
        self._rate_left_out = 0
        for chain in chains:
            self._count(chain, 1)

    @property
    def moved(self) -> list[str]:
        return list(self._moved.values())

    def admit(self, chain: Chain, pricing: Pricing, limits: Limits = _FREELY) -> bool:
        return self._take(self.admission.admit(chain, pricing, limits))

    def adopt(self, chain: Chain, routes: Sequence[Choice]) -> bool:
        return self._take(self.admission.adopt(chain, routes))

    def impose(self, chain: Chain, routes: Sequence[Choice]) -> None:
        self._take(self.admission.impose(chain, routes))

    def protect(self, chain: Chain, routes: Sequence[Choice], pricing: Pricing) -> bool:
        return self._take(self.admission.protect(chain, routes, pricing))

    def restore(self, chain: Chain) -> bool:
        """Put a chain where the earlier plan had it, if it still fits there."""
        routes = self.earlier.routes.get(chain.name) if self.earlier else None
        return bool(routes and self.adopt(chain, routes))

    def remove(self, admitted: Admitted) -> None:
        self.admission.release(admitted)
        self._note_chain(admitted.chain.name, None, admitted.chain)

    def forget(self, chain: Chain) -> None:
        """A chain that has left, or will not wait."""
        if chain.name in self.admitted:
            self.admission.release(self.admitted[chain.name])
        self._note_chain(chain.name, None, None)

    def place_fixed(self, items: Iterable[int], budget: Budget) -> float:
        holds, bound = self.fixed.place(self.ledger, items, budget)
        for item, hold in holds.items():
            self._note_hold(item, hold)
        return bound

    def set_fixed(self, item: int, hold: Hold | None) -> None:
        if item in self.holds:
            self.ledger.hold(self.holds[item], -1)
        if hold:
            self.ledger.hold(hold)
        self._note_hold(item, hold)

    def hold_fixed(self, item: int, device: int) -> bool:
        if hold := self.fixed.on(self.ledger, item, device):
            self.set_fixed(item, hold)
        return hold is not None

    def restore_fixed(self) -> None:
        """Put each fixed instance where the earlier plan had it, if it still fits there."""
        for item, instance in enumerate(self.fixed.instances):
            if self.earlier and (device := self.earlier.fixed.get(instance.name)) is not None:
                self.hold_fixed(item, device)

    def lacks_only(self, hopeless: set[str]) -> bool:
        """Whatever is left out could be in no plan."""
        unplaced = (item for item in range(len(self.fixed.instances)) if item not in self.holds)
        return self.refused.keys() <= hopeless and not any(self.fixed.possible(item).any() for item in unplaced)

    def chains_on(self, queues: Iterable[int]) -> list[Admitted]:
        """Those that may be moved."""
        found = {self.owners[booking]: None for queue in queues for booking in self.ledger.users[queue]}
        return [each for each in found if each.chain.name not in self.pinned]

    def movable(self) -> list[Admitted]:
        return [each for name, each in self.admitted.items() if name not in self.pinned]

    def cost(self) -> float:
        return self.ledger.cost() + (self.earlier.move_cost * len(self._moved) if self.earlier else 0)

    def score(self) -> Score:
        counts = self._left_out.copy()
        counts[0, False] += len(self.fixed.instances) - len(self.holds)
        left_out = (each for level in self._priorities for each in (counts[level, True], counts[level, False]))
        return Score(tuple(left_out), self._rate_left_out, float(f"{self.cost():.12g}"), len(self._moved))

    def _take(self, admitted: Admitted | None) -> bool:
        if admitted:
            self._note_chain(admitted.chain.name, admitted, None)
        return admitted is not None

    def _note_chain(self, name: str, admitted: Admitted | None, refused: Chain | None) -> None:
        was_admitted, was_refused = self.admitted.pop(name, None), self.refused.pop(name, None)
        self.ledger.on_undo(partial(self._note_chain, name, was_admitted, was_refused))
        self._moved.pop(name, None)
        for booking in was_admitted.bookings if was_admitted else ():
            del self.owners[booking]
        if was_refused:
            self._count(was_refused, -1)
        if refused:
            self.refused[name] = refused
            self._count(refused, 1)
        if admitted:
            self.admitted[name] = admitted
            self.owners.update(dict.fromkeys(admitted.bookings, admitted))
            before = self.earlier.routes.get(name) if self.earlier else None
            if before is not None and _paths(before) != _paths(leg.choice for leg in admitted.legs):
                self._moved[name] = name

    def _count(self, chain: Chain, sign: int) -> None:
        weight = sign * (chain.rate_both_ways if self._by_rate else 1)
        self._left_out[chain.priority, False] += weight
        if self.earlier and chain.name in self.earlier.routes:
            self._left_out[chain.priority, True] += weight
        self._rate_left_out += sign * chain.rate_both_ways

    def _note_hold(self, item: int, hold: Hold | None) -> None:
        self.ledger.on_undo(partial(self._note_hold, item, self.holds.pop(item, None)))
        self._moved.pop(item, None)
        if hold:
            self.holds[item], name = hold, self.fixed.instances[item].name
            if self.earlier and self.earlier.fixed.get(name, hold.device) != hold.device:
                self._moved[item] = name


def _paths(routes: Iterable[Choice]) -> set[tuple[bytes, bytes | None]]:
    return {(route.path.tobytes(), None if route.backup is None else route.backup.tobytes()) for route in routes}
