"""Sharing, ageing, judging and moving flows, with the firewall as the tables' user."""

import random

import pytest

from nfweave.models.drivers import RefusedError
from nfweave.models.flows import FlowRecord
from nfweave.nodes.server.process import NodeRefusedError
from tests.nodes.bench import at, back
from tests.nodes.wire import PUBLIC, key, key6, key_of, packet, quick_udp

WEB, MAIL = key(dst_port=443), key(dst_port=25)


def _allowing(*ports):
    return {"firewall": {"rules": [{"action": "allow", "dst_port": port} for port in ports]}}


def _open(chain, clients, seconds=0):
    return sum(chain.send([at(seconds, quick_udp(client)) for client in clients]).passed)


def _reserve(chain, flows):
    message = chain.rig.message({})
    for role in message["roles"].values():
        role["flows"] = flows
    chain.rig.node.call("configure", **message)


def _record(flow, version=1, **state):
    return FlowRecord(flow, flow.flow_hash(), version, {"opened": "forward"} | state)


@pytest.mark.parametrize("function", ["firewall", "nat"])
@pytest.mark.parametrize("size", [1, 100, 6500])
def test_a_full_table_refuses_new_flows_until_old_ones_expire(bench, function, size):
    chain = bench.chain([function], {"nat": {"public": PUBLIC}}, flows=size)
    assert chain.send([quick_udp(client) for client in range(size + 5)]).drops == {"table_full": 5}
    assert _open(chain, range(size + 5), 299) == size
    assert _open(chain, range(10**5, 10**5 + size + 5), 599) == size


def test_expired_flows_leave_though_nothing_asks_for_them(bench):
    chain = bench.chain(["firewall"])
    _open(chain, range(200))
    chain.send([at(300 + tick / 1000, quick_udp(1000)) for tick in range(400)])
    assert chain.stats()["firewall"]["flows"] == 1


def test_a_reservation_is_kept_from_other_chains(bench):
    greedy = bench.chain(["firewall"], flows=100)
    owner = bench.chain(["firewall"], beside=greedy)
    _reserve(owner, 70)
    assert _open(greedy, range(200)) == 30
    assert _open(owner, range(70)) == 70
    with pytest.raises(NodeRefusedError):
        _reserve(greedy, 31)
    owner.remove()
    assert _open(greedy, range(200)) == 100


def test_borrowed_entries_give_way_to_a_reservation_and_to_a_fair_share(bench):
    greedy = bench.chain(["firewall"], flows=100)
    assert _open(greedy, range(200)) == 100
    owner, modest = (bench.chain(["firewall"], beside=greedy) for _ in range(2))
    _reserve(owner, 40)
    assert (_open(owner, range(40)), _open(modest, range(200))) == (40, 20)
    assert _open(greedy, range(200, 400)) == 0
    assert [len(chain.records()) for chain in (greedy, owner, modest)] == [40, 40, 20]


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_whatever_chains_do_each_can_have_what_it_reserved(bench, seed):
    rng, size = random.Random(seed), 120
    chains = [bench.chain(["firewall"], flows=size)]
    chains += [bench.chain(["firewall"], beside=chains[0]) for _ in range(2)]
    reserved, now = dict.fromkeys(chains, 0), 0
    for step in range(40):
        chain, now = rng.choice(chains), now + rng.choice((0, 0, 0, 200))
        if rng.random() < 0.3:
            reserved[chain] = rng.randint(0, size - sum(reserved.values()) + reserved[chain])
            _reserve(chain, reserved[chain])
        before = {each: each.stats()["firewall"]["flows"] for each in chains}
        offered = rng.randrange(1, 100)
        opened = _open(chain, range(1000 * step, 1000 * step + offered), now)
        after = {each: each.stats()["firewall"]["flows"] for each in chains}
        assert opened == offered or after[chain] >= reserved[chain] + (size - sum(reserved.values())) // 3
        assert sum(after.values()) <= size
        assert now >= 300 or all(after[each] >= min(before[each], reserved[each]) for each in chains)


