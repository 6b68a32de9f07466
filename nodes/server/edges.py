"""A chain's edges as the node takes them: see runtime/edges.h.

A packet has 16 marks. The chain's branches take the lowest, its signals the next, and the highest marks an elephant.
"""

from collections.abc import Callable, Sequence
from typing import Any
from zlib import crc32

from nfweave.models.edges import talkers
from nfweave.models.holdings import ChainConfig
from nfweave.models.on_demand import report_interval
from nfweave.models.policies import MAX_BRANCHES, Branch, Signal
from nfweave.models.units import SECOND


class Marks:
    def __init__(self, config: ChainConfig) -> None:
        self._branches, self._edges = config.branches, config.edges
        self.talkers = talkers(config.branches, config.edges)
        self.elephant = config.edges.mice_first << MAX_BRANCHES - 1
        self.carried = self._signals(lambda _: True) | self.elephant
        """Those that are no branch. They go to every later device, both ways."""
        marked: list[Branch | Signal] = [*config.branches, *config.edges.signals]
        ends = [(each.source, each.label, each.to) for each in marked]
        self._stamp = crc32(repr((ends, config.edges.skippable, config.edges.mice_first)).encode())

    def of_function(self, name: str, labels: Sequence[str], bps: int) -> dict[str, Any]:
        """For a talker's blocks, and its gate."""
        skippable, signals = self._edges.skippable, self._edges.signals
        edges = {
            "stamp": self._stamp,
            "skip": 1 << skippable.index(name) if name in skippable else 0,
            "on": self._mask(lambda each: name in each.to),
            "leaving": self._mask(lambda each: each.source == name and each.sticky),
            "signals": self._signals(lambda each: name in (each.source, each.to)),
            "defaults": [self._default(name, label) for label in labels],
            "sends": [self._sent(name, label) for label in labels],
            "heard": [None] * len(self._branches) + [each.label if each.to == name else None for each in signals],
        }
        for index, branch in enumerate(self._branches):
            if branch.to[0] == name and (branch.sticky or branch.on_demand):
                edges |= self._entrance(index, branch, bps)
        return edges

    def of_absent(self, index: int) -> dict[str, Any]:
        """For what stands in for a branch."""
        drops = self._branches[index].meanwhile == "drop"
        return {"stamp": self._stamp, "watched": 1 << index, "interval": SECOND, "drops": drops}

    def of_end(self) -> dict[str, Any]:
        """For the gates at both ends of a visit, which learn its elephants and mark them."""
        return {"stamp": self._stamp, "signals": self.elephant}

    def _entrance(self, index: int, branch: Branch, bps: int) -> dict[str, Any]:
        return {
            "entrance": branch.sticky << index,
            "within": self._mask(lambda each: branch.source in each.to),
            "siblings": self._mask(lambda each: each.source == branch.source),
            "watched": 1 << index,
            "name": branch.to[0],
            "bps": bps,
            "interval": report_interval(branch) * branch.on_demand,
        }

    def _default(self, name: str, label: str) -> int:
        return self._mask(lambda each: (each.source, each.label) == (name, label) and each.sticky)

    def _sent(self, name: str, label: str) -> int:
        return self._signals(lambda each: (each.source, each.label) == (name, label))

    def _mask(self, chosen: Callable[[Branch], bool]) -> int:
        return sum(1 << index for index, each in enumerate(self._branches) if chosen(each))

    def _signals(self, chosen: Callable[[Signal], bool]) -> int:
        return sum(1 << index for index, each in enumerate(self._edges.signals, len(self._branches)) if chosen(each))
