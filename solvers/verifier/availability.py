"""Each chain is as available as it asks, and as the plan says."""

import math
from collections.abc import Hashable, Iterable, Iterator

from nfweave.solvers.verifier.findings import Finding, Violation
from nfweave.solvers.verifier.layout import Carried, Element, Layout, Path
from nfweave.solvers.verifier.loads import count

_ROUNDING = 1e-11


class _Pool:
    """The shared backups on one queue or device."""

    def __init__(self) -> None:
        self.routes: dict[Path, None] = {}
        self.causes: dict[Element, float] = {}
        """The failures that send them here, each with how many it sends."""


class Availability:
    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        network = layout.scenario.network
        self._up: dict[Element, float] = {("link", name): link.availability for name, link in network.links.items()}
        self._up |= {("switch", name): network.switch_availability for name in network.sites}
        self._up |= {("domain", name): each.availability for name, each in layout.scenario.failure_domains.items()}
        self._pools: dict[Hashable, _Pool] = {}
        self._gained: dict[Hashable, float] = {}
        """By pool: the risk of the causes that have joined it since `endangered` was last called."""
        self._margins: dict[str, float] = {}
        """By chain: the risk that its pools may gain before it needs another look."""

    def post(self, carried: Carried, sign: int) -> None:
        """Add the chain's shared backups, or with a sign of -1 take them away."""
        self._margins.pop(carried.chain.name, None)
        for route in carried.routes:
            if route.backup and route.backup.pooled:
                causes = self._layout.elements(route) - self._layout.elements(route.backup)
                risks = {cause: risk for cause in causes if (risk := 1 - self._chance(cause))}
                for place in self._places(route.backup):
                    (self._join if sign > 0 else self._leave)(place, route, risks)

    def endangered(self) -> list[str]:
        """The chains whose backups have gained enough rivals, since the last call, that they may now fall short."""
        names: dict[str, None] = {}
        for place, risk in self._gained.items():
            for route in self._pools[place].routes:
                name = route.chain.name
                margin = self._margins[name] = self._margins.get(name, 0) - risk
                if not margin > 0:
                    names[name] = None
        self._gained.clear()
        return list(names)

    def check(self, carried: Carried, *, stated: bool) -> Iterator[Finding]:
        """With `stated`, the entry's own figure is judged too."""
        name, said = carried.chain.name, carried.entry.availability if stated else None
        asked = 0 if carried.entry.degraded else carried.chain.min_availability or 0
        if not asked and said is None:
            return
        up, exposure = self._availability(carried.routes)
        if exposure:
            self._margins[name] = (up - asked) / exposure
        if up < asked - _ROUNDING:
            message = f"chain '{name}' is up {up:.9g} of the time, and asks for {asked}"
            yield Finding(("availability", name), asked - up, Violation("availability", message))
        elif said is not None and not asked - _ROUNDING <= said <= up + _ROUNDING:
            message = f"chain '{name}' is up {up:.9g} of the time, and the plan says {said}"
            yield Finding(("stated availability", name), 1, Violation("availability", message, misstated=True))

    def _join(self, place: Hashable, route: Path, risks: dict[Element, float]) -> None:
        pool = self._pools.get(place) or self._pools.setdefault(place, _Pool())
        # A backup that was alone here gains every cause at once, and is judged by another formula.
        gained = math.inf if len(pool.routes) == 1 else 0
        pool.routes[route] = None
        for cause, risk in risks.items():
            if not (sent := pool.causes.get(cause, 0)):
                gained += risk
            pool.causes[cause] = sent + 1
        count(self._gained, place, gained)

    def _leave(self, place: Hashable, route: Path, risks: dict[Element, float]) -> None:
        pool = self._pools[place]
        del pool.routes[route]
        for cause in risks:
            count(pool.causes, cause, -1)
        if not pool.routes:
            del self._pools[place]
            self._gained.pop(place, None)

    def _places(self, backup: Path) -> dict[Hashable, None]:
        devices = [("device", name) for name in backup.visits if self._layout.types[name].throughput]
        return dict.fromkeys([*[step for way in backup.ways for step, _, _ in way], *devices])

    def _rivals(self, backup: Path) -> set[Element] | None:
        """For a shared backup, the failures that send other backups to the same queues and devices."""
        pools = [self._pools[place] for place in self._places(backup)] if backup.pooled else []
        contested = [pool.causes for pool in pools if len(pool.routes) > 1]
        return set().union(*contested) if contested else None

    def _chance(self, element: Element) -> float:
        return self._up.get(element) or self._layout.types[element[1]].availability or 1

    def _all_up(self, elements: Iterable[Element]) -> float:
        return math.prod(sorted(map(self._chance, elements)))

    def _availability(self, routes: list[Path]) -> tuple[float, float]:
        """Exact for unprotected routes, and for one route whose backup shares nothing. Otherwise a lower bound.

        With it comes the most that it falls for each unit of risk that its rivals gain.
        """
        elements = self._layout.elements
        vital = frozenset().union(*(elements(route) & elements(route.backup or route) for route in routes))
        chance, exposure = self._all_up(vital), 0.0
        for route in routes:
            if route.backup:
                own, spare, others = elements(route) - vital, elements(route.backup) - vital, self._rivals(route.backup)
                working = self._all_up(own)
                if others is None:
                    chance *= 1 - (1 - working) * (1 - self._all_up(spare))
                else:
                    # The pools are sized for one failure, so the backup is counted on only for that.
                    one_down = working * math.fsum(1 / self._chance(element) - 1 for element in own)
                    chance *= working + one_down * self._all_up((spare | others) - elements(route) - vital)
                    exposure += one_down
        return chance, exposure
