"""Devices and instances by name. Each is a live view of a ledger row, so it never goes stale."""

from nfweave.models.capacity.inventory import RESOURCE_UNIT, UNLIMITED
from nfweave.models.capacity.ledger import Ledger
from nfweave.models.devices import Kind


class Device:
    """A device in use, or one on offer. As a route's stop, it stands for a new instance there."""

    def __init__(self, views: "Views", row: int) -> None:
        ledger = self._ledger = views.ledger
        self._views = views
        self.row = row
        self.group = int(ledger.accounts.devices["group"][row])
        self._facts = ledger.tables.groups[self.group]
        entry = ledger.inventory.types[self._facts["type"]]
        self.type: str = entry.name
        self.kind: Kind = entry.kind
        self.site: str = ledger.inventory.sites[self._facts["site"]]
        self.latency: int = entry.latency
        """ns for each visit."""
        self.capacity: dict[str, float] = dict(entry.capacity or {})
        self.name = f"{self.type}@{self.site}#{sum(each <= row for each in ledger.devices_in(self.group))}"
        """Holds within one workspace. The plan numbers the devices in use afresh."""
        self._limit = int(self._facts["limit"])

    @property
    def device(self) -> "Device":
        """Itself, so that every stop has a device."""
        return self

    @property
    def in_use(self) -> bool:
        return bool(self._ledger.accounts.devices["users"][self.row])

    @property
    def down(self) -> bool:
        """It has failed, or is drained."""
        return bool(self._ledger.accounts.devices["down"][self.row])

    @property
    def price(self) -> float:
        """What starting to use it would add to the plan's cost."""
        if self.in_use:
            return 0.0
        owned = self._ledger.accounts.stock["used"][self.group] < self._facts["owned"]
        return float(self._facts["price_owned" if owned else "price"])

    @property
    def free(self) -> dict[str, float]:
        amounts = zip(self._ledger.inventory.resources, self._ledger.accounts.free[self.row].tolist(), strict=True)
        return {name: amount / RESOURCE_UNIT for name, amount in amounts if name in self.capacity}

    @property
    def load(self) -> int:
        """bit/s reserved by visits."""
        return int(self._ledger.accounts.devices["bits"][self.row])

    @property
    def free_throughput(self) -> float:
        """bit/s left under the ceiling."""
        return float("inf") if self._limit == UNLIMITED else self._limit - self.load

    @property
    def instances(self) -> list["Instance"]:
        """Those that chains use. Fixed instances are not among them."""
        ledger = self._ledger
        return [self._views.instance(queue) for queue in sorted(ledger.instances_on(self.row)) if ledger.users[queue]]

    def __repr__(self) -> str:
        return f"<Device {self.name}>"


class Instance:
    """One copy of a function that chains may share."""

    def __init__(self, views: "Views", row: int) -> None:
        ledger = self._ledger = views.ledger
        self.row = row
        self.device: Device = views.device(int(ledger.accounts.queues["device"][row]))
        self.function: str = ledger.inventory.describe_profile(int(ledger.accounts.queues["profile"][row]))[0]
        self.site: str = self.device.site
        self.kind: Kind = self.device.kind
        ordinal = sum(each <= row for each in ledger.instances_on(self.device.row))
        self.name = f"{self.device.name}/{self.function}#{ordinal}"

    @property
    def in_use(self) -> bool:
        return bool(self._ledger.users[self.row])

    @property
    def load(self) -> int:
        """bit/s, both directions together."""
        return int(self._ledger.accounts.queues["bits"][self.row])

    @property
    def free_throughput(self) -> int:
        """bit/s left under the ceiling. Small packets may use it up faster, where a packet rate binds."""
        queues = self._ledger.accounts.queues
        return int(queues["limit"][self.row] - queues["work"][self.row])

    def __repr__(self) -> str:
        return f"<Instance {self.name}>"


Stop = Instance | Device
"""Where a function runs: an instance to share, or a device that gets a new one."""


class Views:
    """One view for each row, so that views can be compared and kept in sets."""

    def __init__(self, ledger: Ledger) -> None:
        self.ledger = ledger
        self.by_name: dict[str, Stop] = {}
        self._devices: dict[int, Device] = {}
        self._instances: dict[int, Instance] = {}

    def device(self, row: int) -> Device:
        if row not in self._devices:
            device = self._devices[row] = Device(self, row)
            self.by_name[device.name] = device
        return self._devices[row]

    def instance(self, row: int) -> Instance:
        if row not in self._instances:
            instance = self._instances[row] = Instance(self, row)
            self.by_name[instance.name] = instance
        return self._instances[row]

    def stop(self, given: Stop | str) -> Stop:
        if isinstance(given, Instance | Device):
            if self._devices.get(given.device.row) is not given.device:
                raise ValueError(f"'{given.name}' belongs to another workspace")
            return given
        if not isinstance(given, str) or given not in self.by_name:
            raise ValueError(f"{given!r} is neither a device nor an instance of this workspace")
        return self.by_name[given]
