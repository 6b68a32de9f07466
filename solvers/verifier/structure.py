"""Every name means something, and every route really runs its chain."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping

from nfweave.models.chains import Chain
from nfweave.models.devices import Kind
from nfweave.models.plan import ChainPlan, Detour, Device, Plan, Walk
from nfweave.models.scenario import Scenario
from nfweave.models.walks import steps_of
from nfweave.solvers.verifier.findings import Finding, Violation
from nfweave.solvers.verifier.layout import Placed


def check_structure(scenario: Scenario, plan: Plan) -> list[Violation]:
    if messages := [*_lists(scenario, plan), *_devices(scenario, plan), *_instances(scenario, plan)]:
        return [Violation("structure", message) for message in messages]
    routes = Routes(scenario, placements(plan))
    return [each for entry in plan.chains for each in routes.check(scenario.chains[entry.name], entry)]


def placements(plan: Plan) -> dict[str, Placed]:
    devices = {device.name: device for device in plan.devices}
    return {each.name: Placed(each.function, devices[each.device]) for each in plan.instances}


def _repeats(what: str, names: Iterable[str]) -> Iterator[str]:
    return (f"the {what} '{name}' is listed twice" for name, count in Counter(names).items() if count > 1)


def _lists(scenario: Scenario, plan: Plan) -> Iterator[str]:
    chains = [entry.name for entry in plan.chains]
    instances = [entry.name for entry in plan.instances] + [entry.name for entry in plan.unplaced]
    yield from _repeats("device", (device.name for device in plan.devices))
    yield from _repeats("link", (link.name for link in plan.links))
    yield from _repeats("instance", instances)
    yield from _repeats("chain", chains)
    for what, listed, known in (
        ("chain", chains, scenario.chains),
        ("link", [link.name for link in plan.links], scenario.network.links),
        ("unplaced instance", [entry.name for entry in plan.unplaced], scenario.instances),
    ):
        yield from (f"the {what} '{name}' is not in the scenario" for name in listed if name not in known)
    for what, wanted, present in (
        ("chain", scenario.chains, set(chains)),
        ("instance", scenario.instances, set(instances)),
    ):
        yield from (f"the {what} '{name}' is missing from the plan" for name in wanted if name not in present)


def _devices(scenario: Scenario, plan: Plan) -> Iterator[str]:
    yield from (fault for device in plan.devices if (fault := device_fault(scenario, device)))
    for (name, site), count in Counter((device.type, device.site) for device in plan.devices).items():
        if _offered(scenario, name, site):
            yield from (each.violation.message for each in check_stock(scenario, name, site, count))


def _offered(scenario: Scenario, name: str, site: str) -> bool:
    return name in scenario.devices and site in (scenario.devices[name].sites or ())


def device_fault(scenario: Scenario, device: Device) -> str | None:
    if not _offered(scenario, device.type, device.site):
        return f"the scenario has no '{device.type}' at '{device.site}' for the device '{device.name}'"
    if device.kind != scenario.devices[device.type].kind:
        return f"the device '{device.name}' is not of the kind that its type is"
    return None


def check_stock(scenario: Scenario, name: str, site: str, count: int) -> Iterator[Finding]:
    if count > (most := scenario.devices[name].count_at(site)):
        message = f"{count} '{name}' are used at '{site}', which has {most}"
        yield Finding(("stock", name, site), count, Violation("structure", message))


def _instances(scenario: Scenario, plan: Plan) -> Iterator[str]:
    kinds = {device.name: device.kind for device in plan.devices}
    for instance in plan.instances:
        if instance.device not in kinds:
            yield f"the instance '{instance.name}' is on '{instance.device}', which is not listed"
        elif fault := instance_fault(scenario, instance.name, instance.function, kinds[instance.device]):
            yield fault


def instance_fault(scenario: Scenario, name: str, runs: str | None, kind: Kind) -> str | None:
    fixed, function = scenario.instances.get(name), scenario.functions.get(runs or "")
    if fixed and fixed.function != runs:
        return f"the instance '{name}' does not run the function that the scenario gives it"
    if not (fixed and fixed.function is None) and not (function and getattr(function, kind)):
        return f"the instance '{name}' cannot run '{runs}' on {kind}"
    return None


class Routes:
    """Checks chains' routes through the given instances."""

    def __init__(self, scenario: Scenario, instances: Mapping[str, Placed]) -> None:
        self.scenario = scenario
        self.instances = {name: each for name, each in instances.items() if name not in scenario.instances}
        self.site_of = {name: each.host.site for name, each in self.instances.items()}

    def check(self, chain: Chain, entry: ChainPlan) -> list[Violation]:
        return [Violation("structure", f"chain '{chain.name}': {fault}") for fault in self._faults(chain, entry)]

    def _faults(self, chain: Chain, entry: ChainPlan) -> Iterator[str]:
        if not entry.accepted:
            if entry.routes or not entry.reason:
                yield "a refused chain needs a reason, and has no routes"
            return
        shares = [route.share for route in entry.routes]
        if not (abs(sum(shares) - 1) < 1e-9 and min(shares) > 0):
            yield "the shares of its routes do not add up to 1"
        graph, positions = entry.graph, range(len(chain.functions))
        if graph and not (
            tuple(graph.functions) == chain.functions
            and len(graph.merged) == len(positions)
            and all(each in positions for stage in (*graph.parallel, graph.copies) for each in stage)
        ):
            yield "its graph is not of its functions"
        if (
            chain.functions
            and not entry.degraded
            and len({tuple(route.instances) for route in entry.routes}) < chain.split
        ):
            yield f"it asks for {chain.split} different routes"
        for route in entry.routes:
            faults = [fault for walk in (route, route.backup) if walk and (fault := self._walk_fault(chain, walk))]
            yield from faults
            yield from (fault for detour in route.detours if (fault := self._detour_fault(route, detour)))
            if route.backup and not faults and self._devices(route) & self._devices(route.backup):
                yield "a backup shares a device with its route"

    def _devices(self, walk: Walk) -> set[str]:
        return {self.instances[name].host.name for name in walk.instances}

    def _walk_fault(self, chain: Chain, walk: Walk) -> str | None:
        if fault := self._hops_fault(walk.sites, walk.links):
            return fault
        if walk.sites[0] != chain.source or walk.sites[-1] not in chain.exits:
            return f"a walk runs from '{walk.sites[0]}' to '{walk.sites[-1]}', which are not its ends"
        if unknown := [name for name in walk.instances if name not in self.instances]:
            return f"'{unknown[0]}' is not an instance that chains may use"
        if tuple(self.instances[name].function for name in walk.instances) != chain.functions:
            return "a walk's instances do not run its functions in order"
        if len(steps_of(walk, self.site_of)) != len(walk.links) + len(walk.instances):
            return "a walk does not pass its instances' sites in order"
        return None

    def _hops_fault(self, sites: list[str], links: list[str]) -> str | None:
        if len(sites) != len(links) + 1:
            return "a walk needs one site more than it has links"
        for name, here, there in zip(links, sites, sites[1:], strict=False):
            link = self.scenario.network.links.get(name)
            if link is None or link.between not in ((here, there), (there, here)):
                return f"no link '{name}' joins '{here}' and '{there}'"
        return None

    def _detour_fault(self, route: Walk, detour: Detour) -> str | None:
        if fault := self._hops_fault(detour.sites, detour.links):
            return fault
        hops = zip(route.links, route.sites, route.sites[1:], strict=False)
        if detour.link in detour.links or (detour.link, detour.sites[0], detour.sites[-1]) not in hops:
            return f"a detour does not lead round the route's link '{detour.link}'"
        return None
