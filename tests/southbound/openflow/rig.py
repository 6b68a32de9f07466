"""Networks of real Open vSwitch bridges with dummy ports, and the contract's bench for one of them."""

import re
import socket
from contextlib import suppress
from itertools import count

from scapy.layers.inet import IP, UDP
from scapy.layers.l2 import Ether

import nfweave
from nfweave.models.agents.channel import endpoint
from nfweave.models.drivers import UnreachableError
from nfweave.models.parts import device_named
from nfweave.models.readers.wiring import read_wiring
from nfweave.nodes.agent.listening import Listener
from nfweave.nodes.agent.server import Agent
from nfweave.southbound.contract.benches import TOKEN
from nfweave.southbound.network import NetworkDriver
from nfweave.southbound.openflow.neighbours import announcement
from nfweave.southbound.openflow.pipeline import Table
from nfweave.southbound.simulated import SimulatedDriver
from tests.waiting import until

HOSTS = 1
NEXT_HOP = "02:00:00:00:00:99"
_serials = count()


def scenario_of(*links, **more):
    """Each link is two sites with a hyphen between."""
    sites = sorted({site for link in links for site in link.split("-")})
    links = [{"between": link.split("-"), "latency": "10us", "capacity": "10Gbps"} for link in links]
    return nfweave.load({"topology": {"sites": sites, "links": links}, "devices": [], **more})


def udp(src, dst, src_port=40000, dst_port=443):
    """100 bytes."""
    ethernet = Ether(src=NEXT_HOP, dst="02:6e:66:00:00:01")
    return bytes(ethernet / IP(src=str(src), dst=str(dst)) / UDP(sport=src_port, dport=dst_port) / bytes(58))


class Rig:
    """A bridge for each site. Hosts are on port 1, and links are wired by name. `cabled` joins their ends."""

    def __init__(self, ovs, scenario, *, cabled=True):
        self.ovs, self.scenario, self._drivers = ovs, scenario, []
        self.agents, self.simulated = {}, SimulatedDriver(scenario)
        serial, links = next(_serials), scenario.network.links
        self.bridges = {site: f"r{serial}{site}" for site in scenario.network.sites}
        self.ports = {site: {"hosts": HOSTS} for site in self.bridges}
        for link in links.values():
            for site in link.between:
                self.ports[site][link.name] = len(self.ports[site]) + 1
        ovs.add(
            {
                self.bridges[site]: {n: self.port(site, use) for use, n in uses.items()}
                for site, uses in self.ports.items()
            }
        )
        if cabled:
            self.cable(*([(site, link.name) for site in link.between] for link in links.values()))
        self.wiring = {
            "sites": {
                site: {
                    "switch": ovs.address(bridge),
                    "links": {use: self.port(site, use) for use in self.ports[site] if use != "hosts"},
                    "hosts": {"port": HOSTS, "next_hop": NEXT_HOP},
                }
                for site, bridge in self.bridges.items()
            },
            "devices": {},
        }

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for agent in self.agents.values():
            agent.close()
        for driver in self._drivers:
            driver.close()
        self.ovs.vsctl(*(word for bridge in self.bridges.values() for word in ("--", "del-br", bridge)))

    def port(self, site, use):
        return f"{self.bridges[site]}p{self.ports[site][use]}"

    def cable(self, *cables):
        """Each is two ends, and each end a site and a link."""
        words = []
        for ends in cables:
            for near, far in (ends, ends[::-1]):
                words += ["--", "set", "interface", self.port(*near), "type=patch", f"options:peer={self.port(*far)}"]
        self.ovs.vsctl(*words)

    def add_device(self, name):
        """A simulated one behind a real agent. A bridge of its own returns its packets, as a node would."""
        site = device_named(self.scenario, name)[1]
        self.ports[site][name], self.ports[name] = len(self.ports[site]) + 1, {"switch": 1}
        self.bridges[name] = f"{self.port(site, name)}d"
        near, far = self.port(site, name), self.port(name, "switch")
        self.ovs.add({self.bridges[site]: {self.ports[site][name]: near}, self.bridges[name]: {1: far}})
        self.cable(((site, name), (name, "switch")))
        rules = self.ovs.folder / "returning"
        rules.write_text(
            "".join(f"dl_type=0x894f,nsh_si={n},actions=set_field:{n - 1}->nsh_si,in_port\n" for n in range(240, 256))
        )
        self.ofctl("add-flows", name, str(rules))
        address = f"unix:{self.ovs.folder}/{near}.agent"
        self.agents[name] = Agent(self.simulated.device(name), Listener(endpoint(address), None))
        self.wiring["devices"][name] = {"port": near, "agent": address}

    def everything(self):
        devices = {name: self.simulated.device(name).get_state()[:2] for name in self.agents}
        return {site: self.held(site) for site in self.scenario.network.sites} | devices

    def driver(self, **options):
        """A new one, which knows only what a new process would."""
        self._drivers.append(NetworkDriver(self.scenario, read_wiring(self.wiring, self.scenario), **options))
        return self._drivers[-1]

    def ofctl(self, command, site, *arguments):
        return self.ovs.ofctl(command, self.bridges[site], *arguments)

    def held(self, site):
        """Every flow, group and meter, as Open vSwitch's own tool shows them."""
        flows = self.ovs.ofctl("--no-stats", "dump-flows", self.bridges[site]).splitlines()
        groups = self.ofctl("dump-groups", site).splitlines()[1:]
        meters = re.findall(r"meter=\d+.*\n.*", self.ofctl("dump-meters", site))
        return sorted(each.strip() for each in (*flows, *groups, *meters))

    def send(self, site, *frames, use="hosts"):
        """Returns once the switch has dealt with them, and counted them."""
        before = self._counts(site, "rx")[use]
        self.ovs.appctl("netdev-dummy/receive", self.port(site, use), *(frame.hex() for frame in frames))
        until(lambda: self._counts(site, "rx")[use] >= before + len(frames))
        self.ovs.appctl("revalidator/purge")

    def sent(self, site):
        """Packets, by link or `hosts`."""
        return self._counts(site, "tx")

    def _counts(self, site, way):
        found = dict(re.findall(rf"(?s)port +(\d+):.*?{way} pkts=(\d+)", self.ofctl("dump-ports", site)))
        return {use: int(found[str(number)]) for use, number in self.ports[site].items()}


