"""How fast a chain's flows move between each pair of device kinds, and what packets meet meanwhile.

    python -m benchmarks.migration [--flows N] [--pairs server:server,...] [--rounds N]
    python -m benchmarks.migration --lab [--pps N] [--pairs ...] [--rounds N]

Every device is a process of its own: a DPDK node or a virtual board behind its agent, or the P4 switch. Servers are
reached through TLS on loopback. The time is that of Mediator.apply up to the release, with simulated switches and no
packets. A flow has a record in the firewall and one in the NAT. With `--lab`, the switches and packets are real.
"""

import argparse
import resource
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, closing, contextmanager
from ipaddress import IPv4Address
from itertools import product
from operator import gt
from statistics import median
from threading import Event

import numpy as np
import psutil

import nfweave
from benchmarks.agent import running
from nfweave.lab.session import Lab
from nfweave.lab.traffic import Stream, until
from nfweave.models.agents.channel import endpoint
from nfweave.models.flow_pages import PAGE, Page, Records, read_flows
from nfweave.models.flows import FlowKey, FlowRecord
from nfweave.models.keys import make_keys
from nfweave.nodes.server.build import build
from nfweave.orchestrator.service.mediator import Mediator
from nfweave.southbound.agent import AgentDevice
from nfweave.southbound.p4runtime import P4Device
from nfweave.southbound.simulated import SimulatedDriver
from tests.builders import square
from tests.lab import touring
from tests.lab.campus import far_address
from tests.southbound.deployments import deployed, route

KINDS = "server", "fpga", "p4"
FUNCTIONS = "firewall", "nat"
SCENARIO = nfweave.load(square(devices=[{"name": kind, "kind": kind, "sites": "all"} for kind in KINDS]))
_PORTS = 60_000


class RealDevices(SimulatedDriver):
    concurrent = True

    def __init__(self, real):
        super().__init__(SCENARIO)
        self.real = real

    def devices(self):
        return list(self.real)

    def device(self, name):
        return self.real[name]


