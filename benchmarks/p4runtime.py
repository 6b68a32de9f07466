"""What loading a P4 program and filling its table take through the driver, with TLS on loopback.

    python -m benchmarks.p4runtime [ENTRIES...]

The switch runs as `nfweave agent p4`. Beside it, the same changes are planned and then written straight to a switch,
with no P4Runtime. Each figure is the median of five, in milliseconds. CPU time is that of all the processes together.
"""

import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from ipaddress import IPv4Address

import psutil

from nfweave.models.devices import Function
from nfweave.models.holdings import ChainConfig, InstanceSpec, Role, Task, Visit
from nfweave.models.keys import make_keys
from nfweave.models.memory import collect_seldom
from nfweave.models.p4 import programs
from nfweave.models.p4.allocation import Allocator
from nfweave.models.p4.pipeline import PIPELINE
from nfweave.models.tls import Tls
from nfweave.nodes.p4.lowering import lowered
from nfweave.nodes.p4.switch import Switch
from nfweave.southbound.p4runtime import P4Device, planes
from nfweave.southbound.p4runtime.mirror import TOGETHER

_RUNS = 5


class Direct:
    def __init__(self, switch, source):
        self._switch, self._allocator, self._recipes = (
            switch,
            Allocator(together=TOGETHER),
            {"it": planes.Recipe(source)},
        )
        switch.commit(self._allocator.base())

    def configure(self, _, chain, config):
        plane = config and planes.plane_of(config, planes.hosted_for(config, self._recipes, {}))
        update = self._allocator.load(chain, plane) if plane else self._allocator.remove(chain)
        for fill in update.zero:
            self._switch.fill(*fill)
        for changes in (update.prepare, [update.flip, *update.beside], update.tidy):
            self._switch.commit(filter(None, changes), atomic=False)
        self._allocator.commit(update)


def config(count):
    entries = [
        {"match": {"src": f"{IPv4Address('10.0.0.0') + 256 * n}/24", "protocol": 6}, "action": "allow"}
        for n in range(count)
    ]
    role = Role("it", {"tables": {"rules": {"entries": entries}}})
    return ChainConfig({"it": role}, {1: (Visit(0, ((Task("it", 0),),)),)})


def cpu_seconds(processes):
    """From each process's own clock, which is finer than its ticks."""
    return sum(time.clock_gettime(~each.pid << 3 | 2) for each in processes)


def timed(before, call):
    walls, cpus, everyone = [], [], [psutil.Process(), *psutil.Process().children(recursive=True)]
    for _ in range(_RUNS):
        before()
        wall, cpu = time.perf_counter(), cpu_seconds(everyone)
        call()
        walls.append(time.perf_counter() - wall)
        cpus.append(cpu_seconds(everyone) - cpu)
    return 1000 * statistics.median(walls), 1000 * statistics.median(cpus)


def compare(what, old, new, device, direct):
    def change(target):
        return timed(lambda: target.configure(1, "a", old), lambda: target.configure(1, "a", new))

    for target in (device, direct):
        target.configure(1, "a", new or old)
    (wall, cpu), (_, least) = change(device), change(direct)
    print(f"| {what} | {wall:,.1f} | {cpu:,.1f} | {least:,.1f} | {cpu / least:.1f} |")


def main(sizes):
    collect_seldom()
    source = programs.source("firewall").replace("size = 256", f"size = {max(sizes) + 1}")
    functions = {"it": Function.model_validate({"p4": {"source": source, "latency": "1us", "throughput": "1Gbps"}})}
    with ExitStack() as stack:
        make_keys(keys := stack.enter_context(tempfile.TemporaryDirectory()), ["one"])
        command = [sys.executable, "-m", "nfweave", "agent", "p4", "--listen=127.0.0.1:0", "--port=net_null0,no-rx=1"]
        command += ["--keys", keys, "--name", "one", "--longest-sleep", "100000"]
        server = stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
        stack.callback(server.terminate)
        address = server.stdout.readline().split()[-1]

        def driver():
            return stack.enter_context(P4Device("one", address, Tls.in_folder(keys), functions))

        device, direct = (
            driver(),
            Direct(stack.enter_context(Switch(lowered(PIPELINE), longest_sleep_us=100_000)), source),
        )
        device.deploy(1, InstanceSpec("it", "it"))
        print("| Change | Driver, wall | Driver, CPU | Direct, CPU | Ratio of CPU |\n|---|---|---|---|---|")
        compare("Load the packaged firewall", None, config(0), device, direct)
        compare("Remove it", config(0), None, device, direct)
        for size in sizes:
            compare(f"Fill its table with {size:,} entries", config(0), config(size), device, direct)
            compare(f"Add one entry to {size:,}", config(size), config(size + 1), device, direct)
        for what, call in (("Read back", device.get_state), ("Take over", lambda: driver().get_state())):
            print("| {} {:,} entries | {:,.1f} | {:,.1f} | | |".format(what, sizes[-1], *timed(lambda: None, call)))


if __name__ == "__main__":
    main([int(each) for each in sys.argv[1:]] or [100, 10_000])
