"""What the checks need beside a driver: ways to break a part, and to send it packets.

A bench's methods return once the driver can see their effect.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from ipaddress import ip_address
from typing import Generic, Protocol, TypeVar

from nfweave.models.drivers import Device, DriverError, HoldingDevice, Part, Switch
from nfweave.models.flows import FlowKey

TOKEN = 7

P = TypeVar("P", bound=Part, covariant=True)
B = TypeVar("B")


class Bench(Protocol[P]):
    @property
    def part(self) -> P:
        """It holds nothing yet, and has seen no token."""

    def reboot(self) -> None:
        """Restart it, so that it loses what it holds."""

    def connect(self, connected: bool) -> None:
        """Cut the driver off from it, or let it through again. It keeps what it holds."""

    def cause_event(self) -> None:
        """Make it report one event, of any kind."""


class DeviceBench(Bench[Device], Protocol):
    """A device with room for two instances of `firewall`."""

    def passes(self, chain: str, path: int, packet: FlowKey) -> bool:
        """Hand it a packet at position 0 of the path, and say whether it comes out."""


class HoldBench(Protocol):
    """A device with room for an instance of `firewall`, which can hold at least 32 small packets."""

    @property
    def part(self) -> HoldingDevice:
        """It holds nothing yet, and has seen no token."""

    def offer(self, chain: str, path: int, packet: FlowKey, numbers: range) -> None:
        """Hand it a packet for each number, which is its payload, at position 0 of the path."""

    def emerged(self) -> list[int]:
        """Let it do all that it can. The numbers that have come out since the last call, in their order."""


class SwitchBench(Bench[Switch], Protocol):
    """A switch with two links, whose far ends hold no rules."""

    @property
    def links(self) -> tuple[str, str]: ...

    def set_carrier(self, link: str, up: bool) -> None: ...

    def limit_table(self, entries: int) -> None:
        """Leave room for this many more rules and classifiers."""

    def add_foreign_rule(self) -> None:
        """Install a rule as someone else would."""

    def foreign_rules(self) -> int:
        """How many of those it holds."""

    def output(self, packet: FlowKey) -> str | None:
        """Send 100 bytes from a host. They leave by a link, which is named, or to `hosts`, or not at all."""


class BreachError(AssertionError):
    """A driver broke the contract."""


class Checks(list[Callable[[B], None]], Generic[B]):
    """A list that a function joins by being decorated with it."""

    def __call__(self, check: Callable[[B], None]) -> Callable[[B], None]:
        self.append(check)
        return check


def expect(found: object, wanted: object, what: str) -> None:
    if found != wanted:
        raise BreachError(f"{what}: expected {wanted!r}, found {found!r}")


@contextmanager
def raising(error: type[DriverError], what: str) -> Iterator[None]:
    try:
        yield
    except error:
        return
    except Exception as other:
        raise BreachError(f"{what}: expected {error.__name__}, found {other!r}") from other
    raise BreachError(f"{what}: expected {error.__name__}, but the call succeeded")


def packet(dst_port: int = 443, src_port: int = 40000) -> FlowKey:
    """UDP, as one packet is then a flow."""
    return FlowKey(ip_address("10.1.0.1"), ip_address("198.51.100.1"), 17, src_port, dst_port)
