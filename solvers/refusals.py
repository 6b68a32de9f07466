"""Why a chain was refused, and what would be accepted instead."""

from collections import Counter
from collections.abc import Iterable, Iterator
from fractions import Fraction
from functools import partial
from typing import Any

import numpy as np

from nfweave.models import units
from nfweave.models.capacity.accounts import Flow, link_holds, needs_for_flow, work_of
from nfweave.models.capacity.ports import public_prefix
from nfweave.models.chains import MAX_ROUTES, Chain
from nfweave.models.fit import fit
from nfweave.models.plan import Binding, ChainPlan, Refusal
from nfweave.solvers.chaining.admission import Admission
from nfweave.solvers.chaining.distances import UNREACHABLE
from nfweave.solvers.chaining.pricing import FASTEST
from nfweave.solvers.chaining.router import Limits, flow_of
from nfweave.solvers.nearest import Negotiator, changed_keys, with_fewer_rules
from nfweave.solvers.reach import Reach, Reaches

_YIELDS: dict[Binding, str] = {
    "latency": "max_latency",
    "availability": "min_availability",
    "nat_ports": "flows",
    "steering": "split",
}
_FEW = 100
"""Up to this many refusals are negotiated to three digits, and more to two, with less searching."""

Cause = tuple[Binding, str]


def refusal(name: str, binding: Binding, cause: str, nearest: dict[str, Any] | None) -> ChainPlan:
    offer = "No looser SLA would pass."
    if nearest:
        terms = " and ".join(f"no {key}" if value is None else f"{key}: {value}" for key, value in nearest.items())
        offer = f"Beside the accepted chains, the nearest SLA that would pass has {terms}."
    return plain_refusal(name, f"{cause}. {offer}", Refusal(binding=binding, nearest=nearest))


def plain_refusal(name: str, cause: str, details: Refusal | None = None) -> ChainPlan:
    return ChainPlan(name=name, accepted=False, reason=f"{cause[:1].upper()}{cause[1:].rstrip('.')}.", refusal=details)


