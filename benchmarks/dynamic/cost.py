"""What a packet costs the node: with each kind of edge, and with none against an earlier revision."""

import json
import shutil
import statistics
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

_ROOT = Path(__file__).parents[2]
_RATES = Path(__file__).with_name("rates.py")


def _unpack(revision, tree):
    archive = subprocess.run(["git", "archive", revision], cwd=_ROOT, capture_output=True, check=True).stdout
    subprocess.run(["tar", "-x", "-C", tree], input=archive, check=True)
    if not (bench := tree / "lab/bench").exists():
        shutil.copytree(_ROOT / "lab/bench", bench)
    for each in tree.glob("*/__init__.py"):
        if not (link := tree / "nfweave" / each.parent.name).exists() and each.parent.name != "nfweave":
            link.symlink_to(each.parent)


def _rates(tree, *arguments):
    """Read from standard input, the script imports from the tree that it runs in."""
    command = sys.executable, "-", *arguments
    return json.loads(
        subprocess.run(command, input=_RATES.read_bytes(), cwd=tree, stdout=subprocess.PIPE, check=True).stdout
    )


def _medians(rounds):
    return {name: statistics.median(each[name] for each in rounds) for name in rounds[0]}


def plain(options):
    with TemporaryDirectory() as folder:
        _unpack(options.against, Path(folder))
        rounds = [(_rates(folder), _rates(_ROOT)) for _ in range(options.rounds)]
    old, new = map(_medians, zip(*rounds, strict=True))
    print(f"\n{'Chains with no edges, 64 bytes, Mpps of CPU time':<52}{options.against[:9]:>10}{'now':>8}{'ratio':>8}")
    for name in new:
        print(f"  {name:<50}{old[name]:10.2f}{new[name]:8.2f}{new[name] / old[name]:8.2f}", flush=True)


def edges(options):
    rates = _medians([_rates(_ROOT, "edges") for _ in range(options.rounds)])
    print(f"\n{'Elephant detector and IDS, 10,000 mice of 64 bytes':<52}{'Mpps':>10}{'ns more':>10}")
    for name, rate in rates.items():
        print(f"  {name:<50}{rate:10.2f}{1000 / rate - 1000 / rates['no edges']:10.0f}", flush=True)
