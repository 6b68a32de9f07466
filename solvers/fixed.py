"""Places the fixed inventory: best fit on devices in use (HYPER V-B), and offline packing for the rest (V-A)."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass

import numpy as np

from nfweave.models import units
from nfweave.models.capacity.accounts import need_for_rate
from nfweave.models.capacity.inventory import UNLIMITED, Inventory
from nfweave.models.capacity.ledger import Hold, Ledger
from nfweave.models.compiled import Flags, Floats, Ints
from nfweave.models.devices import KINDS, FixedInstance
from nfweave.solvers.budget import Budget
from nfweave.solvers.packing import PackingProblem, pack


@dataclass(frozen=True)
class _Shelf:
    """Devices that packing cannot tell apart, wherever they stand."""

    price: float
    kind: int
    latency: int
    capacity: tuple[int, ...]


class FixedInventory:
    """Each fixed instance's size on each kind of device. Throughput is the last resource."""

    def __init__(self, inventory: Inventory) -> None:
        self.inventory = inventory
        self.instances = list(inventory.scenario.instances.values())
        shape = len(self.instances), len(KINDS)
        self.sizes: Ints = np.zeros((*shape, len(inventory.resources) + 1), np.int64)
        self.fees: Floats = np.zeros(shape)
        self.spare_ns: Ints = np.full(shape, -1)
        """What its latency bound leaves for the device; negative where it cannot run."""
        for item, instance in enumerate(self.instances):
            for kind in range(len(KINDS)):
                self._measure(item, instance, kind)

    def best_fit(self, ledger: Ledger, item: int, banned: Collection[int] = ()) -> Hold | None:
        """The place on a device in use that leaves least unused, software before hardware. Not yet held."""
        devices = ledger.accounts.devices[: ledger.device_count]
        groups = ledger.tables.groups[devices["group"]]
        free = np.column_stack([ledger.accounts.free[: len(devices)], groups["limit"] - devices["bits"]])
        sizes = self.sizes[item, groups["kind"]]
        fits = (devices["users"] > 0) & (sizes <= free).all(axis=1)
        fits &= groups["latency"] <= self.spare_ns[item, groups["kind"]]
        fits[list(banned)] = False
        if not fits.any():
            return None
        counted = (sizes > 0) & (free < UNLIMITED // 2)
        fitness = np.where(counted, sizes / np.maximum(free, 1), 1.0).prod(axis=1)
        device = np.lexsort((-fitness, groups["kind"] > 0, self.fees[item, groups["kind"]], ~fits))[0]
        return self._hold(item, int(device), int(groups["kind"][device]))

    def on(self, ledger: Ledger, item: int, device: int) -> Hold | None:
        """The place on this device, in use or not, if there is room. Not yet held."""
        row = ledger.accounts.devices[device]
        group = ledger.tables.groups[row["group"]]
        hold = self._hold(item, device, int(group["kind"]))
        fits = (hold.needs <= ledger.accounts.free[device]).all() and hold.bits + row["bits"] <= group["limit"]
        in_stock = row["users"] or ledger.accounts.stock["used"][row["group"]] < group["count"]
        return hold if fits and in_stock and group["latency"] <= self.spare_ns[item, group["kind"]] else None

    def place(self, ledger: Ledger, items: Iterable[int], budget: Budget) -> tuple[dict[int, Hold], float]:
        """Hold what fits. The figure is a lower bound on the cost of those that needed further devices."""
        holds: dict[int, Hold] = {}
        scale = np.maximum(self.sizes.max(axis=(0, 1), initial=0), 1)
        bulk = (self.sizes / scale).max(axis=(1, 2), initial=0)
        rest = sorted(items)
        if ledger.accounts.stock["used"].any():
            for item in sorted(rest, key=lambda item: -bulk[item]):
                if hold := self.best_fit(ledger, item):
                    holds[item] = hold
                    ledger.hold(hold)
            rest = [item for item in rest if item not in holds]
        shelves = self._shelves(ledger)
        if not rest or not shelves:
            return holds, 0.0
        packing = pack(self._problem(rest, shelves), budget, self.inventory.scenario.seed)
        stock = list(shelves.items())
        for index, members in sorted(packing.bins):
            shelf, counts = stock[index]
            group = next(iter(counts))
            counts[group] -= 1
            if not counts[group]:
                del counts[group]
            device = ledger.spare_device(group, set())
            for item in (rest[member] for member in members):
                holds[item] = self._hold(item, device, shelf.kind)
                ledger.hold(holds[item])
        return holds, packing.lower_bound

    def possible(self, item: int) -> Flags:
        """For each group, whether one of its devices could hold the item alone."""
        tables = self.inventory.tables
        capacity = np.column_stack([tables.capacity[tables.groups["type"]], tables.groups["limit"]])
        kinds = tables.groups["kind"]
        fits: Flags = (self.sizes[item, kinds] <= capacity).all(axis=1)
        fits &= tables.groups["latency"] <= self.spare_ns[item, kinds]
        return fits

    def why_unplaced(self, item: int) -> str:
        instance, groups = self.instances[item], self.inventory.tables.groups
        if self.possible(item).any():
            return "every device that could hold it is full; raise a device's count"
        runs = groups["latency"] <= self.spare_ns[item, groups["kind"]]
        if runs.any():
            group = groups[runs][0]
            size = self.sizes[item, group["kind"]]
            capacity = self.inventory.tables.capacity[group["type"]]
            name = self.inventory.types[group["type"]].name
            if size[-1] > group["limit"]:
                return f"its throughput is above the {units.RATE.show(group['limit'])} that '{name}' may carry"
            return f"no device is large enough: {self.inventory.shortage(size[:-1], capacity)} on '{name}'"
        if instance.function is None:
            return "no device is fast enough for its max_latency" if len(groups) else "the scenario has no devices"
        offers = [
            (self.inventory.tables.profiles[self.inventory.profile_index(instance.function, kind)], latency)
            for kind, latency in zip(groups["kind"], groups["latency"], strict=True)
        ]
        widest = max((profile["limit"] for profile, _ in offers), default=0)
        if not widest:
            return f"no listed kind of device runs '{instance.function}'"
        if widest < instance.throughput:
            return f"one instance of '{instance.function}' may carry at most {units.RATE.show(widest)}"
        least = min(each["latency"] + extra for each, extra in offers if each["limit"] >= max(instance.throughput, 1))
        return f"no device meets its max_latency; the least on offer is {units.TIME.show(least)}"

    def _measure(self, item: int, instance: FixedInstance, kind: int) -> None:
        tables = self.inventory.tables
        spare = UNLIMITED if instance.max_latency is None else instance.max_latency
        needs = self.inventory.amounts(instance.needs)
        if instance.function is not None:
            number = self.inventory.profile_index(instance.function, kind)
            profile = tables.profiles[number]
            if profile["limit"] < max(instance.throughput, 1):
                return
            spare -= profile["latency"]
            self.fees[item, kind] = profile["fee"]
            if instance.needs is None:
                for_rate = [need_for_rate(each, instance.throughput) for each in tables.needs_per_gbps[number]]
                needs = tables.needs[number] + for_rate
        self.sizes[item, kind] = *needs, instance.throughput
        self.spare_ns[item, kind] = spare

    def _hold(self, item: int, device: int, kind: int) -> Hold:
        size = self.sizes[item, kind]
        return Hold(device, size[:-1], int(size[-1]), float(self.fees[item, kind]))

    def _shelves(self, ledger: Ledger) -> dict[_Shelf, dict[int, int]]:
        """The devices not yet in use: how many of each sort each group has. Software and owned ones come first."""
        shelves: dict[_Shelf, dict[int, int]] = defaultdict(dict)
        for number, (group, used) in enumerate(zip(ledger.tables.groups, ledger.accounts.stock["used"], strict=True)):
            capacity = (*ledger.tables.capacity[group["type"]].tolist(), int(group["limit"]))
            owned = max(group["owned"] - used, 0)
            for price, count in ((group["price_owned"], owned), (group["price"], group["count"] - used - owned)):
                if count:
                    counts = shelves[_Shelf(float(price), int(group["kind"]), int(group["latency"]), capacity)]
                    counts[number] = counts.get(number, 0) + int(count)
        return dict(sorted(shelves.items(), key=lambda entry: (entry[0].kind, entry[0].price)))

    def _problem(self, items: list[int], shelves: dict[_Shelf, dict[int, int]]) -> PackingProblem:
        kinds = [shelf.kind for shelf in shelves]
        return PackingProblem(
            sizes=self.sizes[items][:, kinds],
            allowed=self.spare_ns[items][:, kinds] >= [shelf.latency for shelf in shelves],
            fees=self.fees[items][:, kinds],
            capacity=np.array([shelf.capacity for shelf in shelves], np.int64),
            cost=np.array([shelf.price for shelf in shelves]),
            count=np.array([min(sum(counts.values()), len(items)) for counts in shelves.values()], np.int64),
        )
