"""Flow records into and out of the virtual FPGA board and the P4 switch.

    python -m benchmarks.hardware_records [fpga|p4] [FLOWS]

Each device is called in this process, and its table is as large as the flows need. Times are the clock's. The board's
are those of a simulation, so its register accesses are counted too: a card's speed follows from those.
"""

import sys
import time
from contextlib import contextmanager
from ipaddress import IPv4Address

from nfweave.models.flow_pages import Keys, Records, record_pages
from nfweave.models.flows import FlowKey, FlowRecord
from nfweave.models.holdings import InstanceSpec
from nfweave.models.holds import Hold
from nfweave.models.rules import FirewallConfig, NatConfig
from nfweave.nodes.p4.runtime.service import hypervisor
from tests.fpga.boards import Board
from tests.nodes.configs import FORWARD, config_of
from tests.p4.devices import TOKEN, Rack

SETTINGS = {"firewall": FirewallConfig(default="allow"), "nat": NatConfig(public="203.0.113.0/30")}
FLOWS = {"fpga": 1500, "p4": 20_000}
_FEW = 10


@contextmanager
def running(kind):
    """The device, and a way to count its register accesses."""
    if kind == "fpga":
        with Board(holds=list(SETTINGS)) as board:
            yield board.device, lambda: board.card._accesses
    else:
        with hypervisor() as service, Rack(service) as rack:
            yield rack.driver(), None


def records(function, numbers):
    def one(number):
        high, port = divmod(number, 60_000)
        key = FlowKey(IPv4Address(0x0A000001 + number % 997), IPv4Address("198.51.100.7"), 17, 1024 + port, 443)
        binding = {"address": f"203.0.113.{1 + high}", "port": 1024 + port}
        return FlowRecord(key, key.flow_hash(), 1, binding if function == "nat" else {"opened": "forward"})

    return record_pages(map(one, numbers))


def measure(kind, flows):
    """Gives each job, with its records, its seconds and its register accesses."""
    with running(kind) as (device, accesses):
        config = config_of(*SETTINGS, settings=SETTINGS)
        config = config._replace(roles={name: role._replace(flows=flows) for name, role in config.roles.items()})
        for name in SETTINGS:
            device.deploy(TOKEN, InstanceSpec(name, name))
        device.configure(TOKEN, "web", config)
        rows = []

        def timed(job, count, call, *arguments):
            began, before = time.perf_counter(), accesses and accesses()
            answer = call(*arguments)
            rows.append((job, count, time.perf_counter() - began, accesses and accesses() - before))
            return answer

        def take(name, pages, leaving=()):
            for page in pages:
                device.migrate(TOKEN, name, "web", Records(page), Keys(*leaving))

        for name in SETTINGS:
            few = records(name, range(_FEW))
            timed(f"{name}: take all", flows, take, name, records(name, range(flows)))
            whole = timed(f"{name}: give all", flows, device.read_flows, name, "web")
            none = timed(f"{name}: give what changed", 0, device.read_flows, name, "web", whole.cursor)
            timed(f"{name}: replace a few", _FEW, take, name, few, few)
            some = timed(f"{name}: give what changed", _FEW, device.read_flows, name, "web", none.cursor)
            given = [len(Records(*each.pages)) for each in (whole, none, some)]
            if given != [flows, 0, _FEW]:
                sys.exit(f"{name} gave {given} records")
        timed("start a hold", 0, device.configure, TOKEN, "web", config._replace(hold=Hold((FORWARD,))))
        timed("passage", 0, device.passage, "web")
        timed("end the hold", 0, device.configure, TOKEN, "web", config)
    return rows


def main(kind=None, flows=None):
    print("| Device | Job | Records | ms | Records a second | Register accesses |\n|---|---|---|---|---|---|")
    for each in [kind] if kind else FLOWS:
        for job, count, seconds, accesses in measure(each, int(flows or FLOWS[each])):
            rate = f"{count / seconds:,.0f}" if count > _FEW else ""
            print(f"| {each} | {job} | {count:,} | {1000 * seconds:,.1f} | {rate} | {accesses or ''} |")


if __name__ == "__main__":
    main(*sys.argv[1:])
