"""Retrieval state: values that one device writes and any may look up."""

import math
from collections.abc import Mapping, Sequence
from concurrent.futures import Future
from typing import Any

from nfweave.state import keys as layout
from nfweave.state.proxy import StateProxy
from nfweave.state.wire import Argument, command

_IF_HELD = """
if redis.call('GET', KEYS[1]) ~= ARGV[1] then return 0 end
return redis.call('PEXPIRE', KEYS[1], ARGV[2])
"""


class Table:
    """One of a chain's tables. It holds nothing itself, so it costs nothing to make or to drop.

    It lies on one shard of a cluster. A future fails with StoreError or StoreAwayError. Each key of a batch is changed
    atomically, but the batch is not. Every value expires, so a chain that no one removes does not stay for ever.
    """

    def __init__(self, proxy: StateProxy, chain: str, name: str) -> None:
        self._proxy, self._cache = proxy, proxy.cache
        self._prefix = layout.prefix(chain, name)
        self._slot = layout.slot_of(self._prefix)

    def cached(self, key: bytes) -> bytes | None:
        """What the cache has. While the store is away, that does not age."""
        return self._cache.get([self._prefix + key], stale=not self._proxy.status.up)[0]

    def get(self, keys: Sequence[bytes], *, fresh: bool = False) -> Future[list[bytes | None]]:
        """From the cache where it can, unless `fresh`. That a key has no value is never cached."""
        names = self._names(keys)
        found = [None] * len(names) if fresh else self._cache.get(names, stale=not self._proxy.status.up)
        missing = [name for name, value in zip(names, found, strict=True) if value is None]

        def merge(values: list[bytes | None]) -> list[bytes | None]:
            self._cache.put(missing, values)
            if len(values) == len(found):
                return values
            fetched = iter(values)
            return [next(fetched) if value is None else value for value in found]

        if not missing:
            known: Future[list[bytes | None]] = Future()
            known.set_result(list(found))
            return known
        commands = [b"*2\r\n$3\r\nGET\r\n$%d\r\n%b\r\n" % (len(name), name) for name in missing]
        return self._proxy.send(self._slot, commands, merge)

    def claim(self, values: Mapping[bytes, bytes], seconds: float) -> Future[list[bytes]]:
        """Set each key that has no value, and give what each now holds: the caller's value, or an earlier one."""
        names, ours = self._names(values), list(values.values())

        def holders(earlier: list[bytes | None]) -> list[bytes]:
            held = [own if other is None else other for own, other in zip(ours, earlier, strict=True)]
            self._cache.put(names, held)
            return held

        return self._proxy.send(self._slot, _sets(names, ours, "NX", "GET", "PX", _ms(seconds)), holders)

    def put(self, values: Mapping[bytes, bytes], seconds: float) -> Future[None]:
        names, ours = self._names(values), list(values.values())
        return self._proxy.send(
            self._slot, _sets(names, ours, "PX", _ms(seconds)), lambda _: self._cache.put(names, ours)
        )

    def renew(self, values: Mapping[bytes, bytes], seconds: float) -> Future[list[bool]]:
        """Put off the expiry of each key that still holds this value, and say which did."""
        return self._expire(values, _ms(seconds))

    def release(self, values: Mapping[bytes, bytes]) -> Future[list[bool]]:
        """Remove each key that still holds this value, and say which did."""
        return self._expire(values, 0)

    def run(self, script: str, keys: Sequence[bytes], arguments: Sequence[Argument] = ()) -> Future[Any]:
        """Run Lua atomically. It must touch only these keys of the table, and give each that it makes an expiry."""
        names = self._names(keys)

        def result(replies: list[Any]) -> Any:
            self._cache.drop(names)
            return replies[0]

        return self._proxy.send(self._slot, [command("EVAL", script, len(names), *names, *arguments)], result)

    def _expire(self, values: Mapping[bytes, bytes], ms: int) -> Future[list[bool]]:
        names = self._names(values)

        def held(replies: list[int]) -> list[bool]:
            self._cache.drop(name for name, reply in zip(names, replies, strict=True) if not (reply and ms))
            return list(map(bool, replies))

        commands = [command("EVAL", _IF_HELD, 1, *pair, ms) for pair in zip(names, values.values(), strict=True)]
        return self._proxy.send(self._slot, commands, held)

    def _names(self, keys: Sequence[bytes] | Mapping[bytes, bytes]) -> list[bytes]:
        prefix = self._prefix
        return [prefix + key for key in keys]


def _ms(seconds: float) -> int:
    if not 0 < seconds < 1e9:
        raise ValueError(f"a value cannot last {seconds} s")
    return math.ceil(seconds * 1000)


def _sets(names: list[bytes], values: list[bytes], *options: Argument) -> list[bytes]:
    """A SET for each, from one template, which is faster than packing each."""
    head, tail = command("SET", "\0", "\0", *options).split(b"$1\r\n\0\r\n" * 2)
    template = head + b"$%d\r\n%b\r\n" * 2 + tail
    return [template % (len(name), name, len(value), value) for name, value in zip(names, values, strict=True)]
