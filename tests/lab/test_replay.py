import gzip
import json
import os
import subprocess
from decimal import Decimal

import pytest
from scapy.layers.inet import IP, TCP, UDP
from scapy.layers.l2 import ARP, CookedLinux, Ether
from scapy.utils import rdpcap, wrpcap, wrpcapng

import nfweave
from nfweave.lab.replay import reading
from nfweave.models.builds import Build
from tests.builders import line
from tests.lab.plugins import plugin
from tests.nfweave.test_cli import COMMAND, run

SCENARIO = """\
chains:
  - name: web
    functions: [firewall, nat]
    match: {src: 10.1.0.0/16}
    config:
      firewall: {rules: [{action: allow, dst_port: 53}]}
      nat: {public: 203.0.113.1}
"""
ETHERNET = Ether(src="02:00:00:00:00:01", dst="02:00:00:00:00:02")


def udp(src="10.1.0.5", dst="10.2.0.9", sport=4000, dport=53, data=b"query", time=1):
    packet = Ether(bytes(ETHERNET / IP(src=src, dst=dst) / UDP(sport=sport, dport=dport) / data))
    packet.time = Decimal(time)
    return packet


def only(*functions, **keys):
    return {"chains": [{"name": "web", "functions": functions} | keys]}


@pytest.fixture
def capture(tmp_path):
    def write_capture(*packets):
        wrpcap(str(tmp_path / "in.pcap"), list(packets), linktype=1)
        return tmp_path / "in.pcap"

    return write_capture


@pytest.fixture
def replay(capture, tmp_path):
    def replayed(scenario, *packets, **options):
        done = nfweave.replay(scenario, capture(*packets), tmp_path / "out.pcap", **options)
        return done, list(rdpcap(str(tmp_path / "out.pcap")))

    return replayed


