"""From a deployment to what each device and switch must hold. Nothing here talks to one."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import groupby
from math import ceil
from typing import NamedTuple

from nfweave.models.claims import Prefix
from nfweave.models.deployment import Deployment, FixedDeployment
from nfweave.models.edges import edges_of
from nfweave.models.holdings import (
    POSITIONS,
    Bucket,
    ChainConfig,
    Classifier,
    Fence,
    InstanceSpec,
    Layout,
    Meter,
    Role,
    Rule,
    Steering,
    Task,
    Visit,
)
from nfweave.models.on_demand import absent, declared
from nfweave.models.plan import Detour, Graph, Walk
from nfweave.models.scenario import Scenario
from nfweave.models.switching import hash_ranges
from nfweave.models.units import GBPS
from nfweave.models.walks import Hop, parallel_runs, steps_of


class CompileError(ValueError):
    """No steering could carry the deployment."""


class Path(NamedTuple):
    """One direction of one walk, before it has an id. Equal paths treat packets alike."""

    rules: tuple[tuple[str, Rule], ...]
    """Each with its site. The first is where the path starts."""
    visits: tuple[tuple[str, Visit], ...]
    """Each with its device."""


class _Call(NamedTuple):
    """Consecutive functions on one device."""

    device: str
    stages: tuple[tuple[Task, ...], ...]

    def reversed(self) -> "_Call":
        return _Call(self.device, tuple(stage[::-1] for stage in self.stages[::-1]))


def compile_chain(deployment: Deployment, id_of: Callable[[Path], int]) -> Layout:
    """`id_of` gives each path an id that no other path in the network has."""
    if not deployment.claims:
        raise CompileError("its sites' prefixes are of different IP versions, so it needs a match")
    rules: dict[str, dict[int, tuple[Rule, ...]]] = {}
    visits: dict[str, dict[int, tuple[Visit, ...]]] = {}
    placed: set[int] = set()

    def place(path: Path) -> int:
        number = id_of(path)
        if number not in placed:
            placed.add(number)
            for site, rule in path.rules:
                at_site = rules.setdefault(site, {})
                at_site[number] = (*at_site.get(number, ()), rule)
            for device, visit in path.visits:
                on_device = visits.setdefault(device, {})
                on_device[number] = (*on_device.get(number, ()), visit)
        return number

    ends = {(claim.site, claim.reverse) for claim in deployment.claims}

    def starts(walk: Walk | None, detours: Sequence[Detour], hashes: tuple[int, int]) -> dict[tuple[str, bool], int]:
        if walk is None:
            return {}
        legs = _legs(deployment, walk)
        path = partial(_path, detours=detours, hashes=hashes, fence=deployment.fence, lacks=absent(deployment.chain))
        found = {(walk.sites[0], False): place(path(walk.sites[0], legs, reverse=False))}
        if (walk.sites[-1], True) in ends:
            back = [leg.reversed() for leg in legs[::-1]]
            found[walk.sites[-1], True] = place(path(walk.sites[-1], back, reverse=True))
        return found

    ranges = hash_ranges([route.share for route in deployment.routes])
    routes = [
        (hashes, starts(route, route.detours, hashes), starts(route.backup, (), hashes))
        for route, hashes in zip(deployment.routes, ranges, strict=True)
    ]
    classifiers = _classifiers(deployment, routes)
    branches, edges = declared(deployment.chain).branches, edges_of(deployment.chain)
    return Layout(
        {
            device: ChainConfig(each, visits[device], branches, edges=edges)
            for device, each in _roles(deployment).items()
        },
        {site: Steering(paths, classifiers.get(site, ())) for site, paths in rules.items()},
    )


def compile_fixed(scenario: Scenario, fixed: FixedDeployment) -> InstanceSpec:
    entry = scenario.instances.get(fixed.name)
    needs = entry.needs if entry else None
    function = scenario.functions.get(fixed.function or "")
    profile = function.profiles.get(fixed.host.kind) if function else None
    if needs is None and entry and profile and profile.needs_per_gbps:
        needs = dict(profile.needs)
        for resource, amount in profile.needs_per_gbps.items():
            needs[resource] = needs.get(resource, 0) + amount * entry.throughput / GBPS
    return InstanceSpec(fixed.name, fixed.function, needs)


def _functions(deployment: Deployment) -> Sequence[str]:
    return deployment.graph.functions if deployment.graph else deployment.chain.functions


def _task(graph: Graph | None, instance: str, place: int) -> Task:
    if graph is None:
        return Task(instance, place)
    return Task(instance, place, graph.shares[place], graph.merged[place], place in graph.copies)


def _legs(deployment: Deployment, walk: Walk) -> list[Hop | _Call]:
    hosts, graph = deployment.hosts, deployment.graph
    if missing := [name for name in walk.instances if name not in hosts]:
        raise CompileError(f"the instance '{missing[0]}' has no host")
    if len(walk.sites) != len(walk.links) + 1 or len(walk.instances) != len(_functions(deployment)):
        raise CompileError("a walk needs one site more than it has links, and an instance for each function")
    steps = steps_of(walk, {name: hosts[name].site for name in walk.instances})
    if len(steps) < len(walk.links) + len(walk.instances):
        raise CompileError("a walk does not reach its instances in order")
    servers = {name: hosts[name].name for name in walk.instances if hosts[name].kind == "server"}
    tasks = (_task(graph, name, place) for place, name in enumerate(walk.instances))

    def device_of(run: list[int]) -> Hop | str:
        step = steps[run[0]]
        return step if isinstance(step, Hop) else hosts[step].name

    return [
        where if isinstance(where, Hop) else _Call(where, tuple(tuple(next(tasks) for _ in run) for run in runs))
        for where, runs in groupby(parallel_runs(graph, steps, servers), device_of)
    ]


def _path(
    site: str,
    legs: Sequence[Hop | _Call],
    *,
    detours: Sequence[Detour],
    hashes: tuple[int, int],
    fence: tuple[Prefix, ...],
    lacks: int,
    reverse: bool,
) -> Path:
    if len(legs) >= POSITIONS:
        raise CompileError(f"a walk has {len(legs)} links and visits, and NSH can count {POSITIONS - 1}")
    rules: list[tuple[str, Rule]] = []
    visits: list[tuple[str, Visit]] = []
    aside: list[tuple[str, Rule]] = []
    round_link = {detour.link: detour for detour in detours}
    for position, leg in enumerate(legs):
        if isinstance(leg, _Call):
            rules.append((site, Rule(position, "device", leg.device, position + 1)))
            visits.append((leg.device, Visit(position, leg.stages, reverse, hashes, lacks)))
            continue
        first = None
        # Detours take the positions beyond the walk's end. One that finds none is left to the backup.
        spare = len(legs) + 1 + len(aside)
        if (detour := round_link.get(leg.link)) and spare + len(detour.links) - 1 <= POSITIONS:
            (_, entry), *rest = _detour(detour, site, spare, position + 1)
            first = entry.target, entry.onward
            aside += rest
        rules.append((site, Rule(position, "link", leg.link, position + 1, first)))
        site = leg.towards
    last = Rule(len(legs), "deliver", fence=Fence("dst" if reverse else "src", fence) if fence else None)
    return Path((*rules, (site, last), *aside), tuple(visits))


def _detour(detour: Detour, origin: str, spare: int, rejoin: int) -> Iterator[tuple[str, Rule]]:
    way = 1 if detour.sites[0] == origin else -1
    for index, (site, link) in enumerate(zip(detour.sites[::way], detour.links[::way], strict=False)):
        onward = rejoin if index == len(detour.links) - 1 else spare + index
        yield site, Rule(spare + index - 1, "link", link, onward)


_Starts = Mapping[tuple[str, bool], int]
"""A walk's path ids, by the site where each starts and whether it is the way back."""


