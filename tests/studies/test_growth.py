import json

import pytest

import nfweave
from tests.builders import chain, fpga, line, link, profile, random_scenario, server


def planned(scenario):
    return nfweave.plan(scenario, simulate=False, time_limit=0.1)


def lost(result, scale):
    answer = nfweave.whatif(result, {"scale": scale}, simulate=False, time_limit=0.05).answer
    return [each.name for each in answer.chains if each.outcome == "lost"]


def test_headroom_counts_instances_that_could_still_be_started():
    result = planned(line(chain(rate="2Gbps"), devices=[server(sites="b", capacity={"cores": 6})]))
    answer = nfweave.headroom(result, time_limit=0.05).answer
    assert answer.in_place == pytest.approx(4, rel=0.003)
    assert "the instance 'f-1'" in answer.in_place_reason
    assert answer.headroom == pytest.approx(12, rel=0.01)
    assert (answer.binding, len(answer.plan.devices), len(answer.plan.instances)) == ("device_capacity", 1, 3)


def test_a_link_binds_the_chains_that_grow():
    topology = {"sites": list("abc"), "links": [link("a", "b"), link("b", "c", capacity="5Gbps")]}
    result = planned(line(chain(), chain("steady"), topology=topology))
    answer = nfweave.headroom(result, chains="web", time_limit=0.05).answer
    assert answer.headroom <= 3 < answer.too_much < 3.01
    assert (answer.binding, answer.usage[0].name) == ("link_capacity", "link:b-c")
    assert answer.usage[0].today == pytest.approx(0.5)


def test_a_chain_that_uses_nothing_has_no_limit_and_a_refused_one_has_no_headroom():
    study = nfweave.headroom(planned(line(chain(to="a", functions=[]))))
    assert (study.answer.headroom, study.answer.in_place) == (None, None)
    assert "no limit" in study.page.verdict
    with pytest.raises(nfweave.InputError, match="carries no chain"):
        nfweave.headroom(planned(line(chain(max_latency="1us"))))


@pytest.mark.parametrize("seed", [0, 4, 8, 10, 12, 14, 16, 18])
def test_just_under_the_headroom_fits_and_just_over_does_not(seed):
    result = planned(random_scenario(seed))
    study = nfweave.headroom(result, time_limit=0.05)
    limit = study.answer.headroom
    assert not lost(result, max(0.985 * limit, 1))
    assert lost(result, 1.015 * limit)
    assert nfweave.verify(json.loads(study.extras["scenario.json"]()), study.answer.plan) == []


def test_devices_are_bought_when_growth_needs_them():
    devices = [server(sites="b", count=9, owned=1, cost=100, monthly_cost=1, capacity={"cores": 2})]
    scenario = line(chain(rate="7Gbps"), devices=devices)
    scenario["functions"]["f"]["server"] |= {"cost": 10, "monthly_cost": 2}
    forecast = {"length": 6, "periods": [{"growth": "10%"}, {"name": "boom", "growth": "200%"}, {"growth": "-50%"}]}
    study = nfweave.purchase(scenario, forecast, time_limit=0.5)
    answer = study.answer
    assert [(each.period, each.month, each.item, each.site, each.quantity, each.cost) for each in answer.orders] == [
        ("today", 0, "f on server", None, 1, 10),
        ("boom", 12, "server", "b", 2, 200),
        ("boom", 12, "f on server", None, 2, 20),
    ]
    assert [each.devices for each in answer.periods] == [1, 1, 3, 2]
    assert (answer.purchases, answer.running, answer.total) == (230, 7 * 6 * 3, 356)
    for number, period in enumerate(answer.periods):
        assert nfweave.verify(json.loads(study.extras[f"{number}-scenario.json"]()), period.plan) == []


def test_looking_ahead_buys_the_large_device_at_once():
    small, large = (
        server(name="small", sites="b", cost=4, capacity={"cores": 2}),
        server(name="large", sites="b", cost=7),
    )
    answer = nfweave.purchase(
        line(chain(rate="7Gbps"), devices=[small, large]), {"periods": [{"growth": "300%"}]}
    ).answer
    assert (answer.strategy, answer.total, answer.other_total) == ("last period first", 7, 11)


def test_a_plan_counts_as_bought_and_a_period_may_bring_changes():
    result = planned(line(chain(), devices=[server(sites="b"), fpga()]))
    period = {"add": {"chains": chain("fast", max_latency="110us")}, "set": {"device:fpga": {"cost": 2}}}
    answer = nfweave.purchase(result, {"periods": [period]}, time_limit=0.5).answer
    assert [(each.period, each.item, each.cost) for each in answer.orders] == [("period 1", "fpga", 2)]


def test_growth_that_nothing_on_offer_carries_is_reported():
    study = nfweave.purchase(line(chain(rate="50Gbps")), {"periods": [{"growth": "100%"}]}, time_limit=0.3)
    assert [each.refused for each in study.answer.periods] == [[], ["web"]]
    assert not study.page.good


def test_a_bad_forecast_is_named_with_its_line(write):
    for text, words in (("growth: 1.3", "no percent sign"), ("growth: {x*: 3%}", "no chain"), ("length: 0", "no time")):
        with pytest.raises(nfweave.InputError, match=rf"forecast.yaml:3: periods\[1\].*{words}"):
            nfweave.purchase(line(chain()), write("forecast.yaml", f"periods:\n - growth: 5%\n - {text}"))


def test_each_kind_of_hardware_starts_to_pay_at_its_own_bound():
    scenario = line(chain(rate="10Mbps"), devices=[server(), fpga(), {"name": "p4", "site": "b", "cost": 9}])
    scenario["functions"]["f"] |= {"fpga": profile("8us", "40Gbps", needs={}), "p4": profile("1us", "99Gbps", needs={})}
    answer = nfweave.tradeoff(scenario, time_limit=0.05).answer
    fpgas, switches = answer.thresholds
    assert (fpgas.kind, fpgas.pays, fpgas.needed_us) == ("fpga", "below", None)
    assert 118 < fpgas.bound_us < 122
    assert 106 < switches.bound_us == switches.needed_us < 109
    costs = [each.cost for each in answer.points if each.cost]
    assert (costs == sorted(costs, reverse=True), set(costs), answer.points[0].cost) == (True, {9, 5, 1}, None)


def test_hardware_that_is_cheaper_for_the_rate_always_pays():
    scenario = line(chain(rate="30Gbps"), devices=[server(capacity={"cores": 2}), fpga(cost=2)])
    answer = nfweave.tradeoff(scenario, bounds=["200us", "1ms"], time_limit=0.05).answer
    assert answer.thresholds[0].pays == "always"
    assert [(each.bound_us, each.cost, each.cost_without["fpga"]) for each in answer.points] == [
        (200, 2, 4),
        (1000, 2, 4),
    ]


def test_chains_of_different_lengths_get_bounds_beyond_their_propagation():
    answer = nfweave.tradeoff(line(chain(), chain("near", to="b")), time_limit=0.05).answer
    assert answer.relative
    assert 20 < answer.thresholds[0].bound_us < 25


@pytest.mark.parametrize("owned", [0, 1])
def test_a_retired_device_is_replaced(owned):
    result = planned(line(chain(), devices=[server(sites="b", owned=owned, cost=100)]))
    answer = nfweave.purchase(result, {"periods": [{"remove": "device:server-b-1"}, {}]}, time_limit=0.3).answer
    assert [(each.period, each.cost) for each in answer.orders] == [("period 1", 100)]
