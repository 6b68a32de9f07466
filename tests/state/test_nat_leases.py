"""The rules of leasing, which hold for every kind of device."""

import os
import random
from collections import Counter
from types import SimpleNamespace

import pytest

from tests.state.nat_world import PERIOD, POOL, ROW, TERMS, TIMES, world_on

_RESTED = TIMES.rest * 5 / 4 + 2 * PERIOD


@pytest.fixture
def world(redis_server, monkeypatch):
    with world_on(redis_server, monkeypatch) as world:
        yield world


def _pair(world):
    seats = world.seat(), world.seat()
    world.wait(2 * PERIOD, *seats)
    return seats


def test_two_that_ask_for_the_same_ports_at_once_do_not_both_get_them(world):
    one, other = world.seat(), world.seat()
    for _ in range(2):
        for answer in (one.ask(), other.ask()):
            answer()
    first = set(iter(one.open, None))
    assert len(first) == 32
    assert other.open() is None
    other.renew()
    second = set(iter(other.open, None))
    assert len(second) == 32
    assert not first & second


def test_a_busy_seat_gets_every_port_even_those_that_an_idle_one_had_spare(world):
    busy, idle = _pair(world)
    ports = []
    for _ in range(16):
        ports += busy.drain()
        idle.renew()
    assert len(set(ports)) == len(ports) == ROW
    assert idle.drain() == []


def test_a_chain_cannot_take_the_ports_that_another_on_its_address_has_reserved(world):
    greedy, primary, backup = world.seat(chain="other"), world.seat(), world.seat()
    primary.terms = backup.terms = TERMS._replace(reserved=100 * 256)
    world.wait(2 * PERIOD, primary, backup, greedy)
    held = {greedy: 0, primary: 0}
    for seat in held:
        seat.stock.holder = SimpleNamespace(held=lambda _, seat=seat: held[seat])
        for _ in range(24):
            held[seat] |= seat.stock.swap(POOL, revoke=-1).spare
            seat.lease.ran_low = world.now + PERIOD
            world.wait(PERIOD, greedy, primary, backup)
    assert [each.bit_count() for each in held.values()] == [(ROW - 100) * 256, 100 * 256]


def test_a_port_rests_before_it_is_used_again(world):
    seat = world.seat()
    assert len(seat.drain()) == ROW
    key, binding = next(iter(seat.flows.items()))
    seat.end(key)
    world.wait(TIMES.rest - PERIOD, seat)
    assert seat.drain() == []
    world.wait(_RESTED - TIMES.rest, seat)
    assert seat.drain() == [binding.port]


def test_a_chain_that_leaves_returns_spare_ports_at_once_and_the_others_after_their_rest(world):
    leaving, staying = _pair(world)
    used = {leaving.open() for _ in range(10)}
    leaving.leave()
    leaving.renew()
    staying.renew()
    assert len(staying.drain()) == ROW - 10
    world.wait(_RESTED, leaving, staying)
    assert leaving.lease.over
    assert set(staying.drain()) == used


def test_nothing_of_a_pool_stays_in_the_store(world):
    seat = world.seat()
    seat.drain()
    assert 0 < world.redis.ttl("pool") <= TIMES.lease + TIMES.lapsed
    seat.leave()
    world.wait(_RESTED + PERIOD, seat)
    assert 0 < world.redis.ttl("pool") <= TIMES.lease


def test_a_silent_seat_stops_before_its_ports_go_to_another_which_takes_them_last(world):
    silent, other = _pair(world)
    theirs = {silent.open() for _ in range(10)}
    world.wait(TIMES.lease - PERIOD, other)
    assert silent.open() is None
    assert not other.lease.claims.lapsed
    world.wait(2 * PERIOD, other)
    ports = other.drain()
    assert len(ports) == ROW
    assert theirs <= set(ports[-32:])
    silent.renew()
    assert silent.drain() == []


