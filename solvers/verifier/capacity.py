"""Nothing is asked for more than it has, even after a single failure."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterator
from typing import NamedTuple

from nfweave.models.devices import FixedInstance, Profile
from nfweave.models.rules import NAT_PORTS_PER_ADDRESS
from nfweave.models.units import GBPS, RATE
from nfweave.models.walks import Hop, Step
from nfweave.solvers.verifier.findings import Finding, Violation, exceeds
from nfweave.solvers.verifier.layout import Layout
from nfweave.solvers.verifier.loads import Block, Loads

_RESOURCE_ROUNDING = 1e-6
"""Solvers may count each instance's needs in millionths."""

_Excess = tuple[Hashable, float, str]


class Scope(NamedTuple):
    """What to look at. Whatever is not in use is passed over."""

    steps: Collection[Step]
    detours: Collection[Step]
    devices: Collection[str]
    blocks: Collection[Block]
    sites: Collection[str]
    fixed: Collection[str] = ()


def check_capacity(layout: Layout, loads: Loads, scope: Scope) -> Iterator[Finding]:
    for check in (_queues, _detours, _fixed, _resources, _visits, _flows, _ports, _tables):
        for subject, severity, message in check(layout, loads, scope):
            yield Finding((check, subject), severity, Violation("capacity", message))


def _queues(layout: Layout, loads: Loads, scope: Scope) -> Iterator[_Excess]:
    ceiling = layout.scenario.max_utilization
    for step in filter(loads.queues.__contains__, scope.steps):
        _, busy, wire, _ = loads.queues[step].strain()
        filled = wire / layout.scenario.network.links[step.link].capacity if isinstance(step, Hop) else 0
        if exceeds(busy, ceiling):
            fault = f"is {busy:.1%} busy, above the ceiling of {ceiling:.0%}"
        elif exceeds(filled, 1):
            fault = f"has no room for encapsulation: it would carry {RATE.show(wire)}"
        else:
            continue
        what = f"the link '{step.link}' towards '{step.towards}'" if isinstance(step, Hop) else f"the instance '{step}'"
        yield step, max(busy / ceiling, filled), f"{what} {fault}"


def _detours(layout: Layout, loads: Loads, scope: Scope) -> Iterator[_Excess]:
    for hop in scope.detours:
        if isinstance(hop, Hop) and hop in loads.diverted:
            working = loads.queues[hop].working if hop in loads.queues else 0
            limit = layout.scenario.network.links[hop.link].capacity * layout.scenario.max_utilization
            for failed, rate in loads.diverted[hop].items():
                if exceeds(working + rate, limit):
                    message = f"the detours round '{failed}' take the link '{hop.link}' above its ceiling"
                    yield (hop, failed), working + rate, message


def _fixed(layout: Layout, _: Loads, scope: Scope) -> Iterator[_Excess]:
    for name in filter(layout.placed.__contains__, scope.fixed):
        instance, profile = layout.scenario.instances[name], layout.profiles.get(name)
        latency = layout.types[layout.device_of[name]].latency + (profile.latency if profile else 0)
        if instance.max_latency is not None and latency > instance.max_latency:
            yield (name, "latency"), latency, f"the instance '{name}' is on a device that is too slow for it"
        if profile and exceeds(instance.throughput, profile.throughput * layout.scenario.max_utilization):
            yield name, instance.throughput, f"the instance '{name}' needs more throughput than its function has there"


def _needs(
    fixed: FixedInstance | None, profile: Profile | None, gbps: float, mpps: float
) -> Iterator[tuple[str, float]]:
    if fixed and fixed.needs is not None:
        yield from fixed.needs.items()
    elif profile:
        yield from profile.needs.items()
        for resource, amount in profile.needs_per_gbps.items():
            yield resource, amount * gbps
        for resource, amount in profile.needs_per_mpps.items():
            yield resource, amount * mpps


def _resources(layout: Layout, loads: Loads, scope: Scope) -> Iterator[_Excess]:
    for device in filter(layout.hosted.__contains__, scope.devices):
        taken: dict[str, float] = defaultdict(float)
        for name in layout.hosted[device]:
            fixed, profile = layout.scenario.instances.get(name), layout.profiles.get(name)
            gbps = (fixed.throughput if fixed else loads.held_bits.get(name, 0)) / GBPS
            mpps = loads.held_packets.get(name, 0) / 1e6
            for resource, amount in _needs(fixed, profile, gbps, mpps):
                taken[resource] += max(amount - _RESOURCE_ROUNDING * (1 + gbps + mpps), 0)
        for resource, amount in taken.items():
            if exceeds(amount, capacity := (layout.types[device].capacity or {}).get(resource, 0)):
                message = f"the device '{device}' has {capacity:g} {resource}, and its instances take {amount:.5g}"
                yield (device, resource), amount, message


def _visits(layout: Layout, loads: Loads, scope: Scope) -> Iterator[_Excess]:
    fixed = layout.scenario.instances
    for device in filter(layout.hosted.__contains__, scope.devices):
        if throughput := layout.types[device].throughput:
            rate = loads.devices[device].peak() if device in loads.devices else 0
            rate += sum(fixed[name].throughput for name in layout.hosted[device] if name in fixed) if fixed else 0
            if exceeds(rate, throughput * layout.scenario.max_utilization):
                yield device, rate, f"the device '{device}' carries {RATE.show(rate)}, above its ceiling"


def _flows(layout: Layout, loads: Loads, scope: Scope) -> Iterator[_Excess]:
    for name in scope.steps:
        if isinstance(name, str) and (flows := loads.flows.get(name)):
            most = layout.profiles[name].max_flows
            if most is not None and exceeds(flows, most):
                yield name, flows, f"the instance '{name}' holds {flows:,.0f} flows, and has room for {most:,}"
        if isinstance(name, str) and exceeds(taken := loads.places.get(name, 0), 1):
            yield (name, "places"), taken, f"the instance '{name}' has too many chains, or too many rules among them"


def _ports(_: Layout, loads: Loads, scope: Scope) -> Iterator[_Excess]:
    used = filter(loads.translators.__contains__, scope.blocks)
    if short := sum(max(loads.ports.get(block, 0) - block[1] * NAT_PORTS_PER_ADDRESS, 0) for block in used):
        yield None, short, "more NAT ports are reserved on a public prefix than it has"


def _tables(_: Layout, loads: Loads, scope: Scope) -> Iterator[_Excess]:
    return loads.tables.excesses(scope.sites)
