"""Timelines from end to end: each policy on against off, and what must hold under any solver."""

import json
import pickle
import random

import pytest

import nfweave
from nfweave.api.timeline import timeline
from nfweave.solvers.plugins import Plugin, Route
from nfweave.solvers.registry import built_in_names
from tests.builders import chain, fpga, line, profile, random_scenario_with_rules, server, solve, square

PACKETS = 1e9 / 8000
"""A second, in each Gbit/s."""
ONLINE = [name for name in built_in_names() if name != "exact"]


def run(scenario, settings=None, **options):
    history = timeline(scenario | {"timeline": {"simulate": False} | (settings or {})}, **options).answer
    assert history.ledger_empty
    return history


def times(history, cause):
    return [(each.time_s, each.time_s + each.takes_s) for each in history.events if each.cause == cause]


def without_clock(history):
    data = history.model_dump()
    for part in (data["summary"], *data["intervals"], *data["requests"]):
        for key in [key for key in part if key.startswith("decision")]:
            del part[key]
    return data


def surge(factor, **keys):
    return {"duration": "20min", "load": {"steps": {"1min": factor, "2min": 1}}} | keys


SOFT = line(chain(functions=["g"], rate="6Gbps", flows=18_000))
ARRIVING = {
    "arrivals": "300/h",
    "lifetime": {"exponential": "10min"},
    "functions": ["f", "g"],
    "length": {"uniform": [1, 2]},
    "rate": {"uniform": ["1Gbps", "5Gbps"]},
    "max_latency": {"choice": ["200us", "1ms"]},
}


def test_without_scaling_an_overloaded_instance_drops_its_excess():
    total = run(SOFT, surge(2, scaling="off")).summary
    assert total.packets_lost == pytest.approx(2 * PACKETS * 60)
    assert (total.violation_minutes, total.minutes_with_violation, total.moves) == (1, 1, 0)


def test_scaling_out_ends_the_drops_and_scaling_in_gives_the_instance_back():
    history = run(SOFT, surge(2))
    # Two seconds of drops, one to start the instance, and one for half of the flows' state.
    assert times(history, "scale_out") == [(62, 64)]
    assert history.summary.packets_lost == pytest.approx(2 * PACKETS * 4)
    assert times(run(SOFT, surge(2, scaling={"in_below": 0.7})), "scale_in") == [(420, 421)]
    assert times(history, "scale_in") == [], "together they would be as busy as in_below"


def test_a_short_burst_scales_nothing():
    history = run(SOFT, {"duration": "1min", "load": {"steps": {"10s": 2, "11s": 1, "12s": 2, "13.5s": 1}}})
    assert (history.summary.scale_outs, round(60 * history.summary.violation_minutes, 6)) == (0, 2.5)


def test_the_cool_down_spaces_an_instances_scale_outs():
    history = run(SOFT, surge(4, overload={"cool_down": "20s"}))
    assert [start for start, _ in times(history, "scale_out")] == [62, 82]
    assert history.summary.violation_minutes < 0.5
    assert run(SOFT, surge(4, scaling={"max_instances": 2})).summary.scale_outs == 1


def test_a_new_instance_goes_to_another_site_when_its_own_is_full():
    small = SOFT | {"devices": [server(count=1, owned=1, capacity={"cores": 2})]}
    history = run(small, surge(2, snapshots="90s"))
    assert len({device.site for device in history.snapshots[0].plan.devices}) == 2
    assert history.summary.violation_minutes < 0.1


def test_an_arrival_that_tips_a_queue_over_is_seen_at_once():
    late = {"at": "100.5s", "chain": chain("late", functions=["g"], rate="1.5Gbps")}
    scenario = SOFT | {"workload": {"requests": [late]}}
    assert times(run(scenario, {"duration": "1d", "load": {"steps": {"0s": 1.5}}}), "scale_out")[0][0] == 102.5


def detectors(ddos_rate="300Mbps"):
    """CoNFV's test: a DDoS detector holds the FPGA when the SQL-injection detector outgrows its server."""
    functions = {
        name: {"server": profile("10us", speed), "fpga": profile("300ns", "1Gbps", needs={"luts": 80})}
        for name, speed in (("sqli", "408Mbps"), ("ddos", "442Mbps"))
    }
    chains = [chain("ddos", functions=["ddos"], rate=ddos_rate), chain("sqli", functions=["sqli"], rate="200Mbps")]
    scenario = line(*chains, functions=functions, devices=[server(site="b", sites=None, count=1), fpga(owned=1)])
    return scenario, {"duration": "60s", "scaling": "off", "load": {"chains": "sqli", "steps": {"10s": 4}}}


