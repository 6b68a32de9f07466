"""A scenario, its plan, and the hardware that is there; and the same with some of it gone."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from itertools import count, islice

from nfweave.models.devices import DeviceType
from nfweave.models.plan import Device, Plan
from nfweave.models.scenario import Scenario

Place = tuple[str, str]
"""A device entry and a site."""

NO_PLAN = Plan(status="feasible", cost=0, lower_bound=0, devices=[], instances=[], chains=[])
_MOST_IDLE_NAMED = 1000


def restocked(scenario: Scenario, counts: Mapping[Place, int], owned: Mapping[Place, int]) -> Scenario:
    """Other places keep their numbers. No more are owned than there are."""
    changed = {name for name, _ in (*counts, *owned)}

    def revised(entry: DeviceType) -> DeviceType:
        new = {site: counts.get((entry.name, site), entry.count_at(site)) for site in entry.sites or ()}
        paid = {site: min(owned.get((entry.name, site), entry.owned_at(site)), most) for site, most in new.items()}
        return entry.model_copy(
            update={key: {s: n for s, n in by.items() if n} for key, by in (("count", new), ("owned", paid))}
        )

    devices = {name: revised(entry) if name in changed else entry for name, entry in scenario.devices.items()}
    return replace(scenario, devices=devices)


def places(scenario: Scenario) -> Iterable[tuple[Place, DeviceType]]:
    return (((name, site), entry) for name, entry in scenario.devices.items() for site in entry.sites or ())


def in_use(plan: Plan) -> Counter[Place]:
    return Counter((device.type, device.site) for device in plan.devices)


def owned_in(scenario: Scenario) -> Counter[Place]:
    return +Counter({place: entry.owned_at(place[1]) for place, entry in places(scenario)})


@dataclass(frozen=True)
class Loss:
    devices: tuple[Device, ...] = ()
    entries: frozenset[str] = frozenset()
    """Every device made from them."""
    links: frozenset[str] = frozenset()
    sites: frozenset[str] = frozenset()

    def __bool__(self) -> bool:
        return bool(self.devices or self.entries or self.links or self.sites)

    def __or__(self, other: "Loss") -> "Loss":
        devices = {device.name: device for device in (*self.devices, *other.devices)}
        return Loss(
            tuple(devices.values()), self.entries | other.entries, self.links | other.links, self.sites | other.sites
        )

    def takes(self, device: Device) -> bool:
        named = any(device.name == each.name for each in self.devices)
        return named or device.type in self.entries or device.site in self.sites


@dataclass(frozen=True)
class Situation:
    scenario: Scenario
    plan: Plan
    """It may no longer fit the scenario."""
    present: Counter[Place]
    """Owned, planned or added."""
    gone: frozenset[str] = frozenset()
    """The names of devices that were taken away, which no other inherits."""

    @classmethod
    def of(cls, scenario: Scenario, plan: Plan) -> "Situation":
        spares = Counter((each.type, each.site) for each in plan.spares if each.type in scenario.devices)
        return cls(scenario, plan, (in_use(plan) | owned_in(scenario)) + spares)

    @property
    def without_buying(self) -> Scenario:
        counts = {place: min(self.present[place], entry.count_at(place[1])) for place, entry in places(self.scenario)}
        return restocked(self.scenario, counts, {})

    def devices(self) -> dict[str, Device]:
        """The plan's, and the idle ones, which take the next names."""
        named, used, owned = (
            {device.name: device for device in self.plan.devices},
            in_use(self.plan),
            owned_in(self.scenario),
        )
        for (entry, site), idle in (self.present - used).items():
            names = (f"{entry}-{site}-{number}" for number in count(1))
            free = (name for name in names if name not in named and name not in self.gone)
            for rank, name in enumerate(islice(free, min(idle, _MOST_IDLE_NAMED)), used[entry, site]):
                kind = self.scenario.devices[entry].kind
                named[name] = Device(name=name, type=entry, kind=kind, site=site, owned=rank < owned[entry, site])
        return named

    def with_spares(self, plan: Plan) -> Plan:
        """A later plan, with the devices that are here but neither used by it nor owned."""
        used = {each.name for each in plan.devices}
        spares = [each for name, each in replace(self, plan=plan).devices().items() if not (name in used or each.owned)]
        return plan.model_copy(
            update={"spares": [each for each in spares if self.scenario.devices[each.type].count_at(each.site)]}
        )

    def loss_of(self, kind: str, names: Collection[str]) -> Loss:
        """A device's name may be that of its entry."""
        if kind == "link":
            return Loss(links=frozenset(names))
        if kind == "device":
            known = self.devices()
            return Loss(tuple(known[name] for name in names if name in known), frozenset(names) - known.keys())
        domains = [self.scenario.failure_domains[name] for name in names] if kind == "domain" else []
        sites = frozenset(names if kind == "site" else (site for each in domains for site in each.sites))
        links = {name for name, link in self.scenario.network.links.items() if not sites.isdisjoint(link.between)}
        links.update(name for each in domains for name in each.links)
        return Loss((), frozenset(name for each in domains for name in each.devices), frozenset(links), sites)

    def without(self, loss: Loss) -> "Situation":
        """A failed site stays, with no links and no devices."""
        scenario, present, owned = self.scenario, self.present.copy(), owned_in(self.scenario)
        counts: dict[Place, int] = {}
        for device in loss.devices:
            place = device.type, device.site
            counts[place] = max(counts.get(place, scenario.devices[device.type].count_at(device.site)) - 1, 0)
            owned[place] = max(owned[place] - device.owned, 0)
            present[place] -= 1
        if loss.entries or loss.sites:
            counts |= {place: 0 for place, _ in places(scenario) if place[0] in loss.entries or place[1] in loss.sites}
        links = {name: link for name, link in scenario.network.links.items() if name not in loss.links}
        domains = {
            name: each.model_copy(update={"links": tuple(link for link in each.links if link in links)})
            for name, each in scenario.failure_domains.items()
        }
        scenario = replace(scenario, network=replace(scenario.network, links=links), failure_domains=domains)
        plan = self.plan.model_copy(update={"devices": [each for each in self.plan.devices if not loss.takes(each)]})
        gone = self.gone | {each.name for each in loss.devices}
        present &= Counter(counts) + Counter({place: n for place, n in present.items() if place not in counts})
        return Situation(restocked(scenario, counts, {place: owned[place] for place in counts}), plan, present, gone)
