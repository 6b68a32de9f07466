"""The capacity ledger: everything that is reserved, in integers, so that it returns exactly to zero.

A booking never breaks an earlier one's latency bound. Each booking shares its slack out as an allowance
for each of its queues, and each queue records the tightest. A newcomer that stays within those needs no
look at other bookings. One that does not is still taken if each booking that it crowds can share out its
slack afresh.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from fractions import Fraction
from functools import partial
from typing import NamedTuple

import numpy as np

from nfweave.models.capacity import accounts as books
from nfweave.models.capacity.accounts import DEVICE, ENTRY, LOAD_FIELDS, NONE, QUEUE, STOCK, Accounts, Flow, Shape
from nfweave.models.capacity.failures import Elements, Failures
from nfweave.models.capacity.inventory import UNLIMITED, Inventory, Tables
from nfweave.models.capacity.outages import Outages
from nfweave.models.capacity.pools import Pool
from nfweave.models.capacity.ports import Ports, Prefix
from nfweave.models.capacity.queueing import THETAS, UNSTABLE, Burden
from nfweave.models.compiled import Ints, Records, grown
from nfweave.models.traffic import Traffic

NO_BOUND = UNSTABLE - 1


class Latency(NamedTuple):
    """A planned p99 in ns, by cause."""

    propagation: int
    processing: int
    transmission: int
    queueing: int


@dataclass(eq=False, slots=True)
class Booking:
    """One route's reservation."""

    path: Ints
    flow: Flow
    burden: Burden
    bound: int
    entries: Records
    queues: list[int]
    """Those of its entries, each once."""
    propagation: int
    processing: int
    causes: Elements | None
    """For a backup that pools its throughput: the failures that call on it."""
    allowances: dict[int, int] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Hold:
    """A fixed instance's share of a device."""

    device: int
    needs: Ints
    bits: int
    fee: float


class ConflictError(Exception):
    """A booking does not fit: `queue` is full, or the booking would be `late` by so many ns."""

    def __init__(self, queue: int = NONE, late: int = 0) -> None:
        self.queue = queue
        self.late = late


class Trial:
    kept = False

    def keep(self) -> None:
        self.kept = True


