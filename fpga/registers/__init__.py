"""The register map: one YAML file a block, from which the Verilog, the Python access and the reference all come."""

from nfweave.fpga.registers.access import Bus, Registers
from nfweave.fpga.registers.maps import Block, Layout, block, blocks, drop_reasons, identify

__all__ = ["Block", "Bus", "Layout", "Registers", "block", "blocks", "drop_reasons", "identify"]
