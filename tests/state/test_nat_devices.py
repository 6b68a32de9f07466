"""Real devices of each kind, leasing their ports from a real store."""

from concurrent.futures import ThreadPoolExecutor
from ipaddress import IPv4Address
from itertools import count, islice

import pytest

from benchmarks.nat.replicas import CHAIN, HALVES, P4, PUBLIC, TOKEN, Fpga, Server, flows, shared
from nfweave.models.flows import FlowRecord
from nfweave.models.rules import NAT_PORTS_PER_ADDRESS
from nfweave.models.stocks import Pool
from nfweave.state.nat import alerts
from nfweave.state.nat.claims import Claims
from nfweave.state.nat.leaser import Leaser
from nfweave.state.nat.times import Times
from tests.nodes.servers import kill
from tests.waiting import until

ALIKE = list({key.src: key._replace(src_port=40000) for key in flows(200, services=[443, 80])}.values())
"""Clients with one source port, for which devices would choose the same ports by themselves."""
BRIEF = Times(grace=0, renewal=0.05, rest=0.4)


@pytest.fixture(autouse=True)
def _quick(monkeypatch):
    monkeypatch.setattr(Leaser, "times", Times(grace=0, renewal=0.1))
    monkeypatch.setitem(alerts.QUIET_SECONDS, "no_ports", 0)


def _open_all(replica, keys):
    """As clients do, it tries again those that were dropped."""
    bound = {}

    def complete():
        bound.update(replica.open(key for key in keys if key not in bound))
        return bound.keys() == set(keys)

    until(complete)
    return bound


def _records(replica):
    return replica.device.get_state([CHAIN], flows_since=0).flows["nat", CHAIN]


def _alerts(replica):
    return [each for each in replica.device.heartbeat(TOKEN).events if each.kind == "alert"]


def _delete(replica, others=0):
    """Until the store shows that its ports are back."""
    onlooker = Claims(replica.proxy, Pool(int(IPv4Address(PUBLIC)), 17), "onlooker", BRIEF)

    def claimed():
        epoch = replica.proxy.reached().result().name
        onlooker.read(onlooker.write(0, None, epoch).result(), epoch)
        return onlooker.taken.bit_count()

    assert claimed() >= 8192
    replica.device.configure(TOKEN, CHAIN, None)
    replica.device.destruct(TOKEN, "nat")
    until(lambda: claimed() == others)


def _until_mappings_follow(one, other, seed):
    """An inside endpoint that `one` has mapped leaves `other` with the same port. Each can be tried only once."""
    keys, mapped, tries = iter(one.own(flows(4000, seed, [443]))), [], count()

    def follows():
        for key in islice(keys, 2):
            mapped.append((key, _open_all(one, [key])[key]))
        key, outside = mapped[next(tries)]
        second = other.own(key._replace(dst_port=port) for port in range(1, 257))[0]
        return other.open([second]).get(second) == outside

    until(follows)


def test_two_replicas_open_flows_at_once_and_share_no_binding(redis_server):
    keys = flows(12_000)
    with (
        Server(redis_server.store) as one,
        Server(redis_server.store, workers=2) as other,
        ThreadPoolExecutor() as pool,
    ):
        for replica, hashes in zip((one, other), HALVES, strict=True):
            replica.configure(hashes)
        bound = list(pool.map(lambda each: _open_all(each, each.own(keys)), (one, other)))
        assert sum(map(len, bound)) == len(keys)
        assert shared(*bound) == 0
        for replica, own in zip((one, other), bound, strict=True):
            assert len(replica.own(key._replace(src_port=port) for key, (_, port) in own.items())) == len(own)
        _until_mappings_follow(one, other, 1)


@pytest.mark.parametrize("kind", [Fpga, P4])
def test_a_server_and_hardware_share_no_binding_but_do_share_mappings(redis_server, kind):
    with Server(redis_server.store) as server, kind(redis_server.store) as other:
        server.configure(HALVES[0])
        other.configure(HALVES[1])
        bound = [_open_all(each, each.own(ALIKE)) for each in (server, other)]
        assert min(map(len, bound)) > 50
        assert shared(*bound) == 0
        _until_mappings_follow(server, other, 1)
        _until_mappings_follow(other, server, 2)

        other.device.configure(TOKEN, CHAIN, None)
        server.configure()
        assert shared(*bound, _open_all(server, [key._replace(src=key.src + 8192) for key in ALIKE])) == 0


@pytest.mark.parametrize("kind", [Server, Fpga])
def test_a_deleted_chain_leaves_no_port_claimed(redis_server, monkeypatch, kind):
    monkeypatch.setattr(Leaser, "times", BRIEF)
    with kind(redis_server.store) as replica:
        replica.configure()
        _open_all(replica, flows(20))
        _delete(replica)
        replica.configure()
        _open_all(replica, flows(20))