class Ledger:
    def __init__(self, inventory: Inventory) -> None:
        self.inventory = inventory
        self.ports = Ports()
        self.arc_count = self.queue_count = len(self.tables.arcs)
        self.device_count = 0
        self.accounts = self._opening_accounts()
        self.users: list[dict[Booking, None]] = [{} for _ in range(self.arc_count)]
        """For each queue, its bookings in the order that they came."""
        self._fees = Fraction(0)
        """Of fixed instances. Exact, so that it returns to zero."""
        self.failures = Failures(inventory)
        self.outages = Outages(self)
        self.pools: dict[int, Pool] = {}
        """By queue, and by -1 - device."""
        self._load = np.zeros(LOAD_FIELDS + len(THETAS), np.int64)
        self._undo: list[Callable[[], None]] | None = None

    @property
    def tables(self) -> Tables:
        return self.inventory.tables

    def book(
        self,
        path: Ints,
        flow: Flow,
        burden: Burden,
        bound: int,
        shape: Shape,
        causes: Elements | None,
        protected: Booking | None,
        *,
        checked: bool = True,
    ) -> Booking:
        """For a backup, `protected` is its route. Unless `checked`, it is booked even if it does not fit."""
        if checked and self.outages.down and (closed := self.outages.first_closed(path)) != NONE:
            raise ConflictError(closed)
        booking = self._laid_out(path, flow, burden, bound, shape, causes)
        if protected:
            books.reuse_links(booking.entries, protected.entries.copy())
        with self.trial() as trial:
            self._post(booking, 1)
            if checked and (full := books.first_overdrawn(self.tables, self.accounts, path)) != NONE:
                raise ConflictError(full)
            if checked and (late := sum(self.latency(booking)) - bound) > 0:
                raise ConflictError(late=late)
            waits, allowed = self.accounts.queues["wait"], self.accounts.queues["allowance"]
            for queue in booking.queues:
                if waits[queue] > allowed[queue] and not self._make_room(queue) and checked:
                    raise ConflictError(queue)
            self._share_slack(booking)
            trial.keep()
        return booking

    def stand_by(
        self, path: Ints, flow: Flow, burden: Burden, shape: Shape, credit: Counter[tuple[int, str]]
    ) -> Booking:
        """Reserve, unchecked, what a route takes beyond the `credit` of others that never run with it."""
        booking = self._laid_out(path, flow, burden, NO_BOUND, shape, None)
        for index, (place, key), amount in self._amounts(booking):
            credit[place, key] -= (covered := min(amount, credit[place, key]))
            booking.entries[key][index] -= covered
        self._post(booking, 1)
        return booking

    def loads_of(self, bookings: Iterable[Booking]) -> Counter[tuple[int, str]]:
        loads: Counter[tuple[int, str]] = Counter()
        for _, key, amount in (each for booking in bookings for each in self._amounts(booking)):
            loads[key] += amount
        return loads

    def release(self, booking: Booking) -> None:
        self._allow(booking, {})
        self._post(booking, -1)

    def hold(self, hold: Hold, sign: int = 1) -> None:
        """Place a fixed instance where the caller has found room, or remove it (sign -1)."""
        self.accounts.free[hold.device] -= sign * hold.needs
        self.accounts.devices["bits"][hold.device] += sign * hold.bits
        books.use_device(self.accounts, hold.device, sign)
        self._fees += sign * Fraction(hold.fee)
        self.on_undo(partial(self.hold, hold, -sign))

    def keep_running(self, instance: int, sign: int = 1) -> None:
        """Keep an instance, and what it takes of its device, whoever uses it; or let it go (sign -1)."""
        entries = np.zeros(1, ENTRY)
        entries["queue"] = instance
        books.post_entries(self.tables, self.accounts, entries, self.inventory.burden(Traffic()), self._load[:0], sign)
        self.on_undo(partial(self.keep_running, instance, -sign))

    def reserve_ports(self, public: Prefix, ports: int) -> None:
        self.ports.post(public, ports)
        self.on_undo(partial(self.reserve_ports, public, -ports))

    @contextmanager
    def trial(self) -> Iterator[Trial]:
        """Changes made inside are undone unless the trial is kept. Trials nest."""
        outer, trial = self._undo, Trial()
        steps = self._undo = []
        try:
            yield trial
        finally:
            self._undo = None
            if not trial.kept:
                for step in reversed(steps):
                    step()
            elif outer is not None:
                outer += steps
            self._undo = outer

    def on_undo(self, step: Callable[[], None]) -> None:
        if self._undo is not None:
            self._undo.append(step)

    def latency(self, booking: Booking) -> Latency:
        """In the slower direction, with everything that is reserved now."""
        return Latency(
            booking.propagation, booking.processing, *books.slowest_way(self.accounts.queues, booking.entries)
        )

    def footprint(self, source: str, path: Ints) -> Elements:
        """Everything whose failure cuts the path."""
        devices = self.accounts.queues["device"][path]
        return self.failures.of(self.inventory.site_index[source], path[devices == NONE], devices[devices != NONE])

    def pool_keys(self, booking: Booking) -> list[int]:
        """The pools that a shared backup draws on. A device with no limit on its throughput needs none."""
        devices = self.accounts.queues["device"][booking.entries["queue"][booking.entries["visit"] > 0]]
        limited = devices[self.tables.groups["limit"][self.accounts.devices["group"][devices]] < UNLIMITED]
        return [*booking.queues, *dict.fromkeys((-1 - limited).tolist())]

    def cost(self) -> float:
        return books.cost_of(self.tables, self.accounts) + float(self._fees)

    @property
    def empty(self) -> bool:
        """Nothing at all is reserved."""
        queues, curves, devices, free, stock = self.accounts
        devices = devices[: self.device_count]
        figures = [
            *(queues[key] for key in ("work", "bits", "packets", "flows", "users", "wait")),
            *(devices[key] for key in ("users", "bits")),
            queues["allowance"][: self.queue_count] - NO_BOUND,
            free[: len(devices)] - self.tables.capacity[self.tables.groups["type"][devices["group"]]],
            stock["used"] - stock["idle"],
            curves,
        ]
        return self.ports.empty and not (self._fees or self.pools or any(self.users) or any(map(np.any, figures)))

    def devices_in(self, group: int) -> Iterator[int]:
        return _linked(int(self.accounts.stock["first_device"][group]), self.accounts.devices["next"])

    def device_name(self, device: int) -> str:
        """By its place among all of its type at its site, in use or not."""
        group = int(self.accounts.devices["group"][device])
        row, ordinal = self.tables.groups[group], sum(each <= device for each in self.devices_in(group))
        return f"{self.inventory.types[row['type']].name}-{self.inventory.sites[row['site']]}-{ordinal}"

    def queue_name(self, queue: int) -> str:
        """For people. Instances of one function on one device have the same."""
        inventory, row = self.inventory, self.accounts.queues[queue]
        if queue < self.arc_count:
            return f"link {inventory.links[queue // 2].name} towards {inventory.sites[self.tables.arcs['head'][queue]]}"
        return f"{inventory.describe_profile(int(row['profile']))[0]} on {self.device_name(int(row['device']))}"

    def instances_on(self, device: int) -> Iterator[int]:
        return _linked(int(self.accounts.devices["first_instance"][device]), self.accounts.queues["next"])

    def spare_device(self, group: int, taken: set[int] | None) -> int:
        """The first device of `group` that is not in use, down, or one of `taken`. With None, a new one."""
        users, down = self.accounts.devices["users"], self.accounts.devices["down"]
        for device in () if taken is None else sorted(self.devices_in(group)):
            if not (users[device] or down[device]) and device not in (taken or ()):
                return device
        device, accounts = self.device_count, self.accounts
        self.device_count += 1
        self.failures.add_device(group)
        accounts = self.accounts = accounts._replace(
            devices=grown(accounts.devices, device + 1), free=grown(accounts.free, device + 1)
        )
        closed = self.outages.closed.groups[group]
        accounts.devices[device] = group, 0, 0, NONE, accounts.stock["first_device"][group], closed
        accounts.free[device] = self.tables.capacity[self.tables.groups["type"][group]]
        accounts.stock["first_device"][group] = device
        return device

    def spare_instance(self, device: int, profile: int, taken: set[int] | None) -> int:
        """An instance of `profile` on `device` that is not in use, and not one of `taken`. With None, a new one."""
        users, profiles = self.accounts.queues["users"], self.accounts.queues["profile"]
        for queue in () if taken is None else self.instances_on(device):
            if not users[queue] and profiles[queue] == profile and queue not in (taken or ()):
                return queue
        queue, accounts = self.queue_count, self.accounts
        self.queue_count += 1
        self.users.append({})
        accounts = self.accounts = accounts._replace(
            queues=grown(accounts.queues, queue + 1), curves=grown(accounts.curves, queue + 1)
        )
        service, _, limit, *_ = self.tables.profiles[profile].item()
        following = accounts.devices["first_instance"][device]
        accounts.queues[queue] = service, limit, 0, 0, 0, 0, 0, 0, NO_BOUND, device, profile, following
        accounts.devices["first_instance"][device] = queue
        return queue

    def _opening_accounts(self) -> Accounts:
        queues = np.zeros(self.arc_count, QUEUE)
        queues["service"] = np.repeat(self.inventory.link_services, 2)
        queues["limit"] = np.repeat(self.inventory.link_limits, 2)
        queues["allowance"] = NO_BOUND
        queues["device"] = NONE
        stock = np.zeros(len(self.tables.groups), STOCK)
        stock["first_device"] = NONE
        curves = np.zeros((self.arc_count, len(THETAS)), np.int64)
        return Accounts(queues, curves, np.zeros(0, DEVICE), np.zeros_like(self.tables.capacity[:0]), stock)

    def _laid_out(
        self, path: Ints, flow: Flow, burden: Burden, bound: int, shape: Shape, causes: Elements | None
    ) -> Booking:
        entries = np.empty(2 * len(path), ENTRY)
        count, *fixed = books.lay_out(self.tables, self.accounts, path, flow, burden, shape, entries)
        queues = list(dict.fromkeys(entries["queue"][:count].tolist()))
        return Booking(path, flow, burden, bound, entries[:count], queues, fixed[0], fixed[1], causes)

    def _amounts(self, booking: Booking) -> Iterator[tuple[int, tuple[int, str], int]]:
        """Each entry's figures, by queue, or by device for a visit."""
        for index, queue in enumerate(booking.entries["queue"].tolist()):
            for key in ("rate", "packets", "flows", "visit"):
                place = int(self.accounts.queues["device"][queue]) if key == "visit" else queue
                yield index, (place, key), int(booking.entries[key][index])

    def _post(self, booking: Booking, sign: int) -> None:
        scratch = self._load[:0] if booking.causes else self._load
        books.post_entries(self.tables, self.accounts, booking.entries, booking.burden, scratch, sign)
        if booking.causes:
            self._pool(booking, booking.causes, sign)
        for queue in booking.queues:
            if sign > 0:
                self.users[queue][booking] = None
            else:
                del self.users[queue][booking]
        self.on_undo(partial(self._post, booking, -sign))

    def _pool(self, booking: Booking, causes: Elements, sign: int) -> None:
        accounts, entries = self.accounts, booking.entries
        loads = np.empty((len(entries), len(self._load)), np.int64)
        books.write_loads(booking.burden, entries, loads)
        totals: dict[int, Ints] = {}
        for (queue, visit), load in zip(entries[["queue", "visit"]].tolist(), loads, strict=True):
            totals[queue] = totals.get(queue, 0) + load
            if visit:
                key = -1 - int(accounts.queues["device"][queue])
                totals[key] = totals.get(key, 0) + np.array([visit])
        for key, load in totals.items():
            if key not in self.pools:
                self.pools[key] = Pool(len(load))
            change = self.pools[key].post(causes, load, sign)
            if key >= 0:
                books.add_load(accounts.queues, accounts.curves, key, change, 1)
            else:
                accounts.devices["bits"][-1 - key] += change[0]
            if not self.pools[key].members:
                del self.pools[key]

    def _make_room(self, queue: int) -> bool:
        wait = self.accounts.queues["wait"][queue]
        for other in [each for each in self.users[queue] if each.allowances.get(queue, wait) < wait]:
            if sum(self.latency(other)) > other.bound:
                return False
            self._share_slack(other)
        return True

    def _share_slack(self, booking: Booking) -> None:
        if booking.bound == NO_BOUND:
            return
        shares = np.empty(len(booking.entries), np.int64)
        room = booking.bound - booking.propagation - booking.processing
        books.share_slack(self.tables.arcs, self.accounts.queues, booking.entries, room, shares)
        # A queue that is passed twice keeps the smaller of its shares.
        pairs = zip(booking.entries["queue"].tolist(), shares.tolist(), strict=True)
        self._allow(booking, dict(pairs if len(shares) == len(booking.queues) else sorted(pairs, reverse=True)))

    def _allow(self, booking: Booking, allowances: dict[int, int]) -> None:
        before, booking.allowances = booking.allowances, allowances
        tightest = self.accounts.queues["allowance"]
        for queue in allowances or before:
            new = allowances.get(queue, NO_BOUND)
            if new <= tightest[queue]:
                tightest[queue] = new
            elif before.get(queue, math.inf) == tightest[queue]:
                tightest[queue] = min(each.allowances.get(queue, NO_BOUND) for each in self.users[queue])
        self.on_undo(partial(self._allow, booking, before))


def _linked(first: int, following: Ints) -> Iterator[int]:
    while first != NONE:
        yield first
        first = int(following[first])
