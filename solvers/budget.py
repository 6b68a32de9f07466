"""A time limit as an amount of work, so that one input gives one plan on any machine."""

from collections.abc import Callable

from nfweave.models.compiled import clock

# The clock cuts in only on a machine this many times slower than the work estimates assume.
_PATIENCE = 3.0
_GRACE_SECONDS = 2.0


class Budget:
    """Solvers count their steps, and charge for them at what they take on an ordinary core."""

    def __init__(self, seconds: float, parent: "Budget | None" = None, done: Callable[[], bool] | None = None) -> None:
        self.left = seconds
        self.clock_hit = False
        self._parent = parent
        self._done: Callable[[], bool] | None = done or (parent._done if parent else None)
        self._deadline: float = parent._deadline if parent else clock() + _PATIENCE * seconds + _GRACE_SECONDS

    def part(self, fraction: float, done: Callable[[], bool] | None = None) -> "Budget":
        """A share of what is left, which ends early once `done`. What the share spends is spent here too."""
        return Budget(max(self.left, 0.0) * fraction, self, done)

    def spend(self, seconds: float) -> None:
        self.left -= seconds
        if self._parent:
            self._parent.spend(seconds)

    @property
    def exhausted(self) -> bool:
        if self.left > 0 and clock() > self._deadline:
            self._note_clock()
        return self.left <= 0 or self.clock_hit or bool(self._done and self._done())

    def _note_clock(self) -> None:
        self.clock_hit = True
        if self._parent:
            self._parent._note_clock()
