"""Writes the shell and chosen cores as a plugin for AMD's OpenNIC shell, whose build script takes that folder."""

import re
import shutil
from collections.abc import Sequence
from pathlib import Path

from nfweave.fpga import sources
from nfweave.fpga.cores.base import Shape
from nfweave.models.errors import Fault, InputError

_BUILD = """\
# OpenNIC's script/build.tcl runs this in the plugin's folder.
read_verilog [glob [file normalize rtl]/*.v]
lappend include_dirs [file normalize rtl]
"""
_INSTANCE = """\
// OpenNIC includes this in its box_250mhz.
initial if (NUM_CMAC_PORT != 1) $fatal(1, "nfweave uses one port: build with -num_cmac_port 1");

assign mod_rst_done[15:1] = '1;

// What the host sends is discarded, and it is sent nothing.
generate if (USE_PHYS_FUNC != 0) begin : no_host_traffic
    assign s_axis_qdma_h2c_tready = '1;
    assign {{m_axis_qdma_c2h_tvalid, m_axis_qdma_c2h_tdata, m_axis_qdma_c2h_tkeep, m_axis_qdma_c2h_tlast}} = '0;
    assign {{m_axis_qdma_c2h_tuser_size, m_axis_qdma_c2h_tuser_src, m_axis_qdma_c2h_tuser_dst}} = '0;
end endgenerate

nf_opennic #(
{parameters}
) nfweave (
{ports}
);
"""
_UNNEEDED = "OpenNIC reads this file. nfweave takes all of the box's addresses, and so needs no crossbar.\n"


def parameters(holds: Sequence[str | None], shape: Shape) -> dict[str, int | str]:
    """For nf_opennic or nf_card, as Verilog. `holds` has a core or none for each region."""
    cores = {f"CORE_{region}": f'"{core}"' for region, core in enumerate(holds) if core}
    return {"DEPTH": shape.depth, "CHAINS": shape.chains, "REGIONS": len(holds), **cores}


def export(folder: Path, holds: Sequence[str | None], shape: Shape) -> None:
    """Every core's Verilog goes with it, for the regions' partial bitstreams."""
    try:
        _write(folder, holds, shape)
    except OSError as error:
        raise InputError(Fault(f"cannot write {error.filename or folder}: {error.strerror}")) from None


def _write(folder: Path, holds: Sequence[str | None], shape: Shape) -> None:
    rtl, box = folder / "rtl", folder / "box_250mhz"
    for each in (rtl, box):
        each.mkdir(parents=True, exist_ok=True)
    for path in sources.RTL.rglob("*.v*"):
        shutil.copyfile(path, rtl / path.name)
    ports = re.findall(r"^ +(?:input|output) +\w+ +(?:\[\S+\] +)?(\w+)", (rtl / "nf_opennic.v").read_text(), re.M)
    instance = _INSTANCE.format(
        parameters=",\n".join(f"    .{name}({value})" for name, value in parameters(holds, shape).items()),
        ports=",\n".join(f"    .{port}({port}{'[0]' * port.startswith('mod_')})" for port in ports),
    )
    (folder / "build_box_250mhz.tcl").write_text(_BUILD)
    (box / "user_plugin_250mhz_inst.vh").write_text(instance)
    (box / "box_250mhz_address_map_inst.vh").write_text(f"// {_UNNEEDED}")
    (box / "box_250mhz_address_map.v").write_text(f"// {_UNNEEDED}")
    (box / "box_250mhz_axi_crossbar.tcl").write_text(f"# {_UNNEEDED}")
