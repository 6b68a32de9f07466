"""Puts positions in the engine's tiles, and finds a way for each edge.

A tile is a row of places, in groups of four. A place hears its own group directly, and all but a group's last hear
the group before too. Any other edge takes one of the tile's tracks, which any of its places can drive or hear. A track
can carry on into the next tile, but not back, so a loop must lie within one tile.
"""

from collections import Counter, deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import accumulate, takewhile
from operator import or_

import networkx as nx

from nfweave.models.automata.merging import targets_of
from nfweave.models.automata.positions import Automaton

PLACES, GROUP, TRACKS = 32, 4, 12

Net = int
"""The positions that drive a track, with a bit for each."""


class NoWayError(Exception):
    """No number of tiles would do."""

    def __init__(self, pattern: int, cause: str, fix: str | None = None) -> None:
        super().__init__(cause)
        self.pattern, self.cause, self.fix = pattern, cause, fix


@dataclass
class Tile:
    places: list[int | None]
    """The position in each."""
    nets: set[Net]
    onward: set[Net]
    """Those that later tiles need."""


def hears(target: int, source: int) -> bool:
    """Whether one place of a tile hears another without a track."""
    ahead = target // GROUP - source // GROUP
    return ahead == 0 or (ahead == 1 and target % GROUP < GROUP - 1)


def _bits(positions: Iterable[int]) -> int:
    return sum(1 << at for at in positions)


def _loops_in_order(automaton: Automaton) -> deque[list[int]]:
    """Each loop, and each position that is in none, after all that lead to it. Otherwise as they were written."""
    graph: nx.DiGraph[int] = nx.DiGraph()
    graph.add_nodes_from(range(len(automaton)))
    graph.add_edges_from((at, target) for at, targets in enumerate(targets_of(automaton)) for target in targets)
    shrunk = nx.condensation(graph)
    loops: dict[int, list[int]] = {node: sorted(shrunk.nodes[node]["members"]) for node in shrunk}
    for loop in loops.values():
        if len(loop) > PLACES:
            cause = f"a part that repeats without bound has {len(loop)} positions, and the most is {PLACES}"
            raise NoWayError(automaton[loop[0]].pattern, cause, "shorten that part, or bound its repeat")

    def rank(node: int) -> int:
        # What reads the symbol before a match was added last, but belongs just before what follows it.
        return min(loops[each][0] for each in (node, *shrunk[node]))

    return deque(loops[node] for node in nx.lexicographical_topological_sort(shrunk, rank))


class _Placer:
    def __init__(self, automaton: Automaton) -> None:
        self.automaton = automaton
        self.targets = targets_of(automaton)
        self.sources = [_bits(each.sources) for each in automaton]
        # A position hears itself, so it is left out of its own net unless another position needs it there.
        users = Counter(self.sources)
        self.net_of = [each if users[each] > 1 else each & ~(1 << at) for at, each in enumerate(self.sources)]
        self.waiting: set[int] = set()
        """Not yet placed, with a source in an earlier tile."""

    def waiting_after(self, places: Sequence[int | None]) -> set[int]:
        return self.waiting.union(*(self.targets[at] for at in places if at is not None)).difference(places)

    def routed(self, places: list[int | None]) -> Tile | None:
        onward = {self.net_of[at] for at in self.waiting_after(places)}
        nets = onward | {self.net_of[at] for at in self.waiting}
        where = {at: place for place, at in enumerate(places) if at is not None}
        for at in sorted(where.keys() - self.waiting, key=lambda at: self.sources[at].bit_count()):
            far = _bits(source for source in self.automaton[at].sources if not hears(where[at], where[source]))
            if far & ~reduce(or_, (net for net in nets if not net & ~self.sources[at]), 0):
                nets.add(self.net_of[at])
        return Tile(places, nets, onward) if len(nets) <= TRACKS else None

    def extended(self, places: list[int | None], loop: list[int]) -> list[int | None]:
        """The engine reports a match by its group, so two patterns cannot end in one."""
        first = self.automaton[loop[0]]
        group = (self.automaton[at] for at in places[len(places) // GROUP * GROUP :] if at is not None)
        clash = first.accepts and any(each.accepts and each.pattern != first.pattern for each in group)
        return [*places, *[None] * (-len(places) % GROUP if clash else 0), *loop]

    def fill(self, loops: deque[list[int]]) -> Tile:
        """A tile with as many of the loops as it has places and tracks for. More positions may need fewer tracks."""
        growing = accumulate(loops, self.extended, initial=list[int | None]())
        fitting = list(takewhile(lambda places: len(places) <= PLACES, growing))
        for count in range(len(fitting) - 1, 0, -1):
            if tile := self.routed(fitting[count]):
                for _ in range(count):
                    loops.popleft()
                return tile
        cause = f"it needs more than {TRACKS} tracks at once, for its choices and optional parts"
        raise NoWayError(self.automaton[loops[0][0]].pattern, cause, "split it into several patterns")

    def run(self, loops: deque[list[int]], most: int) -> list[Tile]:
        tiles: list[Tile] = []
        while loops and len(tiles) <= most:
            tiles.append(self.fill(loops))
            self.waiting = self.waiting_after(tiles[-1].places)
        return tiles


def place(automaton: Automaton, most: int) -> list[Tile]:
    """It gives up after one tile more than `most`. Raises NoWayError."""
    return _Placer(automaton).run(_loops_in_order(automaton), most)
