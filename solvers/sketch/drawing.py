"""A solution as a sketch, and the sketch's best plan booked on the solution's ledger."""

from collections import Counter
from collections.abc import Iterable, Sequence
from fractions import Fraction
from itertools import groupby

import numpy as np

from nfweave.models.capacity.accounts import ENCAPSULATION_BITS, NONE
from nfweave.models.capacity.ledger import NO_BOUND
from nfweave.models.chains import Chain
from nfweave.models.compiled import Ints
from nfweave.models.devices import KINDS
from nfweave.solvers.chaining.affinity import has_rules
from nfweave.solvers.chaining.legs import Choice
from nfweave.solvers.chaining.pricing import THRIFTY
from nfweave.solvers.sketch.annealing import begin
from nfweave.solvers.sketch.facts import Facts, Route
from nfweave.solvers.sketch.loads import equip, first_slot, wait_at
from nfweave.solvers.sketch.records import BEST, HOME, LEFT_OUT
from nfweave.solvers.solution import Solution

_SPARE_DEVICES = 8
_SPARE_SLOTS = 6


def can_draw(solution: Solution, chain: Chain) -> bool:
    """A sketch knows nothing of backups, placement rules, a split that is asked for, or a function met twice."""
    if (
        chain.min_availability
        or has_rules(chain)
        or chain.split > 1
        or len(set(chain.functions)) < len(chain.functions)
    ):
        return False
    if admitted := solution.admitted.get(chain.name):
        return all(_is_up(solution, booking.path) for booking in admitted.bookings)
    return solution.admission.empty.fewest_routes(chain) is not None


def routes_of(solution: Solution, chain: Chain) -> list[Route]:
    """Those that it has, or else the fewest equal ones that could carry it."""
    earlier = solution.earlier.routes.get(chain.name, []) if solution.earlier else []
    routes: list[tuple[Fraction, Ints | None]]
    if admitted := solution.admitted.get(chain.name):
        routes = [(leg.share, leg.primary.path) for leg in admitted.legs]
    else:
        count = solution.admission.empty.fewest_routes(chain) or 1
        routes = [(Fraction(1, count), None)] * count
    alike = [share for share, _ in routes] == [each.share for each in earlier]
    homely = alike and all(_is_up(solution, each.path) for each in earlier)
    return [Route(chain, *route, earlier[index].path if homely else None) for index, route in enumerate(routes)]


def _is_up(solution: Solution, path: Ints) -> bool:
    outages = solution.ledger.outages
    return not outages.down or outages.first_closed(path) == NONE


