"""How every kernel is compiled."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar, cast

from numba import njit

F = TypeVar("F", bound=Callable[..., object])

# Enough freedom to vectorise sums. Blanket fastmath would also assume NaN and infinity away.
_FAST_MATH = {"reassoc", "contract", "nsz", "arcp"}


def kernel(function: F) -> F:
    """Compile a serial loop that releases the GIL, and keep the machine code on disk."""
    options = {"nogil": True, "error_model": "numpy", "fastmath": _FAST_MATH, "no_cfunc_wrapper": True}
    try:
        return cast(F, njit(cache=True, **options)(function))  # type: ignore[call-overload]
    except RuntimeError:  # neither the install nor the user's cache folder can be written to
        return cast(F, njit(**options)(function))  # type: ignore[call-overload]
