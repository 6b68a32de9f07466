"""Kernels that only other kernels call.

A sketch is so many arrays that the code to unpack it from Python takes longer to compile than most kernels do.
These have none, so Python must never call them. They allocate nothing, and are cached as part of their callers.
"""

from typing import cast

import numba

from nfweave.models.compiled import F

_INTERNAL = {"error_model": "numpy", "_nrt": False, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}


def kernel_part(function: F) -> F:
    return cast(F, numba.njit(**_INTERNAL)(function))


def kernel_inline(function: F) -> F:
    """For a small part or one with few callers, as passing a sketch to a call is slow."""
    return cast(F, numba.njit(forceinline=True, **_INTERNAL)(function))
