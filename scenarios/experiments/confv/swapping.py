"""CoNFV's reconfiguration test, in a lab and on a timeline.

A SYN-flood detector has the FPGA, which cannot hold both cores, and an SQL-injection detector outgrows its server.
"""

import json
import socket
import time
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from datetime import datetime
from threading import Event
from typing import Any, NamedTuple

from nfweave.lab.session import Lab
from nfweave.lab.traffic import bound, until
from nfweave.models.catalogue import catalogue
from nfweave.models.history import History
from nfweave.models.progress import silent
from nfweave.models.readers.scenario import read_scenario
from nfweave.models.written import entry
from nfweave.orchestrator.timelines.run import run_timeline
from nfweave.scenarios.experiments.run import RunError
from nfweave.southbound.simulated.device import SLOWDOWN

FLOOD, SQLI = "syn_flood_detector", "sqli_detector"
# Rates are in Mbit/s on the timeline, and in packets a second in the lab.
SERVER = {FLOOD: 442, SQLI: 408}
CALM = {FLOOD: 300, SQLI: 200}
SURGE = 600
CALM_SECONDS = 3

_LUTS = {FLOOD: 16_273, SQLI: 86_127}
_TICK, _AFTER_SECONDS, _PATIENCE_SECONDS = 0.005, 3, 90
_PAYLOAD_BYTES, _RECEIVE_BYTES = 58, 1 << 22


class Swap(NamedTuple):
    """Times are seconds from the first packet."""

    sent: dict[str, list[float]]
    arrived: dict[str, list[tuple[float, int]]]
    """By function: when, and the packet's number."""
    events: dict[str, float]
    """The first of each kind."""


def on_a_timeline(reconfiguration: str, seconds: int) -> History:
    servers = {name: {"throughput": f"{mbps}Mbps"} for name, mbps in SERVER.items()}
    chains = [_chain(name, f"{mbps}Mbps") for name, mbps in CALM.items()]
    load = {"chains": SQLI, "steps": {f"{CALM_SECONDS}s": SURGE / CALM[SQLI]}}
    timeline = {"duration": f"{seconds}s", "interval": "500ms", "load": load, "simulate": False}
    scenario = read_scenario(_scenario(servers, reconfiguration, timeline) | {"chains": chains})
    return run_timeline(scenario, "online", None, silent)[0]


def in_a_lab(reconfiguration: str) -> Swap:
    servers = {name: {"throughput": "1Gbps", "packet_rate": f"{SLOWDOWN * pps}pps"} for name, pps in SERVER.items()}
    with (
        Lab.up(read_scenario(_scenario(servers, reconfiguration, {}))) as lab,
        lab.client() as api,
        ExitStack() as stack,
    ):
        chains = {name: lab.book(_chain(name, "1Mbps")) for name in CALM}

        def places() -> list[str]:
            routes = (api.get(f"chains/{each['id']}").json()["routes"] for each in chains.values())
            return [route["instances"][0].partition("@")[2].partition("-")[0] for each in routes for route in each]

        def events() -> Iterator[Any]:
            lines = api.get("events", params={"follow": False}).text.splitlines()
            return (json.loads(line.removeprefix("data:")) for line in lines if line.startswith("data:"))

        def swapped() -> bool:
            time.sleep(0.5)
            return any(each["kind"] == "operation.succeeded" and _when(each) > began for each in events())

        if places() != ["fpga", "server"]:
            raise RunError(f"the detectors began on {places()}")
        for number in (1, 2):
            api.put(f"faults/device:server-b-{number}", json={"fault": "slow"}).raise_for_status()
        ends = {name: _ends(lab, stack, each["addresses"][0]["dst"]) for name, each in chains.items()}
        swap, over = Swap({name: [] for name in CALM}, {name: [] for name in CALM}, {}), Event()
        with ThreadPoolExecutor(1) as pool:
            began = time.time()
            playing = pool.submit(_play, ends, swap, over)
            try:
                done = until(swapped, _PATIENCE_SECONDS)
                time.sleep(_AFTER_SECONDS)
            finally:
                over.set()
            playing.result()
        for each in (each for each in events() if _when(each) > began):
            swap.events.setdefault(each["kind"], _when(each) - began)
        if not done or places() != ["server", "fpga"]:
            raise RunError(f"the detectors ended on {places()}, after {', '.join(swap.events) or 'no event'}")
    return swap


def _scenario(servers: Mapping[str, Any], reconfiguration: str, timeline: Mapping[str, Any]) -> dict[str, Any]:
    links = [{"between": ["a", "b"]}, {"between": ["b", "c"]}]
    return {
        "topology": {"sites": list("abc"), "links": links, "link_capacity": "10Gbps", "link_latency": "10us"},
        "devices": [
            {"name": "server", "site": "b", "count": 2, "cost": 1, "capacity": {"cores": 1}},
            {"name": "fpga", "site": "b", "owned": 1, "capacity": {"luts": 100_000}},
        ],
        "functions": {
            name: {
                "blocks": entry(catalogue().functions[name])["blocks"],
                "server": {"latency": "10us", "needs": {"cores": 1}, **servers[name]},
                "fpga": {"latency": "1us", "throughput": "1Gbps", "needs": {"luts": luts}},
            }
            for name, luts in _LUTS.items()
        },
        "timeline": {"scaling": "off", "rebalancing": {"reconfiguration": reconfiguration}, **timeline},
    }


def _chain(function: str, rate: str) -> dict[str, Any]:
    number = list(CALM).index(function)
    match = {"src": f"172.16.{number}.0/24", "dst": f"172.17.{number}.0/24"}
    terms = {"rate": rate, "reverse_rate": 0, "traffic": {"packet_size": 100}, "match": match}
    return {"name": function, "from": "a", "to": "c", "functions": [function], **terms}


def _when(event: Mapping[str, str]) -> float:
    return datetime.fromisoformat(event["time"]).timestamp()


def _ends(lab: Lab, stack: ExitStack, address: str) -> tuple[socket.socket, socket.socket]:
    far = stack.enter_context(bound(lab, "c", socket.SOCK_DGRAM, address, 0))
    far.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, _RECEIVE_BYTES)
    far.setblocking(False)
    near = stack.enter_context(lab.socket("a", kind=socket.SOCK_DGRAM))
    near.connect(far.getsockname())
    return near, far


def _play(ends: Mapping[str, tuple[socket.socket, socket.socket]], swap: Swap, over: Event) -> None:
    """It listens for a second after the last packet."""
    began, last = time.monotonic(), 0.0
    while (now := time.monotonic() - began) < last + 1 or not over.is_set():
        last = last if over.is_set() else now
        for name, (near, far) in ends.items():
            more = (SURGE - CALM[SQLI]) * max(last - CALM_SECONDS, 0) if name == SQLI else 0
            while len(sent := swap.sent[name]) < CALM[name] * last + more:
                near.send(len(sent).to_bytes(4).ljust(_PAYLOAD_BYTES, b"."))
                sent.append(now)
            with suppress(BlockingIOError):
                while True:
                    swap.arrived[name].append((now, int.from_bytes(far.recv(4))))
        time.sleep(_TICK)
