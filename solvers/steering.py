"""Moves some or all of an instance's traffic to another instance, and leaves the rest of each route as it is.

Every move is booked afresh, so it keeps each chain's SLA and rules or does not happen.
"""

import math
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from fractions import Fraction
from functools import cached_property
from itertools import pairwise

import numpy as np

from nfweave.models.capacity.accounts import NONE
from nfweave.models.chains import MAX_ROUTES, Chain
from nfweave.models.compiled import Ints
from nfweave.models.devices import KINDS, Kind
from nfweave.solvers.budget import Budget
from nfweave.solvers.chaining.legs import Admitted, Choice
from nfweave.solvers.chaining.pricing import ONLINE
from nfweave.solvers.plugins.workspace import Workspace
from nfweave.solvers.solution import Solution


class Steering:
    def __init__(self, solution: Solution) -> None:
        self._solution = solution
        self._ledger = solution.ledger

    def users(self, instance: int) -> list[Admitted]:
        """Room that is only kept to go back to has none."""
        owners = self._solution.owners
        return list({owners[booking]: None for booking in self._ledger.users[instance] if booking in owners})

    def host(self, instance: int) -> int:
        return int(self._ledger.accounts.queues["device"][instance])

    def profile(self, instance: int, kind: Kind) -> int:
        """Of the same function on this kind of device."""
        own = int(self._ledger.accounts.queues["profile"][instance])
        return own - own % len(KINDS) + KINDS.index(kind)

    def devices_near(
        self, instance: int, kind: Kind, *, bought: bool = False, shunned: Collection[int] = ()
    ) -> Iterator[int]:
        """Those at hand, nearest first: its own, others in use, then a spare of each sort that costs nothing to buy.

        With `bought`, one of each sort that would have to be, instead.
        """
        ledger, groups, own = self._ledger, self._ledger.tables.groups, self.host(instance)
        away = self._solution.admission.empty.distances.latency((self.site(instance),))[groups["site"]]
        suited = (groups["kind"] == KINDS.index(kind)) & ~ledger.outages.closed.groups
        for distance in np.unique(away[suited]):
            level = np.flatnonzero(suited & (away == distance)).tolist()
            rows, used = ledger.accounts.devices, ledger.accounts.stock["used"]
            devices = () if bought else (each for group in level for each in ledger.devices_in(group))
            running = (each for each in devices if rows["users"][each] and not rows["down"][each])
            yield from sorted(set(running).difference(shunned), key=lambda each: (each != own, each))
            prices = np.where(used < groups["owned"], groups["price_owned"], groups["price"])
            for group in sorted(level, key=lambda group: prices[group]):
                if used[group] < groups["count"][group] and bought == (prices[group] > groups["price_owned"][group]):
                    spare = ledger.spare_device(group, set(shunned))
                    # Those that are down or shunned count against the stock too.
                    if sum(each <= spare for each in ledger.devices_in(group)) <= groups["count"][group]:
                        yield spare

    def has_room(self, device: int, profile: int) -> bool:
        return bool((self._ledger.tables.needs[profile] <= self._ledger.accounts.free[device]).all())

    def move(self, admitted: Admitted, instance: int, target: int, parts: Mapping[int, Fraction] | None = None) -> bool:
        """`parts` gives, by the index of a route, how much of it moves. Without it all do, and the backups too.

        Routes keep their order, which gives each its range of flow hashes. So only the flows that move change route.
        """
        chain = admitted.chain
        routes: list[Choice] = []
        try:
            for index, stays in enumerate(leg.choice for leg in admitted.legs):
                moving = stays.share if parts is None else _in_buckets(stays.share, parts.get(index, Fraction(0)))
                if stays.backup is not None and parts is None:
                    stays = stays._replace(backup=self.through(chain, stays.backup, instance, target))
                pieces = [stays._replace(share=stays.share - moving)]
                if moving:
                    moves = stays._replace(share=moving, path=self.through(chain, stays.path, instance, target))
                    pieces.insert(0 if routes and _alike(routes[-1], moves) else 1, moves)
                routes += [each for each in pieces if each.share]
        except LookupError:
            return False
        return self.rebook(admitted, routes)

    def rebook(self, admitted: Admitted, routes: Sequence[Choice]) -> bool:
        """Put the chain on these routes instead, if they fit. Neighbours that are alike become one."""
        chain, solution = admitted.chain, self._solution
        crossed = any(self._hosts(each.path) & self._hosts(each.backup) for each in routes if each.backup is not None)
        routes = _joined([Choice(each.share, each.path) for each in routes] if crossed else routes)
        distinct = {route.path[route.path >= self._ledger.arc_count].tobytes() for route in routes}
        if len(distinct) < chain.split or len(routes) > MAX_ROUTES:
            return False
        with self._ledger.trial() as trial:
            solution.remove(admitted)
            # A route that has come to its backup's device needs another backup.
            if solution.protect(chain, routes, ONLINE) if crossed else solution.adopt(chain, routes):
                trial.keep()
        return trial.kept

    def move_all(self, instance: int, target: int) -> list[str]:
        """The chains that moved: all of its users, or none."""
        users = self.users(instance)
        with self._ledger.trial() as trial:
            if all(self.move(each, instance, target) for each in users):
                trial.keep()
        return [each.chain.name for each in users if trial.kept]

    def through(self, chain: Chain, path: Ints, instance: int, target: int) -> Ints:
        """The path with `target` in place of `instance`. Only the links to it and from it may change."""
        steps = [target if queue == instance else queue for queue in path.tolist()]
        if instance not in path or self.site(instance) == self.site(target):
            return np.array(steps, np.int64)
        return self.relinked(chain, steps, {target})

    def relinked(self, chain: Chain, steps: list[int], ends: Collection[int]) -> Ints:
        """With the shortest links to and from these instances. Raises LookupError."""
        paths, arcs = self._workspace.paths(chain), self._ledger.arc_count
        stops = [index for index, queue in enumerate(steps) if queue >= arcs]
        walk: list[int] = []
        for start, end in pairwise([-1, *stops, len(steps)]):
            links, stop = steps[start + 1 : end], steps[end : end + 1]
            if (stop and stop[0] in ends) or (start >= 0 and steps[start] in ends):
                origin = self.site(steps[start]) if start >= 0 else chain.source
                hops = paths.hops(origin, self.site(stop[0]) if stop else paths.nearest(origin, chain.exits))
                if hops is None:
                    raise LookupError("no links with room lead there")
                links = [arc for arc, _ in hops]
            walk += links + stop
        return np.array(walk, np.int64)

    @cached_property
    def _workspace(self) -> Workspace:
        return Workspace(self._solution, Budget(math.inf))

    def _hosts(self, path: Ints) -> set[int]:
        return set(self._ledger.accounts.queues["device"][path].tolist()) - {NONE}

    def site(self, queue: int) -> str:
        """Where a packet is after it."""
        ledger, device = self._ledger, self.host(queue)
        if device == NONE:
            return ledger.inventory.sites[int(ledger.tables.arcs["head"][queue])]
        return ledger.inventory.sites[int(ledger.tables.groups["site"][ledger.accounts.devices["group"][device]])]


def _in_buckets(share: Fraction, part: Fraction) -> Fraction:
    """So much of a route's share, in the steps that a switch can tell apart. Neither piece is less than one."""
    step = Fraction(1, MAX_ROUTES)
    moving = max(round(share * part / step), 1) * step if part else part
    return share if part and share - moving < step else moving


def _alike(one: Choice, other: Choice) -> bool:
    if one.backup is None or other.backup is None:
        return one.backup is other.backup and np.array_equal(one.path, other.path)
    return np.array_equal(one.path, other.path) and np.array_equal(one.backup, other.backup)


def _joined(routes: Iterable[Choice]) -> list[Choice]:
    joined: list[Choice] = []
    for route in routes:
        if joined and _alike(joined[-1], route):
            joined[-1] = route._replace(share=joined[-1].share + route.share, shared=route.shared and joined[-1].shared)
        else:
            joined.append(route)
    return joined
