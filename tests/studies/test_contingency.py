import itertools
import math

import numpy as np
import pytest

import nfweave
from nfweave.solvers.outages import Odds
from tests.builders import chain, line, link, random_scenario_with_rules, server, square
from tests.solvers.failures import sampled_availability


def planned(scenario):
    return nfweave.plan(scenario, simulate=False, time_limit=0.1)


def test_failures_are_ranked_and_single_points_are_named():
    result = planned(line(chain(rate="3Gbps"), chain("near", to="b"), devices=[server(sites="a")]))
    answer = nfweave.n_minus_1(result).answer
    assert [(each.failure, each.lost_bps // 10**9, each.cut_off) for each in answer.failures] == [
        ("device:server-a-1", 4, []),
        ("link:a-b", 4, []),
        ("link:b-c", 3, []),
        ("site:b", 3, ["near"]),
        ("site:a", 0, ["web", "near"]),
        ("site:c", 0, ["web"]),
    ]
    assert answer.single_points_of_failure == ["device:server-a-1", "link:a-b", "link:b-c", "site:b"]
    assert answer.chains[1].single_points == ["device:server-a-1", "link:a-b"]
    assert answer.chains[0].availability is None


def test_a_protected_plan_has_no_single_point():
    result = planned(square(chain(min_availability=0.999), devices=[server(sites=["b", "d"], availability=0.99)]))
    study = nfweave.n_minus_1(result, kinds=["device", "link"], simulate=True, samples=0)
    assert study.page.good
    assert [each.protected for each in study.answer.failures] == [["web"]] * 3 + [[]] * 3


def test_sampled_availability_is_that_of_the_closed_form():
    links = [link(x, y, availability=0.9) for x, y in itertools.pairwise("abcda")]
    scenario = square(chain(), devices=[server(sites="a", availability=0.95)])
    scenario["topology"]["links"] = links
    (risk,) = nfweave.n_minus_1(planned(scenario), samples=500_000).answer.chains
    assert risk.availability == pytest.approx(0.95 * 0.81, abs=3e-4)
    low, high = risk.replanned_availability_ci
    assert low < 0.95 * (1 - 0.19**2) < high < low + 0.02


def test_states_with_several_failures_are_drawn_as_often_as_they_occur():
    ups, draws = [0.9, 0.5, 0.99, 0.7], 200_000
    odds = Odds(ups)
    states = odds.sample(draws, np.random.default_rng(1))
    seen = np.bincount(np.add.reduceat(1 << states.items, states.first[:-1]), minlength=16) / draws
    for state in range(16):
        chance = math.prod(1 - up if state >> n & 1 else up for n, up in enumerate(ups))
        assert seen[state] == pytest.approx(chance / odds.several if state.bit_count() > 1 else 0, abs=0.004)
    assert odds.alone[1] == pytest.approx(0.9 * 0.5 * 0.99 * 0.7)


@pytest.mark.parametrize("seed", [1, 3, 5, 9, 11, 13])
def test_it_agrees_with_whatif_with_the_plan_and_with_plain_sampling(seed):
    result = planned(random_scenario_with_rules(seed))
    answer = nfweave.n_minus_1(result, time_limit=0.02, samples=20_000).answer
    for case in answer.failures[:3]:
        chains = nfweave.whatif(result, {"fail": case.failure}, time_limit=0.02, simulate=False).answer.chains
        assert {each.name for each in chains if each.outcome == "lost"} == {*case.lost, *case.cut_off}
    plain = sampled_availability(result.scenario, result.plan, 200_000, seed) if answer.chains else {}
    for risk in answer.chains:
        low, high = risk.availability_ci
        assert risk.planned_availability <= high + (high - low) + 1e-9
        assert risk.availability == pytest.approx(plain[risk.name], abs=4 * math.sqrt((1 - low) / 200_000) + 1e-5)


def test_bad_options_are_refused():
    for options, words in (({"kinds": "links"}, "did you mean 'link'"), ({"samples": -1}, "out of range")):
        with pytest.raises(nfweave.InputError, match=words):
            nfweave.n_minus_1(line(chain()), **options)


def test_an_idle_spare_can_fail_too():
    answer = nfweave.n_minus_1(planned(line(chain(), devices=[server(sites="b", owned=2, availability=0.99)]))).answer
    assert (answer.chains[0].availability, answer.chains[0].replanned_availability) == (0.99, 0.9999)
