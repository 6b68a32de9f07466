"""How a lab runs each kind of device. The keeper imports this, and must start quickly, so the rest is imported late."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from nfweave.models.devices import DeviceType
    from nfweave.models.scenario import Scenario

Say = Callable[[str], object]


class Berth(NamedTuple):
    """What the lab gives a device, in a network namespace whose eth0 leads to its site's switch."""

    socket: Path
    """To listen on. The device counts as running once this exists."""
    dpdk_port: str
    mtu: int
    flows: int


class Server:
    def build(self, scenario: "Scenario", say: Say) -> None:
        """Before the lab starts."""
        from nfweave.nodes.server.build import build

        build(say=say)

    def command(self, berth: Berth) -> list[str]:
        """The arguments of `nfweave`, as far as the keeper knows them."""
        sizes = f"--mtu={berth.mtu}", f"--max-flows={berth.flows}"
        return ["agent", f"--listen=unix:{berth.socket}", f"--port={berth.dpdk_port}", *sizes]

    def options(self, device: "DeviceType", scenario: "Scenario") -> list[str]:
        """The rest of them, from the scenario as it is now."""
        return [f"--stand-in={device.kind}", *_capacity(device)]


def _capacity(device: "DeviceType") -> list[str]:
    return [f"--capacity={resource}={amount}" for resource, amount in (device.capacity or {}).items()]


KINDS = {"server": Server(), "fpga": Server(), "p4": Server()}
