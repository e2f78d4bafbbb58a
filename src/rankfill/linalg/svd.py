"""Singular value decompositions of thin blocks, and of operators that are never formed."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from rankfill.data.entries import Array

_SMALLEST_SQUARE = 1e-11  # of the largest: the eigenvalues of a Gram matrix have five digits left here
_MOST_CANCELLING = 100  # by how much forming a left vector may magnify the rounding in the Gram matrix
_SPARE_VECTORS = 6  # beyond the rank asked for, so that convergence does not hang on the gap right after it
_KRYLOV_DEPTH = 5  # blocks between restarts
_MAX_RESTARTS = 200


class SingularTriplets(NamedTuple):
    """The matrix `left * singular @ right.T`, with the largest singular value first."""

    left: Array
    singular: Array
    right: Array


def thin_svd(block: Array, gram: Array) -> SingularTriplets:
    """The SVD of a tall block, given `block.T @ block`. Nearly orthogonal columns cost one more product."""
    squares, turn = np.linalg.eigh(gram)
    if squares[0] > _SMALLEST_SQUARE * squares[-1]:
        singular, right = np.sqrt(squares[::-1]), turn[:, ::-1]
        to_left = right / singular
        if (np.diag(gram) @ to_left**2).max() < _MOST_CANCELLING:
            return SingularTriplets(block @ to_left.astype(block.dtype), singular, right)
    left, singular, right = np.linalg.svd(block.astype(np.float64), full_matrices=False)
    return SingularTriplets(left.astype(block.dtype), singular, right.T)


def extend_basis(basis: Array, directions: Array) -> Array:
    """Orthonormal columns, orthogonal to `basis`, that span what `directions` adds to it."""
    return np.linalg.qr(np.hstack([basis, directions]))[0][:, basis.shape[1] :]


def truncated_svd(
    multiply: Callable[[int, Array], Array], shape: tuple[int, int], rank: int, *, seed: int = 0, tolerance: float
) -> tuple[SingularTriplets, int, bool]:
    """The leading triplets of `A` by restarted block Lanczos; the restarts taken; and whether they were enough.

    `multiply(0, X)` is `A @ X` and `multiply(1, X)` is `A.T @ X`. It stops when `|A.T u - s v| <= tolerance * s[0]`.
    """
    short = int(np.argmin(shape))
    width = min(rank + _SPARE_VECTORS, shape[short])
    vectors = np.linalg.qr(np.random.default_rng(seed).standard_normal((shape[short], width)))[0]

    def square(block: Array) -> Array:
        return multiply(short, multiply(1 - short, block))

    images, restarts, converged = square(vectors), 0, False
    while not converged and restarts < _MAX_RESTARTS:
        vectors, images, squares = _krylov_cycle(square, vectors, images)
        residuals = np.linalg.norm(images - vectors * squares, axis=0)
        allowed = np.maximum(tolerance * np.sqrt(squares[0] * squares), 1e-13 * squares[0])  # or rounding's share
        restarts, converged = restarts + 1, bool((residuals <= allowed)[:rank].all())
    long_side, singular, turn = np.linalg.svd(multiply(1 - short, vectors), full_matrices=False)
    sides = [long_side[:, :rank], vectors @ turn[:rank].T]
    return SingularTriplets(sides[1 - short], singular[:rank], sides[short]), restarts, converged


def _krylov_cycle(square: Callable[[Array], Array], basis: Array, images: Array) -> tuple[Array, Array, Array]:
    """The best vectors in a Krylov space of the symmetric operator `square`, their images and their eigenvalues."""
    size, width = basis.shape
    while basis.shape[1] < min(size, _KRYLOV_DEPTH * width):
        block = extend_basis(basis, images[:, -width:])
        basis, images = np.hstack([basis, block]), np.hstack([images, square(block)])
    squares, turn = np.linalg.eigh(basis.T @ images)
    best = turn[:, ::-1][:, :width]
    return basis @ best, images @ best, np.maximum(squares[::-1][:width], 0)
