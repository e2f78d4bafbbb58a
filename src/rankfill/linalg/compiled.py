"""How every kernel is compiled."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

from numba import njit

from rankfill.linalg.cache import KernelCache

F = TypeVar("F", bound=Callable[..., object])

# Enough freedom to vectorise sums. Blanket fastmath would also assume NaN and infinity away.
_FAST_MATH = {"reassoc", "contract", "nsz", "arcp"}
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "fastmath": _FAST_MATH, "no_cfunc_wrapper": True}


def kernel(function: F, **options: Any) -> F:
    """Compile a serial loop that releases the GIL, and keep the machine code on disk."""
    compiled: Any = njit(**_OPTIONS, **options)(function)
    with suppress(RuntimeError, OSError):  # no folder can be written to, or the source cannot be read
        compiled._cache = KernelCache(function)  # what `cache=True` does, with Numba's own class
    return cast(F, compiled)


def bare_kernel(function: F) -> F:
    """A kernel that allocates nothing, and so needs no reference counts: threads would contend for them."""
    return kernel(function, _nrt=False)


def part(function: F) -> F:
    """A piece of a bare kernel, which Python cannot call."""
    options: dict[str, Any] = _OPTIONS | {"_nrt": False, "no_cpython_wrapper": True, "forceinline": True}
    return cast(F, njit(**options)(function))
