"""The FPGA's RTL as a target for replays and the conformance suite."""

import sys
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Protocol

from nfweave.fpga.board.virtual import LONGEST_FRAME, MOST_FLOWS, Design, VirtualBoard
from nfweave.fpga.cores import CORES, core_for
from nfweave.fpga.host import card
from nfweave.fpga.host.logic import Logic
from nfweave.fpga.host.shell import MAX_HOPS
from nfweave.lab.replay import nsh
from nfweave.lab.replay.clock import TICKS, Clock
from nfweave.lab.replay.pacing import Pacer
from nfweave.lab.replay.playing import play
from nfweave.lab.replay.targets import Packet, Played, Tally, Trial, UnavailableError, refuse_plugins
from nfweave.models.abilities import ABLE
from nfweave.models.drivers import DriverError, Event
from nfweave.models.errors import Fault, InputError
from nfweave.models.flows import FlowRecord
from nfweave.models.names import unique_names
from nfweave.models.progress import Progress, silent
from nfweave.models.rules import Match

_CHAIN, _PATHS = "trial", (1, 2)
_SWEEP_EVERY, _SWEEPS_SAVED, _EARNED = 30 * TICKS, 16, 64
_MOST_ALERTS = 4096
_SETTLING = 64
"""Cycles for the counters and the events that follow a packet."""


class Card(card.Card, Protocol):
    """One whose packets and time come from its caller. Times are in microseconds."""

    def set_time(self, microseconds: int, /) -> None: ...

    def offer(self, packets: Iterable[tuple[bytes, int]], /) -> None:
        """Queue frames at the port. The clock moves to each one's time as it arrives."""

    def run(self) -> bool:
        """Until an event waits, which it says, or else until every packet has left."""

    def idle(self, cycles: int, /) -> None: ...

    def collect(self) -> list[bytes]:
        """The frames that have left since the last call."""


class FpgaRig:
    """A trial as the only chain on a card. `holds` is what its regions are loaded with."""

    def __init__(self, card: Card, trial: Trial, holds: Sequence[str | None] = ()) -> None:
        self._card, self._trial, self._clock = card, trial, Clock()
        self._names = list(unique_names(trial.functions, ()))
        self._events: list[Event] = []
        self._kept = self._swept = self._earned = self._too_long = 0
        cores = dict(zip(self._names, cores_of(trial), strict=True))
        self._pacer = Pacer([core for core in cores.values() if core])
        card.set_time(self._clock.now)
        self.logic = Logic(card, self._note, holds)
        self._lost_before = Counter(self.logic.shell.totals().drops)
        for name, core in cores.items():
            if core:
                self.logic.start(name, core, self.logic.region_for(core))

    def configure(self, configs: Mapping[str, object]) -> None:
        self.logic.stage(_CHAIN, self._trial.chain_config(self._names, _PATHS, configs))()

    def send(self, packets: Sequence[Packet]) -> list[bytes | None]:
        timed = (each._replace(time=self._clock.at(each.time)) for each in packets)
        number = 0
        for burst in self._pacer.bursts(timed):
            self._keep_up(burst[0].time)
            wrapped = [(nsh.wrap(frame, _PATHS[back], n), at) for n, (frame, back, at) in enumerate(burst, number)]
            fitting = [each for each in wrapped if len(each[0]) <= LONGEST_FRAME]
            number, self._too_long = number + len(burst), self._too_long + len(burst) - len(fitting)
            self._earned += _EARNED * len(burst)
            self._card.offer(fitting)
            while self._card.run():
                self.logic.serve()
        self._card.idle(_SETTLING)
        self.logic.serve()
        left: list[bytes | None] = [None] * len(packets)
        for number, frame in map(nsh.unwrap, self._card.collect()):
            left[number] = frame
        return left

    def play(self, capture: Path, output: Path, forward: Sequence[Match] | None, progress: Progress = silent) -> Played:
        return play(self.send, capture, output, forward, progress)

    def tally(self) -> Tally:
        lost = Counter(self.logic.shell.totals().drops) + Counter(too_long=self._too_long) - self._lost_before
        tally = Tally(Counter(), lost, Counter())
        for name, each in self.logic.instances.items():
            tally.drops.update({(name, reason): n for reason, n in self.logic.counted(each, _CHAIN).drops.items() if n})
            tally.alerted.update({name: raised} if (raised := each.alerted(_CHAIN)) else {})
        return tally

    def alerts(self) -> list[dict[str, Any]]:
        details, self._events = [dict(each.detail) for each in self._events], []
        return [{"function": each.pop("instance")} | each for each in details]

    def reports(self) -> dict[str, Any]:
        return {name: told for name, each in self.logic.instances.items() if (told := each.reports(_CHAIN))}

    def records(self, function: str) -> list[FlowRecord]:
        own = self.logic.instances.get(function)
        return list(own.core.records(own.slots[_CHAIN])) if own else []

    def migrate(self, function: str, now: int, arriving: Sequence[FlowRecord]) -> None:
        self._keep_up(self._clock.at(now))
        if own := self.logic.instances.get(function):
            own.migrate(_CHAIN, arriving, ())

    def _note(self, event: Event) -> None:
        if len(self._events) < _MOST_ALERTS:
            self._events.append(event)

    def _keep_up(self, now: int) -> None:
        self._card.set_time(now)
        if now - self._kept >= TICKS:
            self._kept = now
            self._sweep(now)
            self.logic.upkeep()

    def _sweep(self, now: int) -> None:
        """Cycles in which the cores free expired flows. Packets earn them, so a sparse capture stays quick."""
        depths = [each.core.shape.depth for each in self.logic.instances.values() if each.core.has_flows]
        cycles = 2 * max(depths, default=0)
        if self._earned >= cycles and now - self._swept >= _SWEEP_EVERY:
            self._earned, self._swept = min(self._earned - cycles, _SWEEPS_SAVED * cycles), now
            self._card.idle(cycles)


