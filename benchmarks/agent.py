"""What a real agent and node take over each call, through TLS on loopback.

    python -m benchmarks.agent [FLOWS]

Two agents run as `nfweave agent`.
"""

import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from ipaddress import IPv4Address
from pathlib import Path

from nfweave.lab.bench.agents import server
from nfweave.models.flows import FlowKey, FlowRecord
from nfweave.models.holdings import ChainConfig, InstanceSpec, Role, Task, Visit
from nfweave.models.keys import make_keys
from nfweave.models.memory import collect_seldom
from nfweave.models.rules import FirewallConfig, NatConfig
from nfweave.nodes.server.build import build

_CHAINS = 1000
_FUNCTIONS = ("firewall", "nat")


@contextmanager
def timed(what, count=1, unit=None):
    start = time.perf_counter()
    yield
    seconds = time.perf_counter() - start
    print(f"| {what} | {f'{count / seconds:,.0f} {unit} a second' if unit else f'{1000 * seconds / count:,.2f} ms'} |")


def config(number):
    rules = FirewallConfig.model_validate({"rules": [{"action": "allow", "dst_port": 443}]})
    public = NatConfig.model_validate({"public": IPv4Address("100.64.0.0") + number})
    roles = {name: Role(name, settings, 10**6) for name, settings in zip(_FUNCTIONS, (rules, public), strict=True)}
    stages = tuple((Task(name, place),) for place, name in enumerate(_FUNCTIONS))
    return ChainConfig(roles, {2 * number + 1: (Visit(0, stages),), 2 * number + 2: (Visit(0, stages[::-1], True),)})


def move_flows(source, target, count):
    first, far = IPv4Address("10.0.0.0"), IPv4Address("198.51.100.1")
    keys = (FlowKey(first + number // 8, far, 6, 1024 + number % 60_000, 443) for number in range(count))
    records = [FlowRecord(key, key.flow_hash(), 1, {"opened": "forward"}) for key in keys]
    source.migrate(1, "firewall", "0", records)
    with timed("Read flows", count, "records"):
        records = source.get_state(["0"], flows_since=0).flows["firewall", "0"]
    with timed("Write flows", count, "records"):
        target.migrate(1, "firewall", "0", records)
    if len(records) != count or target.inspect(["0"])["chains"]["0"]["firewall"]["flows"] != count:
        raise SystemExit("some flows did not arrive")


def main(flows):
    build()
    collect_seldom()
    configs = [config(number) for number in range(_CHAINS)]
    print("| Call | Takes |\n|---|---|")
    with tempfile.TemporaryDirectory() as keys, ExitStack() as stack:
        make_keys(keys, ["one", "two"])
        with timed("Start an agent, to its first heartbeat", 2):
            one, two = (stack.enter_context(server(name, Path(keys), flows)) for name in ("one", "two"))
        with timed("Heartbeat", 1000):
            for _ in range(1000):
                one.heartbeat(1)
        for device in (one, two):
            for name in _FUNCTIONS:
                device.deploy(1, InstanceSpec(name, name))
            device.configure(1, "0", configs[0])
        move_flows(one, two, flows)
        with timed(f"Configure a firewall and NAT chain, of {_CHAINS:,}", _CHAINS - 1):
            for number in range(1, _CHAINS):
                one.configure(1, str(number), configs[number])
        with timed("Read one chain back", _CHAINS):
            for number in range(_CHAINS):
                one.get_state([str(number)])
        with timed(f"Read {_CHAINS:,} chains back, with load"):
            one.get_state(load=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 1_000_000)
