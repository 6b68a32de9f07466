"""A capture's packets and times, for a pipeline whose cycles take none of the capture's time.

On a real board, a packet has left long before its reply comes. Here they would be in the pipeline together, and could
meet the cores in another order. So packets go in bursts, and the pipeline empties after each.
"""

from collections.abc import Iterable, Iterator, Sequence

from nfweave.lab.replay.targets import Packet

_SECOND = 10**6
_START, _LONGEST_GAP, _END = 1 << 36, 1 << 40, 1 << 47
_PARKED_PACKETS, _PARKED_BYTES = 64, 8192
"""What a NAT can always hold while it asks the host."""
_ACROSS_FLOWS = {"rate_limiter", "syn_flood_detector"}
"""Their verdicts depend on the order of different flows' packets, which a NAT changes when it parks one."""
_IPV4, _TCP_OR_UDP = b"\x08\x00", (b"\x06", b"\x11")


class Clock:
    """From a capture's nanoseconds to the board's 48 bits of microseconds. As on a server, it never goes back."""

    def __init__(self) -> None:
        self.now = _START
        self._origin: int | None = None

    def at(self, nanoseconds: int) -> int:
        time = nanoseconds // 1000
        if self._origin is None or time - self._origin - self.now > _LONGEST_GAP:
            # A longer gap would end no more flows.
            target = self.now + (0 if self._origin is None else _LONGEST_GAP)
            self._origin = (time - target) // _SECOND * _SECOND
        self.now = min(max(self.now, time - self._origin), _END)
        return self.now


class Pacer:
    """For a chain of these cores. Times are in microseconds."""

    def __init__(self, cores: Sequence[str]) -> None:
        self._parks = "nat" in cores
        self._reorders = self._parks or len(cores) > 1
        self._most = 1 if self._parks and _ACROSS_FLOWS & set(cores[cores.index("nat") :]) else _PARKED_PACKETS

    def bursts(self, packets: Iterable[Packet]) -> Iterator[list[Packet]]:
        burst: list[Packet] = []
        ends: tuple[set[bytes | None], set[bytes | None]] = set(), set()
        count = size = 0
        for packet in packets:
            frame, reverse, time = packet
            end, opposed = _far_end(frame, reverse), ends[not reverse]
            crosses = self._reorders and opposed and (end is None or end in opposed or None in opposed)
            fills = self._parks and not reverse and (count == self._most or size + len(frame) > _PARKED_BYTES)
            if burst and (crosses or fills or time - burst[0].time >= _SECOND):
                yield burst
                burst, ends, count, size = [], (set(), set()), 0, 0
            burst.append(packet)
            ends[reverse].add(end)
            if not reverse:
                count, size = count + 1, size + len(frame)
        if burst:
            yield burst


def _far_end(frame: bytes, reverse: bool) -> bytes | None:
    """The address that no core changes. Packets with different ones share no state between the directions."""
    if frame[12:14] != _IPV4 or frame[23:24] not in _TCP_OR_UDP:
        return None
    return frame[26:30] if reverse else frame[30:34]
