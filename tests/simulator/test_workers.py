from itertools import pairwise

import numpy as np
import pytest

import nfweave
from nfweave.models.timings import BURSTS, SIZES
from nfweave.models.written import written
from nfweave.simulator.fabric import BURST, Crew, Program, Queue, Route, Run, Visit
from nfweave.simulator.machine import LOST
from nfweave.simulator.run import simulate
from tests.builders import chain, fpga, line, profile, server, solve
from tests.simulator.reference import kernel_fates, poisson_packets

US = 10**6


def plain_fates(crew, runs, sent):
    """One worker, a turn at a time. Sizes are among those that were timed."""
    fates, waiting, free, coming = np.full(len(sent), LOST), [], 0, list(enumerate(sent.tolist()))[::-1]
    while coming or waiting:
        now = free
        if not waiting and (now := max(coming[-1][1][0], free)) > free + crew.spin:
            now = next(look for look in range(free + crew.spin, 1 << 62, crew.nap) if look >= now)
        now += max(crew.pause - now % crew.pause_every, 0)
        while coming and coming[-1][1][0] <= now:
            number, (_, route, size) = coming.pop()
            waiting += [(number, runs[route], SIZES.index(size))] * (len(waiting) < crew.buffer)
        burst, waiting = waiting[:BURST], waiting[BURST:]
        now += sum(run.program.costs[0, len(burst) - 1, size] for _, run, size in burst)
        for (_, one, size), (_, other, next_size) in pairwise(burst):
            now += crew.size_change * (size != next_size) + crew.job_change * (one.job != other.job)
        for job in dict.fromkeys(run.job for _, run, _ in burst):
            own = [each for each in burst if each[1].job == job]
            now += sum(run.program.costs[1, len(own) - 1, size] for _, run, size in own)
            for number, run, _ in own:
                fates[number] = now + run.delay + run.program.latency
        free = int(now)
    return fates


def random_runs(rng, count):
    def program():
        return Program(rng.integers(10**4, 10**6, (2, BURST, len(SIZES))).astype(float), int(rng.integers(US)))

    return [Run(0, int(rng.integers(3)), program(), int(rng.integers(1000 * US))) for _ in range(count)]


