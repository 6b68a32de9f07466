"""Seeded frames of every form that the parser must tell apart, whole and damaged."""

from nfweave.lab.conformance.frames import MORE_FRAGMENTS

_ODD_BYTES = (0, 1, 3, 4, 5, 6, 8, 11, 13, 14, 17, 20, 0x40, 0x45, 0x46, 0x4F, 0x50, 0x81, 132, 0xF0, 0xFF)


def reshaped(frame, rng):
    """The same packet, with its headers at other offsets and another size."""
    size = rng.choice([0, 0, 1, 6, 22, rng.randrange(80), rng.randrange(80), rng.randrange(600)])
    return frame.but(
        vlans=(rng.randrange(4096),) * (rng.random() < 0.3),
        options=b"\x01" * 4 * rng.choice([0, 0, 0, 1, 2, 10, rng.randrange(11)]),
        payload=rng.choice([bytes(size), rng.randbytes(size), rng.randbytes(size)]),
        padding=rng.randbytes(rng.choice([0, 0, 0, 1, 17])),
    )


def damaged(frame, rng):
    """As bytes. Most have their checksums mended, so that the damage gets past those."""
    way = rng.randrange(10)
    if way == 0:
        return frame.but(fragment=rng.choice([MORE_FRAGMENTS, 0x4000, 1, 0x1000, MORE_FRAGMENTS | 3])).build()
    if way == 1:
        return frame.but(vlans=(1, 2)).build()
    built, ip = bytearray(frame.build()), 14 + 4 * len(frame.vlans)
    l4 = ip + 20 + len(frame.options)
    if way == 2:
        return bytes(built[: rng.randrange(14, len(built))])
    if way in (3, 4):  # a whole packet that ends early, or a quote that does
        built[ip + 2 : ip + 4] = rng.randrange(min(len(built) - ip, l4 - ip + 90) + 1).to_bytes(2)
    else:
        inner = [l4 + 8 + at for at in (0, 2, 3, 6, 7, 9, 10, 12)] if frame.quotes else []
        at = rng.choice([ip - 1, ip, ip + 2, ip + 3, ip + 9, ip + 10, l4, l4 + 4, l4 + 5, l4 + 12, l4 + 13, *inner])
        built[min(at, len(built) - 1)] = rng.choice(_ODD_BYTES)
    if rng.random() < 0.85:
        if frame.quotes:
            _seal(built, l4 + 8, l4 + 8 + 4 * (built[l4 + 8] & 15), 10)
            _seal(built, l4, ip + int.from_bytes(built[ip + 2 : ip + 4]), 2)
        _seal(built, ip, ip + 4 * (built[ip] & 15), 10)
    return bytes(built)


def _seal(built, start, end, at):
    built[start + at : start + at + 2] = bytes(2)
    covered = built[start:end]
    built[start + at : start + at + 2] = (-int.from_bytes(covered + bytes(len(covered) % 2)) % 0xFFFF).to_bytes(2)
