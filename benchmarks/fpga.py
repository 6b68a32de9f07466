"""The FPGA's latency and rate, in cycles of its RTL, beside Ethernet's line rate.

    python -m benchmarks.fpga

Rates assume OpenNIC's clock of 250 MHz, which no tool here can confirm that the logic meets on a card. A frame's size
leaves out NSH. On the wire it also takes a check sequence, a preamble and a gap.
"""

from nfweave.fpga.cores import CORES
from nfweave.fpga.cores.base import Shape
from nfweave.fpga.synthesis.cycles import NSH_BYTES, SIZES, Alone, InShell, cycles

HZ, LINE_BPS, FRAMING_BYTES = 250e6, 100e9, 24
CONFV_NAT_CYCLES = 200
FRAMES = 54, 60, 64, 106, 107, 128, 171, 256, 512, 1024, 1514, 9014


def line_interval(size):
    """Cycles from one frame to the next on a full link."""
    return (size + NSH_BYTES + FRAMING_BYTES) * 8 / LINE_BPS * HZ


def table(heading, rows):
    print(f"\n| {heading} |\n{'|---' * (heading.count('|') + 1)}|")
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)


def each_core():
    for function in CORES:
        alone, in_shell = cycles(function)
        for size in SIZES:
            yield (
                function,
                size,
                alone[size].latency,
                in_shell[size].latency,
                *(f"{each[size].interval:.4g}" for each in (alone, in_shell)),
            )


def back_to_back():
    for function in ("firewall", "nat"):
        with Alone(function, Shape()) as core:
            yield function, *(f"{core.interval(64, flows):g}" for flows in (1, 2, 256))


def by_size(chain):
    for size in FRAMES:
        interval, latencies = chain.interval(size, 16), chain.latencies(size, 16)
        rates = f"{HZ / interval / 1e6:.2f}", f"{HZ / line_interval(size) / 1e6:.2f}"
        yield size, f"{interval:g}", *rates, f"{line_interval(size) / interval:.2f}", min(latencies), max(latencies)


def main():
    table("Core | Bytes | Latency alone | In the shell | Cycles a packet alone | In the shell", each_core())
    table("Cycles for each 64-byte packet | Of 1 flow | Of 2 | Of 256", back_to_back())
    with InShell(["firewall", "nat"], Shape()) as chain:
        heading = (
            "Firewall + NAT in the shell, bytes | Cycles a packet | Mpps | Line's Mpps | Ratio | Least latency | Most"
        )
        table(heading, by_size(chain))
        latency = max(chain.latencies(64, 16))
    print(f"\nBoth take {latency} cycles, {latency / CONFV_NAT_CYCLES:.2f} of the {CONFV_NAT_CYCLES} of CoNFV's NAT.")


if __name__ == "__main__":
    main()
