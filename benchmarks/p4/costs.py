"""What a packet costs on the P4 switch, beside what the planner reckons from the compiler's count of tables.

    python -m benchmarks.p4.costs

Each function of the catalogue gets 64-byte packets of 2,048 open TCP connections, in NSH, and is charged its dearer
direction. Each packaged program gets the traffic of `benchmarks.p4`, and is reckoned by its slowest packet, as a
tenant's is. A cost is the median of the worker's CPU time over 15 rounds, with no port's work in it.
"""

from statistics import median

from nfweave.fpga.synthesis.cycles import Flow
from nfweave.lab.hypervisor import Hypervisor
from nfweave.lab.p4 import LocalSwitch
from nfweave.lab.replay import nsh
from nfweave.lab.replay.p4 import P4Target
from nfweave.lab.replay.targets import Packet, Trial
from nfweave.models.catalogue import catalogue
from nfweave.models.p4.profiles import profile_of
from nfweave.models.units import PACKET_RATE
from nfweave.nodes.p4.switch import Frame
from nfweave.scenarios.experiments.hypervdp import workload

FLOWS, PACKETS, ROUNDS = 2048, 50_000, 15
SYN, ACK = 0x02, 0x10
SETTINGS = {
    "firewall": {"rules": [{"action": "allow", "proto": "tcp", "dst_port": 80}]},
    "nat": {"public": "203.0.113.1"},
    "load_balancer": {"address": "10.2.0.1", "backends": [f"10.3.0.{n}" for n in range(1, 17)]},
    "router": {"routes": [{"to": "0.0.0.0/0", "via": "02:00:00:00:00:01"}]},
    "rate_limiter": {"rate": "100Gbps", "burst_bytes": 10**9},
    "elephant_detector": {"elephant_bytes": 10**9},
}


def cost(switch, frames):
    timings = [switch.loop(frames, PACKETS) for _ in range(ROUNDS)]
    assert all(each.sent == PACKETS for each in timings)
    return median(each.seconds for each in timings) / PACKETS * 1e9


def of_function(local, name):
    trial = Trial([name], catalogue().functions, {name: SETTINGS[name]} if name in SETTINGS else {}, flows=2 * FLOWS)
    flows = [
        Flow(bytes([10, 1, n >> 8, n & 255, 10, 2, 0, 1]), (40_000 + n << 16 | 80).to_bytes(4)) for n in range(FLOWS)
    ]
    with P4Target(local).rig(trial) as rig:
        replies = [Flow.answering(each) for each in rig.send([Packet(flow.frame(flags=SYN)) for flow in flows])]
        assert all(rig.send([Packet(flow.frame(flags=SYN | ACK), reverse=True) for flow in replies]))
        assert all(rig.send([Packet(flow.frame()) for flow in flows]))
        ways = enumerate((flows, replies), 1)
        framed = ([Frame(nsh.wrap(flow.frame(64), path), 0, local.time) for flow in way] for path, way in ways)
        return max(cost(local.service.switch, frames) for frames in framed)


def main():
    print(f"{'':18}  Measured, ns  Reckoned, ns")
    with LocalSwitch() as local:
        for name, function in catalogue().functions.items():
            if function.p4:
                print(f"{name:18}  {of_function(local, name):12.0f}  {1e9 / function.p4.packet_rate:12.0f}")
    with Hypervisor() as switch:
        for name in ("l2_switch", "router", "source_guard", "firewall", "qos"):
            switch.host("plane", workload.plane([name]))
            measured = cost(switch, [Frame(each) for each in workload.traffic()])
            reckoned = 1e9 / PACKET_RATE.parse(profile_of(workload.guest(name).compiled.program)["packet_rate"])
            print(f"{name + '.p4':18}  {measured:12.0f}  {reckoned:12.0f}")


if __name__ == "__main__":
    main()
