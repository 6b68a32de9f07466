"""Compiles regular expressions for the FPGA's engine, which is loaded at run time.

The engine runs a nondeterministic automaton with a flip-flop for each position, so a pattern takes room in proportion
to its length, and every text is read at the same speed. The steps are syntax, positions, merging, placement and tables.
"""

from collections.abc import Iterable, Iterator, Sequence
from fractions import Fraction
from functools import lru_cache

from nfweave.models.automata import merging
from nfweave.models.automata.placement import PLACES, NoWayError, place
from nfweave.models.automata.positions import Automaton, automaton_of
from nfweave.models.automata.syntax import parse
from nfweave.models.automata.tables import Program, program_of
from nfweave.models.errors import BadValueError, shorten
from nfweave.models.settings.payload import INJECTIONS, UrlFilterConfig

__all__ = ["SETS", "TILES", "Program", "compile_patterns", "share_of", "why_not"]

TILES = 36
"""Of the standard core. Each holds 32 positions."""
SETS = 7
"""How many different sets of patterns its chains may have. It has room for one more, to replace a set under traffic."""

_MOST_SHARED = 4  # patterns that are this many times too large are refused before any sharing is tried
_FEWER = "shorten it, or leave out other patterns"


def compile_patterns(patterns: Iterable[Sequence[str]], tiles: int = TILES) -> Program:
    """From at least one pair of name and expression. Raises BadValueError, which names the pattern and the reason."""
    # The built-in patterns go first, so that it is a tenant's own that finds no room.
    ordered = sorted(((name, text) for name, text in patterns), key=lambda each: INJECTIONS.get(each[0]) != each[1])
    return _compiled(tuple(ordered), tiles)


def why_not(patterns: Iterable[Sequence[str]], tiles: int = TILES) -> str | None:
    """Why the engine cannot hold these patterns, or None if it can."""
    try:
        compile_patterns(patterns, tiles)
    except BadValueError as error:
        return str(error)
    return None


def share_of(settings: UrlFilterConfig | None) -> tuple[Fraction, str | None]:
    """How much of an instance's room for patterns a chain takes, and why it cannot run there at all, if it cannot.

    One set is kept for the built-in patterns, which any number of chains share.
    """
    patterns = settings.in_force() if settings else INJECTIONS
    if patterns == INJECTIONS:
        return Fraction(0), None
    return Fraction(1, SETS - 1), _obstacle(tuple(sorted(patterns.items())))


_obstacle = lru_cache(maxsize=4096)(why_not)


@lru_cache(maxsize=64)
def _compiled(patterns: tuple[tuple[str, str], ...], most: int) -> Program:
    names = [name for name, _ in patterns]
    try:
        automata = list(_automata([text for _, text in patterns], most))
        families = merging.families(automata)
        whole = merging.together(part for family in families for part in _shared([automata[at] for at in family], most))
        tiles = place(whole, most)
        if len(tiles) > most:
            raise _no_room(max(whole[at].pattern for tile in tiles for at in tile.places if at is not None), most)
        return program_of(whole, tiles, names)
    except NoWayError as error:
        cause = f"the pattern {shorten(names[error.pattern])} cannot be used on an FPGA: {error.cause}"
        raise BadValueError(cause, error.fix, "patterns") from None


def _no_room(pattern: int, most: int) -> NoWayError:
    return NoWayError(pattern, f"with it, the patterns take more than the engine's {most * PLACES:,} positions", _FEWER)


def _automata(texts: Sequence[str], most: int) -> Iterator[Automaton]:
    total = 0
    for pattern, text in enumerate(texts):
        try:
            whole, work = automaton_of(parse(text), pattern)
        except BadValueError as error:
            raise NoWayError(pattern, error.cause, error.fix) from None
        total += work
        if total > _MOST_SHARED * most * PLACES:
            raise _no_room(pattern, most)
        if not (automaton := merging.trimmed(whole)):
            raise NoWayError(pattern, "it can never match")
        yield automaton


def _shared(family: list[Automaton], most: int) -> list[Automaton]:
    """One automaton for them all, unless it would need too many tracks."""
    merged = merging.with_shared_suffixes(merging.with_shared_prefixes(merging.together(family)))
    if len(family) > 1:
        try:
            place(merged, most)
        except NoWayError:
            return [part for each in family for part in _shared([each], most)]
    return [merged]
