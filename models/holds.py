"""Packets that wait on a path while its flows' state catches up with them."""

from collections.abc import Mapping
from typing import NamedTuple


class Hold(NamedTuple):
    """The packets of these paths wait, in one bounded queue, before any function sees them. Probes do not.

    It starts with the `configure` that first gives it, and ends with one that does not, or after `seconds`. The packets
    then run in order, ahead of any later one of their flow, and are dropped if their path has gone. A packet that finds
    the queue full is dropped. A hold that has run out is still read back. A device may refuse a hold while another
    chain's is in force. A `configure` that changes nothing else is quick, however many flows there are.
    """

    paths: tuple[int, ...]
    seconds: float = 5


class Passage(NamedTuple):
    """What has become of one chain's packets on one device. Probes are not counted."""

    passed: Mapping[int, int]
    """By path: a count that rises with each packet that is run, and not with one that waits. Only its standing still
    means anything, so a device that cannot tell paths apart may give each the chain's count."""
    held: int = 0
    """The packets that the latest hold has queued, whether or not they still wait."""
    dropped: int = 0
    """Those that it had no room for."""
    room: int | None = None
    """The size of its queue in bytes, if it is known."""
