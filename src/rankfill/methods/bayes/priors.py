"""Learn a side's prior, and how noisy each of its lines is, from the sums that a half-sweep returns."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rankfill.entries import Array
from rankfill.methods.bayes.knobs import K
from rankfill.methods.bayes.side import Posterior, Prior, Side
from rankfill.methods.bayes.steps import Solved
from rankfill.linalg.vectors import aligned

FIRST_RIDGE = 20.0  # a new feature's coefficients start as if this many lines had shown them to be zero
_FLATTEST = 1e-6  # a prior variance may fall to this share of the largest
_LEAST_NOISE_DOF = 2.0  # lines' noise levels are always shrunk toward each other by this many entries


@dataclass(frozen=True, eq=False)
class Lines:
    """What is known of a side's lines before any value is read."""

    counts: Array
    features: Array  # (lines, features), float32; the first is the constant 1

    @cached_property
    def occupied(self) -> Array:
        return np.flatnonzero(self.counts)

    @cached_property
    def gram(self) -> Array:
        features = self.features[self.occupied].astype(float)
        return features.T @ features

    @cached_property
    def some(self) -> Array:
        """A few thousand occupied lines, spread evenly over the entries: enough to judge a factor by."""
        ends = np.cumsum(self.counts)
        return np.searchsorted(ends, np.linspace(0, ends[-1], min(2048, ends[-1]), endpoint=False), side="right")


def learn_side(old: Side, parts: list[Solved], lines: Lines, full: bool, column_noise: bool) -> Side:
    """The side after a half-sweep."""
    count, coefficients = len(lines.occupied), old.prior.coefficients
    cross, square = sum(part.cross for part in parts), sum(part.square for part in parts)
    uncertainty = sum(part.covariance_sum for part in parts) / count

    explained = lines.gram @ coefficients
    mean = (explained[0] + cross[0]) / count
    moment = coefficients.T @ (explained + cross) + cross.T @ coefficients + square
    prior = _learn_prior(old.prior, lines.gram, cross, square, uncertainty)

    notes, noise_dof = old.posterior.notes.copy(), old.noise_dof
    notes[:, 0] = K["lev"] * np.concatenate([part.leverages for part in parts])
    if K["lines"]:
        misfits = np.concatenate([part.misfits for part in parts])
        notes[:, 1], noise_dof = _learn_precisions(misfits, notes[:, 1], lines.counts, column_noise)
    table = aligned((len(notes), parts[0].table.shape[1]), notes.dtype, np.empty)
    np.concatenate([part.table for part in parts], out=table)
    posterior = Posterior(table, notes, old.posterior.width, full)
    return Side(posterior, prior, mean, moment / count - np.outer(mean, mean), uncertainty, noise_dof)


def _learn_prior(old: Prior, gram: Array, cross: Array, square: Array, uncertainty: Array) -> Prior:
    count, ridges = gram[0, 0], old.ridges
    step = np.linalg.solve(gram + np.diag(ridges), cross - ridges[:, None] * old.coefficients)
    coefficients = old.coefficients + K["omega"] * step
    covariance = (
        square + old.coefficients.T * ridges @ old.coefficients - step.T @ (gram + np.diag(ridges)) @ step
    ) / count + uncertainty
    variances, axes = np.linalg.eigh(covariance)
    variances = np.maximum(variances, variances[-1] * _FLATTEST)
    if len(ridges) > 1 and K["ridge"]:
        whiten = axes / np.sqrt(variances)
        reliability = np.clip(1 - np.linalg.eigvalsh(whiten.T @ uncertainty @ whiten), 0.02, 1)
        inverse = np.linalg.inv(reliability[:, None, None] * gram + np.diag(ridges))
        freedom = (1 - ridges * inverse.diagonal(axis1=1, axis2=2)).sum(0)
        size = np.square(coefficients @ whiten).sum(1)
        ridges = np.sqrt(ridges * (freedom + K["ridge"]) / (size + K["ridge"] / FIRST_RIDGE))
    return Prior(coefficients, axes * variances @ axes.T, ridges)


def _learn_precisions(misfits: Array, old: Array, counts: Array, column_noise: bool) -> tuple[Array, float]:
    """Each line's noise precision, shrunk toward 1 as far as chance could explain the differences between lines."""
    size = counts.sum()
    sums = misfits / old  # of squared residuals, in the old common unit
    sums *= size / max(sums.sum(), 1e-30)
    # A line's mean square has variance `spread + (1 + spread) * 2 / count`, if the true levels vary by `spread`.
    occupied = np.count_nonzero(counts)
    scatter = np.sum(np.square(sums - counts) / np.maximum(counts, 1))
    spread = (scatter - 2 * occupied) / (size + 2 * occupied)
    dof = _LEAST_NOISE_DOF if column_noise else _LEAST_NOISE_DOF + K["lines"] * 2 / max(spread, 1e-9)
    return (dof + counts) / (dof + sums), float(dof)