def on_fpga(plan):
    return [each.function for each in plan.instances if each.device.startswith("fpga")]


def ddos_first(scenario):
    """A plan with the DDoS detector on the FPGA."""
    tight = [scenario["chains"][0] | {"max_latency": "200us"}, scenario["chains"][1]]
    plan = solve(scenario | {"chains": tight})
    assert on_fpga(plan) == ["ddos"]
    return plan


@pytest.mark.parametrize(("mode", "seconds"), [("partial", 2.5), ("full", 12)])
def test_the_fpga_goes_to_the_overloaded_function(mode, seconds):
    scenario, settings = detectors()
    settings |= {"rebalancing": {"reconfiguration": mode}, "snapshots": ["5s", "50s"], "interval": "1s"}
    history = run(scenario, settings, plan=ddos_first(scenario))
    assert [on_fpga(each.plan) for each in history.snapshots] == [["ddos"], ["sqli"]]
    assert times(history, "swap") == [(12, 13 + seconds)]
    assert {each.name: each.violation_s for each in history.requests} == {"ddos": 0, "sqli": 3 + seconds}
    assert history.intervals[14].served_bps == pytest.approx({"ddos on server": 300e6, "sqli on server": 408e6})
    assert history.intervals[-1].served_bps == pytest.approx({"ddos on server": 300e6, "sqli on fpga": 800e6})


@pytest.mark.parametrize(("rate", "policy"), [("300Mbps", "off"), ("400Mbps", "on")])
def test_the_fpga_stays_when_the_policy_is_off_or_its_function_does_not_fit_in_software(rate, policy):
    scenario, settings = detectors(rate)
    history = run(scenario, settings | {"rebalancing": policy}, plan=ddos_first(scenario))
    assert (history.summary.swaps, round(60 * history.summary.violation_minutes)) == (0, 50)


def only_at_a(*chains):
    return line(*chains, devices=[server(sites="a", count=2, availability=0.99)])


DRAIN = {"duration": "2min", "events": [{"at": "10s", "drain": "device:server-a-1"}]}


def test_a_drain_migrates_state_at_its_rate_and_loses_nothing():
    scenario = only_at_a(chain(functions=["g"], flows=30_000))
    history = run(scenario, DRAIN | {"interval": "1s"})
    assert times(history, "migrate") == [(10, pytest.approx(13.33, abs=0.01))]
    assert (history.summary.packets_lost, history.summary.flows_reset, history.summary.moves) == (0, 0, 1)
    assert [history.intervals[second].cost for second in (9, 11, 14)] == [1, 2, 1], "both run until the switch"
    assert times(run(scenario, DRAIN | {"migration": {"state_rate": "1000/s"}}), "migrate") == [(10, 40)]
    stateless = run(scenario, DRAIN | {"migration": "off"})
    assert (times(stateless, "migrate"), stateless.summary.flows_reset) == ([(10, 10)], 30_000)


def test_a_migration_whose_source_dies_is_not_waited_for():
    events = [*DRAIN["events"], {"at": "20s", "fail": "device:server-a-1"}]
    history = run(only_at_a(chain(functions=["g"], flows=900_000)), DRAIN | {"events": events})
    assert (history.requests[0].violation_s, history.summary.flows_reset, history.summary.moves) == (5.3, 900_000, 1)


CUT = {"duration": "10min", "events": {"at": "1min", "fail": "device:server-a-1", "for": "5min"}}


@pytest.mark.parametrize(
    ("terms", "policy", "seconds", "reset"),
    [({"min_availability": 0.999}, "on", 0.3, 0), ({}, "on", 5.3, 100), ({"min_availability": 0.999}, "off", 300, 0)],
)
def test_failover_shortens_an_outage(terms, policy, seconds, reset):
    total = run(only_at_a(chain(functions=["g"], flows=100, **terms)), CUT | {"failover": policy}).summary
    assert (total.packets_lost, total.flows_reset) == (round(seconds * PACKETS), reset)
    assert total.violation_minutes == pytest.approx(seconds / 60)


def test_protection_is_restored_after_the_repair():
    history = run(only_at_a(chain(functions=["g"], min_availability=0.999)), CUT | {"snapshots": ["2min", "7min"]})
    entries = [each.plan.chains[0] for each in history.snapshots]
    assert [(each.degraded, bool(each.routes[0].backup)) for each in entries] == [(True, False), (False, True)]
    assert history.summary.moves == 1, "the chain stays where it is when the device returns"


def test_a_chain_with_nowhere_to_go_waits_for_the_repair():
    history = run(line(chain(functions=["g"]), devices=[server(sites="a", count=1)]), CUT)
    assert (history.summary.stranded, times(history, "reroute")) == (1, [(360, 365)])
    assert history.requests[0].violation_s == 305