class Drawing:
    """Only `chains` are in the sketch. All else that the ledger holds is a load that stays."""

    def __init__(self, solution: Solution, chains: Sequence[Chain], caution: float) -> None:
        self._solution = solution
        self._ledger = ledger = solution.ledger
        self._chains = chains
        self._routes = [route for chain in chains for route in routes_of(solution, chain)]
        self._facts = Facts(solution, self._routes)
        queues, devices = ledger.accounts.queues, ledger.accounts.devices
        known = queues["users"] > 0
        for route in self._routes:
            known[route.home if route.home is not None else []] = True
        instances = np.flatnonzero(known & (queues["device"] != NONE))
        hosts = np.union1d(queues["device"][instances], np.flatnonzero(devices["users"]))
        self._devices: list[int] = hosts[devices["down"][hosts] == 0].tolist()
        """The ledger's number for each of the first devices."""
        self._groups: list[int] = devices["group"][self._devices].tolist()
        places = self._places(instances.tolist())
        slots = max((index + 1 for *_, index in places.values()), default=0) + _SPARE_SLOTS
        self.sketch = self._facts.blank(2 * len(self._devices) + _SPARE_DEVICES, slots, caution)
        self._slots = {
            queue: first_slot(self.sketch, device, function) + index
            for queue, (device, function, index) in places.items()
        }
        """By the ledger's number."""
        with ledger.trial():
            self._clear()
            self._copy_the_rest()
        self._copy_routes()
        self.cost_outside: float = solution.cost() - self.sketch.state["cost"][0]

    def adopt(self) -> bool:
        """Book the best plan if it is better. Returns whether the ledger took every route as it was drawn."""
        solution, before = self._solution, self._solution.score()
        with self._ledger.trial() as trial:
            self._clear()
            missed = [chain for chain, choices in self._choices() if not solution.adopt(chain, choices)]
            for chain in missed:
                solution.admit(chain, THRIFTY)
            if solution.score() < before:
                trial.keep()
        return not missed

    def _places(self, instances: Iterable[int]) -> dict[int, tuple[int, int, int]]:
        """For those that routes may use: the device, the function, and how many like it come before."""
        rows = {device: number for number, device in enumerate(self._devices)}
        filled: Counter[tuple[int, int]] = Counter()
        places = {}
        for queue in instances:
            device, profile = self._ledger.accounts.queues[["device", "profile"]][queue].item()
            if device in rows and profile // len(KINDS) in self._facts.functions:
                place = rows[device], self._facts.functions[profile // len(KINDS)]
                places[queue] = *place, filled[place]
                filled[place] += 1
        return places

    def _clear(self) -> None:
        for chain in self._chains:
            if admitted := self._solution.admitted.get(chain.name):
                self._solution.remove(admitted)

    def _copy_the_rest(self) -> None:
        """The ledger's loads, at a time when it holds none of the sketch's."""
        sketch, accounts = self.sketch, self._ledger.accounts
        for number, (device, group) in enumerate(zip(self._devices, self._groups, strict=True)):
            if accounts.devices["users"][device]:
                equip(sketch, number, group)
                sketch.free[number], row = accounts.free[device], sketch.devices[number]
                row["bits"], row["users"], row["kept"] = accounts.devices["bits"][device], 1, True
        # Devices that are down are not to be had.
        sketch.groups["count"] -= accounts.stock["used"] - sketch.stock
        for number in np.flatnonzero(accounts.queues["users"]).tolist():
            if number < self._ledger.arc_count or number in self._slots:
                self._copy_queue(number)

    def _copy_queue(self, number: int) -> None:
        ledger, sketch, theirs = self._ledger, self.sketch, self._ledger.accounts.queues[number]
        queue = sketch.queues[self._slots.get(number, number)]
        if number < ledger.arc_count:
            queue["tally"] = theirs["bits"] + theirs["packets"] * ENCAPSULATION_BITS
        else:
            row, index = divmod(self._slots[number] - ledger.arc_count, int(sketch.state["slots"][0]))
            sketch.tops.flat[row] = max(sketch.tops.flat[row], index + 1)
            queue["users"], queue["tally"], queue["wait"] = 1, theirs["flows"], theirs["wait"]
            queue["most"] = ledger.tables.profiles["max_flows"][theirs["profile"]]
            # If its service has no number, no route can run there, and any will do.
            queue["service"] = self._facts.services.get((theirs["service"], theirs["limit"]), 0)
        queue["work"] = work = float(theirs["work"])
        if len(sketch.limits) and (at_unit_pace := wait_at(sketch, queue["service"], work, work)):
            queue["heft"] = work * (theirs["wait"] / at_unit_pace) ** 2
        if theirs["allowance"] < NO_BOUND:
            queue["allowance"] = theirs["allowance"]

    def _copy_routes(self) -> None:
        sketch, count = self.sketch, len(self._devices)
        sketch.fleet[HOME, :count] = self._groups
        sketch.fleet[BEST, :count] = np.where(self._ledger.accounts.devices["users"][self._devices], self._groups, NONE)
        for number, route in enumerate(self._routes):
            for copy, path in ((BEST, route.path), (HOME, route.home)):
                if path is not None:
                    steps = [self._slots.get(queue, queue) for queue in path.tolist()]
                    sketch.paths[copy, number, : len(steps) + 1] = *steps, NONE
        begin(sketch)

    def _choices(self) -> list[tuple[Chain, list[Choice]]]:
        """For each chain that has all its routes in the best plan. What has stayed keeps its row in the ledger."""
        sketch = self.sketch
        stayed = sketch.fleet[BEST] == sketch.fleet[HOME]
        devices = {number: device for number, device in enumerate(self._devices) if stayed[number]}
        queues = {slot: queue for queue, slot in self._slots.items() if stayed[sketch.queues["device"][slot]]}
        choices = []
        for _, pairs in groupby(zip(self._routes, sketch.paths[BEST], strict=True), lambda pair: pair[0].chain.name):
            routes, rows = zip(*pairs, strict=True)
            if all(row[0] != LEFT_OUT for row in rows):
                paths = [self._path(routes[0].chain, row.tolist(), devices, queues) for row in rows]
                choices.append(
                    (routes[0].chain, [Choice(r.share, path) for r, path in zip(routes, paths, strict=True)])
                )
        return choices

    def _path(self, chain: Chain, row: list[int], devices: dict[int, int], queues: dict[int, int]) -> Ints:
        """In the ledger's numbers. `devices` and `queues` have those of the sketch's, and gain what is missing."""
        ledger, steps = self._ledger, row[: row.index(NONE)]
        for slot, function in zip((step for step in steps if step >= ledger.arc_count), chain.functions, strict=True):
            if slot not in queues:
                number = int(self.sketch.queues["device"][slot])
                group = int(self.sketch.fleet[BEST, number])
                if number not in devices:
                    devices[number] = ledger.spare_device(group, set(devices.values()))
                profile = ledger.inventory.profile_index(function, int(ledger.tables.groups["kind"][group]))
                queues[slot] = ledger.spare_instance(devices[number], profile, set(queues.values()))
        return np.array([queues.get(step, step) for step in steps], np.int64)
