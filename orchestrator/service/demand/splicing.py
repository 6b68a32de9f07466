"""Places a chain with more or fewer of its branches, and leaves its other functions where their state is."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import islice

import numpy as np

from nfweave.models.chains import Chain
from nfweave.models.compiled import Ints
from nfweave.models.devices import KINDS
from nfweave.models.on_demand import trimmed
from nfweave.models.service.records import ChainRecord, Placement
from nfweave.orchestrator.service.books import Books
from nfweave.orchestrator.service.placing import Placer
from nfweave.solvers.chaining.legs import Choice
from nfweave.solvers.steering import Steering

_PLACES = 6
"""That are tried for the new functions, nearest first, before the whole chain is placed afresh."""


def placed_with(books: Books, record: ChainRecord, running: Collection[str]) -> Placement | None:
    """With the branches on demand that begin with these functions, and no others. None if there is no room."""
    placed, old = record.reserved.placed, books.chains[record.id]
    assert placed
    new = trimmed(old, running)
    placer, routes = Placer.again(books, record, new), books.choices(old, placed)
    tries = _PLACES if set(new.functions) - set(old.functions) else 1
    for nth in range(tries if routes else 0):
        with suppress(LookupError):
            splice = _Splice(books, old, new, nth)
            if placement := placer.on(list(map(splice.route, routes))):
                return placement
    return placer.anywhere()


class _Splice:
    """Raises LookupError if there is no `nth` place, or no way to it."""

    def __init__(self, books: Books, old: Chain, new: Chain, nth: int) -> None:
        self._ledger, self._steering = books.ledger, Steering(books.solution)
        self._old, self._new, self._nth = old, new, nth
        self._chosen: dict[tuple[str, int], int] = {}
        """By function and the instance before it, so that routes which share the one share the other."""

    def route(self, route: Choice) -> Choice:
        return route._replace(
            path=self._path(route.path), backup=None if route.backup is None else self._path(route.backup)
        )

    def _path(self, path: Ints) -> Ints:
        ledger, site = self._ledger, self._steering.site
        steps: list[int] = []
        stops: list[int] = []
        ends: set[int] = set()
        old, new = list(self._old.functions), list(self._new.functions)
        for queue in path.tolist():
            if queue < ledger.arc_count:
                steps.append(queue)
                continue
            if old.pop(0) in self._new.functions:
                del new[0]
                steps.append(queue)
                stops.append(queue)
            elif site(queue) != site(stops[-1]):
                ends.add(stops[-1])
            while new and new[0] not in self._old.functions:
                added = self._instance(new.pop(0), stops[-1])
                ends |= {added} if site(added) != site(stops[-1]) else set()
                steps.append(added)
                stops.append(added)
        return self._steering.relinked(self._new, steps, ends) if ends else np.array(steps, np.int64)

    def _instance(self, function: str, after: int) -> int:
        if (function, after) not in self._chosen:
            self._chosen[function, after] = list(islice(self._places(function, after), self._nth + 1))[self._nth]
        return self._chosen[function, after]

    def _places(self, function: str, after: int) -> Iterator[int]:
        ledger, taken = self._ledger, set(self._chosen.values())
        profile = ledger.inventory.profile_index(function, KINDS.index("server"))
        for bought in (False, True):
            for device in self._steering.devices_near(after, "server", bought=bought):
                running = [each for each in ledger.instances_on(device) if ledger.users[each] and each not in taken]
                yield from (each for each in running if ledger.accounts.queues["profile"][each] == profile)
                if self._steering.has_room(device, profile):
                    yield ledger.spare_instance(device, profile, taken)
