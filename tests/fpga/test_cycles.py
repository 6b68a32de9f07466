"""Counts of cycles are exact, so these hold on any machine."""

import pytest

from benchmarks.fpga import line_interval
from nfweave.fpga.cores import CORES
from nfweave.fpga.cores.base import Shape
from nfweave.fpga.synthesis import cycles
from nfweave.fpga.synthesis.cycles import NSH_BYTES, Alone, InShell
from nfweave.models.drivers import DriverError


@pytest.fixture(scope="module")
def chain():
    with InShell(["firewall", "nat"], Shape()) as pipeline:
        yield pipeline


@pytest.mark.parametrize("function", ["firewall", "nat"])
def test_a_core_takes_a_packet_in_every_cycle_even_of_one_flow(function):
    with Alone(function, Shape()) as core:
        assert [core.interval(64, flows) for flows in (1, 2, 3, 5, 200)] == [1] * 5


def test_firewall_and_nat_take_at_most_100_cycles_with_no_jitter(chain):
    (latency,) = {each for size in (54, 64, 107, 1514, 9014) for each in chain.latencies(size, 8, range(0, 300, 7))}
    assert latency <= 100


@pytest.mark.parametrize("size", [54, 60, 64, 106, 107, 170, 171, 235, 1514])
def test_firewall_and_nat_keep_up_with_the_line(chain, size):
    """The hardest sizes are those that spill one byte into another beat."""
    assert chain.interval(size, 1) == chain.interval(size, 16) == -(-(size + NSH_BYTES) // 64) <= line_interval(size)


@pytest.mark.parametrize("function", CORES)
def test_the_shell_adds_a_fixed_latency_to_any_core(function):
    alone, in_shell = cycles.cycles(function, sizes=[64])
    assert in_shell[64].latency - alone[64].latency == 27


def test_packets_that_are_dropped_are_not_timed(monkeypatch):
    monkeypatch.setitem(cycles._PASSING, "firewall", {"rules": []})
    with pytest.raises(DriverError, match="0 passed"):
        cycles.cycles("firewall")
