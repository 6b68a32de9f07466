"""What a kind of device lacks, and the limits of its tables, bind every solver and the verifier."""

from collections import Counter

import pytest

import nfweave
from nfweave.models.fit import fit
from nfweave.solvers.verifier import verify
from tests.builders import chain, fpga, kinds_used, line, profile, server, solve

SOLVERS = ["joint", "exact", "hyper"]
TUNNEL = {
    "local": "2001:db8::1",
    "remote": "2001:db8::2",
    "outbound": {"spi": 256, "encryption_key": "00" * 16, "integrity_key": "01" * 32},
    "inbound": {"spi": 257, "encryption_key": "02" * 16, "integrity_key": "03" * 32},
}


def network(*chains, **limits):
    """The FPGA is free and the server is not, so only a limit keeps a chain off the FPGA."""
    core = profile("1us", "40Gbps", needs={"luts": 40}, **limits)
    functions = {
        "firewall": {"server": profile(), "fpga": core, "labels": "odd"},
        "g": {"server": profile()},
    }
    listed = [each | {"functions": ["firewall"]} if each["functions"] == ["f"] else each for each in chains]
    return line(*listed, devices=[server(), fpga(cost=0)], functions=functions)


def rules(count):
    return {"firewall": {"rules": [{"action": "allow", "proto": "tcp", "dst_port": 1 + n} for n in range(count)]}}


def on_fpga(plan):
    """The chains of each instance there."""
    hosts = {each.name for each in plan.instances if each.device.startswith("fpga")}
    return Counter(name for entry in plan.chains for name in entry.routes[0].instances if name in hosts)


@pytest.mark.parametrize("solver", SOLVERS)
def test_a_chain_that_claims_ipv6_stays_off_a_core_without_it(solver):
    chains = [
        chain("four", match={"src": "10.0.0.0/8"}, max_latency="115us"),
        chain("six", match={"src": "2001:db8::/32"}),
        chain("either", match={"proto": "tcp"}),
    ]
    plan = solve(network(*chains, lacks="ipv6"), solver=solver)
    assert [kinds_used(plan, each["name"]) for each in chains] == [["fpga"], ["server"], ["server"]]


def test_ipv6_comes_from_the_sites_prefixes_or_a_tunnel_and_ends_at_a_nat():
    def barred(entry, **topology):
        data = network(entry, lacks="ipv6")
        scenario = nfweave.load(data | {"topology": data["topology"] | topology})
        return bool(fit(scenario.chains["web"], "firewall", scenario.functions["firewall"].fpga, scenario).obstacle)

    assert not barred(chain())
    assert barred(chain(), prefixes={"a": "2001:db8:a::/48", "c": "2001:db8:c::/48"})
    assert barred(chain(functions=["vpn", "firewall"], config={"vpn": TUNNEL}))
    nat = {"nat": {"public": "203.0.113.1"}}
    assert not barred(chain(functions=["nat", "firewall"], config=nat, match={"proto": "tcp"}))


def test_a_function_that_branches_stays_off_a_core_that_cannot():
    branching = chain(
        functions=["firewall", "g"], branches=[{"from": "firewall", "label": "odd", "to": "g", "share": 0.1}]
    )
    assert kinds_used(solve(network(branching | {"max_latency": "135us"})), "web")[0] == "fpga"
    assert not solve(network(branching | {"max_latency": "135us"}, lacks="branches")).chains[0].accepted


def test_a_refusal_says_what_the_hardware_lacks():
    hurried = chain(match={"src": "2001:db8::/32"}, max_latency="115us")
    [entry] = solve(network(hurried, lacks="ipv6")).chains
    assert entry.refusal.binding == "latency"
    assert "On fpga, 'firewall' is ruled out, as it cannot handle IPv6" in entry.reason
    [entry] = solve(network(chain(config=rules(9)), max_rules=8) | {"devices": [fpga()]}).chains
    assert entry.refusal.binding == "function"
    assert "it holds 8 rules, and the chain has 9" in entry.reason


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize(
    ("limits", "config"),
    [({"max_chains": 3}, None), ({"max_chains": 3, "max_flows": 300}, None), ({"max_rules": 16}, rules(5))],
)
def test_an_instance_takes_no_more_chains_or_rules_than_it_holds(solver, limits, config):
    chains = [chain(f"c{n}", rate="10Mbps", max_latency="115us", config=config) for n in range(7)]
    plan = solve(network(*chains, **limits), solver=solver)
    accepted = plan.model_copy(update={"chains": [each for each in plan.chains if each.accepted]})
    assert sorted(on_fpga(accepted).values()) == [3, 3]


@pytest.mark.parametrize(
    ("limits", "said"),
    [
        ({"lacks": "ipv6"}, "cannot handle IPv6"),
        ({"max_chains": 1}, "too many chains"),
        ({"max_rules": 7}, "too many rules"),
    ],
)
def test_the_verifier_finds_a_plan_that_passes_a_limit(limits, said):
    chains = [chain(name, match={"proto": "tcp"}, max_latency="115us", config=rules(4)) for name in "xy"]
    scenario = network(*chains) | {"devices": [fpga(capacity={"luts": 40})]}
    plan = solve(scenario)
    assert verify(nfweave.load(scenario), plan) == []
    limited = network(*chains, **limits) | {"devices": scenario["devices"]}
    assert any(said in str(each) for each in verify(nfweave.load(limited), plan))


def on_the_catalogues(function, kind, settings):
    """Where the chain runs when that kind of device is free and a server is not."""
    entry = chain(functions=[function], rate="10Mbps", config={function: settings})
    devices = [server(), {"name": kind, "site": "b"}]
    return kinds_used(solve(line(entry, devices=devices)), "web")


def test_patterns_that_the_engine_cannot_hold_run_on_a_server():
    assert on_the_catalogues("sqli_detector", "fpga", {"patterns": {"own": "xp_[a-z]+"}}) == ["fpga"]
    assert on_the_catalogues("sqli_detector", "fpga", {"patterns": {"own": "(ab|cd){900}"}}) == ["server"]


def test_a_switch_counts_a_rule_once_for_each_prefix_of_its_ports():
    def allowing(ports):
        return {"rules": [{"action": "allow", "proto": "tcp", "src_port": ports, "dst_port": ports}] * 2}

    assert on_the_catalogues("firewall", "p4", allowing("1024-2047")) == ["p4"]
    assert on_the_catalogues("firewall", "p4", allowing("1-65534")) == ["server"]
    assert on_the_catalogues("firewall", "fpga", allowing("1-65534")) == ["fpga"]
