"""The NAT ports that a chain has leased."""

from nfweave.models.plan import Part


class ChainPorts(Part):
    """Over all its public addresses and protocols, as its devices last reported them."""

    held: int
    """By flows."""
    spare: int
    """Leased ahead for new flows, on backups too."""
    bound_per_second: float
    """New flows that got a port."""
    refused_per_second: float
    """Packets that were dropped, as no port was left for their flow."""
