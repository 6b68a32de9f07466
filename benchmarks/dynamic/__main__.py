"""Graphs that change as they run: what edges cost, and a sandbox on demand in the lab.

    python -m benchmarks.dynamic [--only edges plain sandbox] [--against REVISION] [--rounds 3]

`plain` runs only with --against, and builds that revision's node the first time.
"""

import argparse

from benchmarks.dynamic.cost import edges, plain
from benchmarks.dynamic.sandbox import sandbox


def main():
    parts = {part.__name__: part for part in (edges, plain, sandbox)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--against", metavar="REVISION")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--insertions", type=int, default=2, help="of each kind")
    parser.add_argument("--simulate", action="store_true", help="simulate each insertion first, as `serve` does")
    options = parser.parse_args()
    for name in options.only:
        if name != "plain" or options.against:
            parts[name](options)


if __name__ == "__main__":
    main()
