"""Nothing is asked for more than it has, even after a single failure."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cache

from nfweave.models.devices import FixedInstance
from nfweave.models.plan import Route
from nfweave.models.rules import NAT_PORTS_PER_ADDRESS
from nfweave.models.traffic import Traffic
from nfweave.models.units import GBPS, RATE
from nfweave.models.walks import Hop, Step
from nfweave.solvers.verifier.layout import Layout, Violation, exceeds
from nfweave.solvers.verifier.loads import Loads

_ENCAPSULATION_BYTES = 14 + 8
_RESOURCE_ROUNDING = 1e-6
"""Solvers may count each instance's needs in millionths."""


def check_capacity(layout: Layout, loads: Loads) -> Iterator[Violation]:
    for check in (_queues, _detours, _fixed, _devices, _state):
        yield from (Violation("capacity", message) for message in check(layout, loads))


def _queues(layout: Layout, loads: Loads) -> Iterator[str]:
    @cache
    def busy_per_bit(traffic: Traffic, throughput: float, packet_rate: float) -> float:
        seconds = sum(weight * max(8 * size / throughput, 1 / packet_rate) for size, weight in traffic.packet_size)
        return seconds / sum(weight * 8 * size for size, weight in traffic.packet_size)

    ceiling = layout.scenario.max_utilization
    for step, mixtures in loads.queues.items():
        throughput = layout.throughput(step)
        what = f"the link '{step.link}' towards '{step.towards}'" if isinstance(step, Hop) else f"the instance '{step}'"
        busy = max(
            sum(rate * busy_per_bit(each.traffic, throughput, each.packet_rate) for each, rate in mix.items())
            for mix in mixtures
        )
        if exceeds(busy, ceiling):
            yield f"{what} is {busy:.1%} busy, above the ceiling of {ceiling:.0%}"
        elif isinstance(step, Hop):
            wire = max(
                sum(r * (1 + 8 * _ENCAPSULATION_BYTES / t.traffic.mean_bits) for t, r in mix.items())
                for mix in mixtures
            )
            if exceeds(wire, throughput):
                yield f"{what} has no room for encapsulation: it would carry {RATE.show(wire)}"


def _detours(layout: Layout, loads: Loads) -> Iterator[str]:
    routes = [route for each in layout.routes.values() for route in each]
    diverted: dict[tuple[str, Hop], float] = defaultdict(float)
    for route in routes:
        for detour in route.walk.detours if isinstance(route.walk, Route) else ():
            times = route.steps.count(Hop(detour.link, detour.sites[0], detour.sites[-1]))
            for hop in map(Hop, detour.links, detour.sites, detour.sites[1:]):
                diverted[detour.link, hop] += times * route.share * route.chain.rate
                diverted[detour.link, hop.reversed()] += times * route.share * route.chain.rate_back
    working: dict[Step, float] = defaultdict(float)
    for step, _, rate in (demand for route in (routes if diverted else ()) for way in route.ways for demand in way):
        working[step] += rate
    for (failed, hop), rate in diverted.items():
        if exceeds(working[hop] + rate, layout.throughput(hop) * layout.scenario.max_utilization):
            yield f"the detours round '{failed}' take the link '{hop.link}' above its ceiling"


def _fixed(layout: Layout, _: Loads) -> Iterator[str]:
    for name, instance in layout.scenario.instances.items():
        if name not in layout.device_of:
            continue
        profile = layout.profiles.get(name)
        latency = layout.types[layout.device_of[name]].latency + (profile.latency if profile else 0)
        if instance.max_latency is not None and latency > instance.max_latency:
            yield f"the instance '{name}' is on a device that is too slow for it"
        if profile and exceeds(instance.throughput, profile.throughput * layout.scenario.max_utilization):
            yield f"the instance '{name}' needs more throughput than its function has there"


def _needs(layout: Layout, name: str, fixed: FixedInstance | None, rate: float) -> Iterator[tuple[str, float]]:
    if fixed and fixed.needs is not None:
        yield from fixed.needs.items()
    elif profile := layout.profiles.get(name):
        yield from profile.needs.items()
        yield from ((resource, amount * rate / GBPS) for resource, amount in profile.needs_per_gbps.items())


def _devices(layout: Layout, loads: Loads) -> Iterator[str]:
    taken: dict[tuple[str, str], float] = defaultdict(float)
    carried = defaultdict(float, loads.devices)
    for name, device in layout.device_of.items():
        fixed = layout.scenario.instances.get(name)
        carried[device] += fixed.throughput if fixed else 0
        rate = fixed.throughput if fixed else loads.held_bits[name]
        for resource, amount in _needs(layout, name, fixed, rate):
            taken[device, resource] += max(amount - _RESOURCE_ROUNDING * (1 + rate / GBPS), 0)
    for (device, resource), amount in taken.items():
        if exceeds(amount, capacity := (layout.types[device].capacity or {}).get(resource, 0)):
            yield f"the device '{device}' has {capacity:g} {resource}, and its instances take {amount:.5g}"
    for device, rate in carried.items():
        throughput = layout.types[device].throughput
        if throughput and exceeds(rate, throughput * layout.scenario.max_utilization):
            yield f"the device '{device}' carries {RATE.show(rate)}, above its ceiling"


def _state(layout: Layout, loads: Loads) -> Iterator[str]:
    for name, flows in loads.flows.items():
        if (most := layout.profiles[name].max_flows) is not None and exceeds(flows, most):
            yield f"the instance '{name}' holds {flows:,.0f} flows, and has room for {most:,}"
    ports: Counter[tuple[int, int]] = Counter()
    for chain in (layout.scenario.chains[name] for name in layout.routes):
        if chain.config and chain.config.nat:
            ports[int(chain.config.nat.public.network_address), chain.config.nat.public.num_addresses] += chain.flows
    sizes = {size for _, size in ports}
    inside: Counter[tuple[int, int]] = Counter()
    for (first, size), count in ports.items():
        inside.update({(first - first % outer, outer): count for outer in sizes if outer >= size})
    if any(inside[block] > block[1] * NAT_PORTS_PER_ADDRESS for block in ports):
        yield "more NAT ports are reserved on a public prefix than it has"
