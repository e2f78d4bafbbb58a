"""Evaluate a model on many cells, a piece at a time."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from rankfill.entries import Array
from rankfill.execution.threads import run_all, serial_blas

_PIECE = 1 << 18  # cells; every stage's scratch arrays then stay in the cache


def in_pieces(
    function: Callable[..., Array], arrays: tuple[Array, ...], threads: int, each: tuple[int, ...] = ()
) -> Array:
    """`function(*arrays)`, for one that treats each item alone and gives floats of shape (*each, items)."""
    out = np.empty((*each, len(arrays[0])))

    def run(start: int) -> None:
        out[..., start : start + _PIECE] = function(*(array[start : start + _PIECE] for array in arrays))

    with serial_blas():
        run_all(run, range(0, out.shape[-1], _PIECE), threads)
    return out
