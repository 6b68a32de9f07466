"""Packets through functions or blocks on the shared node. Import nothing but `at` and `back`: `bench` is a fixture.

def test_replies_pass(bench):
    chain = bench.chain(["firewall"])
    assert chain.send(request, back(reply), at(3600, back(reply))).passed == [True, True, False]
"""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property

import pytest
from scapy.layers.l2 import Ether

from nfweave.lab.replay.server import ServerRig
from nfweave.lab.replay.targets import Packet, Trial
from nfweave.models.blocks import Behaviour
from nfweave.models.flows import HASHES
from nfweave.models.policies import Branch, Edges, Signal
from nfweave.models.settings.config import Config
from nfweave.models.templates import template
from nfweave.models.units import SECOND
from nfweave.nodes.server import programs

START = 1_700_000_000 * SECOND
"""What time 0 is on the node's clock."""


def _packet(given):
    return given if isinstance(given, Packet) else Packet(bytes(given), False, None)


def back(packet):
    """As a reply."""
    return _packet(packet)._replace(reverse=True)


def at(seconds, packet):
    """Packets with no time of their own keep the last one, and so form bursts."""
    return _packet(packet)._replace(time=START + round(seconds * SECOND))


@dataclass
class Sent:
    count: int
    left: list
    """The place and the frame of each packet that left, in that order."""
    drops: dict
    """By reason, the node's own too."""
    alerts: list
    """Each has function, block, kind, key and text."""
    seen: dict
    """By function and block type: the packets that came to it."""

    @property
    def frames(self):
        return [frame for _, frame in self.left]

    @cached_property
    def out(self):
        return [Ether(frame) for frame in self.frames]

    @property
    def fates(self):
        """For each packet that was sent: what it left as, or None."""
        found = {place: packet for (place, _), packet in zip(self.left, self.out, strict=True)}
        return [found.get(place) for place in range(self.count)]

    @property
    def passed(self):
        places = {place for place, _ in self.left}
        return [place in places for place in range(self.count)]


class _Rig(ServerRig):
    """It can hand blocks their JSON unchecked."""

    raw = None
    tentative = False

    def message(self, configs):
        checked, raw = programs.block_settings, self.raw or {}

        def settings(block, *given, **more):
            return raw[block.type] if block.type in raw else checked(block, *given, **more)

        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(programs, "block_settings", settings)
            return super().message(configs) | {"tentative": self.tentative}


class Chain:
    """Where a method takes a function, the default is the chain's first."""

    def __init__(self, rig, settings):
        self.rig, self.name, self.instances = rig, rig.chain, rig.instances
        self._settings, self._now = settings, START

    def send(self, *packets):
        """Scapy packets or bytes, or one list of them."""
        timed = []
        for packet in map(_packet, packets[0] if len(packets) == 1 and isinstance(packets[0], list) else packets):
            self._now = self._now if packet.time is None else packet.time
            timed.append(packet._replace(time=self._now))
        drops, seen = self._counts()
        left = self.rig.exchange(timed)
        dropped, met = self._counts()
        return Sent(len(timed), left, dict(dropped - drops), self.rig.alerts(), dict(met - seen))

    def _counts(self):
        drops, seen = Counter(self.rig.node.call("stats", chains=[])["drops"]), Counter()
        for function, counted in self.stats().items():
            for block in counted["blocks"]:
                drops.update(block["drops"])
                seen[function, block["type"]] += block["packets"]
        return drops, seen

    def configure(self, config=None, *, tentative=False, raw=None):
        self.rig.raw, self.rig.tentative = raw, tentative
        self.rig.configure(self._settings(config))

    def records(self, function=None, since=0):
        return self.rig.records(self._or_first(function), since)

    def migrate(self, arriving=(), leaving=(), function=None):
        self.rig.migrate(self._or_first(function), self._now, arriving, leaving)

    def report(self, function=None):
        """By block type, a list with one for each shard."""
        return self.rig.shard_reports(self._or_first(function))

    def stats(self):
        """By function: its `flows`, and its `blocks` with their counters."""
        return self.rig.stats()

    def place(self, workers, function=None):
        self.rig.node.call("place", instance=self.instances[self._or_first(function)], workers=workers)

    def remove(self):
        """Its instances stay."""
        self.rig.leave()

    def _or_first(self, function):
        return function or next(iter(self.instances))


class Bench:
    def __init__(self, node):
        self.node = node
        self._rigs = []

    def chain(self, functions, config=None, *, behaviours=None, **options):
        """`config` is a chain's, as a scenario has it. `behaviours` declares functions that the catalogue lacks."""
        own = {name: Behaviour.model_validate(each) for name, each in (behaviours or {}).items()}
        known = {name: own.get(name) or template(name) for name in functions}
        return self._start(functions, known, lambda given: dict(Config.model_validate(given or {})), config, **options)

    def blocks(self, blocks, config=None, *, labels=(), **options):
        """One function, called `f`. `config` is that function's alone."""
        behaviour = Behaviour.model_validate({"blocks": blocks, "labels": labels})
        return self._start(["f"], {"f": behaviour}, lambda given: {"f": given}, config, **options)

    def _start(self, functions, behaviours, settings, config, *, branches=(), raw=None, **options):
        """`flows` is the most that each instance holds. `raw` is by block type. `beside` lends its instances."""
        branches = tuple(Branch.model_validate({"share": 0.1} | each) for each in branches)
        sizes = options.pop("flows", 4096), options.pop("hashes", (0, HASHES)), options.pop("bps", 0)
        beside = options.pop("beside", None)
        edges = Edges(
            tuple(options.pop("skippable", ())), tuple(map(Signal.model_validate, options.pop("signals", ())))
        )
        trial = Trial(functions, behaviours, settings(config), branches, *sizes, edges=edges)
        rig = _Rig(self.node, trial, beside=beside and beside.rig, **options)
        rig.raw = raw
        self._rigs.append(rig)
        rig.start()
        return Chain(rig, settings)

    def close(self):
        while self._rigs:
            self._rigs.pop().close()


@pytest.fixture
def bench(node):
    made = Bench(node)
    yield made
    made.close()
