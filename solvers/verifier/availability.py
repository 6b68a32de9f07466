"""Each chain is as available as it asks, and as the plan says."""

import math
from collections.abc import Iterable, Iterator

from nfweave.solvers.verifier.layout import Element, Layout, Path, Violation

_ROUNDING = 1e-11


def check_availability(layout: Layout) -> Iterator[Violation]:
    for entry in layout.plan.chains:
        if not entry.accepted:
            continue
        asked = layout.scenario.chains[entry.name].min_availability
        up = _availability(layout, layout.routes[entry.name])
        if asked and up < asked - _ROUNDING:
            yield Violation("availability", f"chain '{entry.name}' is up {up:.9g} of the time, and asks for {asked}")
        elif entry.availability is not None and not (asked or 0) - _ROUNDING <= entry.availability <= up + _ROUNDING:
            message = f"chain '{entry.name}' is up {up:.9g} of the time, and the plan says {entry.availability}"
            yield Violation("availability", message)


def _availability(layout: Layout, routes: list[Path]) -> float:
    """Exact for one route, or for none protected. Overlapping backups only make it better than this."""
    network = layout.scenario.network

    def all_up(elements: Iterable[Element]) -> float:
        return math.prod(
            network.switch_availability
            if kind == "switch"
            else (network.links[name] if kind == "link" else layout.types[name]).availability or 1
            for kind, name in sorted(elements)
        )

    choices = {(route.elements, (route.backup or route).elements) for route in routes}
    vital = frozenset().union(*(first & second for first, second in choices))
    either = (1 - (1 - all_up(first - vital)) * (1 - all_up(second - vital)) for first, second in choices)
    return all_up(vital) * math.prod(sorted(either))
