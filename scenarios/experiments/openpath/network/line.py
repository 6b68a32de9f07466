"""The lab of the figures that send real traffic: clients at one site, and a server and their target at the other."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from ipaddress import IPv4Network
from typing import Any

import numpy as np

from nfweave.dashboards.page import Axis
from nfweave.lab.attacks import own
from nfweave.lab.session import Lab
from nfweave.models.readers.scenario import read_scenario
from nfweave.scenarios.experiments.run import RunError

NEAR, FAR = "edge", "core"
CLIENTS, FORGED = IPv4Network("172.16.128.0/17"), IPv4Network("172.16.64.0/18")
SET_UP = "In the lab, two hosts are joined by two Open vSwitch bridges, and a chain's functions run on one DPDK node."
TIME = Axis("Time (s)")
STEP = 0.25
"""The seconds that a rate is counted over."""


def target(number: int = 1) -> str:
    return f"172.17.0.{number}"


def chain(number: int, *functions: str, **keys: Any) -> dict[str, Any]:
    """It takes what clients and forgers send to the target of that number."""
    ends = {"from": NEAR, "to": FAR, "match": {"src": "172.16.0.0/16", "dst": f"{target(number)}/32"}}
    return {"name": f"chain-{number}", "functions": list(functions), "rate": "1Gbps", **ends, **keys}


@contextmanager
def line(*chains: Mapping[str, Any], **functions: Sequence[str]) -> Iterator[Lab]:
    """`functions` are the experiment's own, by their blocks."""
    profile = {"latency": "20us", "throughput": "10Gbps", "needs": {"cores": 1}}
    scenario = {
        "topology": {
            "sites": [NEAR, FAR],
            "links": [{"between": [NEAR, FAR], "capacity": "10Gbps", "latency": "10us"}],
        },
        "devices": [{"name": "server", "site": FAR, "cost": 1}],
        "functions": {name: {"server": profile, "blocks": list(blocks)} for name, blocks in functions.items()},
        "chains": list(chains),
    }
    with Lab.up(read_scenario(scenario)) as lab:
        status = lab.status()
        if status["left_out"] or any(each["state"] != "active" for each in status["chains"]):
            raise RunError(
                f"a chain did not start: {status['left_out'] or [each['error'] for each in status['chains']]}"
            )
        own(lab, NEAR, str(CLIENTS))
        yield lab


def clients(count: int, first: int = 1) -> list[str]:
    return [str(CLIENTS[first + number]) for number in range(count)]


def rates(times: Sequence[float], began: float, seconds: float) -> Iterator[tuple[float, float]]:
    """The middle of each step since `began`, and the events a second in it."""
    counts, edges = np.histogram(np.subtract(times, began), round(seconds / STEP), (0, seconds))
    return zip((edges[:-1] + STEP / 2).tolist(), (counts / STEP).tolist(), strict=True)
