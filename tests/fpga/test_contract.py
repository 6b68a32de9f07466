"""The virtual board behind the real agent, reached over TLS."""

from contextlib import ExitStack

import pytest

from nfweave.southbound.contract import DEVICE_CHECKS, HOLD_CHECKS
from tests.fpga.boards import Board
from tests.nodes.agents import keys_fixture, reach, serve  # noqa: F401
from tests.nodes.servers import frame
from tests.waiting import until


class FpgaBench:
    def __init__(self, keys):
        self.keys, self.powered = keys, ExitStack()
        self.power_on()
        self.agent = serve(self.board.device, keys)
        self.part = reach(self.agent.address, keys)

    def power_on(self):
        self.board = self.powered.enter_context(Board(capacity={"cores": 0}))

    def reboot(self):
        self.connect(False)
        self.powered.close()
        self.power_on()
        self.connect(True)

    def connect(self, connected):
        if connected:
            self.agent = serve(self.board.device, self.keys, address=self.agent.address)
            self.part.connect()
        else:
            self.agent.close()

    def cause_event(self):
        """Someone else loads the FPGA."""
        boot = self.part.heartbeat(7).boot
        self.board.card.load_all([])
        until(lambda: self.part.heartbeat(7).boot != boot)

    def passes(self, chain, path, packet):
        return bool(self.board.send(path, frame(packet)))

    def offer(self, chain, path, packet, numbers):
        self.board.offer(path, *(frame(packet, text=f"{number:8}") for number in numbers))

    def emerged(self):
        return [int(each[-8:]) for each in self.board.emerged()]

    def close(self):
        for each in (self.part, self.agent, self.powered):
            each.close()


@pytest.mark.parametrize("check", [*DEVICE_CHECKS, *HOLD_CHECKS])
def test_an_fpga_keeps_the_contract(check, keys):
    with ExitStack() as stack:
        stack.callback((bench := FpgaBench(keys)).close)
        check(bench)
