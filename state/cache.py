"""The values that a proxy has seen lately."""

import time
from collections.abc import Iterable, Iterator, Sequence


class Cache:
    """Two generations. The older is dropped whole, so an entry costs one dictionary slot and no bookkeeping.

    Any thread may read it, and one may write.
    """

    def __init__(self, entries: int, seconds: float) -> None:
        self._half, self._seconds = entries // 2, seconds
        self.clear()

    def __len__(self) -> int:
        return sum(len(values) for values, _ in self._generations)

    def __iter__(self) -> Iterator[bytes]:
        return (key for values, _ in self._generations for key in values)

    def get(self, keys: Sequence[bytes], *, stale: bool = False) -> list[bytes | None]:
        oldest = time.monotonic() - self._seconds
        young, old = (values if stale or begun > oldest else {} for values, begun in self._generations)
        return list(map(young.get, keys, map(old.get, keys)))

    def put(self, keys: Sequence[bytes], values: Sequence[bytes | None]) -> None:
        """None stands for no value, and is as good as no entry."""
        now, (young, begun) = time.monotonic(), self._generations[0]
        if len(young) + len(keys) > self._half or now - begun > self._seconds / 2:
            self._generations = ({}, now), self._generations[0]
        if len(keys) > self._half:
            self.drop(keys)
        else:
            self._generations[0][0].update(zip(keys, values, strict=True))

    def drop(self, keys: Iterable[bytes]) -> None:
        (young, _), (old, _) = self._generations
        for key in keys:
            old.pop(key, None)
            young.pop(key, None)

    def clear(self) -> None:
        now = time.monotonic()
        self._generations: tuple[tuple[dict[bytes, bytes | None], float], ...] = ({}, now), ({}, now)
