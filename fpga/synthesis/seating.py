"""Gives each block RAM the site nearest to its logic.

nextpnr seats them one by one, so on a full part the last land far away. Each then drags a hundred wires along its row,
and the design cannot be routed.
"""

from collections import defaultdict
from collections.abc import Mapping

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from nfweave.fpga.synthesis.part import RAM, Cell, site_of, tile_of

_WIDEST_NET = 100
"""A net with more cells is the clock or a constant, and says nothing of where a RAM belongs."""


def seats(placed: Mapping[str, Cell]) -> dict[str, str]:
    """From the cells of a placed netlist, the same sites shared out so that the wires' squared lengths are least."""
    logic = defaultdict(list)
    for cell in placed.values():
        if cell["type"] != RAM:
            for net in _nets(cell):
                logic[net].append(tile_of(cell))
    rams = {name: cell for name, cell in placed.items() if cell["type"] == RAM}
    sites = [tile_of(cell) for cell in rams.values()]
    costs = []
    for cell in rams.values():
        ends = [np.mean(logic[net], axis=0) for net in _nets(cell) if 0 < len(logic[net]) <= _WIDEST_NET]
        costs.append(cdist(np.reshape(ends, (-1, 2)), sites, "sqeuclidean").sum(axis=0))
    names = [site_of(cell) for cell in rams.values()]
    return {name: names[chosen] for name, chosen in zip(rams, linear_sum_assignment(costs)[1], strict=True)}


def _nets(cell: Cell) -> set[int]:
    return {net for nets in cell["connections"].values() for net in nets}
