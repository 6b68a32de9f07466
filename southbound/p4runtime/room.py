"""A chain's hold, in the switch's one waiting room. The switch keeps the deadline, as this process may die."""

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

from nfweave.models.drivers import DriverError, RefusedError
from nfweave.models.holdings import ChainConfig
from nfweave.models.holds import Hold
from nfweave.models.p4.changes import Pause
from nfweave.southbound.p4runtime.connection import Connection
from nfweave.southbound.p4runtime.memory import status
from nfweave.southbound.p4runtime.mirror import Mirror

BYTES = 1 << 25
"""As in nodes/p4/swx/room.c."""
_POLL_SECONDS, _PATIENCE = 0.002, 30


def waited(found: Mapping[str, Any], chain: str) -> tuple[int, int]:
    """From the switch's status: the packets that the chain's hold has queued, and those that it had no room for."""
    room = found["room"]
    return (room["queued"], room["lost"]) if room["owner"] == chain else (0, 0)


@contextmanager
def following(connection: Connection, mirror: Mirror, chain: str, config: ChainConfig | None) -> Iterator[None]:
    """Around a chain's change. A hold starts before it, and ends after it."""
    room, config, old = status(connection)["room"], config or ChainConfig({}, {}), mirror.chains.get(chain)
    before: Hold | None = old.config.hold if old else None
    new = config.hold if config.hold != before else None
    own = room["busy"] and room["owner"] == chain
    if room["busy"] and not own and (new or config.paths.keys() & room["paths"]):
        raise RefusedError("another chain's packets are in its waiting room")
    if new:
        if own and not set(new.paths) >= set(room["paths"]):
            _end(connection, mirror, chain)
        mirror.pause(Pause(chain, new.paths, new.seconds))
    try:
        yield
    except Exception:
        with suppress(DriverError):  # it then runs out
            if new and not own:
                _end(connection, mirror, chain)
        raise
    if own and not config.hold:
        _end(connection, mirror, chain)


def _end(connection: Connection, mirror: Mirror, chain: str) -> None:
    mirror.pause(Pause(chain))
    deadline = time.monotonic() + _PATIENCE
    while status(connection)["room"]["busy"]:
        if time.monotonic() > deadline:
            raise DriverError("packets are stuck in its waiting room")
        time.sleep(_POLL_SECONDS)
