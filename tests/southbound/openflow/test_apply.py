import json
from functools import cache
from itertools import count

import pytest
from os_ken.ofproto.ofproto_v1_3 import ONF_BCT_COMMIT_REQUEST
from typer.testing import CliRunner

import nfweave
from nfweave.cli import app
from nfweave.lab.p4 import LocalSwitch
from nfweave.models.errors import InputError
from nfweave.southbound.openflow.connection import Session
from nfweave.southbound.openflow.messages import bundle_control
from tests.builders import chain, line, server, solve
from tests.southbound.openflow.rig import Rig, udp


def scenario(*chains):
    """Each chain is a name, and the second byte of the addresses that it claims. Keys may follow."""
    terms = {"functions": ["firewall"], "reverse_rate": None}
    made = (chain(name, match={"src": f"10.{net}.0.0/16"}, **terms | dict(keys)) for name, net, *keys in chains)
    return line(*made, devices=[server(sites=["b"], count=1)])


@cache
def planned(*chains):
    return scenario(*chains), solve(scenario(*chains))


BOTH = ("web", 1), ("mail", 2)


@pytest.fixture
def rig(ovs):
    with Rig(ovs, nfweave.load(scenario())) as rig:
        rig.add_device("server-b-1")
        yield rig


def apply(rig, *chains, **options):
    return nfweave.apply(*planned(*chains), rig.wiring, **options)


def actions(result):
    return {each.name: each.action for each in result.differences if each.kind != "switch"}


def passes(rig, net):
    before = rig.sent("c")["hosts"]
    rig.send("a", udp(f"10.{net}.0.1", "198.51.100.1"))
    return rig.sent("c")["hosts"] > before


def test_the_command_shows_applies_and_then_finds_nothing_to_do(rig, write):
    document, plan = planned(*BOTH)
    files = {"s.json": json.dumps(document), "p.json": plan.model_dump_json(), "w.json": json.dumps(rig.wiring)}
    s, p, w = (str(write(*each)) for each in files.items())

    def run(*options):
        result = CliRunner().invoke(app, ["apply", s, "--plan", p, "--wiring", w, *options])
        assert (result.exit_code, result.stderr) == (0, "")
        return result.stdout

    before, shown = rig.everything(), run("--dry-run")
    assert "add chain web\n  device server-b-1: run firewall-1\n" in shown
    assert "site a: take src 10.1.0.0/16 (forward), up to 1Gbps" in shown
    assert shown.endswith("Dry run: nothing was written. Chains would be: 2 added.\n")
    assert rig.everything() == before
    assert rig.driver().switch("a").holder() == (None, None)
    rig.simulated.device("server-b-1").heartbeat(0)

    assert run().endswith("Chains: 2 added.\n")
    assert [passes(rig, net) for net in (1, 2, 3)] == [True, True, False]
    applied = rig.everything()
    assert run() == run("--dry-run") == "Nothing to change.\n"
    assert [each["action"] for each in json.loads(run("--json"))["differences"]] == ["none", "none"]
    assert rig.everything() == applied


def test_chains_that_the_plan_lacks_go_only_when_asked(rig):
    apply(rig)
    empty = rig.everything()
    apply(rig, *BOTH)
    result = apply(rig, ("web", 1, ("rate", "2Gbps")))
    assert actions(result) == {"web": "change", "mail": "keep"}
    assert "device server-b-1: reserve 4Gbps of firewall-1, not 2Gbps" in result.differences[0].steps
    assert passes(rig, 2)
    with pytest.raises(InputError, match=r"(?s)'post' claims packets at 'a' that 'mail' has.*--prune"):
        apply(rig, ("post", 2))
    assert actions(apply(rig, ("post", 2), prune=True)) == {"post": "add", "web": "remove", "mail": "remove"}
    assert [passes(rig, net) for net in (1, 2)] == [False, True]
    apply(rig, prune=True)
    assert rig.everything() == empty


def test_a_failure_on_the_last_chain_undoes_the_others(ovs, rig):
    apply(rig, ("old", 3), ("web", 1))
    table = "--id=@t", "create", "Flow_Table", "flow_limit=6", "overflow_policy=refuse"
    ovs.vsctl("--", *table, "--", "set", "Bridge", rig.bridges["c"], "flow_tables:21=@t")
    before = rig.everything()
    result = apply(rig, ("web", 1, ("rate", "2Gbps")), ("mail", 2), ("last", 4), prune=True)
    assert result.failure == "site:c: the chain 'last' was not taken: its table is full"
    assert not result.warnings
    assert rig.everything() == before