class Explainer:
    """Explains refusals against a ledger that holds the accepted chains, and leaves it as it was."""

    def __init__(self, admission: Admission, refusals: int) -> None:
        self.admission = admission
        self.ledger = admission.ledger
        self.inventory = admission.ledger.inventory
        self.alone = Admission(admission.empty, admission.router.budget)
        self.reaches = Reaches(admission.empty)
        self.negotiator = Negotiator(admission, hasty=refusals > _FEW)

    def explain(self, chain: Chain) -> ChainPlan:
        freer = with_fewer_rules(chain)
        if offer := next(filter(self.negotiator.passes, freer), None):
            changes = changed_keys(chain, offer)
            cause = f"wherever it fits, it would break its {' or '.join(changes)}"
            return refusal(chain.name, "placement_rules", cause, changes)
        binding, cause = self._cause(chain, self.reaches(chain))
        if binding not in ("connectivity", "function", "mtu"):
            offers = (self.negotiator.nearest(each, _YIELDS.get(binding, "rate")) for each in (chain, *freer))
            offer = next(filter(None, offers), None)
        return refusal(chain.name, binding, cause, changed_keys(chain, offer) if offer else None)

    def blame(self, chain: Chain) -> ChainPlan:
        """The cause alone, which is far quicker to find."""
        binding, cause = self._cause(chain, self.reaches(chain))
        return plain_refusal(chain.name, cause, Refusal(binding=binding))

    def _cause(self, chain: Chain, reach: Reach) -> Cause:
        if reach.propagation >= UNREACHABLE:
            return "connectivity", f"no path joins '{chain.source}' to {' or '.join(map(repr, chain.exits))}"
        for function, groups in zip(chain.functions, reach.runs, strict=True):
            if not groups.any():
                return "function", self._cannot_run(chain, function)
        if (public := public_prefix(chain)) and chain.flows > (free := self.ledger.ports.free(public)):
            return "nat_ports", f"{public} has {free:,} free NAT ports, and the chain reserves {chain.flows:,} flows"
        switches = self.admission.switches
        if snag := switches.bars(chain) or switches.blame(partial(self.negotiator.admit, chain)):
            return snag.binding, snag.cause
        unprotected = chain.model_copy(update={"min_availability": None})
        if chain.min_availability and self.negotiator.passes(unprotected):
            return (
                "availability",
                f"no route, even with a backup that fits, reaches min_availability {chain.min_availability}",
            )
        if chain.max_latency and (too_slow := self._too_slow(unprotected, chain.max_latency, reach)):
            return "latency", too_slow + self._unfit(chain, chain.functions)
        return self._lacks_room(unprotected, reach)

    def _cannot_run(self, chain: Chain, function: str) -> str:
        tables, profiles = self.inventory.tables, self.inventory.scenario.functions[function].profiles
        if unfit := self._unfit(chain, [function]):
            return f"no device can run '{function}' for this chain{unfit}"
        for group in tables.groups:
            device = self.inventory.types[group["type"]]
            if device.kind in profiles:
                number = self.inventory.profile_index(function, group["kind"])
                if shortage := self.inventory.shortage(tables.least_needs(number), tables.capacity[group["type"]]):
                    return f"no device has the capacity for '{function}': {shortage} on '{device.name}'"
        kinds = " or ".join(profiles)
        return f"'{function}' runs on {kinds}, and no such device is on offer at a site that the chain can reach"

    def _unfit(self, chain: Chain, functions: Iterable[str]) -> str:
        """A sentence on the first kind of device that is on offer, and that the chain's settings rule out."""
        scenario, offered = self.inventory.scenario, {each.kind for each in self.inventory.types}
        for name in functions:
            for kind, profile in scenario.functions[name].profiles.items():
                if kind in offered and (obstacle := fit(chain, name, profile, scenario).obstacle):
                    return f". On {kind}, '{name}' is ruled out, as {obstacle}"
        return ""

    def _too_slow(self, chain: Chain, bound: int, reach: Reach) -> str | None:
        """Why the bound is too tight even for an empty network, if it is."""
        show = units.TIME.show
        if reach.propagation > bound:
            return f"its max_latency is {show(bound)}, and propagation alone takes {show(reach.propagation)}"
        with self.alone.ledger.trial():
            if self.alone.admit(chain, FASTEST):
                return None
            if not (fastest := self.alone.admit(chain.model_copy(update={"max_latency": None}), FASTEST)):
                least = f"its max_latency is {show(bound)}, and no route takes under {show(reach.least_latency)}"
                return least if reach.hopeless else None
            parts = max(map(self.alone.ledger.latency, fastest.bookings), key=sum)
        return (
            f"its max_latency is {show(bound)}, and the fastest route takes {show(sum(parts))}: "
            f"{show(parts.propagation)} on links, {show(parts.processing)} in functions "
            f"and {show(parts.transmission + parts.queueing)} in queues"
        )

    def _lacks_room(self, chain: Chain, reach: Reach) -> Cause:
        empty, router = self.admission.empty, self.admission.router
        routes = max(empty.fewest_routes(chain) or MAX_ROUTES, chain.split)
        flow = flow_of(chain, Fraction(1, routes))
        within = " within its max_latency" if chain.max_latency else ""
        with self.ledger.trial():
            # The routes of a split chain that do fit stay booked, so what stops the next one shows.
            self.admission.route(chain, FASTEST, Limits(empty.bound(chain)))
            limits = Limits(empty.bound(chain), exact=True, crowd=True, ignore_links=True)
            path = router.find(chain, flow, limits, FASTEST)
            if path is None and chain.functions:
                stage = min(router.furthest_stage, len(chain.functions) - 1)
                lack = self._device_lack(chain, flow, stage, reach)
                return (
                    "device_capacity",
                    f"no device{within} has capacity left for '{chain.functions[stage]}': {lack}",
                )
            arcs = [] if path is None else path[path < self.ledger.arc_count].tolist()
            full = min(self._link_shortfalls(arcs, flow), default=None)
        if full:
            split, lack = " or split" * (routes > 1), self._link_lack(full[1], arcs, chain)
            return "link_capacity", f"no path{split}{within} has capacity left: {lack}"
        if chain.split > 1:
            return "device_capacity", f"there is no capacity for {chain.split} routes with instances of their own"
        return "latency", "the queues that it would share would take it, or an accepted chain, past max_latency"

    def _link_shortfalls(self, arcs: list[int], flow: Flow) -> Iterator[tuple[float, int]]:
        """Each direction of a link that cannot carry the flow, after the share of it that it could."""
        for arc in dict.fromkeys([*arcs, *(each ^ 1 for each in arcs)]):
            rate, packets = _crossing(arc, arcs, flow)
            if not link_holds(self.ledger.tables, self.ledger.accounts, arc, rate, packets):
                limit, bits = self.ledger.accounts.queues[["limit", "bits"]][arc].item()
                yield (limit - bits) / rate, arc

    def _link_lack(self, arc: int, arcs: list[int], chain: Chain) -> str:
        rate, _ = _crossing(arc, arcs, flow_of(chain, Fraction(1)))
        limit, bits = self.ledger.accounts.queues[["limit", "bits"]][arc].item()
        link, show = self.inventory.links[arc // 2], units.RATE.show
        place = f"the link '{link.name}' towards '{link.between[1 - arc % 2]}'"
        if limit - bits >= rate:
            return f"{place} has no room for its packets with their encapsulation"
        return f"{place} has {show(limit - bits)} left of the {show(limit)} allowed, and {show(rate)} is needed"

    def _device_lack(self, chain: Chain, flow: Flow, stage: int, reach: Reach) -> str:
        """What most of the devices within reach are short of."""
        ledger, tables = self.ledger, self.ledger.tables
        both = flow.rate + flow.rate_back
        lacks: Counter[str] = Counter()
        for number in np.flatnonzero(reach.allowed[min(stage, len(reach.allowed) - 1)])[:64].tolist():
            group = tables.groups[number]
            profile = self.inventory.profile_index(chain.functions[stage], group["kind"])
            row, name = tables.profiles[profile], self.inventory.types[group["type"]].name
            needs = tables.needs[profile] + needs_for_flow(tables, profile, flow)
            if work_of(both, self.inventory.burden(chain.traffic).stretch[row["service"]]) > row["limit"]:
                lacks[f"one instance on '{name}' has too little throughput or packet rate"] += 1
            elif flow.flows > row["max_flows"]:
                lacks[f"one instance on '{name}' holds at most {row['max_flows']:,} flows"] += 1
            for device in ledger.devices_in(number):
                if not ledger.accounts.devices["users"][device]:
                    continue
                if ledger.accounts.devices["bits"][device] + both > group["limit"]:
                    lacks[f"the throughput of each '{name}' is used up; raise its count"] += 2
                elif shortage := self.inventory.shortage(needs, ledger.accounts.free[device]):
                    lacks[f"its instances are full, and for another {shortage} on '{name}'"] += 2
        default = "none that it may use can hold it beside the chain's other functions"
        return lacks.most_common(1)[0][0] if lacks else default


def _crossing(arc: int, arcs: list[int], flow: Flow) -> tuple[int, int]:
    """The bits and packets a second that a walk over `arcs` puts on one of them, or on its opposite."""
    there, back = arcs.count(arc), arcs.count(arc ^ 1)
    return there * flow.rate + back * flow.rate_back, there * flow.packets + back * flow.packets_back
