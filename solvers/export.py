"""Writes a solution out as a plan, with names in place of numbers."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from fractions import Fraction
from itertools import groupby

import numpy as np

from nfweave.models.capacity.inventory import RESOURCE_UNIT
from nfweave.models.capacity.ledger import Booking, Ledger
from nfweave.models.plan import (
    Backup,
    ChainPlan,
    Costs,
    Device,
    Instance,
    LatencyParts,
    LinkLoad,
    Plan,
    Route,
    Unplaced,
    Walk,
)
from nfweave.models.scenario import Scenario
from nfweave.models.units import MICROSECOND
from nfweave.solvers.chaining.admission import Admission
from nfweave.solvers.chaining.legs import Admitted
from nfweave.solvers.detours import with_detours
from nfweave.solvers.solution import Solution

_Names = tuple[Mapping[int, str], Mapping[int, str]]


def export(
    solution: Solution,
    refusals: Mapping[str, ChainPlan],
    bound: float,
    *,
    refusals_proved: bool,
    names: _Names | None = None,
    scenario: Scenario | None = None,
) -> Plan:
    """`names` are of devices and instances. By default an earlier plan's are kept.

    A `scenario` lists the chains to write, where they are not those that the solution began with.
    """
    scenario = scenario or solution.ledger.inventory.scenario
    writer = _Writer(solution, names)
    instances, links = writer.instances(), writer.links()
    costs = Costs(
        devices=_money(math.fsum(device.cost for device in writer.devices.values())),
        licences=_money(math.fsum(instance.cost for instance in instances)),
        links=_money(math.fsum(link.cost for link in links)),
    )
    cost = _money(costs.devices + costs.licences + costs.links)
    # The bound comes from floating-point solvers.
    bound = cost if math.isclose(bound, cost, rel_tol=1e-7) else _money(bound)
    plan = Plan(
        name=scenario.name,
        status="optimal" if bound == cost and refusals_proved else "feasible",
        cost=cost,
        lower_bound=bound,
        costs=costs,
        currency=scenario.currency,
        horizon_months=scenario.horizon,
        seed=scenario.seed,
        notes=list(scenario.notes),
        devices=list(writer.devices.values()),
        instances=instances,
        unplaced=[
            Unplaced(name=instance.name, reason=solution.fixed.why_unplaced(item))
            for item, instance in enumerate(solution.fixed.instances)
            if item not in solution.holds
        ],
        links=links,
        chains=[
            refusals.get(name) or chain_plan(solution.admission, solution.admitted[name], writer.names)
            for name in scenario.chains
        ],
        moved=sorted(solution.moved) if solution.earlier else None,
    )
    return with_detours(scenario, plan, solution.admission.switches.room())


def _money(amount: float) -> float:
    return float(f"{amount:.12g}")


def _numbered(stems: list[str], reserved: Iterable[str]) -> Iterator[str]:
    """Each stem with the next number that makes it a new name."""
    taken = set(reserved)
    last: Counter[str] = Counter()
    for stem in stems:
        last[stem] += 1
        while f"{stem}-{last[stem]}" in taken:
            last[stem] += 1
        taken.add(name := f"{stem}-{last[stem]}")
        yield name


class _Writer:
    def __init__(self, solution: Solution, names: _Names | None) -> None:
        self.solution = solution
        self.ledger = solution.ledger
        self.inventory = solution.ledger.inventory
        earlier = solution.earlier
        self.taken = earlier.taken if earlier else set()
        devices, instances = names or ((earlier.device_names, earlier.instance_names) if earlier else ({}, {}))
        self.devices = self._name_devices(devices)
        self.names = self._name_instances(instances)

    def _name_devices(self, kept: Mapping[int, str]) -> dict[int, Device]:
        ledger, inventory = self.ledger, self.inventory
        rows = ledger.accounts.devices
        in_use = sorted(np.flatnonzero(rows["users"]).tolist(), key=lambda device: rows["group"][device])
        seen: Counter[int] = Counter()
        devices = []
        for number in in_use:
            group = ledger.tables.groups[rows["group"][number]]
            seen[rows["group"][number]] += 1
            ordinal = seen[rows["group"][number]]
            entry, site = inventory.types[group["type"]], inventory.sites[group["site"]]
            used = (ledger.tables.capacity[group["type"]] - ledger.accounts.free[number]) / RESOURCE_UNIT
            device = Device(
                name=f"{entry.name}-{site}",
                type=entry.name,
                kind=entry.kind,
                site=site,
                owned=ordinal <= group["owned"],
                cost=_money(entry.price(inventory.scenario.horizon, owned=ordinal <= group["owned"])),
                used={name: amount for name, amount in zip(inventory.resources, used, strict=True) if amount},
                reserved_bps=rows["bits"][number],
            )
            devices.append(device)
        fresh = _numbered([each.name for n, each in zip(in_use, devices, strict=True) if n not in kept], self.taken)
        names = [kept.get(number) or next(fresh) for number in in_use]
        return {n: each.model_copy(update={"name": name}) for n, each, name in zip(in_use, devices, names, strict=True)}

    def _name_instances(self, kept: Mapping[int, str]) -> dict[int, str]:
        ledger = self.ledger
        queues = [q for device in self.devices for q in sorted(ledger.instances_on(device)) if ledger.users[q]]
        profiles = ledger.accounts.queues["profile"]
        stems = [self.inventory.describe_profile(int(profiles[queue]))[0] for queue in queues if queue not in kept]
        fresh = _numbered(stems, [*self.taken, *self.inventory.scenario.instances])
        return {queue: kept.get(queue) or next(fresh) for queue in queues}

    def instances(self) -> list[Instance]:
        instances = []
        for item, hold in sorted(self.solution.holds.items()):
            fixed, device = self.solution.fixed.instances[item], self.devices[hold.device].name
            instances.append(
                Instance(name=fixed.name, function=fixed.function, device=device, cost=hold.fee, reserved_bps=hold.bits)
            )
        for queue, name in self.names.items():
            row = self.ledger.accounts.queues[queue]
            function, kind = self.inventory.describe_profile(int(row["profile"]))
            instance = Instance(
                name=name,
                function=function,
                device=self.devices[int(row["device"])].name,
                cost=self.ledger.tables.profiles["fee"][row["profile"]],
                reserved_bps=row["bits"],
                utilization=round(
                    row["work"] / self.inventory.scenario.functions[function].profiles[kind].throughput, 6
                ),
            )
            instances.append(instance)
        return instances

    def links(self) -> list[LinkLoad]:
        reserved = self.ledger.accounts.queues["bits"][: self.ledger.arc_count].reshape(-1, 2).tolist()
        prices = self.ledger.tables.arcs["price"][::2].tolist()
        return [
            LinkLoad(
                name=link.name,
                between=link.between,
                capacity_bps=link.capacity,
                reserved_bps=bits,
                cost=_money(price * sum(bits)),
            )
            for link, bits, price in zip(self.inventory.links, reserved, prices, strict=True)
            if any(bits)
        ]


def chain_plan(
    admission: Admission, admitted: Admitted, names: Mapping[int, str], *, in_order: bool = False
) -> ChainPlan:
    """`names` are the instances', by queue. `in_order` keeps the routes as they were booked, and so their flows."""
    chain, ledger, inventory = admitted.chain, admission.ledger, admission.ledger.inventory
    shares: dict[tuple[object, ...], Fraction] = {}
    routes = {}
    runs = groupby(admitted.legs, lambda leg: (leg.choice.shared, *(each.path.tobytes() for each in leg.bookings)))
    for key, leg in (((place * in_order, *way), leg) for place, (way, legs) in enumerate(runs) for leg in legs):
        shares[key] = shares.get(key, 0) + leg.share
        backup = leg.backup and Backup(**dict(_walk(ledger, names, chain.source, leg.backup)), shared=leg.choice.shared)
        routes[key] = Route(
            **dict(_walk(ledger, names, chain.source, leg.primary)), share=float(shares[key]), backup=backup
        )
    parts = max(map(ledger.latency, admitted.bookings), key=sum)
    devices = {d for each in admitted.bookings for d in ledger.accounts.queues["device"][each.path].tolist()}
    types = ledger.tables.groups["type"][ledger.accounts.devices["group"][[each for each in devices if each >= 0]]]
    stated = all(inventory.types[each].availability for each in types.tolist())
    return ChainPlan(
        name=chain.name,
        accepted=True,
        degraded=chain.min_availability != inventory.scenario.chains.get(chain.name, chain).min_availability,
        latency_us=sum(parts) / MICROSECOND,
        latency_parts=LatencyParts(**{f"{cause}_us": ns / MICROSECOND for cause, ns in parts._asdict().items()}),
        availability=round(admission.availability(chain, admitted.legs), 12) if stated else None,
        graph=admission.empty.forms(chain).graph,
        routes=list(routes.values())
        if in_order
        else sorted(routes.values(), key=lambda route: (-route.share, route.instances, route.links)),
    )


def _walk(ledger: Ledger, names: Mapping[int, str], source: str, booking: Booking) -> Walk:
    steps = booking.path.tolist()
    hops = [(ledger.inventory.links[arc // 2], 1 - arc % 2) for arc in steps if arc < ledger.arc_count]
    return Walk(
        instances=[names[queue] for queue in steps if queue >= ledger.arc_count],
        sites=[source, *(link.between[end] for link, end in hops)],
        links=[link.name for link, _ in hops],
    )
