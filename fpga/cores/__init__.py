"""Each core's side of the host driver: one module for each function of the catalogue that has a core."""

from pkgutil import resolve_name

from nfweave.fpga.cores.base import Core
from nfweave.models.blocks import Behaviour
from nfweave.models.templates import template

CORES = {
    "elephant_detector": "nfweave.fpga.cores.elephant_detector:ElephantDetector",
    "firewall": "nfweave.fpga.cores.firewall:Firewall",
    "nat": "nfweave.fpga.cores.nat:Nat",
    "rate_limiter": "nfweave.fpga.cores.rate_limiter:RateLimiter",
    "sqli_detector": "nfweave.fpga.cores.sqli_detector:SqliDetector",
    "syn_flood_detector": "nfweave.fpga.cores.syn_flood_detector:SynFloodDetector",
}


def core_class(function: str) -> type[Core]:
    found: type[Core] = resolve_name(CORES[function])
    return found


def core_for(behaviour: Behaviour) -> str | None:
    """A function of any name has a core if its blocks are those of the core's function."""
    return next((name for name in CORES if template(name).blocks == behaviour.blocks), None)