@pytest.mark.parametrize("save", [wrpcap, wrpcapng])
def test_a_capture_goes_through_both_ways_with_its_times_and_order(save, write, tmp_path):
    reply = udp("10.2.0.9", "203.0.113.1", 53, 4000, time="1700000000.25")
    arp = ETHERNET / ARP(hwsrc=ETHERNET.src, psrc="10.1.0.5")
    arp.time = 1700000001
    late = udp(sport=4001, time="1600000000.000001")
    save(str(tmp_path / "in"), [udp(time="1700000000"), udp(dport=23, time="1700000000"), reply, arp, late])
    done = run("replay", write("s.yaml", SCENARIO), "--chain", "web", "--on", "server", "in", "out", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert done.stdout.splitlines() == [
        "web on server: 5 in (3 forward, 2 replies), 3 out.",
        "Dropped by firewall: 1 denied",
        "Dropped by nat: 1 not_ip",
    ]
    out = rdpcap(str(tmp_path / "out"))
    expected = [udp("203.0.113.1"), udp("10.2.0.9", "10.1.0.5", 53, 4000), udp("203.0.113.1", sport=4001)]
    assert list(map(bytes, out)) == list(map(bytes, expected))
    assert [each.time for each in out] == [1700000000, reply.time, late.time]


def test_nanoseconds_are_kept_and_flows_age_by_the_captures_clock(tmp_path):
    times = "5.000000001", "200.000000002", "900"
    packets = [udp(time=times[0]), *(udp("10.2.0.9", "10.1.0.5", 53, 4000, time=each) for each in times[1:])]
    wrpcap(str(tmp_path / "in"), packets, nano=True)
    nfweave.replay(only("firewall", match={"src": "10.1.0.0/16"}), tmp_path / "in", tmp_path / "out")
    assert [each.time for each in rdpcap(str(tmp_path / "out"))] == list(map(Decimal, times[:2]))


def test_json_has_alerts_and_reports_and_a_pipe_may_be_the_capture(capture, write, tmp_path):
    request = (
        ETHERNET / IP(src="10.1.0.5", dst="10.2.0.9") / TCP(flags="PA") / b"GET /../../etc/passwd HTTP/1.1\r\n\r\n"
    )
    scenario = write("s.json", json.dumps(only("ids", "monitor")))
    command = [COMMAND, "replay", scenario, "/dev/stdin", tmp_path / "out", "--json"]
    done = subprocess.run(command, input=capture(request).read_bytes(), capture_output=True, check=True)
    told = json.loads(done.stdout)
    assert (told["packets_out"], told["alert_counts"], told["alerts"][0]["kind"]) == (1, {"ids": 1}, "intrusion")
    assert told["reports"]["monitor"]["count_flows"]["octets"] == len(request)
    assert b"every packet went forward" in done.stderr


def test_policies_and_branches_are_honoured(replay):
    config = {"elephant_detector": {"elephant_bytes": 100}, "nat": {"public": "203.0.113.1"}}
    config["firewall"] = {"rules": [{"action": "allow", "src": "10.1.0.0/16"}]}
    rules = {
        "policies": [{"position": {"function": "firewall", "at": "first"}}],
        "branches": [{"from": "elephant_detector", "label": "elephant", "to": "nat", "share": "1%"}],
    }
    done, out = replay(only("nat", "elephant_detector", "firewall", config=config, **rules), *[udp()] * 3)
    assert done.functions == ["firewall", "elephant_detector", "nat"]
    assert [each[IP].src for each in out] == ["10.1.0.5", "10.1.0.5", "203.0.113.1"]


def test_a_function_with_no_blocks_passes_packets_unchanged_and_is_named(replay):
    own = {"functions": {"scrubber": {"labels": ["bad"]}}}
    config = {"firewall": {"rules": [{"action": "allow", "dst_port": 53}]}, "scrubber": {"depth": 2}}
    done, out = replay(only("firewall", "scrubber", config=config) | own, udp(), udp(dport=54))
    assert (list(map(bytes, out)), done.drops) == ([bytes(udp())], [("firewall", "denied", 1)])
    assert "unchanged through 'scrubber'" in done.notes[0]
    branches = [{"from": "scrubber", "label": "bad", "to": "firewall", "share": 0.5}]
    with pytest.raises(nfweave.InputError, match="needs the labels of 'scrubber'"):
        replay(only("scrubber", "firewall", branches=branches) | own, udp())


def test_a_function_may_come_twice_and_a_chain_may_have_none(replay):
    config = {"router": {"routes": [{"to": "0.0.0.0/0", "via": "02:00:00:00:00:09"}]}}
    assert replay(only("router", "router", config=config), udp())[1][0].ttl == 62
    assert list(map(bytes, replay(only(), udp())[1])) == [bytes(udp())]


@pytest.mark.parametrize(
    "topology", [line()["topology"], {"prefixes": {"a": "10.1.0.0/16", "c": "10.3.0.0/16"}}], ids=["assigned", "given"]
)
def test_with_no_match_the_sites_prefixes_decide(replay, topology):
    scenario = only("firewall", **{"from": "a", "to": "c"}) | {"topology": topology}
    done, _ = replay(scenario, udp(dst="10.3.0.1"), udp("10.3.0.1", "10.1.0.5", 53, 4000))
    assert (done.replies, done.packets_out, done.notes) == (1, 2, [])
    done, _ = replay(scenario, udp("192.0.2.1"))
    assert "No packet fits the chain's match {src: 10.1.0.0/16, dst: 10.3.0.0/16}" in done.notes[0]


def test_a_loaded_scenario_and_a_chain_made_from_demands_can_be_replayed(replay):
    scenario = nfweave.load("example:abilene")
    name, chain = next(iter(scenario.chains.items()))
    for given in (scenario, "example:abilene"):
        with pytest.raises(nfweave.InputError, match="public"):
            replay(given, udp(), chain=name)
    inspected = next(name for name, each in scenario.chains.items() if "ids" in each.functions)
    ends = (str(scenario.network.sites[site].prefix[1]) for site in (chain.source, *chain.exits))
    assert replay("example:abilene", udp(*ends), chain=inspected)[0].packets_out == 1


def test_a_rate_limiter_holds_the_chain_to_its_rate(replay):
    done, _ = replay(only("rate_limiter", rate="1kbps"), *[udp(data=bytes(958))] * 30)
    assert (done.packets_out, done.drops, done.complete) == (20, [("rate_limiter", "over_rate", 10)], True)


def test_a_packet_that_the_device_cannot_carry_exits_3(capture, write, tmp_path):
    done = run("replay", write("s.yaml", SCENARIO), capture(udp(), udp(data=bytes(65100))), tmp_path / "out")
    assert (done.returncode, len(rdpcap(str(tmp_path / "out")))) == (3, 1)
    assert "Lost by the device: 1 too_long" in done.stdout


@pytest.mark.parametrize("full", ["firewall", "(branches)"])
def test_a_full_table_is_told_and_the_chains_flows_cure_it(replay, monkeypatch, full):
    monkeypatch.setattr(reading, "LEAST_FLOWS", 64)
    functions, keys, flows = ["firewall"], {}, [udp(sport=port, data=b"root:x:0:0::/") for port in range(200)]
    if full == "(branches)":
        functions, keys = ["ids", "rate_limiter"], {"rate": "1Gbps"}
        keys["branches"] = [{"from": "ids", "label": "suspect", "to": "rate_limiter", "share": "1%"}]
    done, _ = replay(only(*functions, **keys), *flows)
    assert (done.drops, done.complete) == ([(full, "table_full", 200 - done.packets_out)], False)
    assert "`flows`" in done.notes[-1]
    assert replay(only(*functions, flows=200, **keys), *flows)[0].packets_out == 200


def test_plug_ins_run_and_one_that_crashes_leaves_no_output(replay, tmp_path):
    library, own = plugin(tmp_path), {"functions": {"sieve": {"blocks": [{"type": "drop_long", "drops": True}]}}}
    with pytest.raises(nfweave.InputError, match="drop_long"):
        replay(only("sieve") | own, udp())
    with pytest.raises(nfweave.InputError, match="status 9"):
        replay(only("crash") | {"functions": {"crash": {}}}, udp(), plugins=[library])
    assert sorted(path.name for path in tmp_path.iterdir()) == ["blocks.so", "in.pcap"]
    done, _ = replay(only("sieve") | own, udp(), udp(data=bytes(1200)), plugins=[library])
    assert done.drops == [("sieve", "long", 1)]


def cooked(path):
    wrpcap(str(path), [CookedLinux() / IP()])


@pytest.mark.parametrize(
    ("spoil", "said"),
    [
        (lambda path: path.unlink(), "no such file"),
        (lambda path: path.write_bytes(b""), "the file is empty"),
        (lambda path: path.write_bytes(path.read_bytes()[:-3]), "past packet 1.*tcpdump"),
        (lambda path: path.write_bytes(path.read_bytes()[:10]), "cannot be read"),
        (lambda path: path.write_bytes(gzip.compress(path.read_bytes())), "gunzip"),
        (lambda path: path.write_text(SCENARIO), "give a pcap or pcapng capture"),
        (cooked, "Linux cooked v1, and not Ethernet"),
    ],
)
def test_a_bad_capture_is_named_and_the_old_output_stays(spoil, said, capture, write, tmp_path):
    given, out = capture(udp(), udp()), write("out.pcap", "earlier")
    spoil(given)
    with pytest.raises(nfweave.InputError, match=f"(?s)^{given}: .*{said}"):
        nfweave.replay(only("monitor"), given, out)
    assert (out.read_text(), list(tmp_path.glob(".*"))) == ("earlier", [])


def test_a_capture_with_no_packets_gives_one_too(replay):
    done, out = replay(only("monitor", match={"proto": "udp"}))
    assert (done.packets_in, out, done.notes) == (0, [], [])


def test_no_input_is_overwritten_and_a_bad_output_is_named(capture, write, tmp_path):
    given, scenario = capture(udp()), write("s.yaml", SCENARIO)
    (tmp_path / "link").symlink_to(given)
    before = given.read_bytes()
    for out, said in [
        *((each, "this input would be overwritten") for each in (given, tmp_path / "link", scenario)),
        *((each, "cannot be written") for each in (tmp_path, tmp_path / "absent/out.pcap")),
    ]:
        with pytest.raises(nfweave.InputError, match=f"^{out}: .*{said}"):
            nfweave.replay(scenario, given, out)
    assert (given.read_bytes(), scenario.read_text()) == (before, SCENARIO)


def test_a_pipe_may_be_the_output_and_a_failed_write_is_told(capture, tmp_path):
    given, pipe = capture(*[udp(data=bytes(60000))] * 4), tmp_path / "pipe"
    os.mkfifo(pipe)
    with subprocess.Popen(["wc", "-c", pipe], stdout=subprocess.PIPE) as reader:
        nfweave.replay(only("monitor"), given, pipe)
        assert int(reader.communicate()[0].split()[0]) == given.stat().st_size
    with (
        subprocess.Popen(["head", "-c1", pipe], stdout=subprocess.DEVNULL),
        pytest.raises(nfweave.InputError, match=f"^{pipe}: the output cannot be written"),
    ):
        nfweave.replay(only("monitor"), given, pipe)
    assert pipe.is_fifo()


@pytest.mark.parametrize(
    ("change", "options", "said"),
    [
        (("", ""), {"chain": "wbe"}, "unknown chain 'wbe'\n  fix: did you mean 'web'"),
        (("", ""), {"on": "sever"}, "did you mean 'server'"),
        (("", ""), {"plugins": ["absent.so"]}, "absent.so: no such file"),
        (("chains:", "chain:"), {}, "s.yaml:1: .*unknown key 'chain'"),
        (("chains:", "chains:\n  - {name: other, functions: []}"), {}, "must be named\n  fix: choose from other, web"),
        (("match:", "macth:"), {}, "s.yaml:4: .*unknown key 'macth'"),
        (("[firewall,", "[firewal,"), {}, "s.yaml:3: .*unknown function 'firewal'"),
        (("      nat: {public: 203.0.113.1}\n", ""), {}, "nat.*public"),
    ],
)
def test_bad_requests_are_refused(change, options, said, replay, write):
    with pytest.raises(nfweave.InputError, match=said):
        replay(write("s.yaml", SCENARIO.replace(*change)), udp(), **options)


def test_a_node_that_cannot_be_built_names_what_to_install(replay, monkeypatch, tmp_path):
    monkeypatch.setattr(Build, "found", lambda _: None)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(nfweave.InputError, match=r"apt-get install .*libdpdk-dev"):
        replay(only("monitor"), udp())
