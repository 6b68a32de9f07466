"""Tenants and tokens, as operators write and see them."""

import time
from datetime import UTC, datetime
from typing import Annotated, Self

from pydantic import AfterValidator, Field, PlainValidator, StrictBool, StrictStr, WithJsonSchema, model_validator

from nfweave.models.errors import BadValueError, shorten
from nfweave.models.fields import MAX_NAME_LENGTH, Rate, Strict, checked_name
from nfweave.models.plan import Part
from nfweave.models.rules import Prefix
from nfweave.models.units import SECOND, SPAN

MAX_PREFIXES = 1000


def _expiry(value: object) -> float:
    text, now = str(value).strip(), time.time()
    try:
        moment = datetime.fromisoformat(text.upper())
        seconds = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() - now
    except ValueError:
        try:
            seconds = SPAN.parse(text) / SECOND
        except BadValueError:
            raise BadValueError(f"{shorten(value)} is not a time", "write 30d or 2031-01-31T00:00:00Z") from None
    if not 0 < seconds <= SPAN.most / SECOND:
        raise BadValueError(f"{shorten(value)} is not within the next ten years", "write a time like 30d")
    return now + seconds


Text = Annotated[StrictStr, Field(min_length=1, max_length=MAX_NAME_LENGTH), AfterValidator(checked_name)]
Expiry = Annotated[float, PlainValidator(_expiry), WithJsonSchema({"type": "string", "examples": ["30d"]})]


class TenantTerms(Strict):
    """What a tenant may book."""

    prefixes: Annotated[tuple[Prefix, ...], Field(max_length=MAX_PREFIXES)] | None = None
    """Its chains' `match.src` and `nat.public` lie inside these."""
    max_chains: Annotated[int, Field(ge=0, le=10**9, strict=True)] | None = None
    """Default: no limit."""
    max_rate: Rate | None = None
    """For both directions of all its chains together. Default: no limit."""


class TenantEntry(TenantTerms):
    name: Text


class TenantPatch(TenantTerms):
    """A key that is left out stays as it is, and a null lifts the limit. `prefixes` replaces the whole list."""

    name: Text | None = None
    """It cannot change."""


class Standing(Part):
    prefixes: list[str]
    max_chains: int | None
    max_rate: str | None
    max_rate_bps: int | None
    chains: int
    """How many count towards `max_chains`."""
    rate_bps: int
    """What counts towards `max_rate`."""


class Tenant(Standing):
    name: str
    created: datetime


class Me(Standing):
    """An operator has no limits, and its figures are those of the operators' own chains."""

    tenant: str | None
    operator: bool
    driver: str
    """What runs the chains. With `simulated`, no packet is carried, and measurements are simulated too."""


class TokenEntry(Strict):
    """Give either `tenant` or `operator`."""

    tenant: Text | None = None
    operator: StrictBool | None = None
    label: Text | None = None
    """What it is for."""
    expires: Expiry | None = None
    """An RFC 3339 time, or how long from now. Default: never."""

    @model_validator(mode="after")
    def _has_one_holder(self) -> Self:
        if bool(self.operator) == (self.tenant is not None):
            raise BadValueError("a token is for either a tenant or an operator", "give one of the two")
        return self


class Token(Part):
    id: str
    """Its name in the audit log and the access log. It is not secret."""
    tenant: str | None
    operator: bool
    label: str | None
    created: datetime
    expires: datetime | None
    revoked: datetime | None


class NewToken(Token):
    token: str
    """The secret. It is shown only here."""
