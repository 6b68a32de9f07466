"""The driver of a P4 switch. `planes`, `notes` and `updates` compile, with no I/O, and `connection` sends."""

from nfweave.southbound.p4runtime.device import P4Device

__all__ = ["P4Device"]
