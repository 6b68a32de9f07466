"""A capture's packets, for a pipeline whose cycles take none of the capture's time.

On a real board, a packet has left long before its reply comes. Here they would be in the pipeline together, and could
meet the cores in another order. So packets go in bursts, and the pipeline empties after each.
"""

from collections.abc import Iterable, Iterator, Sequence

from nfweave.fpga.registers import block
from nfweave.lab.replay.clock import TICKS
from nfweave.lab.replay.targets import Packet

_ACROSS_FLOWS = {"rate_limiter", "syn_flood_detector"}
"""Their verdicts depend on the order of different flows' packets. A NAT changes that too, when it parks one."""
_IPV4, _TCP_OR_UDP = b"\x08\x00", (b"\x06", b"\x11")


class Pacer:
    """For a chain of these cores. Times are in microseconds."""

    def __init__(self, cores: Sequence[str]) -> None:
        self._parks = "nat" in cores
        self._reorders = self._parks or len(cores) > 1
        self._one_state = bool(_ACROSS_FLOWS & set(cores))
        self._cells = self._cell_bytes = 1
        """What a NAT can always hold of one chain's packets while it asks the host."""
        if self._parks and not _ACROSS_FLOWS & set(cores[cores.index("nat") :]):
            sizes = block("nat").constants
            self._cells, self._cell_bytes = sizes["cells"] // 2, sizes["cell_bytes"]

    def bursts(self, packets: Iterable[Packet]) -> Iterator[list[Packet]]:
        burst: list[Packet] = []
        ends: tuple[set[bytes | None], set[bytes | None]] = set(), set()
        parked = 0
        for packet in packets:
            frame, reverse, time = packet
            end, opposed = None if self._one_state else _far_end(frame, reverse), ends[not reverse]
            crosses = self._reorders and opposed and (end is None or end in opposed or None in opposed)
            cells = -(-len(frame) // self._cell_bytes) if self._parks and not reverse else 0
            fills = cells and parked + cells > self._cells
            if burst and (crosses or fills or time - burst[0].time >= TICKS):
                yield burst
                burst, ends, parked = [], (set(), set()), 0
            burst.append(packet)
            ends[reverse].add(end)
            parked += cells
        if burst:
            yield burst


def _far_end(frame: bytes, reverse: bool) -> bytes | None:
    """The address that no core changes. Packets with different ones share no state between the directions."""
    if frame[12:14] != _IPV4 or frame[23:24] not in _TCP_OR_UDP:
        return None
    return frame[26:30] if reverse else frame[30:34]
