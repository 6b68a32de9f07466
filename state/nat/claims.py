"""What the store holds for a pool: each holder's claim, as a set of ports.

There is one operation. It writes the caller's claim and reads all others in the same step. So of two holders that ask
for a port, the later sees the earlier, and goes without. Claims may overlap: a flow's port is claimed wherever the flow
has a record, whoever gave it out, and it is free only when the last claim lets go.
"""

import secrets
import time
import zlib
from collections import defaultdict
from concurrent.futures import Future
from functools import lru_cache, reduce
from hashlib import sha256
from ipaddress import IPv4Address
from operator import or_
from typing import Any, NamedTuple

from nfweave.models.stocks import SET_BYTES, Pool
from nfweave.state.nat.times import Times
from nfweave.state.proxy import StateProxy
from nfweave.state.tables import Table
from nfweave.state.wire import Argument

# A hash with two fields for each holder: its head, and under '+holder' its ports. ARGV is the epoch, how long lapsed
# claims are kept, the editions that the caller knows, and then claims to write, with the caller's own first.
_EXCHANGE = """
local clock = redis.call('TIME')
local now = clock[1] * 1000 + math.floor(clock[2] / 1000)
local function parts(head) return string.match(head, '(%d+) (%S+) (%S+) (%S+) (%d+)') end
for at = 4, #ARGV, 7 do
  local holder, edition, life, due, epoch, reserved, ports = unpack(ARGV, at, at + 6)
  local had, _, _, written = parts(redis.call('HGET', KEYS[1], holder) or '0 0 0 0 0')
  local ahead = edition - had
  if ahead > 0 or (ahead == 0 and (at == 4 or written ~= ARGV[1])) then
    local head = string.format('%s %d %d %s %s', edition, now + life, due == 'left' and 0 or now + due, epoch, reserved)
    redis.call('HSET', KEYS[1], holder, head, '+' .. holder, ports)
  end
end
local known, others, last = {}, {}, now
for each in string.gmatch(ARGV[3], '%S+') do known[each] = true end
for _, holder in ipairs(redis.call('HKEYS', KEYS[1])) do
  if string.sub(holder, 1, 1) ~= '+' then
    local edition, ends, due, epoch, reserved = parts(redis.call('HGET', KEYS[1], holder))
    local kept = ends + (redis.call('HSTRLEN', KEYS[1], '+' .. holder) > 0 and ARGV[2] or 0)
    last = math.max(last, kept)
    if kept <= now then
      redis.call('HDEL', KEYS[1], holder, '+' .. holder)
    elseif holder ~= ARGV[4] then
      local ports = not known[holder .. '/' .. edition] and redis.call('HGET', KEYS[1], '+' .. holder)
      others[#others + 1] = {holder, tonumber(edition), ends - now, due ~= '0' and due - now, epoch, reserved, ports}
    end
  end
end
redis.call('PEXPIRE', KEYS[1], string.format('%d', last - now))
return others
"""


class Claim(NamedTuple):
    """Its times are in seconds from when it was read or is written."""

    edition: int
    """Rises when its ports change."""
    life: float
    due: float | None
    """A holder that runs will have written again by then. None: it takes no more ports."""
    epoch: str
    """The store's, when the claim was last known to be whole."""
    reserved: int
    """How many of the pool's ports its chain has reserved."""
    packed: bytes
    """Its ports. Those of dead holders are kept for an hour, and unpacked they would take 8 kB each."""


