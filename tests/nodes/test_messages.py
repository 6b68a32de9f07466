"""Skip, request, default edge and signal, from plug-ins: on one server, on two, and in a process of their own."""

import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest

from nfweave.lab.replay.captures import read_frames, write_capture
from nfweave.models.flow_pages import Records
from nfweave.models.flows import BRANCH_MEMORY
from nfweave.models.holdings import InstanceSpec
from nfweave.models.policies import Branch, Edges, Signal
from nfweave.models.units import SECOND
from nfweave.nodes.server.build import INCLUDE
from nfweave.nodes.server.device import ServerDevice
from nfweave.nodes.server.options import ServerOptions
from tests.nodes.configs import BACK, FORWARD, config_of
from tests.nodes.servers import FUNCTIONS, TOKEN, WEB, Listening, frame, function, wrap
from tests.waiting import until

OTHER = WEB._replace(src_port=40001)
KNOWN = FUNCTIONS | {name: function(labels=["red", "blue"]) for name in ("first", "second")}
START = 4_000_000_000
"""In seconds. A shard's clock never goes back, and this is later than the node's own."""


def red(to="second", **keys):
    return Branch.model_validate({"from": "first", "label": "red", "to": to, "share": 0.1} | keys)


def signal(source, to):
    return Signal.model_validate({"from": source, "label": "red", "to": to})


@pytest.fixture(scope="module")
def servers(tmp_path_factory):
    plugin = tmp_path_factory.mktemp("talker") / "talker.so"
    source = Path(__file__).with_name("talker.c")
    subprocess.run(["cc", "-shared", "-fPIC", "-I", INCLUDE, "-o", plugin, source], check=True)
    sizes = {"max_flows": 64, "memory_mb": 512}
    with ExitStack() as stack:
        yield [
            stack.enter_context(ServerDevice(ServerOptions(**sizes, **each), KNOWN))
            for each in ({"plugins": [plugin], "workers": 2}, {"isolated": [plugin]})
        ]


class Wired:
    """A chain over some servers. `visits` has each one's functions."""

    def __init__(self, *visits, name="web", paths=(FORWARD, BACK)):
        self.visits, self.name, self.paths, self.now = visits, name, paths, START

    def declare(self, *branches, skippable=(), signals=(), absent=0, bps=10**6):
        for number, (device, functions) in enumerate(self.visits):
            for name in functions:
                device.deploy(TOKEN, InstanceSpec(name, name))
            config = config_of(*functions, branches=branches, paths=self.paths, bps=bps)
            positions = number, len(self.visits) - 1 - number
            paths = {
                path: (visit._replace(position=position, absent=absent),)
                for (path, (visit,)), position in zip(config.paths.items(), positions, strict=True)
            }
            device.configure(TOKEN, self.name, config._replace(paths=paths, edges=Edges(skippable, signals)))
        return self

    def send(self, orders="..", key=WEB, back=False):
        """The two functions' notes, with `_` for one that it passed by. None if it was dropped."""
        frames = [wrap(frame(key.mirrored() if back else key, orders + "__"), self.paths[back])]
        for device, _ in self.visits[::-1] if back else self.visits:
            with tempfile.TemporaryDirectory() as folder, device.node() as node:
                capture, output = Path(folder, "in.pcap"), Path(folder, "out.pcap")
                write_capture(capture, [(self.now * SECOND, each) for each in frames])
                node.call("replay", input=str(capture), output=str(output))
                frames = list(read_frames(output))
        return frames[0][-2:].decode() if frames else None

    def both_ways(self, key=WEB):
        return self.send(key=key), self.send(key=key, back=True)


@pytest.fixture
def clean(servers):
    yield servers
    for device in servers:
        for chain in device.get_state().chains:
            device.configure(TOKEN, chain, None)


@pytest.fixture(params=["one server", "isolated", "two servers"])
def chain(request, clean):
    loaded, isolated = clean
    if request.param == "two servers":
        return Wired((isolated, ["first"]), (loaded, ["second"]))
    return Wired((isolated if request.param == "isolated" else loaded, ["first", "second"]))


@pytest.fixture
def local(clean):
    return Wired((clean[0], ["first", "second"]))


def test_no_message_does_anything_along_an_edge_that_is_not_declared(chain):
    chain.declare(red())
    assert [chain.send(order + ".") for order in "SRDAT"] == ["-_"] * 5
    assert [chain.send("L" + order) for order in "SRDAT"] == ["+-"] * 5
    assert chain.send() == "+_"


def test_a_function_skips_itself_for_one_flow_in_both_directions_until_that_is_idle(chain):
    chain.declare(skippable=("first",))
    assert chain.send("SS", back=True) == "+-"
    assert (chain.both_ways(), chain.both_ways(OTHER)) == (("_+", "_+"), ("++", "++"))
    for seconds, notes in ((299, "_+"), (299, "_+"), (301, "++")):
        chain.now += seconds
        assert chain.send() == notes


def test_a_function_on_a_branch_requests_a_flow_and_later_lets_it_go(chain):
    chain.declare(red(sticky=True), skippable=("second",))
    assert [chain.send("L."), chain.send(), chain.send("LR")] == ["++", "+_", "++"]
    assert (chain.both_ways(), chain.both_ways(OTHER)) == (("++", "++"), ("+_", "+_"))
    assert [chain.send(".S"), chain.send("L.")] == ["++", "+_"]


def test_a_function_changes_a_flows_default_edge_and_changes_it_back(chain):
    chain.declare(red(sticky=True))
    assert chain.send("D.", back=True) == "+_"
    assert (chain.both_ways(), chain.both_ways(OTHER)) == (("++", "++"), ("+_", "+_"))
    assert [chain.send("U."), chain.send()] == ["++", "+_"]


