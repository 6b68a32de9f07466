"""The simulated device holds packets, and the checks catch one that does not."""

import pytest

from nfweave.models.holdings import Rule, Steering
from nfweave.southbound.contract import HOLD_CHECKS, BreachError
from nfweave.southbound.contract.holds import BACK
from nfweave.southbound.simulated import SimulatedDriver
from nfweave.southbound.simulated.holds import WaitingRoom
from tests.southbound.deployments import network

SCENARIO = network()


class Bench:
    def __init__(self):
        self._driver = SimulatedDriver(SCENARIO)
        self.part, self._out = self._driver.device("server-b-1"), []
        self._fabric = self._driver._fabric
        self._fabric.released, self._waiting = self, []

    def offer(self, chain, path, packet, numbers):
        switch = self._driver.switch("b")
        rules = Rule(0, "device", self.part.name, 1), Rule(1, "deliver")
        switch.hold(chain, Steering({**(switch.chains[chain].paths if chain in switch.chains else {}), path: rules}))
        for number in numbers:
            journey = self._fabric.carry(chain, "b", path, packet, reverse=path == BACK)
            (self._waiting if journey.held else [] if journey.lost else self._out).append(number)

    def append(self, journey):
        """The oldest packet that waited has been run."""
        number = self._waiting.pop(0)
        self._out += [] if journey.lost else [number]

    def emerged(self):
        self.part.passage("a")
        out, self._out = self._out, []
        return out


@pytest.mark.parametrize("check", HOLD_CHECKS)
def test_a_simulated_device_keeps_the_contract(check):
    check(Bench())


def holds_everything(room, path, resume, real=WaitingRoom.holds):
    return real(room, room._hold.paths[0] if room._hold else path, resume)


def counts_nothing(room, chain, config, real=WaitingRoom.passage):
    room.passed.clear()
    return real(room, chain, config)


BROKEN = {
    "held_packets_run_first_and_in_order": ("holds", lambda *_: False),
    "a_hold_stops_no_other_path": ("holds", holds_everything),
    "held_packets_meet_the_records_that_came_meanwhile": ("holds", lambda *_: False),
    "a_hold_runs_out": ("_look", lambda _: None),
    "held_packets_go_with_their_chain": ("holds", lambda *_: False),
    "shows_whether_a_path_is_still": ("passage", counts_nothing),
}


@pytest.mark.parametrize("check", HOLD_CHECKS)
def test_a_broken_device_is_caught(check, monkeypatch):
    monkeypatch.setattr("nfweave.southbound.contract.holds.PATIENCE", 0.3)
    monkeypatch.setattr(WaitingRoom, *BROKEN[check.__name__])
    with pytest.raises(BreachError):
        check(Bench())
