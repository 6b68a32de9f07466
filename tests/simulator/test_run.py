import math

import pytest

import nfweave
from nfweave.simulator.run import simulate
from tests.builders import chain, line, link, profile, random_scenario, server, solve

SERVICE_US = 0.8
"""1,000 bytes at 10 Gbit/s."""
EXPONENTIAL = {size: math.exp(-size / 1000) for size in range(5, 16_000, 10)}


def one_queue(load, duration="4s", buffer=10**6, seed=1, **traffic):
    scenario = {
        "seed": seed,
        "max_utilization": 0.99,
        "devices": [server()],
        "functions": {"f": {"server": profile(latency=0, buffer=buffer)}},
        "chains": [chain(**{"from": "site", "to": "site"}, rate=f"{10 * load}Gbps", traffic=traffic, max_loss=1)],
        "simulation": {"duration": duration},
    }
    return nfweave.plan(scenario).plan


@pytest.mark.parametrize("load", [0.3, 0.8])
def test_mean_and_tail_match_m_m_1(load):
    seen = one_queue(load, packet_size=EXPONENTIAL).chains[0].simulated
    assert seen.mean_us == pytest.approx(SERVICE_US / (1 - load), rel=0.02)
    assert seen.p99_us == pytest.approx(math.log(100) * SERVICE_US / (1 - load), rel=0.04)


@pytest.mark.parametrize("load", [0.3, 0.8])
def test_mean_matches_m_d_1(load):
    plan = one_queue(load)
    wait = SERVICE_US * load / (2 * (1 - load))
    assert plan.chains[0].simulated.mean_us == pytest.approx(SERVICE_US + wait, rel=0.02)
    assert plan.simulation.queues[0].mean_wait_us == pytest.approx(wait, rel=0.02)
    assert plan.simulation.queues[0].utilization == pytest.approx(load, rel=0.005)


@pytest.mark.parametrize(("load", "places"), [(0.9, 5), (0.6, 2)])
def test_mean_loss_and_throughput_match_m_m_1_k(load, places):
    seen = one_queue(load, buffer=places, packet_size=EXPONENTIAL).chains[0].simulated
    odds = [load**n * (1 - load) / (1 - load ** (places + 1)) for n in range(places + 1)]
    carried = load * (1 - odds[-1])
    assert seen.loss == pytest.approx(odds[-1], rel=0.02)
    assert seen.mean_us == pytest.approx(SERVICE_US * sum(n * p for n, p in enumerate(odds)) / carried, rel=0.02)
    assert seen.throughput_bps == pytest.approx(1e10 * carried, rel=0.02)


def test_mean_matches_the_queue_with_batch_arrivals():
    seen = one_queue(0.5, arrivals="bursty", burst=8).chains[0].simulated
    assert seen.mean_us == pytest.approx(SERVICE_US * (8 * 0.5 / (2 * 0.5) + 4.5), rel=0.02)


def test_constant_arrivals_never_queue():
    seen = one_queue(0.8, "10ms", arrivals="constant").chains[0].simulated
    assert (seen.packets, seen.p50_us, seen.max_us) == (10_000, SERVICE_US, SERVICE_US)


def test_intervals_hold_the_true_figures_about_as_often_as_they_claim():
    runs = [one_queue(0.7, "100ms", seed=seed, packet_size=EXPONENTIAL).chains[0].simulated for seed in range(40)]
    mean = SERVICE_US / 0.3
    assert sum(seen.mean_ci_us[0] <= mean <= seen.mean_ci_us[1] for seen in runs) >= 34
    assert sum(seen.p99_ci_us[0] <= mean * math.log(100) <= seen.p99_ci_us[1] for seen in runs) >= 33
    assert max(seen.mean_ci_us[1] - seen.mean_ci_us[0] for seen in runs) < 0.25 * mean


def test_latency_adds_links_devices_and_functions_in_both_directions():
    scenario = line(
        chain(functions=["g", "g"], reverse_rate="10Mbps", rate="20Mbps"), devices=[server(sites="b", latency="3us")]
    )
    seen = nfweave.plan(scenario).plan.chains[0].simulated
    assert seen.p50_us == seen.reverse.p50_us == pytest.approx(100 + 3 + 40 + 2 * 0.08 + 2 * 0.8)
    assert seen.throughput_bps == pytest.approx(2 * seen.reverse.throughput_bps, rel=0.02)


def test_a_thin_chain_is_sampled_with_probes_that_see_its_neighbours_queue():
    chains = chain("heavy", functions=["g"], rate="7.9Gbps"), chain("thin", functions=["g"], rate="1kbps")
    plan = nfweave.plan(line(*chains, devices=[server(count=1, sites="b", capacity={"cores": 2})])).plan
    heavy, thin = (entry.simulated for entry in plan.chains)
    assert (heavy.probes, thin.packets - thin.probes < 5, thin.probes > 800) == (0, True, True)
    assert thin.mean_us - 120 == pytest.approx(heavy.mean_us - 120, rel=0.1)


def test_a_chain_meets_the_same_packets_whatever_else_is_planned():
    alone, beside = (
        nfweave.plan(line(*others, chain(traffic={"packet_size": "imix"}), simulation={"duration": "20ms"}))
        for others in ([], [chain("other", rate="100Mbps")])
    )
    first, second = (result.plan.chains[-1].simulated for result in (alone, beside))
    assert (first.packets, first.throughput_bps) == (second.packets, second.throughput_bps)


def test_a_split_chain_spreads_its_packets_by_its_shares():
    plan = nfweave.plan(line(chain(functions=["g"], rate="21Gbps"), simulation={"duration": "20ms"})).plan
    loads = [queue.utilization for queue in plan.simulation.queues if queue.towards is None]
    assert loads == pytest.approx([0.7] * 3, rel=0.03)


def test_a_simulation_that_would_never_end_is_refused_at_once():
    with pytest.raises(nfweave.InputError, match=r"shorten simulation\.duration"):
        nfweave.plan(line(chain(rate="7Gbps"), simulation={"duration": "1h"}))


@pytest.mark.parametrize("seed", range(25))
@pytest.mark.slow_after(8)
def test_the_models_p99_is_not_below_the_simulated_one(seed):
    """Before any correction, on shared queues with mixed sizes and bursts, for long enough to see the tail."""
    scenario = nfweave.load(random_scenario(seed) | {"simulation": {"duration": "400ms"}})
    for entry in simulate(scenario, solve(scenario, time_limit=0.02)).chains:
        assert not entry.accepted or entry.simulated.worst_p99_us <= entry.latency_us


def test_the_model_allows_for_a_bursty_neighbour():
    """A p99 of under 10 us becomes hundreds beside bursts, at the same load."""
    topology = {"sites": ["a", "c"], "links": [link("a", "c", 0, "10Gbps")]}
    bursts = {"arrivals": "bursty", "burst": 32, "packet_size": 1500}
    results = []
    for traffic in ({}, bursts):
        chains = (
            chain("quiet", functions=[], rate="500Mbps"),
            chain("loud", functions=[], rate="7.5Gbps", traffic=traffic),
        )
        scenario = nfweave.load(line(*chains, topology=topology, devices=[], simulation={"duration": "5s"}))
        results.append(simulate(scenario, solve(scenario)).chains[0])
    assert results[0].simulated.p99_us < 10 < 300 < results[1].simulated.p99_us
    for entry in results:
        assert entry.simulated.p99_us < entry.latency_us < 1.5 * entry.simulated.p99_us
