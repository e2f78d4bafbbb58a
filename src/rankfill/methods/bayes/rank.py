"""Order the factors, drop those that the data does not support, and add more."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from rankfill.entries import Array
from rankfill.methods.bayes.knobs import K
from rankfill.methods.bayes.priors import Lines
from rankfill.methods.bayes.side import Side

Sides = tuple[Side, Side]


def align(sides: Sides) -> Sides:
    """Centre the factors and turn them to be uncorrelated on both sides, strongest first. No prediction changes.

    In this basis variances alone describe a line's posterior well.
    """
    rows, cols = sides
    if rows.posterior.width == 1:
        return sides
    moments = [(side.prior.covariance if K["basis"] else side.scatter + side.uncertainty)[1:, 1:] for side in sides]
    row_root, col_root = (_root(moment) for moment in moments)
    left, strengths, right = np.linalg.svd(row_root.T @ col_root)
    turns = col_root @ right.T / np.sqrt(strengths), row_root @ left / np.sqrt(strengths)
    moved = []
    for side, other, turn in zip(sides, sides[::-1], turns, strict=True):
        matrix, shift = np.eye(len(turn) + 1), np.zeros(len(turn) + 1)
        matrix[1:, 1:] = turn
        if K["centre"]:
            matrix[1:, 0] = other.mean[1:]
            shift[0], shift[1:] = -side.mean[1:] @ other.mean[1:] / 2, -side.mean[1:] @ turn
        moved.append(side.transformed(matrix, shift, side.posterior.table.dtype))
    return moved[0], moved[1]


def _root(moment: Array) -> Array:
    variances, axes = np.linalg.eigh(moment)
    return axes * np.sqrt(np.maximum(variances, variances[-1] * 1e-12))


def support(sides: Sides, lines: tuple[Lines, Lines]) -> tuple[Array, Array]:
    """For each factor: the product of its signal-to-noise ratios on the two sides, and the variance it explains."""
    signals = [
        np.square(side.posterior.means[known.some, 1:]).mean(0) for side, known in zip(sides, lines, strict=True)
    ]
    doubts = [side.posterior.variances[known.some, 1:].mean(0) for side, known in zip(sides, lines, strict=True)]
    return signals[0] / doubts[0] * signals[1] / doubts[1], signals[0] * signals[1]


def keep_factors(sides: Sides, kept: Array) -> Sides:
    """The sides with only the factors where `kept` is true."""
    matrix = np.eye(len(kept) + 1)[:, np.r_[True, kept]]
    rows, cols = (side.transformed(matrix, np.zeros(matrix.shape[1]), side.posterior.table.dtype) for side in sides)
    return rows, cols


def add_factors(sides: Sides, axis: int, vectors: Array, variance: float) -> Sides:
    """More factors: `vectors` on one axis, and zeros on the other. Each is expected to explain `variance`."""
    old, new = sides[0].posterior.width, vectors.shape[1]
    grown = []
    for side in sides:
        wider = side.transformed(np.eye(old, old + new), np.zeros(old + new), side.posterior.table.dtype)
        covariance = wider.prior.covariance + np.diag(np.r_[np.zeros(old), np.full(new, np.sqrt(variance))])
        grown.append(replace(wider, prior=replace(wider.prior, covariance=covariance)))
    grown[axis].posterior.means[:, old:] = vectors * variance**0.25
    return grown[0], grown[1]
