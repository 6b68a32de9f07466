"""The search for room in a cuckoo table, in which each key has a few possible places."""

from collections import deque
from collections.abc import Callable, Container, Hashable, Iterable
from typing import TypeVar

P = TypeVar("P", bound=Hashable)


def way_to_room(choices: Iterable[P], taken: Container[P], choices_at: Callable[[P], Iterable[P]]) -> list[P]:
    """The fewest places from a free one back to one of `choices`, or none. Each can take the key that is in the next.

    `choices_at` gives the possible places of the key that is in a place.
    """
    came_from: dict[P, P | None] = dict.fromkeys(choices)
    frontier = deque(came_from)
    while frontier and frontier[0] in taken:
        place = frontier.popleft()
        onward = {each: place for each in choices_at(place) if each not in came_from}
        came_from |= onward
        frontier += onward
    way = [frontier[0]] if frontier else []
    while way and (earlier := came_from[way[-1]]) is not None:
        way.append(earlier)
    return way
