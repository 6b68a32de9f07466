"""What a chain's packets look like."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, PlainSerializer, PlainValidator, WithJsonSchema, model_validator

from nfweave.models.errors import BadValueError, shorten
from nfweave.models.fields import Strict

MAX_PACKET_BYTES = 65535
MAX_DISTINCT_SIZES = 2048

Mix = tuple[tuple[int, float], ...]
"""Packet sizes in bytes, ascending, each with its weight."""

IMIX: Mix = ((64, 7.0), (594, 4.0), (1518, 1.0))


def _size(value: object) -> int:
    text = str(value).strip().removesuffix("bytes").removesuffix("B").strip().removesuffix(".0")
    if not (text.isdecimal() and len(text) < 9 and 1 <= int(text) <= MAX_PACKET_BYTES):
        raise BadValueError(
            f"{shorten(value)} is not a packet size",
            f"use 1 to {MAX_PACKET_BYTES} bytes, imix, or sizes with weights such as {{64: 3, 1500: 1}}",
        )
    return int(text)


def _weight(value: Any) -> float:
    try:
        weight = float(str(value).removesuffix("%"))
    except ValueError:
        weight = -1.0
    if not 0 <= weight <= 1e18:
        raise BadValueError(f"{shorten(value)} is not a weight", "use a count or share of the packets")
    return weight


def _read_mix(value: object) -> Mix:
    if isinstance(value, str) and value.strip().lower() == "imix":
        return IMIX
    if isinstance(value, dict):
        pairs = [(_size(size), _weight(weight)) for size, weight in value.items()]
    else:
        pairs = [(_size(size), 1.0) for size in (value if isinstance(value, list | tuple) else [value])]
    weights: dict[int, float] = {}
    for size, weight in pairs:
        if weight:
            weights[size] = weights.get(size, 0.0) + weight
    if not 1 <= len(weights) <= MAX_DISTINCT_SIZES:
        raise BadValueError(
            f"{len(weights)} packet sizes have a weight", f"give 1 to {MAX_DISTINCT_SIZES} different sizes"
        )
    return tuple(sorted(weights.items()))


def _write_mix(mix: Mix) -> int | str | dict[int, float]:
    if mix == IMIX:
        return "imix"
    return mix[0][0] if len(mix) == 1 else dict(mix)


PacketSizes = Annotated[
    Mix,
    PlainValidator(_read_mix),
    PlainSerializer(_write_mix),
    WithJsonSchema({"type": ["integer", "string", "array", "object"]}),
]


class Traffic(Strict):
    """How a chain's packets arrive. Both directions are alike."""

    arrivals: Literal["poisson", "constant", "bursty"] = "poisson"
    """How its packets are spaced."""
    burst: Annotated[int, Field(ge=1, le=10_000)] = 1
    """For bursty arrivals: the packets in each burst. Bursts arrive as a Poisson process."""
    packet_size: PacketSizes = ((1000, 1.0),)
    """Bytes; `imix`, which is 64, 594 and 1518 as 7:4:1; weights like `{64: 3, 1500: 1}`; or a list of observed sizes.
    Default: 1000."""

    @model_validator(mode="after")
    def _burst_goes_with_bursty(self) -> Self:
        if self.arrivals == "bursty" and "burst" not in self.model_fields_set:
            raise BadValueError("bursty arrivals need a burst size", "add, for example, burst: 32")
        if self.arrivals != "bursty" and self.burst != 1:
            raise BadValueError("burst applies only to bursty arrivals", "add arrivals: bursty", "burst")
        return self

    @property
    def mean_bits(self) -> float:
        total = sum(weight for _, weight in self.packet_size)
        return 8 * sum(size * weight for size, weight in self.packet_size) / total
