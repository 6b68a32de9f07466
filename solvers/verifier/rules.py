"""Each chain keeps its placement rules, and claims no more of its service graph than is safe."""

from collections.abc import Iterator
from itertools import combinations

from nfweave.models.chains import Chain
from nfweave.models.fit import fit, is_limited
from nfweave.models.plan import Graph, Route
from nfweave.solvers.verifier.findings import Violation
from nfweave.solvers.verifier.graph import most_saved, parallel_fault
from nfweave.solvers.verifier.layout import Carried, Layout, Path
from nfweave.solvers.verifier.loads import Loads
from nfweave.solvers.verifier.steering import steering_faults

_REMEMBERED = 4096


class Rules:
    def __init__(self, layout: Layout, loads: Loads) -> None:
        self._layout = layout
        self._loads = loads
        self._sound: set[object] = set()
        """Graphs that need no second look."""

    def check(self, carried: Carried) -> Iterator[Violation]:
        chain, graph = carried.chain, carried.entry.graph
        yield from (Violation("rules", f"chain '{chain.name}': {fault}") for fault in self._placement_faults(carried))
        for fault in steering_faults(self._layout.scenario, carried):
            yield Violation("steering", f"chain '{chain.name}': {fault}")
        if graph and (claim := _claim(chain, graph)) not in self._sound:
            faults = list(_graph_faults(self._layout, chain, graph))
            if len(self._sound) >= _REMEMBERED:
                self._sound.clear()
            self._sound.update([] if faults else [claim])
            yield from (Violation("graph", f"chain '{chain.name}': {fault}") for fault in faults)

    def _placement_faults(self, carried: Carried) -> Iterator[str]:
        chain, routes, paths = carried.chain, carried.routes, carried.paths
        for path in paths:
            yield from _path_faults(self._layout, chain, path)
        if chain.affinity == "low" and any(
            set(a.visits) & set(b.visits) for a, b in combinations(paths, 2) if a in routes or b in routes
        ):
            yield "it has low affinity, and a route shares a device with another or with a backup"
        for other in sorted({next(iter(self._loads.holders[seat])) for seat in carried.seats()} - {chain.name}):
            yield f"it shares a device with '{other}' of its anti-affinity group"


def _claim(chain: Chain, graph: Graph) -> object:
    """All that decides whether the graph is sound."""
    merging = (chain.affinity, chain.rate_back > 0, str(chain.config)) if any(graph.merged) else None
    return chain.functions, chain.branches, tuple(map(tuple, graph.parallel)), tuple(graph.merged), merging


def _path_faults(layout: Layout, chain: Chain, path: Path) -> Iterator[str]:
    detours = path.walk.detours if isinstance(path.walk, Route) else []
    for site in sorted(set(chain.avoid).intersection([*path.walk.sites, *(site for d in detours for site in d.sites)])):
        yield f"it passes '{site}', which it avoids"
    stops = list(zip(chain.functions, path.walk.instances, strict=True))
    for function, instance in stops if chain.pin else ():
        if layout.site_of[instance] not in (chain.pin or {}).get(function, [layout.site_of[instance]]):
            yield f"'{function}' runs at '{layout.site_of[instance]}', where it is not pinned"
    for function, instance in (each for each in stops if is_limited(layout.profiles[each[1]])):
        if obstacle := fit(chain, function, layout.profiles[instance], layout.scenario).obstacle:
            yield f"'{function}' runs on '{layout.device_of[instance]}', where {obstacle}"
    if chain.affinity == "high" and len(path.visits) > 1:
        yield "it has high affinity, and a route uses several devices"
    if path.pooled and chain.backups == "dedicated":
        yield "it asks for dedicated backups, and one is shared"
    if chain.anti_affinity:
        devices = [
            layout.device_of[instance] for function, instance in stops if function in chain.anti_affinity.functions
        ]
        if len(set(devices)) < len(devices):
            yield "functions that it keeps apart share a device"


def _graph_faults(layout: Layout, chain: Chain, graph: Graph) -> Iterator[str]:
    declared = chain.functions, layout.scenario.functions, chain.branches
    members = [position for stage in graph.parallel for position in stage]
    if members != sorted(set(members)):
        yield "its parallel stages overlap or are out of order"
    yield from (fault for stage in graph.parallel if (fault := parallel_fault(*declared, stage)))
    for position, merged in enumerate(graph.merged):
        ways = (False, True) if chain.rate_back else (False,)
        certain = merged and chain.affinity == "high"
        most = min(most_saved(*declared, chain.configs, position, reverse=way) for way in ways) if certain else 0
        if not 0 <= merged <= most + 1e-12:
            yield f"merging is not certain to save {merged:.0%} of '{chain.functions[position]}'"
