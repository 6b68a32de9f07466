"""A chain's flows moved between two real devices by the mediator. The switches are simulated, and no packet flows."""

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from ipaddress import IPv4Address
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event
from typing import Any, NamedTuple

import numpy as np
import psutil

from nfweave.lab.bench.agents import started
from nfweave.lab.programs import LabError
from nfweave.models import plan
from nfweave.models.chains import Chain
from nfweave.models.deployment import Claim, Deployment
from nfweave.models.devices import KINDS, Kind
from nfweave.models.drivers import Device
from nfweave.models.flow_pages import PAGE, Page, Records, read_flows
from nfweave.models.flows import FlowKey, FlowRecord
from nfweave.models.keys import make_keys
from nfweave.models.readers.scenario import read_scenario
from nfweave.models.rules import Match
from nfweave.orchestrator.service.mediator import Mediator
from nfweave.southbound.simulated import SimulatedDriver

FUNCTIONS = "firewall", "nat"
_LINKS = [{"between": list(pair)} for pair in ("ab", "bc", "cd", "da")]
SCENARIO = read_scenario(
    {
        "topology": {"sites": list("abcd"), "links": _LINKS, "link_latency": "50us", "link_capacity": "100Gbps"},
        "devices": [{"name": kind} for kind in KINDS],
    }
)
_PORTS = 60_000


class Move(NamedTuple):
    seconds: float
    """From the first step to the release."""
    held_seconds: float
    whole_seconds: float
    """With the source cleared."""
    cpu_seconds: float
    """Of this process and the devices'."""
    record_bytes: float
    """Of the pages that the target then gives, for each record."""


class RealDevices(SimulatedDriver):
    concurrent = True

    def __init__(self, real: Mapping[str, Any]) -> None:
        super().__init__(SCENARIO)
        self.real = real

    def devices(self) -> list[str]:
        return list(self.real)

    def device(self, name: str) -> Any:
        return self.real[name]


def pages(function: str, count: int) -> Iterator[Page]:
    """Established TCP connections, from clients that have 8 each. Each block of ports is the first, readdressed."""
    client, server, public = IPv4Address("10.0.0.0"), IPv4Address("198.51.100.1"), IPv4Address("100.64.0.0")

    def record(number: int) -> FlowRecord:
        key = FlowKey(client + number // 8, server, 6, 1024 + number, 443)
        bound: dict[str, int | str] = {"address": str(public), "port": key.src_port}
        return FlowRecord(key, key.flow_hash(), 1, bound if function == "nat" else {"opened": "forward"})

    first = Page.of([record(number) for number in range(min(count, _PORTS))])
    for block, done in enumerate(range(0, count, _PORTS)):
        rows = np.frombuffer(first.rows, ">u4").reshape(len(first), -1)[: count - done].copy()
        rows[:, 0] += done // 8
        texts = (str(public + block),) if function == "nat" else first.texts
        yield from (Page(first.fields, texts, rows[at : at + PAGE].tobytes()) for at in range(0, len(rows), PAGE))


def held_pages(device: Device, instance: str) -> Iterator[Page]:
    cursor, more = None, True
    while more:
        found, cursor, more = read_flows(device, instance, "chain", cursor)
        yield from found


def most_flows(*kinds: Kind) -> int:
    """That devices of the catalogue's size hold."""
    return min(SCENARIO.functions[each].profiles[kind].max_flows or 10**9 for each in FUNCTIONS for kind in kinds)


def moves(source: Kind, target: Kind, flows: int, rounds: int, functions: Sequence[str] = FUNCTIONS) -> Iterator[Move]:
    """Each flow has a record in each function. Between rounds they move back."""
    ends = (source, "a"), (target, "b")
    hosts = [plan.Device(name=f"{kind}-{site}-1", type=kind, kind=kind, site=site) for kind, site in ends]
    there, here = (_deployment(host, functions, flows) for host in hosts)
    with TemporaryDirectory(prefix="nfweave-") as folder, ExitStack() as stack:
        make_keys(folder, [host.name for host in hosts])
        real = {host.name: stack.enter_context(started(host.kind, host.name, Path(folder), flows)) for host in hosts}
        old, new = real.values()
        mediator = stack.enter_context(closing(Mediator(SCENARIO, RealDevices(real), Event())))
        mediator.take_over(1, {}, [])
        mediator.apply("chain", there)
        for function, instance in zip(functions, there.hosts, strict=True):
            for page in pages(function, flows):
                old.migrate(1, instance, "chain", Records(page))
        for turn in range(rounds):
            if turn:
                mediator.apply("chain", there)
            began, used = time.perf_counter(), _cpu_seconds()
            mediator.apply("chain", here)
            whole, used = time.perf_counter() - began, _cpu_seconds() - used
            sizes = [[(len(page), len(bytes(page))) for page in held_pages(new, each)] for each in here.hosts]
            if any(sum(count for count, _ in each) != flows for each in sizes):
                raise LabError(f"from {source} to {target}, some flows did not arrive")
            octets = sum(size for each in sizes for _, size in each)
            *_, last = (each.detail for each in mediator.observe(probe=False).notices if each.kind == "migrated")
            yield Move(last["seconds"], last["held_seconds"], whole, used, octets / flows / len(functions))


def _deployment(host: plan.Device, functions: Sequence[str], flows: int) -> Deployment:
    public = "100.64.0.0/24" if flows > _PORTS else "100.64.0.0"
    settings = {"firewall": {"rules": [{"action": "allow", "dst_port": 443}]}, "nat": {"public": public}}
    terms = {"name": "chain", "from": "a", "to": "c", "functions": functions, "rate": "10Mbps", "flows": flows}
    chain = Chain.model_validate(terms | {"config": {each: settings[each] for each in functions}})
    hosts = {f"{each}@{host.name}": host for each in functions}
    route = plan.Route(instances=list(hosts), sites=list("abc"), links=["a-b", "b-c"], share=1)
    return Deployment(chain, [Claim("a", Match(), False), Claim("c", Match(), True)], [route], hosts)


def _cpu_seconds() -> float:
    own = psutil.Process()
    return sum(sum(each.cpu_times()[:2]) for each in (own, *own.children(recursive=True)))
