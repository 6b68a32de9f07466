"""What `nfweave fpga synth` finds of each core, and the profile that follows from it."""

import math
from typing import Any, Literal

from pydantic import Field

from nfweave.models.fields import Strict
from nfweave.models.units import PACKET_RATE, RATE, TIME, rounded_down

SHELL = "shell"
ASSUMED_MHZ = 250
"""The clock of OpenNIC's user box. No open tool routes for UltraScale+, so nothing has shown that a core meets it."""


class Built(Strict):
    width: int
    depth: int | None = None
    tool: str


class Size(Built):
    """On UltraScale+."""

    luts: int
    """With those that hold distributed RAM and shift registers. Two small functions never share one."""
    flip_flops: int
    ram_kbits: int
    """Of the block RAMs that it takes, however full."""
    multipliers: int


class Clock(Built):
    """After placing and routing."""

    part: str
    seed: int
    mhz: float
    luts: int
    """Of four inputs, with the harness that stands for the pins."""
    block_rams: int


class Speed(Built):
    """In cycles, by a frame's bytes, from port to port of the shell."""

    latency: dict[int, int]
    interval: dict[int, float]
    """From one packet to the next."""
    own_latency: int
    """Of the core alone, for the smallest frame."""


class Findings(Strict):
    size: Size | None = None
    clock: Clock | None = None
    speed: Speed | None = None


class Report(Strict):
    format: Literal[1, "1"] = 1
    modules: dict[str, Findings] = Field(default_factory=dict)


def needs_of(size: Size) -> dict[str, int]:
    return {"regions": 1, "luts": size.luts, "ram_kbits": size.ram_kbits}


def figures_of(speed: Speed) -> dict[str, Any]:
    """Rates that cover the time of a frame of each size. Each function is charged the shell's latency."""
    hertz, shortest = ASSUMED_MHZ * 10**6, speed.interval[min(speed.interval)]
    bits = [8 * size / cycles for size, cycles in speed.interval.items() if cycles > shortest]
    return {
        "latency": TIME.write(math.ceil(max(speed.latency.values()) * 1000 / ASSUMED_MHZ)),
        "throughput": RATE.write(rounded_down(hertz * min(bits, default=speed.width))),
        "packet_rate": PACKET_RATE.write(rounded_down(hertz / shortest)),
    }
