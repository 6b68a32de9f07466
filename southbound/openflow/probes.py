"""Probes: NSH packets with the O bit, which take a chain's own path and come back to us where it ends.

A switch also hands each probe straight back as it enters. Timing from that copy leaves out the wait in the control
channel, as far as the two switches are equally far from us.
"""

import secrets
import struct
import threading
import time
from dataclasses import dataclass, field
from itertools import count

from os_ken.ofproto import ofproto_v1_3 as of

from nfweave.models.deployment import Probes
from nfweave.southbound.openflow import messages
from nfweave.southbound.openflow.encoding import encode_actions
from nfweave.southbound.openflow.entries import CONTROLLER, Output
from nfweave.southbound.openflow.pipeline import NSH_TYPE, OUTER_DST, OUTER_SRC, PROBE, service_index

_ADDRESSES = OUTER_DST.to_bytes(6) + OUTER_SRC.to_bytes(6)
_TTL, _WORDS, _MD_TYPE, _ETHERNET_NEXT = 63, 2, 2, 3
_OUTER = _ADDRESSES + struct.pack("!HHBB", NSH_TYPE, PROBE << 12 | _TTL << 6 | _WORDS, _MD_TYPE, _ETHERNET_NEXT)
_EXPERIMENTAL = 0x88B5
_INNER = _ADDRESSES + _EXPERIMENTAL.to_bytes(2)
_SERIAL = struct.Struct("!Q30x")
_BACK_AND_ON = encode_actions([Output(CONTROLLER), Output(of.OFPP_TABLE)])


@dataclass
class Flight:
    """The probes that one switch has sent at one look."""

    serials: dict[str, list[int]] = field(default_factory=dict)
    """By chain."""
    times: dict[int, list[int]] = field(default_factory=dict)
    """By serial: when it was seen to enter, and to leave."""
    missing: int = 0
    last_news: float = field(default_factory=time.monotonic)


class Prober:
    """One for all the switches of a network. `patience` is the seconds without news after which the rest are lost."""

    def __init__(self, patience: float = 0.5) -> None:
        self.patience = patience
        self._mark = _INNER + secrets.token_bytes(8)
        self._serials = count()
        self._flights: dict[int, Flight] = {}
        self._news = threading.Condition()

    def launch(self, flight: Flight, chain: str, path: int) -> messages.Request:
        serial = next(self._serials)
        with self._news:
            self._flights[serial] = flight
            flight.serials.setdefault(chain, []).append(serial)
            flight.times[serial] = []
            flight.missing += 1
            flight.last_news = time.monotonic()
        header = _OUTER + (path << 8 | service_index(0)).to_bytes(4)
        return messages.packet_out(_BACK_AND_ON, header + self._mark + _SERIAL.pack(serial))

    def hear(self, frame: bytes, now: int) -> None:
        """Any thread may call it."""
        serial = frame.partition(self._mark)[2][:8]
        with self._news:
            if serial and (flight := self._flights.get(int.from_bytes(serial))):
                times = flight.times[int.from_bytes(serial)]
                times.append(now)
                flight.missing -= len(times) == 2
                flight.last_news = time.monotonic()
                if not flight.missing:
                    self._news.notify_all()

    def wait(self, flight: Flight, patience: float | None = None) -> None:
        patience = self.patience if patience is None else patience
        with self._news:
            while flight.missing and (left := flight.last_news + patience - time.monotonic()) > 0:
                self._news.wait(left)

    def end(self, flight: Flight) -> dict[str, Probes]:
        with self._news:
            for serial in flight.times:
                del self._flights[serial]
        found = {}
        for chain, serials in flight.serials.items():
            seen = (flight.times[serial] for serial in serials)
            # Two switches' copies can overtake each other, when the path is quicker than the control channel varies.
            found[chain] = Probes(len(serials), [abs(each[1] - each[0]) / 1000 for each in seen if len(each) > 1])
        return found
