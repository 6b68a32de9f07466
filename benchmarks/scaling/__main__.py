"""From an overload to the way back, on real devices: across cores, across servers, and on an FPGA.

    python -m benchmarks.scaling [cores | devices]

Times count from the change in the traffic.
"""

import argparse

from benchmarks.scaling import cores, devices

_PARTS = {"cores": cores.run, "devices": devices.run}

parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
parser.add_argument("part", nargs="?", choices=_PARTS)
part = parser.parse_args().part
for name in [part] if part else _PARTS:
    _PARTS[name]()
