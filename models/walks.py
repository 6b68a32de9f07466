"""A plan's walks as the queues that a packet meets."""

from collections.abc import Mapping
from typing import NamedTuple

from nfweave.models.plan import Walk


class Hop(NamedTuple):
    """One direction of a link."""

    link: str
    origin: str
    towards: str

    def reversed(self) -> "Hop":
        return Hop(self.link, self.towards, self.origin)


Step = Hop | str
"""A hop, or an instance's name."""


def steps_of(walk: Walk, site_of: Mapping[str, str]) -> list[Step]:
    """Each instance is met the first time that the walk reaches its site after the one before.

    Instances that the walk never reaches are left out.
    """
    steps: list[Step] = []
    ahead = walk.instances[::-1]
    for index, site in enumerate(walk.sites):
        if index:
            steps.append(Hop(walk.links[index - 1], walk.sites[index - 1], site))
        while ahead and site_of[ahead[-1]] == site:
            steps.append(ahead.pop())
    return steps


def way_back(steps: list[Step]) -> list[Step]:
    return [step.reversed() if isinstance(step, Hop) else step for step in reversed(steps)]
