"""Each chain is as available as it asks, and as the plan says."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from nfweave.solvers.verifier.layout import Element, Layout, Path, Violation

_ROUNDING = 1e-11


def check_availability(layout: Layout) -> Iterator[Violation]:
    rivals = _Rivals(layout)
    for entry in layout.plan.chains:
        if not entry.accepted:
            continue
        asked = None if entry.degraded else layout.scenario.chains[entry.name].min_availability
        up = _availability(layout, layout.routes[entry.name], rivals)
        if asked and up < asked - _ROUNDING:
            yield Violation("availability", f"chain '{entry.name}' is up {up:.9g} of the time, and asks for {asked}")
        elif entry.availability is not None and not (asked or 0) - _ROUNDING <= entry.availability <= up + _ROUNDING:
            message = f"chain '{entry.name}' is up {up:.9g} of the time, and the plan says {entry.availability}"
            yield Violation("availability", message, misstated=True)


class _Rivals:
    """For a shared backup, the failures that send other backups to the same queues and devices."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._members: Counter[object] = Counter()
        self._causes: dict[object, set[Element]] = defaultdict(set)
        for route in (route for routes in layout.routes.values() for route in routes):
            if route.backup and route.backup.pooled:
                for place in self._places(route.backup):
                    self._members[place] += 1
                    self._causes[place] |= route.elements - route.backup.elements

    def of(self, backup: Path) -> set[Element] | None:
        contested = [self._causes[place] for place in self._places(backup) if self._members[place] > 1]
        return set().union(*contested) if backup.pooled and contested else None

    def _places(self, backup: Path) -> set[object]:
        devices = {("device", name) for name in backup.visits if self._layout.types[name].throughput}
        return {*(demand.step for way in backup.ways for demand in way), *devices}


def _availability(layout: Layout, routes: list[Path], rivals: _Rivals) -> float:
    """Exact for unprotected routes, and for one route whose backup shares nothing. Otherwise a lower bound."""
    scenario = layout.scenario

    def up(element: Element) -> float:
        match element:
            case "switch", _:
                return scenario.network.switch_availability
            case "link", name:
                return scenario.network.links[name].availability
            case "domain", name:
                return scenario.failure_domains[name].availability
        return layout.types[element[1]].availability or 1

    def all_up(elements: Iterable[Element]) -> float:
        return math.prod(sorted(map(up, elements)))

    vital = frozenset().union(*(route.elements & (route.backup or route).elements for route in routes))
    chance = all_up(vital)
    for route in routes:
        if route.backup:
            own, spare, others = route.elements - vital, route.backup.elements - vital, rivals.of(route.backup)
            if others is None:
                chance *= 1 - (1 - all_up(own)) * (1 - all_up(spare))
            else:
                # The pools are sized for one failure, so the backup is counted on only for that.
                one_down = all_up(own) * math.fsum(1 / up(element) - 1 for element in own)
                chance *= all_up(own) + one_down * all_up((spare | others) - route.elements - vital)
    return chance
