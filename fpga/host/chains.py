"""A chain's configuration as the shell's paths, and as what it asks of each core."""

from collections.abc import Iterator, Mapping

from nfweave.fpga.cores.base import Lease
from nfweave.fpga.host.shell import Route
from nfweave.models.drivers import RefusedError
from nfweave.models.flows import HASHES
from nfweave.models.holdings import ChainConfig, Visit

Routes = dict[tuple[int, int], Route]
"""By path id and position."""


def check_no_branches(config: ChainConfig) -> None:
    """Other functions of a chain with branches may run here, as the shell carries a packet's branch bits."""
    if branching := config.branching:
        raise RefusedError(f"'{branching[0]}' has a part in a branch, and an FPGA runs no branches")


def lease_of(config: ChainConfig, instance: str) -> Lease:
    visits = (visit for own in config.paths.values() for visit in own if instance in _instances(visit))
    routes = sorted({visit.hashes for visit in visits}) or [(0, HASHES)]
    whole = routes[0][0], max(high for _, high in routes)
    return Lease(config.roles[instance], whole, config.tentative, tuple(routes) if len(routes) > 1 else ())


def routes_of(config: ChainConfig, hops: Mapping[str, tuple[int, int]]) -> Routes:
    """`hops` has the region and slot of each instance that has a core."""
    return {
        (path, visit.position): Route(visit.reverse, tuple(hops[name] for name in _instances(visit) if name in hops))
        for path, visits in config.paths.items()
        for visit in visits
    }


def _instances(visit: Visit) -> Iterator[str]:
    """Tasks that could run in parallel run in the chain's order."""
    for stage in visit.stages:
        yield from (task.instance for task in sorted(stage, key=lambda task: task.place, reverse=visit.reverse))
