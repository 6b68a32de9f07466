"""Runs a cocotb module on Icarus, and gives it a card that the host's own driver can use."""

import itertools
import logging
from pathlib import Path
from random import Random

from cocotb.task import resume
from cocotb.triggers import ClockCycles, RisingEdge, with_timeout
from cocotb_tools.runner import get_results, get_runner
from cocotbext.axi import AxiLiteBus, AxiLiteMaster, AxiStreamBus, AxiStreamFrame, AxiStreamSink, AxiStreamSource

ROOT = Path(__file__).parents[2]
PERIOD_NS = 4


def simulate(top, files, folders, parameters, tests, work, environment):
    """`tests` is the file with the cocotb tests."""
    runner = get_runner("icarus")
    runner.build(
        sources=files,
        includes=folders,
        hdl_toplevel=top,
        parameters=parameters,
        build_dir=work,
        timescale=("1ns", "100ps"),
    )
    module = ".".join(Path(tests).relative_to(ROOT).with_suffix("").parts)
    settings = {
        # Rewriting the assertions of everything that the driver imports takes longer than most simulations.
        "COCOTB_REWRITE_ASSERTION_FILES": Path(tests).name,
        "PYTHONWARNINGS": "ignore::DeprecationWarning",
        **environment,
    }
    ran, failed = get_results(runner.test(module, top, extra_env=settings))
    assert (ran > 0, failed) == (True, 0)


def stalls(share, seed):
    random = Random(seed)
    return (random.random() < share for _ in itertools.count())


class Bus:
    """Registers over AXI-Lite, for a thread that `cocotb.task.bridge` started."""

    def __init__(self, dut, clock):
        logging.getLogger(f"cocotb.{dut._name}").setLevel(logging.WARNING)
        self.master = AxiLiteMaster(AxiLiteBus.from_prefix(dut, "s_axil"), clock)

    @resume
    async def read(self, address):
        return await self.master.read_dword(4 * address)

    @resume
    async def write(self, address, value):
        await self.master.write_dword(4 * address, value)


class Card(Bus):
    """nf_card, as lab.replay.fpga wants it. Time jumps: the cycles between packets are not simulated."""

    lossless = True

    def __init__(self, dut, stalling, seed):
        super().__init__(dut, dut.clk)
        self._dut, self._stalls = dut, (stalls(stalling, seed), stalls(stalling, seed + 1))
        self._source = AxiStreamSource(AxiStreamBus.from_prefix(dut, "s_axis"), dut.clk)
        self._sink = AxiStreamSink(AxiStreamBus.from_prefix(dut, "m_axis"), dut.clk)
        self._waiting = []

    @resume
    async def set_time(self, microseconds):
        self._dut.now.value = microseconds

    def offer(self, packets):
        self._waiting += packets

    @resume
    async def run(self):
        for frame, _ in self._waiting:
            self._source.send_nowait(AxiStreamFrame(frame, tuser=len(frame)))
        # Packets with no `Wait` between them have one time, which the rig has set.
        assert len({time for _, time in self._waiting}) <= 1
        self._waiting = []
        # Python wakes in every cycle while it stalls, so it does that only here.
        for end, pauses in zip((self._source, self._sink), self._stalls, strict=True):
            end.set_pause_generator(pauses)
        await with_timeout(self._quiet_or_event(), 200_000 * PERIOD_NS, "ns")
        for end in (self._source, self._sink):
            end.clear_pause_generator()
            end.pause = False
        return bool(self._dut.irq.value)

    @resume
    async def idle(self, cycles):
        await ClockCycles(self._dut.clk, cycles)

    def collect(self):
        frames = [self._sink.recv_nowait() for _ in range(self._sink.count())]
        assert all(each.tuser == len(each.tdata) for each in frames)
        return [bytes(each.tdata) for each in frames]

    async def _quiet_or_event(self):
        dut = self._dut
        while True:
            await ClockCycles(dut.clk, 4)
            if dut.irq.value or (self._source.idle() and dut.idle.value):
                return await RisingEdge(dut.clk)
