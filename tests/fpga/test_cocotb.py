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
from nfweave.fpga.opennic import parameters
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
SAMPLED = dict.fromkeys(CORES, 64) | {"firewall": 512, "firewall+nat": 512}
# At 512 bits, the SQL-injection filter is eight of what it is at 64.
RUNS = [(chain, width) for chain in CHAINS for width in (64, 512) if (chain, width) != ("sqli_detector", 512)]


def _cases(chain):
    own = [case for case in APPLICABLE if "+".join(case.config) == chain]
    return own if EVERYTHING else [case for case in own if len(case.steps) <= 12][::-8]


@pytest.mark.parametrize(("chain", "width"), RUNS if EVERYTHING else SAMPLED.items())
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
    target = FpgaTarget(Card(dut, stalling=0.5, seed=1), chain.split("+"))
    dut.rst.value = 0
    verdicts = await bridge(list)(run_cases(target, _cases(chain)))
    cocotb.log.info("%d cases of %s ran", len(verdicts), chain)
    assert verdicts
    assert not [verdict for verdict in verdicts if verdict.outcome != "passed"]
