"""Traffic that is on its backups, although the books have yet to say so.

A backup's paths are installed, so failing over only rewrites classifiers. That is laid over whatever a switch is told,
so it waits for no change, and no change or undoing that is under way can send packets back to a dead device.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping
from threading import Lock

from nfweave.models.holdings import Bucket, Layout, Steering


def _buckets(layout: Layout) -> Iterator[Bucket]:
    return (
        bucket for steering in layout.steerings.values() for each in steering.classifiers for bucket in each.buckets
    )


def _onto_backup(bucket: Bucket) -> Bucket:
    return Bucket(bucket.low, bucket.high, bucket.backup)


def _paths_through(layout: Layout, devices: Collection[str]) -> set[int]:
    return {path for name, config in layout.configs.items() if name in devices for path in config.paths}


def is_cut(layout: Layout, device: str) -> bool:
    """Whether some of the chain's packets are sent to it."""
    paths = _paths_through(layout, [device])
    return any(bucket.path in paths for bucket in _buckets(layout))


class Diversions:
    """Any thread may call it."""

    def __init__(self) -> None:
        self._diverted: dict[str, Mapping[Bucket, str]] = {}
        """By chain: the buckets, each with the device that failed it."""
        self._lock = Lock()

    def __contains__(self, chain: str) -> bool:
        return chain in self._diverted

    def chains(self) -> list[str]:
        return list(self._diverted)

    def culprits(self) -> dict[str, set[str]]:
        """By chain: the devices that it has left, and may not use again until the books have moved it."""
        with self._lock:
            return {chain: set(buckets.values()) for chain, buckets in self._diverted.items()}

    def add(self, chain: str, layout: Layout, device: str, dead: Collection[str]) -> bool:
        """Divert both directions of the routes through `device` whose backups avoid the `dead`. Says if any is new."""
        cut, useless = _paths_through(layout, [device]), _paths_through(layout, {device, *dead})
        buckets = list(_buckets(layout))
        routes = {each.low for each in buckets if each.path in cut}
        routes &= {each.low for each in buckets if each.backup and each.backup not in useless}
        return self._note(chain, (each for each in buckets if each.low in routes), device)

    def adopt(self, chain: str, layout: Layout, found: Layout) -> None:
        """The routes that a switch is found to have diverted. Which device failed them is no longer known."""
        held = set(_buckets(found))
        for bucket in (each for each in _buckets(layout) if each.backup and _onto_backup(each) in held):
            if device := next((name for name, each in layout.configs.items() if bucket.path in each.paths), None):
                self._note(chain, [each for each in _buckets(layout) if each.low == bucket.low], device)

    def _note(self, chain: str, buckets: Iterable[Bucket], device: str) -> bool:
        with self._lock:
            before = self._diverted.get(chain, {})
            if new := {each: device for each in buckets if each not in before}:
                self._diverted[chain] = {**new, **before}
        return bool(new)

    def keep_only(self, chain: str, layout: Layout) -> None:
        """The chain now has this layout."""
        with self._lock:
            if before := self._diverted.get(chain):
                if left := {each: before[each] for each in _buckets(layout) if each in before}:
                    self._diverted[chain] = left
                else:
                    del self._diverted[chain]

    def steering(self, chain: str, steering: Steering | None) -> Steering | None:
        """As the switch is to hold it."""
        if not (steering and (diverted := self._diverted.get(chain))):
            return steering

        def onward(bucket: Bucket) -> Bucket:
            return _onto_backup(bucket) if bucket in diverted else bucket

        classifiers = (each._replace(buckets=tuple(map(onward, each.buckets))) for each in steering.classifiers)
        return steering._replace(classifiers=tuple(classifiers))

    def layout(self, chain: str, layout: Layout) -> Layout:
        if chain not in self._diverted:
            return layout
        return layout._replace(steerings={at: self.steering(chain, s) or s for at, s in layout.steerings.items()})
