"""Gathers the pipeline's digests into lists, and holds back those that the controller has yet to acknowledge."""

import time
from collections.abc import Iterable, Iterator
from itertools import count
from typing import NamedTuple

from finsy.proto import p4i, p4r
from grpc import StatusCode

from nfweave.models.p4.runtime.schema import EntityError, shortest

_LONGEST_LIST = 4096
_MOST_UNACKNOWLEDGED = 65536


class Setting(NamedTuple):
    config: p4r.DigestEntry.Config | None


class Digests:
    """A pipeline has one kind of digest, at most."""

    def __init__(self, p4info: p4i.P4Info) -> None:
        self._id, self._sizes = 0, []
        for digest in p4info.digests:
            members = p4info.type_info.structs[digest.type_spec.struct.name].members
            self._id, self._sizes = digest.preamble.id, [each.type_spec.bitstring.bit.bitwidth // 8 for each in members]
        self._config: p4r.DigestEntry.Config | None = None
        self._gathered: dict[bytes, None] = {}
        self._first = 0
        self._list_ids = count(1)
        self._sent: dict[int, tuple[int, list[bytes]]] = {}
        """Each list that is unacknowledged, with when it went."""
        self._held_back: set[bytes] = set()

    def check(self, kind: int, entry: p4r.DigestEntry) -> Setting:
        self._check_id(entry.digest_id)
        if (kind == p4r.Update.INSERT) != (self._config is None):
            code = StatusCode.NOT_FOUND if self._config is None else StatusCode.ALREADY_EXISTS
            raise EntityError(f"the digest is {'not' if self._config is None else 'already'} enabled", code)
        config = entry.config
        if kind != p4r.Update.DELETE and min(config.max_timeout_ns, config.max_list_size, config.ack_timeout_ns) < 0:
            raise EntityError("a digest's timeouts and size cannot be negative")
        return Setting(None if kind == p4r.Update.DELETE else config)

    def configure(self, setting: Setting) -> None:
        self._config = setting.config

    def read(self, wanted: p4r.DigestEntry) -> Iterator[p4r.Entity]:
        if wanted.digest_id:
            self._check_id(wanted.digest_id)
        if self._config is not None:
            yield p4r.Entity(digest_entry=p4r.DigestEntry(digest_id=self._id, config=self._config))

    def acknowledge(self, ack: p4r.DigestListAck) -> None:
        if ack.digest_id != self._id:
            raise EntityError(f"there is no digest {ack.digest_id:#x}")
        self._release(ack.list_id)

    @property
    def due(self) -> int | None:
        """When `lists` has one to give, by the monotonic clock in ns."""
        return self._first + self._config.max_timeout_ns if self._gathered and self._config is not None else None

    def lists(self, digests: Iterable[bytes], now: int) -> Iterator[p4r.DigestList]:
        if (config := self._config) is None:
            self._gathered.clear()
            return
        while self._sent and (oldest := next(iter(self._sent))):
            if self._sent[oldest][0] + config.ack_timeout_ns > now and len(self._held_back) < _MOST_UNACKNOWLEDGED:
                break
            self._release(oldest)
        for digest in digests:
            if digest in self._gathered and not config.max_timeout_ns:
                yield self._list(config, now)
            if digest not in self._held_back:
                self._first = self._first if self._gathered else now
                self._gathered[digest] = None
                if len(self._gathered) >= min(config.max_list_size or _LONGEST_LIST, _LONGEST_LIST):
                    yield self._list(config, now)
        if self._gathered and now >= self._first + config.max_timeout_ns:
            yield self._list(config, now)

    def _list(self, config: p4r.DigestEntry.Config, now: int) -> p4r.DigestList:
        made = p4r.DigestList(digest_id=self._id, list_id=next(self._list_ids), timestamp=time.time_ns())
        for digest in self._gathered:
            members, at = made.data.add().struct.members, 0
            for size in self._sizes:
                # SWX keeps a field of over eight bytes in network order, and any other in the processor's.
                members.add(bitstring=shortest(int.from_bytes(digest[at : at + size], "big" if size > 8 else "little")))
                at += size
        if config.ack_timeout_ns:
            self._sent[made.list_id] = now, list(self._gathered)
            self._held_back.update(self._gathered)
        self._gathered = {}
        return made

    def _release(self, list_id: int) -> None:
        self._held_back.difference_update(self._sent.pop(list_id, (0, []))[1])

    def _check_id(self, digest_id: int) -> None:
        if not digest_id or digest_id != self._id:
            raise EntityError(f"there is no digest {digest_id:#x}", StatusCode.NOT_FOUND)
