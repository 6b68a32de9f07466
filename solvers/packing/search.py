"""Which searches run on an instance, and how they share the budget.

Cheap bounds (`volume`, `fluid`) and packings (`greedy`, `balance`) come first, and often meet. Then these take
turns until the cost is proved:

- `pattern_search`: column generation (`relaxation`), `dive`s, and bin `completion` for the cheapest `fleets`. It
  gives the strong bounds, and is best with few items in a bin, or many alike.
- `local`: exchanges between bins. It is best with many items in a bin.
- `exhaustive`, for a handful of items.
- `_repack_regions`, in place of `local` for many items: all of this again, on a few bins at a time.
"""

from collections.abc import Iterator

import numpy as np

from nfweave.models.compiled import Floats
from nfweave.solvers.budget import Budget
from nfweave.solvers.packing import exhaustive, greedy, local, volume
from nfweave.solvers.packing.balance import balanced
from nfweave.solvers.packing.fluid import fluid_prices
from nfweave.solvers.packing.pattern_search import pattern_search
from nfweave.solvers.packing.progress import Progress
from nfweave.solvers.packing.turns import Turns, take_turns

# The linear program has a row for each kind, and a dense inverse.
_MOST_KINDS = 800
_SECONDS_BEFORE_COMPILING = 0.02
_SECONDS_FOR_TIES = 0.1
# The share of the budget that is kept back while items are left out, to work on the cost of the others.
_RESERVE = 0.25
_FAVOURITE_MARGIN = 0.01
# Items to a bin, above which exchanges do better than patterns unless bins repeat.
_CROWDED = 7
_REGION_ITEMS = 150


def prepare(progress: Progress, budget: Budget) -> None:
    """What can be had at once."""
    instance = progress.instance
    progress.offer(progress.layout, budget)
    for prices in volume.simple_prices(instance, budget.part(0.05)):
        progress.learn(prices)
        if progress.proved:
            break
    several = len(instance.cost) > 1
    few = len(instance.kind_of) <= exhaustive.MOST_ITEMS
    if few and not (progress.proved and not several and instance.cost.all()):
        brief = _at_most(_SECONDS_BEFORE_COMPILING, budget)
        _run(exhaustive.exhaustive_search(progress, brief), brief)
    # With many kinds and types, these packings can wait for better prices.
    if not progress.proved and (len(instance.demand) <= _MOST_KINDS if several else progress.score.unplaced):
        _run(_greedy(progress, volume.peak_charges(instance), budget), budget)


def _greedy(progress: Progress, charges: Floats, budget: Budget) -> Iterator[None]:
    for layout in greedy.variants(progress.instance, charges, progress.score.unplaced > 0, budget):
        progress.offer(layout, budget)
        if progress.proved:
            return
        yield


def improve(progress: Progress, rng: np.random.Generator, budget: Budget) -> None:
    """Search until the number placed and the cost are proved, or the budget is spent."""
    reserve = _RESERVE * budget.left
    if not (progress.proved or budget.exhausted):
        for _ in _searches(progress, rng, budget):
            if progress.proved or budget.exhausted or (progress.score.unplaced and budget.left < reserve):
                return


def _searches(progress: Progress, rng: np.random.Generator, budget: Budget) -> Iterator[None]:
    instance = progress.instance
    (kinds, types, resources), items = instance.sizes.shape, len(instance.kind_of)
    if types > 1:
        prices, charges = fluid_prices(instance, rng, budget.part(0.25))
        progress.learn(prices)
        yield
    else:
        charges = volume.peak_charges(instance)
    if resources > 1 and items > exhaustive.MOST_ITEMS:
        progress.offer(greedy.finish(instance, balanced(instance, charges, rng, budget), budget), budget)
        yield
    if types > 1:
        yield from _greedy(progress, charges, budget)

    crowded = items > _CROWDED * progress.score.bins and kinds > progress.score.bins
    searches: Turns = [(_rearrange(progress, rng, budget), 4.0 if crowded else 0.7)]
    if items <= exhaustive.MOST_ITEMS:
        searches.append((exhaustive.exhaustive_search(progress, budget), 1.0))
    if kinds <= _MOST_KINDS:
        searches.append((pattern_search(progress, instance, rng, budget), 2.0))
        # If items have clear favourites among the types, a search that keeps to those is far quicker.
        favourite = charges <= (1 + _FAVOURITE_MARGIN) * charges.min(axis=1, keepdims=True)
        if favourite.sum() < 0.7 * instance.fits.sum():
            searches.append((pattern_search(progress, instance.only(favourite), rng, budget), 2.0))
    yield from take_turns(searches, budget)


def break_ties(progress: Progress, rng: np.random.Generator, budget: Budget) -> None:
    """A short search for fewer bins, or lower types, at the same cost."""
    instance = progress.instance
    if len(instance.cost) > 1 and len(instance.kind_of) <= local.MOST_ITEMS:
        brief = _at_most(_SECONDS_FOR_TIES, budget)
        _run(local.local_search(progress, rng, brief), brief)


def _at_most(seconds: float, budget: Budget) -> Budget:
    return budget.part(seconds / max(budget.left, seconds))


def _run(search: Iterator[None], budget: Budget) -> None:
    if not budget.exhausted:
        for _ in search:
            if budget.exhausted:
                return


def _rearrange(progress: Progress, rng: np.random.Generator, budget: Budget) -> Iterator[None]:
    if len(progress.instance.kind_of) <= local.MOST_ITEMS:
        return local.local_search(progress, rng, budget)
    return _repack_regions(progress, rng, budget)


def _repack_regions(progress: Progress, rng: np.random.Generator, budget: Budget) -> Iterator[None]:
    instance = progress.instance
    seconds = 0.005
    while True:
        layout = progress.layout
        fill = instance.fill(layout)
        held = np.bincount(layout.bin_of + 1, minlength=len(fill) + 1)[1:]
        # Half the draws favour emptier bins, and all favour the type of one bin.
        chance = rng.random(len(fill))
        chance *= np.where(rng.random(len(fill)) < 0.5, 1, np.square(fill / (fill.max(initial=0) + 1e-9)))
        chance[layout.types == layout.types[chance.argsort(kind="stable")[:1]]] *= 0.1
        order = np.argsort(chance, kind="stable")
        chosen = np.zeros(len(fill) + 1, bool)
        chosen[order[: np.searchsorted(np.cumsum(held[order]), _REGION_ITEMS) + 3]] = True
        inside = chosen[layout.bin_of]
        inside[rng.permutation(np.flatnonzero(layout.bin_of < 0))[:10]] = True
        items = np.flatnonzero(inside)
        if len(items) > local.MOST_ITEMS:
            return
        region = Progress(*instance.around(layout, items))
        before = region.score
        share = _at_most(seconds, budget)
        prepare(region, share)
        improve(region, rng, share)
        budget.spend(1e-3 + len(layout.bin_of) * (6e-8 + 5e-9 * instance.capacity.shape[1]))
        if region.score.beats(before):
            progress.offer_as_it_is(layout.replacing(items, region.layout), budget)
            seconds *= 0.9
        else:
            seconds *= 1.15
        yield
