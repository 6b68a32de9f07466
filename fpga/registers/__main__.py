"""Writes the files that come from the map. Run it at the top of the repository."""

from pathlib import Path

from nfweave.fpga.registers import macros, reference, verilog
from nfweave.fpga.registers.maps import blocks


def generated() -> dict[Path, str]:
    files = {Path("docs/reference/registers.md"): reference.page(blocks())}
    for block in blocks():
        if block.name == "boundary":
            files[Path("fpga/rtl/lib/nf_defs.vh")] = macros.header(block, "NF")
        else:
            files[Path(f"fpga/rtl/registers/nf_{block.name}.vh")] = macros.header(block, f"NF_{block.name.upper()}")
        if block.registers:
            files[Path(f"fpga/rtl/registers/nf_{block.name}_registers.v")] = verilog.module(block)
    return files


if __name__ == "__main__":
    for path, text in generated().items():
        path.write_text(text)
