"""Turns placed tiles into the rows that the engine holds. fpga/rtl/regex/nf_regex_tile.v reads them.

A row has one 32-bit word for each tile. A tile's logic is small tables of 16 entries, and row 8 * entry + group has:

    bits 0-3    by the group's state: its own places that hear it
    bits 4-7    likewise: the first three places of the next group, and whether a pattern has matched
    bits 8-19   likewise: the tracks that it drives
    bits 20-31  the next 12 of 96 bits. These are by tracks 0-3, 4-7 and 8-11: the 32 places that hear them, or start

The next row says which tracks carry on from the tile before. Then comes one for each class of symbols that no position
tells apart, with the places that read them.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from nfweave.models.automata.placement import GROUP, PLACES, TRACKS, Net, NoWayError, Tile, hears
from nfweave.models.automata.positions import Automaton
from nfweave.models.automata.symbols import SYMBOLS, members

ROWS = 256
_ENTRIES, _GROUPS = 1 << GROUP, PLACES // GROUP
_ACCEPTS, _DRIVES, _HEARS = 7, 8, 20  # bits of a word
_SLICE = PLACES - _HEARS
FIRST_CLASS = _ENTRIES * _GROUPS + 1


@dataclass(frozen=True)
class Program:
    rows: tuple[tuple[int, ...], ...]
    """A word for each tile that is used. The others must hold 0."""
    row_of: tuple[int, ...]
    """By symbol."""
    names: dict[int, str]
    """The pattern that has matched, by the group that the engine reports."""

    @property
    def tiles(self) -> int:
        return len(self.rows[0])


def _classes(automaton: Automaton) -> list[int]:
    classes = [(1 << SYMBOLS) - 1]
    seen = set()
    for position in automaton:
        if position.symbols not in seen:
            seen.add(position.symbols)
            classes = [part for each in classes for part in (each & position.symbols, each & ~position.symbols) if part]
        if len(classes) > ROWS - FIRST_CLASS:
            cause = f"with it, the patterns tell apart more than {ROWS - FIRST_CLASS} classes of bytes"
            raise NoWayError(position.pattern, cause, "name fewer different bytes")
    return classes


def _numbered(tiles: Sequence[Tile]) -> Iterator[tuple[dict[Net, int], int]]:
    """For each tile, the track of each net, and the tracks that carry on into it."""
    carried: dict[Net, int] = {}
    for tile in tiles:
        free = (track for track in range(TRACKS) if track not in carried.values())
        tracks = carried | dict(zip(sorted(tile.nets - carried.keys()), free, strict=False))
        yield tracks, sum(1 << track for track in carried.values())
        carried = {net: tracks[net] for net in tile.onward}


def _logic(automaton: Automaton, tile: Tile, tracks: dict[Net, int]) -> list[int]:
    where = {at: place for place, at in enumerate(tile.places) if at is not None}
    effects: dict[tuple[int, int], int] = defaultdict(int)  # by row of an entry, and by the address bit that is set
    words = [0] * _GROUPS
    for at, place in where.items():
        position, (group, member) = automaton[at], divmod(place, GROUP)
        words[place // _SLICE] |= position.starts << _HEARS + place % _SLICE
        effects[group, member] |= position.accepts << _ACCEPTS
        for source in (where[each] for each in position.sources if each in where and hears(place, where[each])):
            effects[divmod(source, GROUP)] |= 1 << place - source // GROUP * GROUP
        sources = sum(1 << each for each in position.sources)
        for net, track in tracks.items():
            if not net & ~sources:
                row, bit = divmod(track // GROUP * PLACES + place, _SLICE)
                effects[row, track % GROUP] |= 1 << _HEARS + bit
            if net >> at & 1:
                effects[group, member] |= 1 << _DRIVES + track
    for bit in range(GROUP):  # the entries with this bit set are those without it, and its effect
        words += [word | effects[row % _GROUPS, bit] for row, word in enumerate(words)]
    return words


def program_of(automaton: Automaton, tiles: Sequence[Tile], names: Sequence[str]) -> Program:
    """Raises NoWayError."""
    classes = _classes(automaton)
    columns = []
    reported: dict[int, str] = {}
    for index, (tile, (tracks, carried)) in enumerate(zip(tiles, _numbered(tiles), strict=True)):
        placed = [(place, automaton[at]) for place, at in enumerate(tile.places) if at is not None]
        readers = [sum(1 << place for place, each in placed if each.symbols & symbols) for symbols in classes]
        columns.append([*_logic(automaton, tile, tracks), carried, *readers])
        reported |= {(index * PLACES + place) // GROUP: names[each.pattern] for place, each in placed if each.accepts}
    row_of = {symbol: FIRST_CLASS + index for index, symbols in enumerate(classes) for symbol in members(symbols)}
    return Program(tuple(zip(*columns, strict=True)), tuple(row_of[each] for each in range(SYMBOLS)), reported)
