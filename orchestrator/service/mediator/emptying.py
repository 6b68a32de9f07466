"""Evidence that no packet is left on some paths."""

import time
from collections.abc import Collection, Mapping
from functools import partial
from typing import cast

from nfweave.models.drivers import Device, HoldingDevice, Switch
from nfweave.models.holdings import Layout
from nfweave.models.holds import Passage
from nfweave.orchestrator.service.mediator.roster import Roster
from nfweave.orchestrator.service.mediator.switches import remote

PATIENCE_SECONDS = 2.0
QUIET_SECONDS = 0.02
"""A switch may go on using cached copies of its old rules for a moment, and no marker meets those."""
_MARKER_SECONDS = 1.0
_POLL_SECONDS = 0.004


def working_paths(layout: Layout) -> dict[int, str]:
    """Those that classifiers send packets on, each with the site where it starts."""
    return {path: site for site, steering in layout.steerings.items() for path in steering.working}


def can_hold(device: Device) -> bool:
    return hasattr(device, "passage")


def passage(roster: Roster, name: str, chain: str) -> Passage:
    return roster.device(name).call(
        lambda device: cast(HoldingDevice, device).passage(chain) if can_hold(device) else Passage({})
    )


def await_empty(roster: Roster, chain: str, layout: Layout, paths: Collection[int]) -> bool:
    """For paths that no classifier names any more. False if patience ran out, or a marker was lost.

    They are empty once a marker has come to the end of each, while no device has run a packet of any. The markers push
    out what is on the links, and the counts show what a marker has overtaken.
    """
    devices = [name for name, config in layout.configs.items() if any(path in paths for path in config.paths)]
    starts: dict[str, list[int]] = {}
    for path, site in working_paths(layout).items():
        if path in paths and roster.switch(site).call(remote):
            starts.setdefault(site, []).append(path)

    def counts() -> list[Mapping[int, int]]:
        passed = (passage(roster, name, chain).passed for name in devices)
        return [{path: each[path] for path in paths if path in each} for each in passed]

    def mark() -> bool:
        return all(roster.switch(site).call(partial(_arrive, each)) for site, each in starts.items())

    last, marked = counts(), None
    still = began = time.monotonic()
    while time.monotonic() - began < PATIENCE_SECONDS:
        if marked is None:
            marked = mark()
        quiet = not starts or time.monotonic() - still >= QUIET_SECONDS
        if (now := counts()) != last:
            last, marked, still = now, None, time.monotonic()
        elif quiet:
            return marked
        roster.lease.turns.pause(_POLL_SECONDS if starts else 0)
    return False


def _arrive(paths: Collection[int], switch: Switch) -> bool:
    asked = remote(switch)
    return asked is not None and len(asked.probe_paths(paths, _MARKER_SECONDS)) == len(paths)
