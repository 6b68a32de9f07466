"""What the host needs of each core, over the core's own window of registers.

The host calls one method at a time, and packets flow meanwhile. It numbers the slots, and turns a BadValueError into
a RefusedError.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any, ClassVar, NamedTuple

from nfweave.fpga.registers import Bus, Registers
from nfweave.models.drivers import RefusedError
from nfweave.models.errors import BadValueError
from nfweave.models.flows import HASHES, FlowKey, FlowRecord
from nfweave.models.holdings import Role
from nfweave.models.settings import block_settings
from nfweave.models.templates import template

Commit = Callable[[], None]


class Shape(NamedTuple):
    """The parameters that a core was built with."""

    width: int = 512
    depth: int = 4096
    chains: int = 64


class Lease(NamedTuple):
    """All that one chain asks of a core."""

    role: Role
    hashes: tuple[int, int] = (0, HASHES)
    """From the lowest flow hash of its routes to the highest."""
    tentative: bool = False
    """Flows that the settings deny pass no packet, but keep their records."""
    routes: tuple[tuple[int, int], ...] = ()
    """Each route's range, if the core is on several."""

    def hashes_around(self, flow_hash: int) -> tuple[int, int]:
        """The range that a NAT keeps this flow's hash in, so that replies take its route."""
        return next(((low, high) for low, high in self.routes if low <= flow_hash < high), self.hashes)


class Signal(NamedTuple):
    """An event as a core raised it."""

    slot: int
    kind: int
    data: int
    """All 256 bits, with the slot and the kind."""

    @classmethod
    def of(cls, data: int) -> "Signal":
        return cls(data & 0xFF, data >> 8 & 0xFF, data)


class Alert(NamedTuple):
    """With the kind and the text that a server gives."""

    kind: str
    key: FlowKey | None
    text: str
    direction: str | None = None
    """Of one that is about what one end has sent: `forward` or `reverse`."""
    proven: bool = False
    """That end has shown that it receives what is sent to its address."""


class Core(ABC):
    """One is made for each load of a region, once the core has cleared its tables."""

    function: ClassVar[str]
    block: ClassVar[str]
    """The type of the function's block whose settings it takes, and in whose name it alerts and reports."""
    has_flows: ClassVar[bool] = False
    """It has a flow table, whose sweeper needs cycles."""

    def __init__(self, window: Bus, shape: Shape, clock: Callable[[], int]) -> None:
        """`clock` gives the core's `now`, in microseconds."""
        self.window, self.shape, self.clock = window, shape, clock
        self.registers = Registers(self.function, window)
        self.leases: dict[int, Lease] = {}
        """By slot: what is in force. It changes after a commit or `forget` has run."""

    @abstractmethod
    def prepare(self, slot: int, lease: Lease) -> Commit:
        """Check and compile a slot's new settings. Raises RefusedError or BadValueError.

        Nothing that a packet can see may change until the commit is called, which may be never: another core of the
        chain may refuse. The commit cannot refuse. It takes effect whole, and ends the flows that are now denied.
        """

    @abstractmethod
    def forget(self, slot: int) -> None:
        """Leave no trace of the slot's chain, as another may be given it next. No packet has the slot any more."""

    def handle(self, signal: Signal) -> Iterable[Alert]:
        """Answer an event through the registers, or say what it means. Its slot may have lost its lease since."""
        return ()

    def missed_alerts(self, slot: int) -> int:
        """How many alerts came too fast to become events, since the slot was leased."""
        return 0

    def records(self, slot: int) -> Iterable[FlowRecord]:
        """Every live flow."""
        return ()

    def find(self, slot: int, keys: Collection[FlowKey]) -> Sequence[FlowRecord]:
        """The flows that reach it with one of these headers, or leave it with one."""
        return ()

    def mark(self) -> int:
        """Given to `changed`, it selects the records that change from now on."""
        return 0

    def changed(self, slot: int, since: int) -> Iterable[FlowRecord]:
        """It may give more."""
        return self.records(slot)

    def migrate(self, slot: int, arriving: Sequence[FlowRecord], leaving: Collection[FlowKey]) -> None:
        """Forget `leaving`, then take each record that is newer and not denied. All, or RefusedError and none."""
        if arriving:
            raise RefusedError(f"'{self.function}' keeps no flow records")

    def report(self, slot: int) -> dict[str, Any] | None:
        """What the server's block reports, if it does."""
        return None

    def upkeep(self) -> None:  # noqa: B027
        """Called about once a second of `clock`, and before the next packet after any longer gap in a replay."""

    def settings(self, lease: Lease) -> dict[str, Any]:
        """The checked JSON, with its defaults, that a server's block is given."""
        blocks = template(self.function).blocks or ()
        own = next(block for block in blocks if block.type == self.block)
        return block_settings(own, lease.role.settings, bps=lease.role.bps, beside=blocks) or {}

    def stage(self, slot: int, lease: Lease) -> Commit:
        """`prepare`, with the books that all cores share."""
        try:
            commit = self.prepare(slot, lease)
        except BadValueError as error:
            raise RefusedError(str(error)) from None

        def take() -> None:
            commit()
            self.leases[slot] = lease

        return take

    def release(self, slot: int) -> None:
        if slot in self.leases:
            self.forget(slot)
            del self.leases[slot]
