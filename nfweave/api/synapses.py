"""Bins for the function `synapses`, from labelled traffic."""

from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from nfweave.models.errors import Fault, InputError
from nfweave.models.progress import Progress, silent
from nfweave.models.readers.validation import validate
from nfweave.models.settings.synapses import CELL_BYTES, MAX_BINS, SynapseConfig

if TYPE_CHECKING:
    from nfweave.lab.synapses.run import Choice

File = str | PathLike[str]
Files = File | Iterable[File]


def choose_bins(
    captures: Files | Mapping[str, Files],
    labels: File | None = None,
    *,
    budget: int = 32,
    label_column: str | None = None,
    otherwise: str | None = None,
    idle_timeout: str | None = None,
    min_packets: int = 1,
    seed: int = 0,
    progress: Progress = silent,
) -> "Choice":
    """Find the bins that best tell flows apart in `budget` bytes a flow, and test them on flows that were held out.

    Give pcap or pcapng captures and a table of `labels`, with `otherwise` for the flows that it lacks. Or give
    captures by label. Raises `InputError` on bad input.
    """
    from nfweave.lab.synapses.flows import Collector
    from nfweave.lab.synapses.labels import Labels

    least, most = 2 * CELL_BYTES, (MAX_BINS + 1) * CELL_BYTES
    if not least <= budget <= most:
        raise InputError(Fault(f"a synapse cannot have {budget:,} bytes", f"give a budget of {least} to {most}"))
    if not 0 <= seed < 1 << 32:
        raise InputError(Fault(f"{seed} cannot be a seed", "use 0 to 4294967295"))
    if isinstance(captures, Mapping) == (labels is not None) or (labels is None and (label_column or otherwise)):
        raise InputError(
            Fault("the flows need labels, from one source", "give a table of labels, or LABEL=CAPTURE for each")
        )
    timeout = {"idle_timeout": idle_timeout} if idle_timeout else {}
    collector = Collector(validate(SynapseConfig, timeout).idle_timeout, progress)
    if isinstance(captures, Mapping):
        for label, files in captures.items():
            for path in _paths(files):
                collector.read(path, lambda _: str(label))  # noqa: B023
    elif labels is not None:
        table = Labels(Path(labels), label_column)
        for path in _paths(captures):
            collector.read(path, lambda key: table.of(key) or otherwise)

    from nfweave.lab.synapses.run import choose  # scikit-learn is slow to import

    choice = choose(collector, budget // CELL_BYTES - 1, min_packets, seed, progress)
    choice.config.update(timeout)
    if labels is not None and table.skipped:
        choice.notes.append(f"Left out: {table.skipped:,} rows that have no label, or are not of IP.")
    return choice


def _paths(files: Files) -> list[Path]:
    return [Path(files)] if isinstance(files, str | PathLike) else list(map(Path, files))
