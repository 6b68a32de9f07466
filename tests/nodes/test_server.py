"""A server device in this process: supervision, isolation, branches, load and mapping."""

import random

import pytest
from scapy.layers.inet import IP

from nfweave.models.drivers import RefusedError, UnreachableError
from nfweave.models.errors import InputError
from nfweave.models.flow_pages import PAGE
from nfweave.models.flows import BRANCH_MEMORY, FlowKey, FlowRecord
from nfweave.models.holdings import InstanceSpec
from nfweave.nodes.server import processes
from tests.nodes.configs import BACK, FORWARD, branch, config_of
from tests.nodes.servers import (  # noqa: F401
    TOKEN,
    WEB,
    Listening,
    carry,
    endless_port,
    frame,
    function,
    install,
    kill,
    plugin_fixture,
    send,
    server,
    wrap,
)
from tests.waiting import until

RED = [branch("moody", "red", "ttl")]
OTHER = WEB._replace(src_port=40001)


def emptied(device):
    yield device
    held = device.get_state()
    for chain in held.chains:
        device.configure(TOKEN, chain, None)
    for instance in held.instances:
        device.destruct(TOKEN, instance)
    with device.node() as node:
        assert node.call("stats")["instances"] == {}


@pytest.fixture(scope="module")
def running(plugin):
    with server(plugins=[plugin], workers=2) as loaded, server(isolated=[plugin]) as isolated:
        yield {"loaded": loaded, "isolated": isolated}


@pytest.fixture
def device(running):
    yield from emptied(running["loaded"])


@pytest.fixture(params=["loaded", "isolated"])
def either(running, request):
    yield from emptied(running[request.param])


@pytest.fixture
def isolating(plugin):
    with server(isolated=[plugin]) as made:
        yield made


def texts(packets):
    return [bytes(each.lastlayer()).decode() for each in packets]


def counted(device, instance, block=-1):
    return device.inspect()["chains"]["web"][instance]["blocks"][block]


def restarted(device, process=0):
    def done():
        described = device.inspect([])["processes"][process]
        return described["restarts"] and described["pid"]

    return until(done)


def test_a_plug_in_acts_and_reports_alike_wherever_it_runs(either):
    install(either, "firewall", "moody", "monitor")
    events = Listening(either)
    assert texts(send(either, FORWARD, *(frame(text=each) for each in ("one", "twoD", "threeA")))) == ["on.", "three."]
    moody = counted(either, "moody")
    assert (moody["packets"], moody["drops"], moody["alerts"]) == (3, {"told_to": 1}, 1)
    assert counted(either, "monitor")["packets"] == 2
    (alert,) = until(lambda: events.of("alert"))
    assert (alert.chain, alert.detail["instance"], alert.detail["kind"]) == ("web", "moody", "upset")


def test_replies_take_their_flows_branch(either):
    install(either, "moody", "ttl", branches=RED)
    assert [each[IP].ttl for each in send(either, FORWARD, frame(WEB, "R"), frame(OTHER))] == [63, 64]
    assert [each[IP].ttl for each in send(either, BACK, frame(WEB.mirrored()), frame(OTHER.mirrored(), "R"))] == [
        63,
        64,
    ]
    assert BRANCH_MEMORY not in either.get_state().instances


def test_a_branch_crosses_to_another_device_and_its_replies_come_back_by_it(running, device):
    for first in emptied(running["isolated"]):
        install(first, "moody", branches=RED)
        install(device, "nat", "ttl", branches=RED, position=1, first=1, settings={"nat": {"public": "203.0.113.1"}})
        sent = [wrap(frame(WEB, "R"), FORWARD), wrap(frame(OTHER, "x"), FORWARD)]
        between = carry(first, *sent)
        assert [len(each) - len(sent[0]) for each in between] == [8, 0]
        assert [(len(each) - len(sent[0]), each[22 + 14 + 8]) for each in carry(device, *between)] == [(0, 63), (0, 64)]
        replies = [frame(each._replace(src="203.0.113.1").mirrored()) for each in (WEB, OTHER)]
        assert [(each[IP].dst, each[IP].ttl) for each in send(device, BACK, *replies, position=1)] == [
            ("10.1.0.1", 63),
            ("10.1.0.1", 64),
        ]


def test_a_refusal_by_either_process_leaves_both_as_they_were(either, tmp_path):
    config = install(either, "moody", "monitor")
    fussy = config_of("moody", "monitor", settings={"moody": {"fussy_about": str(tmp_path)}}, paths=(3, 4))
    greedy = config_of("moody", "monitor", paths=(3, 4))
    greedy.roles["monitor"] = greedy.roles["monitor"]._replace(flows=10**6)
    unknown_key = config_of("moody", "monitor", settings={"monitor": {"colour": "red"}}, paths=(3, 4))
    for refused, reason in ((fussy, "fussy"), (greedy, "no room"), (unknown_key, "colour")):
        with pytest.raises(RefusedError, match=reason):
            either.configure(TOKEN, "web", refused)
        assert either.get_state().chains == {"web": config}
        assert [texts(send(either, path, frame())) for path in (FORWARD, 3)] == [["hell."], []]


