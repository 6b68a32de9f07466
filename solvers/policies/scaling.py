"""Scale out of an overloaded instance, one new instance at a time, and back in once that is no longer needed."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from fractions import Fraction
from typing import NamedTuple

from nfweave.models.control import Scaling
from nfweave.models.devices import Kind
from nfweave.solvers.policies.overload import Reading, Times, Watch

_GRAIN = 16
"""A route's flows are divided by hash into this many parts."""
_MOST_DOUBLINGS = 5


class ScaleOut(NamedTuple):
    share: float
    """Of the overloaded instance's traffic."""
    kind: Kind
    sibling: str | None = None
    """The instance that takes it, or None for a new one."""


class ScaleIn(NamedTuple):
    instance: str
    into: str


def ways_out(settings: Scaling, ceiling: float, busy: Reading, readings: Iterable[Reading]) -> list[ScaleOut]:
    """To be tried in order: a sibling with room for all the excess, then a new instance, in software if it can be."""
    # One that has stalled handles nothing, so there is no telling how much it is sent.
    if not (settings.enabled and all(busy.loads.values())):
        return []
    siblings = [each for each in readings if each.family == busy.family and each.instance != busy.instance]
    excess = 1 - ceiling / busy.load if busy.load > 1 else 0.5
    ways = [
        ScaleOut(
            max(min(room, (busy.load - each.load) / (busy.load + busy.load_on(each))), excess),
            each.kind,
            each.instance,
        )
        for each in sorted(siblings, key=lambda each: each.load)
        if not (each.changing or each.dropped) and (room := (ceiling - each.load) / busy.load_on(each)) >= excess
    ][:1]
    if len(siblings) + 1 < settings.max_instances:
        kind: Kind = "server" if "server" in busy.loads else busy.kind
        ways.append(ScaleOut(min(0.5, ceiling / busy.expected(kind)), kind))
    return ways


def share_out(rates: Sequence[float], share: float) -> list[Fraction]:
    """How much of each route to move, for about `share` of their sum. At most one route is divided."""
    parts, left = [Fraction(0)] * len(rates), share * sum(rates)
    order = sorted((index for index, rate in enumerate(rates) if rate > 0), key=lambda index: -rates[index])
    for index in order:
        if rates[index] <= left:
            parts[index], left = Fraction(1), left - rates[index]
    staying = [index for index in order if not parts[index]]
    if staying and left > share * sum(rates) / _GRAIN:
        parts[staying[-1]] = Fraction(max(int(_GRAIN * left / rates[staying[-1]]), 1), _GRAIN)
    return parts


def ways_in(
    settings: Scaling, now: int, readings: Collection[Reading], watch: Watch, quiet_since: Times
) -> tuple[list[ScaleIn], Times]:
    """At most one merge in each family, and the `quiet_since` for the next call. Give readings oldest first."""
    families: dict[str, list[Reading]] = defaultdict(list)
    for each in readings if settings.enabled else ():
        families[each.family].append(each)
    merges = {}
    for family, members in families.items():
        if len(members) > 1 and not any(each.changing or each.dropped for each in members):
            older, younger = sorted(sorted(members, key=lambda each: each.load)[:2], key=members.index)
            if older.load + max(younger.loads[older.kind], younger.load_on(older)) < settings.in_below:
                merges[family] = ScaleIn(younger.instance, older.instance)
    quiet = {family: quiet_since.get(family, now) for family in merges}
    ripe = [family for family, time in due_times(settings, readings, watch, quiet).items() if time <= now]
    return [merges[family] for family in ripe], quiet | dict.fromkeys(ripe, now)


def due_times(settings: Scaling, readings: Iterable[Reading], watch: Watch, quiet_since: Times) -> dict[str, int]:
    """When each quiet family will be scaled in, if it stays so."""
    due = {family: since + settings.in_after for family, since in quiet_since.items()}
    for each in (each for each in readings if each.family in due):
        due[each.family] = max(due[each.family], watch.cooling_until.get(each.instance, 0))
    return due


class Wariness(NamedTuple):
    """Of one family. Each time that scaling in is soon regretted, the next must wait twice as long."""

    scaled_in: int
    regrets: int = 0
    undone: bool = False
    """It has been scaled out since."""

    def wait(self, settings: Scaling) -> int:
        """Beyond `in_after`."""
        return settings.in_after * ((1 << self.regrets) - 1)

    def stale(self, settings: Scaling, now: int) -> bool:
        """It has been right for long enough to be forgotten."""
        return now > self.scaled_in + 2 * (settings.in_after + self.wait(settings))

    def regretted(self) -> "Wariness":
        return self._replace(regrets=min(self.regrets + (not self.undone), _MOST_DOUBLINGS), undone=True)