@pytest.mark.parametrize("commits", [4, 10])
def test_an_interruption_before_a_commit_undoes_everything(rig, monkeypatch, commits):
    apply(rig, ("old", 3))
    before, left, exchange = rig.everything(), count(commits - 1, -1), Session.exchange

    def interrupted(session, messages, patience):
        if messages == [bundle_control(ONF_BCT_COMMIT_REQUEST)] and not next(left):
            raise KeyboardInterrupt
        return exchange(session, messages, patience)

    monkeypatch.setattr(Session, "exchange", interrupted)
    with pytest.raises(KeyboardInterrupt):
        apply(rig, *BOTH)
    assert rig.everything() == before


def test_drift_is_shown_and_restored(rig):
    apply(rig, *BOTH)
    before = rig.everything()
    rig.ofctl("del-flows", "b", "table=21")
    steps = apply(rig, *BOTH, dry_run=True).differences[0].steps
    assert steps == ["site b: restore rules that are not as they were installed"]
    assert apply(rig, *BOTH).complete
    assert rig.everything() == before


def test_it_takes_a_services_network_only_when_asked(rig):
    rig.driver().switch("b").heartbeat(3)
    rig.simulated.device("server-b-1").heartbeat(40)
    before = rig.everything()
    with pytest.raises(InputError, match=r"(?s)a service runs this network.*--take-over"):
        apply(rig, *BOTH)
    assert "--take-over" in apply(rig, *BOTH, dry_run=True).warnings[0]
    assert rig.everything() == before
    assert apply(rig, *BOTH, take_over=True).complete
    assert set(actions(apply(rig, *BOTH)).values()) == {"none"}


def test_crossed_cables_stop_it(rig):
    rig.cable((("a", "a-b"), ("b", "b-c")), (("c", "b-c"), ("b", "a-b")))
    assert "link:a-b is miswired: port 2 should lead to 'b'" in apply(rig, *BOTH).failure
    assert not rig.driver().switch("a").get_state().chains


def test_a_part_that_the_plan_needs_must_answer_and_be_wired(rig):
    rig.agents.pop("server-b-1").close()
    assert apply(rig, *BOTH).failure.startswith("device:server-b-1: ")
    rig.wiring["devices"] = {}
    with pytest.raises(InputError, match="'server-b-1', which is not wired"):
        apply(rig, *BOTH)
    assert not rig.held("a")


def test_unsound_plans_and_overlapping_claims_are_refused(rig):
    with pytest.raises(InputError, match="claim some of the same packets"):
        apply(rig, ("web", 1), ("mail", 1))
    with pytest.raises(InputError, match="does not fit the scenario"):
        nfweave.apply(scenario(("web", 1, ("rate", "90Gbps")), ("mail", 2)), planned(*BOTH)[1], rig.wiring)
    assert not rig.held("a")


def test_fixed_instances_are_started_and_pruned(rig):
    document = scenario() | {"instances": [{"name": "probe", "needs": {"cores": 1}}]}
    plan = solve(document)
    assert actions(nfweave.apply(document, plan, rig.wiring)) == {"probe on server-b-1": "add"}
    assert actions(nfweave.apply(document, plan, rig.wiring)) == {}
    assert actions(apply(rig)) == {"probe on server-b-1": "keep"}
    assert list(rig.simulated.device("server-b-1").get_state().instances) == ["probe"]
    apply(rig, prune=True)
    assert not rig.simulated.device("server-b-1").get_state().instances


def test_a_service_does_not_start_over_chains_that_it_has_not_booked(rig, write, tmp_path):
    apply(rig, *BOTH)
    before = rig.everything()
    s, w = str(write("s.json", json.dumps(scenario()))), str(write("w.json", json.dumps(rig.wiring)))
    options = "--wiring", w, "--port", "0", "--db", f"sqlite:///{tmp_path}/state.db"
    with pytest.raises(InputError, match=r"(?s)2, such as 'mail'.*--take-over"):
        CliRunner().invoke(app, ["serve", s, *options], catch_exceptions=False)
    assert rig.everything() == before


def test_a_p4_switch_is_wired_like_any_device_and_its_nat_is_warned_of(ovs):
    web = chain("web", functions=["nat"], rate="10Mbps", config={"nat": {"public": "203.0.113.1"}})
    document = line(web | {"match": {"src": "10.1.0.0/16"}}, devices=[{"name": "p4", "site": "b"}])
    document |= {"functions": {}, "profiles": []}
    with Rig(ovs, nfweave.load(document)) as rig, LocalSwitch() as local:
        rig.add_device("p4-b-1")
        plan = solve(document)
        assert "cannot be reached" in nfweave.apply(document, plan, rig.wiring).failure
        rig.wiring["devices"]["p4-b-1"]["agent"] = local.endpoint.address
        first, again = (nfweave.apply(document, plan, rig.wiring) for _ in range(2))
        assert (first.failure, actions(first), actions(again)) == (None, {"web": "add"}, {"web": "none"})
        assert "opens flows only while `nfweave serve` runs" in first.warnings[0]
        assert list(local.device.inspect()["chains"]["web"]) == [plan.instances[0].name]