def test_an_isolated_crash_stops_only_its_own_chains_until_it_is_restarted(isolating):
    install(isolating, "moody")
    install(isolating, "firewall", chain="other", paths=(3, 4))
    events, boot = Listening(isolating), isolating.heartbeat(TOKEN).boot
    send(isolating, 3, frame())
    with isolating.node():  # which keeps the supervisor waiting
        kill(isolating, 1)
        until(lambda: isolating.inspect()["processes"][1]["pid"] is None)
        assert send(isolating, FORWARD, frame()) == []
        assert len(send(isolating, 4, frame(WEB.mirrored()))) == 1
        assert list(isolating.get_state(flows_since=0).flows) == [("firewall", "other")]
        assert isolating.inspect()["processes"][0]["drops"] == {"process_down": 1}
        with pytest.raises(UnreachableError, match=r"moody\.so"):
            isolating.configure(TOKEN, "third", config_of("moody", paths=(5, 6)))
    assert until(lambda: texts(send(isolating, FORWARD, frame()))) == ["hell."]
    assert [each.detail["instances"] for each in events.of("lost_contact")] == [["moody"]]
    assert isolating.heartbeat(TOKEN).boot == boot
    assert list(isolating.get_state().chains) == ["web", "other"]


@pytest.mark.parametrize(("option", "process"), [("isolated", 1), ("plugins", 0)])
def test_a_process_whose_plug_in_never_returns_is_restarted(option, process, plugin, tmp_path, monkeypatch):
    with server(ports=[endless_port(tmp_path, [wrap(frame(text="S"), FORWARD)])], **{option: [plugin]}) as device:
        install(device, "moody")
        monkeypatch.setattr(processes, "STUCK_SECONDS", 0.5)
        events = Listening(device)
        assert until(lambda: events.of("lost_contact"))[0].detail["instances"] == ["moody"]
        until(lambda: device._processes.starts[device._processes.links[process]] > 1)


def test_a_crashed_node_comes_back_with_its_isolated_processes(isolating):
    install(isolating, "moody", "ttl", branches=RED)
    with isolating.node():
        kill(isolating)
        until(lambda: not isolating._processes.up(None))
        with pytest.raises(UnreachableError, match="being restarted"):
            isolating.heartbeat(TOKEN)
    restarted(isolating, 1)
    assert until(lambda: [each[IP].ttl for each in send(isolating, FORWARD, frame(WEB, "R"))]) == [63]


def test_a_chain_that_cannot_be_restored_is_given_up_and_the_rest_run(plugin, tmp_path):
    with server(plugins=[plugin]) as device:
        install(device, "moody", settings={"moody": {"fussy_about": str(tmp_path / "later")}})
        install(device, "moody", chain="other", paths=(3, 4))
        (tmp_path / "later").touch()
        kill(device)
        restarted(device)
        assert list(device.get_state().chains) == ["other"]
        assert [texts(send(device, path, frame())) for path in (FORWARD, 3)] == [[], ["hell."]]


def test_only_the_operators_blocks_can_run(device):
    with pytest.raises(RefusedError, match="operator has loaded no block"):
        device.deploy_declared(TOKEN, InstanceSpec("one", "mine"), function(blocks=[{"type": "/tmp/evil.so"}]))
    with pytest.raises(RefusedError, match="node's own"):
        device.deploy(TOKEN, InstanceSpec(BRANCH_MEMORY, "monitor"))
    assert device.get_state().instances == {}


def test_a_labs_server_leaves_out_what_it_lacks():
    blocks = ["parse", {"type": "sniff"}, {"type": "bite", "uses": "sniff"}, "mark_dscp"]
    with server(skip_unknown=True) as device:
        for name, declared in (("dog", function(blocks=blocks)), ("scrubber", function())):
            device.deploy_declared(TOKEN, InstanceSpec(name, name), declared)
        settings = {"dog": {"dscp": 46, "breed": "any"}, "scrubber": {"depth": 2}}
        device.configure(TOKEN, "web", config_of("dog", "scrubber", settings=settings))
        assert [each[IP].tos >> 2 for each in send(device, FORWARD, frame())] == [46]


def test_an_instance_with_no_function_only_takes_resources():
    with server(capacity={"cores": 3}) as device:
        device.deploy(TOKEN, fixed := InstanceSpec("probe", None, {"cores": 2.5, "disks": 9}))
        with pytest.raises(RefusedError, match=r"3\.5 cores"):
            device.deploy(TOKEN, InstanceSpec("firewall", "firewall"))
        state = device.get_state(load=True)
        assert (state.instances, state.load) == ({"probe": fixed}, {})
        device.destruct(TOKEN, "probe")
        device.deploy(TOKEN, InstanceSpec("firewall", "firewall"))


