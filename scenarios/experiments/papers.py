"""Every experiment, by its name."""

from collections.abc import Iterable

from nfweave.models.errors import Fault, InputError, closest, shorten
from nfweave.scenarios.experiments import confv, hyper, hypervdp, micronf, openpath
from nfweave.scenarios.experiments.listing import Entry, Paper

PAPERS = hyper.PAPER, confv.PAPER, openpath.PAPER, hypervdp.PAPER, micronf.PAPER
EVERY = {entry.name: (paper, entry) for paper in PAPERS for entry in paper.entries}


def named(names: Iterable[str]) -> list[tuple[Paper, Entry]]:
    """A paper's name stands for all its experiments."""
    chosen: dict[str, tuple[Paper, Entry]] = {}
    for name in names:
        found = {key: each for key, each in EVERY.items() if name.lower() in (key, each[0].name.lower())}
        if not found:
            near = closest(name, EVERY)
            fix = f"did you mean {near!r}?" if near else "`nfweave experiment list` shows them"
            raise InputError(Fault(f"there is no experiment {shorten(name)}", fix))
        chosen |= found
    return list(chosen.values())
