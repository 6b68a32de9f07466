"""How a lab runs each kind of device. The keeper imports this, and must start quickly, so the rest is imported late."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from nfweave.lab.store import ADDRESS

if TYPE_CHECKING:
    from nfweave.fpga.board.virtual import Design
    from nfweave.models.devices import DeviceType
    from nfweave.models.scenario import Scenario

Say = Callable[[str], object]

_AGENT = "--skip-unknown", f"--store={ADDRESS}"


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
        return ["agent", f"--listen=unix:{berth.socket}", f"--port={berth.dpdk_port}", *_AGENT, *sizes]

    def options(self, device: "DeviceType", scenario: "Scenario") -> list[str]:
        """The rest of them, from the scenario as it is now."""
        return _capacity(device)


class Fpga:
    """The virtual board."""

    def build(self, scenario: "Scenario", say: Say) -> None:
        for design in {_design(each, scenario) for each in scenario.devices.values() if each.kind == "fpga"}:
            design.compile(say)

    def command(self, berth: Berth) -> list[str]:
        return ["agent", "fpga", f"--listen=unix:{berth.socket}", "--port=eth0", *_AGENT]

    def options(self, device: "DeviceType", scenario: "Scenario") -> list[str]:
        design, how = _design(device, scenario), scenario.timeline.rebalancing
        sizes = f"--regions={design.regions}", f"--depth={design.shape.depth}"
        return [
            *sizes,
            f"--reconfiguration={how.reconfiguration}",
            f"--time={how.reconfiguration_time}ns",
            *_capacity(device),
        ]


class P4(Server):
    """The switch is built with the node. Its driver is told the rest."""

    def command(self, berth: Berth) -> list[str]:
        return ["agent", "p4", f"--listen=unix:{berth.socket}", f"--port={berth.dpdk_port}", f"--mtu={berth.mtu}"]

    def options(self, device: "DeviceType", scenario: "Scenario") -> list[str]:
        return []


def _design(device: "DeviceType", scenario: "Scenario") -> "Design":
    """With the device's regions, and tables for the flows that the plan may put in one."""
    from nfweave.fpga.board.virtual import REGIONS, Design
    from nfweave.fpga.cores import core_for

    most = 0
    for name, function in scenario.functions.items():
        if function.fpga and core_for(function):
            reserved = sum(chain.flows for chain in scenario.chains.values() if name in chain.functions)
            most = max(most, function.fpga.max_flows or reserved)
    regions = int((device.capacity or {}).get("regions", Design.regions))
    return Design(regions=min(max(regions, REGIONS[0]), REGIONS[-1])).holding(most)


def _capacity(device: "DeviceType") -> list[str]:
    return [f"--capacity={resource}={amount}" for resource, amount in (device.capacity or {}).items()]


KINDS: dict[str, Server | Fpga] = {"server": Server(), "fpga": Fpga(), "p4": P4()}
