"""How a paper lists its experiments. Nothing heavy is imported until one runs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

Need = Literal["node", "fpga", "lab", "tour"]
"""The parts that `nfweave doctor` examines."""


@dataclass(frozen=True)
class Entry:
    name: str
    figure: str
    """As the paper calls it."""
    title: str
    home: str
    """Its `Experiment`, as `module:NAME`, from the paper's package."""
    needs: tuple[Need, ...] = ()
    """With none, it runs from the wheel alone."""
    takes_solvers: bool = False


@dataclass(frozen=True)
class Paper:
    name: str
    citation: str
    entries: Sequence[Entry]
    left_out: Mapping[str, str]
    """What is not redrawn, and why."""
