"""Which instances were scaled out of which. It is stored in chains' placements, so it follows them everywhere."""

from collections import Counter
from collections.abc import Iterable, Mapping

from nfweave.models.service.records import Placement


def working(placement: Placement | None) -> set[str]:
    """The instances that carry its traffic."""
    return {name for route in (placement.entry.routes if placement else ()) for name in route.instances}


def inherited(old: Placement, new: Placement) -> Placement:
    """`new`, with what scaling knew of the instances that it keeps.

    A share that a failure or a drain has moved stays in its family, so that it can still be scaled in.
    """
    before, after = working(old), working(new)
    copies = {name: origin for name, origin in old.copies.items() if name in after}
    for was, now in zip(_places(old), _places(new), strict=False) if old.revision == new.revision else ():
        if len(now) > 1 and (origin := min((old.copies[each] for each in was & old.copies.keys()), default=None)):
            copies |= dict.fromkeys(sorted(now - before - {origin}), origin)
    promoted = {name: slowness for name, slowness in old.promoted.items() if name in after}
    return new.model_copy(update={"copies": copies, "promoted": promoted})


def _places(placement: Placement) -> list[set[str]]:
    """For each of the chain's functions, its instances."""
    return list(map(set, zip(*(route.instances for route in placement.entry.routes), strict=True)))


def families(placements: Iterable[Placement], running: Mapping[str, object]) -> dict[str, str]:
    """By instance, origins first: the name of its family. One that has no relative `running` is in none."""
    copies = {name: origin for each in placements for name, origin in each.copies.items()}
    origins = {name: name for name in sorted(copies.values()) if name in running and name not in copies}
    found = origins | dict(sorted(copies.items()))
    sizes = Counter(found.values())
    return {name: family for name, family in found.items() if sizes[family] > 1}
