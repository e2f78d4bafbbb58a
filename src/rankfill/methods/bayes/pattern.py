"""Features of which cells are observed. What a user chose to rate says much about how they will rate the rest."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from rankfill.entries import Array
from rankfill.execution.matrix import Matrix
from rankfill.methods.bayes import steps
from rankfill.methods.bayes.knobs import K
from rankfill.methods.bayes.side import Posterior
from rankfill.methods.bayes.subspace import as_basis, damping, leading_vectors
from rankfill.records import record


@record
@dataclass(frozen=True, eq=False)
class Pattern:
    """Turns a line's set of observed positions into features: its log count, and the mask's singular vectors."""

    basis: Array  # (lines of the other axis, vectors), float32
    cushion: float  # added to a count before dividing by it, so that thin lines stay near zero
    centre: Array
    spread: Array

    def features(self, sums: Array, counts: Array) -> Array:
        """From each line's sum of `basis` over its entries."""
        return (_raw(sums[:, : self.basis.shape[1]], counts, self.cushion) - self.centre) / self.spread


def _raw(sums: Array, counts: Array, cushion: float) -> Array:
    return np.column_stack([np.log1p(counts), sums / (counts + cushion)[:, None] ** K.get("power", 1.0)])


def mask_product(matrix: Matrix, axis: int, vectors: Array) -> Array:
    """For each line of `axis`, the sum of `vectors` over its entries."""
    return np.concatenate(matrix.map(axis, steps.project_mask, as_basis(vectors, np.float32)))


def find_patterns(matrix: Matrix, rng: np.random.Generator) -> list[tuple[Pattern, Array]]:
    """For rows and for columns: the pattern, and the lines' features."""
    short, vectors = leading_vectors(
        lambda axis, basis: mask_product(matrix, axis, basis),
        matrix.counts,
        K["pattern"],
        K.get("prounds", 4),
        np.float32,
        rng,
    )
    found = {}
    for axis in (1 - short, short):
        counts, basis = matrix.counts[axis], (vectors / np.abs(vectors).max()).astype(np.float32)
        sums, cushion = mask_product(matrix, axis, basis)[:, : basis.shape[1]], counts.mean() / 4
        raw = _raw(sums, counts, cushion)[counts > 0]
        spread = raw.std(0)
        pattern = Pattern(basis, cushion, raw.mean(0), np.where(spread > 1e-4 * np.abs(raw).max(0), spread, np.inf))
        found[axis] = pattern, pattern.features(sums, counts)
        vectors = sums * damping(counts)[:, None] ** 2
    return [found[0], found[1]]
