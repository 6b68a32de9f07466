from dataclasses import replace
from types import SimpleNamespace

import pytest

from nfweave.dashboards.reproduction import Point
from nfweave.lab.bench.moving import moves
from nfweave.lab.bench.speeds import Speed, in_rtl
from nfweave.lab.local_store import LocalStore
from nfweave.lab.programs import LabError
from nfweave.scenarios.experiments.claims import Data
from nfweave.scenarios.experiments.confv import reconfiguration, resources, scaling
from nfweave.scenarios.experiments.confv.swapping import FLOOD, SQLI, Swap
from nfweave.scenarios.experiments.hyper import chaining, chains, placement
from nfweave.scenarios.experiments.run import Run


def points(findings):
    return [each for each in findings if isinstance(each, Point)]


def test_a_solver_that_leaves_instances_out_saves_no_devices(monkeypatch):
    def sweep(_, study):
        def row(scenario, solver, share, unplaced=0):
            devices = share * len(scenario["instances"])
            figures = {"devices": devices, "lower_bound": devices, "unplaced": unplaced, "clock_hit": False}
            return {"scenario": scenario["name"], "solver": solver, **figures}

        solvers = ("joint", 0.38), ("first-fit-decreasing", 0.4), ("lazy", 0.1, 1)
        return SimpleNamespace(runs=[row(each, *solver) for each in study["scenarios"] for solver in solvers])

    monkeypatch.setattr(Run, "sweep", sweep)
    found = list(placement.FIGURE_5.findings(Run(quick=True)))
    assert "lazy" not in {each.series for each in points(found)}
    assert "lazy left some instances out" in found[-1]
    assert placement.FIGURE_5.claims[0].judged(points(found)).ours == pytest.approx(0.05)


def test_each_request_meets_the_same_network():
    scenario = chaining.network(40, seed=1)
    listed = list(scenario.chains.items())
    backwards = replace(scenario, chains=dict(listed[:20] + listed[:19:-1]))
    met, again = ([met for _, met in chaining.decisions(each, "hyper")] for each in (scenario, backwards))
    assert met == again[::-1]
    assert 0 < sum(met) < len(met) == 40


def test_a_hybrid_chain_adds_delays_and_has_the_lesser_rate():
    assert chains.in_series(Speed(1, 0, 100), Speed(2, None, 10)) == (3, None, 10)


def test_the_rtl_gives_cycles_as_times_and_rates():
    assert in_rtl(["firewall"], [64]) == {64: (49 / 250, 0, 64 * 8 * 250e6 / 2)}


def test_a_move_counts_what_arrived():
    (move,) = moves("server", "server", 100, 1, ["firewall"])
    assert move.held_seconds < move.seconds < move.whole_seconds
    assert 56 <= move.record_bytes < 70


def test_a_store_that_cannot_start_says_so():
    with pytest.raises(LabError, match="false did not start"):
        LocalStore(program="false")


def test_a_fleet_carries_nearly_its_sum_and_one_seed_gives_one_figure():
    fleet = "fpga", "server", "server"
    carried = scaling.carried(fleet, 1, "5ms")
    assert 0.85 < carried / sum(map(scaling.alone, fleet)) < 1
    assert carried == scaling.carried(fleet, 1, "5ms") != scaling.carried(fleet, 2, "5ms")


def test_table_1_sets_each_core_beside_the_papers():
    found = points(resources.TABLE_1.findings(Run()))
    ours, theirs = ({(p.panel, p.x) for p in found if p.source == each} for each in ("RTL", "from the paper"))
    assert ours == theirs
    assert len(ours) == 3 * 5 + 4


@pytest.mark.parametrize(("how", "moves_in"), [("partial", 8.5), ("full", 18)])
@pytest.mark.slow
def test_on_a_timeline_software_is_saturated_until_the_core_is_loaded(how, moves_in):
    data = Data(points(reconfiguration.simulated(how, 20)))
    assert data.y("timeline", "SQLi on a server", moves_in - 0.5) == pytest.approx(408e6)
    assert data.y("timeline", "SQLi on the FPGA", moves_in) == pytest.approx(600e6)
    assert data.y("timeline", "DDoS on a server", moves_in) == pytest.approx(300e6)


def test_a_swaps_packets_are_counted_once_and_its_steps_timed():
    sent = {SQLI: [0, 1, 1.5, 2], FLOOD: [0, 2]}
    arrived = {SQLI: [(0.1, 0), (1.1, 1), (1.2, 1)], FLOOD: [(0.1, 0), (2.1, 1)]}
    events = {"rebalance.started": 5, "rebalance.loading": 6, "operation.succeeded": 9}
    data = Data(points(reconfiguration.measured(Swap(sent, arrived, events))))
    assert data.series("lab", "SQLi") == {0: 1, 1: 2}
    assert data.series("delivered", "nfweave") == {"SQLi": 0.5, "DDoS": 1}
    assert list(data.series("steps", "nfweave").values()) == [2, 1, 3]
