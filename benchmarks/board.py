"""`nfweave replay` on the virtual board, beside the same capture on a server.

    python -m benchmarks.board [PACKETS]

Each figure is the CPU time of the whole command. The capture comes from tests/fpga/office.py, and has about ten
packets a flow.
"""

import json
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

from nfweave.fpga.board.virtual import Design
from nfweave.lab.replay.captures import write_capture
from nfweave.nodes.server.build import build
from tests.fpga import office

_CHAINS = ("firewall",), ("firewall", "nat"), ("sqli_detector",)
_FEW = 10


def children():
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return used.ru_utime + used.ru_stime


def replay(folder, functions, packets, on):
    (folder / "office.json").write_text(json.dumps(office.scenario(*functions)))
    write_capture(folder / "in.pcap", office.packets(packets, translated="nat" in functions, pause=0.01))
    command, before = [sys.executable, "-m", "nfweave", "replay", "office.json", "in.pcap", "out.pcap"], children()
    subprocess.run([*command, "--on", on], cwd=folder, check=True, stdout=subprocess.DEVNULL)
    return children() - before


def main(packets=20_000):
    build()
    print("| Model | Compiles in |\n|---|---|")
    for each in Design().builds():
        before = children()
        each.folder(afresh=True)
        print(f"| {each.title} | {children() - before:.1f} s |", flush=True)
    print(f"\n| Chain | {_FEW} packets, FPGA | Server | {packets:,} packets, FPGA | Server | FPGA, packets a second |")
    print("|---" * 6 + "|")
    with tempfile.TemporaryDirectory() as folder:
        for functions in _CHAINS:
            times = [replay(Path(folder), functions, n, on) for n in (_FEW, packets) for on in ("fpga", "server")]
            cells = " | ".join(f"{each:.2f} s" for each in times)
            print(f"| {', '.join(functions)} | {cells} | {packets / (times[2] - times[0]):,.0f} |", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
