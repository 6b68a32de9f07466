"""Builds the fat tree, and sends TCP flows across it. It is run as the first process of new namespaces."""

import asyncio
import json
import os
import socket
import sys
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from ipaddress import ip_address
from random import Random
from typing import NamedTuple

from nfweave.lab.addresses import GATEWAYS
from nfweave.lab.fabric import packet_ports
from nfweave.lab.hosts import Host
from nfweave.lab.namespaces import inside, new_network
from nfweave.lab.programs import ip, sysctl
from nfweave.nodes.p4.switch import Switch
from nfweave.scenarios.experiments.hypervdp.contest import CONTESTANTS
from nfweave.scenarios.experiments.hypervdp.fat_tree import ENDS, SERVERS, Design, End, Kind, Place, designs

MOUSE = 10_000
_MTU, _PORT = 1500, 5001


class Load(NamedTuple):
    """What each server sends: its elephants one after another, and meanwhile its mice at random times."""

    elephants: int
    elephant_bytes: int
    mouse_gap: float
    """In seconds, on average."""
    seed: int
    contestants: Sequence[str] = tuple(CONTESTANTS)


class Flows(NamedTuple):
    """The seconds that each took, from opening its connection until it heard that all its bytes had come."""

    mice: list[float]
    elephants: list[float]


def _interface(kind: Kind, to: Place) -> str:
    return f"{kind[0]}-{to.tier}{to.number}"


def _cable(tree: Mapping[Place, Design]) -> tuple[dict[Place, int], dict[End, int]]:
    """The network namespaces of the switches, and of the hosts."""
    switches, hosts = {place: new_network() for place in tree}, {}
    for network in switches.values():
        with inside(network):
            sysctl("ipv6/conf/default/disable_ipv6", 1)
    for place, design in tree.items():
        with inside(switches[place]):
            for kind, to in design.ports:
                if to.tier == "host":
                    hosts[End(kind, to.number)] = _host(End(kind, to.number), _interface(kind, to))
                elif place < to:
                    far = f"{_interface(kind, place)} netns /proc/{os.getpid()}/fd/{switches[to]}"
                    ip([f"link add {_interface(kind, to)} type veth peer name {far}"])
    for place, design in tree.items():
        with inside(switches[place]):
            ip(f"link set {_interface(*port)} up" for port in design.ports)
    return switches, hosts


def _host(end: End, interface: str) -> int:
    host = Host(ENDS.index(end), _MTU)
    ip([f"link set {host.port} down", f"link set {host.port} name {interface}"])
    host.configure([ip_address(end.address)], {})
    with inside(host.network):
        ip([f"link set eth0 address {end.mac}", f"neighbour add {GATEWAYS[4]} lladdr {end.next_hop} dev eth0"])
    return host.network


async def _receive(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    count = 0
    while data := await reader.read(1 << 20):
        count += len(data)
    writer.write(count.to_bytes(8))
    writer.close()


async def _send(hosts: Mapping[End, int], source: End, target: End, data: bytes) -> float:
    loop = asyncio.get_running_loop()
    with inside(hosts[source]):
        connection = socket.socket()
    with connection:
        connection.setblocking(False)
        began = time.perf_counter()
        await loop.sock_connect(connection, (target.address, _PORT))
        await loop.sock_sendall(connection, data)
        connection.shutdown(socket.SHUT_WR)
        if (count := int.from_bytes(await loop.sock_recv(connection, 8))) != len(data):
            raise ConnectionError(f"{target.address} got {count:,} of {len(data):,} bytes")
        return time.perf_counter() - began


async def _flows(hosts: Mapping[End, int], load: Load) -> Flows:
    flows, mice = Flows([], []), list[asyncio.Task[float]]()
    pairs = [[(end, peer) for end in ENDS if end.server == server for peer in end.peers] for server in SERVERS]

    async def send_elephants(server: int) -> None:
        for pair in Random(f"{load.seed} elephants {server}").choices(pairs[server], k=load.elephants):
            flows.elephants.append(await _send(hosts, *pair, bytes(load.elephant_bytes)))

    for end, network in hosts.items():
        with inside(network):
            listening = socket.create_server((end.address, _PORT))
        await asyncio.start_server(_receive, sock=listening, limit=1 << 20)
    elephants, random = asyncio.gather(*map(send_elephants, SERVERS)), Random(load.seed)
    due = time.monotonic()
    while not elephants.done():
        mice.append(asyncio.create_task(_send(hosts, *random.choice(random.choice(pairs)), bytes(MOUSE))))
        due += random.expovariate(len(SERVERS) / load.mouse_gap)
        await asyncio.sleep(due - time.monotonic())
    await elephants
    flows.mice.extend(await asyncio.gather(*mice))
    return flows


def _measure(load: Load) -> dict[str, Flows]:
    tree, found = designs(), {}
    networks, hosts = _cable(tree)

    def start(name: str, place: Place) -> Switch:
        with inside(networks[place]):
            switch = CONTESTANTS[name](packet_ports([_interface(*port) for port in tree[place].ports], _MTU), mtu=_MTU)
        for kind, plane in tree[place].planes.items():
            switch.host(kind, plane)
        return switch

    # The kernel waits a while over each port that is opened or closed. After a failure, all end with this process.
    with ThreadPoolExecutor(len(tree)) as pool:
        for name in load.contestants:
            switches = list(pool.map(partial(start, name), tree))
            found[name] = asyncio.run(_flows(hosts, load))
            list(pool.map(Switch.close, switches))
    return found


if __name__ == "__main__":
    json.dump(_measure(Load(*json.load(sys.stdin))), sys.stdout)
