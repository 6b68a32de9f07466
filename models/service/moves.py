"""What an operator asks in order to move a chain."""

from typing import Annotated

from pydantic import Field

from nfweave.models.fields import AboveZero, Share, Strict


class Move(Strict):
    """Where a running chain is to go."""

    device: str = Field(min_length=1, max_length=300)
    """Its name, as `GET /v1/devices` gives it."""
    function: str | None = Field(None, min_length=1, max_length=300)
    """The one function that moves. Default: all of the chain's."""
    share: Annotated[Share, AboveZero] = 1
    """How much of the chain's flows is to be there afterwards, by flow hash. Those that are there already count."""
