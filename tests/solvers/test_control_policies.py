"""Properties of the policies that timelines and the service share."""

from collections import Counter
from copy import deepcopy

from hypothesis import given
from hypothesis import strategies as st

from nfweave.models.control import Failover, Migration, Overload, Rebalancing, Scaling
from nfweave.models.units import SECOND
from nfweave.solvers.policies import failover, migration, overload, rebalancing, scaling
from nfweave.solvers.policies.overload import Reading, Watch

CEILING = 0.8
loads = st.floats(0.01, 6)


def reading(name="x", load=1.0, kind="server", **keys):
    return Reading(name, kind, keys.pop("loads", {kind: load}), max(1 - 1 / load, 0), "family", **keys)


@given(st.lists(st.booleans(), max_size=60), st.integers(0, 5), st.integers(1, 12))
def test_an_instance_is_overloaded_exactly_when_drops_have_lasted_and_it_has_cooled(drops, sustained, cool_down):
    settings, watch, last = Overload(sustained=f"{sustained}s", cool_down=f"{cool_down}s"), Watch(), -100
    for second, dropping in enumerate(drops):
        readings, before = [reading(load=2 if dropping else 0.5)], deepcopy(tuple(map(dict, watch)))
        after = overload.watched(settings, second * SECOND, readings, watch)
        assert tuple(map(dict, watch)) == before
        watch = after
        due = second >= sustained and all(drops[second - sustained : second + 1]) and second - last >= cool_down
        assert bool(overload.overloaded(settings, second * SECOND, readings, watch)) == due
        if due:
            watch, last = overload.cooled(settings, second * SECOND, ["x"], watch), second


def test_an_instance_is_left_alone_while_its_flows_move():
    assert not overload.overloaded(Overload(), 60 * SECOND, [reading(load=2, changing=True)], Watch({"x": 0}))


@given(st.floats(1.01, 20), st.lists(loads, max_size=5), st.integers(1, 6))
def test_scaling_out_never_overloads_the_taker_or_exceeds_the_limit(load, others, most):
    siblings = {f"s{n}": reading(f"s{n}", each) for n, each in enumerate(others)}
    ways = scaling.ways_out(Scaling(max_instances=most), CEILING, reading(load=load), siblings.values())
    assert any(way.sibling is None for way in ways) == (len(others) + 1 < most)
    for way in ways:
        assert 0 < way.share < 1
        assert (siblings[way.sibling].load if way.sibling else 0) + way.share * load <= CEILING + 1e-9
        assert not way.sibling or (1 - way.share) * load <= CEILING + 1e-9


def test_an_instance_that_drops_everything_gives_no_share_to_scale_out():
    stalled = Reading("x", "fpga", {"fpga": 0.0, "server": 0.0}, 1.0, "family")
    assert scaling.ways_out(Scaling(), CEILING, stalled, [reading("sibling", 0.1)]) == []


def test_hardware_scales_out_into_software():
    busy = reading(load=1.2, kind="p4", loads={"p4": 1.2, "server": 4})
    assert scaling.ways_out(Scaling(), CEILING, busy, []) == [(0.2, "server", None)]


@given(st.lists(st.just(0.0) | st.floats(1, 1e10), min_size=1, max_size=30), st.floats(0.01, 0.9))
def test_a_share_of_traffic_is_met_by_dividing_one_route_at_most(rates, share):
    parts = scaling.share_out(rates, share)
    moved = sum(rate * part for rate, part in zip(rates, parts, strict=True))
    assert sum(0 < part < 1 for part in parts) <= 1
    assert abs(moved - share * sum(rates)) <= max(max(rates), share * sum(rates)) / 16 * (1 + 1e-9)
    assert any(parts) == any(rates)


