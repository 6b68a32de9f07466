"""The switches could steer every chain: packets fit the links, and rules fit the tables and NSH's fields."""

from collections import Counter
from collections.abc import Collection, Hashable, Iterator

from nfweave.models.claims import ends_of, fence_of, rewrites_of
from nfweave.models.holdings import PATH_IDS, POSITIONS
from nfweave.models.scenario import Scenario
from nfweave.models.switching import MAX_ENDS, NOTE_FLOWS, end_flows, mtu_needed
from nfweave.solvers.verifier.layout import Carried, Layout


def steering_faults(scenario: Scenario, carried: Carried) -> Iterator[str]:
    """Of one chain alone."""
    chain, mtu = carried.chain, scenario.network.link_mtu
    if mtu and mtu_needed(chain, scenario) > mtu:
        yield f"its largest packets do not fit a link_mtu of {mtu:,}"
    if any(len(path.walk.links) + len(path.visits) >= POSITIONS for path in carried.paths):
        yield "a route has more links and visits than NSH can count"
    if len(carried.routes) > 1 and any(each.block.endswith("capsulate") for each in rewrites_of(chain, scenario)):
        yield "it is split, and a tunnel hides the ports that flows are split by"


class Tables:
    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._size = layout.scenario.network.switch_table_size
        self._flows: Counter[str] = Counter()
        self._ends: Counter[str] = Counter()
        self._paths = 0

    def post(self, carried: Carried, sign: int) -> None:
        chain = carried.chain
        exits = {path.walk.sites[-1] for path in carried.paths} if chain.rate_back else set()
        self._paths += sign * sum(len(path.ways) for path in carried.paths)
        for site in exits | {chain.source}:
            self._ends[site] += sign
        if self._size is not None:
            for site, flows in self._flows_of(carried, exits).items():
                self._flows[site] += sign * flows

    def excesses(self, sites: Collection[str]) -> Iterator[tuple[Hashable, float, str]]:
        if self._paths > len(PATH_IDS):
            yield None, self._paths, f"there are {self._paths:,} paths, and NSH has ids for {len(PATH_IDS):,}"
        for site in sites:
            if (ends := self._ends[site]) > MAX_ENDS:
                yield (site, "ends"), ends, f"the switch at '{site}' has meters for {MAX_ENDS:,} chains, not {ends:,}"
            if self._size is not None and (flows := self._flows[site]) > self._size:
                yield site, flows, f"the switch at '{site}' needs {flows:,} flows, and has room for {self._size:,}"

    def _flows_of(self, carried: Carried, exits: set[str]) -> Counter[str]:
        layout, chain = self._layout, carried.chain
        flows: Counter[str] = Counter()
        for path in carried.paths:
            sites = [*path.walk.sites, *(layout.devices[device].site for device in path.visits)]
            flows.update(sites * len(path.ways))
        for route, path in zip(carried.entry.routes, carried.routes, strict=True):
            for link, detour in {each.link: each for each in route.detours}.items():
                flows.update(detour.sites[1:-1] * route.links.count(link) * len(path.ways))
        flows.update(dict.fromkeys(flows, NOTE_FLOWS))
        ends = ends_of(chain, layout.scenario)
        for site, claimed in [(chain.source, ends.forward), *((site, ends.back) for site in exits)]:
            flows[site] += end_flows(claimed, len(carried.routes), two_way=chain.rate_back > 0)
        if fence := fence_of(chain, layout.scenario):
            for path in carried.paths:
                for site in (path.walk.sites[-1], chain.source)[: len(path.ways)]:
                    flows[site] += len(fence) + 1
        return flows
