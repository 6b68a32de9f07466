"""Figure 11: an L2 switch's rate by frame size, on the hypervisor, natively, and on Open vSwitch."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from nfweave.dashboards.page import Axis
from nfweave.dashboards.reproduction import Panel
from nfweave.lab import ovs_dpdk
from nfweave.lab.bench import looping
from nfweave.lab.replay.captures import write_capture
from nfweave.scenarios.experiments.claims import Claim, Data, UntestableError
from nfweave.scenarios.experiments.experiment import Experiment, Finding
from nfweave.scenarios.experiments.hypervdp.contest import CONTESTANTS, NATIVE, OURS, SIZES
from nfweave.scenarios.experiments.hypervdp.workload import FLOWS, HOSTS, POLICIES, mac, plane, traffic
from nfweave.scenarios.experiments.run import Run, point

_OVS = "Open vSwitch"
_NO_OVS = f"Open vSwitch on DPDK is not installed. Debian's package is {ovs_dpdk.PACKAGE}."
_THEIRS = {"HyperVDP": 42.14, _OVS: 45.71, "PISCES": 45.95}
"""Mpps at 64 bytes."""
_THEIR_CORES = 4
_GAP = 20
"""Bytes of preamble and idle time for each frame on a wire."""


@contextmanager
def _running(name: str, capture: Path) -> Iterator[looping.Running]:
    ports = looping.ports(capture)
    if name == _OVS:
        with TemporaryDirectory() as folder, ovs_dpdk.DpdkSwitch(Path(folder)) as peer:
            peer.start(ports, (f"dl_dst={mac(2, host)},actions=output:2" for host in range(HOSTS)))
            with closing(looping.Telemetry(peer.folder)) as telemetry:
                yield looping.Running(peer.thread(), telemetry.counts)
        return
    with CONTESTANTS[name](ports, core=looping.CORE, hugepages=looping.HUGEPAGES) as switch:
        switch.host("policy", plane(POLICIES[1]))

        def counts() -> tuple[int, int]:
            found = switch.call("counts")
            return found["received"], found["sent"]

        yield looping.Running(looping.thread_named(switch.pid, "nfweave-worker"), counts)


def _throughput(run: Run) -> Iterator[Finding]:
    names = [*CONTESTANTS, _OVS]
    if not ovs_dpdk.PROGRAM.exists():
        names.remove(_OVS)
        yield _NO_OVS
    rates, seeds = defaultdict[tuple[str, int], list[float]](list), run.seeds(1, 5)
    with TemporaryDirectory() as folder:
        for seed in seeds:
            for size in run.pick(SIZES[::2] + SIZES[-1:], SIZES):
                write_capture(capture := Path(folder, "flows.pcap"), ((0, frame) for frame in traffic(size, seed)))
                for name in names:
                    with _running(name, capture) as running:
                        rates[name, size].append(max(looping.mpps(running, 0.15) for _ in range(run.pick(3, 5))))
    for (name, size), mpps in rates.items():
        yield point("packets", name, "measured", size, mpps, seeds)
        yield point("bits", name, "measured", size, [8e6 * size * each for each in mpps], seeds)
    for name, total in _THEIRS.items():
        yield point("packets", f"{name}, a core", "from the paper", 64, total / _THEIR_CORES)


def _penalty(data: Data) -> float:
    try:
        return 1 - data.y("packets", OURS, 64) / data.y("packets", _OVS, 64)
    except KeyError:
        raise UntestableError(_NO_OVS) from None


_SIZE = Axis("Frame, bytes", "count", log=True)
THROUGHPUT = Experiment(
    f"A capture of {FLOWS:,} flows to {HOSTS} MAC addresses loops into a pcap port, which copies each frame, and a "
    "null port takes what leaves. A rate is the packets sent over the CPU time of the one polling thread, and each "
    f"seed is a fresh launch, which is given the best of a few spells. {NATIVE} is the same switch written straight "
    "for DPDK's SWX, with no hypervisor. Open vSwitch has a rule for each address, and its default caches. The paper "
    "has four cores and four 10 Gbit/s ports, so its rates are divided by four. No wire limits ours.",
    [
        Panel(name="packets", title="(a) Packets, on one core", x=_SIZE, y=Axis("Mpps")),
        Panel(name="bits", title="(b) Bits, on one core", x=_SIZE, y=Axis("Throughput", "bps")),
    ],
    _throughput,
    [
        Claim(
            "Mpps for each core, at 64 bytes",
            "V-B2",
            "at least",
            _THEIRS["HyperVDP"] / _THEIR_CORES,
            "number",
            lambda data: data.y("packets", OURS, 64),
            "SWX interprets our pipeline an instruction at a time, and the processor is another.",
        ),
        Claim(
            "Throughput lost against Open vSwitch, at 64 bytes",
            "V-B2",
            "at most",
            0.07,
            "share",
            _penalty,
            "Open vSwitch answers each packet from a cache of flows, where SWX interprets the whole pipeline. With no "
            "card to serve, less of the cost is common to both.",
        ),
        Claim(
            "What a core would fill of a wire, at 1,518 bytes",
            "V-B2",
            "at least",
            10e9,
            "bps",
            lambda data: data.y("bits", OURS, 1518) * (1518 + _GAP) / 1518,
            "The pcap port copies every byte.",
        ),
    ],
)
