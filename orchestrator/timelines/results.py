"""A finished timeline's records, as the parts of its answer."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from statistics import fmean

import numpy as np

from nfweave.models.history import Bottleneck, Interval, Stay, Summary
from nfweave.models.units import MICROSECOND, SECOND
from nfweave.orchestrator.timelines.control import Control, Decision
from nfweave.simulator.longrun.meter import Key
from nfweave.simulator.longrun.world import World

_MEANS = (
    "chains",
    "cost",
    "link_utilization",
    "instance_utilization",
    "device_utilization",
    "offered_bps",
    "carried_bps",
)
_FURTHER_MEANS = "devices", "instances", "busiest_link", "busiest_instance", "reserved_bps"


def intervals(world: World, control: Control) -> list[Interval]:
    schedule = world.schedule
    decisions: dict[int, list[Decision]] = defaultdict(list)
    for request in world.requests:
        decisions[request.at // schedule.interval].append(control.decisions[request.chain.name])
    moves = Counter(time // schedule.interval for time, _ in control.handover.moves)
    rows = []
    for index, (start, sums) in enumerate(zip(schedule.starts, world.sums, strict=True)):
        seconds, own = (schedule.end_of(start) - start) / SECOND, decisions[index]
        served = sorted((key, bits) for key, bits in sums.items() if isinstance(key, tuple) and bits)
        rows.append(
            Interval(
                start_s=start / SECOND,
                requests=len(own),
                refused=sum(not each.accepted for each in own),
                decision_mean_us=_rounded(1e6 * fmean(each.seconds for each in own)) if own else None,
                packets_lost=_rounded(sums["packets_lost"]),
                violation_minutes=_rounded(sums["violation"] / 60),
                moves=moves[index],
                served_bps={f"{function} on {kind}": _rounded(bits / seconds) for (function, kind), bits in served},
                simulated=world.windows.get(index),
                **_means(sums, _MEANS + _FURTHER_MEANS, seconds),
            )
        )
    return rows


def summary(world: World, control: Control) -> Summary:
    warm_up, handover = world.ledger.inventory.scenario.timeline.warm_up, control.handover
    counted = [(each.chain, control.decisions[each.chain.name]) for each in world.requests if each.at >= warm_up]
    accepted, times = [chain for chain, decision in counted if decision.accepted], [1e6 * d.seconds for _, d in counted]
    totals: dict[Key, float] = defaultdict(float)
    for sums in world.sums:
        for key, amount in sums.items():
            totals[key] += amount
    events = Counter(event.cause for event in handover.events)
    chains: Counter[str] = Counter()
    for event in handover.events:
        chains[event.cause] += event.chains
    windows = [each for each in world.windows.values() if each]
    sampled = sum(each.packets for each in windows)
    delivered = [each.packets * (1 - each.loss) for each in windows]
    return Summary(
        requests=len(counted),
        accepted=len(accepted),
        refused=len(counted) - len(accepted),
        acceptance=_share(len(accepted), len(counted)),
        rate_acceptance=_share(sum(chain.rate for chain in accepted), sum(chain.rate for chain, _ in counted)),
        decision_mean_us=_rounded(fmean(times)) if times else None,
        decision_p50_us=_rounded(np.quantile(times, 0.5)) if times else None,
        decision_p99_us=_rounded(np.quantile(times, 0.99)) if times else None,
        peak_cost=_rounded(world.meter.peaks.get("cost", 0)),
        peak_chains=round(world.meter.peaks.get("chains", 0)),
        violation_minutes=_rounded(totals["violation"] / 60),
        minutes_with_violation=_rounded(totals["any_violation"] / 60),
        chains_violated=np.count_nonzero(world.meter.violation),
        packets_offered=round(totals["packets"]),
        packets_lost=round(totals["packets_lost"]),
        loss=_share(totals["packets_lost"], totals["packets"]) or 0,
        moves=len(handover.moves),
        flows_reset=handover.flows_reset,
        failures=events["fail"],
        failovers=chains["failover"],
        reroutes=chains["reroute"],
        stranded=chains["stranded"],
        scale_outs=events["scale_out"],
        scale_ins=events["scale_in"],
        swaps=events["swap"],
        simulated_packets=sampled,
        simulated_loss=_share(sum(each.packets * each.loss for each in windows), sampled),
        simulated_late=_share(sum(n * each.late for n, each in zip(delivered, windows, strict=True)), sum(delivered)),
        **_means(totals, _MEANS, world.schedule.duration / SECOND),
    )


def bottlenecks(world: World) -> list[Bottleneck]:
    """The worst first."""
    meter, queues = world.meter, defaultdict(list)
    for queue in meter.dropped:
        queues[world.ledger.queue_name(queue)].append(queue)
    found = [
        Bottleneck(
            name=name,
            packets_dropped=round(sum(meter.dropped[each] for each in its)),
            peak_load=_rounded(max(meter.peak_load[each] for each in its)),
        )
        for name, its in queues.items()
    ]
    return sorted((each for each in found if each.packets_dropped), key=lambda each: -each.packets_dropped)


def stays(world: World, control: Control) -> list[Stay]:
    moves = Counter(chain for _, chain in control.handover.moves)
    return [
        Stay(
            name=chain.name,
            group=group,
            at_s=at / SECOND,
            lifetime_s=lifetime and lifetime / SECOND,
            source=chain.source,
            exits=list(chain.exits),
            functions=list(chain.functions),
            rate_bps=chain.rate,
            max_latency_us=chain.max_latency and chain.max_latency / MICROSECOND,
            accepted=decision.accepted,
            decision_us=round(1e6 * decision.seconds, 1),
            binding=decision.binding,
            reason=decision.reason,
            violation_s=_rounded(violation),
            packets_lost=round(lost),
            moves=moves[chain.name],
        )
        for (at, lifetime, chain, group), violation, lost in zip(
            world.requests, world.meter.violation.tolist(), world.meter.lost.tolist(), strict=True
        )
        for decision in [control.decisions[chain.name]]
    ]


def _means(sums: Mapping[Key, float], keys: Iterable[str], seconds: float) -> dict[str, float]:
    return {key: _rounded(sums.get(key, 0) / seconds) for key in keys}


def _share(part: float, whole: float) -> float | None:
    return _rounded(part / whole) if whole else None


def _rounded(amount: float) -> float:
    return float(f"{amount:.9g}")
