"""What is down: failed, or drained. Nothing new is booked on it; what is there already stays until released."""

from collections import Counter
from collections.abc import Iterable
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from nfweave.models.capacity.accounts import NONE
from nfweave.models.capacity.failures import Elements
from nfweave.models.compiled import Flags, Ints
from nfweave.models.parts import Part

if TYPE_CHECKING:
    from nfweave.models.capacity.ledger import Ledger


class Closed(NamedTuple):
    """What some elements take down with them."""

    arcs: Flags
    sites: Flags
    groups: Flags
    devices: list[int]
    """Those that are down by themselves."""

    def hosts(self, ledger: "Ledger") -> Flags:
        """By device."""
        down: Flags = self.groups[ledger.accounts.devices["group"][: ledger.device_count]]
        down[self.devices] = True
        return down

    def queues(self, ledger: "Ledger") -> Flags:
        instances = ledger.accounts.queues["device"][ledger.arc_count : ledger.queue_count]
        return np.concatenate([self.arcs, self.hosts(ledger)[instances]])


class Outages:
    """Elements are numbered as in `Failures`. Each is down until every cause is lifted. Trials undo changes."""

    def __init__(self, ledger: "Ledger") -> None:
        self._ledger = ledger
        self.down: Counter[int] = Counter()
        """For each element, its number of causes."""
        self.closed = self.closed_by(frozenset())

    def add(self, elements: Iterable[int]) -> None:
        self._post(Counter(elements), 1)

    def lift(self, elements: Iterable[int]) -> None:
        if not (causes := Counter(elements)) <= self.down:
            raise ValueError("only an outage that was added can be lifted")
        self._post(causes, -1)

    def element(self, part: Part) -> int:
        """A part's number. A device that nothing has used yet gets a row."""
        ledger, failures, inventory = self._ledger, self._ledger.failures, self._ledger.inventory
        if part.kind == "link":
            return next(number for number, link in enumerate(inventory.links) if link.name == part.name)
        if part.kind == "site":
            return failures.first_site + inventory.site_index[part.name]
        if part.kind == "domain":
            return failures.first_domain + list(inventory.scenario.failure_domains).index(part.name)
        site = inventory.site_index[part.site]
        groups = range(*ledger.tables.first_group[site : site + 2])
        group = next(each for each in groups if inventory.types[ledger.tables.groups["type"][each]].name == part.type)
        devices = sorted(ledger.devices_in(group))
        devices += [ledger.spare_device(group, None) for _ in range(part.ordinal - len(devices))]
        return failures.first_device + devices[part.ordinal - 1]

    def first_closed(self, path: Ints) -> int:
        """The first queue of `path` that is down, or NONE."""
        accounts = self._ledger.accounts
        for queue, device in zip(path.tolist(), accounts.queues["device"][path].tolist(), strict=True):
            if self.closed.arcs[queue] if device == NONE else accounts.devices["down"][device]:
                return int(queue)
        return NONE

    def closed_by(self, elements: Elements) -> Closed:
        tables, failures = self._ledger.tables, self._ledger.failures
        links, sites = np.zeros(len(tables.arcs) // 2, bool), np.zeros(len(tables.first_arc) - 1, bool)
        groups = np.zeros(len(tables.groups), bool)
        own: tuple[list[int], list[int], list[int]] = failures.links(elements), failures.sites(elements), []
        for members in (own, *(failures.members[domain] for domain in failures.domains(elements))):
            for flags, numbers in zip((links, sites, groups), members, strict=True):
                flags[numbers] = True
        links |= sites[tables.arcs["head"]].reshape(-1, 2).any(axis=1)
        return Closed(links.repeat(2), sites, groups | sites[tables.groups["site"]], failures.devices(elements))

    def _post(self, causes: Counter[int], sign: int) -> None:
        ledger = self._ledger
        if sign > 0:
            self.down += causes
        else:
            self.down -= causes
        self.closed = self.closed_by(frozenset(self.down))
        devices, stock = ledger.accounts.devices[: ledger.device_count], ledger.accounts.stock
        devices["down"] = down = self.closed.hosts(ledger)
        running = np.bincount(devices["group"][devices["users"] > 0], minlength=len(stock))
        taken = np.bincount(devices["group"][(devices["users"] > 0) | down], minlength=len(stock))
        stock["used"] = np.where(self.closed.groups, ledger.tables.groups["count"], taken)
        stock["idle"] = stock["used"] - running
        ledger.on_undo(partial(self._post, causes, -sign))
