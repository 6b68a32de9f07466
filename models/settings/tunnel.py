"""Settings of the ESP tunnel. No message here may quote a value, as it could be a key in the wrong place."""

import re
from typing import Annotated, Any, Self

from pydantic import (
    ConfigDict,
    Field,
    PlainValidator,
    ValidationError,
    ValidatorFunctionWrapHandler,
    WithJsonSchema,
    WrapValidator,
    model_validator,
)

from nfweave.models.errors import BadValueError
from nfweave.models.fields import OneOrMany, Strict
from nfweave.models.rules import Prefix
from nfweave.models.settings.balancing import Address
from nfweave.models.settings.base import Settings

MAX_NETWORKS = 16

_FIRST_SPI = 256  # those below are reserved
_LAST_NUMBER = 2**32 - 1


def _key(*lengths: int) -> PlainValidator:
    def read(value: object) -> str:
        digits = value.lower().removeprefix("0x") if isinstance(value, str) else ""
        if len(digits) not in lengths or not re.fullmatch("[0-9a-f]+", digits):
            cause = f"the key is not {' or '.join(map(str, lengths))} hexadecimal digits"
            raise BadValueError(cause, "make one with: openssl rand -hex 32")
        return digits

    return PlainValidator(read)


def _number(first: int, last: int) -> PlainValidator:
    def read(value: object) -> int:
        if re.fullmatch("0x[0-9a-fA-F]{1,8}|[1-9][0-9]{0,9}", text := str(value)) and first <= int(text, 0) <= last:
            return int(text, 0)
        raise BadValueError(f"expected a whole number from {first} to {last:,}", "write it like 4096 or 0x1000")

    return PlainValidator(read)


def _unquoted(expected: str, example: str) -> WrapValidator:
    def read(value: object, usual: ValidatorFunctionWrapHandler) -> object:
        try:
            return usual(value)
        except ValidationError:
            raise BadValueError(f"expected {expected}", f"write it like {example}") from None

    return WrapValidator(read)


_TEXT = WithJsonSchema({"type": "string"})
_INTEGER_OR_TEXT = WithJsonSchema({"type": ["integer", "string"]})
_End = Annotated[Address, _unquoted("an address", "203.0.113.1")]
_Networks = Annotated[
    OneOrMany[Prefix], Field(max_length=MAX_NETWORKS), _unquoted(f"up to {MAX_NETWORKS} prefixes", "[10.1.0.0/16]")
]


class Association(Strict):
    """The keys of one direction."""

    model_config = ConfigDict(hide_input_in_errors=True)

    spi: Annotated[int, _number(_FIRST_SPI, _LAST_NUMBER), _INTEGER_OR_TEXT]
    """From 256."""
    encryption_key: Annotated[str, _key(32, 64), _TEXT] = Field(repr=False)
    """For AES-CBC: 32 or 64 hexadecimal digits."""
    integrity_key: Annotated[str, _key(64), _TEXT] = Field(repr=False)
    """For HMAC-SHA-256-128: 64 hexadecimal digits."""

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, data: Any) -> Any:
        if not isinstance(data, dict) or not cls.known_keys.issuperset(data):
            raise BadValueError("expected spi, encryption_key and integrity_key", "give those three and no other")
        return data


class TunnelConfig(Settings):
    """An ESP tunnel with given keys. The other end has the same, with the addresses and the directions swapped."""

    model_config = ConfigDict(hide_input_in_errors=True)

    local: _End
    """The source of the packets that it sends."""
    remote: _End
    """The other end, of the same IP version. Either version may be inside."""
    outbound: Association
    """For the packets that it sends."""
    inbound: Association
    """For those that it receives."""
    local_networks: _Networks = ()
    """Where packets that come out of the tunnel may be going. Default: anywhere."""
    remote_networks: _Networks = ()
    """Where they may be from. Default: anywhere."""
    anti_replay: Annotated[bool, _unquoted("true or false", "true")] = True
    """Drop a packet that has come before, and stop sending when the sequence numbers run out."""
    first_sequence: Annotated[int, _number(1, _LAST_NUMBER - 1), _INTEGER_OR_TEXT] = 1
    """The number of the first packet that it sends. Raise it to get past the other end's window after a restart."""

    @model_validator(mode="before")
    @classmethod
    def _given(cls, data: Any) -> Any:
        if not data:
            raise BadValueError("the tunnel has no addresses or keys", "give local, remote, outbound and inbound")
        return data

    @model_validator(mode="after")
    def _ends_fit_together(self) -> Self:
        if self.local.version != self.remote.version:
            raise BadValueError("the tunnel's ends are of different IP versions", "use one version", "remote")
        if self.inbound.integrity_key == self.outbound.integrity_key:
            cause = "both directions have one integrity key, so a packet could be sent back as a reply"
            raise BadValueError(cause, "give each direction its own keys", "inbound", "integrity_key")
        return self