@contextmanager
def started(kind, name, folder, flows):
    if kind == "server":
        with running(folder, name, flows) as device:
            yield device
        return
    address = f"unix:{folder}/{name}"
    command = [sys.executable, "-m", "nfweave", "agent", kind, f"--listen={address}"]
    if kind == "fpga":
        alone = "unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"
        command = [*alone, *command, "--port=lo", "--time=1ms"]
    else:
        command += ["--port=net_null0,no-rx=1"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        try:
            process.stdout.readline()
            with closing((AgentDevice if kind == "fpga" else P4Device)(name, endpoint(address), None)) as device:
                device.functions = SCENARIO.functions
                device.connect()
                yield device
        finally:
            process.terminate()


def pages(function, count):
    """Established TCP connections, from clients that have 8 each. Each block of ports is the first, readdressed."""
    client, server, public = IPv4Address("10.0.0.0"), IPv4Address("198.51.100.1"), IPv4Address("100.64.0.0")
    keys = [FlowKey(client + number // 8, server, 6, 1024 + number, 443) for number in range(min(count, _PORTS))]
    states = (
        {"address": str(public), "port": key.src_port} if function == "nat" else {"opened": "forward"} for key in keys
    )
    first = Page.of([FlowRecord(key, key.flow_hash(), 1, state) for key, state in zip(keys, states, strict=True)])
    for block, done in enumerate(range(0, count, _PORTS)):
        rows = np.frombuffer(first.rows, ">u4").reshape(len(first), -1)[: count - done].copy()
        rows[:, 0] += done // 8
        texts = (str(public + block),) if function == "nat" else first.texts
        yield from (Page(first.fields, texts, rows[at : at + PAGE].tobytes()) for at in range(0, len(rows), PAGE))


def count_flows(device, instance):
    count, cursor, more = 0, None, True
    while more:
        pages, cursor, more = read_flows(device, instance, "chain", cursor)
        count += sum(map(len, pages))
    return count


def cpu_seconds():
    """Of this process and the devices'."""
    own = psutil.Process()
    return sum(sum(each.cpu_times()[:2]) for each in (own, *own.children(recursive=True)))


def most_flows(*kinds):
    return min(SCENARIO.functions[each].profiles[kind].max_flows or 10**9 for each in FUNCTIONS for kind in kinds)


def migrations(source, target, flows, rounds):
    """What the mediator says of each move from the one kind to the other, with the seconds of `apply` as `whole`."""
    names = f"{source}-a-1", f"{target}-b-1"
    public = "100.64.0.0/24" if flows > _PORTS else "100.64.0.0"
    config = {"firewall": {"rules": [{"action": "allow", "dst_port": 443}]}, "nat": {"public": public}}
    there, here = (
        deployed(route("abc", *(f"{each}@{name}" for each in FUNCTIONS)), config=config, flows=flows, rate="10Mbps")
        for name in names
    )
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        make_keys(folder, names)
        real = {name: stack.enter_context(started(name.split("-")[0], name, folder, flows)) for name in names}
        mediator = stack.enter_context(closing(Mediator(SCENARIO, RealDevices(real), Event())))
        mediator.take_over(1, {}, [])
        mediator.apply("chain", there)
        for function in FUNCTIONS:
            for page in pages(function, flows):
                real[names[0]].migrate(1, f"{function}@{names[0]}", "chain", Records(page))
        for turn in range(rounds):
            if turn:
                mediator.apply("chain", there)
            began, used = time.perf_counter(), cpu_seconds()
            mediator.apply("chain", here)
            whole, used = time.perf_counter() - began, cpu_seconds() - used
            if [count_flows(real[names[1]], f"{each}@{names[1]}") for each in FUNCTIONS] != [flows] * len(FUNCTIONS):
                raise SystemExit(f"from {source} to {target}, some flows did not arrive")
            *_, last = (each.detail for each in mediator.observe(probe=False).notices if each.kind == "migrated")
            yield {**last, "whole": whole, "cpu": used}


def report_pairs(pairs, most, rounds):
    build()
    print(
        "| From | To | Flows | Seconds | Flows a second | With the source cleared | Hold, ms | CPU seconds |\n|"
        + "---|" * 8
    )
    for source, target in pairs:
        flows = min(most, most_flows(source, target))
        made = list(migrations(source, target, flows, rounds))
        keys = "seconds", "whole", "held_seconds", "cpu"
        seconds, whole, held, cpu = (median(each[key] for each in made) for key in keys)
        rates = f"{flows / seconds:,.0f} | {flows / whole:,.0f}"
        print(
            f"| {source} | {target} | {flows:,} | {seconds:.3f} | {rates} | {1000 * held:.1f} | {cpu:.2f} |", flush=True
        )
    print(f"The mediator's process grew to {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10} MB.")


def report_lab(pairs, pps, rounds):
    """Only packets from the first move on are judged, as a flow that opens on hardware takes a slower way at first."""
    print("| From | To | Hold, ms | Packets held | Sent | Lost | Overtaken |\n|" + "---|" * 7)
    with Lab.up(nfweave.load(touring.SCENARIO)) as lab, lab.client() as api:
        (chain,) = lab.status()["chains"]
        for source, target in (each for each in pairs if each[0] != each[1] or each[0] == "server"):
            start, end = touring.DEVICES[source], touring.SPARE if source == target else touring.DEVICES[target]
            touring.move(api, chain, start)
            with Stream(lab, "office", "cloud", far_address(chain), pps=pps) as stream:
                assert until(lambda stream=stream: len(stream.returned) > pps)
                first, made = stream.sent, []
                for _ in range(rounds):
                    touring.move(api, chain, start)
                    made.append(touring.move(api, chain, end))
                last = stream.sent
                assert stream.flows()
            held = median(each["held_seconds"] for each in made), median(each["packets_held"] for each in made)
            back = [number for number in stream.returned if first <= number <= last]
            fates = f"{last - first + 1:,} | {last - first + 1 - len(set(back))} | {sum(map(gt, back, back[1:]))}"
            print(f"| {source} | {target} | {1000 * held[0]:.0f} | {held[1]:,.0f} | {fates} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--flows", type=int, default=1_000_000, help="at most; hardware takes as many as it holds")
    parser.add_argument("--pairs", default=",".join(map(":".join, product(KINDS, repeat=2))))
    parser.add_argument("--rounds", type=int, default=1)
    parser.add_argument("--lab", action="store_true")
    parser.add_argument("--pps", type=int, default=1000)
    asked = parser.parse_args()
    chosen = [each.split(":") for each in asked.pairs.split(",")]
    if asked.lab:
        report_lab(chosen, asked.pps, asked.rounds)
    else:
        report_pairs(chosen, asked.flows, asked.rounds)
