"""Labelled traffic for the three cases of Krishnan, Duttagupta and Buyya, "OpenPATH", Table 6.

It is drawn from the models below, so it shows how the method behaves and not how real traffic does.
"""

import csv
import struct
from collections.abc import Callable
from ipaddress import IPv4Address
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from nfweave.lab.replay.captures import file_header, record

Packets = tuple[NDArray[np.bool_], NDArray[np.float64], NDArray[np.float64]]
"""Whether each is the server's, its IP length, and the seconds before it."""
Model = Callable[[np.random.Generator], tuple[str, Packets]]


def covert(random: np.random.Generator) -> tuple[str, Packets]:
    """Video calls. Half carry a tunnel, which puts its own records in place of a tenth of the frames."""
    count, tunnel = random.integers(60, 300), random.random() < 0.5
    lengths = random.normal(random.uniform(500, 1000), random.uniform(100, 300), count)
    if tunnel:
        lengths = np.where(random.random(count) < 0.1, random.normal(610, 6, count), lengths)
    return "tunnel" if tunnel else "call", (random.random(count) < 0.5, lengths, random.gamma(4, 0.005, count))


def sites(random: np.random.Generator) -> tuple[str, Packets]:
    """Pages of 20 sites. A cache spares each object a third of the time, and sizes vary a little."""
    site = random.integers(20)
    own = np.random.default_rng(site)
    objects = zip(own.integers(300, 700, 8), own.lognormal(8, 1, 8), strict=True)
    packets = []
    for request, size in (each for each in objects if random.random() < 0.67):
        whole, rest = divmod(size + random.normal(0, 30), 1448)
        packets += [(0, request + random.normal(0, 20)), *[(1, 1500), (0, 52)] * int(whole), (1, 52 + rest)]
    back, lengths = np.array([(0, 60), (1, 60), *packets]).T
    return f"site-{site}", (back > 0, lengths, random.exponential(random.uniform(0.002, 0.05), len(back)))


def bots(random: np.random.Generator) -> tuple[str, Packets]:
    """Chatter of the same lengths. A fifth is bots', in which a quarter of the gaps are a timer's 3 s."""
    count, bot = random.integers(10, 80), random.random() < 0.2
    gaps = np.minimum(random.lognormal(random.uniform(-2, 1), 1.2, count), 50)
    if bot:
        gaps = np.where(random.random(count) < 0.25, random.normal(3, 0.15, count), gaps)
    return "bot" if bot else "peer", (random.random(count) < 0.5, random.lognormal(5, 0.6, count), gaps)


def generate(model: Model, flows: int, folder: Path, seed: int = 0) -> tuple[Path, Path]:
    """A capture of UDP headers alone, and its labels."""
    random, records = np.random.default_rng(seed), []
    capture, labels = folder / "traffic.pcap", folder / "labels.csv"
    with labels.open("w", newline="") as stream:
        table = csv.writer(stream)
        table.writerow(["src", "dst", "proto", "src_port", "dst_port", "label"])
        for number in range(flows):
            label, (back, lengths, gaps) = model(random)
            ends = (0x0A010000 + number, 1024 + number % 60000), (0x0A020001, 443)
            table.writerow([IPv4Address(ends[0][0]), IPv4Address(ends[1][0]), "udp", ends[0][1], 443, label])
            back[0], times = False, (1e9 * (random.uniform(1, 60) + np.cumsum(gaps))).astype(int)
            for reply, length, at in zip(
                back.tolist(), np.clip(lengths, 40, 1500).astype(int).tolist(), times.tolist(), strict=True
            ):
                (src, src_port), (dst, dst_port) = ends[reply], ends[not reply]
                frame = struct.pack(
                    "!12xHHH4xBB2xIIHHH2x", 0x800, 0x4500, length, 64, 17, src, dst, src_port, dst_port, length - 20
                )
                records.append((at, record(frame, at, length - 28)))
    capture.write_bytes(file_header() + b"".join(each for _, each in sorted(records)))
    return capture, labels