@pytest.mark.parametrize(("gap", "burst"), [(40, 1), (2, 1), (1.1, 100), (0.5, 1)])
def test_every_packet_leaves_when_a_plain_loop_says(gap, burst):
    rng = np.random.default_rng(burst)
    crew, runs = Crew(1, 30 * US, 47 * US, 150, 7000, 3000, 20 * US, 900 * US), random_runs(rng, 4)
    sent = poisson_packets(rng, 4000 // burst, gap * US, len(runs), SIZES, burst)
    expected = plain_fates(crew, runs, sent)
    assert (expected == LOST).any() == (gap < 2)
    for slice_packets in (7, 8192):
        found = kernel_fates([], [Route([run]) for run in runs], sent, slice_packets, [crew])
        assert (found == expected).all()


def test_probes_delay_no_other_packet():
    rng = np.random.default_rng(1)
    crews, (run,) = [Crew(2, 30 * US, 47 * US)], random_runs(rng, 1)
    queues, steps = [Queue(1e10)], [Visit(0), run, Visit(0)]
    sent = poisson_packets(rng, 4000, 10 * US, 2, SIZES)
    own, routes = sent["route"] == 0, [Route(steps), Route(steps, probe=True)]
    together, alone = (kernel_fates(queues, routes, each, crews=crews) for each in (sent, sent[own]))
    assert (together[own] == alone).all()
    waits = together - sent["time"]
    assert np.mean(waits[~own]) == pytest.approx(np.mean(waits[own]), rel=0.02)


def test_a_share_of_the_work_varies_about_its_mean():
    sent = poisson_packets(np.random.default_rng(1), 20_000, 10_000 * US, 1, [64])
    routes = [Route([Run(0, 0, Program(np.full((2, BURST, len(SIZES)), US / 2)))])]
    taken = (kernel_fates([], routes, sent, crews=[Crew(1, 0, 1, spread=0.4)]) - sent["time"]) / US
    assert (taken.min(), taken.mean(), taken.std()) == pytest.approx((0.6, 1, 0.4), abs=0.01)


def grid(ns, per_byte=0):
    return [[round(burst * (ns + per_byte * size)) for burst in BURSTS] for size in SIZES]


def timed(*blocks):
    """Parsing takes 100 ns and any other block 1 us. The port takes 1 ns for each byte."""
    way = {"port": grid(0, 1), "blocks": [grid(100 if each == "parse" else 1000) for each in blocks]}
    timing = {"worker": {"transit": "2us", "nap": "50us"}, "forward": way}
    return {"blocks": list(blocks), "server": profile(timing=timing, needs={"cores": 0.1})}


def on_workers(*chains, workers=1):
    functions = {"p": timed("parse", "police"), "q": timed("parse", "check_header"), "g": {"server": profile()}}
    devices = [server(workers=workers, count=1, sites="b", latency="3us")]
    return line(*chains, devices=devices, functions=functions, simulation={"duration": "20ms"})


def steady(functions, size=1000, **keys):
    """A packet every 10 us, so the worker neither sleeps nor finds two."""
    traffic = {"arrivals": "constant", "packet_size": size}
    return chain(functions=functions, rate=f"{0.8 * size}Mbps", traffic=traffic, **keys)


@pytest.mark.parametrize(
    ("functions", "size", "us"),
    [(["p"], 1000, 2 + 1 + 1.1), (["p", "q"], 1000, 2 + 1 + 2.1), (["p"], 4000, 2 + 4 + 1.1), (["g"], 1000, 20.8)],
)
def test_a_visit_pays_for_the_port_once_and_not_for_merged_blocks(functions, size, us):
    seen = solve(on_workers(steady(functions, size)), simulate=True).chains[0].simulated
    assert seen.p50_us == pytest.approx(100 + 2 * size * 8e-5 + 3 + us, abs=0.002)


def test_a_lone_packet_waits_for_the_nap_to_end():
    seen = (
        solve(on_workers(chain(functions=["p"], rate="1Mbps")) | {"simulation": {}}, simulate=True).chains[0].simulated
    )
    assert (seen.p50_us, seen.p99_us) == pytest.approx((107.3 + 25, 107.3 + 49.5), abs=1)


def test_a_branch_costs_only_the_packets_that_take_it():
    scenario = on_workers(steady(["p", "q"], branches=[{"from": "p", "label": "odd", "to": ["q"], "share": "25%"}]))
    scenario["functions"]["p"] = timed("parse", {"type": "mine", "gives_label": True}) | {"labels": "odd"}
    seen = solve(scenario, simulate=True).chains[0].simulated
    assert (seen.p99_us - seen.p50_us, seen.mean_us - seen.p50_us) == pytest.approx((1, 0.25), abs=0.04)


@pytest.mark.parametrize(("workers", "loss"), [(1, 1 - 1 / 1.68), (2, 0)])
def test_chains_share_the_workers(workers, loss):
    chains = (chain(name, functions=[name], rate="3.2Gbps") for name in "pq")
    scenario = nfweave.load(on_workers(*chains, workers=workers) | {"simulation": {"duration": "200ms"}})
    plan = simulate(scenario, solve(scenario))
    assert [each.simulated.loss for each in plan.chains] == pytest.approx([loss, loss], abs=0.02)
    loads = [each.utilization for each in plan.simulation.queues if not each.towards]
    assert loads == pytest.approx([min(1.68 / workers, 1)] * 2, abs=0.01)


def test_only_a_scenario_with_workers_holds_the_catalogues_timings():
    web = chain(functions=["firewall", "nat"], reverse_rate="1Gbps")
    plain, running = (
        nfweave.load(line(web, functions={}, devices=[{"name": "server", "workers": each}])) for each in (None, 2)
    )
    assert (plain.functions["nat"].server.timing, running.devices["server"].capacity) == (None, {"cores": 2})
    assert nfweave.load(written(running)).functions == running.functions
    before, after = (solve(each, simulate=True).chains[0].simulated for each in (plain, running))
    assert 100 < after.reverse.p50_us < before.reverse.p50_us - 50


def test_workers_and_timings_must_fit():
    with pytest.raises(nfweave.InputError, match="only a server has workers"):
        nfweave.load(line(devices=[fpga(workers=1)]))
    scenario = on_workers()
    scenario["functions"]["p"]["blocks"].pop()
    with pytest.raises(nfweave.InputError, match="the timing is of other blocks"):
        nfweave.load(scenario)
