"""Labelled flows from captures, each with its full histograms. Packets are counted as synapses.c counts them."""

from array import array
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from nfweave.lab.replay.directions import Key, key_of
from nfweave.lab.replay.files import capture_at
from nfweave.lab.replay.libpcap import read_capture
from nfweave.lab.replay.targets import CaptureError
from nfweave.lab.synapses.labels import CLASH
from nfweave.models.errors import Fault, InputError
from nfweave.models.progress import Progress
from nfweave.models.settings.synapses import HISTOGRAMS, MAX_LENGTH, MAX_PACKETS
from nfweave.models.units import HOUR, MICROSECOND

MOST_PACKETS, MOST_FLOWS = 20_000_000, 1_000_000
"""Of one capture. The rest of it is not read."""
MTU = 1500

_LENGTHS = np.array([*range(MTU + 2), 2048, 4096, 9001, MAX_LENGTH + 1])
# Nothing is told apart below 1 ms, as a node reads its clock once a burst, and an idle one naps for that long.
_GAPS = np.array([0, *sorted({int(float(f"{each:.2g}")) for each in np.geomspace(1e3, HOUR // MICROSECOND, 176)})])
EDGES = dict(zip(HISTOGRAMS, (_LENGTHS, _LENGTHS, _GAPS), strict=True))
"""Between the cells of the full histograms."""
CELLS = sum(len(each) - 1 for each in EDGES.values())

_PLAIN_IPV4, _UNFRAGMENTED, _TCP_OR_UDP = b"\x08\x00\x45", (b"\0\0", b"\x40\0"), (b"\x06", b"\x11")
_NO_GAP, _REPORT_EVERY = 0xFFFFFFFF, 1 << 16


@dataclass(frozen=True)
class Flows:
    labels: NDArray[np.str_]
    groups: NDArray[np.int64]
    """Flows of one five-tuple, which an idle time parted, are in one group."""
    below: dict[str, NDArray[np.uint16]]
    """By histogram, flow and edge: the packets below that edge."""

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, which: NDArray[np.bool_] | NDArray[np.int64]) -> "Flows":
        return Flows(self.labels[which], self.groups[which], {name: each[which] for name, each in self.below.items()})

    @property
    def packets(self) -> NDArray[np.uint16]:
        return self.below["client_lengths"][:, -1] + self.below["server_lengths"][:, -1]


@dataclass(slots=True)
class _Conversation:
    label: str | None
    group: int
    flow: int = -1
    client: int = 0
    """Which of its two ends."""
    packets: int = 0
    last: int = 0


class Collector:
    """It keeps 10 bytes for each labelled packet, as only a sample of the flows gets histograms."""

    def __init__(self, idle: int, progress: Progress) -> None:
        self.labels: list[str] = []
        """By flow."""
        self.left_out: Counter[str] = Counter()
        """Flows that are `unlabelled` or `clashing`, and `packets` of no flow."""
        self.cut_short: list[Path] = []
        self._idle, self._progress, self._groups = idle, progress, array("q")
        self._ends, self._lengths, self._gaps = array("i"), array("H"), array("I")
        """For each packet. An end is twice its flow's number, and one more for the server."""

    def read(self, path: Path, label_of: Callable[[Key], str | None]) -> None:
        try:
            with capture_at(path) as capture:
                self._read(path, capture, label_of)
        except CaptureError as error:
            raise InputError(Fault(str(error), "give a whole pcap or pcapng capture", str(path))) from None

    @property
    def packets(self) -> NDArray[np.int64]:
        """By flow."""
        return np.bincount(np.asarray(self._ends) // 2, minlength=len(self.labels))

    @property
    def oversize(self) -> float:
        """The share of the packets."""
        return float(np.mean(np.asarray(self._lengths) > MTU))

    def flows(self, chosen: NDArray[np.int64]) -> Flows:
        rows = np.full(len(self.labels), -1, np.int32)
        rows[chosen] = np.arange(len(chosen))
        ends, lengths, gaps = map(np.asarray, (self._ends, self._lengths, self._gaps))
        rows = rows[ends // 2]
        sources = (lengths, ends % 2 == 0), (lengths, ends % 2 == 1), (gaps, gaps != _NO_GAP)
        below = {}
        for (name, edges), (values, counted) in zip(EDGES.items(), sources, strict=True):
            wanted, cells = counted & (rows >= 0), np.zeros((len(chosen), len(edges)), np.uint16)
            np.add.at(cells, (rows[wanted], np.searchsorted(edges, values[wanted], "right")), np.uint16(1))
            below[name] = np.cumsum(cells, axis=1, out=cells)
        return Flows(np.array(self.labels)[chosen], np.asarray(self._groups)[chosen], below)

    def _read(self, path: Path, capture: Path, label_of: Callable[[Key], str | None]) -> None:
        known: dict[Key | bytes, tuple[_Conversation, int]] = {}
        """By a packet's key, or by the bytes of a plain one's header that give the key. With the end that sent it."""
        conversations, now, done, size = 0, 0, 0, capture.stat().st_size
        for number, (frame, time, uncaptured) in enumerate(read_capture(capture, any_link=True)):
            done += len(frame) + 16
            if not number % _REPORT_EVERY:
                self._progress(f"Reading {path.name}", min(done / size, 1))
            if number == MOST_PACKETS or conversations == MOST_FLOWS:
                self.cut_short.append(path)
                return
            protocol = frame[23:24]
            plain = frame[12:15] == _PLAIN_IPV4 and frame[20:22] in _UNFRAGMENTED and protocol in _TCP_OR_UDP
            if not (found := plain and known.get(protocol + frame[26:38])):
                if (key := _key(frame, uncaptured)) is None:
                    self.left_out["packets"] += 1
                    continue
                if key not in known:
                    conversation, conversations = self._conversation(label_of(key)), conversations + 1
                    known[key[1], key[0], key[2], key[4], key[3]], known[key] = (conversation, 1), (conversation, 0)
                found = known[key]
                if plain:
                    known[protocol + frame[26:38]] = found
            now = time if time > now else now
            if found[0].label:
                self._count(*found, frame[16] << 8 | frame[17] if plain else _length(frame), now)

    def _conversation(self, label: str | None) -> _Conversation:
        if label in (None, CLASH):
            self.left_out["clashing" if label else "unlabelled"] += 1
            label = None
        return _Conversation(label, -1)

    def _count(self, each: _Conversation, end: int, length: int, now: int) -> None:
        gap = (now - each.last) // MICROSECOND
        if each.flow < 0 or now - each.last >= self._idle:
            each.flow, each.client, each.packets, gap = len(self.labels), end, 0, _NO_GAP
            each.group = each.flow if each.group < 0 else each.group
            self.labels.append(each.label or "")
            self._groups.append(each.group)
        each.last = now
        if each.packets < MAX_PACKETS:
            each.packets += 1
            self._ends.append(2 * each.flow + (end != each.client))
            self._lengths.append(length)
            self._gaps.append(gap)


def _key(frame: bytes, uncaptured: int) -> Key | None:
    """A capture of headers alone will do, if it has the ports and TCP's length."""
    return key_of(frame + bytes(min(uncaptured, MAX_LENGTH + 64)) if uncaptured else frame)


def _length(frame: bytes) -> int:
    l3 = 14 if frame[12:14] in (b"\x08\x00", b"\x86\xdd") else 18
    if frame[l3] >> 4 == 4:
        return int.from_bytes(frame[l3 + 2 : l3 + 4])
    return min(40 + int.from_bytes(frame[l3 + 4 : l3 + 6]), MAX_LENGTH)
