"""How hot loops are compiled, and how long that has taken."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import event
from numpy.typing import NDArray

F = TypeVar("F", bound=Callable[..., Any])

Ints = NDArray[np.int64]
Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
Records = NDArray[Any]

_INTERNAL = {"error_model": "numpy", "_nrt": False, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}


def kernel(function: F) -> F:
    """Compile on first use, and keep the machine code on disk."""
    return cast(F, numba.njit(cache=True, error_model="numpy")(function))


def kernel_in_place(function: F) -> F:
    """A kernel that allocates nothing, and so is spared counting references to its arrays."""
    return cast(F, numba.njit(cache=True, error_model="numpy", _nrt=False)(function))


def kernel_step(function: F) -> F:
    """A piece of a kernel that allocates nothing. It is inlined, as passing many arrays to a call is slow."""
    return cast(F, numba.njit(cache=True, error_model="numpy", _nrt=False, forceinline=True)(function))


def kernel_part(function: F) -> F:
    """For kernels alone to call: code to unpack many arrays from Python would take longer to compile than it does."""
    return cast(F, numba.njit(**_INTERNAL)(function))


def kernel_inline(function: F) -> F:
    """Likewise, for a small part or one with few callers."""
    return cast(F, numba.njit(forceinline=True, **_INTERNAL)(function))


def grown(table: NDArray[Any], rows: int) -> NDArray[Any]:
    """`table` if it has `rows` rows, or else a longer copy that ends in zeros."""
    if rows <= len(table):
        return table
    longer = np.zeros((max(rows, 2 * len(table), 16), *table.shape[1:]), table.dtype)
    longer[: len(table)] = table
    return longer


class _CompileTimer(event.Listener):  # type: ignore[misc]
    seconds = 0.0
    _depth = 0
    _since = 0.0

    def on_start(self, _: object) -> None:
        if self._depth == 0:
            self._since = time.monotonic()
        self._depth += 1

    def on_end(self, _: object) -> None:
        self._depth -= 1
        if self._depth == 0:
            self.seconds += time.monotonic() - self._since


_timer = _CompileTimer()
event.register("numba:compiler_lock", _timer)


def clock() -> float:
    """Monotonic seconds that stand still during compilation, so a first run decides as later ones do."""
    return time.monotonic() - _timer.seconds


@contextmanager
def when_compiling(notify: Callable[[], None]) -> Iterator[None]:
    """Call `notify` whenever a kernel that is not on disk yet starts to compile."""

    class Notifier(event.Listener):  # type: ignore[misc]
        def on_start(self, _: object) -> None:
            notify()

        def on_end(self, _: object) -> None:
            pass

    with event.install_listener("numba:compile", Notifier()):
        yield
