"""An earlier plan in a new ledger's numbers, as far as the scenario still has what it used."""

from contextlib import suppress
from fractions import Fraction

import numpy as np

from nfweave.models.capacity.inventory import Inventory
from nfweave.models.capacity.ledger import Ledger
from nfweave.models.chains import Chain
from nfweave.models.compiled import Ints
from nfweave.models.devices import KINDS
from nfweave.models.plan import ChainPlan, Plan, Route, Walk
from nfweave.models.scenario import Scenario
from nfweave.models.walks import Hop, steps_of
from nfweave.solvers.chaining.legs import Choice, Remains, share_units


def move_cost_in(scenario: Scenario, default: float = 0.25) -> float:
    """The `default` is in cheapest devices."""
    cheapest = min(filter(None, (each.total_cost(scenario.horizon) for each in scenario.devices.values())), default=0)
    return default * cheapest if scenario.move_cost is None else scenario.move_cost


def arc_numbers(inventory: Inventory) -> dict[Hop, int]:
    return {
        Hop(link.name, *ends): 2 * number + way
        for number, link in enumerate(inventory.links)
        for way, ends in enumerate((link.between, link.between[::-1]))
    }


def shares_of(chain: Chain, routes: list[Route]) -> list[Fraction]:
    """Exact, or none if they make no sense."""
    units, equal = share_units(chain), len({route.share for route in routes}) == 1
    if not all(0 < route.share <= 1 for route in routes):
        return []
    # At another rate the shares are no longer whole units, so the first takes up the rounding.
    shares = [Fraction(1, len(routes)) if equal else Fraction(round(r.share * units), units) for r in routes]
    if shares and abs(rest := 1 - sum(shares, Fraction())) * units <= len(shares):
        shares[0] += rest
    if sum(shares) != 1 or min(shares) <= 0:
        return []
    return shares


class Earlier:
    def __init__(self, plan: Plan, ledger: Ledger) -> None:
        self._ledger = ledger
        inventory = ledger.inventory
        self.move_cost = move_cost_in(inventory.scenario)
        self._devices = self._number_devices(plan)
        self._instances: dict[str, int] = {}
        self.fixed: dict[str, int | None] = {}
        """Each fixed instance's device, if that still exists."""
        for instance in plan.instances:
            device = self._devices.get(instance.device)
            if instance.name in inventory.scenario.instances:
                self.fixed[instance.name] = device
            elif device is not None and instance.function in inventory.function_index:
                kind = int(ledger.tables.groups["kind"][ledger.accounts.devices["group"][device]])
                if inventory.profiles[profile := inventory.profile_index(instance.function, kind)]:
                    self._instances[instance.name] = ledger.spare_instance(device, profile, None)
        sites = {device.name: device.site for device in plan.devices}
        self._site_of = {instance.name: sites.get(instance.device, "") for instance in plan.instances}
        self._functions = {instance.name: instance.function for instance in plan.instances}
        self._arcs = arc_numbers(inventory)
        self.remains: dict[str, list[Remains]] = {
            entry.name: self._remains(inventory.scenario.chains[entry.name], entry)
            for entry in plan.chains
            if entry.accepted and entry.name in inventory.scenario.chains
        }
        """By chain; empty where its shares make no sense."""
        self.routes = {name: _whole(routes) for name, routes in self.remains.items()}
        """By chain; empty where any of its routes is gone."""
        self.taken = {*sites, *(name for each in plan.instances for name in (each.name, each.device))}
        """Names that nothing new may get, even if what bore them is gone."""
        self.device_names = {number: name for name, number in self._devices.items()}
        self.instance_names = {number: name for name, number in self._instances.items()}

    def _number_devices(self, plan: Plan) -> dict[str, int]:
        inventory = self._ledger.inventory
        groups = {
            (inventory.types[row["type"]].name, KINDS[row["kind"]], inventory.sites[row["site"]]): number
            for number, row in enumerate(self._ledger.tables.groups)
        }
        found = ((each.name, groups.get((each.type, each.kind, each.site))) for each in plan.devices)
        return {name: self._ledger.spare_device(group, None) for name, group in found if group is not None}

    def _remains(self, chain: Chain, entry: ChainPlan) -> list[Remains]:
        return [
            Remains(
                share,
                self._path(chain, route),
                self._path(chain, route.backup) if route.backup and chain.min_availability else None,
                bool(route.backup and route.backup.shared),
            )
            for share, route in zip(shares_of(chain, entry.routes), entry.routes, strict=False)
        ]

    def _path(self, chain: Chain, walk: Walk) -> Ints | None:
        with suppress(LookupError):
            steps = steps_of(walk, self._site_of)
            functions = tuple(self._functions[step] for step in steps if not isinstance(step, Hop))
            if (walk.sites[0], functions) == (chain.source, chain.functions) and walk.sites[-1] in chain.exits:
                queues = [self._arcs[step] if isinstance(step, Hop) else self._instances[step] for step in steps]
                return np.array(queues, np.int64)
        return None


def _whole(routes: list[Remains]) -> list[Choice]:
    choices = [Choice(each.share, each.path, each.backup, each.shared) for each in routes if each.path is not None]
    return choices if len(choices) == len(routes) else []
