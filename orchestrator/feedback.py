"""What the solver must do differently for chains that missed their SLA in simulation."""

from dataclasses import dataclass, field

from nfweave.models import units
from nfweave.models.capacity.inventory import Margins
from nfweave.models.chains import Chain
from nfweave.models.devices import Kind
from nfweave.models.plan import Binding, ChainPlan, Plan, Simulated
from nfweave.models.scenario import Scenario
from nfweave.solvers.refusals import refusal

_TRIES = 4
"""Plans that a chain may miss in before it is refused."""
_EASING = 0.7
"""A queue that lost packets, or was slower than planned, is next given this much of the load or time."""

QueueKey = str | tuple[str, Kind]


@dataclass
class _Miss:
    refusal: ChainPlan
    """What to say if nothing helps. It comes from the first miss, when the plan had no margins for this chain."""
    tries: int = 0
    latency: int | None = None
    ceilings: dict[QueueKey, float] = field(default_factory=dict)


class Feedback:
    def __init__(self, scenario: Scenario) -> None:
        self._scenario = scenario
        self._misses: dict[str, _Miss] = {}
        self.given_up: dict[str, ChainPlan] = {}

    @property
    def margins(self) -> Margins:
        ceilings: dict[QueueKey, float] = {}
        for miss in self._misses.values():
            ceilings |= {key: min(ceiling, ceilings.get(key, 1)) for key, ceiling in miss.ceilings.items()}
        return Margins({name: miss.latency for name, miss in self._misses.items() if miss.latency}, ceilings)

    def review_refusals(self, plan: Plan) -> bool:
        """Give up on chains that the margins leave no place for. True if the plan must be made again."""
        stuck = [entry.name for entry in plan.refused if entry.name in self._misses]
        for name in stuck:
            self._give_up(name)
        return bool(stuck)

    def review_simulation(self, plan: Plan) -> bool:
        """True if some chain missed, and the plan must be made again."""
        lossy = _LossyQueues(plan)
        again = False
        for entry in plan.chains:
            chain = self._scenario.chains[entry.name]
            if not entry.simulated or not (cause := missed(chain, entry.simulated)):
                continue
            again = True
            miss = self._misses.setdefault(entry.name, _Miss(_refusal(chain, entry.simulated, cause)))
            miss.tries += 1
            if entry.simulated.worst_loss > chain.max_loss:
                miss.ceilings |= lossy.eased(entry)
            if _late(chain, entry.simulated):
                miss.latency = eased_bound(entry)
            if miss.tries == _TRIES:
                self._give_up(entry.name)
        return again

    def _give_up(self, name: str) -> None:
        self.given_up[name] = self._misses.pop(name).refusal


def corrected(entry: ChainPlan) -> ChainPlan:
    """A plan never promises less than its own simulation showed."""
    seen = entry.simulated.worst_p99_us if entry.simulated else None
    if seen is None or entry.latency_us is None or entry.latency_parts is None or seen <= entry.latency_us:
        return entry
    parts = entry.latency_parts.model_copy(update={"correction_us": round(seen - entry.latency_us, 4)})
    return entry.model_copy(update={"latency_us": seen, "latency_parts": parts})


class _LossyQueues:
    def __init__(self, plan: Plan) -> None:
        kinds = {device.name: device.kind for device in plan.devices}
        self._keys = {each.name: (each.function or "", kinds[each.device]) for each in plan.instances}
        self._loads: dict[tuple[str, bool], float] = {}
        for queue in plan.simulation.queues if plan.simulation else ():
            if queue.dropped:
                offered = queue.utilization * (1 + queue.dropped / max(queue.packets, 1))
                key = queue.name, queue.towards is not None
                self._loads[key] = max(offered, self._loads.get(key, 0))

    def eased(self, entry: ChainPlan) -> dict[QueueKey, float]:
        ceilings: dict[QueueKey, float] = {}
        for route in entry.routes:
            for name, is_link in [(each, False) for each in route.instances] + [(each, True) for each in route.links]:
                if load := self._loads.get((name, is_link)):
                    ceilings[name if is_link else self._keys[name]] = round(_EASING * min(load, 1), 6)
        return ceilings


def _late(chain: Chain, seen: Simulated) -> bool:
    return bool(chain.max_latency and (seen.worst_p99_us or 0) * units.MICROSECOND > chain.max_latency)


def missed(chain: Chain, seen: Simulated) -> str | None:
    """How the chain missed its SLA in simulation, if it did."""
    if seen.worst_loss > chain.max_loss:
        return f"full buffers lose {seen.worst_loss:.2%} of its packets in simulation"
    p99 = units.TIME.show((seen.worst_p99_us or 0) * units.MICROSECOND)
    return f"its simulated p99 is {p99}, above max_latency" if _late(chain, seen) else None


def eased_bound(entry: ChainPlan) -> int | None:
    """A bound that leaves less room for queueing than the chain took."""
    if not (parts := entry.latency_parts):
        return None
    fixed, queued = parts.propagation_us + parts.processing_us, parts.transmission_us + parts.queueing_us
    return round((fixed + _EASING * queued) * units.MICROSECOND)


def _refusal(chain: Chain, seen: Simulated, cause: str) -> ChainPlan:
    nearest: dict[str, str | float] = {}
    if _late(chain, seen):
        p99 = (seen.worst_p99_us or 0) * units.MICROSECOND
        nearest["max_latency"] = units.TIME.write(units.round_digits(p99, 3, up=True))
    if lossy := seen.worst_loss > chain.max_loss:
        nearest["max_loss"] = units.round_digits(seen.worst_loss * 1e9, 2, up=True) / 1e9
    binding: Binding = "simulated_loss" if lossy else "simulated_latency"
    return refusal(chain.name, binding, f"{cause}, and more headroom did not help", nearest)
