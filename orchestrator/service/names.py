"""Names for a ledger's rows, on which all replicas agree though their rows differ.

A device is `ENTRY-SITE-N` and an instance `FUNCTION-N@DEVICE`, where N counts those of its sort.
"""

from collections import defaultdict
from collections.abc import Mapping

import numpy as np

from nfweave.models.capacity.ledger import Ledger
from nfweave.models.compiled import Ints
from nfweave.models.devices import KINDS
from nfweave.models.errors import Fault, InputError
from nfweave.models.plan import Device, Walk
from nfweave.models.walks import Hop, steps_of
from nfweave.solvers.earlier import arc_numbers


class Names:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        inventory = ledger.inventory
        self._places = [
            (inventory.types[t], inventory.sites[s]) for t, s in ledger.tables.groups[["type", "site"]].tolist()
        ]
        self._groups = {f"{entry.name}-{site}": group for group, (entry, site) in enumerate(self._places)}
        if len(self._groups) < len(self._places):
            raise InputError(Fault("two devices would have the same name, ENTRY-SITE-N", "rename an entry or a site"))
        self._arcs = arc_numbers(inventory)
        self._devices: list[Device] = []
        self._instances: dict[int, str] = {}
        self._rows: dict[int, list[int]] = defaultdict(list)
        self._queues: dict[tuple[int, int], list[int]] = defaultdict(list)

    @property
    def devices(self) -> list[Device]:
        """By row."""
        self._catch_up()
        return self._devices

    @property
    def instances(self) -> dict[int, str]:
        """By queue."""
        self._catch_up()
        return self._instances

    def described(self, name: str) -> Device | None:
        """Any device that the scenario has."""
        stem, _, number = name.rpartition("-")
        if stem not in self._groups or not (number.isascii() and number.isdecimal() and len(number) < 9):
            return None
        device = self._described(self._groups[stem], int(number))
        return device if device.name == name and 0 < int(number) <= self._count(self._groups[stem]) else None

    def row(self, device: str) -> int:
        stem, _, number = device.rpartition("-")
        group, ordinal = self._groups[stem], int(number)
        self._catch_up()
        for _ in range(ordinal - len(self._rows[group])):
            self._ledger.spare_device(group, None)
            self._catch_up()
        return self._rows[group][ordinal - 1]

    def path(self, functions: tuple[str, ...], walk: Walk, hosts: Mapping[str, str]) -> Ints:
        rows = {name: self.row(hosts[name]) for name in walk.instances}
        queues = {
            name: self._queue(name, each, rows[name]) for name, each in zip(walk.instances, functions, strict=True)
        }
        steps = steps_of(walk, {name: self._devices[row].site for name, row in rows.items()})
        return np.array([self._arcs[step] if isinstance(step, Hop) else queues[step] for step in steps], np.int64)

    def _queue(self, name: str, function: str, row: int) -> int:
        profile = self._ledger.inventory.profile_index(function, KINDS.index(self._devices[row].kind))
        ordinal = instance_number(name, function)
        for _ in range(ordinal - len(self._queues[row, profile])):
            self._ledger.spare_instance(row, profile, None)
            self._catch_up()
        return self._queues[row, profile][ordinal - 1]

    def _catch_up(self) -> None:
        """Name the rows that the ledger has made since. It never deletes one."""
        ledger = self._ledger
        for row in range(len(self._devices), ledger.device_count):
            group = int(ledger.accounts.devices["group"][row])
            self._rows[group].append(row)
            self._devices.append(self._described(group, len(self._rows[group])))
        for queue in range(ledger.arc_count + len(self._instances), ledger.queue_count):
            row, profile = ledger.accounts.queues[["device", "profile"]][queue].item()
            (alike := self._queues[row, profile]).append(queue)
            function = ledger.inventory.describe_profile(profile)[0]
            self._instances[queue] = instance_name(function, len(alike), self._devices[row].name)

    def _count(self, group: int) -> int:
        return int(self._ledger.tables.groups["count"][group])

    def _described(self, group: int, ordinal: int) -> Device:
        entry, site = self._places[group]
        return Device(name=f"{entry.name}-{site}-{ordinal}", type=entry.name, kind=entry.kind, site=site)


def instance_name(function: str, number: int, device: str) -> str:
    return f"{function}-{number}@{device}"


def instance_number(name: str, function: str) -> int:
    return int(name[len(function) + 1 :].partition("@")[0])