def test_a_failure_shorter_than_its_detection_moves_nothing():
    events = {"at": "1min", "fail": "device:server-a-1", "for": "100ms"}
    total = run(only_at_a(chain(functions=["g"])), CUT | {"events": events}).summary
    assert (total.moves, total.packets_lost) == (0, PACKETS / 10)


def test_chains_that_a_failure_does_not_touch_stay():
    scenario = square(chain("via-b", avoid="d"), chain("via-d", avoid="b"), chain("any", functions=[]))
    before = run(scenario, {"duration": "1s", "snapshots": "0s"}).snapshots[0].plan.chains[2].routes[0].sites[1]
    history = run(scenario, CUT | {"events": {"at": "1min", "fail": f"site:{before}"}})
    fates = {each.name: (each.moves, each.violation_s) for each in history.requests}
    assert fates == {f"via-{before}": (0, 540), f"via-{'bd'.replace(before, '')}": (0, 0), "any": (1, 5.3)}


def test_a_fixed_instance_is_restarted_elsewhere():
    scenario = only_at_a() | {"instances": [{"name": "probe", "needs": {"cores": 3}}]}
    history = run(
        scenario,
        CUT
        | {
            "events": [CUT["events"], {"at": "2min", "fail": "device:server-a-2"}],
            "snapshots": ["90s", "3min", "7min"],
        },
    )
    assert [len(each.plan.unplaced) for each in history.snapshots] == [0, 1, 0]


def test_a_refusal_during_an_outage_names_it():
    scenario = line(workload={"requests": [{"at": "2min", "chain": chain()}]})
    history = run(scenario, CUT | {"events": {"at": "1min", "fail": "link:a-b"}})
    assert "link:a-b" in history.requests[0].reason


def test_without_queueing_a_bound_covers_only_propagation_and_processing():
    scenario = line(chain(functions=["g"], rate="7Gbps", max_latency="120us"))
    assert run(scenario, {"duration": "1s"}).requests[0].binding == "latency"
    lax = run(scenario, {"duration": "1s", "interval": "1s"}, queueing=False, simulate=True).summary
    assert (lax.acceptance, lax.violation_minutes, lax.simulated_late) == (1, 0, 1)


def test_load_above_the_reservation_is_late_before_it_is_lost():
    scenario = line(chain(functions=["g"], rate="5Gbps", max_latency="135us"))
    history = run(scenario, {"duration": "2min", "interval": "1min", "load": {"steps": {"1min": 1.95}}}, simulate=True)
    assert [(row.violation_minutes, row.packets_lost) for row in history.intervals] == [(0, 0), (1, 0)]
    assert [row.simulated.late > 0.01 for row in history.intervals] == [False, True]


@pytest.mark.parametrize("factor", [1.3, 3])
def test_packets_agree_with_the_fluid_model_on_overloads_in_a_row(factor):
    functions = {"f": {"server": profile(buffer=256)}, "g": {"server": profile(throughput="8Gbps", buffer=256)}}
    chains = (
        chain(functions=["f", "g"], rate="3Gbps", reverse_rate="2Gbps"),
        chain("short", functions=["f"], rate="3Gbps"),
    )
    settings = {"duration": "1s", "interval": "1s", "scaling": "off", "load": {"steps": {"0s": factor}}}
    window = run(line(*chains, functions=functions), settings, simulate=True).intervals[0].simulated
    assert window.fluid_loss > 0.03
    assert window.loss == pytest.approx(window.fluid_loss, abs=0.02)


def test_an_overloaded_link_is_named():
    history = run(line(chain(functions=[], rate="75Gbps")), surge(2))
    assert [dict(each) for each in history.bottlenecks] == [
        {"name": "link a-b towards b", "packets_dropped": 50 * PACKETS * 60, "peak_load": 1.5}
    ]
    assert history.summary.packets_lost == 50 * PACKETS * 60


def test_a_device_drops_what_its_throughput_cannot_take():
    scenario = SOFT | {"devices": [server(throughput="8Gbps")]}
    assert run(scenario, surge(1.5, scaling="off")).summary.packets_lost == pytest.approx(PACKETS * 60)
    assert run(scenario, surge(1.5)).summary.packets_lost == pytest.approx(PACKETS * 4)


