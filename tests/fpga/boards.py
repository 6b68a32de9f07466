"""A live virtual board with its device, and a socket at its port."""

import socket

from nfweave.fpga.board.live import LiveBoard
from nfweave.fpga.host.device import FpgaDevice, FpgaOptions
from nfweave.lab.replay import nsh
from tests.waiting import until


class Board:
    """Reconfiguration takes `seconds`. The other options are the device's."""

    def __init__(self, seconds=0.0, **options):
        self.wire, port = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        self.wire.settimeout(120)
        given = FpgaOptions(**options)
        self.card = LiveBoard(port, holds=given.holds, partial=seconds, full=seconds)
        self.device = FpgaDevice(self.card, given)
        self._offered = self._taken = 0

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.device.close()
        self.card.close()
        self.wire.close()

    def send(self, path, *frames):
        """The frames that came back, once each has left or been counted as dropped."""
        left, dropped = self._fates()
        for each in frames:
            self.wire.send(nsh.wrap(each, path))
        until(lambda: sum(self._fates()) == left + dropped + len(frames))
        return [self.receive() for _ in range(self._fates()[0] - left)]

    def offer(self, path, *frames):
        """For a board that is sent no frame in any other way. It returns once the shell has them."""
        for each in frames:
            self.wire.send(nsh.wrap(each, path))
        self._offered += len(frames)
        until(lambda: self.device._logic.shell.totals().received == self._offered)

    def emerged(self):
        logic = self.device._logic
        assert logic.shell.settle(logic.serve)
        taken, self._taken = self._taken, logic.shell.totals().sent
        return [self.receive() for _ in range(self._taken - taken)]

    def receive(self):
        return nsh.unwrap(self.wire.recv(1 << 16))[1]

    def _fates(self):
        found = self.device.inspect()
        places = [found["shell"], *(role for roles in found["chains"].values() for role in roles.values())]
        return found["shell"]["sent"], sum(count for each in places for count in each["drops"].values())
