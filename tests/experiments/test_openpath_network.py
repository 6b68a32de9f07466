import numpy as np
import pytest

from nfweave.orchestrator.sweeps.solvers import PortableSolver
from nfweave.scenarios.experiments.openpath.network import cluster, line, mice, rules
from nfweave.solvers.plugins import Plugin


def test_fewer_requests_are_the_first_of_more_and_a_seed_gives_one_result():
    few, more, other = (cluster.scenario_of("star", cluster.MIXED, *each) for each in ((5, 1), (9, 1), (5, 2)))
    assert list(few.chains.values()) == list(more.chains.values())[:5] != list(other.chains.values())
    first, second = (cluster.place(PortableSolver("online"), "star", cluster.MIXED, 5, 1) for _ in range(2))
    assert first == second
    assert (first["accepted"], first["throughput"]) == (5, sum(each.rate for each in few.chains.values()))


def test_a_solver_that_accepts_nothing_has_no_latency():
    class Idle(Plugin):
        def admit(self, chain, workspace):
            pass

    found = cluster.place(PortableSolver(Idle), "fabric", cluster.RANDOM, 2, 1)
    assert found == {"accepted": 0, "throughput": 0, "busy": 0, "latency": None}


@pytest.mark.parametrize("length", [1, 4])
def test_a_path_takes_one_rule_for_a_server_however_many_functions_run_there(length):
    found = rules.count(rules.one_each, 4, length)
    # Each of the 16 paths crosses two links, and has a visit and a delivery.
    assert (found.transit, found.per_hop) == (16 * 4, 16 * (3 + length))


def test_only_a_packet_of_the_same_flow_is_overtaken():
    flows = np.array([7, 7, 3, 7])
    assert not mice.overtaken(np.array([2, 0, 3]), flows)
    assert mice.overtaken(np.array([1, 2, 0, 3]), flows)


def test_rates_leave_out_what_came_before_and_after():
    assert list(line.rates([9.9, 10.1, 10.2, 10.3, 10.6], 10, 0.5)) == [(0.125, 8), (0.375, 4)]
