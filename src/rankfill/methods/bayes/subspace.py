"""Leading singular vectors of a matrix known only by its products, with busy rows and columns damped."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from numpy.typing import DTypeLike

from rankfill.entries import COLS, ROWS, Array
from rankfill.linalg.vectors import aligned, padded


def damping(counts: Array) -> Array:
    """Without this, the leading vectors of a sparse matrix would only pick out its busiest lines."""
    return (counts + counts.mean() / 4) ** -0.5


def as_basis(vectors: Array, dtype: DTypeLike) -> Array:
    """`vectors` in the layout that the compiled product reads."""
    basis = aligned((len(vectors), padded(vectors.shape[1])), dtype)
    basis[:, : vectors.shape[1]] = vectors
    return basis


def leading_vectors(
    product: Callable[[int, Array], Array],
    counts: tuple[Array, Array],
    number: int,
    rounds: int,
    dtype: DTypeLike,
    rng: np.random.Generator,
) -> tuple[int, Array]:
    """Subspace iteration. Returns the shorter axis, and up to `number` damped vectors on it, strongest first.

    `product(axis, basis)` multiplies the matrix, with `axis` for its rows, by vectors on the other axis.
    """
    short = COLS if len(counts[COLS]) <= len(counts[ROWS]) else ROWS
    near, far = damping(counts[short])[:, None], (damping(counts[1 - short])[:, None] ** 2).astype(dtype)
    vectors = rng.standard_normal((len(near), padded(number)))
    for _ in range(rounds):
        across = product(1 - short, as_basis(vectors * near, dtype))
        across *= far / max(np.abs(across).max(), 1e-30)
        vectors = near * product(short, as_basis(across, dtype))
        strengths, directions = np.linalg.eigh(vectors.T @ vectors)
        kept = np.flatnonzero(strengths > strengths[-1] * 1e-12)[::-1]
        vectors = vectors @ (directions[:, kept] / np.sqrt(strengths[kept]))
        if not len(kept):
            break
    return short, vectors[:, :number] * near
