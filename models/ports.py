"""Which outside address and port a NAT gives a flow. Every kind of device chooses as nodes/dpdk's ports.c does."""

from bisect import bisect
from collections import Counter
from collections.abc import Callable, Iterator
from functools import lru_cache
from ipaddress import IPv4Address, IPv4Network
from typing import NamedTuple

from nfweave.models.connections import ICMP, TCP
from nfweave.models.flows import HASHES, Address, FlowKey
from nfweave.models.stocks import Inside, Outside, Pool, Stock, from_rows

FIRST_PORT = 1024
ADDRESSES_USED = 256
"""Of a longer prefix."""
ADDRESSES_TRIED = 16
ATTEMPTS = 4

_STRIDE = 101
"""Each attempt starts this many high bytes further on."""
HIGH_BYTES = (1 << 256) - (1 << FIRST_PORT // 256)
_EVERY_PORT = [HIGH_BYTES] * 256
_MOST_SHARERS = 0xFFFF

_Endpoint = tuple[Address, int, int]


class Binding(NamedTuple):
    address: IPv4Address
    port: int

    def outside(self, key: FlowKey) -> FlowKey:
        """The flow's key once it is translated."""
        return key._replace(src=self.address, src_port=self.port)


class Ports:
    """What one chain's flows hold. With a `stock`, it gives out only the ports that are leased to it."""

    def __init__(self, stock: Stock | None = None) -> None:
        self._rows: dict[tuple[int, int, int], int] = {}
        """By address, protocol and a port's low byte: a bit for each high byte that is taken."""
        self._mapped: dict[_Endpoint, Binding] = {}
        self._sharers: Counter[_Endpoint] = Counter()
        self._held: dict[FlowKey, tuple[Binding, bool]] = {}
        """With whether the flow shares it with others of its inside endpoint."""
        self._extras: Counter[tuple[Binding, int]] = Counter()
        """With a stock, by binding and protocol: its holders past the first."""
        self._stock = stock
        if stock:
            stock.holder = self

    def take(
        self,
        key: FlowKey,
        public: IPv4Network,
        hashes: tuple[int, int] = (0, HASHES),
        in_use: Callable[[FlowKey], bool] = lambda _: False,
    ) -> Binding | None:
        """Choose and hold a binding for a flow that has none. None if no port is left.

        `in_use` says whether a flow has this outside key already, as one that another device bound may. Call
        `confirm` once the flow has its entry, or else `release`.
        """
        if not self._stock:
            return self._take(key, public, hashes, in_use)
        with self._stock.lock:
            if not (binding := self._take(key, public, hashes, in_use)):
                self._stock.count(None, refused=True)
            return binding

    def confirm(self, key: FlowKey) -> None:
        """Only now is a leased port spent, so a flood that finds the table full wastes none."""
        if self._stock:
            (address, port), shared = self._held[key]
            with self._stock.lock:
                self._stock.spend(Pool(int(address), key.proto), port)
                self._stock.count((_inside(_endpoint(key)), (int(address), port)) if shared else None)

    def held(self, pool: Pool) -> int:
        return from_rows([self._rows.get((*pool, low), 0) for low in range(256)])

    def mapped(self) -> dict[Inside, Outside]:
        return {_inside(endpoint): (int(address), port) for endpoint, (address, port) in self._mapped.copy().items()}

    def _take(
        self, key: FlowKey, public: IPv4Network, hashes: tuple[int, int], in_use: Callable[[FlowKey], bool]
    ) -> Binding | None:
        lows = _low_bytes(key.src_port & 0xFF, key.dst_port & 0xFF, (0, HASHES) if key.proto == ICMP else hashes)
        for attempt in range(ATTEMPTS):
            binding = self._mapped.get(_endpoint(key))
            fits = binding and binding.address in public and binding.port & 0xFF in lows
            if not (binding and fits and not attempt and self._join(key)):
                binding = next(self._free(key, public, lows, attempt), None)
                if binding is None:
                    return None
                self._hold(key, binding)
            if not in_use(binding.outside(key)):
                return binding
            self.release(key)
        return None

    def adopt(self, key: FlowKey, binding: Binding) -> None:
        """Hold what another device chose. Two may have given out one port, towards different destinations."""
        if self._mapped.get(_endpoint(key)) == binding and self._join(key):
            return
        if binding.port >= FIRST_PORT and not self._is_held(key, binding):
            self._hold(key, binding)
        elif binding.port >= FIRST_PORT and self._stock:
            self._extras[binding, key.proto] += 1
            self._held[key] = binding, False
        if self._stock:
            with self._stock.lock:
                self._stock.spend(Pool(int(binding.address), key.proto), binding.port)

    def release(self, key: FlowKey) -> None:
        """The flow has ended. Its port is free once no other flow shares it."""
        if key not in self._held:
            return
        binding, shared = self._held.pop(key)
        if shared:
            endpoint = _endpoint(key)
            self._sharers[endpoint] -= 1
            if self._sharers[endpoint]:
                return
            del self._sharers[endpoint], self._mapped[endpoint]
        if self._extras and (extra := (binding, key.proto)) in self._extras:
            self._extras[extra] -= 1
            if not self._extras[extra]:
                del self._extras[extra]
            return
        row = _row(key, binding)
        self._rows[row] &= ~(1 << (binding.port >> 8))
        if not self._rows[row]:
            del self._rows[row]

    def _free(self, key: FlowKey, public: IPv4Network, lows: bytes, attempt: int) -> Iterator[Binding]:
        """The nearest free port of each row that may be used, best first."""
        if self._stock and not attempt and (hinted := self._stock.hinted(_inside(_endpoint(key)))):
            binding = Binding(IPv4Address(hinted[0]), hinted[1])
            if binding.address in public and binding.port & 0xFF in lows and not self._is_held(key, binding):
                yield binding
        addresses = min(public.num_addresses, ADDRESSES_USED)
        first, second, third, fourth = key.src.packed
        start = (key.src_port >> 8) + attempt * _STRIDE & 0xFF
        for step in range(min(addresses, ADDRESSES_TRIED)):
            # A client's own address follows from its bytes alone, so every replica gives it the same.
            address = int(public.network_address) + ((first ^ second ^ third ^ fourth) + step) % addresses
            usable = self._stock.spare(Pool(address, key.proto)) if self._stock else _EVERY_PORT
            for low in lows:
                if free := usable[low] & ~self._rows.get((address, key.proto, low), 0):
                    onward = free >> start << start or free
                    yield Binding(IPv4Address(address), (onward & -onward).bit_length() - 1 << 8 | low)
            if self._stock:
                self._stock.want(Pool(address, key.proto))

    def _is_held(self, key: FlowKey, binding: Binding) -> bool:
        return bool(self._rows.get(_row(key, binding), 0) >> (binding.port >> 8) & 1)

    def _hold(self, key: FlowKey, binding: Binding) -> None:
        row, endpoint = _row(key, binding), _endpoint(key)
        self._rows[row] = self._rows.get(row, 0) | 1 << (binding.port >> 8)
        if endpoint in self._mapped:
            self._held[key] = binding, False
        else:
            self._mapped[endpoint] = binding
            self._join(key)

    def _join(self, key: FlowKey) -> bool:
        endpoint = _endpoint(key)
        if self._sharers[endpoint] == _MOST_SHARERS:
            return False
        self._sharers[endpoint] += 1
        self._held[key] = self._mapped[endpoint], True
        return True


def _endpoint(key: FlowKey) -> _Endpoint:
    return key.src, key.src_port, key.proto


def _inside(endpoint: _Endpoint) -> Inside:
    return int(endpoint[0]), endpoint[1], endpoint[2]


def _row(key: FlowKey, binding: Binding) -> tuple[int, int, int]:
    return int(binding.address), key.proto, binding.port & 0xFF


def _low_bytes(own: int, far: int, hashes: tuple[int, int]) -> bytes:
    """Those that an outside port may have, so that replies take the flow's route. The flow's own is first."""
    lows = _routed(far, hashes)
    onward = bisect(lows, own)
    return bytes([own]) + lows[onward:] + lows[:onward].removesuffix(bytes([own]))


@lru_cache(maxsize=4096)
def _routed(far: int, hashes: tuple[int, int]) -> bytes:
    key = FlowKey(IPv4Address(0), IPv4Address(0), TCP, 0, far)
    return bytes(low for low in range(256) if hashes[0] <= key._replace(src_port=low).flow_hash() < hashes[1])
