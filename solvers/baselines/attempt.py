"""What all baselines share: one chain's search for stops, and the loop that retries after an obstacle.

A baseline is only a preference among stops. Each gets the same help, so that a comparison shows the preference
and not a straw man: it shares instances, is shown only stops with room from which the latency bound is still in
reach, backs out of dead ends, and tries again without whatever the ledger found to be full.
"""

import math
from collections.abc import Callable, Collection, Sequence
from functools import cached_property
from typing import Any, NamedTuple

from nfweave.models.chains import Chain
from nfweave.solvers.plugins import Device, Instance, Obstacle, Plugin, Route, Stop, Workspace
from nfweave.solvers.plugins.routes import links_through

_RETRIES = 24
_MOST_DEAD_ENDS = 200


class Option(NamedTuple):
    """A stop for the next function."""

    stop: Stop
    stage: int
    reach: float
    """The least latency that the whole chain could still have."""


Preference = Callable[[Option, Sequence[Stop]], Any]
"""A sort key for an option after the stops so far, least first; or None to rule it out."""


class Attempt:
    def __init__(self, chain: Chain, workspace: Workspace, *, remember_paths: bool = True) -> None:
        self.chain = chain
        self.workspace = workspace
        self.bound = workspace.max_latency(chain)
        self.paths = workspace.paths(chain, afresh=not remember_paths)
        self.stages = range(len(chain.functions))
        self._banned: set[Stop | str] = set()
        self._shared: dict[int, dict[Stop, int]] = {}
        self._new: dict[int, dict[Stop, int]] = {}
        self._to_exit: dict[str, float] = {}

    def shared(self, stage: int) -> dict[Stop, int]:
        """The instances that have room for a function, with its delay on each."""
        if stage not in self._shared:
            self._shared[stage] = self._with_room(stage, self.workspace.instances(self.chain.functions[stage]))
        return self._shared[stage]

    def new(self, stage: int) -> dict[Stop, int]:
        """The devices that have room for a new instance of a function, with its delay on each."""
        if stage not in self._new:
            self._new[stage] = self._with_room(stage, self._devices)
        return self._new[stage]

    def to_exit(self, site: str) -> float:
        if site not in self._to_exit:
            self._to_exit[site] = min(self.paths.latency(site, each) for each in self.chain.exits)
        return self._to_exit[site]

    def travel(self, before: Stop | None, stop: Stop) -> float:
        """From the stop before, or from the source, into the stop's device."""
        if before and before.device is stop.device:
            return 0
        return self.paths.latency(before.site if before else self.chain.source, stop.site) + stop.device.latency

    def latency(self, stops: Sequence[Stop]) -> float:
        """The p99, but for the links' own queues."""
        total = self.to_exit(stops[-1].site if stops else self.chain.source)
        for stage, (before, stop) in enumerate(zip([None, *stops], stops, strict=False)):
            total += self.travel(before, stop) + self.workspace.delay(self.chain, stage, stop)
        return total

    def search(self, prefer: Preference, hardware: Collection[int] = ()) -> list[Stop] | None:
        """The first complete choice in order of preference. Only the `hardware` stages may deploy on hardware."""
        delays = [
            self.shared(stage) | {d: ns for d, ns in self.new(stage).items() if d.kind == "server" or stage in hardware}
            for stage in self.stages
        ]
        if not all(delays):
            return None
        quickest = [min(each.values()) for each in delays]
        dead_ends = 0

        def extend(stops: list[Stop], so_far: float) -> list[Stop] | None:
            nonlocal dead_ends
            stage = len(stops)
            if stage == len(delays):
                return stops
            rest = sum(quickest[stage + 1 :])
            ranked: list[tuple[Any, int, Stop, float]] = []
            for stop, delay in (delays[stage] | self._twins(stops, delays[stage])).items():
                arrival = so_far + self.travel(stops[-1] if stops else None, stop) + delay
                reach = arrival + rest + self.to_exit(stop.site)
                if reach <= self.bound and reach < math.inf:
                    key = prefer(Option(stop, stage, reach), stops)
                    ranked += [] if key is None else [(key, len(ranked), stop, arrival)]
            for _, _, stop, arrival in sorted(ranked):
                longer = [*stops, stop]
                if self.workspace.has_room(self.chain, longer) and (found := extend(longer, arrival)):
                    return found
                if dead_ends > _MOST_DEAD_ENDS:
                    break
            dead_ends += 1
            return None

        return extend([], 0)

    def route(self, stops: list[Stop]) -> Route:
        return Route(stops, links_through(self.chain, stops, self.paths))

    def learn(self, obstacle: Obstacle, stops: list[Stop]) -> bool:
        """Rule out what the ledger turned down. False if another try would be no different."""
        if obstacle.late and self.bound < math.inf:
            self.bound = min(self.bound - 1, self.latency(stops) - obstacle.late)
            return bool(stops)
        if obstacle.at is None or obstacle.at in self._banned:
            return False
        self._banned.add(obstacle.at)
        if isinstance(obstacle.at, str):
            self.paths = self.workspace.paths(self.chain, [each for each in self._banned if isinstance(each, str)])
            self._to_exit.clear()
        else:
            for delays in (*self._shared.values(), *self._new.values()):
                delays.pop(obstacle.at, None)
        return True

    @cached_property
    def _devices(self) -> list[Device]:
        return self.workspace.devices() + self.workspace.on_offer()

    def _twins(self, stops: list[Stop], delays: dict[Stop, int]) -> dict[Stop, int]:
        """For each unused device that the route has taken, the next of its type at its site."""
        taken = {
            stop.group: delays[stop]
            for stop in stops
            if isinstance(stop, Device) and stop in delays and not stop.in_use
        }
        offers = self.workspace.on_offer(stops) if taken else ()
        return {device: taken[device.group] for device in offers if device.group in taken}

    def _with_room(self, stage: int, stops: Sequence[Instance] | Sequence[Device]) -> dict[Stop, int]:
        chain, workspace, away = self.chain, self.workspace, self.paths.latencies(self.chain.source)
        return {
            stop: workspace.delay(chain, stage, stop)
            for stop in stops
            if away.get(stop.site, math.inf) <= self.bound
            and stop not in self._banned
            and workspace.has_room(chain, [stop], stage)
        }


class Baseline(Plugin):
    def __init__(self, *, remember_paths: bool = True) -> None:
        """Without `remember_paths`, every request runs its own shortest-path searches."""
        self._remember_paths = remember_paths

    def propose(self, attempt: Attempt) -> list[Stop] | None:
        raise NotImplementedError

    def admit(self, chain: Chain, workspace: Workspace) -> None:
        attempt = Attempt(chain, workspace, remember_paths=self._remember_paths)
        for tries in range(_RETRIES):
            if (stops := self.propose(attempt)) is None:
                if not tries:
                    self._give_up(attempt)
                return
            obstacle = workspace.accept(chain, attempt.route(stops))
            if obstacle is None or not attempt.learn(obstacle, stops):
                return

    def _give_up(self, attempt: Attempt) -> None:
        chain, workspace = attempt.chain, attempt.workspace
        if attempt.to_exit(chain.source) == math.inf:
            workspace.refuse(chain, "no path has room for the solver's route", "link_capacity")
            return
        unhurried = Attempt(chain, workspace)
        unhurried.bound = math.inf
        if attempt.bound < math.inf and self.propose(unhurried) is not None:
            workspace.refuse(chain, "every placement that the solver would choose breaks max_latency", "latency")
        else:
            workspace.refuse(chain, "no devices that the solver would choose have room for it", "device_capacity")
