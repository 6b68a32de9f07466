"""Placements on servers alone, as Krishnan, Duttagupta and Buyya describe them in "OpenPATH", 7.5."""

from collections.abc import Sequence
from typing import Any

from nfweave.solvers.baselines.attempt import Attempt, Baseline, Option
from nfweave.solvers.plugins import Device, Stop


class Strawman(Baseline):
    """Keeps the functions as close to the chain's path as it can, and divides them equally among the hosts there."""

    def propose(self, attempt: Attempt) -> list[Stop] | None:
        def prefer(option: Option, stops: Sequence[Stop]) -> Any:
            stop = option.stop
            if stop.kind != "server":
                return None
            before = stops[-1].site if stops else attempt.chain.source
            way = attempt.paths.latency(before, stop.site) + attempt.to_exit(stop.site)
            crowd = len(stop.device.instances) + stops.count(stop.device)
            return way, isinstance(stop, Device), crowd, stop.device.price, option.reach

        return attempt.search(prefer)


class Nfp(Baseline):
    """Packs each chain whole onto one server: the one in use that needs the fewest new instances, or a new one."""

    def propose(self, attempt: Attempt) -> list[Stop] | None:
        hosts = [{stop.device for stop in attempt.shared(stage)} for stage in attempt.stages]
        able = [running | attempt.new(stage).keys() for stage, running in enumerate(hosts)]

        def prefer(option: Option, stops: Sequence[Stop]) -> Any:
            device = option.stop.device
            if device.kind != "server" or (stops and device is not stops[0].device):
                return None
            if not all(device in each for each in able):
                return None
            missing = sum(device not in each for each in hosts)
            return not device.in_use, missing, device.price, isinstance(option.stop, Device), option.reach

        return attempt.search(prefer)


class ParaBox(Baseline):
    """Runs each function of a chain on a different server."""

    def propose(self, attempt: Attempt) -> list[Stop] | None:
        def prefer(option: Option, stops: Sequence[Stop]) -> Any:
            device = option.stop.device
            if device.kind != "server" or any(device is stop.device for stop in stops):
                return None
            return isinstance(option.stop, Device), not device.in_use, device.price, option.reach

        return attempt.search(prefer)
