"""The layout of keys, on a real cluster of three nodes."""

from contextlib import ExitStack, closing, suppress

import pytest

from nfweave.models.stocks import Pool
from nfweave.models.wiring import Store
from nfweave.state import keys
from nfweave.state.errors import StoreAwayError
from nfweave.state.nat.claims import Claims
from nfweave.state.nat.times import Times
from nfweave.state.proxy import StateProxy
from nfweave.state.tables import Table
from nfweave.state.triggers import add_counts
from tests.service.replicas import free_port
from tests.stores import RedisServer
from tests.waiting import until

PASSWORD = "of the cluster"


class Node(RedisServer):
    def __init__(self):
        self.port, self.bus = free_port(), free_port()
        cluster = "--cluster-enabled", "yes", "--cluster-port", self.bus
        super().__init__("--port", self.port, "--bind", "127.0.0.1", "--requirepass", PASSWORD, *cluster)
        self.admin = self.client(password=PASSWORD)

    def ask(self, *words):
        return self.admin.execute_command("CLUSTER", *words)


@pytest.fixture(scope="module")
def nodes():
    with ExitStack() as stack:
        made = [stack.enter_context(closing(Node())) for _ in range(3)]
        for number, node in enumerate(made):
            node.ask("ADDSLOTSRANGE", keys.SLOTS * number // 3, keys.SLOTS * (number + 1) // 3 - 1)
            node.ask("SET-CONFIG-EPOCH", number + 1)
        for at, node in enumerate(made):
            node.ask("MEET", "127.0.0.1", made[at - 1].port, made[at - 1].bus)
        until(lambda: all(b"cluster_state:ok" in node.ask("INFO") for node in made))
        yield made


@pytest.fixture
def through(nodes, monkeypatch):
    """A proxy that is told of one node."""
    monkeypatch.setenv("NFWEAVE_STORE_PASSWORD", PASSWORD)
    with ExitStack() as stack:
        yield lambda node: stack.enter_context(StateProxy(Store(address=f"tcp:127.0.0.1:{node.port}")))


def held(proxy, chain):
    with suppress(StoreAwayError):
        return Table(proxy, chain, "table").claim({b"k": b"none"}, 600).result()[0]


def test_tables_spread_over_the_shards_and_each_script_finds_its_keys_on_one(nodes, through):
    first, second = through(nodes[0]), through(nodes[2])
    chains = [f"{{chain}} {number}" for number in range(150)]
    for total, proxy in enumerate((first, second), 1):
        merged = [add_counts(Table(proxy, chain, "counts"), {b"k": (1,)}, 10**10, 1) for chain in chains]
        assert [each.result() for each in merged] == [[total]] * len(chains)
    assert first.status.reached == second.status.reached
    assert all(30 < len(node.admin.keys("*counts*")) < 70 for node in nodes)
    for address in range(12):
        Claims(first, Pool(address, 6), "first", Times()).write(1 << 2000, 3, "epoch").result()
        claims = Claims(second, Pool(address, 6), "second", Times())
        claims.read(claims.write(0, 3, "epoch").result(), "epoch")
        assert claims.taken == 1 << 2000


def move(nodes, key):
    """Its slot, to another node."""
    slot, source = keys.slot_of(key), next(node for node in nodes if node.admin.keys(key))
    target = nodes[nodes.index(source) - 1]
    target.ask("SETSLOT", slot, "IMPORTING", source.ask("MYID"))
    source.ask("SETSLOT", slot, "MIGRATING", target.ask("MYID"))
    moving = source.ask("GETKEYSINSLOT", slot, 100)
    source.admin.migrate("127.0.0.1", target.port, moving, 0, 60_000, replace=True, auth=PASSWORD)
    for node in (target, *nodes):
        node.ask("SETSLOT", slot, "NODE", target.ask("MYID"))


def test_a_table_is_followed_to_another_shard_and_all_still_name_one_epoch(nodes, through):
    proxy = through(nodes[0])
    Table(proxy, "moving", "table").claim({b"k": b"mine"}, 600).result()
    epoch = proxy.status.reached
    move(nodes, keys.prefix("moving", "table") + b"k")
    assert (until(lambda: held(proxy, "moving")), proxy.status.reached) == (b"mine", epoch)
    move(nodes, next(keys.markers()))
    until(lambda: proxy.status.reached not in ("", epoch))
    assert through(nodes[1]).reached().result().name == proxy.status.reached
    assert held(proxy, "moving") == b"mine"


def test_a_shard_that_restarts_empty_is_a_new_epoch(nodes, through):
    epoch = (proxy := through(nodes[0])).reached().result().name
    nodes[1].kill()
    until(lambda: not proxy.status.up)
    nodes[1].start()
    until(lambda: proxy.status.reached not in ("", epoch))
    assert until(lambda: held(proxy, "later")) == b"none"
