"""What the simulator is checked on: chains of the functions that were calibrated one by one."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from nfweave.lab.replay.targets import Trial
from nfweave.models.traffic import IMIX, Mix

SIZES: Mapping[str, Mix] = {"160": ((160, 1),), "512": ((512, 1),), "1400": ((1400, 1),), "imix": IMIX}
"""Timings are taken at none of the single sizes."""
LOADS = 0.005, 0.1, 0.3, 0.5, 0.8
"""Shares of the measured saturation. At the first, most packets find the worker asleep."""

CHAINS = (
    (("firewall", "load_balancer", "monitor"),),
    (("router", "rate_limiter", "nat"),),
    (("syn_flood_detector", "firewall", "ids", "nat", "synapses"),),
    (("url_counter", "sqli_detector", "load_balancer"),),
    (("elephant_detector", "router", "vpn"),),
    (("firewall", "router"), ("ids", "url_counter")),
)
"""Each entry runs on one worker. The model was not tuned on any of them."""


class Case(NamedTuple):
    """Chains that share a worker, and get equal numbers of packets. No two have a function in common."""

    trials: Sequence[Trial]

    @property
    def name(self) -> str:
        return " + ".join(", ".join(each.functions) for each in self.trials)
