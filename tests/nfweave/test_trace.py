"""`nfweave trace`, and the same from Python."""

import json

import pytest

import nfweave
from tests.builders import chain, server, square
from tests.manual import example
from tests.nfweave.test_cli import run
from tests.solvers.test_switches import TUNNEL

RULES = [{"action": "deny", "dst_port": 25}, {"action": "allow", "proto": "tcp"}]
CONFIG = {"firewall": {"rules": RULES}, "nat": {"public": "203.0.113.1"}}
BALANCER = {"address": "10.9.0.1", "backends": ["10.3.0.5", "10.3.0.6"]}


def terms(name, config, src, **keys):
    return chain(
        name, functions=list(config), config=config, rate="10Mbps", reverse_rate=None, match={"src": src}, **keys
    )


SCENARIO = square(
    terms("web", CONFIG, "10.1.1.0/24", min_availability=0.9999),
    terms("farm", {"load_balancer": BALANCER}, "10.1.2.0/24"),
    terms("tunnel", {"vpn": TUNNEL | {"local": "203.0.113.2"}}, "10.1.3.0/24"),
    chain("late", max_latency="1us"),
    devices=[server(sites=["a"], availability=0.999, capacity={"cores": 64})],
)
SCENARIO["topology"]["prefixes"] = {"a": "10.1.0.0/16", "c": "10.3.0.0/16"}


@pytest.fixture(scope="module")
def result():
    return nfweave.plan(SCENARIO, simulate=False, time_limit=0.05)


def said(trace):
    return "\n".join(step.says for stop in trace.stops for step in stop.steps)


def test_a_packet_and_its_reply(result):
    found = nfweave.trace(result, src="10.1.1.7", dst="10.3.0.9", dst_port=80)
    route = result.plan.chains[0].routes[0]
    assert (found.chain, found.sites, found.links, found.instances) == (
        "web",
        route.sites,
        route.links,
        route.instances,
    )
    assert "firewall allows it by rules[1] (tcp)" in said(found)
    assert (found.leaves.src, found.reply.packet.dst) == ("203.0.113.1", "203.0.113.1")
    assert str(found.reply.leaves) == "tcp 10.3.0.9:80 > 10.1.1.7:40000"


@pytest.mark.parametrize(
    ("keys", "outcome"),
    [
        ({"dst_port": 25}, "firewall denies it by rules[0] (dst_port 25)"),
        ({"proto": "icmp"}, "firewall denies it by default"),
        ({"fragment": True}, "cannot judge a fragment"),
        ({"src": "10.1.9.9"}, "dropped at 'a': no chain claims it"),
        ({"site": "c", "src": "10.3.0.9", "dst": "203.0.113.1"}, "nat drops it, as no flow has that address"),
        ({"down": ["a-b", "link:d-a"]}, "its link and the detour's are both down"),
        ({"down": "site:a"}, "the site 'a' is down"),
        ({"down": ["device:server-a-1", "device:server-a-2"]}, "only the service can move to a backup"),
    ],
)
def test_it_says_why_a_packet_does_not_arrive(result, keys, outcome):
    found = nfweave.trace(result, chain="web", **keys)
    assert (found.delivered, found.leaves, found.reply) == (False, None, None)
    assert outcome in found.outcome


def test_a_link_that_is_down_is_gone_round(result):
    cut = result.plan.chains[0].routes[0].links[0]
    found = nfweave.trace(result, chain="web", down=cut)
    assert found.reply.delivered
    assert cut not in found.links + found.reply.links
    assert "take the detour" in said(found)


@pytest.mark.parametrize(
    ("name", "dst", "leaves"),
    [
        ("farm", "10.9.0.1", "tcp 10.1.2.2:40000 > 10.3.0.5:443"),
        ("tunnel", "10.3.0.9", "esp 203.0.113.2 > 198.51.100.1"),
    ],
)
def test_replies_find_a_balancer_and_a_tunnel(result, name, dst, leaves):
    found = nfweave.trace(result, chain=name, dst=dst)
    assert (str(found.leaves), found.reply.chain, found.reply.leaves.src) == (leaves, name, dst)


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"src": "10.1.1.7"}, "give a chain, or both src and dst"),
        ({"chain": "wbe"}, "did you mean 'web'"),
        ({"chain": "late"}, "the plan refuses the chain 'late'"),
        ({"chain": "web", "dst": "fd00::1"}, "different IP versions"),
        ({"chain": "web", "dst": "10.3.0.0/16"}, "is not an address"),
        ({"chain": "web", "dst_port": 65536}, "dst_port"),
        ({"chain": "web", "proto": "icmp", "dst_port": 1}, "have no ports"),
        ({"chain": "web", "down": "a-z"}, "unknown link"),
        ({"chain": "web", "site": "z"}, "unknown site"),
        ({"src": "192.0.2.1", "dst": "10.3.0.9"}, "name the site"),
    ],
)
def test_bad_input(result, keys, words):
    with pytest.raises(nfweave.InputError, match=words):
        nfweave.trace(result, **keys)


def test_a_named_chain_is_followed_even_if_another_claims_its_packets():
    rivals = nfweave.plan(square(chain("one"), chain("two")), simulate=False, time_limit=0.01)
    found = nfweave.trace(rivals, chain="two")
    assert (found.chain, found.delivered, found.reply) == ("two", True, None)
    assert "could not be applied" in found.notes[0]
    with pytest.raises(nfweave.InputError, match="claim some of the same packets"):
        nfweave.trace(rivals, src=found.packet.src, dst=found.packet.dst)


def test_the_command(result, write, tmp_path):
    scenario, plan = write("scenario.json", json.dumps(SCENARIO)), write("plan.json", result.to_json())
    shown = run("trace", scenario, "--plan", plan, "--chain", "web", "--rules", cwd=tmp_path)
    assert shown.returncode == 0, shown.stderr
    assert "2 classify: the chain 'web' claims src 10.1.1.0/24, up to 10 Mbps" in shown.stdout
    assert "actions=decap(),decap()" in shown.stdout
    assert shown.stdout.endswith("Delivered at 'a' as tcp 192.0.2.1:443 > 10.1.1.2:40000.\n")
    denied = run("trace", scenario, "--plan", plan, "--chain", "web", "--dst-port", "25", "--json", cwd=tmp_path)
    assert (denied.returncode, json.loads(denied.stdout)["delivered"]) == (3, False)


def test_the_manual_shows_what_it_prints(write, tmp_path):
    scenario, command, text = (example("internals/steering.md", each) for each in ("yaml", "sh", "text"))
    path = write("office.yaml", scenario)
    plan = write("plan.json", nfweave.plan(path, simulate=False, time_limit=0.01).to_json())
    assert run(*command.split()[1:], "--plan", plan, cwd=tmp_path).stdout == text
