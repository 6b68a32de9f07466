"""The `slow` fault on a real node, so that overload can be tried at rates that any machine can send."""

from collections.abc import Mapping

from nfweave.models.units import SECOND
from nfweave.nodes.server.hosting import Hosted
from nfweave.nodes.server.processes import Processes


def slow_down(processes: Processes, instances: Mapping[str, Hosted], factor: float) -> None:
    """Each instance's costliest block sleeps for `factor` times what its profile allows the packets. 0 ends that."""
    for name, hosted in instances.items():
        if (profile := hosted.profile) and processes.up(hosted.link):
            block = max(range(len(hosted.blocks)), key=lambda index: hosted.blocks[index].cost)
            packet_ns = factor * SECOND / profile.packet_rate if profile.packet_rate else 0
            octet_ns = factor * 8 * SECOND / profile.throughput
            processes.call(hosted.link, "slow", instance=name, block=block, packet_ns=packet_ns, octet_ns=octet_ns)
