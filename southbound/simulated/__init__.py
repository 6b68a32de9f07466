"""Devices and switches in memory, with faults to inject."""

from nfweave.southbound.simulated.driver import FAULTS, SimulatedDriver
from nfweave.southbound.simulated.journeys import Journey

__all__ = ["FAULTS", "Journey", "SimulatedDriver"]
