"""Searches are generators that yield after each piece of work, so that several can share one budget."""

from collections.abc import Iterator

from nfweave.solvers.budget import Budget

Turns = list[tuple[Iterator[None], float]]  # each search, and its share of the work

# A search that did no work is waiting for something, and sits out for this long.
_PAUSE = 1e-3


def take_turns(searches: Turns, budget: Budget) -> Iterator[None]:
    """Step whichever search is furthest behind its share, until all have ended. More may be appended meanwhile."""
    ahead: dict[int, float] = {}
    started, now = 0, 0.0
    while ahead or started < len(searches):
        ahead.update(dict.fromkeys(range(started, len(searches)), now))
        started = len(searches)
        turn = min(ahead, key=ahead.__getitem__)
        search, share = searches[turn]
        now, before = ahead[turn], budget.left
        try:
            next(search)
        except StopIteration:
            del ahead[turn]
        else:
            ahead[turn] += (before - budget.left or _PAUSE) / share
        budget.spend(3e-6)
        yield
