"""The checks that every driver must pass. Each takes a new bench, and raises BreachError. None needs pytest."""

from nfweave.southbound.contract.benches import BreachError, DeviceBench, SwitchBench
from nfweave.southbound.contract.devices import DEVICE_CHECKS
from nfweave.southbound.contract.switches import SWITCH_CHECKS

__all__ = ["DEVICE_CHECKS", "SWITCH_CHECKS", "BreachError", "DeviceBench", "SwitchBench"]
