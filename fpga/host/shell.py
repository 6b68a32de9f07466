"""The shell's own registers: its path table, its regions, its counters and its events.

Any thread may call. No lock is held while a call waits.
"""

import threading
import time
from collections.abc import Callable, Collection, Mapping
from itertools import count
from typing import NamedTuple

from nfweave.fpga.host.cuckoo import FullError, Place, arranged
from nfweave.fpga.registers import Bus, Registers, block, drop_reasons
from nfweave.models.drivers import RefusedError, UnreachableError
from nfweave.models.holdings import PATH_IDS, POSITIONS

_MAP = block("shell")
MAX_HOPS = _MAP.constants["max_hops"]
NO_ANSWER = _MAP.constants["no_answer"]
WINDOW_WORDS = _MAP.constants["window_words"]
PORT_REASONS = frozenset({"bad_nsh", "unknown_path", "too_long"})
"""Drops that belong to no chain."""

Step = tuple[int, int]
"""A path id and a position."""
Meanwhile = Callable[[], object]


class Route(NamedTuple):
    reverse: bool
    hops: tuple[tuple[int, int], ...]
    """Each region with the chain's slot there, in the order in which a packet meets them."""
    held: bool = False
    """Its packets wait, from `hold` until `let_go`."""


class Counted(NamedTuple):
    packets: int
    """Those that the core was given, with those that it then dropped."""
    bytes: int
    drops: dict[str, int]
    """The core's, and also `queue_full` and `region_down`."""


class Totals(NamedTuple):
    received: int
    sent: int
    misframed: int
    drops: dict[str, int]
    """Those that belong to no chain."""


class Window(NamedTuple):
    """One region's registers."""

    shell: "Shell"
    region: int

    def read(self, address: int, /) -> int:
        value = self.shell.bus.read((self.region + 1) * WINDOW_WORDS + address)
        if value == NO_ANSWER and not self.shell.answers(self.region):
            raise UnreachableError(f"region {self.region} of the FPGA does not answer")
        return value

    def write(self, address: int, value: int, /) -> None:
        self.shell.bus.write((self.region + 1) * WINDOW_WORDS + address, value)