class FpgaTarget:
    """On a card that is given. `fixed` names the core in each region, if those cannot be loaded."""

    abilities: Collection[str] = ABLE["fpga"]

    def __init__(self, card: Card, fixed: Sequence[str] = ()) -> None:
        self.functions: Collection[str] = tuple(fixed or CORES)
        self._card, self._fixed = card, fixed

    @contextmanager
    def rig(self, trial: Trial) -> Iterator[FpgaRig]:
        try:
            rig = FpgaRig(self._card, trial, self._fixed)
            rig.configure(trial.configs)
            yield rig
        except DriverError as error:
            raise InputError(Fault(str(error) if "FPGA" in str(error) else f"on an FPGA, {error}")) from None


class VirtualTarget:
    """Each trial has a new virtual board, which is larger than `design` if the chain needs that."""

    abilities: Collection[str] = ABLE["fpga"]
    functions: Collection[str] = tuple(CORES)

    def __init__(self, design: Design | None = None, stalls: float = 0) -> None:
        self._design, self._stalls = design or Design(), stalls

    @contextmanager
    def rig(self, trial: Trial) -> Iterator[FpgaRig]:
        cores = [core for core in cores_of(trial) if core]
        design = self._large_enough(len(cores), trial.reserved)
        try:
            design.compile(lambda text: print(f"{text}...", file=sys.stderr), cores)
        except InputError as error:
            raise UnavailableError(*error.faults) from None
        with VirtualBoard(design) as board, FpgaTarget(board).rig(trial) as rig:
            board.models.stall(self._stalls, self._stalls)
            yield rig

    def _large_enough(self, cores: int, flows: int) -> Design:
        if cores > MAX_HOPS:
            raise InputError(Fault(f"the chain has {cores} functions, and a visit to an FPGA has up to {MAX_HOPS}"))
        if flows > MOST_FLOWS:
            cause = f"the chain has {flows:,} flows, and the virtual board holds up to {MOST_FLOWS:,}"
            raise InputError(Fault(cause, "lower its `flows`, or use --on server"))
        return Design(self._design.holding(flows).shape, max(self._design.regions, cores))


def cores_of(trial: Trial) -> list[str | None]:
    """For each function. One that does nothing has none."""
    for name in trial.functions:
        if not (core_for(trial.behaviours[name]) or trial.behaviours[name].does_nothing):
            raise InputError(Fault(f"'{name}' has no FPGA core", f"use --on server, or only {', '.join(CORES)}"))
    return [core_for(trial.behaviours[name]) for name in trial.functions]


@contextmanager
def open_fpga(plugins: Sequence[Path]) -> Iterator[VirtualTarget]:
    refuse_plugins(plugins)
    yield VirtualTarget()
