"""Moves the cells of a placement's slowest paths into the gaps that were left for them.

nextpnr's placers mind wire length far more than time, and let a flow table's one-cycle loop zigzag across the part.
"""

import math
from collections import defaultdict
from collections.abc import Mapping
from graphlib import TopologicalSorter
from typing import Any

import numpy as np

from nfweave.fpga.synthesis.part import FLIP_FLOP, GAPS, LUT, RAM, Cell, tile_of

_LAUNCH_NS = {FLIP_FLOP: 0.4, RAM: 4.3}
_LUT_NS, _CARRY_NS = 0.18, 0.055
_CHAIN_NS = 0.62
"""To enter a carry chain, and leave it."""
_HARD_WIRED = "FCI", "DI"
_ROUNDS = 60
_NEARLY_WORST_NS = 1.0


def _wire_ns(tiles: Any) -> Any:
    """Slightly convex, so that two cells that have strayed together come back one at a time."""
    return 0.45 + 0.07 * tiles + 0.0002 * tiles**2


class _Paths:
    """An estimate of the time that each path of a placed netlist takes."""

    def __init__(self, cells: Mapping[str, Cell]) -> None:
        self.cells, self.tiles = cells, {name: tile_of(cell) for name, cell in cells.items()}
        pins = [
            (name, port, net, cell["port_directions"][port] == "output")
            for name, cell in cells.items()
            for port, nets in cell["connections"].items()
            for net in nets
        ]
        drivers = {net: name for name, _, net, out in pins if out and cells[name]["type"] in (LUT, *_LAUNCH_NS)}
        self.inputs: dict[str, list[tuple[str, str]]] = defaultdict(list)
        self.outputs: dict[str, list[tuple[str, str]]] = defaultdict(list)
        """Each is the other cell, and the receiver's port."""
        for name, port, net, out in pins:
            if not out and net in drivers:
                self.inputs[name].append((drivers[net], port))
                self.outputs[drivers[net]].append((name, port))
        before = {name: [each for each, port in self.inputs[name] if self._passes(name, port)] for name in cells}
        self._order = list(TopologicalSorter(before).static_order())
        self._arrival: dict[str, float] = {}
        self._rest: dict[str, float] = {}
        """From a register to a cell's output, and from there to the next register."""

    def measure(self) -> dict[str, float]:
        """The longest path through each cell's output, in ns."""
        for name in self._order:
            ends = (
                self._arrival[each] + self._wire(each, name, port) + self._logic(name, port)
                for each, port in self.inputs[name]
                if self._passes(name, port)
            )
            self._arrival[name] = max(ends, default=_LAUNCH_NS.get(self.cells[name]["type"], -math.inf))
        for name in reversed(self._order):
            rests = (self._wire(name, each, port) + self._after(each, port) for each, port in self.outputs[name])
            self._rest[name] = max(rests, default=-math.inf)
        return {name: self._arrival[name] + self._rest[name] for name in self._order}

    def longest_at(self, unit: tuple[str, ...], tiles: Any) -> Any:
        """The longest path that a LUT, a flip-flop or a LUT with its flip-flop would touch in each of these tiles."""

        def wire(other: str) -> Any:
            return _wire_ns(0 if other in unit else abs(tiles - self.tiles[other]).sum(axis=1))

        longest = np.zeros(len(tiles))
        for name in unit:
            comes, goes = np.full(len(tiles), -math.inf), np.full(len(tiles), -math.inf)
            for each, port in self.inputs[name]:
                if port not in _HARD_WIRED:
                    comes = np.maximum(comes, self._arrival[each] + wire(each))
            for each, port in self.outputs[name]:
                goes = np.maximum(goes, self._after(each, port) + (0 if port in _HARD_WIRED else wire(each)))
            is_lut = self.cells[name]["type"] == LUT
            own = comes + _LUT_NS + goes if is_lut else np.maximum(comes, _LAUNCH_NS[FLIP_FLOP] + goes)
            longest = np.maximum(longest, own)
        return longest

    def _passes(self, name: str, port: str) -> bool:
        return port in ("A", "B", "C", "D", "FCI") and self.cells[name]["type"] == LUT

    def _logic(self, name: str, port: str) -> float:
        if self.cells[name]["parameters"].get("MODE") != "CCU2":
            return _LUT_NS
        return _CARRY_NS if port == "FCI" else _CHAIN_NS

    def _after(self, name: str, port: str) -> float:
        return self._logic(name, port) + self._rest[name] if self._passes(name, port) else 0

    def _wire(self, source: str, sink: str, port: str) -> float:
        (x, y), (to_x, to_y) = self.tiles[source], self.tiles[sink]
        return 0 if port in _HARD_WIRED else _wire_ns(abs(x - to_x) + abs(y - to_y))


def tightened(cells: Mapping[str, Cell]) -> dict[str, str]:
    """New sites for some cells. Each gap takes one LUT and its flip-flop, so no rule about neighbours can be broken."""
    paths = _Paths(cells)
    units, gaps = _units(paths), np.array(GAPS)
    taken: dict[tuple[str, ...], int] = {}
    best, shortest = {}, math.inf
    for _ in range(_ROUNDS):
        through = paths.measure()
        if (worst := max(through.values())) < shortest:
            best, shortest = dict(taken), worst
        slow = {name for name, ns in through.items() if ns > worst - _NEARLY_WORST_NS}
        slow |= {each for name in slow for each, _ in paths.outputs[name] if cells[each]["type"] == FLIP_FLOP}
        stale: set[str] = set()
        for unit in sorted({units[name] for name in slow if name in units}):
            if stale.intersection(unit):
                continue
            [now] = paths.longest_at(unit, np.array([paths.tiles[unit[0]]]))
            there = paths.longest_at(unit, gaps)
            there[list(taken.values())] = math.inf
            if now > worst - _NEARLY_WORST_NS and there.min() < now:
                taken[unit] = int(there.argmin())
                paths.tiles |= dict.fromkeys(unit, GAPS[taken[unit]])
                stale |= {each for name in unit for each, _ in paths.inputs[name] + paths.outputs[name]}
        if not stale:
            break
    return {
        name: "X{}/Y{}/SLICEA.{}".format(*GAPS[gap], "K0" if cells[name]["type"] == LUT else "FF0")
        for unit, gap in best.items()
        for name in unit
    }


def _units(paths: _Paths) -> dict[str, tuple[str, ...]]:
    """By cell, what can move with it. Carry chains and RAMs cannot."""
    units: dict[str, tuple[str, ...]] = {}
    for name, cell in paths.cells.items():
        if cell["type"] == LUT and "MODE" not in cell["parameters"]:
            unit = (name, *(each for each, port in paths.outputs[name] if port == "DI"))
            units |= dict.fromkeys(unit, unit)
        elif cell["type"] == FLIP_FLOP and not cell["connections"].get("DI"):
            units[name] = (name,)
    return units
