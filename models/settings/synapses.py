"""The bins in which a flow's packets are counted."""

import json
import re
from typing import Annotated, Any, Self
from zlib import crc32

from pydantic import PlainSerializer, PlainValidator, WithJsonSchema, model_validator

from nfweave.models.errors import BadValueError, shorten
from nfweave.models.fields import Duration, OneOrMany
from nfweave.models.settings.base import Settings
from nfweave.models.units import MICROSECOND, MINUTE, TIME

MAX_BINS = 48
MAX_PACKETS = 0x7FFF
"""A flow's counts are of its first so many."""
MAX_LENGTH = 0xFFFF
CELL_BYTES = 2
HISTOGRAMS = "client_lengths", "server_lengths", "gaps"

Bin = tuple[int, int]
"""Its lowest value, and the first past it: in bytes, or in µs."""

_LENGTHS = "0-99", "100-299", "300-699", "700-1299", f"1300-{MAX_LENGTH}"
_DEFAULT = dict(
    zip(HISTOGRAMS, (_LENGTHS, _LENGTHS, ("0-1ms", "1ms-10ms", "10ms-100ms", "100ms-1s", "1s-1h")), strict=True)
)


def _lengths(value: object) -> Bin:
    found = re.fullmatch(r"([0-9]{1,5})(?:\s*[-–]\s*([0-9]{1,5}))?", str(value).strip())
    if not found or not int(found[1]) <= int(found[2] or found[1]) <= MAX_LENGTH:
        raise BadValueError(f"{shorten(value)} is not a length or a range of them", "write it like 1500 or 64-127")
    return int(found[1]), int(found[2] or found[1]) + 1


def _gaps(value: object) -> Bin:
    ends = re.split(r"(?<![eE])[-–]", str(value))
    if len(ends) != 2:
        raise BadValueError(f"{shorten(value)} is not a range of times", "write it like 1ms-4ms")
    low, end = (TIME.parse(each.strip()) for each in ends)
    if low >= end or low % MICROSECOND or end % MICROSECOND:
        raise BadValueError(f"{shorten(value)} cannot be a bin", "give rising times, in whole microseconds")
    return low // MICROSECOND, end // MICROSECOND


def write_bin(histogram: str, ends: Bin) -> str:
    low, end = ends
    if histogram == "gaps":
        return "-".join(TIME.write(each * MICROSECOND) if each else "0" for each in ends)
    return str(low) if end == low + 1 else f"{low}-{end - 1}"


_Lengths = Annotated[
    Bin,
    PlainValidator(_lengths),
    PlainSerializer(lambda ends: write_bin("client_lengths", ends)),
    WithJsonSchema({"type": ["integer", "string"]}),
]
_Gaps = Annotated[
    Bin,
    PlainValidator(_gaps),
    PlainSerializer(lambda ends: write_bin("gaps", ends)),
    WithJsonSchema({"type": "string"}),
]


class SynapseConfig(Settings):
    """A packet counts in every bin that it fits. With no bins at all, each histogram has five that cover everything."""

    client_lengths: OneOrMany[_Lengths] = ()
    """Of IP packets from the end that sent the flow's first, like 64-127. Both ends of a range are in it."""
    server_lengths: OneOrMany[_Lengths] = ()
    """The same, from the other end."""
    gaps: OneOrMany[_Gaps] = ()
    """Of the time since the flow's last packet in either direction, like 1ms-4ms. The upper end is not in it."""
    idle_timeout: Duration = MINUTE
    """A flow with no packet for this long is forgotten. Default: 1min."""

    @model_validator(mode="before")
    @classmethod
    def _default_bins(cls, data: Any) -> Any:
        if isinstance(data, dict) and all(data.get(each) is None for each in HISTOGRAMS):
            return data | _DEFAULT
        return data

    @model_validator(mode="after")
    def _within_limits(self) -> Self:
        if not 0 < len(self.bins) <= MAX_BINS:
            raise BadValueError(f"there are {len(self.bins):,} bins", f"give 1 to {MAX_BINS}, in all three histograms")
        return self

    @property
    def bins(self) -> list[tuple[str, Bin]]:
        """Each with its histogram, in the order of a flow's counts."""
        return [(histogram, each) for histogram in HISTOGRAMS for each in getattr(self, histogram)]

    @property
    def digest(self) -> int:
        """What a flow's record names these bins by. Never 0."""
        return crc32(json.dumps(self.bins).encode()) or 1

    def for_device(self, bps: int) -> dict[str, Any]:
        histograms = {name: list(map(list, getattr(self, name))) for name in HISTOGRAMS}
        return histograms | {"digest": self.digest, "idle_timeout": self.idle_timeout}