def test_a_node_that_cannot_start_says_why(tmp_path):
    (junk := tmp_path / "junk.so").write_text("no library")
    with pytest.raises(InputError, match=r"junk\.so"):
        server(isolated=[junk])


def opened(count, version=1):
    keys = (WEB._replace(src_port=1024 + number) for number in range(count))
    return [FlowRecord(key, key.flow_hash(), version, {"opened": "forward"}) for key in keys]


def test_a_migration_of_many_pages_is_whole_or_nothing(device):
    install(device, "firewall")

    def held():
        return sorted(device.get_state(flows_since=0).flows["firewall", "web"])

    device.migrate(TOKEN, "firewall", "web", records := opened(2 * PAGE + 9))
    assert held() == records
    with pytest.raises(RefusedError, match="full"):
        device.migrate(TOKEN, "firewall", "web", opened(30_000, version=2)[5:], [each.key for each in records[:3]])
    assert held() == records


def test_load_counts_both_directions_since_the_last_look(device):
    install(device, "firewall", "nat", settings={"nat": {"public": "203.0.113.1"}})
    device.get_state(load=True)
    send(device, FORWARD, *[frame(text="x" * 58)] * 3)
    send(device, BACK, frame(WEB._replace(src="203.0.113.1").mirrored(), "x" * 458))
    loads = device.get_state(load=True).load
    assert loads["nat"].pps == loads["firewall"].pps > 0
    assert loads["nat"].bps / loads["nat"].pps == pytest.approx(8 * (3 * 100 + 500) / 4)
    assert 0 < loads["nat"].busy < 1
    assert device.get_state(load=True).load["nat"][2:5] == (0, 0, 0)


def test_heavy_parallel_lanes_run_on_different_workers(device):
    device.deploy_declared(TOKEN, InstanceSpec("also_slow", "also_slow"), function(blocks=[{"type": "slow"}]))
    device.deploy(TOKEN, InstanceSpec("slow", "slow"))
    device.configure(TOKEN, "web", config_of("slow", "also_slow"))
    device.balance()
    assert sorted(counted(device, name)["workers"] for name in ("slow", "also_slow")) == [[0], [1]]
    assert len(send(device, FORWARD, frame(), frame())) == 2


def test_a_block_that_cannot_keep_up_is_reported_and_spread(plugin, tmp_path):
    flood = endless_port(tmp_path, [wrap(frame(WEB._replace(src_port=port)), FORWARD) for port in range(1, 257)])
    with server(ports=[flood], plugins=[plugin], workers=2) as device:
        install(device, "monitor", "slow")
        events = Listening(device)
        until(lambda: "slow" in [each.detail["instance"] for each in events.of("overload")])
        until(lambda: sorted(counted(device, "slow").get("workers", ())) == [0, 1])
        kill(device)
        restarted(device)
        until(lambda: device.inspect([])["processes"][0]["workers"][1]["busy_cycles"])


def test_running_to_completion_places_nothing(plugin):
    with server(plugins=[plugin], workers=2, run_to_completion=True) as device:
        install(device, "slow", bps=10**12)
        device.balance()
        assert "workers" not in counted(device, "slow")


def test_random_chains_treat_packets_as_their_functions_would_one_after_another(device, plugin):
    rng, settings = random.Random(6), {"nat": {"public": "203.0.113.1"}}
    names = ["firewall", "nat", "monitor", "elephant_detector", "rate_limiter", "moody", "ttl", "slow"]
    settings |= {"rate_limiter": {"rate": "100Gbps"}, "firewall": {"rules": [{"action": "allow", "dst_port": "1-5"}]}}

    def outcome(target, functions, branches, frames):
        install(target, *functions, settings=settings, branches=branches, bps=10**11)
        target.balance()
        out = sorted(send(target, FORWARD, *frames), key=bytes)
        replies = [frame(FlowKey(p[IP].dst, p[IP].src, 17, p[IP].dport, p[IP].sport)) for p in out]
        back = sorted(map(bytes, send(target, BACK, *replies))) if replies else []
        seen = {name: counted(target, name)["packets"] for name in functions if name not in ("ttl", "slow")}
        target.configure(TOKEN, "web", None)
        return list(map(bytes, out)), back, seen

    passed = 0
    with server(plugins=[plugin], merge=False, parallel=False) as plain:
        for _ in range(12):
            functions = rng.sample(names, rng.randint(2, 6))
            later = functions[functions.index("moody") + 1 :] if "moody" in functions else []
            branches = [branch("moody", "red", *to) for to in [[name for name in later if rng.random() < 0.6]] if to]
            frames = [frame(WEB._replace(src_port=2000 + n, dst_port=n % 7), rng.choice("xRRD")) for n in range(12)]
            expected = outcome(plain, functions, branches, frames)
            assert outcome(device, functions, branches, frames) == expected, (functions, branches)
            passed += len(expected[1])
    assert passed > 50
