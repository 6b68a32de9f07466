"""What the REST API shows of a chain's synapses."""

from datetime import datetime
from typing import Annotated

from pydantic import Field

from nfweave.models.fields import Name, Strict
from nfweave.models.plan import Part
from nfweave.models.service.resources import Page


class SynapseExport(Strict):
    min_packets: Annotated[int, Field(ge=1, le=0x7FFF)] = 1
    """Leave out the flows that have had fewer."""
    function: Name | None = None
    """Which of the chain's functions, if several keep synapses. Default: the first."""


class SynapseBin(Part):
    histogram: str
    """client_lengths, server_lengths or gaps."""
    range: str
    """As the chain's `config` has it."""
    total: int
    """Over all the flows."""


class SynapseSummary(Part):
    """The `result` of an export's operation."""

    bins: list[SynapseBin]
    flows: int
    complete: bool
    """False if the chain had more flows than an export holds."""


class Synapse(Part):
    src: str
    """The client: the end that sent the flow's first packet."""
    dst: str
    proto: int
    src_port: int
    dst_port: int
    packets: int
    counts: list[int]
    """One for each of the `bins`."""


class SynapsePage(SynapseSummary, Page[Synapse]):
    operation: str
    """The export's."""
    taken: datetime
