"""What a driver offers: devices that run functions, and switches that steer packets to them.

Every call is idempotent, and takes effect whole or not at all. One that takes a `token` raises StaleTokenError if
the part has seen a higher one.
"""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, Literal, NamedTuple, Protocol, runtime_checkable

from nfweave.models.deployment import Counters, InstanceLoad, Probes
from nfweave.models.flows import FlowKey, FlowRecord
from nfweave.models.holdings import ChainConfig, InstanceSpec, Steering
from nfweave.models.holds import Passage
from nfweave.models.scenario import Scenario


class DriverError(Exception):
    """A call failed. Its text is for operators."""


class UnreachableError(DriverError):
    """No answer came, so the call may or may not have taken effect."""


class RefusedError(DriverError):
    """The part said no, and changed nothing."""


class UnknownPartError(RefusedError):
    """The scenario has no such device or site."""


class StaleTokenError(DriverError):
    """The part has seen a later lease holder, and changed nothing."""


class Event(NamedTuple):
    kind: Literal["alert", "demand", "overload", "scaled", "lost_contact", "miswired", "rewired"]
    """`lost_contact` is with something that the part relies on. Its own silence is found by heartbeat. A switch
    says `miswired` of a port that is missing or leads elsewhere, and `rewired` once that is put right.
    `demand` says that packets are taking a `branch` that is on demand, whether or not it is there."""
    chain: str | None
    detail: Mapping[str, Any]


class Pulse(NamedTuple):
    """The answer to a heartbeat."""

    boot: str
    """Differs after each reboot."""
    events: Sequence[Event] = ()
    cursor: str | None = None
    """Given to the next heartbeat, it acknowledges these events."""
    ports_down: frozenset[str] = frozenset()
    """Of a switch: its links that have no carrier."""
    store: str | None = None
    """Of a device that shares state: the name of the store's epoch, which is empty while it cannot reach the store."""


class DeviceState(NamedTuple):
    instances: Mapping[str, InstanceSpec]
    chains: Mapping[str, ChainConfig]
    flows: Mapping[tuple[str, str], Sequence[FlowRecord]]
    """By instance and chain. Those with no record are left out."""
    mark: int
    """Given as `flows_since`, it selects the records that change from now on."""
    load: Mapping[str, InstanceLoad]


class SwitchState(NamedTuple):
    chains: Mapping[str, Steering]
    free_entries: int
    intact: bool = True
    """In a read of everything: what it holds for no chain is as it should be."""


class Part(Protocol):
    """A device or a switch."""

    def heartbeat(self, token: int, cursor: str | None = None) -> Pulse:
        """Fence out earlier holders, and fetch the events that no cursor has acknowledged."""


class Device(Part, Protocol):
    """HYPER's five calls."""

    def deploy(self, token: int, instance: InstanceSpec) -> None:
        """Start an instance. Refused if it does not fit, or if a different one has its name."""

    def destruct(self, token: int, instance: str) -> None:
        """Stop an instance, if it is there. Refused while a chain's configuration names it."""

    def configure(self, token: int, chain: str, config: ChainConfig | None) -> None:
        """Replace all that the device does for a chain. Refused if an instance is missing.

        An instance that loses its role forgets the chain's flows. One that keeps it ends those that it now denies.
        """

    def migrate(
        self, token: int, instance: str, chain: str, arriving: Sequence[FlowRecord], leaving: Collection[FlowKey] = ()
    ) -> None:
        """Forget the `leaving` flows, then take each `arriving` record that is newer than its own and not denied."""

    def get_state(
        self, chains: Collection[str] | None = None, *, flows_since: int | None = None, load: bool = False
    ) -> DeviceState:
        """What it really holds: everything, or only these chains and their instances. `flows_since=0` is every flow."""


class HoldingDevice(Device, Protocol):
    """A device that honours `ChainConfig.hold`."""

    def passage(self, chain: str) -> Passage:
        """It is asked while packets wait, so it must be quick. A chain that it does not have has no paths."""


@runtime_checkable
class Inspectable(Protocol):
    def inspect(self, chains: Collection[str] | None = None, *, reports: bool = False) -> dict[str, Any]:
        """Plain data, with what concerns each chain under `chains`."""


class Switch(Part, Protocol):
    """Rules that nfweave did not install are never reported, changed or removed."""

    def steer(self, token: int, chain: str, steering: Steering | None) -> None:
        """Replace a chain's rules. Refused if the table is too full, or if another chain holds one of the path ids.

        A rule for a link that has been removed is still held, as if the link had no carrier.
        """

    def get_state(self, chains: Collection[str] | None = None) -> SwitchState:
        """What it really holds: everything, or only these chains."""

    def counters(self, chains: Collection[str]) -> Mapping[str, Counters]:
        """For those of the chains that it classifies."""

    def probe(self, chains: Collection[str], count: int) -> Mapping[str, Probes]:
        """Send `count` probes along each working path that starts here. A chain with none loses `count`."""


class RemoteSwitch(Switch, Protocol):
    """What a switch may offer besides, if it is a round trip away and holds rules that belong to no chain."""

    def steer_many(self, token: int, steerings: Mapping[str, Steering | None]) -> None:
        """`steer` for several chains at once: all or none."""

    def tidy(self, token: int) -> None:
        """Put right what the last read of everything found not to be `intact`."""

    def send_probes(self, chains: Collection[str], count: int) -> None:
        """Start what the next `probe` with these arguments waits for, so that all switches can wait together."""

    def probe_paths(self, paths: Collection[int], seconds: float) -> set[int]:
        """Send a probe along each of these paths, which start here. Gives those that arrive in about that time."""


class Driver(Protocol):
    """Reaches a scenario's devices and switches. Its entry point is called with the scenario, and any wiring file.

    If it has `drain_seconds`, a path that traffic has left is kept that long, for the packets that are still on it.
    If `concurrent` is true, any thread may call it and its parts, and a device's heartbeat waits for no other call.
    """

    def use(self, scenario: Scenario) -> None:
        """Devices, links or profiles changed."""

    def devices(self) -> Collection[str]:
        """Every device that may hold something. Those that were never used can be left out."""

    def device(self, name: str) -> Device:
        """Does not wait for the device. Raises UnknownPartError."""

    def switch(self, site: str) -> Switch:
        """Does not wait for the switch. Raises UnknownPartError."""