class Shell:
    patience = 60.0
    """Seconds to wait for what the hardware does by itself in microseconds. A simulator may need them."""

    def __init__(self, bus: Bus) -> None:
        """Whatever an earlier host left, there are then no paths, and every region is isolated."""
        self.bus = bus
        self.registers = Registers("shell", bus)
        if (identity := self.registers["identity"].read()) != _MAP.identity:
            raise RefusedError(f"the FPGA does not hold this version's shell: its first word is {identity:#010x}")
        self.width, self.regions, self.chains, self.capacity = (
            self.registers[name].read() for name in ("width", "regions", "chains", "paths")
        )
        self.routes: dict[Step, Route] = {}
        self._lock = threading.RLock()
        self._settling = threading.Lock()
        self._places: dict[Place, int] = {}
        self._entries: dict[Place, dict[str, int]] = {}
        self._backlog: list[tuple[int, int]] = []
        self._control = self.registers["control"].fields()
        self._start()

    def _start(self) -> None:
        self._set(running=0, open=0, lossless=0)
        self.registers["forget_paths"].write(1)
        self._wait(lambda: self._state("ready"), "clear its tables")
        for region in range(self.regions):
            self.isolate(region)
        self.let_go()

    def now(self) -> int:
        """Microseconds."""
        with self._lock:
            return self.registers["now"].read()

    @property
    def scratch(self) -> int:
        """The host's own word. A reset of the board clears it."""
        with self._lock:
            return self.registers["scratch"].read()

    @scratch.setter
    def scratch(self, value: int) -> None:
        with self._lock:
            self.registers["scratch"].write(value)

    def window(self, region: int) -> Window:
        self._bit(region)
        return Window(self, region)

    def answers(self, region: int) -> bool:
        return not (self._state("isolated") | self._state("silent")) & self._bit(region)

    def set_lossless(self, lossless: bool) -> None:
        """Whether a slow region holds the input back for all, rather than drop its own packets as `queue_full`."""
        self._set(lossless=lossless)

    def set_paths(self, add: Mapping[Step, Route], remove: Collection[Step] = ()) -> None:
        """All at one instant. Packets that are inside keep their routes: see `settle`."""
        with self._lock:
            routes = {step: route for step, route in self.routes.items() if step not in remove} | dict(add)
            places, entries = self._laid_out(routes)
            changed = [place for place in entries | self._entries if entries.get(place) != self._entries.get(place)]

            def write_idle_copy() -> None:
                for place in changed:
                    self.registers["path"].write(
                        **entries.get(place, {}), **place._asdict(), bank=1 - self._control["bank"]
                    )

            write_idle_copy()
            self._set(bank=1 - self._control["bank"])
            write_idle_copy()
            self.routes, self._places, self._entries = routes, places, entries

    def hold(self) -> None:
        """Keep the packets of `held` routes in the waiting room. Its counts start again."""
        self._set(holding=1)

    def let_go(self, meanwhile: Meanwhile | None = None, seconds: float | None = None) -> bool:
        """They take the routes that their paths have now. False if some still wait, after `seconds`."""
        self._set(holding=0)
        return _until(lambda: not self._state("diverting"), meanwhile, seconds or self.patience)

    def waited(self) -> tuple[int, int]:
        """The packets that the latest hold has queued, and those that it had no room for."""
        with self._lock:
            counts = self.registers["room"].fields()
        return counts["queued"], counts["lost"]

    def settle(self, meanwhile: Meanwhile | None = None, seconds: float | None = None) -> bool:
        """Wait until every packet that is inside now has left. False if some have not, after `seconds`."""
        with self._settling:
            if not _until(lambda: self._state("settled"), meanwhile, seconds or self.patience):
                return False
            self._set(epoch=1 - self._control["epoch"])
            return _until(lambda: self._state("settled"), meanwhile, seconds or self.patience)

    def drain(self, region: int, meanwhile: Meanwhile | None = None, seconds: float | None = None) -> bool:
        """Admit no more to a region, and wait until it is empty. False if it is not, after `seconds`."""
        with self._lock:
            self._set(open=self._control["open"] & ~self._bit(region))
        return _until(lambda: self._state("empty") & self._bit(region), meanwhile, seconds or self.patience)

    def isolate(self, region: int) -> None:
        """Cut a region off, and hold it in reset. Packets that it still has are dropped, and its events too."""
        bit = self._bit(region)
        with self._lock:
            self._set(open=self._control["open"] & ~bit, running=self._control["running"] & ~bit)
        self._wait(lambda: self._state("empty") & bit, f"empty region {region}")
        with self._lock:
            self._backlog = [event for event in self.events(4 * _MAP.constants["event_depth"]) if event[0] != region]

    def release(self, region: int) -> None:
        """Start an isolated region's core, and admit packets once it has cleared its tables."""
        bit = self._bit(region)
        with self._lock:
            self._set(running=self._control["running"] | bit)
        self._wait(lambda: self._state("awake") & bit, f"start the core in region {region}")
        with self._lock:
            self._set(open=self._control["open"] | bit)

    def counters(self, region: int, slot: int) -> Counted:
        with self._lock:
            reasons = self._select(region, slot) - PORT_REASONS
            return Counted(**self.registers["seen"].fields(), drops=self._drops(reasons))

    def clear(self, region: int, slot: int) -> None:
        with self._lock:
            for reason in self._select(region, slot) - PORT_REASONS:
                self.registers["drops", drop_reasons().index(reason)].write()
            self.registers["seen"].write()

    def totals(self) -> Totals:
        with self._lock:
            received, sent, misframed = (self.registers[name].read() for name in ("received", "sent", "misframed"))
            return Totals(received, sent, misframed, self._drops(self._select(0, 0) & PORT_REASONS))

    def events(self, most: int = 1024) -> list[tuple[int, int]]:
        """Each with its region, oldest first."""
        with self._lock:
            events, self._backlog = self._backlog, []
            for _ in range(most):
                if not self._state("events"):
                    break
                event = self.registers["event"].fields()
                events.append((event["region"], event["data"]))
            return events

    def _laid_out(self, routes: Mapping[Step, Route]) -> tuple[dict[Place, int], dict[Place, dict[str, int]]]:
        by_key = {entry["key"]: entry for entry in (self._entry(step, route) for step, route in routes.items())}
        try:
            places = arranged(self._places, by_key, self.capacity)
        except FullError:
            raise RefusedError(f"the FPGA's table of {self.capacity:,} paths has no room for {len(routes):,}") from None
        return places, {place: by_key[key] for place, key in places.items()}

    def _entry(self, step: Step, route: Route) -> dict[str, int]:
        path, position = step
        if path not in PATH_IDS or not 0 <= position < POSITIONS - 1:
            raise RefusedError(f"NSH cannot carry a visit to path {path} at position {position}")
        if len(route.hops) > MAX_HOPS:
            raise RefusedError(
                f"path {path} would meet {len(route.hops)} cores in one visit, and the limit is {MAX_HOPS}"
            )
        hop, packed = _MAP.layouts["hop"], 0
        for region, slot in reversed(route.hops):
            self._check_slot(region, slot)
            packed = packed << hop.bits | hop.pack(slot=slot, region=region, valid=1)
        key = path << 8 | POSITIONS - 1 - position
        return {"key": key, "route": packed, "reverse": route.reverse, "held": route.held, "valid": 1}

    def _select(self, region: int, slot: int) -> set[str]:
        """Gives the reasons that may have a count."""
        self._check_slot(region, slot)
        self.registers["selected"].write(region=region, slot=slot)
        mask = self.registers["reasons"].read()
        return {reason for number, reason in enumerate(drop_reasons()) if mask >> number & 1}

    def _drops(self, reasons: Collection[str]) -> dict[str, int]:
        counts = {reason: self.registers["drops", drop_reasons().index(reason)].read() for reason in sorted(reasons)}
        return {reason: number for reason, number in counts.items() if number}

    def _check_slot(self, region: int, slot: int) -> None:
        self._bit(region)
        if not 0 <= slot < self.chains:
            raise RefusedError(f"the FPGA has {self.chains} slots in a region, and so no slot {slot}")

    def _bit(self, region: int) -> int:
        if not 0 <= region < self.regions:
            raise RefusedError(f"the FPGA has {self.regions} regions, and so no region {region}")
        return 1 << region

    def _set(self, **fields: int) -> None:
        with self._lock:
            self._control |= fields
            self.registers["control"].write(**self._control)

    def _state(self, field: str) -> int:
        with self._lock:
            return self.registers["state"].fields()[field]

    def _wait(self, condition: Callable[[], int], job: str) -> None:
        if not _until(condition, None, self.patience):
            raise UnreachableError(f"the FPGA did not {job} in {self.patience:g} s")


def _until(condition: Callable[[], int], meanwhile: Meanwhile | None, seconds: float) -> bool:
    """It spins at first: most waits are shorter than a sleep, and a model's clock may run only while it is read."""
    deadline = time.monotonic() + seconds
    for polls in count():
        if condition():
            return True
        if time.monotonic() > deadline:
            break
        if meanwhile:
            meanwhile()
        if polls > 10_000:
            time.sleep(0.001)
    return False