def test_acceptance_follows_erlangs_formula():
    """Eight instances that each hold one chain, offered six erlangs, block 12.2% of the requests."""
    workload = {"arrivals": "6/min", "lifetime": {"exponential": "1min"}, "functions": "g", "rate": "5Gbps"}
    scenario = only_at_a() | {"workload": workload | {"sources": "a", "destinations": "a"}}
    total = run(scenario, {"duration": "20h", "warm_up": "10min"}).summary
    assert total.acceptance == pytest.approx(1 - 0.122, abs=0.02)
    assert (total.peak_chains, total.chains) == (8, pytest.approx(6 * 0.878, rel=0.04))


class Here(Plugin):
    def admit(self, chain, workspace):
        for device in (*workspace.devices(), *workspace.on_offer()):
            if device.kind == "server" and not workspace.accept(chain, Route([device] * len(chain.functions))):
                return


BUSY = {
    "duration": "30min",
    "load": {"steps": {"10min": 2.2, "15min": 0.5}},
    "failures": {"of": ["device:*", "link:*"], "mtbf": "1h", "mttr": "3min"},
    "events": {"at": "20min", "drain": "site:b", "for": "2min"},
    "snapshots": ["12min", "21min"],
}


@pytest.fixture(scope="module")
def reference():
    return run(square(workload=ARRIVING), BUSY)


@pytest.mark.parametrize("solver", [*ONLINE, Here])
@pytest.mark.slow_after(3)
def test_every_solver_meets_the_same_requests_and_failures(solver, reference):
    history = run(square(workload=ARRIVING), BUSY, solver=solver)
    assert history.requests_digest == reference.requests_digest
    assert times(history, "fail") == times(reference, "fail") != []
    assert min(history.summary.accepted, history.summary.reroutes, history.summary.scale_outs) > 0


def test_one_seed_gives_one_answer_from_a_pickled_scenario(reference):
    loaded = pickle.loads(pickle.dumps(nfweave.load(square(workload=ARRIVING, timeline=BUSY | {"interval": "10min"}))))
    first, second = timeline(loaded).answer, timeline(loaded).answer
    assert without_clock(first) == without_clock(second)
    assert first.summary.simulated_packets > 0
    assert first.requests_digest == reference.requests_digest
    assert timeline(loaded, seed=2, simulate=False).answer.requests_digest != first.requests_digest


def test_the_totals_agree_with_their_parts(reference):
    total = reference.summary
    for parts in (reference.intervals, reference.requests):
        assert sum(each.packets_lost for each in parts) == pytest.approx(total.packets_lost, rel=1e-5)
        assert sum(each.moves for each in parts) == total.moves
    assert sum(each.violation_s for each in reference.requests) == pytest.approx(60 * total.violation_minutes)


def stormy(seed):
    """A random scenario whose chains keep coming back, while anything may fail and load swings."""
    rng, scenario = random.Random(f"storm {seed}"), random_scenario_with_rules(seed)
    requests = [
        {"at": f"{rng.randrange(600)}s", "lifetime": f"{rng.randint(1, 300)}s", "chain": rng.choice(scenario["chains"])}
        for _ in range(25)
    ]
    links, domains = (scenario["topology"]["links"], scenario["failure_domains"])
    parts = ["device:*", "site:*", *["link:*"] * bool(links), *["domain:*"] * bool(domains)]
    return scenario | {
        "workload": {"requests": requests},
        "timeline": {
            "duration": "10min",
            "interval": "5min",
            "load": {"steps": {f"{time}s": rng.choice([0, 0.3, 1, 2, 5]) for time in range(0, 600, 60)}},
            "failures": {"of": parts, "mtbf": "30min", "mttr": "40s"},
            "events": [{"at": f"{rng.randrange(500)}s", "drain": rng.choice(parts), "for": "30s"} for _ in range(2)],
            "scaling": {"in_after": "10s", "enabled": rng.random() < 0.8},
            "rebalancing": {"reconfiguration": rng.choice(["full", "partial"])},
            "migration": rng.random() < 0.8,
            "failover": rng.random() < 0.8,
            "queueing": rng.random() < 0.8,
            "simulate": rng.random() < 0.3,
            "snapshots": [f"{time}s" for time in range(65, 600, 120)],
        },
    }


@pytest.mark.parametrize("seed", [*range(16), 81, 242])
def test_whatever_happens_each_snapshot_verifies_and_the_ledger_returns_to_zero(seed):
    study = timeline(stormy(seed), solver=["online", "online", "hyper"][seed % 3])
    assert study.answer.ledger_empty
    assert 0 <= study.answer.summary.loss <= 1
    for snapshot, time in zip(study.answer.snapshots, ("65s", "185s", "305s", "425s", "545s"), strict=True):
        violations = nfweave.verify(json.loads(study.extras[f"scenario-{time}.json"]()), snapshot.plan)
        assert [each for each in violations if study.answer.queueing or each.rule != "latency"] == []
