"""The hypervisor beside a native pipeline: that they do the same, and what a packet costs each."""

from collections.abc import Sequence

from nfweave.lab.hypervisor import Hypervisor
from nfweave.models.p4.allocation import Plane
from nfweave.nodes.p4.switch import Frame, Switch
from nfweave.scenarios.experiments.hypervdp.native import Native
from nfweave.scenarios.experiments.hypervdp.workload import oddities
from nfweave.scenarios.experiments.run import RunError

OURS, NATIVE = "nfweave", "Native SWX"
CONTESTANTS: dict[str, type[Hypervisor | Native]] = {OURS: Hypervisor, NATIVE: Native}
SIZES = 64, 128, 256, 512, 1024, 1518
NO_HYPER4 = "Hyper4 is not run here: it is a program for BMv2."


def host_alike(hypervisor: Hypervisor, native: Native, plane: Plane, traffic: Sequence[bytes]) -> None:
    """Gives it to both. They must then give the same packets and as many digests, for odd frames too."""
    hypervisor.host("policy", plane)
    native.host("policy", plane)
    frames = [Frame(data) for data in (*traffic, *oddities())]
    for frame, ours, theirs in zip(frames, hypervisor.run(frames), native.run(frames), strict=True):
        if sorted(ours) != sorted(theirs):
            raise RunError(f"for {', '.join(plane.guests)}, the two pipelines differ on the frame {frame.data.hex()}")
    if len(hypervisor.notices()) != len(native.notices()):
        raise RunError(f"for {', '.join(plane.guests)}, the two pipelines send different numbers of digests")


def looped(switch: Switch, traffic: Sequence[bytes], packets: int, port: int = 0) -> float:
    """The worker's CPU seconds for a packet, with copying it to a fresh buffer and freeing that."""
    timing = switch.loop((Frame(data, port) for data in traffic), packets)
    if timing.sent != packets:
        raise RunError(f"{timing.sent:,} of {packets:,} packets left the switch")
    return timing.seconds / packets
