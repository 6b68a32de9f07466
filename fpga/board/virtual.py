"""The shell's model, with a core's in each region that is loaded."""

import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

from nfweave.fpga.board import build
from nfweave.fpga.board.harness import Harness, Outcome, Sent, core_parameters, library, new_model
from nfweave.fpga.cores import CORES
from nfweave.fpga.cores.base import Shape
from nfweave.fpga.cores.table import depth_for, promised
from nfweave.models.builds import Build
from nfweave.models.closing import Closing
from nfweave.models.drivers import DriverError

REGIONS = range(2, 9)
MOST_FLOWS = promised(1 << 20)
LONGEST_FRAME = 0xFFFF
"""That the port can give the length of. The shell drops far shorter ones."""

_SLICE = 1 << 14
_STUCK_CYCLES = 1 << 20


@dataclass(frozen=True)
class Design:
    """What a board is built with."""

    shape: Shape = Shape()  # noqa: RUF009
    regions: int = 4

    @property
    def shell(self) -> dict[str, int]:
        return {"WIDTH": self.shape.width, "REGIONS": self.regions, "CHAINS": self.shape.chains}

    def holding(self, flows: int) -> "Design":
        """With deeper tables, if a core must promise so many."""
        depth = max(self.shape.depth, depth_for(min(flows, MOST_FLOWS)))
        return replace(self, shape=self.shape._replace(depth=depth))

    def core(self, function: str) -> int:
        return new_model(function, **core_parameters(self.shape))

    def builds(self, functions: Iterable[str] = CORES) -> list[Build]:
        cores = (build.model(name, core_parameters(self.shape)) for name in dict.fromkeys(functions))
        return [build.runtime(), build.harness(), build.model("shell", self.shell), *cores]

    def compile(self, say: Callable[[str], object], functions: Iterable[str] = CORES) -> None:
        """Whatever has not been compiled yet, on all processors."""
        build.all_at_once(self.builds(functions), say)


class Models(Harness):
    """`holds` has the function in each region."""

    def __init__(self, design: Design, holds: Sequence[str | None] = ()) -> None:
        super().__init__(library().nf_new_board(new_model("shell", **design.shell), design.shape.width))
        for region, function in enumerate(holds):
            self.load(region, design.core(function) if function else None)

    def load(self, region: int, core: int | None) -> None:
        """It takes over a model from `Design.core`. With none, the region drives garbage at the shell."""
        self._call("nf_board_load", region, core)

    def carry(self, cycles: int, *, idling: bool = False) -> tuple[bool, bool]:
        """As `run`, but an event stops it only once. Says whether an event waits, and whether a packet does."""
        outcome = self._call("nf_board_run", cycles, idling)
        return bool(outcome & Outcome.EVENT), bool(outcome & Outcome.BUSY)

    @property
    def waiting(self) -> int:
        """About how many bytes the shell has yet to take."""
        return int(self._call("nf_waiting"))


class VirtualBoard(Closing):
    """A card for one thread, which gives it its packets and its time. Reconfiguration takes none."""

    lossless = True

    def __init__(self, design: Design | None = None) -> None:
        self.design = design or Design()
        self.models = Models(self.design)

    def read(self, address: int) -> int:
        return self.models.read(address)

    def write(self, address: int, value: int) -> None:
        self.models.write(address, value)

    def load(self, region: int, function: str) -> None:
        self.models.load(region, self.design.core(function))

    def load_all(self, functions: Sequence[str | None]) -> None:
        self.models.close()
        self.models = Models(self.design, functions)

    def missed(self) -> int:
        return 0

    def wait(self, seconds: float) -> None:
        time.sleep(seconds)

    def set_time(self, microseconds: int) -> None:
        self.models.state.now = microseconds

    def offer(self, packets: Iterable[tuple[bytes, int]]) -> None:
        """Each frame arrives at its time, in microseconds."""
        self.models.push(Sent(frame, at, len(frame)) for frame, at in packets)

    def run(self) -> bool:
        """Until an event waits, which it says, or else until every packet has left."""
        state = self.models.state
        began = state.cycle
        while (outcome := self.models.run(_SLICE)) == Outcome.BUSY:
            if state.cycle - max(state.moved, began) > _STUCK_CYCLES:
                raise DriverError(f"no packet has moved for {_STUCK_CYCLES:,} cycles")
        return outcome == Outcome.EVENT

    def idle(self, cycles: int) -> None:
        end = self.models.state.cycle + cycles
        while (left := end - self.models.state.cycle) > 0:
            self.models.carry(left, idling=True)

    def collect(self) -> list[bytes]:
        return [each.frame for each in self.models.pull()]

    def close(self) -> None:
        self.models.close()
