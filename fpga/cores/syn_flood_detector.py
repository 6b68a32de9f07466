"""The host's side of nf_syn_flood_detector."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from ipaddress import IPv4Address
from itertools import cycle
from typing import Any

from nfweave.fpga.cores.base import Alert, Commit, Core, Lease, Shape, Signal
from nfweave.fpga.cores.table import microseconds
from nfweave.fpga.registers import Bus
from nfweave.models.connections import TCP
from nfweave.models.flows import FlowKey


@dataclass
class _Chain:
    limits: dict[str, int]
    tenancies: list[int] = field(default_factory=list)
    """Its present one, after any that events may still bear."""
    stamp: int = 0
    flooded: set[IPv4Address] = field(default_factory=set)
    """In the window with that stamp."""


class SynFloodDetector(Core):
    function, block = "syn_flood_detector", "detect_syn_flood"

    def __init__(self, window: Bus, shape: Shape, clock: Callable[[], int]) -> None:
        super().__init__(window, shape, clock)
        self._chains: dict[int, _Chain] = {}
        self._tenancies = cycle(range(1, 1 << 16))
        self._parts = 0

    def prepare(self, slot: int, lease: Lease) -> Commit:
        settings = self.settings(lease)
        limits = {"half_open": settings["half_open"], "ceiling": settings["half_open"] + settings["budget"]}
        limits["retry_ceiling"] = limits["ceiling"] + settings["retries"]
        limits["window"] = microseconds(settings["window"])

        def commit() -> None:
            if slot not in self._chains:
                self.registers["totals", slot].write()
                self._chains[slot] = _Chain(limits, [next(self._tenancies)])
            self._chains[slot].limits = limits
            self._write(slot)
            self._divide()

        return commit

    def forget(self, slot: int) -> None:
        del self._chains[slot]
        self._divide()

    def handle(self, signal: Signal) -> Iterable[Alert]:
        _, flood = self.registers.block.event(signal.data)
        chain, victim = self._chains.get(signal.slot), IPv4Address(flood["address"])
        if not chain or flood["tenancy"] not in chain.tenancies:
            return ()
        if flood["stamp"] != chain.stamp:
            chain.stamp, chain.flooded = flood["stamp"], set()
        if not flood["shared"]:
            chain.flooded.add(victim)
        key = FlowKey(IPv4Address(0), victim, TCP, 0, 0)
        return [Alert("syn_flood", key, f"{victim} has {flood['open']} unfinished handshakes")]

    def missed_alerts(self, slot: int) -> int:
        return self.registers["totals", slot].fields()["missed"]

    def handshakes(self, slot: int) -> tuple[int, int]:
        """The SYNs that it has seen, and how many led to a connection."""
        totals = self.registers["totals", slot].fields()
        return totals["syns"], totals["completed"]

    def report(self, slot: int) -> dict[str, Any]:
        chain, totals = self._chains[slot], self.registers["totals", slot].fields()
        flooded = chain.flooded if chain.stamp == self.registers["stamps", slot].read() else ()
        del totals["missed"]
        return totals | {"flooded": [str(each) for each in sorted(flooded)]}

    def _divide(self) -> None:
        """Give each slot up to the highest an equal part of the tables. If entries move, every chain starts afresh."""
        if (parts := max(self._chains, default=0).bit_length()) != self._parts:
            self._parts = parts
            self.registers["parts"].write(parts)
            for slot, chain in self._chains.items():
                chain.tenancies = [*chain.tenancies[-1:], next(self._tenancies)]
                self._write(slot)

    def _write(self, slot: int) -> None:
        chain = self._chains[slot]
        self.registers["limits"].write(slot=slot, tenancy=chain.tenancies[-1], **chain.limits)
