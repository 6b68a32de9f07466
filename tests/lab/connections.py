"""Idle TCP connections through a chain, which only its devices' flow records keep alive."""

import socket
import time
from contextlib import ExitStack, suppress

from nfweave.lab.traffic import bound, until
from tests.lab.campus import far_address

OUTBOUND = {"rules": [{"action": "allow", "proto": proto} for proto in ("tcp", "udp")]}
"""A firewall's settings. Only the near end opens flows."""


class Connections(ExitStack):
    def __init__(self, lab, booked):
        super().__init__()
        self.pairs = []
        self._lab, self._site = lab, booked["from"]
        self._listener = self.enter_context(bound(lab, booked["to"], socket.SOCK_STREAM, far_address(booked), 0))
        self._listener.listen()
        self._round = 0
        self.callback(self.hang_up)

    def open(self, count, seconds=60):
        self._listener.settimeout(seconds)
        for _ in range(count):
            with ExitStack() as on_failure:
                near = on_failure.enter_context(self._lab.socket(self._site))
                near.settimeout(seconds)
                near.connect(self._listener.getsockname())
                near.send(name := near.getsockname()[1].to_bytes(2))
                while True:  # past any that was given up
                    far = self._listener.accept()[0]
                    far.settimeout(seconds)
                    if far.recv(2) == name:
                        break
                    far.close()
                on_failure.pop_all()
            self.pairs.append((near, far))
        return self

    def hang_up(self, count=None):
        """The oldest."""
        for pair in self.pairs[:count]:
            for each in pair:
                each.close()
        del self.pairs[:count]

    def alive(self, seconds=60):
        """How many carry a word and its answer. The far end speaks first, so no function can pick a flow up."""
        self._round += 1
        word, deadline, pairs = self._round.to_bytes(4), time.monotonic() + seconds, self.pairs
        for _ in range(2):
            for _, speaker in pairs:
                with suppress(OSError):
                    speaker.send(word)
            pairs = [(speaker, hearer) for hearer, speaker in pairs if _hears(hearer, word, deadline)]
        return len(pairs)


def await_copies(api):
    """Until the service reports that backups have what has changed so far."""
    began, seen = time.monotonic(), None

    def reported():
        nonlocal seen
        before, seen = seen, (time.monotonic(), api.get("protection").json()["replicated"])
        return before and before[1] != seen[1] and seen[1]["lag_seconds"] < before[0] - began

    assert until(reported)


def _hears(end, word, deadline):
    with suppress(OSError):
        while True:
            end.settimeout(max(deadline - time.monotonic(), 0.001))
            if (heard := end.recv(len(word))) in (word, b""):
                return heard == word
    return False
