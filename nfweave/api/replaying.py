"""Real packets through the real data plane."""

from collections.abc import Iterable
from contextlib import ExitStack
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from nfweave.api.loading import ScenarioLike, document_of
from nfweave.lab.replay import run
from nfweave.lab.replay.files import output_at
from nfweave.lab.replay.reading import ChainReader
from nfweave.models.errors import BadValueError, Fault, InputError, check_known
from nfweave.models.progress import Progress, silent

if TYPE_CHECKING:
    from nfweave.lab.calibration.run import Calibration

File = str | PathLike[str]

MAX_FLOWS = 16_000_000


def replay(
    scenario: ScenarioLike,
    capture: File,
    output: File,
    *,
    chain: str | None = None,
    on: str = "server",
    plugins: Iterable[File] = (),
    progress: Progress = silent,
) -> run.Replay:
    """Send a pcap or pcapng capture through a chain's functions, and write what comes out as pcap.

    Packets that fit the chain's `match` go forward, and the rest are replies. `chain` may be left out if the scenario
    lists only one. Raises `InputError` on bad input, and then leaves `output` as it was.
    """
    return run.replay(document_of(scenario), chain, Path(capture), Path(output), on, list(map(Path, plugins)), progress)


def calibrate(
    scenario: ScenarioLike | None = None,
    *,
    out: File | None = None,
    functions: Iterable[str] = (),
    chain: str | None = None,
    flows: int = 1_000_000,
    check: bool = False,
    table: File | None = None,
    plugins: Iterable[File] = (),
    progress: Progress = silent,
) -> "Calibration":
    """Measure functions on this machine's node, and write their profiles to `out`.

    The default is the catalogue's functions, and those of `scenario` that list blocks. With `chain`, it is that
    chain's functions, with its settings. `flows` is how many are open meanwhile. Raises `InputError` on bad input.

    With `check`, chains of them are simulated and measured too, and the comparison is written to `table` as CSV: those
    `functions` in their order, or that `chain`, or else built-in ones.
    """
    from nfweave.lab.calibration import cases, measuring
    from nfweave.lab.calibration import run as calibration

    if not 1000 <= flows <= MAX_FLOWS:
        raise InputError(Fault(f"{flows:,} flows cannot be measured", f"use 1,000 to {MAX_FLOWS:,}"))
    document = document_of({} if scenario is None else scenario)
    reader, names = ChainReader(document), [functions] if isinstance(functions, str) else list(functions)
    trial = None if chain is None else reader.read(chain).trial
    try:
        check_known("function", names, reader.behaviours)
    except BadValueError as error:
        raise InputError(Fault(error.cause, error.fix)) from None
    own = names or (trial and trial.functions)
    checked = [[own]] if own else cases.CHAINS
    if table is not None and (not check or (out is not None and Path(table).resolve() == Path(out).resolve())):
        raise InputError(Fault("the table needs the check, and a file of its own", "add --check, or name another"))
    names = names or list(
        trial.functions if trial else (name for name, each in reader.behaviours.items() if each.blocks)
    )
    wanted = {name: (reader.behaviours[name], trial.configs.get(name) if trial else None) for name in names}
    with ExitStack() as stack:
        inputs = [document.path] if document.path else []
        draft, rows = (
            None if each is None else stack.enter_context(output_at(Path(each), inputs)) for each in (out, table)
        )
        effort, libraries = measuring.Effort(flows), list(map(Path, plugins))
        done = calibration.calibrate(wanted, effort, libraries, progress, checked if check else ())
        if not done.profiles.functions:
            raise InputError(*(Fault(f"'{name}' cannot be measured: {why}") for name, why in done.unmeasured.items()))
        if draft:
            draft.write_text(done.to_yaml(), "utf-8")
        if rows and done.check:
            rows.write_text(done.check.to_csv(), "utf-8")
    return done
