"""Makes an automaton smaller, without changing where its first match ends."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from itertools import count

from nfweave.models.automata.positions import Automaton, Position

WORTH_SHARING = 12
"""Patterns that share fewer positions stay apart, as what is shared ties up a track for as long as they need it."""


def targets_of(automaton: Automaton) -> list[set[int]]:
    targets: list[set[int]] = [set() for _ in automaton]
    for at, position in enumerate(automaton):
        for source in position.sources:
            targets[source].add(at)
    return targets


def _distances(origins: Iterable[int], onward: Sequence[set[int]]) -> dict[int, int]:
    queue = list(origins)
    found = dict.fromkeys(queue, 0)
    for at in queue:
        for other in [each for each in onward[at] if each not in found]:
            found[other] = found[at] + 1
            queue.append(other)
    return found


def _renamed(automaton: Automaton, names: Mapping[int, Hashable]) -> Automaton:
    """Positions of one name become one, and those with no name go. The first pattern that accepts is reported."""
    places: dict[Hashable, int] = {}
    merged: Automaton = []
    for at in sorted(names):
        if names[at] not in places:
            places[names[at]] = len(merged)
            merged.append(Position(automaton[at].pattern, automaton[at].symbols))
    for at in sorted(names):
        old, new = automaton[at], merged[places[names[at]]]
        if old.accepts and not new.accepts:
            new.accepts, new.pattern = True, old.pattern
        new.starts |= old.starts
        new.sources |= {places[names[source]] for source in old.sources if source in names}
    return merged


def trimmed(automaton: Automaton) -> Automaton:
    """Without what cannot lead to a first match. Nothing need follow a match, or come before a start."""
    sources = [
        {source for source in each.sources if each.symbols and not each.starts and not automaton[source].accepts}
        for each in automaton
    ]
    cut = [Position(p.pattern, p.symbols, p.starts, p.accepts, s) for p, s in zip(automaton, sources, strict=True)]
    reached = _distances((at for at, each in enumerate(cut) if each.starts and each.symbols), targets_of(cut))
    useful = _distances((at for at, each in enumerate(cut) if each.accepts), sources)
    return _renamed(cut, {at: at for at in reached.keys() & useful.keys()})


def _alike(labels: Sequence[Hashable], origins: Iterable[int], back: list[set[int]], on: list[set[int]]) -> list[int]:
    """The coarsest groups whose members have one label, and neighbours in the same groups by `back`: a bisimulation."""
    numbers: dict[Hashable, int] = {}
    depths = _distances(origins, on)  # members of a group are equally deep, which settles long repeats at once
    groups = [numbers.setdefault((label, depths.get(at)), len(numbers)) for at, label in enumerate(labels)]
    members = defaultdict(list)
    for at, group in enumerate(groups):
        members[group].append(at)
    unused, doubted = count(len(numbers)), set(members)
    while doubted:
        group = doubted.pop()
        parts = defaultdict(list)
        for at in members[group]:
            parts[frozenset(groups[other] for other in back[at])].append(at)
        members[group], *others = sorted(parts.values(), key=len, reverse=True)
        for part in others:
            members[new := next(unused)] = part
            for at in part:
                groups[at] = new
        doubted |= {groups[other] for part in others for at in part for other in on[at]}
    return groups


def _prefixes(automaton: Automaton) -> list[int]:
    """Groups of positions that are always active together."""
    starts = (at for at, each in enumerate(automaton) if each.starts)
    labels = [each.symbols for each in automaton]
    return _alike(labels, starts, [each.sources for each in automaton], targets_of(automaton))


def with_shared_prefixes(automaton: Automaton) -> Automaton:
    return trimmed(_renamed(automaton, dict(enumerate(_prefixes(automaton)))))


def with_shared_suffixes(automaton: Automaton) -> Automaton:
    ends = (at for at, each in enumerate(automaton) if each.accepts)
    labels = [(each.symbols, each.pattern) for each in automaton]
    groups = _alike(labels, ends, targets_of(automaton), [each.sources for each in automaton])
    return trimmed(_renamed(automaton, dict(enumerate(groups))))


def together(automata: Iterable[Automaton]) -> Automaton:
    whole: Automaton = []
    for automaton in automata:
        first = len(whole)
        whole += [
            Position(p.pattern, p.symbols, p.starts, p.accepts, {first + s for s in p.sources}) for p in automaton
        ]
    return whole


def families(automata: Sequence[Automaton]) -> list[list[int]]:
    """The patterns, with those that begin alike for long enough put together."""
    whole = together(automata)
    prefixes = defaultdict(set)
    for position, group in zip(whole, _prefixes(whole), strict=True):
        prefixes[position.pattern].add(group)
    found: list[tuple[list[int], set[int]]] = []
    for pattern, own in prefixes.items():
        for patterns, shared in found:
            if len(own & shared) >= WORTH_SHARING:
                patterns.append(pattern)
                shared.update(own)
                break
        else:
            found.append(([pattern], own))
    return [patterns for patterns, _ in found]