def test_an_empty_store_leases_nothing_until_earlier_holders_have_had_time_to_claim(world):
    old = world.seat()
    assert len(old.drain()) == ROW
    world.restart()
    new = world.seat()
    assert new.drain() == []
    old.renew()
    world.now += TIMES.grace
    assert new.drain() == []
    assert new.lease.open


@pytest.mark.parametrize("saved", [False, True], ids=["empty", "from_a_snapshot"])
def test_a_store_that_restarts_waits_for_a_seat_that_took_ports_unseen(world, saved):
    cut_off, other = _pair(world)
    snapshot = world.snapshot()
    theirs = cut_off.drain()
    world.restart(snapshot if saved else None)
    world.wait(TIMES.lease - 2 * PERIOD, other)
    assert len(other.drain()) == 32
    cut_off.renew()
    assert not set(theirs) & {*other.drain(), *(each.port for each in other.flows.values())}
    assert other.lease.open


@pytest.mark.parametrize("gone", ["died_before", "left_meanwhile"])
def test_a_store_that_restarts_does_not_wait_for_a_seat_that_can_have_taken_nothing(world, gone):
    one, other = _pair(world)
    if gone == "died_before":
        world.wait(4 * PERIOD, other)
    world.restart()
    if gone == "left_meanwhile":
        one.leave()
        one.renew()
    world.wait(PERIOD, other)
    assert len(other.drain()) == (ROW - 32 if gone == "died_before" else ROW)


def test_a_port_that_moved_to_a_seat_that_is_cut_off_is_not_used_again(world):
    source, target = _pair(world)
    port = source.open()
    target.adopt(*next(iter(source.flows.items())))
    source.end(*source.flows)
    world.wait(TIMES.lease - 2 * PERIOD, source)
    assert port not in source.drain()
    world.wait(2 * _RESTED, target, source)
    assert port not in source.drain()
    target.end(*target.flows)
    world.wait(_RESTED + PERIOD, target, source)
    assert port in source.drain() + target.drain()


def test_a_port_that_moved_to_a_silent_seat_is_not_used_again_after_a_long_outage_of_the_store(world):
    source, target = _pair(world)
    port = source.open()
    target.adopt(*next(iter(source.flows.items())))
    source.end(*source.flows)
    world.wait(TIMES.rest / 2, source)
    world.now += TIMES.rest
    world.restart()
    world.wait(TIMES.rest, source)
    assert port not in source.drain()


def test_a_rest_ends_though_one_holder_after_another_dies(world):
    leaving = world.seat()
    assert leaving.drain()
    leaving.leave()
    for _ in range(6):
        world.wait(2 * PERIOD, leaving, world.seat())
        world.wait(TIMES.lease / 3, leaving)
    assert leaving.lease.over


def test_the_spare_ports_of_a_lost_seat_rest_as_any_may_have_been_used(world):
    lost, other = _pair(world)
    unheard = {lost.open() for _ in range(10)}
    lost.terms = None
    lost.lease.lose()
    world.wait(TIMES.rest - PERIOD, lost, other)
    assert len(other.drain()) == ROW - 32
    world.wait(_RESTED - TIMES.rest, lost, other)
    assert unheard <= set(other.drain())


