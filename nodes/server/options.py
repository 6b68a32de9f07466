"""What a server's operator decides. None of it can be changed by the controller or a tenant."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class ServerOptions:
    ports: Sequence[str] = ()
    """DPDK's device arguments. With none, the node only replays captures."""
    workers: int = 1
    cores: Sequence[int] = ()
    """A worker is pinned to each, in place of `workers`."""
    memory_mb: int = 4096
    """For each process, without hugepages. It is taken only as it is used."""
    hugepages: bool = False
    mtu: int = 1600
    longest_sleep_us: int = 1000
    paired: bool = False
    """Packets from the first port leave by the second, and the other way round."""
    plugins: Sequence[Path] = ()
    isolated: Sequence[Path] = ()
    """Plug-ins that each get a process of their own, with every function that uses one of their blocks."""
    capacity: Mapping[str, float] = field(default_factory=dict)
    """A resource that is not here is not checked."""
    max_flows: int | None = None
    """The flows that an instance holds, unless its profile says fewer."""
    run_to_completion: bool = False
    """Every block runs on the worker that received the packet."""
    merge: bool = True
    parallel: bool = True
    skip_unknown: bool = False
    """For a lab: leave out the blocks that the node lacks."""
