import json
import random

import pytest

import nfweave
from tests.builders import chain, line, random_scenario_with_rules, server, solve

SCENARIO = line(chain(rate="6Gbps", max_latency="200us"), chain("other", rate="6Gbps"), devices=[server(sites="b")])


def foreign(second="y", **keys):
    """Only the keys that the format requires."""
    routes = [
        [{"share": 1, "instances": [name], "sites": list("abc"), "links": ["a-b", "b-c"]}] for name in ("x", second)
    ]
    plan = {
        "format": 1,
        "status": "feasible",
        "cost": 1,
        "lower_bound": 0,
        "devices": [{"name": "box", "type": "server", "kind": "server", "site": "b"}],
        "instances": [{"name": name, "function": "f", "device": "box"} for name in dict.fromkeys(("x", second))],
        "chains": [{"name": n, "accepted": True, "routes": r} for n, r in zip(("web", "other"), routes, strict=True)],
    }
    return json.dumps(plan | keys)


def test_another_tools_plan_is_verified_completed_simulated_and_studied(write):
    path = write("plan.json", foreign())
    answer = nfweave.review(SCENARIO, path).answer
    assert answer.sound
    assert 120 < answer.plan.chains[0].latency_us < 200
    seen = nfweave.simulate(SCENARIO, path, duration="20ms").answer
    assert (seen.sound, seen.plan.simulation.duration_us) == (True, 20_000)
    assert 120 < seen.chains[0].p99_us <= answer.plan.chains[0].latency_us
    after = nfweave.whatif(SCENARIO, {"fail": "device:box"}, plan=path, buy=True, simulate=False).answer
    assert [(each.outcome, each.latency_change_us) for each in after.chains] == [("replanned", 0)] * 2


def test_a_stale_figure_is_told_from_a_bad_placement(write):
    stale = nfweave.review(SCENARIO, write("plan.json", foreign(cost=7))).answer
    assert ([each.misstated for each in stale.findings], stale.sound, stale.plan.cost) == ([True], False, 1)
    crowded = nfweave.review(SCENARIO, write("plan.json", foreign("x"))).answer
    assert (crowded.findings[0].rule, crowded.findings[0].misstated, crowded.plan) == ("capacity", False, None)


def test_an_overloaded_plan_is_simulated_and_loses_packets(write):
    study = nfweave.simulate(SCENARIO, write("plan.json", foreign("x")))
    assert not study.page.good
    assert [(each.holds, each.loss) for each in study.answer.chains] == [(False, pytest.approx(1 / 6, abs=0.02))] * 2


def test_a_plan_that_makes_no_sense_is_not_simulated(write):
    path = write("plan.json", foreign(devices=[]))
    assert nfweave.review(SCENARIO, path).answer.findings[0].rule == "structure"
    with pytest.raises(nfweave.InputError, match="which is not listed"):
        nfweave.simulate(SCENARIO, path)
    with pytest.raises(nfweave.InputError, match="cost: expected a number"):
        nfweave.review(SCENARIO, write("plan.json", foreign(cost=float("nan"))))


def test_a_plan_cannot_excuse_itself_as_degraded(write):
    plan = json.loads(foreign())
    plan["chains"][0]["degraded"] = True
    page = nfweave.review(SCENARIO, write("plan.json", json.dumps(plan))).page
    assert ("carries web degraded" in page.verdict, page.good) == (True, False)


def test_a_diff_shows_what_moved_what_it_costs_and_what_is_new():
    before = solve(line(chain(), chain("old", functions=["g"])))
    after = solve(line(chain(max_latency="110us"), chain("new", max_latency="1us")))
    answer = nfweave.diff(before, after).answer
    assert {each.name: each.outcome for each in answer.chains} == {
        "web": "replanned",
        "old": "removed",
        "new": "refused",
    }
    assert [(each.type, each.change) for each in answer.devices] == [("server", "removed"), ("fpga", "added")]
    assert sorted(each.change for each in answer.instances) == ["started", "stopped", "stopped"]
    assert answer.cost_change == 4


@pytest.mark.parametrize("seed", range(12))
def test_plans_that_differ_only_in_names_are_the_same(seed):
    scenario = nfweave.load(random_scenario_with_rules(seed))
    plan, rng = solve(scenario, time_limit=0.02), random.Random(seed)
    names = {}
    for parts in (plan.devices, [each for each in plan.instances if each.name not in scenario.instances]):
        old = [each.name for each in parts]
        names |= zip(old, rng.sample(old, len(old)), strict=True)

    def renamed(data):
        if isinstance(data, dict):
            return {key: renamed(value) for key, value in data.items()}
        return list(map(renamed, data)) if isinstance(data, list) else names.get(data, data)

    study = nfweave.diff(plan, nfweave.Plan.model_validate(renamed(plan.model_dump(mode="json"))))
    assert study.page.verdict == "The two plans place everything alike."
