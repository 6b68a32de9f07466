"""How well protected chains are kept, as the lease holder last reported it."""

from pydantic import Field

from nfweave.models.plan import Part


class Replicated(Part):
    chains: int = 0
    """Those whose flow records are copied to a backup."""
    lag_seconds: float = 0
    """A backup may lack what changed this long ago. It is the worst of the last second, over all chains."""
    renewal_seconds: float = 0
    """Since the least recently renewed backup was rid of ended flows, and had the others' timers started again."""


class Failovers(Part):
    count: int = 0
    """Of chains."""
    seconds: float = 0
    """From a device's silence until the packets went elsewhere, for all of them together."""
    last_seconds: float | None = None


class Protection(Part):
    """As it is stored."""

    replicated: Replicated = Field(default_factory=Replicated)
    onto_backups: Failovers = Field(default_factory=Failovers)
    onto_new_routes: Failovers = Field(default_factory=Failovers)


class Exposed(Part):
    id: str
    name: str
    tenant: str | None


class ProtectionView(Protection):
    protected: int
    """Chains that run with the backups that their `min_availability` calls for."""
    exposed: int
    """Those that run without them, after a failure."""
    first_exposed: list[Exposed]
    """Up to 100."""