class SwitchBench:
    """Site b of a-b-c. With `keys`, it listens for TLS."""

    links = ("a-b", "b-c")

    def __init__(self, rig, keys=None):
        self.rig, self._keys, self._events = rig, keys, count()
        self._bridge = rig.bridges["b"]
        self._socket = rig.ovs.folder / f"{self._bridge}.mgmt"
        if keys:
            with socket.create_server(("127.0.0.1", 0)) as free:
                port = free.getsockname()[1]
            self._target = f"pssl:{port}:127.0.0.1"
            self._listen(self._target)
            rig.wiring["keys"] = str(keys)
            rig.wiring["sites"]["b"]["switch"] = f"ssl:127.0.0.1:{port}"
        self.part = rig.driver().switch("b")
        self._await(True)

    def reboot(self):
        self.rig.ovs.restart()
        self._await(True)

    def connect(self, connected):
        aside = self._socket.with_suffix(".aside")
        if self._keys:
            self._listen(*[self._target] * connected)
        elif connected:
            aside.rename(self._socket)
        else:
            self._socket.rename(aside)
        self._await(connected)

    def cause_event(self):
        stranger = f"stranger {next(self._events)}"
        self.part.steer(TOKEN, "absent", None)
        self.rig.send("b", announcement(stranger, "a-b"), use="a-b")
        until(lambda: stranger in str(self.part.wiring_faults()))

    def set_carrier(self, link, up):
        self.rig.ovs.appctl("netdev-dummy/set-admin-state", self.rig.port("b", link), "up" if up else "down")
        until(lambda: ("LINK_DOWN" in self.rig.ofctl("dump-ports-desc", "b")) != up)

    def limit_table(self, entries):
        held = self.rig.ofctl("dump-flows", "b", f"table={Table.PATH:d}").count("cookie=")
        table = "--id=@t", "create", "Flow_Table", f"flow_limit={held + entries}", "overflow_policy=refuse"
        self.rig.ovs.vsctl("--", *table, "--", "set", "Bridge", self._bridge, f"flow_tables:{Table.PATH:d}=@t")

    def add_foreign_rule(self):
        self.rig.ofctl("add-flow", "b", "cookie=7,priority=500,dl_dst=01:80:c2:00:00:00,actions=drop")

    def foreign_rules(self):
        return self.rig.ofctl("dump-flows", "b", "cookie=7/-1").count("cookie=")

    def output(self, packet):
        before = self.rig.sent("b")
        self.rig.send("b", udp(packet.src, packet.dst, packet.src_port, packet.dst_port))
        return next((use for use, packets in self.rig.sent("b").items() if packets > before[use]), None)

    def _listen(self, *targets):
        self.rig.ovs.vsctl("set-controller", self._bridge, *targets)

    def _await(self, connected):
        def reached():
            self.part.connection.redial()
            with suppress(UnreachableError):
                return bool(self.part.connection.session())
            return False

        until(lambda: reached() == connected)
