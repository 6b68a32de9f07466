"""The store's keys: nfweave:{CHAIN:TABLE}KEY.

A cluster places a key by what is in its first braces. So one table lies on one shard, where a script can change several
of its keys at once, and tables spread over all the shards. Names are percent-encoded, so that none can close the
braces, pass for another's or act as a pattern.
"""

from binascii import crc_hqx
from itertools import count
from urllib.parse import quote

SLOTS = 16384


def prefix(chain: str, table: str) -> bytes:
    return b"nfweave:{%b:%b}" % (_quoted(chain), _quoted(table))


def chain_prefix(chain: str) -> bytes:
    return b"nfweave:{%b:" % _quoted(chain)


def chain_part(key: bytes) -> bytes:
    """As `chain_prefix` gives it."""
    return key[: key.find(b":", len(b"nfweave:")) + 1]


def slot_of(key: bytes) -> int:
    return crc_hqx(key[key.index(b"{") + 1 : key.index(b"}")], 0) % SLOTS


def marker(slots: range) -> bytes:
    """A key of no chain that lies in these slots."""
    return next(key for number in count() if slot_of(key := b"nfweave:{%d}marker" % number) in slots)


def _quoted(name: str) -> bytes:
    return quote(name, safe="/", errors="surrogatepass").encode()
