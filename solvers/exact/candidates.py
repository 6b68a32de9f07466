"""Where a chain could run and travel if it were alone. The model has variables for nothing else."""

import math
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from nfweave.models.capacity.accounts import needs_for_flow
from nfweave.models.capacity.inventory import Inventory
from nfweave.models.capacity.ledger import NO_BOUND
from nfweave.models.capacity.queueing import Service
from nfweave.models.chains import Chain
from nfweave.models.compiled import Flags, Floats, Ints
from nfweave.models.devices import KINDS
from nfweave.solvers.chaining.distances import UNREACHABLE
from nfweave.solvers.chaining.empty import EmptyNetwork
from nfweave.solvers.chaining.router import flow_of
from nfweave.solvers.exact import waits


@dataclass(frozen=True)
class Candidates:
    chain: Chain
    bound: float
    slack: Floats
    """By function and group: ns to spare on the fastest route through there. Negative where there is none."""
    arcs: Flags
    """By segment and arc. Segment k leads to function k, and the last one to an exit."""
    flows: Ints
    """By function and kind: what it is booked for."""

    @property
    def hopeless(self) -> bool:
        return not (self.slack >= 0).any(axis=1).all()


def service_of(inventory: Inventory, profile: int) -> Service:
    entry = inventory.profiles[profile]
    assert entry is not None
    return Service(entry.throughput, entry.packet_rate)


def own_time(inventory: Inventory, chain: Chain, service: int) -> float:
    """The ledger rounds it up to a whole ns, so this is never above the true figure."""
    return float(inventory.burden(chain.traffic).own[service] - 1)


def work_at(inventory: Inventory, chain: Chain, profile: int) -> float:
    stretch = inventory.burden(chain.traffic).stretch[inventory.tables.profiles["service"][profile]]
    return float(chain.rate_both_ways * stretch)


def fixed_delay(inventory: Inventory, chain: Chain, profile: int) -> float:
    row = inventory.tables.profiles[profile]
    return float(row["latency"]) + own_time(inventory, chain, row["service"])


def candidates(empty: EmptyNetwork, chain: Chain, stocked: Flags) -> Candidates:
    """Only the `stocked` groups have devices."""
    inventory = empty.inventory
    groups, arcs = inventory.tables.groups, inventory.tables.arcs
    bound = math.inf if empty.bound(chain) == NO_BOUND else float(empty.bound(chain))

    def away(*sites: str) -> Floats:
        distance = empty.distances.latency(sites)
        return np.where(distance < UNREACHABLE, distance, math.inf)

    from_groups = np.array([away(inventory.sites[site]) for site in groups["site"]]).reshape(-1, len(inventory.sites))
    # A route may stay on one device, and then pays no second visit.
    moves = from_groups[:, groups["site"]] + groups["latency"] * (1 - np.eye(len(groups)))
    flows = np.maximum(empty.forms(chain).shape.floors, chain.flows)
    delays = [
        np.where(stocked, _delays(inventory, chain, *each), math.inf)
        for each in zip(chain.functions, flows, strict=True)
    ]

    # By function and group: the least latency until it is done there, and from then on.
    done: list[Floats] = []
    for delay in delays:
        first = away(chain.source)[groups["site"]] + groups["latency"]
        done.append(delay + (_least(done[-1][:, None] + moves) if done else first))
    ahead = [away(*chain.exits)[groups["site"]]] if delays else []
    for delay in delays[:0:-1]:
        ahead.insert(0, _least((ahead[0] + delay)[:, None] + moves.T))

    behind_site = [away(chain.source), *(_least(each[:, None] + from_groups) for each in done)]
    ahead_of_site = [_least((delay + each)[:, None] + from_groups) for delay, each in zip(delays, ahead, strict=True)]
    tails = arcs["head"][np.arange(len(arcs)) ^ 1]
    through_arcs = np.array(behind_site)[:, tails] + arcs["latency"]
    through_arcs += np.array([*ahead_of_site, away(*chain.exits)])[:, arcs["head"]]
    wide_enough = np.repeat(inventory.link_limits, 2) >= max(chain.rate, chain.rate_back)
    through = (np.array(done) + np.array(ahead)).reshape(len(delays), len(groups))
    slack = np.subtract(bound, through, out=np.full(through.shape, -1.0), where=np.isfinite(through))
    return Candidates(chain, bound, slack, np.isfinite(through_arcs) & (through_arcs <= bound) & wide_enough, flows)


def _least(table: Floats) -> Floats:
    least: Floats = table.min(axis=0, initial=math.inf)
    return least


def _delays(inventory: Inventory, chain: Chain, function: str, flows: Ints) -> Floats:
    """By group: the function's delay on an instance of the chain's own, or infinity where that does not fit."""
    tables, both = inventory.tables, chain.rate_both_ways
    delays = np.full(len(tables.groups), math.inf)
    for kind in range(len(KINDS)):
        profile = inventory.profile_index(function, kind)
        row = tables.profiles[profile]
        if row["limit"] and work_at(inventory, chain, profile) <= row["limit"] + 1 and flows[kind] <= row["max_flows"]:
            needs = tables.needs[profile] + needs_for_flow(tables, profile, flow_of(chain, Fraction(1)))
            fits = (needs <= tables.capacity[tables.groups["type"]]).all(axis=1) & (both <= tables.groups["limit"])
            alone = waits.wait({chain.traffic: both}, service_of(inventory, profile))
            delays[fits & (tables.groups["kind"] == kind)] = fixed_delay(inventory, chain, profile) + alone
    return delays
