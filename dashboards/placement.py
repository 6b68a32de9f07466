"""Where each site goes in a picture: by its coordinates if it has them, and by its neighbours if not."""

import math
from collections import deque

import numpy as np
from numpy.typing import NDArray

from nfweave.models.network import Network

Points = NDArray[np.float64]

_PIVOTS = 24
_MOST_REFINED = 400
_GOLDEN_ANGLE = math.pi * (3 - math.sqrt(5))


def site_points(network: Network) -> Points:
    """By site, in order: longitude and latitude for a geographic network."""
    index = {name: number for number, name in enumerate(network.sites)}
    neighbours: list[list[int]] = [[] for _ in index]
    for link in network.links.values():
        a, b = (index[end] for end in link.between)
        neighbours[a].append(b)
        neighbours[b].append(a)
    points = np.array([site.position or (math.nan, math.nan) for site in network.sites.values()])
    if np.isnan(points).all():
        return _from_distances(neighbours)
    if network.geographic:
        points[:, 0] = _unwrapped(points[:, 0])
    return _fill_in(points, neighbours)


def _unwrapped(longitudes: Points) -> Points:
    """Cut the globe at its widest gap, so that a network across the Pacific stays in one piece."""
    known = np.unique(longitudes[~np.isnan(longitudes)])
    west = known[np.argmax(np.diff(known, prepend=known[-1] - 360))]
    return np.where(longitudes < west, longitudes + 360, longitudes)


def _spiral(count: int) -> Points:
    """Unit steps, each in a new direction."""
    angles = np.arange(count) * _GOLDEN_ANGLE
    return np.column_stack([np.cos(angles), np.sin(angles)])


def _fill_in(points: Points, neighbours: list[list[int]]) -> Points:
    low, high = np.nanmin(points, axis=0), np.nanmax(points, axis=0)
    step = (float(np.max(high - low)) or 1.0) / 60
    nudges = step * _spiral(len(points))
    placed = ~np.isnan(points[:, 0])
    waiting = deque(np.flatnonzero(placed).tolist())
    strays = iter(np.flatnonzero(~placed).tolist())
    row = 0
    while True:
        while waiting:
            for site in neighbours[waiting.popleft()]:
                if not placed[site]:
                    points[site] = (
                        points[[each for each in neighbours[site] if placed[each]]].mean(axis=0) + nudges[site]
                    )
                    placed[site] = True
                    waiting.append(site)
        # A part with no coordinates at all goes in rows below the rest.
        if (stray := next((site for site in strays if not placed[site]), None)) is None:
            return points
        points[stray], placed[stray] = low + step * np.array([3 * (row % 20), -4 - 3 * (row // 20)]), True
        waiting.append(stray)
        row += 1


def _hops(neighbours: list[list[int]], origin: int) -> Points:
    hops = [-1] * len(neighbours)
    hops[origin], waiting = 0, deque([origin])
    while waiting:
        site = waiting.popleft()
        for other in neighbours[site]:
            if hops[other] < 0:
                hops[other] = hops[site] + 1
                waiting.append(other)
    return np.where(np.array(hops) < 0, max(hops) + 2.0, hops)


def _from_distances(neighbours: list[list[int]]) -> Points:
    """Scaling on hop counts from a few far-apart sites; for a small network, then stress majorisation."""
    count = len(neighbours)
    if count < 3:
        return np.column_stack([np.arange(count, dtype=float), np.zeros(count)])
    columns = [_hops(neighbours, 0)]
    for _ in range(min(count, _PIVOTS) - 1):
        columns.append(_hops(neighbours, int(np.min(columns, axis=0).argmax())))
    squares = np.square(columns).T
    left, scales, _ = np.linalg.svd(squares - squares.mean(0) - squares.mean(1)[:, None] + squares.mean(), False)
    points: Points = left[:, :2] * np.sqrt(scales[:2] / max(scales[0], 1e-9))
    points += 0.02 * np.ptp(points) * _spiral(count)
    if count <= _MOST_REFINED:
        wanted = np.array([_hops(neighbours, site) for site in range(count)])
        wanted = np.maximum(wanted, wanted.T)
        weights = (1 - np.eye(count)) / np.maximum(wanted, 1) ** 2
        points *= wanted.max() / np.ptp(points)
        for _ in range(60):
            apart = points[:, None] - points
            pull = weights * wanted / np.maximum(np.hypot(apart[..., 0], apart[..., 1]), 1e-9)
            target = weights @ points + np.einsum("ij,ijk->ik", pull, apart)
            points = 0.2 * points + 0.8 * target / weights.sum(axis=1)[:, None]
        points = (points - points.mean(axis=0)) @ np.linalg.svd(points - points.mean(axis=0), False)[2].T
    return points