def test_a_default_edge_for_every_flow_is_told_of_and_lapses(chain):
    chain.declare(red(sticky=True))
    listening = Listening(chain.visits[0][0])
    assert chain.send("A.") == "+_"
    chain.now += 9
    assert [chain.send(key=WEB._replace(src_port=port)) for port in range(4)] == ["++"] * 4
    chain.now += 2
    assert chain.send(key=OTHER) == "+_"
    until(lambda: [each for each in listening.of("alert") if each.detail["kind"] == "default_changed"])


def test_a_later_function_hears_a_signal_at_once_and_in_both_directions(chain):
    chain.declare(signals=(signal("first", "second"),))
    assert [chain.send(), chain.send("T."), chain.send(back=True), chain.send()] == ["++", "+!", "+!", "+!"]
    assert chain.both_ways(OTHER) == ("++", "++")


def test_an_earlier_function_hears_a_signal_with_the_first_reply(chain):
    chain.declare(signals=(signal("second", "first"),))
    assert [chain.send(".T"), chain.send(back=True), chain.send(), chain.send(key=OTHER)] == ["++", "!+", "!+", "++"]


def test_a_message_counts_though_its_packet_is_dropped(local):
    local.declare(red(sticky=True))
    assert [local.send("Lr"), local.send()] == [None, "++"]


def test_a_label_stands_above_a_default_edge_and_a_request(clean):
    chain = Wired((clean[0], ["first", "second", "ttl"])).declare(red(sticky=True), red("ttl", label="blue"))
    assert [chain.send("D."), chain.send(".R"), chain.send("B."), chain.send()] == ["+_", "++", "+_", "++"]


def test_another_chain_with_the_same_instances_and_flow_hears_nothing(local):
    other = Wired(*local.visits, name="other", paths=(3, 4))
    for each in (local, other):
        each.declare(red(sticky=True), skippable=("first",))
    assert [local.send("A."), local.send("S."), local.send(), other.send()] == ["+_", "++", "_+", "+_"]


def test_a_skip_does_not_pass_to_another_function_when_the_chain_changes(local):
    assert [local.declare(skippable=("first",)).send("S."), local.send()] == ["++", "_+"]
    assert local.declare(skippable=("second",)).send() == "++"


def test_what_two_servers_know_of_a_flow_adds_up_when_its_functions_come_together(clean):
    loaded, isolated = clean
    apart = Wired((isolated, ["first"]), (loaded, ["second"])).declare(red(sticky=True), skippable=("first",))
    assert [apart.send("L."), apart.send("SS", back=True), apart.send()] == ["++", "+-", "__"]
    assert [apart.send("D.", OTHER), apart.send(".R", OTHER), apart.send("U.", OTHER)] == ["+_", "++", "++"]
    together = Wired((loaded, ["first", "second"])).declare(red(sticky=True), skippable=("first",))
    loaded.migrate(TOKEN, BRANCH_MEMORY, "web", Records(*isolated.read_flows(BRANCH_MEMORY, "web").pages))
    assert (together.both_ways(), together.both_ways(OTHER)) == (("__", "_+"), ("++", "++"))


def test_with_a_full_table_functions_go_on_seeing_their_packets(local):
    local.declare(skippable=("first",))
    keys = [WEB._replace(dst_port=port, src_port=1000 - port) for port in range(70)]  # of one shard
    assert {local.send("S.", key) for key in keys} == {"++"}
    assert (local.send(key=keys[0]), local.send(key=keys[-1])) == ("_+", "++")
    reports = local.visits[0][0].inspect(["web"], reports=True)["chains"]["web"][BRANCH_MEMORY]["reports"]
    assert sum(each["unheard"] for each in reports["remember_branch"]) >= 6


def test_more_than_a_branchs_share_raises_an_alert(local):
    local.declare(red(sticky=True), bps=8 * 46 * 3)

    def alerts():
        blocks = local.visits[0][0].inspect(["web"])["chains"]["web"][BRANCH_MEMORY]["blocks"]
        return sum(each["alerts"] for each in blocks)

    counts = []
    for orders, back in [("..", False), ("L.", False), ("L.", False), ("..", True), ("L.", False), ("L.", False)]:
        local.send(orders, back=back)
        counts.append(alerts())
    assert counts == [0, 0, 0, 0, 1, 1]
    listening = Listening(local.visits[0][0])
    until(lambda: [each for each in listening.of("alert") if "the branch to second" in each.detail["text"]])


def test_an_old_path_lacks_a_branch_that_is_no_longer_on_demand(clean):
    chain = Wired((clean[0], ["first"])).declare(red(), absent=1)
    assert [chain.send(), chain.send("L.")] == ["+_", None]


@pytest.mark.parametrize(("meanwhile", "fate"), [("drop", None), ("pass", "+_")])
def test_packets_for_an_absent_branch_ask_for_it_and_their_replies_take_it_once_it_is_there(clean, meanwhile, fate):
    device, branch = clean[0], red(on_demand=True, meanwhile=meanwhile)
    listening, chain = Listening(device), Wired((device, ["first"]), name=meanwhile).declare(branch, absent=1)
    assert [chain.send(), chain.send("L."), chain.send(back=True)] == ["+_", fate, fate]
    assert chain.both_ways(OTHER) == ("+_", "+_")
    until(lambda: ("demand", meanwhile, {"branch": 0}) in listening.of("demand"))
    chain = Wired((device, ["first", "second"]), name=meanwhile).declare(branch)
    assert [chain.send(back=True), chain.send("L."), chain.send(key=OTHER)] == ["++", "++", "+_"]
