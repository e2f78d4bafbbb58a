"""How every kernel is compiled."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba import njit

F = TypeVar("F", bound=Callable[..., object])

# Enough freedom to vectorise sums. Blanket fastmath would also assume NaN and infinity away.
_FAST_MATH = {"reassoc", "contract", "nsz", "arcp"}
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "fastmath": _FAST_MATH, "no_cfunc_wrapper": True}


def kernel(function: F, **options: Any) -> F:
    """Compile a serial loop that releases the GIL, and keep the machine code on disk."""
    try:
        return cast(F, njit(cache=True, **_OPTIONS, **options)(function))
    except RuntimeError:  # neither the install nor the user's cache folder can be written to
        return cast(F, njit(**_OPTIONS, **options)(function))


def bare_kernel(function: F) -> F:
    """A kernel that allocates nothing, and so needs no reference counts: threads would contend for them."""
    return kernel(function, _nrt=False)


def part(function: F) -> F:
    """A piece of a bare kernel, which Python cannot call."""
    options: dict[str, Any] = _OPTIONS | {"_nrt": False, "no_cpython_wrapper": True, "forceinline": True}
    return cast(F, njit(**options)(function))
