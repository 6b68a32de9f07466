"""Open vSwitch on DPDK, as a peer to measure against. Nothing else needs it installed."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from nfweave.lab.bench.looping import CORE, HUGEPAGES, thread_named
from nfweave.lab.ovs import OpenVSwitch

PACKAGE = "openvswitch-switch-dpdk"
PROGRAM = Path("/usr/lib", PACKAGE, "ovs-vswitchd-dpdk")
EAL = "--no-pci --in-memory" if HUGEPAGES else "--no-pci --no-huge --legacy-mem -m 1024 --no-shconf"


class DpdkSwitch(OpenVSwitch):
    """One bridge, and one polling thread. Its folder has DPDK's telemetry."""

    def start(self, ports: Sequence[str], flows: Iterable[str], *settings: str) -> None:
        """`ports` are DPDK's device arguments, and are numbered from 1. `settings` are of `other_config`."""
        self._set("dpdk-init=true", f'dpdk-extra="{EAL}"', f"pmd-cpu-mask={1 << CORE:x}", "max-idle=600000")
        self.add_bridge("bench")
        self.program(flows, *settings)
        for number, port in reversed(list(enumerate(ports, 1))):  # no packet is read before there is a way out
            self.add_port("bench", f"p{number}", number, "type=dpdk", f'options:dpdk-devargs="{port}"')

    def program(self, flows: Iterable[str], *settings: str) -> None:
        if settings:
            self._set(*settings)
        (self.folder / "flows").write_text("\n".join(flows))
        self.ofctl("--bundle", "replace-flows", "bench", str(self.folder / "flows"))
        self.appctl("revalidator/purge")

    def thread(self) -> Path:
        return thread_named(self._daemons["ovs-vswitchd"].pid, "pmd-c")

    def _command(self, name: str) -> list[str]:
        if name != "ovs-vswitchd":
            return super()._command(name)
        # It makes interfaces, so it gets a network namespace of its own.
        apart = "env", f"RUNTIME_DIRECTORY={self.folder}", "unshare", "-Urn"
        return [*apart, "setpriv", "--pdeathsig", "KILL", str(PROGRAM)]

    def _set(self, *settings: str) -> None:
        self.vsctl("set", "Open_vSwitch", ".", *(f"other_config:{each}" for each in settings))
