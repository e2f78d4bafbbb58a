"""One sweep on `weight / 2 * |residuals|^2 + penalty * nuclear norm`, with offsets.

Each half of it fixes one side's singular vectors and makes one pass over the entries, in two moves:

1. Every line descends on its ridge regression, whose ridge `penalty / singular` majorises the nuclear norm. This
   takes long steps on thin lines, where a gradient step would crawl.
2. Soft-impute's step: the fit plus the sparse residuals is thresholded, by one subspace iteration. This sets
   components to exactly zero, and lets new ones in.

Both lower the objective, and what they gain measures the gradient: it is zero only at the optimum.
"""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from rankfill.data.entries import COLS, ROWS, Array
from rankfill.execution.matrix import Matrix, PerLine
from rankfill.execution.shard import Shard
from rankfill.linalg.svd import thin_svd
from rankfill.linalg.vectors import aligned, padded
from rankfill.methods.published.nuclear.descent import descend_lines
from rankfill.methods.published.nuclear.iterate import Iterate
from rankfill.methods.published.nuclear.offsets import Offsets, without_offsets

_ROUNDING = 1e-6  # of the largest singular value: all that float32 can tell from zero


class Descent(NamedTuple):
    """The objective before a sweep, and the square of the optimality residual, as a fall in the objective."""

    objective: float
    residual: float


class _Pass(NamedTuple):
    """What one shard gives back."""

    stepped: Array  # (lines, components): the new factors plus the gradient step
    shifts: Array  # of its offsets
    sums: Array  # the loss, its fall, and the total residual
    moments: Array  # (2, components): the new factors' squares, and their products with the gradient
    gram: Array  # of `stepped`


def sweep(matrix: Matrix, state: Iterate, penalty: float, step: float, weight: float = 1.0) -> tuple[Iterate, Descent]:
    """Update the rows, then the columns. `step` is 1 over the most observations of one cell."""
    state, first = _half_sweep(matrix, state, ROWS, penalty, step, weight)
    state, second = _half_sweep(matrix, state, COLS, penalty, step, weight)
    noise = weight * (_ROUNDING * state.singular[0]) ** 2 / step + 1e-20 * matrix.size
    gain = Descent(second.objective, max(first.residual + second.residual - noise, 0.0))
    return replace(state, penalty=penalty, sweeps=state.sweeps + 1), gain


def _half_sweep(
    matrix: Matrix, state: Iterate, axis: int, penalty: float, step: float, weight: float
) -> tuple[Iterate, Descent]:
    factors, offsets = _balance(matrix, state, axis, penalty)
    table, ridge, curvature = _regression(matrix, state, axis, penalty, weight)
    own, others = PerLine(offsets.lines[axis]), offsets.lines[1 - axis] + offsets.centre
    passes = matrix.map(axis, _descend, PerLine(factors), own, others, table, ridge, curvature, step)
    stepped, shifts, *parts = zip(*passes, strict=True)
    (loss, fall, total), moments, gram = (np.sum(part, axis=0) for part in parts)

    threshold = step * penalty / weight
    left, singular, turn = thin_svd(np.concatenate(stepped), gram)
    ceiling = float(singular[0] * weight / step)
    singular = np.where(singular - threshold > _ROUNDING * singular[0], singular - threshold, 0.0)
    right = state.bases[1 - axis] @ turn.astype(np.float32)
    moves = _threshold_moves(moments, singular, state.rank, step, threshold)

    objective = weight * loss + (penalty * state.singular.sum() if state.rank else 0.0)
    if offsets.ridges is not None:
        offsets = _shifted(offsets, axis, np.concatenate(shifts), total, matrix)
        fall += total**2 / matrix.size / 2
    bases = (left, right) if axis == ROWS else (right, left)
    state = replace(state, offsets=offsets, bases=bases, singular=singular, ceiling=ceiling)
    return state, Descent(objective, weight * (fall + moves @ moves / step / 2))


