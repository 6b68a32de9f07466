"""How one plan differs from another."""

from typing import Literal

from nfweave.models.plan import Part, Plan

Outcome = Literal["lost", "replanned", "protected", "added", "removed", "refused", "unaffected"]
"""`added` is carried only afterwards, `removed` is no longer asked for, and `refused` is carried by neither plan."""


class ChainChange(Part):
    name: str
    outcome: Outcome
    degraded: bool
    """It is carried below its min_availability."""
    backups_changed: bool
    devices_before: list[str]
    devices_after: list[str]
    sites_before: list[str]
    """Of its first route."""
    sites_after: list[str]
    latency_before_us: float | None
    latency_after_us: float | None
    latency_change_us: float | None
    availability_before: float | None
    availability_after: float | None
    reason: str | None


class DeviceChange(Part):
    name: str
    change: Literal["failed", "added", "removed"]
    type: str
    site: str
    owned: bool
    cost: float


class InstanceChange(Part):
    name: str
    change: Literal["moved", "started", "stopped"]
    function: str | None
    device_before: str | None
    device_after: str | None


class Comparison(Part):
    format: Literal[1] = 1
    cost_before: float
    cost_after: float
    cost_change: float
    chains: list[ChainChange]
    devices: list[DeviceChange]
    """Only those that differ, like `instances`."""
    instances: list[InstanceChange]


class WhatIf(Comparison):
    changes: list[str]
    """In words."""
    buy: bool
    failed_links: list[str]
    failed_sites: list[str]
    lost_bps: int
    """Both directions of the lost chains."""
    plan: Plan
    """The new plan."""
