"""Which chains are down when several things fail at once, with backups alone to save them."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nfweave.models.compiled import Floats, Ints, kernel
from nfweave.models.plan import ChainPlan, Plan, Walk
from nfweave.models.scenario import Scenario

Element = tuple[str, str]
"""A kind (device, link, site or domain) and a name."""


class Lists(NamedTuple):
    """List n is items[first[n]:first[n + 1]]."""

    first: Ints
    items: Ints


def packed(lists: Sequence[Sequence[int]]) -> Lists:
    return Lists(np.cumsum([0, *map(len, lists)]), np.array([item for each in lists for item in each], np.int64))


class _Routes(NamedTuple):
    cut_by: Lists
    """For each element: twice the number of each route that it cuts, plus one for a backup."""
    chain: Ints
    places: Lists
    """For each route: the queues and devices where its pooled backup adds load."""
    loads: Floats
    room: Floats
    """By place: what is reserved there for pooled backups."""


class Outages:
    def __init__(self, scenario: Scenario, plan: Plan, elements: Sequence[Element]) -> None:
        self._scenario = scenario
        self._devices = {each.name: each for each in plan.devices}
        self._hosts = {each.name: each.device for each in plan.instances}
        self.chains = [each.name for each in plan.chains if each.accepted]
        numbers = {element: number for number, element in enumerate(elements)}
        cuts: list[list[int]] = [[] for _ in elements]
        routes = [(n, e, route) for n, e in enumerate(e for e in plan.chains if e.accepted) for route in e.routes]
        extras: list[Counter[tuple[str, ...]]] = []
        calls: dict[Element, Counter[tuple[str, ...]]] = defaultdict(Counter)
        for number, (_, entry, route) in enumerate(routes):
            own, spare = self._depends_on(route), self._depends_on(route.backup or route)
            for is_backup, needed in enumerate((own, spare)):
                for element in needed & numbers.keys():
                    cuts[numbers[element]].append(2 * number + is_backup)
            extras.append(Counter())
            if route.backup and route.backup.shared:
                extras[-1] = self._loads(entry, route.share, route.backup) - self._loads(entry, route.share, route)
                for element in own - spare:
                    calls[element].update(extras[-1])
        room: Counter[tuple[str, ...]] = Counter()
        for called in calls.values():
            room |= called
        places = {place: number for number, place in enumerate(dict.fromkeys(p for each in extras for p in each))}
        self._routes = _Routes(
            cut_by=packed(cuts),
            chain=np.array([chain for chain, *_ in routes], np.int64),
            places=packed([[places[place] for place in each] for each in extras]),
            loads=np.array([load for each in extras for load in each.values()], float),
            room=np.array([room[place] for place in places], float),
        )

    def down(self, states: Lists, weights: Floats) -> Floats:
        """For each chain, the summed weight of the states in which it is down. A state lists what has failed."""
        return _down(self._routes, states, weights, len(self.chains))

    def _depends_on(self, walk: Walk) -> set[Element]:
        devices = {self._hosts[name] for name in walk.instances}
        types = {self._devices[name].type for name in devices}
        domains = [
            name
            for name, each in self._scenario.failure_domains.items()
            if types.intersection(each.devices) or {*walk.links} & {*each.links} or {*walk.sites} & {*each.sites}
        ]
        kinds = ("device", devices), ("link", walk.links), ("site", walk.sites), ("domain", domains)
        return {(kind, name) for kind, names in kinds for name in names}

    def _loads(self, entry: ChainPlan, share: float, walk: Walk) -> Counter[tuple[str, ...]]:
        chain = self._scenario.chains[entry.name]
        there, back = round(share * chain.rate), round(share * chain.rate_back)
        loads: Counter[tuple[str, ...]] = Counter()
        for link, origin, end in zip(walk.links, walk.sites, walk.sites[1:], strict=False):
            loads.update({("link", link, end): there, ("link", link, origin): back})
        for position, name in enumerate(walk.instances):
            loads["instance", name] += round((there + back) * (entry.graph.shares[position] if entry.graph else 1))
            host, before = self._hosts[name], position and self._hosts[walk.instances[position - 1]]
            if host != before and self._scenario.devices[self._devices[host].type].throughput:
                loads["device", host] += there + back
        return loads


@kernel
def _down(routes: _Routes, states: Lists, weights: Floats, chains: int) -> Floats:
    """Backups that together overdraw a reserve all fail, as nothing chooses among their packets."""
    down, counted = np.zeros(chains), np.full(chains, -1)
    cut, hit = np.full(2 * len(routes.chain), -1), np.empty(len(routes.chain), np.int64)
    drawn = np.zeros(len(routes.room))
    for state in range(len(weights)):
        hits = 0
        for element in states.items[states.first[state] : states.first[state + 1]]:
            for walk in routes.cut_by.items[routes.cut_by.first[element] : routes.cut_by.first[element + 1]]:
                if cut[walk] != state and walk % 2 == 0:
                    hit[hits] = walk // 2
                    hits += 1
                cut[walk] = state
        for route in hit[:hits]:
            if cut[2 * route + 1] != state:
                for index in range(routes.places.first[route], routes.places.first[route + 1]):
                    drawn[routes.places.items[index]] += routes.loads[index]
        for route in hit[:hits]:
            lost = cut[2 * route + 1] == state
            for place in routes.places.items[routes.places.first[route] : routes.places.first[route + 1]]:
                lost = lost or drawn[place] > routes.room[place]
            if lost and counted[routes.chain[route]] != state:
                counted[routes.chain[route]] = state
                down[routes.chain[route]] += weights[state]
        for route in hit[:hits]:
            for place in routes.places.items[routes.places.first[route] : routes.places.first[route + 1]]:
                drawn[place] = 0
    return down


class Odds:
    """Independent failures, split into none, exactly one, and several."""

    def __init__(self, availabilities: Sequence[float]) -> None:
        self._up = np.array(availabilities, float)
        none = np.prod(self._up)
        self.alone: Floats = none * (1 - self._up) / self._up
        """For each element, the chance that it alone is down."""
        # The chance that each is the first one down, and that some later one is down too.
        self._risks = np.cumsum(-np.log(self._up))
        total = self._risks[-1] if len(self._risks) else 0.0
        self._leads = np.exp(-np.log(self._up) - self._risks) * (1 - self._up) * -np.expm1(self._risks - total)
        self.several = float(self._leads.sum())

    def sample(self, count: int, rng: np.random.Generator) -> Lists:
        """States in which several are down, each as likely as it is among those."""
        risks, total = self._risks, self._risks[-1]
        last = rng.choice(len(risks), count, p=self._leads / self.several)
        states, elements = [np.arange(count)], [last]
        # Laid end to end, the risks are a line on which failures fall as a Poisson process.
        gaps = -np.log1p(rng.random(count) * np.expm1(risks[last] - total))
        while len(last):
            following = np.searchsorted(risks, risks[last] + gaps, side="right")
            if len(states) == 1:
                following = np.minimum(following, len(risks) - 1)
            more = following < len(risks)
            states.append(states[-1][more])
            elements.append(last := following[more])
            gaps = rng.exponential(size=len(last))
        owners = np.concatenate(states)
        order = np.argsort(owners, kind="stable")
        return Lists(np.searchsorted(owners[order], np.arange(count + 1)), np.concatenate(elements)[order])
