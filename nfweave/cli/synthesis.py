"""`fpga synth`: runs the tools on each module, and shows or saves what they find."""

import json
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeVar

import yaml

from nfweave.cli.client.service import say
from nfweave.cli.tables import console, table
from nfweave.fpga.cores import CORES
from nfweave.fpga.synthesis.survey import Step, survey
from nfweave.models.errors import Fault, InputError, shorten, suggest
from nfweave.models.readers.document import read_document
from nfweave.models.readers.validation import validate
from nfweave.models.synthesis import ASSUMED_MHZ, SHELL, Findings, Report, figures_of
from nfweave.models.written import entry
from nfweave.orchestrator.output import prepare_folder, write_files

T = TypeVar("T")


def synthesise(
    names: Sequence[str],
    steps: Collection[Step],
    width: int | None,
    depth: int,
    seed: int,
    keep: Path | None,
    out: Path | None,
) -> Report:
    """`out` is written after each module, and keeps what it said of the others, and of steps that are left out."""
    known = [*CORES, SHELL]
    for name in (name for name in names if name not in known):
        raise InputError(Fault(f"there is no core {shorten(name)}", suggest(name, known)))
    if out:
        _saved(out)
    found = {}
    with TemporaryDirectory() as scratch:
        for name in dict.fromkeys(names or known):
            say(f"{name}: {', '.join(steps)}")
            prepare_folder(work := Path(keep or scratch, name))
            found[name] = survey(name, steps, width, depth, seed, work)
            if out:
                saved = _saved(out)  # again, as another run may have written to it
                saved[name] = Findings.model_validate(entry(saved.get(name, Findings())) | entry(found[name]))
                data = Report(modules=saved).model_dump(exclude_none=True)
                text = yaml.safe_dump(data, sort_keys=False, default_flow_style=None, width=120)
                write_files(out.parent, {out.name: text})
    return Report(modules=found)


def _saved(path: Path) -> dict[str, Findings]:
    if not path.exists():
        return {}
    document = read_document(path)
    if not isinstance(document.data, dict) or "modules" not in document.data:
        document.fail((), "this is not a report of `fpga synth`, so it is not overwritten", "name another file")
    return validate(Report, document.data, document.fault).modules


def print_report(report: Report, *, as_json: bool) -> None:
    if as_json:
        print(json.dumps(report.model_dump(exclude_none=True)))
        return
    modules = report.modules.items()
    _print(
        "Size on UltraScale+, from Yosys",
        ("Bits", "Entries", "LUTs", "Flip-flops", "RAM, kbit", "Multipliers"),
        {name: each.size for name, each in modules},
        lambda size: (size.width, size.depth, size.luts, size.flip_flops, size.ram_kbits, size.multipliers),
    )
    _print(
        "Routed on ECP5",
        ("Bits", "Entries", "Part", "LUT4s", "Block RAMs", "MHz"),
        {name: each.clock for name, each in modules},
        lambda clock: (clock.width, clock.depth, clock.part, clock.luts, clock.block_rams, clock.mhz),
    )
    _print(
        f"Through the shell, from the RTL's cycles at an assumed {ASSUMED_MHZ} MHz",
        ("Bits", "Cycles alone", "In the shell", "Latency", "Throughput", "Packet rate"),
        {name: each.speed for name, each in modules},
        lambda speed: (speed.width, speed.own_latency, min(speed.latency.values()), *figures_of(speed).values()),
    )


def _print(
    title: str, headings: Sequence[str], found: Mapping[str, T | None], cells: Callable[[T], Sequence[object]]
) -> None:
    def shown(value: object) -> str:
        return f"{value:,}" if isinstance(value, int) else str(value or "")

    if rows := [(name, *map(shown, cells(each))) for name, each in found.items() if each]:
        console().print(title, table(("Module", *headings), rows, [0]), "", sep="\n")