class _Chaos:
    """Any fault within the manual's limits. The first seat has none, so someone remembers the others."""

    def __init__(self, world, seed):
        self.world, self.draw, self.done = world, random.Random(seed), Counter()
        self.seats, self.departed = [world.seat(self.draw.choice([4, 130])) for _ in range(3)], []
        self.cut, self.calm, self.away, self.snapshot = {}, world.now + 2 * PERIOD, 0, None
        self.given = Counter()

    def run(self, periods):
        faults = [self.outage, self.partition, self.crash, self.leave, self.save]
        for _ in range(periods):
            self.world.now += PERIOD
            self.cut = {seat: until for seat, until in self.cut.items() if self.world.now < until}
            steps = [self.open, self.open, self.open, self.end, self.move, self.hint, self.race]
            steps += self.draw.sample(faults, 1) if self.world.now >= self.calm else ()
            for step in self.draw.sample(steps, len(steps)):
                step()
                self.check()
            for seat in self.heard(self.seats + self.departed):
                seat.renew()
            for seat in self.heard(self.seats[:1]):
                seat.renew()
            self.departed = [each for each in self.departed if not each.lease.over]

    def check(self):
        owners = {}
        for key, binding in (each for seat in self.seats for each in seat.flows.items()):
            assert owners.setdefault(binding, key.src) == key.src, f"{binding} was handed out twice"

    def heard(self, seats):
        if self.away and self.world.now >= self.away:
            self.away = 0
            self.world.restart(self.draw.choice([None, self.snapshot]))
        return [] if self.away else [each for each in seats if each not in self.cut]

    def open(self):
        seat = self.draw.choice(self.seats)
        for _ in range(self.draw.randrange(24)):
            if port := seat.open():
                self.given[port] += 1

    def end(self):
        for seat in self.seats:
            seat.end(*(key for key in seat.flows if self.draw.random() < 0.15))

    def move(self):
        """A copy stays behind half the time, as with a backup."""
        source, target = self.draw.sample(self.seats, 2)
        keys = [key for key in source.flows if key not in target.flows and self.draw.random() < 0.3]
        for key in keys:
            target.adopt(key, source.flows[key])
        source.end(*keys if self.draw.random() < 0.5 else ())

    def hint(self):
        source, target = self.draw.sample(self.seats, 2)
        for key, binding in list(source.flows.items())[-4:] if len(self.heard([source, target])) == 2 else ():
            if key not in target.flows:
                target.hint(key, binding)
                self.done["hinted"] += target.open(key) == binding.port

    def race(self):
        """Answers come late, in any order, or never."""
        answers = [each.ask() for each in self.heard(self.seats[1:])]
        self.open()
        for answer in self.draw.sample(answers, len(answers))[self.draw.randrange(2) :]:
            answer()

    def fault(self, name, seconds=0):
        self.done[name] += 1
        self.calm = self.world.now + seconds + 2 * PERIOD

    def outage(self):
        self.away = self.world.now + self.draw.choice([0, 0, PERIOD, 4 * PERIOD])
        self.fault("outage", self.away - self.world.now)

    def partition(self):
        """With a restart of the store at the same moment, half the time."""
        if not self.cut:
            seat = self.draw.choice(self.seats[1:])
            self.open()
            seat.renew()
            self.cut[seat] = self.world.now + self.draw.uniform(PERIOD, TIMES.lease - 6 * PERIOD)
            self.fault("partition")
            if self.draw.random() < 0.5:
                self.outage()

    def crash(self):
        """The whole device, or only its table."""
        if self.draw.random() < 0.3:
            seat = self.replace("crash")
            if self.draw.random() < 0.5:
                seat.terms = None
                seat.lease.lose()
                self.departed.append(seat)

    def leave(self):
        self.departed.append(seat := self.replace("leave"))
        seat.leave()

    def replace(self, name):
        seat = self.seats.pop(self.draw.randrange(1, 3))
        self.seats.append(new := self.world.seat(self.draw.choice([4, 130])))
        for each in self.heard([new, self.seats[0]]):
            each.renew()
        self.fault(name)
        return seat

    def save(self):
        self.snapshot = self.world.snapshot()


@pytest.mark.parametrize("seed", range(int(os.environ.get("NFWEAVE_SEEDS", "3"))))
def test_no_binding_is_handed_out_twice_whatever_fails(world, seed):
    chaos = _Chaos(world, seed)
    chaos.run(120)
    assert all(chaos.done[each] for each in ("outage", "leave", "hinted"))
    assert max(chaos.given.values()) > 1, "no port was ever used again, so nothing was at stake"
