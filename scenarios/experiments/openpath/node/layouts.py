"""The ways to lay a chain out on a server."""

from collections.abc import Sequence
from enum import StrEnum
from itertools import accumulate, pairwise
from typing import NamedTuple, TypeVar

from nfweave.scenarios.experiments.openpath.node.functions import Function
from nfweave.solvers.graph import compile_graph

T = TypeVar("T")


class Layout(StrEnum):
    CALLS = "Calls on one core"
    RINGS = "In sequence, over rings"
    PARALLEL = "In parallel"
    COPYING = "In parallel, with copies"
    PROCESSES = "In another process"


class Case(NamedTuple):
    functions: tuple[Function, ...]
    layout: Layout
    size: int = 64
    widths: tuple[int, ...] = ()
    """Of a parallel layout's stages. By default there is one."""

    def stages(self, members: Sequence[T]) -> list[Sequence[T]]:
        """`members` has something for each function."""
        forks = self.layout in (Layout.PARALLEL, Layout.COPYING)
        widths = (self.widths or [len(members)]) if forks else [1] * len(members)
        return [members[start:end] for start, end in pairwise(accumulate(widths, initial=0))]

    @property
    def length(self) -> int:
        return len(self.functions)

    @property
    def safe(self) -> bool:
        """Whether the service-graph compiler lets each stage's functions share a packet."""
        for stage in self.stages(self.functions):
            behaviours = {str(place): each.behaviour for place, each in enumerate(stage)}
            if not all(compile_graph(list(behaviours), behaviours, (), {}).joins[1:]):
                return False
        return True
