"""Flow records into and out of the virtual FPGA board and the P4 switch.

    python -m benchmarks.hardware_records [fpga|p4] [FLOWS]

Each device is called in this process. The P4 switch's times are the clock's, with its server. The board's are those of
a simulation, so it also gives what would set a card's rate: the RTL's cycles, the register accesses, and the CPU time
of the host outside those. That is an upper bound, as it includes the timing.
`benchmarks.migration` has whole moves.
"""

import sys
import time
from contextlib import contextmanager
from ipaddress import IPv4Address
from operator import sub
from threading import current_thread, main_thread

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


class Costs:
    """Counts what this thread's register accesses take."""

    def __init__(self, card):
        self.card, self.accesses, self.cycles, self.inside = card, 0, 0, 0.0
        card.read, card.write = map(self._counted, (card.read, card.write))

    def so_far(self):
        return self.cycles, self.accesses, time.thread_time() - self.inside

    def _counted(self, access):
        def counted(*arguments):
            if current_thread() is not main_thread():
                return access(*arguments)
            began, cycle = time.thread_time(), self.card._models.state.cycle
            answer = access(*arguments)
            self.accesses, self.cycles = self.accesses + 1, self.cycles + self.card._models.state.cycle - cycle
            self.inside += time.thread_time() - began
            return answer

        return counted


@contextmanager
def running(kind):
    """The device, and a way to read its costs so far."""
    if kind == "fpga":
        with Board(holds=list(SETTINGS)) as board:
            yield board.device, Costs(board.card).so_far
    else:
        with hypervisor() as service, Rack(service) as rack:
            yield rack.driver(), tuple


def records(function, numbers):
    def one(number):
        high, port = divmod(number, 60_000)
        key = FlowKey(IPv4Address(0x0A000001 + number % 997), IPv4Address("198.51.100.7"), 17, 1024 + port, 443)
        binding = {"address": f"203.0.113.{1 + high}", "port": 1024 + port}
        return FlowRecord(key, key.flow_hash(), 1, binding if function == "nat" else {"opened": "forward"})

    return record_pages(map(one, numbers))


def measure(kind, flows):
    """Gives each job, with its records, its seconds and its costs."""
    with running(kind) as (device, costs):
        config = config_of(*SETTINGS, settings=SETTINGS)
        config = config._replace(roles={name: role._replace(flows=flows) for name, role in config.roles.items()})
        for name in SETTINGS:
            device.deploy(TOKEN, InstanceSpec(name, name))
        device.configure(TOKEN, "web", config)
        rows = []

        def timed(job, count, call, *arguments):
            began, before = time.perf_counter(), costs()
            answer = call(*arguments)
            rows.append((job, count, time.perf_counter() - began, list(map(sub, costs(), before))))
            return answer

        def take(name, pages, replace=False):
            for page in pages:
                device.migrate(TOKEN, name, "web", Records(page), Keys(page) if replace else ())

        for name in SETTINGS:
            few = records(name, range(_FEW))
            timed(f"{name}: take all", flows, take, name, records(name, range(flows)))
            whole = timed(f"{name}: give all", flows, device.read_flows, name, "web")
            none = timed(f"{name}: give what changed", 0, device.read_flows, name, "web", whole.cursor)
            timed(f"{name}: replace a few", _FEW, take, name, few, True)
            some = timed(f"{name}: give what changed", _FEW, device.read_flows, name, "web", none.cursor)
            timed(f"{name}: replace all", flows, take, name, whole.pages, True)
            given = [len(Records(*each.pages)) for each in (whole, none, some)]
            if given != [flows, 0, _FEW]:
                sys.exit(f"{name} gave {given} records")
        timed("start a hold", 0, device.configure, TOKEN, "web", config._replace(hold=Hold((FORWARD,))))
        timed("passage", 0, device.passage, "web")
        timed("end the hold", 0, device.configure, TOKEN, "web", config)
    return rows


def main(kind=None, flows=None):
    print("| Device | Job | Records | ms | Records a second | Cycles each | Accesses each | Host's µs each |")
    print("|---" * 8 + "|")
    for each in [kind] if kind else FLOWS:
        for job, count, seconds, costs in measure(each, int(flows or FLOWS[each])):
            rate = f"{count / seconds:,.0f}" if count > _FEW else ""
            spent = [f"{cost * unit / max(count, 1):,.0f}" for cost, unit in zip(costs, (1, 1, 1e6), strict=False)]
            cells = each, job, f"{count:,}", f"{1000 * seconds:,.1f}", rate, *(spent or [""] * 3)
            print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