def test_one_chains_flow_opens_nothing_for_another(bench):
    one = bench.chain(["firewall"])
    other = bench.chain(["firewall"], beside=one)
    one.send(packet(WEB))
    assert [chain.send(back(packet(WEB.mirrored()))).passed for chain in (one, other)] == [[True], [False]]


def test_nor_does_it_in_the_entry_that_the_others_flow_had(bench):
    one = bench.chain(["firewall"])
    other = bench.chain(["firewall"], beside=one)
    one.send(packet(WEB))
    one.migrate(leaving=[WEB])
    other.send(packet(WEB))
    assert one.send(back(packet(WEB.mirrored()))).passed == [False]


def test_new_rules_end_just_the_flows_that_they_deny(bench):
    chain = bench.chain(["firewall"], _allowing(25, 443), shards=2)
    chain.send([quick_udp(client, 40000 + client, (25, 443)[client % 3 == 0]) for client in range(1500)])
    chain.configure(_allowing(443))
    assert chain.stats()["firewall"]["flows"] == 500
    assert sorted(each.key.src_port for each in chain.records()) == list(range(40000, 41500, 3))


def test_tentative_rules_block_a_flow_and_keep_it(bench):
    chain, reply = bench.chain(["firewall"], _allowing(25, 443)), back(packet(MAIL.mirrored()))
    chain.send(packet(MAIL))
    before = chain.records()
    chain.configure(_allowing(443), tentative=True)
    assert chain.send(packet(MAIL), reply).drops == {"denied": 2}
    chain.configure(_allowing(25))
    assert (chain.records(), chain.send(reply).passed) == (before, [True])
    for tentative in (True, False):
        chain.configure(_allowing(443), tentative=tentative)
    assert chain.records() == []


def test_records_move_between_tables_of_any_number_of_shards(bench):
    source, target = bench.chain(["firewall"], shards=3), bench.chain(["firewall"], shards=2)
    frames = [quick_udp(client, 2000 + client) for client in range(1000)]
    source.send([*frames, packet(key6(proto=6), "S")])
    target.migrate(source.records())
    assert len(target.records()) == 1001
    assert {each.key: each for each in target.records()} == {each.key: each for each in source.records()}
    assert all(target.send([back(packet(key_of(frame).mirrored())) for frame in frames[::20]]).passed)


def test_only_a_change_of_state_makes_a_new_version(bench):
    chain, flow = bench.chain(["firewall"]), key(proto=6)
    chain.send(packet(WEB), packet(flow, "S"))
    mark = bench.node.call("mark")["mark"]
    chain.send(packet(WEB), packet(flow, "S"))
    assert chain.records(since=mark) == []
    chain.send(back(packet(flow.mirrored(), "SA")))
    assert chain.records(since=mark) == [_record(flow, 2, tcp="syn_received")]


def test_the_newer_record_is_kept_and_a_denied_one_ignored(bench):
    chain = bench.chain(["firewall"], _allowing(443), flows=1)
    for sent, kept in ((5, 5), (4, 5), (6, 6)):
        chain.migrate([_record(WEB, sent, packets=9), _record(MAIL)])
        assert chain.records() == [_record(WEB, kept)]


@pytest.mark.parametrize(
    "wrong",
    [
        _record(MAIL, opened="sideways"),
        _record(MAIL, tcp=3),
        _record(MAIL, 2**32),
        _record(MAIL)._replace(hash=-1),
        _record(MAIL)._replace(state={}),
    ],
)
def test_a_wrong_record_is_refused_with_those_beside_it(bench, wrong):
    chain = bench.chain(["firewall"])
    with pytest.raises((NodeRefusedError, RefusedError), match="record"):
        chain.migrate([_record(WEB), wrong])
    assert chain.records() == []
