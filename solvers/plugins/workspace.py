"""A solution as a plug-in sees it: in names, and changed only in ways that keep every SLA."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from fractions import Fraction
from functools import lru_cache, partial

import numpy as np

from nfweave.models import units
from nfweave.models.capacity.inventory import RESOURCE_UNIT
from nfweave.models.capacity.ledger import NO_BOUND, Trial
from nfweave.models.chains import MAX_ROUTES, Chain
from nfweave.models.compiled import clock
from nfweave.models.devices import KINDS, Kind
from nfweave.models.plan import Binding
from nfweave.models.progress import Progress, silent
from nfweave.solvers.budget import Budget
from nfweave.solvers.chaining.legs import Choice
from nfweave.solvers.chaining.router import flow_of
from nfweave.solvers.plugins.obstacles import obstacle_to
from nfweave.solvers.plugins.paths import Paths, hop_graph
from nfweave.solvers.plugins.room import Room
from nfweave.solvers.plugins.routes import Obstacle, Route, Translator
from nfweave.solvers.plugins.views import Device, Instance, Stop, Views
from nfweave.solvers.solution import Solution

Admit = Callable[[Chain, "Workspace"], None]


class Workspace:
    """Times are in ns and rates in bit/s. It keeps no reservations itself, so others may change the solution too."""

    def __init__(self, solution: Solution, budget: Budget, progress: Progress = silent) -> None:
        ledger = self._ledger = solution.ledger
        self.scenario = ledger.inventory.scenario
        self.seed: int = self.scenario.seed
        self.time_limit: float = budget.left
        """Seconds."""
        self.obstacles: dict[str, Obstacle] = {}
        """By chain: what stopped it last."""
        self._solution = solution
        self._budget = budget
        self._progress = progress
        self._started = clock()
        self._views = Views(ledger)
        self._translator = Translator(self._views)
        self._paths = lru_cache(32)(partial(Paths, hop_graph(ledger.inventory)))
        self._items = {name: item for item, name in enumerate(self.scenario.instances)}
        self._opened: dict[int, None] = {}
        self._barred: set[int] = set()
        self._room: Room | None = None

    # What there is

    def devices(self) -> list[Device]:
        """Those in use, oldest first. Nothing that has failed or is drained is ever shown."""
        used = dict.fromkeys(np.flatnonzero(self._ledger.accounts.devices["users"]).tolist())
        self._opened = {row: None for row in self._opened if row in used} | used
        down = self._ledger.accounts.devices["down"]
        return [self._views.device(row) for row in self._opened if not down[row]]

    def on_offer(self, besides: Iterable[Stop] = ()) -> list[Device]:
        """One unused device of each type at each site, while stock lasts. Those of `besides` count as taken."""
        ledger = self._ledger
        planned = {stop.device for stop in besides if not stop.device.in_use}
        left = ledger.tables.groups["count"] - ledger.accounts.stock["used"]
        for group, count in Counter(device.group for device in planned).items():
            left[group] -= count
        taken = {device.row for device in planned}
        return [self._views.device(ledger.spare_device(group, taken)) for group in np.flatnonzero(left > 0).tolist()]

    def instances(self, function: str) -> list[Instance]:
        """Those in use. A part of a chain that asks to be split is not shown the instances of its other parts."""
        ledger = self._ledger
        rows = ledger.accounts.queues[ledger.arc_count : ledger.queue_count]
        runs = rows["profile"] // len(KINDS) == ledger.inventory.function_index[function]
        runs &= ledger.accounts.devices["down"][rows["device"]] == 0
        queues = (np.flatnonzero(runs & (rows["users"] > 0)) + ledger.arc_count).tolist()
        return [self._views.instance(queue) for queue in queues if queue not in self._barred]

    def paths(self, chain: Chain | None = None, avoiding: Iterable[str] = (), *, afresh: bool = False) -> Paths:
        """Over the links that have room for `chain`. Searches are remembered, unless they are asked for `afresh`."""
        blocked = {self._translator.arc(link) + way for link in avoiding for way in (0, 1)}
        blocked.update(np.flatnonzero(self._ledger.outages.closed.arcs).tolist())
        if chain:
            arcs = self._ledger.accounts.queues[: self._ledger.arc_count]
            room = arcs["limit"] - arcs["bits"]
            blocked.update(np.flatnonzero(room < chain.rate).tolist())
            blocked.update((np.flatnonzero(room < chain.rate_back) ^ 1).tolist())
        return (self._paths.__wrapped__ if afresh else self._paths)(frozenset(blocked))

    @property
    def cost(self) -> float:
        return self._ledger.cost()

    def out_of_time(self) -> bool:
        """By the clock. Once this is true, the plan says that another run may differ."""
        self._budget.clock_hit |= clock() - self._started > self.time_limit
        return self._budget.clock_hit

    # Chains

    def max_latency(self, chain: Chain) -> float:
        """The chain's bound, or a tighter one if an earlier plan missed it in simulation."""
        bound = self._solution.admission.empty.bound(chain)
        return math.inf if bound == NO_BOUND else bound

    def has_room(self, chain: Chain, stops: Sequence[Stop], first: int = 0) -> bool:
        """Whether the stops can run the chain's functions from number `first` on. Links and latency are left out."""
        return self._room_for(chain).holds(stops, first)

    def delay(self, chain: Chain, stage: int, stop: Stop) -> int:
        """What function number `stage` would add to the chain's p99 at a stop, apart from the device's latency."""
        return self._room_for(chain).delay(stage, stop)

    def check(self, chain: Chain, *routes: Route) -> Obstacle | None:
        """What `accept` would say. Nothing is reserved."""
        with self._solution.ledger.trial():
            return self.accept(chain, *routes)

    def accept(self, chain: Chain, *routes: Route) -> Obstacle | None:
        """Reserve the routes and return None; or, if they do not fit or break an SLA, return the obstacle."""
        if self.is_accepted(chain):
            raise ValueError(f"chain '{chain.name}' is accepted already; remove it first")
        if choices := self._translator.choices(chain, routes, self.paths(chain)):
            return self._adopt(chain, choices)
        return self.refuse(chain, "no links with room join the stops of the solver's route", "link_capacity")

    def refuse(self, chain: Chain, cause: str, binding: Binding | None = None) -> Obstacle:
        """Give the reason that the plan shows if the chain stays refused."""
        if not (isinstance(cause, str) and cause):
            raise ValueError("a refusal needs a cause in words")
        self.obstacles[chain.name] = Obstacle(binding, cause)
        return self.obstacles[chain.name]

    def is_accepted(self, chain: Chain) -> bool:
        return chain.name in self._solution.admitted

    def remove(self, chain: Chain) -> None:
        if not self.is_accepted(chain):
            raise ValueError(f"chain '{chain.name}' is not accepted, so it cannot be removed")
        self._solution.remove(self._solution.admitted[chain.name])

    def trial(self) -> AbstractContextManager[Trial]:
        """Changes made inside are undone, unless `keep()` is called on the trial. Trials nest."""
        return self._ledger.trial()

    def offer(self, chain: Chain, admit: Admit) -> bool:
        """Let `admit` route the chain: whole, or in equal parts if it asks to be split or fits no single route."""
        self._progress("Placing chains", len(self._solution.admitted) / max(len(self.scenario.chains), 1))
        self._solution.refused.setdefault(chain.name, chain)
        self.obstacles.pop(chain.name, None)
        if chain.split == 1:
            self._call(admit, chain)
        if not self.is_accepted(chain) and (fewest := self._solution.admission.empty.fewest_routes(chain)):
            # The fewest routes leave no room for queueing, so thinner ones are tried too.
            for times in (1, 2, 4) if fewest > 1 else (1,):
                count = times * max(fewest, chain.split)
                if 1 < count <= MAX_ROUTES and self._offer_parts(chain, count, admit):
                    break
        return self.is_accepted(chain)

    # Fixed instances

    def needs(self, name: str, kind: Kind) -> dict[str, float]:
        """What a fixed instance takes from a device of this kind."""
        sizes = self._solution.fixed.sizes[self._item(name), KINDS.index(kind), :-1].tolist()
        return {key: size / RESOURCE_UNIT for key, size in zip(self._ledger.inventory.resources, sizes, strict=True)}

    def hosts(self, name: str) -> list[Device]:
        """The devices that could take a fixed instance now: those in use, oldest first, then those on offer."""
        devices = self.devices() + self.on_offer()
        return [device for device, fits in zip(devices, self._fits(self._item(name), devices), strict=True) if fits]

    def place(self, name: str, device: Device | str) -> bool:
        """Place a fixed instance, if the device can take it."""
        item, host, holds = self._item(name), self._views.stop(device), self._solution.holds
        if item in holds or not isinstance(host, Device):
            raise ValueError(f"'{name}' is placed already" if item in holds else f"'{host.name}' is not a device")
        return not host.down and self._solution.hold_fixed(item, host.row)

    def pack(self, names: Iterable[str] | None = None) -> None:
        """Let the built-in packer place these fixed instances. Default: all that have no place yet."""
        items = self._items.values() if names is None else map(self._item, names)
        if waiting := {item for item in items if item not in self._solution.holds}:
            self._progress("Packing instances", None)
            self._solution.place_fixed(waiting, self._budget.part(0.5 if self.scenario.chains else 1.0))

    def _item(self, name: str) -> int:
        if name not in self._items:
            raise ValueError(f"the scenario has no fixed instance {name!r}")
        return self._items[name]

    def _fits(self, item: int, devices: list[Device]) -> list[bool]:
        accounts, fixed, rows = self._ledger.accounts, self._solution.fixed, [device.row for device in devices]
        hosts = accounts.devices[rows]
        groups = self._ledger.tables.groups[hosts["group"]]
        free = np.column_stack([accounts.free[rows], groups["limit"] - hosts["bits"]])
        fits = (fixed.sizes[item, groups["kind"]] <= free).all(axis=1)
        fits &= groups["latency"] <= fixed.spare_ns[item, groups["kind"]]
        fits &= (hosts["users"] > 0) | (accounts.stock["used"][hosts["group"]] < groups["count"])
        return list(fits)

    def _room_for(self, chain: Chain) -> Room:
        if self._room is None or self._room.chain is not chain:
            self._room = Room(self._ledger, chain, self._solution.admission.empty.forms(chain).shape.floors)
        return self._room

    def _adopt(self, chain: Chain, choices: list[Choice]) -> Obstacle | None:
        stops = {choice.path[choice.path >= self._ledger.arc_count].tobytes() for choice in choices}
        if (len(stops) if chain.functions else len(choices)) < chain.split:
            return self.refuse(chain, f"it asks for {chain.split} different routes, and the solver gave it fewer")
        self._solution.refused.setdefault(chain.name, chain)
        if self._solution.adopt(chain, choices):
            self.obstacles.pop(chain.name, None)
            return None
        self.obstacles[chain.name] = obstacle_to(chain, choices, self._solution, self._views)
        return self.obstacles[chain.name]

    def _call(self, admit: Admit, chain: Chain) -> None:
        call: Callable[[Chain, Workspace], object] = admit
        if isinstance(call(chain, self), Route):
            raise ValueError("admit returned a route; pass it to workspace.accept instead")

    def _offer_parts(self, chain: Chain, count: int, admit: Admit) -> bool:
        """Each part is routed beside the earlier ones on trial, and then all their routes are accepted as one."""
        share, bound = Fraction(1, count), self.max_latency(chain)
        flow = flow_of(chain, share)
        terms = {"rate": flow.rate, "reverse_rate": flow.rate_back, "flows": flow.flows, "split": 1}
        terms |= {"max_latency": int(bound)} if bound <= units.TIME.most else {}
        parts = [chain.model_copy(update={"name": f"{chain.name} (part {n + 1})", **terms}) for n in range(count)]
        choices: list[Choice] = []
        with self._solution.ledger.trial():
            try:
                for number, part in enumerate(parts, 1):
                    self._call(admit, part)
                    if not self.is_accepted(part):
                        if obstacle := self.obstacles.pop(part.name, None):
                            self.obstacles[chain.name] = obstacle
                        return False
                    for leg in self._solution.admitted[part.name].legs:
                        choices.append(leg.choice._replace(share=share * leg.share))
                        self._barred.update(leg.primary.path.tolist())
                    if number >= chain.split:
                        self._barred.clear()
            finally:
                self._barred.clear()
        return self._adopt(chain, choices) is None
