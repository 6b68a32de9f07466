"""Synapses, after Krishnan, Duttagupta and Buyya, "OpenPATH": what nodes/dpdk's synapses.c has counted of each flow."""

from collections.abc import Iterator
from ipaddress import ip_address

import numpy as np
from numpy.typing import NDArray

from nfweave.models.flow_pages import KEY_BYTES, Page
from nfweave.models.flows import FlowKey
from nfweave.models.settings.synapses import SynapseConfig

BLOCK = "count_synapses"

Rows = NDArray[np.void]
"""One for each flow, with its client as the source."""

_KEY = np.dtype(
    {
        "names": ["src", "dst", "src_port", "dst_port", "proto", "version"],
        "formats": ["V16", "V16", ">u2", ">u2", "u1", "u1"],
        "itemsize": KEY_BYTES,
    }
)
_MIRRORED = {"src": "dst", "dst": "src", "src_port": "dst_port", "dst_port": "src_port"}


def row_type(bins: int) -> np.dtype[np.void]:
    return np.dtype([("key", _KEY), ("packets", "<u2"), ("counts", "<u2", (bins,))])


def rows_of(page: Page, config: SynapseConfig) -> Rows:
    """Without the flows that have had no packet since the bins changed."""
    bins, table = len(config.bins), np.frombuffer(page.rows, "<i8").reshape(-1, page.width // 8)
    head = table.shape[1] - len(page.fields)

    def column(name: str, absent: int) -> NDArray[np.int64]:
        return table[:, head + page.fields.index(name)] if name in page.fields else np.full(len(table), absent)

    table = table[column("bins", 0) == config.digest]
    rows = np.zeros(len(table), row_type(bins))
    keys = np.ascontiguousarray(table[:, : KEY_BYTES // 8]).view(_KEY)[:, 0]
    back = column("opened", 0) == (-2 - page.texts.index("reverse") if "reverse" in page.texts else None)
    rows["key"], rows["packets"] = keys, column("packets", 0)
    for name, other in _MIRRORED.items():
        rows["key"][name][back] = keys[other][back]
    words = np.stack([np.maximum(column(f"counts_{n}", 0), 0) for n in range(-(-bins // 4))], axis=1)
    rows["counts"] = words.view("<u2")[:, :bins]
    return rows


def flows_of(rows: Rows) -> Iterator[tuple[FlowKey, int, list[int]]]:
    """Each one's key, packets and counts."""
    columns = rows["key"].tolist(), rows["packets"].tolist(), rows["counts"].tolist()
    for (src, dst, src_port, dst_port, proto, version), packets, counts in zip(*columns, strict=True):
        size = 4 if version == 4 else 16
        yield FlowKey(ip_address(src[:size]), ip_address(dst[:size]), proto, src_port, dst_port), packets, counts