def _classifiers(
    deployment: Deployment, routes: Sequence[tuple[tuple[int, int], _Starts, _Starts]]
) -> dict[str, tuple[Classifier, ...]]:
    chain = deployment.chain
    bits = chain.traffic.mean_bits
    found: dict[str, tuple[Classifier, ...]] = {}
    for site, match, reverse, answers in deployment.claims:
        end = site, reverse
        if any(end in working or end in backup for _, working, backup in routes):
            buckets = tuple(Bucket(*hashes, working.get(end), backup.get(end)) for hashes, working, backup in routes)
            rate = chain.rate_back if reverse else chain.rate
            meter = Meter(rate, ceil(rate / bits), chain.traffic.burst)
            classifier = Classifier(match, reverse, meter, buckets, answers, errors=chain.rate_back > 0)
            found[site] = (*found.get(site, ()), classifier)
    return found


def _roles(deployment: Deployment) -> dict[str, dict[str, Role]]:
    chain, graph, functions = deployment.chain, deployment.graph, _functions(deployment)
    settings = chain.configs
    roles: dict[str, dict[str, Role]] = {}
    for route in deployment.routes:
        for walk in (route, route.backup):
            for place, name in enumerate(walk.instances if walk else ()):
                share = route.share * (graph.shares[place] if graph else 1)
                bps, flows = int(chain.rate_both_ways * share), int(chain.flows * route.share)
                on_device = roles.setdefault(deployment.hosts[name].name, {})
                if earlier := on_device.get(name):
                    bps, flows = bps + earlier.bps, flows + earlier.flows
                on_device[name] = Role(functions[place], settings.get(functions[place]), bps, flows)
    return roles
