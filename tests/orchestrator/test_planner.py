import pytest

import nfweave
from nfweave.orchestrator import planner
from nfweave.orchestrator.output import write_files
from tests.builders import chain, fpga, kinds_used, line, link, profile, server, solve

BURSTS = {"arrivals": "bursty", "burst": 64}


def test_chains_that_lose_packets_get_more_headroom():
    scenario = line(*(chain(name, rate="2Gbps") for name in "wxyz"), functions={"f": {"server": profile(buffer=8)}})
    plan = nfweave.plan(scenario).plan
    assert (len(solve(scenario).instances), len(plan.instances), plan.complete) == (1, 2, True)
    assert plan.simulation.rounds > 1
    assert max(entry.simulated.loss for entry in plan.chains) <= 0.001


def test_a_chain_whose_bursts_overflow_software_moves_to_hardware():
    scenario = line(chain(traffic=BURSTS))
    scenario["functions"]["f"]["server"]["buffer"] = 32
    plan = nfweave.plan(scenario).plan
    assert (kinds_used(solve(scenario), "web"), kinds_used(plan, "web")) == (["server"], ["fpga"])
    assert (plan.chains[0].simulated.loss, plan.lower_bound, plan.status) == (0, 1, "feasible")


def test_a_chain_that_nothing_helps_is_refused_and_costs_the_others_nothing():
    scenario = line(chain("loud", traffic=BURSTS), chain("quiet"), functions={"f": {"server": profile(buffer=32)}})
    plan = nfweave.plan(scenario).plan
    loud, quiet = plan.chains
    assert (loud.refusal.binding, quiet.accepted, len(plan.instances)) == ("simulated_loss", True, 1)
    assert nfweave.plan(scenario | {"chains": [scenario["chains"][0] | loud.refusal.nearest]}).plan.complete


def clumping(bound):
    """Bursts on the link from x hold up `cross`, which then reaches the victim's instance in clumps."""
    links = [link("x", "b", "1us", "40Gbps"), link("a", "b", "1us"), link("b", "c", "1us")]
    return line(
        chain("victim", max_latency=bound),
        chain("cross", **{"from": "x"}, functions=["f"], rate="5Gbps"),
        chain("storm", **{"from": "x", "to": "b"}, functions=[], rate="20Gbps", traffic=BURSTS | {"burst": 512}),
        topology={"sites": list("abcx"), "links": links},
        devices=[server(sites="b"), fpga()],
    )


def test_a_p99_that_the_model_missed_is_raised_to_the_simulated_one():
    victim = nfweave.plan(clumping("1ms")).plan.chains[0]
    assert victim.latency_us == victim.simulated.p99_us
    assert victim.latency_us - victim.latency_parts.correction_us == pytest.approx(
        solve(clumping("1ms")).chains[0].latency_us
    )


def test_a_chain_that_is_late_in_simulation_is_planned_again():
    plan = nfweave.plan(clumping("40us")).plan
    assert (plan.complete, plan.simulation.rounds > 1) == (True, True)
    assert plan.chains[0].simulated.p99_us <= 40


def test_a_plan_that_fails_verification_is_never_returned(monkeypatch):
    wrong = solve(line(chain())).model_copy(update={"cost": 0, "lower_bound": 0})
    monkeypatch.setattr(planner, "solver_named", lambda *_: lambda *arguments, **options: wrong)
    with pytest.raises(planner.RejectedPlanError, match="the plan costs 1"):
        solve(line(chain()))


def test_a_write_that_is_interrupted_leaves_the_earlier_files_whole(tmp_path):
    class Interrupted(dict):
        def __getitem__(self, name):
            if name == "second":
                raise KeyboardInterrupt
            return "new"

    write_files(tmp_path, {"first": "old", "second": "old"})
    with pytest.raises(KeyboardInterrupt):
        write_files(tmp_path, Interrupted(first="", second=""))
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"first": "old", "second": "old"}
