import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nfweave.nodes.server.mapping import FULL, REMOTE, Demand, Machine, assign, clashes, loads, narrower, revise, strain

quick = settings(max_examples=60, derandomize=True, deadline=None)


def machine(workers, remote=(), receiving=0.0):
    return Machine(tuple(each in remote for each in range(workers)), (receiving, *[0.0] * (workers - 1)))


machines = st.integers(1, 8).flatmap(
    lambda count: st.builds(machine, st.just(count), st.sets(st.integers(0, count - 1)), st.floats(0, 0.5))
)
demand_sets = st.dictionaries(st.integers(0, 20), st.builds(Demand, st.floats(0, 3), st.integers(1, 8)), max_size=12)


def test_light_work_makes_no_hop():
    assert set(assign({name: Demand(0.1) for name in "abcde"}, machine(4, receiving=0.1)).values()) == {(0,)}


def test_the_ports_numa_node_fills_first():
    demands, two_sockets = {name: Demand(0.5) for name in "abc"}, machine(4, remote={0, 1})
    assert assign(demands, two_sockets) == {"a": (2,), "b": (3,), "c": (0,)}


def test_heavy_lanes_are_parted_even_when_idle():
    demands = {"a": Demand(0, rivals=frozenset("b")), "b": Demand(0, rivals=frozenset("a")), "c": Demand(0)}
    parted = revise(dict.fromkeys("abc", (0,)), demands, machine(3))
    assert (parted, clashes(parted, demands)) == ({"a": (0,), "b": (1,), "c": (0,)}, 0)


@pytest.mark.parametrize(("cores", "shards", "count"), [(0.6, 4, 1), (1, 4, 2), (1, 1, 1), (1.6, 4, 4), (9, 4, 4)])
def test_a_block_that_outgrows_a_core_is_spread_if_it_can_be(cores, shards, count):
    assert len(assign({"a": Demand(cores, shards)}, machine(4))["a"]) == count


def test_only_a_balance_that_is_clearly_off_is_changed():
    together = {"a": (0,), "b": (0,)}
    assert revise(together, dict.fromkeys("ab", Demand(0.38)), machine(2)) == together
    assert revise(together, dict.fromkeys("ab", Demand(0.48)), machine(2)) == {"a": (0,), "b": (1,)}


def test_a_newcomer_moves_nothing():
    demands = {"old": Demand(0.3), "new": Demand(0.6)}
    assert revise({"old": (0,), "gone": (1,)}, demands, machine(2)) == {"old": (0,), "new": (1,)}


@quick
@given(demand_sets, machines)
def test_everything_runs_somewhere_and_no_worker_is_far_above_the_rest(demands, server):
    mapping = assign(demands, server)
    assert mapping.keys() == demands.keys()
    for key, workers in mapping.items():
        assert 0 < len(workers) == len(set(workers) & set(range(len(server.taken)))) <= demands[key].shards
    whole = {key: Demand(each.cores) for key, each in demands.items()}
    load = loads(assign(whole, server), whole, server)
    largest = max((each.cores for each in whole.values()), default=0)
    assert max(load) <= max(FULL, min(load) + largest * REMOTE) + 1e-9


@quick
@given(demand_sets, st.floats(0, 3), machines)
def test_revising_never_makes_things_worse_and_settles_at_once(demands, growth, server):
    grown = {key: each._replace(cores=each.cores * growth ** (key % 3)) for key, each in demands.items()}
    before = assign(demands, server)
    after = revise(before, grown, server)
    assert strain(after, grown, server) <= strain(before, grown, server)
    assert revise(after, grown, server) == after


@pytest.mark.parametrize(("cores", "count"), [(0.3, 1), (0.6, 2), (1.1, 2), (1.2, None)])
def test_a_spread_block_gives_up_only_the_workers_that_it_could_grow_without(cores, count):
    workers = narrower("a", {"a": (0, 1, 2, 3)}, {"a": Demand(cores, 4)}, machine(4))
    assert (workers and len(workers)) == count


def test_a_spread_block_is_not_gathered_onto_a_worker_that_is_full():
    demands = {"a": Demand(0.3, 2), "b": Demand(0.5), "c": Demand(0.5)}
    assert narrower("a", {"a": (0, 1), "b": (0,), "c": (1,)}, demands, machine(2)) is None
