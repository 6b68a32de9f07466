import random
from itertools import pairwise

import pytest

from nfweave.fpga.synthesis.part import FLIP_FLOP, GAPS, LOGIC, LUT, RAM, tile_of
from nfweave.fpga.synthesis.seating import seats
from nfweave.fpga.synthesis.tightening import tightened


def cell(kind, tile, inputs=None, outputs=None, **parameters):
    inputs, outputs = inputs or {}, outputs or {}
    return {
        "type": kind,
        "parameters": parameters,
        "attributes": {"NEXTPNR_BEL": "X{}/Y{}/SITE".format(*tile)},
        "connections": {port: [net] for port, net in (inputs | outputs).items()},
        "port_directions": dict.fromkeys(inputs, "input") | dict.fromkeys(outputs, "output"),
    }


def path(tiles, **parameters):
    """From a RAM, through a LUT in each tile between, to another RAM."""
    luts = {f"lut{n}": cell(LUT, tile, {"A": n}, {"F": n + 1}, **parameters) for n, tile in enumerate(tiles[1:-1])}
    return {"from": cell(RAM, tiles[0], outputs={"DO": 0}), **luts, "to": cell(RAM, tiles[-1], {"AD": len(luts)})}


def length(cells):
    tiles = [tile_of(each) for each in cells.values()]
    return sum(abs(a[0] - b[0]) + abs(a[1] - b[1]) for a, b in pairwise(tiles))


@pytest.mark.parametrize("seed", range(5))
def test_each_ram_is_seated_beside_its_logic(seed):
    homes = [(10 * n + 4, 22) for n in range(10)]
    shuffled = random.Random(seed).sample(homes, len(homes))
    cells = {f"ram{n}": cell(RAM, site, outputs={"DO": n}) for n, site in enumerate(shuffled)}
    cells |= {f"lut{n}": cell(LUT, (x + 1, y - 2), {"A": n}) for n, (x, y) in enumerate(homes)}
    assert seats(cells) == {f"ram{n}": "X{}/Y{}/SITE".format(*home) for n, home in enumerate(homes)}


@pytest.mark.parametrize("seed", range(5))
def test_a_path_that_zigzags_is_drawn_into_gaps(seed):
    strayed = random.Random(seed).sample(sorted(set(LOGIC) - set(GAPS)), 6)
    cells = path([(40, 22), *strayed, (60, 22)])
    before, moves = length(cells), tightened(cells)
    for name, site in moves.items():
        cells[name]["attributes"]["NEXTPNR_BEL"] = site
    tiles = [tile_of(cells[name]) for name in moves]
    assert len(set(tiles)) == len(tiles)
    assert set(tiles) <= set(GAPS)
    assert length(cells) < before / 3


def test_a_lut_moves_with_its_flip_flop_and_a_carry_chain_stays():
    cells = path([(40, 22), (120, 90), (44, 22)])
    cells["to"]["connections"]["AD"] = [9]
    cells["register"] = cell(FLIP_FLOP, (120, 90), {"DI": 1}, {"Q": 9})
    moves = tightened(cells)
    assert moves["lut0"].removesuffix("K0") == moves["register"].removesuffix("FF0")
    assert tightened(path([(40, 22), (120, 90), (44, 22)], MODE="CCU2")) == {}
