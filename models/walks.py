"""A plan's walks as the queues that a packet meets."""

from collections.abc import Mapping
from typing import NamedTuple

from nfweave.models.plan import Graph, Walk

HEADER_COPY_NS = 50
"""Assumed: about 120 cycles to copy a packet's headers, and to fold the changes back at the join."""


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


def parallel_runs(graph: Graph | None, steps: list[Step], server_of: Mapping[str, str]) -> list[list[int]]:
    """The steps' indices in groups that run side by side. `server_of` has the instances that are on servers."""
    follows = {position for stage in (graph.parallel if graph else ()) for position in stage[1:]}
    runs: list[list[int]] = []
    position, previous = 0, None
    for index, step in enumerate(steps):
        server = None if isinstance(step, Hop) else server_of.get(step)
        if server is not None and server == previous and position in follows:
            runs[-1].append(index)
        else:
            runs.append([index])
        position, previous = position + (not isinstance(step, Hop)), server
    return runs
