"""What chains do after a failure: fall back on their backups, find new routes, and regain protection.

A chain that the failure does not touch keeps its routes. Backups that survive keep their room, and new ones come
last, so a chain may be carried below its availability. It is then *exposed*, and stands in the solution without
`min_availability`.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from nfweave.models.capacity.accounts import NONE
from nfweave.models.capacity.failures import Elements
from nfweave.models.chains import Chain
from nfweave.models.compiled import Ints
from nfweave.solvers.chaining.legs import Admitted, Choice, Remains
from nfweave.solvers.chaining.pricing import Pricing
from nfweave.solvers.solution import Solution


class Casualty(NamedTuple):
    chain: Chain
    routes: Sequence[Remains]


def unprotected(chain: Chain) -> Chain:
    return chain.model_copy(update={"min_availability": None}) if chain.min_availability else chain


def as_it_runs(chain: Chain) -> Chain:
    """The backups of a split chain's routes may meet on the same instances."""
    return chain.model_copy(update={"min_availability": None, "split": 1}) if chain.min_availability else chain


def by_urgency(chain: Chain) -> tuple[int, int]:
    return -chain.priority, -chain.rate_both_ways


class Recovery:
    """Its records are undone with the ledger's trial, like the solution's."""

    def __init__(self, solution: Solution, exposed: Iterable[Chain] = ()) -> None:
        """`exposed` are those that an earlier recovery left so, as they asked to be."""
        self._solution = solution
        self._ledger = solution.ledger
        self._asked = {chain.name: chain for chain in exposed}

    @property
    def exposed(self) -> list[Chain]:
        """As they asked to be, most urgent first."""
        admitted = self._solution.admitted
        short = (chain for name, chain in self._asked.items() if name in admitted and admitted[name].chain != chain)
        return sorted(short, key=by_urgency)

    def strike(self, down: Elements, besides: Mapping[str, Elements] | None = None) -> list[Casualty]:
        """Take out of the solution each chain whose routes or backups depend on something that is down.

        `besides` has, by chain, what has failed only that one.
        """
        own = {name: down | each for name, each in (besides or {}).items()}

        def unless_cut(chain: Chain, path: Ints | None) -> Ints | None:
            failed = own.get(chain.name, down)
            return None if path is None or failed & self._ledger.footprint(chain.source, path) else path

        casualties = []
        for admitted in list(self._solution.admitted.values()):
            chain, choices = admitted.chain, [leg.choice for leg in admitted.legs]
            if any(unless_cut(chain, booking.path) is None for booking in admitted.bookings):
                self._solution.remove(admitted)
                routes = [
                    Remains(c.share, unless_cut(chain, c.path), unless_cut(chain, c.backup), c.shared) for c in choices
                ]
                casualties.append(Casualty(self._asked.get(chain.name, chain), routes))
        return casualties

    def hold_on(self, casualties: Iterable[Casualty]) -> list[Casualty]:
        """Carry each chain whose every route, or its backup, still works. Returns the others, most urgent first."""
        stranded = []
        backups: list[tuple[Chain, list[Choice]]] = []
        # Those whose own routes work go first, so that a backup never takes their room.
        for each in sorted(casualties, key=lambda c: (any(r.path is None for r in c.routes), by_urgency(c.chain))):
            self._remember(each.chain)
            working = [choice for route in each.routes if (choice := route.working)]
            if not (working and len(working) == len(each.routes) and self._carry(each.chain, working, backups)):
                stranded.append(each)
            elif each.chain.min_availability:
                kept = zip(each.routes, working, strict=True)
                routes = [now if r.path is None else Choice(r.share, r.path, r.backup, r.shared) for r, now in kept]
                backups.append((each.chain, routes))
        for chain, routes in sorted(backups, key=lambda each: by_urgency(each[0])):
            self._replace(chain, Solution.adopt, routes)
        return sorted(stranded, key=lambda each: by_urgency(each.chain))

    def reroute(self, casualty: Casualty, pricing: Pricing, admit: Callable[[Chain], bool]) -> bool:
        """With `admit`, though a split chain first tries to keep the routes that work."""
        solution, chain, bare = self._solution, casualty.chain, unprotected(casualty.chain)
        kept = [choice for route in casualty.routes if (choice := route.working)]
        cut = [route.share for route in casualty.routes if not route.working]
        mended = solution.admission.mended(bare, kept, cut, pricing) if kept and cut else []
        if mended:
            # Each route's place in the order gives it its flows, and those that work are to keep theirs.
            old, new = iter(mended), iter(mended[len(kept) :])
            mended = [next(old if route.working else new) for route in casualty.routes]
        self._remember(chain)
        return (
            bool(mended and solution.protect(chain, mended, pricing))
            or admit(chain)
            or (bare is not chain and (bool(mended and solution.adopt(bare, mended)) or admit(bare)))
        )

    def protect(self, pricing: Pricing) -> None:
        """Give exposed chains new backups where there is room. Their routes stay."""
        for chain in self.exposed:
            routes = [leg.choice for leg in self._solution.admitted[chain.name].legs]
            self._replace(chain, lambda solution, chain, routes: solution.protect(chain, routes, pricing), routes)

    def forget(self, chain: Chain) -> None:
        """A chain that has left, or has other terms now. Not undone."""
        self._asked.pop(chain.name, None)

    def _remember(self, chain: Chain) -> None:
        if chain.min_availability and chain.name not in self._asked:
            self._asked[chain.name] = chain
            self._ledger.on_undo(lambda: self.forget(chain))

    def _carry(self, chain: Chain, routes: list[Choice], backups: list[tuple[Chain, list[Choice]]]) -> bool:
        """A pool is sized for one failure, so a backup that is called on may need the room of the others in it."""
        solution, bare = self._solution, as_it_runs(chain)
        if solution.adopt(bare, routes):
            return True
        with self._ledger.trial() as trial:
            yielding = [(each, [leg.choice for leg in each.legs]) for each in self._sharing(routes)]
            for admitted, choices in yielding:
                self._remember(admitted.chain)
                self._replace(as_it_runs(admitted.chain), Solution.adopt, [Choice(c.share, c.path) for c in choices])
            if yielding and solution.adopt(bare, routes):
                trial.keep()
                backups += [(admitted.chain, choices) for admitted, choices in yielding]
        return trial.kept

    def _sharing(self, routes: list[Choice]) -> list[Admitted]:
        """The chains with pooled backups on these routes' links and devices."""
        ledger, queues = self._ledger, np.concatenate([route.path for route in routes])
        hosts = ledger.accounts.queues["device"][queues]
        near = [arc ^ way for arc in queues[hosts == NONE].tolist() for way in (0, 1)]
        near += [queue for device in hosts[hosts != NONE].tolist() for queue in ledger.instances_on(device)]
        return list(
            {self._solution.owners[user]: None for queue in near for user in ledger.users[queue] if user.causes}
        )

    def _replace(
        self, chain: Chain, book: Callable[[Solution, Chain, list[Choice]], bool], routes: list[Choice]
    ) -> None:
        """If the new booking fails, the chain keeps what it had."""
        with self._ledger.trial() as trial:
            self._solution.remove(self._solution.admitted[chain.name])
            if book(self._solution, chain, routes):
                trial.keep()
