"""`Rig.play` for a device that takes its packets from Python."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

from nfweave.lab.replay.captures import file_header, record
from nfweave.lab.replay.directions import is_reply
from nfweave.lab.replay.libpcap import Captured, read_capture
from nfweave.lab.replay.targets import CaptureError, Packet, Played
from nfweave.models.progress import Progress, silent
from nfweave.models.rules import Match

_BATCH_PACKETS, _BATCH_BYTES = 4096, 8 << 20

Send = Callable[[Sequence[Packet]], Sequence[bytes | None]]


def play(
    send: Send, capture: Path, output: Path, forward: Sequence[Match] | None, progress: Progress = silent
) -> Played:
    """The capture is first read through, so that a damaged one is refused at once."""
    finer = Counter(each.time % 1000 > 0 for each in read_capture(capture))
    nanoseconds, total = finer[True] > 0, finer.total()
    reverse, read, written, replies = is_reply(forward), 0, 0, 0
    try:
        with output.open("wb") as stream:
            stream.write(file_header(nanoseconds))
            for batch in _batches(read_capture(capture)):
                progress("Replaying", read / total)
                packets = [Packet(frame, reverse(frame), time) for frame, time, _ in batch]
                left = [
                    record(frame, each.time, each.uncaptured, nanoseconds)
                    for each, frame in zip(batch, send(packets), strict=True)
                    if frame is not None
                ]
                stream.writelines(left)
                read, written = read + len(batch), written + len(left)
                replies += sum(each.reverse for each in packets)
    except OSError as error:
        raise CaptureError(f"the output cannot be written: {error.strerror}", in_output=True) from None
    return Played(read, written, replies)


def _batches(packets: Iterable[Captured]) -> Iterator[list[Captured]]:
    batch: list[Captured] = []
    size = 0
    for each in packets:
        batch.append(each)
        size += len(each.frame)
        if len(batch) == _BATCH_PACKETS or size >= _BATCH_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
