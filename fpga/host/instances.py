"""A core that runs in a region, and the chains that it serves."""

import secrets
import time
from collections import Counter, deque
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial
from threading import RLock
from typing import Any

from nfweave.fpga.cores import core_class
from nfweave.fpga.cores.base import Shape, Signal
from nfweave.fpga.registers import Bus, Registers, block, identify
from nfweave.models.agents.messages import key_rows
from nfweave.models.drivers import DriverError, Event, RefusedError
from nfweave.models.errors import BadValueError
from nfweave.models.flow_cursors import NO_FLOWS, reading_since
from nfweave.models.flow_pages import Reading
from nfweave.models.flows import FlowKey, FlowRecord

_MOST_SIGNALS = 1 << 16


class Instance:
    """A core that has been started. Whoever calls `core` holds `lock`, so one region's work delays no other's."""

    def __init__(self, name: str, function: str, region: int, window: Bus, clock: Callable[[], int]) -> None:
        registers = Registers(function, window)
        if (identity := registers["identity"].read()) != block(function).identity:
            found = f"'{other.name}'" if (other := identify(identity)) else "no core of this version of nfweave"
            raise DriverError(f"region {region} should hold '{function}', and holds {found}")
        shape = Shape(*(registers[name].read() for name in Shape._fields))
        self.name, self.region, self.start = name, region, secrets.randbits(64)
        self.since = time.monotonic()
        self.core, self.lock = core_class(function)(window, shape, clock), RLock()
        self.slots: dict[str, int] = {}
        """By chain."""
        self.signals: deque[Signal] = deque(maxlen=_MOST_SIGNALS)
        """Events that wait for the lock."""
        self._chains: dict[int, str] = {}
        self._alerts: Counter[int] = Counter()

    def slot_for(self, chain: str, most: int) -> int:
        """The chain's slot, or one that is free. The shell counts for the first `most`."""
        if chain in self.slots:
            return self.slots[chain]
        most = min(most, self.core.shape.chains)
        if (free := next((slot for slot in range(most) if slot not in self._chains), None)) is None:
            raise RefusedError(f"the instance '{self.name}' serves {most} chains, and can take no more")
        return free

    def seat(self, chain: str, slot: int) -> None:
        self.slots[chain], self._chains[slot] = slot, chain

    def unseat(self, chain: str) -> None:
        slot = self.slots.pop(chain)
        del self._chains[slot], self._alerts[slot]
        self.core.release(slot)

    def migrate(self, chain: str, arriving: Sequence[FlowRecord], leaving: Collection[FlowKey]) -> None:
        try:
            with self.lock:
                self.core.migrate(self.slots[chain], arriving, leaving)
        except BadValueError as error:
            raise RefusedError(str(error)) from None

    def read_flows(self, chain: str, cursor: str | None) -> Reading:
        with self.lock:
            if (slot := self.slots.get(chain)) is None:
                return NO_FLOWS
            return reading_since(cursor, str(self.start), self.core.mark(), partial(self.core.changed, slot))

    def find_flows(self, chain: str, keys: Collection[FlowKey]) -> Sequence[FlowRecord]:
        with self.lock:
            slot = self.slots.get(chain)
            return () if slot is None else self.core.find(slot, [key for key in keys if key.src.version == 4])

    def answer(self) -> Iterator[Event]:
        """Hands the core its events, and gives the alerts among them."""
        while self.signals:
            signal = self.signals.popleft()
            for kind, key, text, direction, proven in self.core.handle(signal):
                if (chain := self._chains.get(signal.slot)) is not None:
                    self._alerts[signal.slot] += 1
                    where: dict[str, object] = {"instance": self.name, "block": self.core.block}
                    where |= {"direction": direction, "proven": proven} if direction else {}
                    row = key and list(key_rows([key])[0])
                    yield Event("alert", chain, where | {"kind": kind, "key": row, "text": text})

    def alerted(self, chain: str) -> int:
        return self._alerts[self.slots[chain]] + self.core.missed_alerts(self.slots[chain])

    def reports(self, chain: str) -> dict[str, Any]:
        report = self.core.report(self.slots[chain])
        return {} if report is None else {self.core.block: report}
