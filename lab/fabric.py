"""The lab's network: a bridge and a host at each site, a veth pair for each link, and a port for each device."""

import math
import mmap
import resource
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from nfweave.lab import hosts
from nfweave.lab.addresses import GATEWAYS, Addresses, Wish
from nfweave.lab.namespaces import inside, new_network
from nfweave.lab.ovs import OpenVSwitch
from nfweave.lab.programs import ip, sysctl

_HEADROOM = 131
"""What NSH, branch labels and a tunnel add to a host's packet."""
_LARGEST_MTU = 9216
"""That a node takes."""
_HOST_PORT = 1
_SLOTS = 1024
_SLOT_HEADER = 96
"""What comes before a packet in a slot of an AF_PACKET ring, at most."""


def packet_ports(interfaces: Sequence[str], mtu: int) -> list[str]:
    """How one DPDK process opens these interfaces."""
    # DPDK needs a slot to fit the node's buffers, and a block to hold whole slots.
    slot = max(math.ceil((mtu + _SLOT_HEADER) / 64) * 64, 2048)
    block = math.lcm(slot, mmap.PAGESIZE)
    # DPDK locks each port's two rings in memory.
    lockable = resource.getrlimit(resource.RLIMIT_MEMLOCK)[0]
    ring = _SLOTS * slot if lockable < 0 else min(_SLOTS * slot, lockable // (2 * len(interfaces)))
    sizes = f"framesz={slot},blocksz={block},framecnt={ring // block * block // slot}"
    return [f"net_af_packet{number},iface={name},{sizes}" for number, name in enumerate(interfaces)]


class Port(NamedTuple):
    site: str
    number: int
    interface: str


class Fabric:
    """It is made inside the lab's namespaces, and goes with them. Names are numbered, as an interface's is short."""

    def __init__(self, folder: Path, topology: Mapping[str, Any]) -> None:
        """`topology` is as `written` gives it."""
        prefixes, host_mtu = topology["prefixes"], topology["host_mtu"]
        self.mtu: int = min(max(topology["link_mtu"] or 0, host_mtu + _HEADROOM), _LARGEST_MTU)
        """Of links and device ports."""
        sysctl("ipv6/conf/default/disable_ipv6", 1)  # or each port would send packets of its own
        self.ovs = OpenVSwitch(folder)
        self.bridges = {site: f"site{number}" for number, site in enumerate(prefixes, 1)}
        self.hosts = {site: hosts.Host(number, host_mtu) for number, site in enumerate(prefixes, 1)}
        self.links: dict[str, tuple[Port, Port]] = {}
        self.devices: dict[str, Port] = {}
        self.cut: set[str] = set()
        self.addresses = Addresses(prefixes)
        self._last_port = dict.fromkeys(prefixes, _HOST_PORT)
        self._cables = 0
        self._configure(prefixes)
        self._plug(Port(site, _HOST_PORT, host.port) for site, host in self.hosts.items())
        self.lay({link["name"]: link["between"] for link in topology["links"]})

    def lay(self, links: Mapping[str, Sequence[str]]) -> None:
        """Adds the links that it lacks, each with its two sites."""
        new = {}
        for name, (here, there) in links.items():
            if [port.site for port in self.links.get(name, ())] != [here, there]:
                self._cables += 1
                new[name] = self._port(here, f"link{self._cables}a"), self._port(there, f"link{self._cables}b")
        if new:
            ends = [(near.interface, far.interface) for near, far in new.values()]
            ip(f"link add {a} up mtu {self.mtu} type veth peer name {b} mtu {self.mtu}" for a, b in ends)
            ip(f"link set {b} up" for _, b in ends)
            self._plug(port for pair in new.values() for port in pair)
            self.links |= new
            self.cut -= new.keys()

    def set_carrier(self, link: str, *, up: bool) -> None:
        ip(f"link set {port.interface} {'up' if up else 'down'}" for port in self.links[link])
        (self.cut.discard if up else self.cut.add)(link)

    def attach(self, device: str, site: str) -> int:
        """A network namespace for the device, whose eth0 leads to the site's switch.

        Nodes cannot share one: DPDK numbers an AF_PACKET port's fanout group by chance, and two would collide.
        """
        port, network = self._port(site, f"device{len(self.devices) + 1}"), new_network()
        with inside(network):
            sysctl("ipv6/conf/default/disable_ipv6", 1)
        hosts.lead_into(network, port.interface, self.mtu)
        with inside(network):
            ip(["link set eth0 up"])
        self._plug([port])
        self.devices[device] = port
        return network

    def node_port(self) -> str:
        """How a node opens its eth0. A tap would spare the veth pair, but DPDK's cannot send 1,500 bytes in NSH."""
        return packet_ports(["eth0"], self.mtu)[0]

    def serve(self, chain: str, wishes: Sequence[Wish]) -> None:
        pairs = self.addresses.pairs
        before = [pair.wish for pair in pairs.get(chain, ())]
        self.addresses.serve(chain, wishes)
        # Other chains from the same site may have been given new addresses.
        sources = {wish.source for wish in (*before, *wishes)}
        near = (pair.wish for each in pairs.values() for pair in each if pair.wish.source in sources)
        self._configure({site for wish in (*before, *near) for site in (wish.source, *wish.exits)})

    def wiring(self) -> dict[str, Any]:
        """The `sites` of a wiring file."""
        sites: dict[str, Any] = {
            site: {
                "switch": self.ovs.address(self.bridges[site]),
                "links": {},
                "hosts": {
                    "port": _HOST_PORT,
                    "next_hop": host.mac,
                    "gateway": str(GATEWAYS[4]),
                    "gateway6": str(GATEWAYS[6]),
                    "gateway_mac": hosts.GATEWAY_MAC,
                },
            }
            for site, host in self.hosts.items()
        }
        for name, ends in self.links.items():
            for port in ends:
                sites[port.site]["links"][name] = port.number
        return sites

    def _port(self, site: str, interface: str) -> Port:
        self._last_port[site] += 1
        return Port(site, self._last_port[site], interface)

    def _plug(self, ports: Iterable[Port]) -> None:
        bridges: dict[str, dict[int, str]] = {}
        for port in ports:
            bridges.setdefault(self.bridges[port.site], {})[port.number] = port.interface
        self.ovs.add(bridges)

    def _configure(self, sites: Iterable[str]) -> None:
        for site in sites:
            self.hosts[site].configure(self.addresses.owned[site], self.addresses.routes(site))
