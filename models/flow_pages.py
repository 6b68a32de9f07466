"""Flow records packed in pages, which pass from device to device without being read on the way.

A row has a flow's key, version and hash, and then a cell of 64 bits for each of the page's fields. A cell holds a
number, -1 if the record lacks the field, or -2 less the index of one of the page's texts. The key is in network
order, and the rest is little-endian.
"""

import struct
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from ipaddress import IPv4Address, IPv6Address
from itertools import islice
from typing import NamedTuple, Protocol, cast, overload

from pydantic import TypeAdapter
from pydantic_core import to_json

from nfweave.models.drivers import Device
from nfweave.models.flows import Address, FlowKey, FlowRecord

PAGE = 4096
"""The records that are packed together. A device's own pages may have more."""
MAX_FIELDS = 64
KEY_BYTES, HASH_AT = 40, 44
FROM_NOW = "now"
"""A cursor that selects nothing, and leads to one for what changes from now on."""

_KEY = struct.Struct("!16s16sHHBB2x")
_VERSION_AT, _HEAD = 37, 48
_ABSENT = -1
_NAMES = TypeAdapter(tuple[tuple[str, ...], tuple[str, ...]])


@dataclass(frozen=True)
class Page:
    fields: tuple[str, ...] = ()
    texts: tuple[str, ...] = ()
    rows: bytes = b""

    @property
    def width(self) -> int:
        return _HEAD + 8 * len(self.fields)

    def __len__(self) -> int:
        return len(self.rows) // self.width

    def __bytes__(self) -> bytes:
        return b"\n".join((to_json((self.fields, self.texts)), self.rows))

    @classmethod
    def read(cls, data: bytes) -> "Page":
        """Raises ValueError, so that whatever is read can be unpacked."""
        names, _, rows = data.partition(b"\n")
        page = cls(*_NAMES.validate_json(names), rows)
        if len(page.fields) > MAX_FIELDS or len(rows) % page.width:
            raise ValueError(f"a page of flows has whole rows, of up to {MAX_FIELDS} fields")
        if rows[_VERSION_AT :: page.width].translate(None, b"\4\6"):
            raise ValueError("a flow is of neither IPv4 nor IPv6")
        cells, step = memoryview(rows).cast("q"), page.width // 8
        if rows and any(min(cells[at::step]) < _ABSENT - len(page.texts) for at in range(_HEAD // 8, step)):
            raise ValueError("a flow's record names a text that its page lacks")
        return page

    @classmethod
    def of(cls, records: Sequence[FlowRecord]) -> "Page":
        """Raises ValueError for what no row can hold."""
        fields = tuple(dict.fromkeys(name for record in records for name in record.state))
        texts: dict[str, int] = {}

        def cell(state: Mapping[str, int | str], name: str) -> int:
            value = state.get(name)
            if isinstance(value, str):
                return texts.setdefault(value, _ABSENT - 1 - len(texts))
            if value is not None and not (isinstance(value, int) and 0 <= value < 1 << 63):
                raise ValueError(f"a flow's record has a wrong `{name}`")
            return _ABSENT if value is None else value

        pack = _row(len(fields)).pack
        try:
            rows = [
                pack(_packed(key), version, flow_hash, *[cell(state, name) for name in fields])
                for key, flow_hash, version, state in records
            ]
        except struct.error:
            raise ValueError("a flow's record has a protocol, port, hash or version that is out of range") from None
        return cls(fields, tuple(texts), b"".join(rows))

    def unpack(self) -> Iterator[FlowRecord]:
        fields, texts = self.fields, self.texts
        for key, version, flow_hash, *cells in _row(len(fields)).iter_unpack(self.rows):
            src, dst, src_port, dst_port, proto, ip = _KEY.unpack(key)
            state = {
                name: cell if cell >= 0 else texts[_ABSENT - 1 - cell]
                for name, cell in zip(fields, cells, strict=True)
                if cell != _ABSENT
            }
            ends = _address(src, ip), _address(dst, ip)
            yield FlowRecord(FlowKey(*ends, proto, src_port, dst_port), flow_hash, version, state)


class Records(Sequence[FlowRecord]):
    """Pages that are unpacked only for a device that looks at their records."""

    __hash__ = None  # type: ignore[assignment]

    def __init__(self, *pages: Page) -> None:
        self.pages = pages

    @cached_property
    def _unpacked(self) -> list[FlowRecord]:
        return [record for page in self.pages for record in page.unpack()]

    def __len__(self) -> int:
        return sum(map(len, self.pages))

    def __iter__(self) -> Iterator[FlowRecord]:
        return iter(self._unpacked)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and self._unpacked == list(other)

    def __repr__(self) -> str:
        return repr(self._unpacked)

    @overload
    def __getitem__(self, at: int) -> FlowRecord: ...
    @overload
    def __getitem__(self, at: slice) -> Sequence[FlowRecord]: ...
    def __getitem__(self, at: int | slice) -> FlowRecord | Sequence[FlowRecord]:
        return self._unpacked[at]


class Keys(Collection[FlowKey]):
    """The same for the keys alone."""

    def __init__(self, *pages: Page) -> None:
        self.pages = pages

    @cached_property
    def _unpacked(self) -> dict[FlowKey, None]:
        return dict.fromkeys(record.key for page in self.pages for record in page.unpack())

    def __len__(self) -> int:
        return sum(map(len, self.pages))

    def __iter__(self) -> Iterator[FlowKey]:
        return iter(self._unpacked)

    def __contains__(self, key: object) -> bool:
        return key in self._unpacked


def record_pages(records: Iterable[FlowRecord]) -> Sequence[Page]:
    if isinstance(records, Records):
        return records.pages
    rest = iter(records)
    return [Page.of(some) for some in iter(lambda: list(islice(rest, PAGE)), [])]


def key_pages(keys: Iterable[FlowKey]) -> Sequence[Page]:
    return keys.pages if isinstance(keys, Keys) else record_pages(FlowRecord(key, 0, 0, {}) for key in keys)


class Reading(NamedTuple):
    """One step of a pass over a chain's flows on an instance."""

    pages: Sequence[Page]
    cursor: str
    """It takes the next read on with the pass. After the last step, it selects what has changed since the first."""
    more: bool


class Changes(NamedTuple):
    chains: Collection[str] | None
    """Those whose records have changed, or None if the device cannot tell."""
    cursor: str | None = None


class PagingDevice(Device, Protocol):
    """What a device may offer besides, if its tables are large."""

    def read_flows(self, instance: str, chain: str, cursor: str | None = None) -> Reading:
        """With no cursor, or one that it no longer knows, a pass has every flow.

        A role that it lacks has none, and gives an empty cursor.
        """

    def changed_flows(self, cursor: str | None = None) -> Changes:
        """Since the call that gave the cursor."""


def read_flows(device: Device, instance: str, chain: str, cursor: str | None = None) -> Reading:
    """A device that does not page gives a whole pass in one step."""
    if hasattr(device, "read_flows"):
        return cast(PagingDevice, device).read_flows(instance, chain, cursor)
    since = None if cursor == FROM_NOW else int(cursor) if cursor and cursor.isdecimal() else 0
    state = device.get_state([chain], flows_since=since)
    if chain not in state.chains or instance not in state.chains[chain].roles:
        return Reading((), "", more=False)
    return Reading(record_pages(state.flows.get((instance, chain), ())), str(state.mark), more=False)


def changed_flows(device: Device, cursor: str | None = None) -> Changes:
    return cast(PagingDevice, device).changed_flows(cursor) if hasattr(device, "changed_flows") else Changes(None)


def _row(fields: int) -> struct.Struct:
    return struct.Struct(f"<{KEY_BYTES}sIH2x{fields}q")


def _packed(key: FlowKey) -> bytes:
    src, dst, proto, src_port, dst_port = key
    if src.version != dst.version:
        raise ValueError(f"'{src}' and '{dst}' are not two addresses of one IP version")
    return _KEY.pack(src.packed, dst.packed, src_port, dst_port, proto, src.version)


@lru_cache(maxsize=1 << 16)
def _address(packed: bytes, version: int) -> Address:
    return IPv4Address(packed[:4]) if version == 4 else IPv6Address(packed)
