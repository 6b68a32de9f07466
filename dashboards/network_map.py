"""The network as shapes for an SVG: links by load, and sites by the devices that they run."""

import math
from collections import Counter, defaultdict
from dataclasses import dataclass, field

import numpy as np

from nfweave.dashboards.placement import Points, site_points
from nfweave.models.devices import KINDS
from nfweave.models.network import Network
from nfweave.models.plan import Plan
from nfweave.models.units import RATE, TIME

WIDTH = 760
_HEIGHTS = 260, 640
_MARGIN = 48
_KM_PER_DEGREE = 111.2
_ROUND_STEPS = [digit * 10.0**power for power in range(-4, 5) for digit in (1, 2, 5)]


@dataclass(frozen=True)
class SiteMark:
    name: str
    x: float
    y: float
    radius: float
    kinds: list[str]
    title: str
    guessed: bool


@dataclass(frozen=True)
class LinkMark:
    name: str
    path: str
    level: int
    """0 for idle, then 1 to 4 by quarters of the ceiling."""
    title: str


@dataclass
class NetworkMap:
    width: int
    height: int
    sites: list[SiteMark] = field(default_factory=list)
    links: list[LinkMark] = field(default_factory=list)
    meridians: list[tuple[float, str]] = field(default_factory=list)
    parallels: list[tuple[float, str]] = field(default_factory=list)
    scale_bar: tuple[float, str] | None = None


class _Projection:
    """Equirectangular, true to scale at the network's middle latitude."""

    def __init__(self, points: Points, *, geographic: bool) -> None:
        self.centre = (points.min(axis=0) + points.max(axis=0)) / 2
        squeeze = max(math.cos(math.radians(self.centre[1])), 0.1) if geographic else 1.0
        spans = np.ptp(points, axis=0) * [squeeze, 1]
        room = np.array([WIDTH, _HEIGHTS[1]]) - 2 * _MARGIN
        zoom = float(np.min(room / np.maximum(spans, 1e-9))) if spans.max() > 1e-6 else 100.0
        self.height = round(max(spans[1] * zoom + 2 * _MARGIN, _HEIGHTS[0]))
        self.scale = np.array([zoom * squeeze, -zoom])
        self.size = np.array([WIDTH, self.height])

    def __call__(self, points: Points) -> Points:
        pixels: Points = ((points - self.centre) * self.scale + self.size / 2).round(2)
        return pixels

    def lines(self, axis: int, signs: str) -> list[tuple[float, str]]:
        reach = abs(self.size[axis] / 2 / self.scale[axis])
        step = next((each for each in _ROUND_STEPS if each * abs(self.scale[axis]) > 70), 90)
        first, last = math.ceil((self.centre[axis] - reach) / step), math.floor((self.centre[axis] + reach) / step)
        lines = []
        for degrees in np.arange(first, last + 1) * step:
            shown = round((degrees + 180) % 360 - 180, 6)
            if not axis or abs(degrees) <= 90:
                lines.append((float(self(np.full(2, degrees))[axis]), f"{abs(shown):g}°{signs[int(shown < 0)]}"))
        return lines


def draw_network(network: Network, plan: Plan, ceiling: float) -> NetworkMap:
    points = site_points(network)
    project = _Projection(points, geographic=network.geographic)
    pixels = dict(zip(network.sites, project(points).tolist(), strict=True))
    drawing = NetworkMap(WIDTH, project.height, _sites(network, plan, pixels), _links(network, plan, pixels, ceiling))
    if network.geographic:
        drawing.meridians, drawing.parallels = project.lines(0, "EW"), project.lines(1, "NS")
        per_km = -project.scale[1] / _KM_PER_DEGREE
        length = next((each for each in _ROUND_STEPS if each * per_km > 50), 1)
        drawing.scale_bar = round(length * per_km, 1), f"{length:g} km"
    return drawing


def _sites(network: Network, plan: Plan, pixels: dict[str, list[float]]) -> list[SiteMark]:
    types: dict[str, Counter[str]] = defaultdict(Counter)
    kinds = {(device.site, device.kind) for device in plan.devices}
    for device in plan.devices:
        types[device.site][device.type] += 1
    base = 4.0 if len(pixels) <= 60 else 2.5 if len(pixels) <= 300 else 1.5
    return [
        SiteMark(
            name,
            x=pixels[name][0],
            y=pixels[name][1],
            radius=round(base + min(0.7 * base * math.sqrt(types[name].total()), 10), 1),
            kinds=[kind for kind in KINDS if (name, kind) in kinds],
            title=", ".join([name, *(f"{count} × {type_}" for type_, count in types[name].items())]),
            guessed=network.geographic and site.position is None,
        )
        for name, site in network.sites.items()
    ]


def _links(network: Network, plan: Plan, pixels: dict[str, list[float]], ceiling: float) -> list[LinkMark]:
    loads = {link.name: link.reserved_bps for link in plan.links}
    seen: Counter[frozenset[str]] = Counter()
    marks = []
    for name, link in network.links.items():
        (x1, y1), (x2, y2) = (pixels[end] for end in sorted(link.between))
        rank = seen[frozenset(link.between)]
        seen[frozenset(link.between)] += 1
        # Parallel links bow out to alternate sides.
        bow = min((rank + 1) // 2 * 0.18, 0.9) * (-1) ** rank
        path = f"M{x1} {y1}Q{(x1 + x2) / 2 - bow * (y2 - y1):.2f} {(y1 + y2) / 2 + bow * (x2 - x1):.2f} {x2} {y2}"
        there, back = loads.get(name, (0, 0))
        share = max(there, back) / link.capacity
        title = (
            f"{name}: {share:.0%} of {RATE.show(link.capacity)}, {TIME.show(link.latency)}\n"
            f"{RATE.show(there)} to {link.between[1]}, {RATE.show(back)} to {link.between[0]}"
        )
        marks.append(LinkMark(name, path, min(math.ceil(4 * share / ceiling), 4), title))
    return marks