def _balance(matrix: Matrix, state: Iterate, axis: int, penalty: float) -> tuple[Array, Offsets]:
    """This side's factors, and the offsets.

    Adding one vector to every line's factors changes no cell if the other side's offsets take it back. No single
    line can make that move, so it is made here, to where the penalties are least.
    """
    factors, offsets, rank = state.bases[axis] * state.singular.astype(np.float32), state.offsets, state.rank
    if offsets.ridges is None or rank == 0:
        return factors, offsets
    basis, others, ridge = state.bases[1 - axis][:, :rank], offsets.lines[1 - axis], offsets.ridges[1 - axis]
    seen, stiffness = (matrix.counts[axis] > 0).astype(np.float32), penalty / state.singular[:rank]
    pull = ridge * (others.astype(np.float32) @ basis) - stiffness * (seen @ factors[:, :rank])
    shift = (pull / (stiffness * seen.sum() + ridge)).astype(np.float32)
    factors[:, :rank] += shift
    return factors, _with_side(offsets, 1 - axis, others - basis @ shift)


def _regression(matrix: Matrix, state: Iterate, axis: int, penalty: float, weight: float) -> tuple[Array, Array, Array]:
    """The kernel's table, ridge and curvature. Slot 0 is the offset, and the components follow it."""
    basis, rank, ridges = state.bases[1 - axis], state.rank, state.offsets.ridges
    width = padded(1 + basis.shape[1])
    table = aligned((len(basis), width), np.float32)
    table[:, 0], table[:, 1 : 1 + basis.shape[1]] = 1, basis
    ridge, curvature = np.zeros(width, np.float32), np.full(width, np.inf, np.float32)
    ridge[1 : 1 + rank] = penalty / weight / state.singular[:rank]
    curvature[1 : 1 + rank] = (matrix.counts[1 - axis] / matrix.size).astype(np.float32) @ basis[:, :rank] ** 2
    if ridges is not None:
        ridge[0], curvature[0] = ridges[axis] / weight, 1
    return table, ridge, curvature


def _descend(
    shard: Shard, factors: Array, own: Array, others: Array, table: Array, ridge: Array, curvature: Array, step: float
) -> _Pass:
    components = slice(1, 1 + factors.shape[1])
    (points, pulls), work = aligned((2, len(factors), len(ridge)), np.float32), aligned((4, len(ridge)), np.float32)
    points[:, components] = factors
    targets, zeros = without_offsets(shard, own, others).astype(np.float32), np.zeros(len(shard.values), np.float32)
    sides = shard.fields.get("censoring", zeros).astype(np.float32, copy=False)
    lines = shard.pointers, shard.others, targets, sides
    loss, fall = descend_lines(*lines, table, ridge, curvature, own.astype(np.float32), points, pulls, work, zeros)
    factors, gradient = points[:, components], pulls[:, components]
    stepped = factors + np.float32(step) * gradient
    moments = np.array([np.einsum("lk,lk->k", factors, side) for side in (factors, gradient)], np.float64)
    sums = np.array([loss, fall, pulls[:, 0].sum(dtype=np.float64)])
    return _Pass(stepped, points[:, 0].copy(), sums, moments, (stepped.T @ stepped).astype(np.float64))


def _threshold_moves(moments: Array, singular: Array, rank: int, step: float, threshold: float) -> Array:
    """How far thresholding moved each component along itself. The first `rank` were there before."""
    sizes = np.sqrt(moments[0, :rank])
    moved = step * moments[1, :rank] / np.maximum(sizes, 1e-30) - threshold
    return np.append(np.maximum(moved, -sizes), singular[rank:])


def _shifted(offsets: Offsets, axis: int, shifts: Array, total: float, matrix: Matrix) -> Offsets:
    """The offsets after a pass. The centre, which has no ridge, takes their mean and the mean residual."""
    seen, lines = matrix.counts[axis] > 0, offsets.lines[axis] + shifts
    mean = float(lines[seen].mean())
    centred = replace(offsets, centre=offsets.centre + mean + total / matrix.size)
    return _with_side(centred, axis, np.where(seen, lines - mean, 0.0))


def _with_side(offsets: Offsets, axis: int, lines: Array) -> Offsets:
    return replace(offsets, lines=(lines, offsets.lines[COLS]) if axis == ROWS else (offsets.lines[ROWS], lines))
