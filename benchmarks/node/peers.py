"""testpmd, and Open vSwitch on DPDK."""

import os
import subprocess
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple
from unittest.mock import patch

from nfweave.lab.bench.captures import PUBLIC, RULES
from nfweave.lab.bench.looping import CORE, HUGEPAGES, Running, Telemetry, thread_named
from nfweave.lab.ovs import OpenVSwitch

_EAL = "--no-pci --in-memory" if HUGEPAGES else "--no-pci --no-huge --legacy-mem -m 1024 --no-shconf"
_OVS_WITH_DPDK = "/usr/lib/openvswitch-switch-dpdk/ovs-vswitchd-dpdk"


@contextmanager
def testpmd(ports: list[str], *, packed: bool) -> Iterator[tuple[None, Running]]:
    cores = f"--lcores=0@{min(os.sched_getaffinity(0))},1@{CORE}"
    command = ["setpriv", "--pdeathsig", "KILL", "stdbuf", "-oL", "dpdk-testpmd", cores, *_EAL.split()]
    command += [f"--vdev={port}" for port in ports]
    command += ["--", "--forward-mode=macswap", "--total-num-mbufs=16384", "--no-flush-rx", "--no-mlockall"]
    command += ["--mp-alloc=anon", "--no-iova-contig"] * (packed and not HUGEPAGES)
    with TemporaryDirectory() as folder:
        environment = os.environ | {"RUNTIME_DIRECTORY": folder}
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        with subprocess.Popen(command, env=environment, text=True, **pipes) as process:
            try:
                # A question about a port that is still being set up can crash it.
                said = ""
                while "Press enter" not in said:
                    line = process.stdout.readline()
                    assert line, f"testpmd stopped:\n{said}"
                    said += line
                with closing(Telemetry(Path(folder))) as telemetry:
                    yield None, Running(thread_named(process.pid, "rte-worker"), telemetry.counts)
            finally:
                process.kill()


class Tuning(NamedTuple):
    one_pass: bool
    """Rules come before conntrack, which then sees a packet once. The usual pipeline asks conntrack first."""
    cache: str

    def __str__(self) -> str:
        return f"{'one pass' if self.one_pass else 'two passes'}, {self.cache}"


_CACHES = {
    "default caches": ("emc-insert-inv-prob=100", "smc-enable=false"),
    "signature cache": ("emc-insert-inv-prob=0", "smc-enable=true"),
    "both caches": ("emc-insert-inv-prob=100", "smc-enable=true"),
    "no cache": ("emc-insert-inv-prob=0", "smc-enable=false"),
}
TUNINGS = [Tuning(one_pass, cache) for one_pass in (False, True) for cache in _CACHES]


def _flows(*, one_pass: bool) -> list[str]:
    allow = f"ct(commit,nat(src={PUBLIC[0]}-{PUBLIC[-1]},persistent)),output:2"
    flows = [
        f"table={0 if one_pass else 1},priority={1000 - number},in_port=1,{rule['proto']},nw_src={rule['src']},"
        f"nw_dst={rule['dst']},tp_dst={rule['dst_port']},actions={allow if rule['action'] == 'allow' else 'drop'}"
        for number, rule in enumerate(RULES)
    ]
    flows += ["table=0,priority=2000,in_port=2,ip,actions=ct(table=1,nat)"]
    flows += ["table=1,priority=2000,in_port=2,ip,ct_state=+trk+est,actions=output:1"]
    flows += ["table=1,priority=2000,in_port=1,ip,ct_state=+trk+snat,actions=output:2"]
    return flows if one_pass else [*flows, "table=0,priority=2000,in_port=1,ip,actions=ct(table=1,nat)"]


class DpdkSwitch(OpenVSwitch):
    """A stateful firewall and NAT from port 1 to port 2."""

    def __init__(self, folder: Path) -> None:
        # It makes interfaces, so it gets a network namespace of its own.
        program = folder / "ovs-vswitchd"
        program.write_text(f'#!/bin/sh\nexec unshare -Urn setpriv --pdeathsig KILL {_OVS_WITH_DPDK} "$@"\n')
        program.chmod(0o700)
        with patch.dict(os.environ, PATH=f"{folder}:{os.environ['PATH']}", RUNTIME_DIRECTORY=str(folder)):
            super().__init__(folder)

    def start(self, ports: list[str], tuning: Tuning) -> None:
        self._set("dpdk-init=true", f'dpdk-extra="{_EAL}"', f"pmd-cpu-mask={1 << CORE:x}", "max-idle=600000")
        self.add_bridge("bench")
        self.tune(tuning)
        for number in (2, 1):  # no packet is read before there is a way out
            self.add_port("bench", f"p{number}", number, "type=dpdk", f'options:dpdk-devargs="{ports[number - 1]}"')

    def tune(self, tuning: Tuning) -> None:
        self._set(*_CACHES[tuning.cache])
        (self.folder / "flows").write_text("\n".join(_flows(one_pass=tuning.one_pass)))
        self.ofctl("--bundle", "replace-flows", "bench", str(self.folder / "flows"))
        self.appctl("revalidator/purge")

    def thread(self) -> Path:
        return thread_named(self._daemons["ovs-vswitchd"].pid, "pmd-c")

    def _set(self, *settings: str) -> None:
        self.vsctl("set", "Open_vSwitch", ".", *(f"other_config:{each}" for each in settings))


@contextmanager
def open_vswitch(ports: list[str], tuning: Tuning) -> Iterator[tuple[DpdkSwitch, Running]]:
    with TemporaryDirectory() as folder, DpdkSwitch(Path(folder)) as switch:
        switch.start(ports, tuning)
        with closing(Telemetry(Path(folder))) as telemetry:
            yield switch, Running(switch.thread(), telemetry.counts)