def test_two_replicas_use_up_an_address_and_then_refuse_new_flows(redis_server):
    keys = flows(NAT_PORTS_PER_ADDRESS + 2000, services=[443])
    with Server(redis_server.store) as one, Server(redis_server.store) as other:
        waiting, bound, texts = {}, {}, {}
        for replica, hashes in zip((one, other), HALVES, strict=True):
            replica.configure(hashes, reserved=32_000)
            waiting[replica] = set(replica.own(keys))

        def used_up():
            for replica, own in waiting.items():
                bound.update(opened := replica.open(own))
                own.difference_update(opened)
            return len(bound) >= NAT_PORTS_PER_ADDRESS

        def told():
            assert not one.open(one.own(flows(10, 1, [443])))
            texts.update((each.detail["kind"], each.detail["text"]) for each in _alerts(one))
            return "ports_low" in texts and "the UDP ports of 203.0.113.1 are used up" in texts.get("no_ports", "")

        until(used_up)
        assert len(set(bound.values())) == len(bound) == NAT_PORTS_PER_ADDRESS
        until(told)
        known = one.own(islice(bound, 100))
        assert one.open(known) == {key: bound[key] for key in known}


def test_without_a_store_replicas_do_share_ports():
    """What shows that the checks above can fail."""
    with Server(None) as one, Server(None) as other:
        one.configure(HALVES[0])
        other.configure(HALVES[1])
        assert shared(one.open(one.own(ALIKE)), other.open(other.own(ALIKE))) > 50
        assert "ports" not in one.role()


def test_flows_go_on_while_the_store_is_away_and_no_binding_comes_twice_when_it_is_back_empty(redis_server):
    before, meanwhile, after = (flows(24_000)[part::3] for part in range(3))
    with Server(redis_server.store) as one, Server(redis_server.store) as other:
        replicas = one, other
        for replica in replicas:
            replica.configure()
        known = [_open_all(each, before[part::2]) for part, each in enumerate(replicas)]
        redis_server.kill()
        until(lambda: not one.proxy.status.up and not other.proxy.status.up)
        assert [each.open(own) for each, own in zip(replicas, known, strict=True)] == known
        leased = one.open(meanwhile + flows(16_000, 1))
        assert 0 < len(leased) < 24_000
        assert one.dropped() >= 24_000 - len(leased)
        assert until(lambda: [each for each in _alerts(one) if "the store is away" in each.detail["text"]])
        redis_server.start()
        assert shared(*known, leased, _open_all(other, after), _open_all(one, flows(8000, 2))) == 0


def test_a_backup_finds_the_bindings_that_were_never_replicated_and_gives_out_none_of_them(redis_server):
    replicated, last = flows(2000, 1), flows(4000, 2)
    with Server(redis_server.store) as primary, Server(redis_server.store) as backup:
        primary.configure()
        backup.configure()
        early = _open_all(primary, replicated)
        backup.device.migrate(TOKEN, "nat", CHAIN, _records(primary))
        late = _open_all(primary, last)
        _until_mappings_follow(primary, backup, 3)
        kill(primary.device)
        assert backup.open(replicated) == early
        assert _open_all(backup, last[:2000]) == {key: late[key] for key in last[:2000]}
        assert shared(early, late, _open_all(backup, flows(10_000, 4))) == 0
        # Its agent starts another node, which is a new holder.
        until(lambda: primary.device.inspect([])["processes"][0]["restarts"])
        until(lambda: primary.role()["ports"]["spare"])


def test_a_server_claims_a_port_for_as_long_as_any_record_has_it(redis_server):
    one, other = flows(2, services=[443])
    other = other._replace(dst_port=80)
    records = [FlowRecord(key, key.flow_hash(), 1, {"address": PUBLIC, "port": 5000}) for key in (one, other)]
    with Server(redis_server.store) as server:
        server.configure()
        server.device.migrate(TOKEN, "nat", CHAIN, records)
        server.device.migrate(TOKEN, "nat", CHAIN, [], [one])
        _open_all(server, flows(5, 1))
        until(lambda: server.role()["ports"]["held"] == 6)
        server.device.migrate(TOKEN, "nat", CHAIN, [], [other])
        until(lambda: server.role()["ports"]["held"] == 5)


def test_a_flood_that_finds_the_table_full_wastes_no_port(redis_server):
    with Server(redis_server.store, max_flows=100) as server:
        server.configure()
        spare = server.role()["ports"]["spare"]
        assert len(server.open(flows(5000))) == 100
        redis_server.kill()
        assert server.role()["blocks"][-2]["drops"] == {"table_full": 4900}
        assert server.role()["ports"]["spare"] >= spare - 100


def test_a_new_driver_of_a_p4_switch_claims_the_ports_of_the_flows_that_it_finds(redis_server, monkeypatch):
    monkeypatch.setattr(Leaser, "times", BRIEF)
    with P4(redis_server.store) as switch:
        switch.configure()
        known = _open_all(switch, flows(20))
        switch.restart_driver()
        switch.device.heartbeat(TOKEN)
        until(lambda: switch.role().get("ports", {}).get("held") == 20)
        assert switch.open(known) == known
        assert shared(known, _open_all(switch, flows(20, 1))) == 0
        _delete(switch, others=len(known))  # the earlier driver's claim stands until it lapses
