"""Times the features through the command line, Python, REST and a browser, on a small input and a large one.

    python -m benchmarks.survey [PART...] [--size small] [--only 'N-1 (CLI|Python)'] [--seed 11] [--keep DIR]

CPU time takes in every process that does the work, so a busy machine changes it less than wall time. A command
includes its start-up, and a Python call is made in a process that has made it once on a tiny input. Both write their
files. With --keep, the figures of several runs add up to one table.
"""

import argparse
import compileall
import signal
import tempfile
from functools import partial
from pathlib import Path

import nfweave
from benchmarks.survey import offline, served
from benchmarks.survey.inputs import SIZES, Inputs
from benchmarks.survey.timing import Survey, table

PARTS = {name: partial(offline.run, part) for name, part in offline.PARTS.items()} | {"service": served.run}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(PARTS)}; `table` times nothing")
    parser.add_argument("--size", nargs="+", choices=SIZES, default=SIZES)
    parser.add_argument("--only", default="", help="a regular expression for 'FEATURE INTERFACE'")
    parser.add_argument("--seed", type=int, default=11)
    parser.add_argument("--keep", type=Path, help="keep the inputs, the plans and the figures here")
    options = parser.parse_args()
    if unknown := set(options.parts) - {*PARTS, "table"}:
        parser.error(f"there is no part {min(unknown)}")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the service is stopped
    # As pip does. With PYTHONDONTWRITEBYTECODE, every command would otherwise compile its source.
    for package in filter(Path.is_dir, Path(nfweave.__file__).parent.iterdir()):
        compileall.compile_dir(package, quiet=2)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(options.keep or scratch, f"seed-{options.seed}").resolve()
        folder.mkdir(parents=True, exist_ok=True)
        (figures := folder / "figures.jsonl").touch()
        surveys = {size: Survey(figures, size, options.only) for size in SIZES}
        for part in (each for each in options.parts or PARTS if each != "table"):
            for size in ["small"] if part == "fixed" else options.size:
                PARTS[part](surveys[size], Inputs(folder / size, SIZES[size], options.seed))
        if options.parts in ([], ["table"]):
            print(table(figures))
    raise SystemExit(any(each.failed for each in surveys.values()))


if __name__ == "__main__":
    main()