@given(st.lists(st.lists(st.floats(0.01, 1), min_size=3, max_size=3), min_size=1, max_size=25))
def test_scaling_in_waits_and_leaves_room(minutes):
    settings, quiet = Scaling(in_after="3min"), {}
    for minute, its_loads in enumerate(minutes):
        readings = {str(n): reading(str(n), load) for n, load in enumerate(its_loads)}
        merges, quiet = scaling.ways_in(settings, 60 * SECOND * minute, readings.values(), Watch(), quiet)
        for merge in merges:
            assert merge.into < merge.instance
            assert readings[merge.into].load + readings[merge.instance].load < 0.6
            assert minute >= 3
            assert all(sum(sorted(each)[:2]) < 0.6 for each in minutes[minute - 3 : minute])


def test_a_quiet_family_shrinks_once_it_has_cooled():
    readings, later = [reading("old", 0.2), reading("new", 0.1)], 600 * SECOND
    assert scaling.ways_in(Scaling(), later, readings, Watch(), {"family": 0})[0] == [("new", "old")]
    assert scaling.ways_in(Scaling(), later, readings, Watch({}, {"old": later + 1}), {"family": 0})[0] == []
    assert scaling.ways_in(Scaling(enabled=False), later, readings, Watch(), {"family": 0})[0] == []


@given(
    st.lists(st.tuples(st.floats(0.01, 2), st.integers(1, 60)), max_size=5),
    st.integers(0, 50),
    st.integers(1, 100),
    st.booleans(),
)
def test_a_swap_displaces_only_what_fits_in_software_and_makes_room(present, free, needs, full):
    residents = {
        f"r{n}": rebalancing.Resident(
            reading(f"r{n}", 0.1, "fpga", loads={"fpga": 0.1, "server": load}), {"luts": luts}
        )
        for n, (load, luts) in enumerate(present)
    }
    board = rebalancing.Board("card", {"luts": free}, list(residents.values()))
    settings = Rebalancing(reconfiguration="full" if full else "partial")
    busy = reading(load=2, loads={"server": 2, "fpga": 0.5})
    found = rebalancing.swaps(settings, CEILING, busy, {"luts": needs}, [board])
    movable = [luts for load, luts in present if load <= CEILING]
    assert bool(found) == (free + sum(movable) >= needs and (not full or len(movable) == len(present)))
    for swap in found:
        displaced = [residents[name] for name in swap.displaced]
        assert all(each.reading.loads["server"] <= CEILING for each in displaced)
        assert free + sum(each.needs["luts"] for each in displaced) >= needs
        assert len(displaced) == len(present) if full else bool(displaced) == (free < needs)


def test_an_fpga_that_is_no_faster_is_not_swapped_in():
    busy = reading(load=2, loads={"server": 2, "fpga": 1.99})
    assert rebalancing.swaps(Rebalancing(), CEILING, busy, {}, [rebalancing.Board("card", {})]) == []


@given(st.lists(st.dictionaries(st.sampled_from("abc"), st.integers(0, 10**6)), max_size=8))
def test_no_device_hands_over_state_faster_than_its_rate(migrations):
    settings, sending, sent = Migration(state_rate="1000/s"), {}, Counter()
    for states in migrations:
        switch, keeps_state, sending = migration.schedule(settings, SECOND, states, sending)
        sent.update(states)
        assert keeps_state
        assert switch == SECOND + max((sent[device] for device in +Counter(states)), default=0) * SECOND // 1000


@given(st.dictionaries(st.sampled_from("abcd"), st.integers(0, 2 * SECOND)), st.integers(0, 3 * SECOND))
def test_a_part_is_dead_from_the_time_that_the_review_names(silent_since, now):
    dead, review = failover.verdict(Failover(), now, silent_since)
    assert (review is None) == (dead == silent_since.keys())
    if review is not None:
        assert failover.verdict(Failover(), review - 1, silent_since).dead == dead
        assert failover.verdict(Failover(), review, silent_since).dead > dead
    assert failover.verdict(Failover(enabled=False), now, silent_since) == (frozenset(), None)
