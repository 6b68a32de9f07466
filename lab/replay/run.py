"""A capture through one chain."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from nfweave.lab.replay.files import capture_at, output_at
from nfweave.lab.replay.reading import ChainReader, Replayed
from nfweave.lab.replay.targets import CaptureError, Played, Tally, Trial, open_target
from nfweave.models.blocks import Behaviour
from nfweave.models.errors import BadValueError, Fault, InputError
from nfweave.models.progress import Progress
from nfweave.models.readers.document import Document
from nfweave.models.settings import check_runnable

_FULL = "table_full"


class Drops(NamedTuple):
    function: str
    reason: str
    packets: int


@dataclass(frozen=True)
class Replay:
    """What became of a capture's packets."""

    chain: str
    on: str
    functions: list[str]
    """In the order that the chain's policies give."""
    packets_in: int
    replies: int
    """Of the packets that came in."""
    packets_out: int
    drops: list[Drops]
    """What the functions dropped."""
    lost: dict[str, int]
    """By reason: what the device itself could not carry."""
    alert_counts: dict[str, int]
    """By function."""
    alerts: list[dict[str, Any]]
    """Those that the device kept. Each has `function`, `kind`, `key` and `text`."""
    reports: dict[str, Any]
    """By function, and then by block."""
    notes: list[str]

    @property
    def complete(self) -> bool:
        """No packet was lost for want of room. One that a function denies is not lost."""
        return not self.lost and all(each.reason != _FULL for each in self.drops)

    def to_dict(self) -> dict[str, Any]:
        return vars(self) | {"drops": [each._asdict() for each in self.drops]}


def replay(
    document: Document,
    chain: str | None,
    capture: Path,
    output: Path,
    on: str,
    plugins: Sequence[Path],
    progress: Progress,
) -> Replay:
    running = open_target(on, plugins)
    replayed = ChainReader(document).read(chain)
    _check_settings(replayed, document)
    trial, notes = (replayed.trial, []) if plugins else _stood_in(replayed.trial, on)
    inputs = [capture, *filter(None, [document.path]), *filter(Path.exists, plugins)]
    with (
        capture_at(capture) as source,
        output_at(output, inputs) as sink,
        running as target,
        target.rig(trial) as rig,
    ):
        try:
            played = rig.play(source, sink, replayed.forward, progress)
        except CaptureError as error:
            cause = error.cause.replace(str(source), str(capture)).replace(str(sink), str(output))
            raise InputError(Fault(cause, error.fix, str(output if error.in_output else capture))) from None
        tally, alerts, reports = rig.tally(), rig.alerts(), rig.reports()
    return Replay(
        chain=replayed.name,
        on=on,
        functions=list(replayed.trial.functions),
        packets_in=played.read,
        replies=played.replies,
        packets_out=played.written,
        drops=[Drops(*key, packets) for key, packets in tally.drops.items()],
        lost=dict(tally.lost),
        alert_counts=dict(tally.alerted),
        alerts=alerts,
        reports=reports,
        notes=[*notes, *_notes(replayed, played, tally)],
    )


def _check_settings(replayed: Replayed, document: Document) -> None:
    trial = replayed.trial
    try:
        check_runnable(trial.functions, trial.configs, trial.behaviours)
    except BadValueError as error:
        cause = f"the chain '{replayed.name}' {error.cause}"
        raise InputError(Fault(cause, error.fix, str(document.path) if document.path else None)) from None


def _stood_in(trial: Trial, on: str) -> tuple[Trial, list[str]]:
    """With no plug-in to supply them, functions that list no blocks only look at each packet."""
    empty = [name for name in dict.fromkeys(trial.functions) if trial.behaviours[name].blocks is None]
    if programs := [name for name in empty if trial.behaviours[name].source is not None]:
        if on != "p4":
            raise InputError(Fault(f"'{programs[0]}' is a P4 program", "use --on p4"))
        empty = [name for name in empty if name not in programs]
    behaviours = {**trial.behaviours, **dict.fromkeys(empty, Behaviour.model_validate({"blocks": ["parse"]}))}
    configs = {name: each for name, each in trial.configs.items() if name not in empty}
    for branch in (branch for branch in trial.branches if branch.source in empty):
        cause = f"a branch needs the labels of '{branch.source}', which lists no blocks"
        raise InputError(Fault(cause, "list its blocks, or give --plugin"))
    notes = [f"Packets passed unchanged through '{name}', for which the scenario lists no blocks." for name in empty]
    return replace(trial, behaviours=behaviours, configs=configs), notes


def _notes(replayed: Replayed, played: Played, tally: Tally) -> Iterator[str]:
    if replayed.forward is None:
        yield "The chain has no match, and no sites to take one from, so every packet went forward."
    elif played.read and played.replies == played.read:
        first = replayed.forward[0].model_dump(mode="json", exclude_none=True)
        match = ", ".join(f"{key}: {value}" for key, value in first.items())
        yield f"No packet fits the chain's match {{{match}}}, so all were taken for replies."
    if any(reason == _FULL for _, reason in tally.drops):
        yield "A table of flows was full. The chain's `flows` makes it larger."
