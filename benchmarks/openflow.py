"""The time to install chains on one Open vSwitch, against its own tool with the same rules.

    python -m benchmarks.openflow [CHAINS]

Each chain starts at the switch, visits a device and leaves by a link with a detour, and its replies come back the
same way. nfweave's time includes compiling. ovs-ofctl is given the flows that nfweave installed, ready in a file. It
can add only one meter in each run, so its meters are timed apart.
"""

import re
import resource
import statistics
import sys
import time
from functools import partial
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

import nfweave
from nfweave.lab.ovs import OpenVSwitch
from nfweave.models.flows import HASHES
from nfweave.models.holdings import Bucket, Classifier, Meter, Rule, Steering
from nfweave.models.memory import collect_seldom
from nfweave.models.readers.wiring import read_wiring
from nfweave.models.rules import Match
from nfweave.orchestrator.service.mediator.switches import BATCH
from nfweave.southbound.network import NetworkDriver
from nfweave.southbound.openflow.notes import BASE, OURS

_ROUNDS = 5
_LINKS = [{"between": ["a", far], "latency": "1us", "capacity": "1Gbps"} for far in "bc"]
_SCENARIO = {"topology": {"sites": ["a", "b", "c"], "links": _LINKS}, "devices": [{"name": "server", "site": "a"}]}
_FLOWS = "ovs-ofctl --bundle add-flows: flows only"
_METERS = "ovs-ofctl add-meter for each meter (one round)"
_serials = count()


def steering(number):
    out, back = 2 * number + 1, 2 * number + 2
    match = Match(src=f"10.{number // 256}.{number % 256}.0/24", dst="198.51.100.0/24")
    paths = {
        out: (Rule(0, "device", "server-a-1", 1), Rule(1, "link", "a-b", 2, ("a-c", 4))),
        back: (Rule(1, "device", "server-a-1", 2), Rule(2, "deliver")),
    }
    meter = Meter(10**6 * (1 + number), 125 * (1 + number))
    return Steering(paths, (Classifier(match, False, meter, (Bucket(0, HASHES, out),), errors=True),))


class Bridge:
    """It holds the base flows, and nfweave is connected to it."""

    def __init__(self, ovs):
        self.ovs, self.name = ovs, f"b{next(_serials)}"
        ovs.add({self.name: {port: f"{self.name}p{port}" for port in range(1, 5)}})
        hosts = {"port": 1, "next_hop": "02:00:00:00:00:01"}
        site = {"switch": ovs.address(self.name), "links": {"a-b": 2, "a-c": 3}, "hosts": hosts}
        wiring = {"sites": {"a": site}, "devices": {"server-a-1": {"port": 4, "agent": f"unix:{ovs.folder}/none"}}}
        self.driver = NetworkDriver(nfweave.load(_SCENARIO), read_wiring(wiring))
        self.switch = self.driver.switch("a")
        self.switch.heartbeat(1)
        self.base = set(self.flows())

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.driver.close()
        self.ovs.vsctl("del-br", self.name)

    def flows(self):
        return self.ovs.ofctl("--no-stats", "dump-flows", self.name).splitlines()

    def rules(self):
        """The chains' flows, groups and meters, as ovs-ofctl takes them."""
        groups = self.ovs.ofctl("dump-groups", self.name).splitlines()[1:]
        meters = re.findall(r"(meter=.*) bands=\n(.*)", self.ovs.ofctl("dump-meters", self.name))
        return sorted(set(self.flows()) - self.base), groups, sorted(f"{head} band={band}" for head, band in meters)


class Table:
    def __init__(self):
        self.rows = {}
        (self._daemon,) = (each for each in psutil.Process().children() if each.name() == "ovs-vswitchd")

    def time(self, label, work):
        before = self._clocks()
        work()
        self.rows.setdefault(label, []).append([1000 * (b - a) for a, b in zip(before, self._clocks(), strict=True)])

    def show(self):
        print(f"{'Medians, in ms':56}{'elapsed':>9}{'own CPU':>9}{'switch CPU':>12}")
        for label, runs in self.rows.items():
            print("{:56}{:9.0f}{:9.0f}{:12.0f}".format(label, *map(statistics.median, zip(*runs, strict=True))))

    def _clocks(self):
        tools = resource.getrusage(resource.RUSAGE_CHILDREN)
        return time.perf_counter(), time.process_time() + sum(tools[:2]), sum(self._daemon.cpu_times()[:2])


def in_batches(switch, chains):
    items = list(chains.items())
    for start in range(0, len(items), BATCH):
        switch.steer_many(1, dict(items[start : start + BATCH]))


def one_round(table, theirs, file, chains):
    ovs = theirs.ovs
    with Bridge(ovs) as ours:
        table.time("nfweave: flows, groups and meters", partial(in_batches, ours.switch, chains))
        rules = ours.rules()
    table.time(_FLOWS, partial(ovs.ofctl, "--bundle", "add-flows", theirs.name, str(file)))
    assert theirs.rules() == rules
    table.time("ovs-ofctl dump-flows", theirs.flows)
    theirs.switch.connection.redial()
    table.time("nfweave: a new process reads and checks everything", theirs.switch.get_state)
    table.time("nfweave: the same again", theirs.switch.get_state)
    assert theirs.switch.get_state().chains == chains
    ovs.ofctl("del-flows", theirs.name, f"cookie={BASE | 1 << 47}/{OURS | 1 << 47}")
    with Bridge(ovs) as ours:
        table.time("nfweave: a bundle for each chain", lambda: [ours.switch.steer(1, *each) for each in chains.items()])
        table.time("nfweave: reading each chain back alone", lambda: [ours.switch.get_state([each]) for each in chains])


def main(size):
    collect_seldom()
    chains = {f"chain-{number}": steering(number) for number in range(size)}
    with TemporaryDirectory(prefix="ovs") as folder, OpenVSwitch(Path(folder), dummy=True) as ovs:
        table, file = Table(), ovs.folder / "flows"
        with Bridge(ovs) as ours:
            in_batches(ours.switch, chains)
            flows, (group,), meters = ours.rules()
        file.write_text("\n".join(flows))
        with Bridge(ovs) as theirs:
            ovs.ofctl("add-group", theirs.name, group)
            table.time(_METERS, lambda: [ovs.ofctl("add-meter", theirs.name, each) for each in meters])
            for _ in range(_ROUNDS):
                one_round(table, theirs, file, chains)
    print(f"{size:,} chains: {len(flows):,} flows, a group and {len(meters):,} meters; {_ROUNDS} rounds")
    table.show()


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 1000)