class Claims:
    """One holder's view of a pool."""

    def __init__(self, proxy: StateProxy, pool: Pool, holder: str, times: Times) -> None:
        # It is no chain's, as chains may share an address.
        self._table, self._key = Table(proxy, "", f"ports/{IPv4Address(pool.address)}"), b"%d" % pool.proto
        self._holder, self._times = holder, times
        self._edition, self._ports, self._packed = 1, 0, b""
        self.others: dict[str, Claim] = {}
        self.epoch: str | None = None
        """In which `others` was read."""
        self._read = 0.0
        self.taken = self.lapsed = 0
        """The ports of others' claims that are in force, and of those that are not."""
        self._lapsed: frozenset[bytes] = frozenset()

    def write(self, ports: int, due: float | None, epoch: str, reserved: int = 0) -> Future[Any]:
        """A store that may have lost the others' claims is also given those, as they were last seen."""
        if ports != self._ports:
            self._edition, self._ports, self._packed = self._edition + 1, ports, _pack(ports)
        rows = _row(self._holder, Claim(self._edition, self._times.lease, due, epoch, reserved, self._packed))
        for holder, claim in self.others.items() if epoch != self.epoch else ():
            # One that had stopped writing has claimed nothing since, so no one need wait for it.
            if claim.due is not None and claim.due < 0 and claim.epoch == self.epoch:
                rows += _row(holder, claim._replace(epoch=epoch, due=claim.due - (time.monotonic() - self._read)))
            else:
                rows += _row(holder, claim._replace(epoch=epoch) if claim.due is None else claim)
        known = " ".join(f"{holder}/{claim.edition}" for holder, claim in self.others.items())
        return self._table.run(_EXCHANGE, [self._key], [epoch, _ms(self._times.lapsed), known, *rows])

    def read(self, reply: list[list[Any]], epoch: str) -> None:
        others = {}
        for name, edition, life, due, written, reserved, packed in reply:
            holder = name.decode()
            ports = self.others[holder].packed if packed is None else packed
            due = None if due is None else due / 1000
            others[holder] = Claim(edition, life / 1000, due, written.decode(), int(reserved), ports)
        self.taken = _union(frozenset(each.packed for each in others.values() if each.life > 0 and each.packed))
        if (lapsed := frozenset(each.packed for each in others.values() if each.life <= 0)) != self._lapsed:
            self._lapsed, self.lapsed = lapsed, _union(lapsed)
        self.others, self.epoch, self._read = others, epoch, time.monotonic()

    def unmet(self, own: int, reserved: int) -> tuple[int, int]:
        """How many ports the other chains have reserved and not claimed, and the same for its own."""
        ours = chain_of(self._holder)
        claimed, wanted = defaultdict(int, {ours: own}), defaultdict(int, {ours: reserved})
        for holder, claim in self.others.items():
            if claim.reserved and claim.life > 0:
                chain = chain_of(holder)
                claimed[chain] |= _unpack(claim.packed)
                wanted[chain] = max(wanted[chain], claim.reserved)
        unmet = {chain: max(wanted[chain] - ports.bit_count(), 0) for chain, ports in claimed.items()}
        return sum(unmet.values()) - unmet[ours], unmet[ours]

    @property
    def empty(self) -> bool:
        """Whether the last claim written was."""
        return not self._ports

    @property
    def holders(self) -> list[str]:
        """The others that may take more."""
        return [holder for holder, claim in self.others.items() if claim.life > 0 and claim.due is not None]

    @property
    def whole(self) -> bool:
        """False while a holder from before the store's epoch has not written, and so may have more than it shows."""
        return all(self.others[holder].epoch == self.epoch for holder in self.holders)

    @property
    def overdue(self) -> float:
        """For so long, some holder may have had flows whose ports it has not claimed."""
        return max([0, *(-claim.due for claim in self.others.values() if claim.life > 0 and claim.due is not None)])


def new_holder(chain: str) -> str:
    return f"{sha256(chain.encode(errors='surrogatepass')).hexdigest()[:12]}.{secrets.token_hex(8)}"


def chain_of(holder: str) -> str:
    """A digest of its name."""
    return holder.partition(".")[0]


def _row(holder: str, claim: Claim) -> list[Argument]:
    return [
        holder,
        claim.edition,
        _ms(claim.life),
        "left" if claim.due is None else _ms(claim.due),
        claim.epoch,
        claim.reserved,
        claim.packed,
    ]


def _ms(seconds: float) -> int:
    return round(seconds * 1000)


def _pack(ports: int) -> bytes:
    return zlib.compress(ports.to_bytes(SET_BYTES, "little"), 1) if ports else b""


@lru_cache(maxsize=16)  # holders that have left mostly see the same claims
def _union(claims: frozenset[bytes]) -> int:
    return reduce(or_, map(_unpack, filter(None, claims)), 0)


@lru_cache(maxsize=32)  # so a device's holders of one pool share their copies
def _unpack(packed: bytes) -> int:
    return int.from_bytes(zlib.decompressobj().decompress(packed, SET_BYTES), "little")
