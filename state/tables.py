"""Retrieval state: values that one device writes and any may look up."""

import math
from collections.abc import Mapping, Sequence
from concurrent.futures import Future
from operator import itemgetter
from typing import Any

from nfweave.state import keys as layout
from nfweave.state.proxy import StateProxy
from nfweave.state.wire import Argument, command

_ONLY = itemgetter(0)


class Table:
    """One of a chain's tables. It holds nothing itself, so it costs nothing to make or to drop.

    It lies on one shard of a cluster. A future fails with StoreError or StoreAwayError. Every value expires, so no one
    need remove a chain that has gone.
    """

    def __init__(self, proxy: StateProxy, chain: str, name: str) -> None:
        self._proxy, self._prefix = proxy, layout.prefix(chain, name)
        self._slot = layout.slot_of(self._prefix)

    def claim(self, values: Mapping[bytes, bytes], seconds: float) -> Future[list[bytes]]:
        """Set each key that has no value, and give what each now holds: the caller's value, or an earlier one.

        Each key is claimed atomically, but the batch is not.
        """
        if not 0 < seconds < 1e9:
            raise ValueError(f"a value cannot last {seconds} s")
        ours, length = list(values.values()), len(self._prefix)
        # Filling in one template is faster than packing each command.
        blank = command("SET", "\0", "\0", "NX", "GET", "PX", math.ceil(seconds * 1000))
        pair = b"$%d\r\n" + self._prefix.replace(b"%", b"%%") + b"%b\r\n$%d\r\n%b\r\n"
        template = blank.replace(b"$1\r\n\0\r\n" * 2, pair)
        commands = [template % (length + len(key), key, len(value), value) for key, value in values.items()]

        def holders(earlier: list[bytes | None]) -> list[bytes]:
            return [own if other is None else other for own, other in zip(ours, earlier, strict=True)]

        return self._proxy.send(self._slot, b"".join(commands), len(commands), holders)

    def run(self, script: str, keys: Sequence[bytes], arguments: Sequence[Argument] = ()) -> Future[Any]:
        """Run Lua atomically. It must touch only these keys of the table, and give each that it makes an expiry."""
        names = [self._prefix + key for key in keys]
        return self._proxy.send(self._slot, command("EVAL", script, len(names), *names, *arguments), 1, _ONLY)
