"""The store's keys: nfweave:{CHAIN:TABLE}KEY.

A cluster places a key by what is in its first braces. So one table lies on one shard, where a script can change several
of its keys at once, and tables spread over all the shards. Names are percent-encoded, so that none can close the
braces or pass for another's.
"""

from binascii import crc_hqx
from collections.abc import Iterator
from itertools import count
from urllib.parse import quote

SLOTS = 16384


def prefix(chain: str, table: str) -> bytes:
    return b"nfweave:{%b:%b}" % (_quoted(chain), _quoted(table))


def slot_of(key: bytes) -> int:
    return crc_hqx(key[key.index(b"{") + 1 : key.index(b"}")], 0) % SLOTS


def markers() -> Iterator[bytes]:
    """Keys of no chain. Sooner or later one lies in each slot."""
    return (b"nfweave:{%d}marker" % number for number in count())


def _quoted(name: str) -> bytes:
    return quote(name, safe="/", errors="surrogatepass").encode()
