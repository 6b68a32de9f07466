"""Settings of the blocks that keep no state."""

import re
from typing import Annotated, Self

from pydantic import Field, PlainValidator, WithJsonSchema, model_validator

from nfweave.models.errors import BadValueError, shorten
from nfweave.models.fields import Strict
from nfweave.models.rules import MAX_RULES, Prefix
from nfweave.models.settings.base import Settings

_CODE_POINTS = {
    "ef": 46,
    **{f"cs{level}": 8 * level for level in range(8)},
    **{f"af{level}{drop}": 8 * level + 2 * drop for level in range(1, 5) for drop in range(1, 4)},
    **{str(number): number for number in range(64)},
}


def _code_point(value: object) -> int:
    if (number := _CODE_POINTS.get(str(value).lower())) is None:
        raise BadValueError(f"{shorten(value)} is not a DSCP", "write 0 to 63, or a name such as EF, AF41 or CS1")
    return number


def _mac(value: object) -> str:
    if not re.fullmatch(r"[0-9a-f]{2}(:[0-9a-f]{2}){5}", text := str(value).lower().replace("-", ":")):
        raise BadValueError(f"{shorten(value)} is not a MAC address", "write it like '02:00:00:00:00:01', in quotes")
    return text


Mac = Annotated[str, PlainValidator(_mac), WithJsonSchema({"type": "string"})]


class DscpConfig(Settings):
    dscp: Annotated[int, PlainValidator(_code_point), WithJsonSchema({"type": ["integer", "string"]})]
    """0 to 63, or a name such as EF, AF41 or CS1."""


class NextHop(Strict):
    to: Prefix
    """A destination prefix."""
    via: Mac
    """The next hop's MAC address."""


class RouterConfig(Settings):
    """The longest prefix that holds a packet's destination decides, in both directions."""

    routes: Annotated[tuple[NextHop, ...], Field(min_length=1, max_length=MAX_RULES)]
    """For both directions."""
    mac: Mac | None = None
    """The source of the frames that leave. Default: the address that each was sent to."""

    @model_validator(mode="after")
    def _one_route_to_a_prefix(self) -> Self:
        first: dict[object, int] = {}
        for index, route in enumerate(self.routes):
            if first.setdefault(route.to, index) != index:
                raise BadValueError(f"there are two routes to {route.to}", "keep one of them", "routes", index)
        return self
