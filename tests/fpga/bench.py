"""One core by itself, Verilated, with its Python class as the host.

    with Bench("firewall", width=64, depth=64, stalls=0.3) as bench:
        bench.configure(0, {"rules": [...]})
        outs = bench.send([In(frame), In(reply, time=5, reverse=True)])

Every `send` also checks the region boundary's rules: each packet comes out once, at its size, with its tuser.
"""

from array import array
from collections import defaultdict, deque
from typing import NamedTuple

from nfweave.fpga.board.harness import Harness, Outcome, Sent, core_parameters, library, new_model
from nfweave.fpga.cores import core_class
from nfweave.fpga.cores.base import Lease, Shape, Signal
from nfweave.fpga.registers import block, drop_reasons
from nfweave.models.flows import HASHES
from nfweave.models.holdings import Role

USER = block("boundary").layouts["user"]
_TAGS = 1 << next(field.bits for field in USER.fields if field.name == "shell")
_CORES_OWN = sum((1 << f.bits) - 1 << f.low for f in USER.fields if f.name in ("label", "drop"))
_SECOND = 10**6
_SETTLING = 64
"""Cycles for an event that follows its packet."""


class In(NamedTuple):
    frame: bytes
    time: int = 0
    """In microseconds. The core's `now` is the latest so far."""
    slot: int = 0
    reverse: bool = False
    gap: int = 0
    """Idle cycles before it."""
    label: int = 0


class Out(NamedTuple):
    frame: bytes
    drop: str | None
    label: int
    entered: int
    left: int
    """The cycles in which its first beat went in and came out."""
    order: int
    """Among those that came out."""

    @property
    def latency(self):
        return self.left - self.entered


class Bench(Harness):
    """It is also the core's register bus, and packets that were `start`ed flow during each access.

    `signals` has every event and `alerts` each (slot, Alert). While `answering` is false, events are only noted.
    `host` replaces the core's class, and False leaves it out. `parameters` go to the Verilog.
    """

    def __init__(self, function, *, width=512, depth=4096, chains=64, stalls=0.0, seed=0, host=None, **parameters):
        self.shape = Shape(width, depth, chains)
        super().__init__(library().nf_new_bench(new_model(function, **core_parameters(self.shape) | parameters), width))
        self.signals, self.alerts, self.answering, self.patience = [], [], True, 200_000
        self._started, self._tag, self._kept = [], 0, 0
        while not self._call("nf_bench_ready"):
            assert self.cycle < 1 << 20, "s_axis_tready never rose after reset"
            self.run(16, idling=True)
        self.stall(stalls, stalls, seed)
        self.core = None if host is False else (host or core_class(function))(self, self.shape, lambda: self.now)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    @property
    def cycle(self):
        return self.state.cycle

    @property
    def now(self):
        return self.state.now

    @now.setter
    def now(self, microseconds):
        self.state.now = microseconds
        if self.core and abs(microseconds - self._kept) >= _SECOND:
            self._kept = microseconds
            self.core.upkeep()

    def configure(self, slot, settings=None, *, bps=0, flows=0, hashes=(0, HASHES), tentative=False):
        self.core.stage(slot, Lease(Role(self.core.function, settings, bps, flows), hashes, tentative))()

    def send(self, packets):
        """An Out for each In, in the order given."""
        self.start(packets)
        return self.finish()

    def start(self, packets):
        """Queue them, so that what is done before `finish` happens under traffic."""
        sent = []
        for frame, time, slot, reverse, gap, label in packets:
            self._tag = (self._tag + 1) % _TAGS
            user = USER.pack(time=time, length=len(frame), slot=slot, reverse=reverse, label=label, shell=self._tag)
            sent.append(Sent(frame, time, user, gap))
        if sent and not self._started:
            self.now = max(self.now, sent[0].time)
        self._started += sent
        self.push(sent)

    def finish(self):
        began = self.cycle
        while self.run(4096) != Outcome.QUIET:
            self._serve()
            assert self.cycle - max(self.state.moved, began) < self.patience, "a packet is stuck"
        self.idle(_SETTLING)
        sent, self._started = self._started, []
        entered, waiting, outs = array("Q", self._bytes("nf_bench_entries")), defaultdict(deque), [None] * len(sent)
        for number, each in enumerate(sent):
            waiting[each.user & ~_CORES_OWN].append(number)
        for order, (frame, user, first, _) in enumerate(self.pull()):
            fields, numbers = USER.unpack(user), waiting[user & ~_CORES_OWN]
            assert numbers, f"a packet came out whose tuser never went in: {fields}"
            number = numbers.popleft()
            assert len(frame) == fields["length"], f"packet {number} has {len(frame)} bytes, not {fields['length']}"
            drop = drop_reasons()[fields["drop"]] if fields["drop"] else None
            outs[number] = Out(frame, drop, fields["label"], entered[number], first, order)
        return outs

    def idle(self, cycles):
        """Let the clock run, for a sweeper say."""
        end = self.cycle + cycles
        while self.run(max(end - self.cycle, 0), idling=True) == Outcome.EVENT:
            self._serve()

    def take_events(self, takes):
        """False holds m_event_ready low, as a full queue does."""
        self._call("nf_bench_take_events", takes)

    def _serve(self):
        data = self._bytes("nf_bench_events")
        for at in range(0, len(data), 32):
            self.signals.append(signal := Signal.of(int.from_bytes(data[at : at + 32], "little")))
            if self.core and self.answering:
                self.alerts += [(signal.slot, alert) for alert in self.core.handle(signal)]
