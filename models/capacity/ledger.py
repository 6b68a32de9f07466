"""The capacity ledger: everything that is reserved, in integers, so that it returns exactly to zero.

A booking never breaks an earlier one's latency bound. Each booking shares its slack out as an allowance
for each of its queues, and each queue records the tightest. A newcomer that stays within those needs no
look at other bookings. One that does not is still taken if each booking that it crowds can share out its
slack afresh.
"""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np

from nfweave.models.capacity import accounts as books
from nfweave.models.capacity.accounts import DEVICE, NONE, QUEUE, STOCK, Accounts, Flow
from nfweave.models.capacity.inventory import Inventory
from nfweave.models.capacity.ports import Ports, Prefix
from nfweave.models.capacity.queueing import THETAS, UNSTABLE, Burden
from nfweave.models.compiled import Ints, grown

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
    ways: list[list[int]] = field(default_factory=list)
    """The queues that each direction with traffic passes."""
    own: list[int] = field(default_factory=list)
    """Its own service time at each step."""
    propagation: int = 0
    processing: int = 0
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
        self.tables = inventory.tables
        self.ports = Ports()
        self.arc_count = self.queue_count = len(self.tables.arcs)
        self.device_count = 0
        self.accounts = self._opening_accounts()
        self.users: list[dict[Booking, None]] = [{} for _ in range(self.arc_count)]
        """For each queue, its bookings in the order that they came."""
        self.holds: dict[Hold, None] = {}
        self._undo: list[Callable[[], None]] | None = None

    def book(self, path: Ints, flow: Flow, burden: Burden, bound: int = NO_BOUND) -> Booking:
        booking = self._describe(path, flow, burden, bound)
        with self.trial() as trial:
            self._post(booking, 1)
            if (full := books.first_overdrawn(self.tables, self.accounts, path)) != NONE:
                raise ConflictError(full)
            if (late := sum(self.latency(booking)) - bound) > 0:
                raise ConflictError(late=late)
            waits, allowed = self.accounts.queues["wait"], self.accounts.queues["allowance"]
            for queue in {queue: None for way in booking.ways for queue in way if waits[queue] > allowed[queue]}:
                self._make_room(queue)
            self._share_slack(booking)
            trial.keep()
        return booking

    def release(self, booking: Booking) -> None:
        self._allow(booking, {})
        self._post(booking, -1)

    def hold(self, hold: Hold, sign: int = 1) -> None:
        """Place a fixed instance where the caller has found room, or remove it (sign -1)."""
        self.accounts.free[hold.device] -= sign * hold.needs
        self.accounts.devices["bits"][hold.device] += sign * hold.bits
        books.use_device(self.accounts, hold.device, sign)
        if sign > 0:
            self.holds[hold] = None
        else:
            del self.holds[hold]
        self.on_undo(partial(self.hold, hold, -sign))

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
        waits = self.accounts.queues["wait"]
        queueing = max(sum(waits[way].tolist()) for way in booking.ways)
        return Latency(booking.propagation, booking.processing, sum(booking.own), queueing)

    def cost(self) -> float:
        groups, used = self.tables.groups, self.accounts.stock["used"]
        owned = np.minimum(used, groups["owned"])
        instances = self.accounts.queues[self.arc_count : self.queue_count]
        return float(
            owned @ groups["price_owned"]
            + (used - owned) @ groups["price"]
            + self.tables.profiles["fee"][instances["profile"]] @ (instances["users"] > 0)
            + self.accounts.queues["bits"][: self.arc_count] @ self.tables.arcs["price"]
            + sum(hold.fee for hold in self.holds)
        )

    def devices_in(self, group: int) -> Iterator[int]:
        return _linked(int(self.accounts.stock["first_device"][group]), self.accounts.devices["next"])

    def instances_on(self, device: int) -> Iterator[int]:
        return _linked(int(self.accounts.devices["first_instance"][device]), self.accounts.queues["next"])

    def spare_device(self, group: int, taken: set[int]) -> int:
        """A device of `group` that is not in use, and not one of `taken`."""
        users = self.accounts.devices["users"]
        for device in self.devices_in(group):
            if not users[device] and device not in taken:
                return device
        device, accounts = self.device_count, self.accounts
        self.device_count += 1
        accounts = self.accounts = accounts._replace(
            devices=grown(accounts.devices, device + 1), free=grown(accounts.free, device + 1)
        )
        accounts.devices[device] = group, 0, 0, NONE, accounts.stock["first_device"][group]
        accounts.free[device] = self.tables.capacity[self.tables.groups["type"][group]]
        accounts.stock["first_device"][group] = device
        return device

    def spare_instance(self, device: int, profile: int, taken: set[int]) -> int:
        """An instance of `profile` on `device` that is not in use, and not one of `taken`."""
        users, profiles = self.accounts.queues["users"], self.accounts.queues["profile"]
        for queue in self.instances_on(device):
            if not users[queue] and profiles[queue] == profile and queue not in taken:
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

    def _describe(self, path: Ints, flow: Flow, burden: Burden, bound: int) -> Booking:
        booking = Booking(path, flow, burden, bound, ways=[path.tolist()])
        if flow.rate_back:
            booking.ways.append([queue ^ (queue < self.arc_count) for queue in booking.ways[0]])
        rows = self.accounts.queues[path]
        booking.own = burden.own[rows["service"]].tolist()
        visiting = NONE
        for queue, device, profile in zip(booking.ways[0], rows["device"].tolist(), rows["profile"], strict=True):
            if device == NONE:
                booking.propagation += int(self.tables.arcs["latency"][queue])
            else:
                booking.processing += int(self.tables.profiles["latency"][profile])
                if device != visiting:
                    booking.processing += int(self.tables.groups["latency"][self.accounts.devices["group"][device]])
            visiting = device
        return booking

    def _post(self, booking: Booking, sign: int) -> None:
        books.post_path(self.tables, self.accounts, booking.path, booking.flow, booking.burden, sign)
        for way in booking.ways:
            for queue in way:
                if sign > 0:
                    self.users[queue][booking] = None
                else:
                    self.users[queue].pop(booking, None)
        self.on_undo(partial(self._post, booking, -sign))

    def _make_room(self, queue: int) -> None:
        wait = self.accounts.queues["wait"][queue]
        for other in [each for each in self.users[queue] if each.allowances.get(queue, wait) < wait]:
            if sum(self.latency(other)) > other.bound:
                raise ConflictError(queue)
            self._share_slack(other)

    def _share_slack(self, booking: Booking) -> None:
        """Slack goes to each queue in proportion to its service time, which is how waits grow."""
        if booking.bound == NO_BOUND:
            return
        total = sum(booking.own)
        allowances: dict[int, int] = {}
        for way in booking.ways:
            waits = self.accounts.queues["wait"][way].tolist()
            slack = booking.bound - booking.propagation - booking.processing - total - sum(waits)
            for queue, wait, own in zip(way, waits, booking.own, strict=True):
                allowances[queue] = min(wait + slack * own // total, allowances.get(queue, NO_BOUND))
        self._allow(booking, allowances)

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
