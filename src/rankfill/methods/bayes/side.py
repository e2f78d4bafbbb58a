"""What is believed about the rows, or about the columns: each line's posterior, and their shared prior."""

from __future__ import annotations

import functools
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import DTypeLike

from rankfill.entries import Array
from rankfill.linalg.vectors import aligned, padded
from rankfill.records import record


@functools.cache
def slot_pairs(width: int, full: bool) -> Array:
    """The covariances that are kept, as (a, b) with a >= b: the variances first, then all others if `full`."""
    diagonal = np.column_stack([np.arange(width)] * 2)
    return np.vstack([diagonal, *([np.column_stack(np.tril_indices(width, -1))] if full else [])]).astype(np.int32)


def new_table(lines: int, width: int, full: bool, dtype: DTypeLike) -> Array:
    """Zeros, in the layout that the compiled sweep reads."""
    return aligned((lines, padded(width) + padded(len(slot_pairs(width, full)))), dtype)


@record
@dataclass(frozen=True, eq=False)
class Posterior:
    """Gaussian beliefs about each line's vector. Slot 0 is its offset, and the others are its factors."""

    table: Array  # (lines, ...): means, then the covariances of `pairs`, each padded to whole cache lines
    notes: Array  # (lines, 2): leverage, and the noise precision relative to a typical line's
    width: int
    full: bool

    @classmethod
    def of(cls, means: Array, spread: Array, notes: Array, dtype: DTypeLike) -> Posterior:
        """From plain arrays. `spread` holds the variances, or every covariance in the order of `slot_pairs`."""
        (lines, width), full = means.shape, spread.shape[1] > means.shape[1]
        posterior = cls(new_table(lines, width, full, dtype), notes.astype(dtype), width, full)
        posterior.means[:], posterior.spread[:] = means, spread
        return posterior

    @property
    def pairs(self) -> Array:
        return slot_pairs(self.width, self.full)

    @property
    def means(self) -> Array:
        return self.table[:, : self.width]

    @property
    def spread(self) -> Array:
        return self.table[:, padded(self.width) :][:, : len(self.pairs)]

    @property
    def variances(self) -> Array:
        return self.spread[:, : self.width]


@record
@dataclass(frozen=True, eq=False)
class Prior:
    """A line's vector is Gaussian about `features @ coefficients`. The first feature is the constant 1."""

    coefficients: Array  # (features, width)
    covariance: Array  # (width, width)
    ridges: Array  # (features,): each feature's coefficients have the prior covariance `covariance / ridge`


@record
@dataclass(frozen=True, eq=False)
class Side:
    posterior: Posterior
    prior: Prior
    mean: Array  # (width,): of the occupied lines' means
    scatter: Array  # (width, width): the covariance of those means
    uncertainty: Array  # (width, width): the mean of those lines' posterior covariances
    noise_dof: float = np.inf  # how many entries the prior on a line's noise precision is worth

    def transformed(self, matrix: Array, shift: Array, dtype: DTypeLike) -> Side:
        """The same beliefs about `vector @ matrix + shift`. Only variances are kept."""
        old = self.posterior
        posterior = Posterior(
            new_table(len(old.table), len(shift), False, dtype), old.notes.astype(dtype), len(shift), False
        )
        np.matmul(old.means, matrix.astype(dtype), out=posterior.means)
        np.matmul(old.variances, np.square(matrix, dtype=dtype), out=posterior.variances)
        posterior.means[:] += shift.astype(dtype)
        coefficients = self.prior.coefficients @ matrix
        coefficients[0] += shift
        prior = Prior(coefficients, matrix.T @ self.prior.covariance @ matrix, self.prior.ridges)
        scatter, uncertainty = (matrix.T @ moment @ matrix for moment in (self.scatter, self.uncertainty))
        mean = self.mean @ matrix + shift
        return replace(self, posterior=posterior, prior=prior, mean=mean, scatter=scatter, uncertainty=uncertainty)
