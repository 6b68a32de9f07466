"""The checks that every driver must pass. Each takes a new bench, and raises BreachError. None needs pytest."""

from nfweave.southbound.contract.benches import BreachError, DeviceBench, HoldBench, SwitchBench
from nfweave.southbound.contract.devices import DEVICE_CHECKS
from nfweave.southbound.contract.holds import HOLD_CHECKS
from nfweave.southbound.contract.switches import SWITCH_CHECKS

__all__ = ["DEVICE_CHECKS", "HOLD_CHECKS", "SWITCH_CHECKS", "BreachError", "DeviceBench", "HoldBench", "SwitchBench"]
