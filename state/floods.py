"""Merges what a chain's SYN-flood detectors count, to find a flood that is too thin for any one of them.

After Zhang et al., "Scalable Network Function Virtualization for Heterogeneous Middleboxes", V. The counts are a
detector's totals for the chain, which every kind of device keeps.
"""

import time
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from nfweave.models.blocks import Block
from nfweave.models.defence import FLOOD_DETECTOR, MERGED_FLOOD
from nfweave.models.drivers import Event
from nfweave.models.holdings import Role
from nfweave.models.settings import check_settings
from nfweave.models.settings.counting import SynFloodConfig
from nfweave.models.units import SECOND
from nfweave.state.proxy import StateProxy
from nfweave.state.triggers import Totals, Trigger

ROUND_TRIP = 0.25
"""A SYN has this many seconds to be answered before it counts."""
EXCUSED = 1.25
"""SYNs for each finished handshake. A crowd leaves some unfinished, and so does the end of a detector's window."""
_LOOK_SECONDS = 0.08
_REST = 10
"""Times as long as a look took."""
_QUIET_SECONDS = 1.0


class Reading(NamedTuple):
    """One detector's totals for one chain."""

    chain: str
    instance: str
    role: Role
    blocks: Sequence[Block]
    syns: int
    completed: int


def unanswered(totals: Totals) -> float:
    """SYNs are counted at once and again after a round trip. As a crowd comes or goes, only one count runs ahead."""
    syns, aged, completed = totals
    return min(syns, aged) - EXCUSED * completed


class _Detector:
    def __init__(self, proxy: StateProxy | None, emit: Callable[[Event], None], first: Reading) -> None:
        self._proxy, self._emit = proxy, emit
        self._last = first._replace(syns=0, completed=0)
        self._young: deque[tuple[float, int]] = deque()
        self._terms, self._trigger = self._terms_of(first), self._new_trigger(first)

    def take(self, reading: Reading, now: float) -> None:
        last, self._last = self._last, reading
        if reading.role.settings != last.role.settings and (terms := self._terms_of(reading)) != self._terms:
            self._terms, self._trigger = terms, self._new_trigger(reading)
        # A total that has fallen is of a detector that started again.
        syns, completed, aged = max(reading.syns - last.syns, 0), max(reading.completed - last.completed, 0), 0
        if syns:
            self._young.append((now, syns))
        while self._young and self._young[0][0] <= now - ROUND_TRIP:
            aged += self._young.popleft()[1]
        if syns or aged or completed:
            self._trigger.add(b"", syns, aged, completed)

    @staticmethod
    def _terms_of(reading: Reading) -> tuple[float, float]:
        """The seconds over which counts are merged, and the unanswered SYNs that make a flood."""
        models = check_settings(reading.blocks, reading.role.settings)
        settings = next((each for each in models if isinstance(each, SynFloodConfig)), SynFloodConfig())
        window = max(settings.window, SECOND)
        return window / SECOND, settings.half_open * window / settings.window

    def _new_trigger(self, reading: Reading) -> Trigger:
        seconds, flood = self._terms_of(reading)

        def alert(_: bytes, totals: Totals) -> None:
            text = f"the chain's detectors saw {totals[0]} SYNs in {seconds:g} s, and {totals[2]} handshakes finish"
            where = {"instance": reading.instance, "block": FLOOD_DETECTOR}
            self._emit(Event("alert", reading.chain, where | {"kind": MERGED_FLOOD, "key": None, "text": text}))

        return Trigger(
            self._proxy,
            reading.chain,
            f"syns:{seconds:g}:{reading.role.function}",
            window=seconds,
            check=lambda _, totals: unanswered(totals) >= flood,
            action=alert,
            quiet=_QUIET_SECONDS,
            width=3,
        )


class FloodFeed:
    """One device's part. With no store, each detector is judged on its own counts."""

    def __init__(
        self, proxy: StateProxy | None, emit: Callable[[Event], None], clock: Callable[[], float] = time.monotonic
    ) -> None:
        self._proxy, self._emit, self._clock = proxy, emit, clock
        self._detectors: dict[tuple[str, str], _Detector] = {}
        self._due = 0.0

    def look(self, readings: Iterable[Reading]) -> None:
        """Call it ten times a second or more. It leaves `readings` unread until a look is due."""
        if (began := self._clock()) < self._due:
            return
        spent, present = time.thread_time(), {}
        for each in readings:
            name = each.chain, each.instance
            present[name] = self._detectors.get(name) or _Detector(self._proxy, self._emit, each)
            present[name].take(each, began)
        self._detectors = present
        self._due = began + max(_LOOK_SECONDS, _REST * (time.thread_time() - spent))
