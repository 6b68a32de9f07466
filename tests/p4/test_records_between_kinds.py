"""A firewall's and a NAT's flows go round every pair of device kinds, and fare as on a server that kept them."""

import random
from contextlib import ExitStack
from ipaddress import IPv4Address

import pytest

from nfweave.lab.conformance.frames import UDP, Frame
from nfweave.lab.replay.targets import Packet, Trial, open_target
from nfweave.models.flows import FlowKey, FlowRecord
from nfweave.models.templates import template
from nfweave.models.units import SECOND
from tests.fpga.test_nat_against_server import Traffic, crowd, strangers
from tests.p4.test_functions_against_server import SEEDS, is_wrong_before_a_trailer

KINDS = "server", "fpga", "p4"
TOUR = "fpga", "p4", "server", "p4", "fpga", "server"
SETTINGS = {
    "firewall": {"rules": [{"action": "deny", "dst_port": 53}, {"action": "allow"}]},
    "nat": {"public": "203.0.113.8/31"},
}


@pytest.fixture(scope="module")
def targets():
    with ExitStack() as stack:
        yield {kind: stack.enter_context(open_target(kind)) for kind in KINDS}


def trial(*functions):
    return Trial(functions, {name: template(name) for name in functions}, SETTINGS, flows=1024)


def _alike_on_all(frame):
    return b"\x86\xdd" not in frame[12:18] and not is_wrong_before_a_trailer(frame)


@pytest.mark.parametrize("seed", SEEDS)
def test_flows_go_on_as_if_they_had_never_moved(targets, seed):
    rng = random.Random(seed)
    traffic, chain = Traffic([*crowd(rng), *strangers(rng)], rng), trial(*SETTINGS)

    def play(*rigs):
        for _ in range(6):
            made = [each for each in traffic.round() if _alike_on_all(each[0])]
            expected, *others = (rig.send([Packet(frame, back, SECOND) for frame, back, _ in made]) for rig in rigs)
            assert others == [expected] * len(others)
            traffic.learn(made, expected)

    def records(rig):
        return {name: sorted(each for each in rig.records(name) if each.key.src.version == 4) for name in SETTINGS}

    with targets["server"].rig(chain) as kept:
        kept.send([Packet(Frame("2001:db8::1", "2001:db8::2", UDP, 1, 2).build(), False, SECOND)])
        play(kept)
        carried = {name: kept.records(name) for name in SETTINGS}
        assert {each.key.src.version for each in carried["firewall"]} == {4, 6}
        for kind in TOUR:
            with targets[kind].rig(chain) as moved:
                for name, own in carried.items():
                    moved.migrate(name, SECOND, rng.sample(own, len(own)))
                play(kept, moved)
                carried = records(moved)
                assert carried == records(kept), kind
    assert len({each.state.get("tcp") for each in carried["nat"]}) >= 4


@pytest.mark.parametrize("kind", KINDS)
def test_a_record_ends_the_flow_that_had_its_outside_key(targets, kind):
    """A backup is not told at once that a flow has ended, and its port may have gone to another by then."""

    def record(client, port, version=1):
        key = FlowKey(IPv4Address(f"10.0.0.{client}"), IPv4Address("198.51.100.7"), 17, 40000, 443)
        return FlowRecord(key, key.flow_hash(), version, {"address": "203.0.113.8", "port": port})

    with targets[kind].rig(trial("nat")) as rig:
        rig.migrate("nat", SECOND, [record(1, 2000), record(2, 2001), record(3, 2002), record(4, 2003)])
        rig.migrate("nat", SECOND, [record(5, 2000), record(2, 2002, 2), record(4, 2004), record(4, 2003, 3)])
        assert sorted(rig.records("nat")) == [record(2, 2002, 2), record(4, 2003, 3), record(5, 2000)]
