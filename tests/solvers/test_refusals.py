import pytest

from nfweave.models.units import TIME
from tests.builders import chain, fpga, line, link, profile, random_scenario, server, solve

NARROW = {"sites": list("abc"), "links": [link("a", "b", capacity="1Gbps"), link("b", "c")]}
ONE_INSTANCE = [server(count=1, sites="b", capacity={"cores": 2})]
NAT = {"functions": ["nat"], "config": {"nat": {"public": "203.0.113.1"}}}

CASES = {
    "propagation": (line(chain(max_latency="90us")), "latency", "propagation alone takes 100 us", "max_latency"),
    "processing": (line(chain(functions=["g"], max_latency="110us")), "latency", "20 us in functions", "max_latency"),
    "link": (line(chain(), topology=NARROW), "link_capacity", "'a-b' towards 'b'", "rate"),
    "link back": (
        line(chain(rate="1Mbps", reverse_rate="2Gbps"), topology=NARROW),
        "link_capacity",
        "'a-b' towards 'a'",
        "reverse_rate",
    ),
    "encapsulation": (
        line(chain(rate="790Mbps", traffic={"packet_size": 64}), topology=NARROW),
        "link_capacity",
        "encapsulation",
        "rate",
    ),
    "cores": (line(chain(rate="12Gbps"), devices=ONE_INSTANCE), "device_capacity", "needs 2 cores", "rate"),
    "throughput": (
        line(chain(rate="5Gbps"), devices=[server(count=1, sites="b", throughput="5Gbps")]),
        "device_capacity",
        "throughput of each 'server'",
        "rate",
    ),
    "availability": (
        line(chain(min_availability=0.9999), devices=[server(count=1, sites="b", availability=0.99)]),
        "availability",
        "min_availability 0.9999",
        "min_availability",
    ),
    "ports": (line(chain(**NAT, flows=70_000)), "nat_ports", "64,512 free NAT ports", "flows"),
    "split": (line(chain(split=3), devices=ONE_INSTANCE), "device_capacity", "for 3 routes", "split"),
}


@pytest.mark.parametrize(("scenario", "binding", "words", "key"), CASES.values(), ids=CASES)
def test_a_refusal_names_what_binds_and_an_sla_that_passes(scenario, binding, words, key):
    (entry,) = solve(scenario).chains
    assert (entry.accepted, entry.routes, entry.refusal.binding) == (False, [], binding)
    assert words in entry.reason
    assert f"{key}: {entry.refusal.nearest[key]}" in entry.reason
    assert solve(scenario | {"chains": [scenario["chains"][0] | entry.refusal.nearest]}).complete


def test_the_nearest_sla_is_near():
    (late,) = solve(line(chain(max_latency="90us"))).chains
    just_under = TIME.parse(late.refusal.nearest["max_latency"]) * 0.99
    assert not solve(line(chain(max_latency=f"{just_under}ns"))).complete
    assert solve(line(chain(), topology=NARROW)).chains[0].refusal.nearest == {"rate": "800Mbps"}


def test_the_nearest_sla_is_what_the_accepted_chains_leave():
    plan = solve(line(chain("first", rate="6Gbps"), chain("second", rate="5Gbps"), devices=ONE_INSTANCE))
    assert [(entry.name, entry.refusal.nearest) for entry in plan.refused] == [("second", {"rate": "2Gbps"})]
    assert plan.status == "feasible"


def test_nat_ports_are_shared_by_prefixes_that_nest():
    wide = NAT | {"config": {"nat": {"public": "203.0.113.0/31"}}}
    plan = solve(line(chain("wide", **wide, flows=100_000), chain("narrow", **NAT, flows=30_000)))
    assert plan.refused[0].refusal.nearest == {"flows": 29_000}


@pytest.mark.parametrize(
    ("scenario", "binding", "words"),
    [
        (line(chain(), topology={"sites": list("abc")}), "connectivity", "No path joins 'a' to 'c'"),
        (line(chain(functions=["g"]), devices=[fpga()]), "function", "'g' runs on server"),
        (line(chain(), devices=[]), "function", "'f' runs on server or fpga"),
        (line(chain(), functions={"f": {"server": profile(needs={"cores": 9})}}), "function", "needs 9 cores"),
    ],
)
def test_a_chain_that_no_sla_could_help_is_told_so(scenario, binding, words):
    (entry,) = solve(scenario).chains
    assert (entry.refusal.binding, entry.refusal.nearest) == (binding, None)
    assert words in entry.reason


@pytest.mark.parametrize("seed", range(120))
def test_the_nearest_sla_of_a_random_chain_passes(seed):
    scenario = random_scenario(seed) | {"instances": []}
    asked = scenario["chains"][0] | {"max_latency": "70us", "min_availability": 0.9995}
    (entry,) = solve(scenario | {"chains": [asked]}, time_limit=0).chains
    if not entry.accepted and entry.refusal.nearest:
        assert solve(scenario | {"chains": [asked | entry.refusal.nearest]}, time_limit=0).complete
    else:
        assert entry.accepted or entry.refusal.binding in ("connectivity", "function", "device_capacity")
