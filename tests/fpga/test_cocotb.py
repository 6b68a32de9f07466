"""The conformance suite on the RTL of shell and cores, in a four-state simulator, with stalls on both sides.

Icarus is slow, so it runs a sample of each function's short cases. NFWEAVE_COCOTB=all runs every case, at two widths.
"""

import os

import cocotb
import pytest
from cocotb.clock import Clock
from cocotb.task import bridge
from cocotb.triggers import ClockCycles

from nfweave.fpga import sources
from nfweave.fpga.cores import CORES
from nfweave.fpga.cores.base import Shape
from nfweave.fpga.host.shell import WINDOW_WORDS
from nfweave.fpga.opennic import parameters
from nfweave.fpga.registers import block
from nfweave.lab.conformance.cases import CASES
from nfweave.lab.conformance.runner import run_cases
from nfweave.lab.replay.fpga import FpgaTarget
from nfweave.models.abilities import ABLE
from tests.fpga.icarus import PERIOD_NS, Card, simulate

EVERYTHING = os.environ.get("NFWEAVE_COCOTB") == "all"
APPLICABLE = [
    case
    for case in CASES
    if case.config.keys() <= CORES.keys() and case.needs <= set(ABLE["fpga"]) and case.without not in ABLE["fpga"]
]
CHAINS = sorted({"+".join(case.config) for case in APPLICABLE})
# The SQL-injection filter takes a minute to load.
SAMPLED = {core: 64 for core in CORES if core != "sqli_detector"} | {"firewall": 512, "firewall+nat": 512}
# At 512 bits, it is eight of what it is at 64.
RUNS = [(chain, width) for chain in CHAINS for width in (64, 512) if (chain, width) != ("sqli_detector", 512)]


def _cases(chain):
    own = [case for case in APPLICABLE if "+".join(case.config) == chain]
    return own if EVERYTHING else [case for case in own if len(case.steps) <= 16][::-8]


class ThriftyCard(Card):
    """For the SQL-injection filter in region 0. Loading its patterns takes far longer than any case, and a reset keeps
    them, so a write that would change no row is left out."""

    def __init__(self, *arguments, **options):
        super().__init__(*arguments, **options)
        self._map, self._target, self._rows = block("sqli_detector").registers, None, {}

    def write(self, address, value):
        word, rows = address - WINDOW_WORDS, self._map["rows"]
        if word == self._map["target"].address:
            self._target = value
        if rows.address <= word < rows.address + rows.span:
            if self._rows.get((self._target, word), 0) == value:
                return
            self._rows[self._target, word] = value
        super().write(address, value)


@pytest.mark.parametrize(("chain", "width"), RUNS if EVERYTHING else SAMPLED.items())
@pytest.mark.slow_after(2)
def test_the_conformance_suite_passes(chain, width, tmp_path):
    design = parameters(chain.split("+"), Shape(width, depth=256, chains=2)) | {"WIDTH": width, "PATHS": 16}
    files = sources.modules_in("nf_card")
    simulate("nf_card", files, sources.folders(), design, __file__, tmp_path, {"NFWEAVE_CHAIN": chain})


@cocotb.test()
async def conformance(dut):
    Clock(dut.clk, PERIOD_NS, "ns", impl="gpi").start(start_high=False)
    dut.rst.value, dut.now.value = 1, 0
    await ClockCycles(dut.clk, 8)
    chain = os.environ["NFWEAVE_CHAIN"]
    card = (ThriftyCard if chain == "sqli_detector" else Card)(dut, stalling=0.5, seed=1)
    target = FpgaTarget(card, chain.split("+"))
    dut.rst.value = 0
    verdicts = await bridge(list)(run_cases(target, _cases(chain)))
    cocotb.log.info("%d cases of %s ran", len(verdicts), chain)
    assert verdicts
    assert not [verdict for verdict in verdicts if verdict.outcome != "passed"]
