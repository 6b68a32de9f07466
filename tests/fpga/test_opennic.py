"""The exported plugin, inside a stand-in for OpenNIC's box."""

import os
from pathlib import Path
from random import Random

import cocotb
import pytest
from cocotb.clock import Clock
from cocotb.task import bridge
from cocotb.triggers import ClockCycles, RisingEdge, gather
from cocotb.utils import get_sim_time
from cocotbext.axi import AxiStreamBus, AxiStreamFrame, AxiStreamSink, AxiStreamSource
from typer.testing import CliRunner

from nfweave.cli.fpga import commands
from nfweave.fpga.cores import core_class
from nfweave.fpga.cores.base import Lease, Shape
from nfweave.fpga.host.shell import NO_ANSWER, Route, Shell
from nfweave.fpga.registers import block
from nfweave.lab.conformance.cases.common import DATAGRAM
from nfweave.lab.replay import nsh
from nfweave.models.holdings import Role
from tests.fpga.icarus import PERIOD_NS, Bus, simulate, stalls

SCRATCH, WIDTH = (4 * block("shell").registers[name].address for name in ("scratch", "width"))


@pytest.mark.parametrize(("axil_ns", "only"), [(8, None), (9.4, "registers|reset"), (2.6, "registers")])
@pytest.mark.slow
def test_the_plugin_works_in_the_box_whatever_its_registers_clock(axil_ns, only, tmp_path):
    plugin = tmp_path / "plugin"
    arguments = ["export", "--holds", "-,rate_limiter", "--chains", "2", "--out", str(plugin)]
    assert CliRunner().invoke(commands, arguments).exit_code == 0
    files = [Path(__file__).with_name("opennic_box.sv"), *plugin.glob("rtl/*.v")]
    folders = [plugin / "rtl", plugin / "box_250mhz"]
    environment = {"NFWEAVE_AXIL_NS": str(axil_ns), "COCOTB_TEST_FILTER": only or "."}
    simulate("opennic_box", files, folders, {}, __file__, tmp_path / "work", environment)


@pytest.mark.parametrize(
    ("arguments", "why"),
    [(["--holds", "firewal"], "no core"), (["--holds", ",".join(["nat"] * 9)], "1 to 8"), (["--holds", ""], "1 to 8")],
)
def test_a_card_that_cannot_be_built_is_refused(arguments, why, tmp_path):
    result = CliRunner().invoke(commands, ["export", *arguments, "--out", str(tmp_path / "plugin")])
    assert (result.exit_code, why in result.output, list(tmp_path.iterdir())) == (2, True, [])


async def _started(dut):
    Clock(dut.axis_aclk, PERIOD_NS, "ns", impl="gpi").start(start_high=False)
    Clock(dut.axil_aclk, float(os.environ["NFWEAVE_AXIL_NS"]), "ns", impl="gpi").start(start_high=False)
    dut.s_axis_adap_rx_250mhz_tvalid.value, dut.m_axis_adap_tx_250mhz_tready.value = 0, 1
    await _reset(dut)
    return Bus(dut, dut.axil_aclk)


async def _reset(dut):
    """As OpenNIC does it: low for one cycle."""
    for value in (0xFFFF, 0, 0xFFFF):
        dut.mod_rstn.value = value
        await RisingEdge(dut.axil_aclk)
    assert dut.mod_rst_done.value == 0xFFFE
    while dut.mod_rst_done.value != 0xFFFF:
        await RisingEdge(dut.axil_aclk)


@cocotb.test(timeout_time=100, timeout_unit="us")
async def registers_cross_the_clocks_while_every_channel_stalls(dut):
    master, random = (await _started(dut)).master, Random(1)
    writes, reads = master.write_if, master.read_if
    for seed, channel in enumerate(
        [writes.aw_channel, writes.w_channel, writes.b_channel, reads.ar_channel, reads.r_channel]
    ):
        channel.set_pause_generator(stalls(0.6, seed))
    for _ in range(15):
        values = [random.getrandbits(32) for _ in range(2)]
        writing = [master.write_dword(SCRATCH, value) for value in values]
        assert list(await gather(master.read_dword(WIDTH), master.read_dword(WIDTH), *writing))[:2] == [512, 512]
        assert await master.read_dword(SCRATCH) == values[1]
    assert await master.read_dword(0xFFFFC) == NO_ANSWER


@cocotb.test(timeout_time=100, timeout_unit="us")
async def a_reset_clears_the_card_and_leaves_no_access_unanswered(dut):
    master = (await _started(dut)).master

    async def reset_after(cycles):
        await ClockCycles(dut.axil_aclk, cycles)
        await _reset(dut)

    async def read():
        return {await master.read_dword(SCRATCH) for _ in range(4)}

    for cycles in range(1, 14):
        await master.write_dword(SCRATCH, 7)
        _, answers = await gather(reset_after(cycles), read())
        assert NO_ANSWER in answers <= {7, NO_ANSWER, 0}
        assert await master.read_dword(SCRATCH) == 0


class _Stream(AxiStreamBus):
    _signals = {"tdata": "tdata"}  # noqa: RUF012
    _optional_signals = {name: name for name in ("tvalid", "tready", "tlast", "tkeep")} | {
        "tuser": "tuser_size",
        "tdest": "tuser_dst",
    }


@cocotb.test(timeout_time=200, timeout_unit="us")
async def packets_cross_a_core_and_go_back_to_their_port(dut):
    bus = await _started(dut)
    source = AxiStreamSource(_Stream.from_prefix(dut, "s_axis_adap_rx_250mhz"), dut.axis_aclk)
    sink = AxiStreamSink(_Stream.from_prefix(dut, "m_axis_adap_tx_250mhz"), dut.axis_aclk)

    def configure():
        shell = Shell(bus)
        shell.release(1)
        core = core_class("rate_limiter")(shell.window(1), Shape(chains=2), shell.now)
        core.stage(1, Lease(Role("rate_limiter", {"rate": "1kbps", "burst_bytes": 2000})))()
        shell.set_paths({(5, 0): Route(False, ((1, 1),))})
        return shell

    began = get_sim_time("us")
    shell = await bridge(configure)()
    frames = [DATAGRAM.but(payload=bytes(size - 42)).build({}) for size in (64, 1514, 1514, 129)]
    for number, frame in enumerate(frames):
        await source.send(AxiStreamFrame(wire := nsh.wrap(frame, 5, number), tuser=len(wire)))
    for number in (0, 1, 3):
        left = await sink.recv()
        assert nsh.unwrap(bytes(left.tdata)) == (number, frames[number])
        assert (left.tuser, left.tdest) == (len(left.tdata), 1 << 6)
    assert await bridge(shell.counters)(1, 1) == (4, 3221, {"over_rate": 1})
    assert (dut.s_axis_qdma_h2c_tready.value, dut.m_axis_qdma_c2h_tvalid.value) == (1, 0)

    await ClockCycles(dut.axis_aclk, 2500)
    assert 0 <= get_sim_time("us") - began + 0.3 - await bridge(shell.now)() < 1.3
