"""A Gaussian field on an array with gaps, whose covariance is learned from the array itself.

Each axis has an orthonormal basis, and in the product of the bases the coefficients are independent, each with its
own variance: the spectrum. Cosines make an axis stationary, and a short axis learns its own basis from there.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from rankfill.data.entries import Array
from rankfill.data.records import record

_ROUNDS = 6, 10  # of learning, from a full array to an empty one. After so many, held-out error stops falling
_LONGEST_LEARNED = 256  # of an axis: up to here, a product with a basis costs about what a cosine transform does
_PRIOR_FIBRES = 3  # for each place on an axis: what its stationary or exchangeable covariance is worth
_KNOT_SPACING = 0.7  # in the logarithm of a coefficient's place: the spectrum is smooth on this scale
_LEAST_VARIANCE = 1e-5  # of a coefficient, in an array of variance 1, so that float32 can solve for the gaps
_TOLERANCE, _MOST_STEPS = 2e-3, 100  # a step's gain for each gap, in posterior variances, at which a solve ends
_SIMULATED_CELLS, _MOST_COPIES = 30_000, 16  # a small array is simulated several times, to even out chance


@record
class Field:
    """Arrays have zero mean, about unit variance and NaN in their gaps. A stack of them has one more axis, in front."""

    bases: tuple[Array | None, ...]  # each axis's vectors as rows, the strongest first. None for cosines
    spectrum: Array
    is_ordered: tuple[bool, ...]  # for each axis
    is_centred: bool  # whether each place on the last axis has had its own mean taken out

    @classmethod
    def first(cls, shape: tuple[int, ...], is_ordered: tuple[bool, ...], is_centred: bool) -> Field:
        """Where learning starts: a rough walk along each ordered axis, a common level on any other, and some noise."""
        spectrum = np.ones(())
        for size, has_order in zip(shape, is_ordered, strict=True):
            own = np.arange(1, size + 1) ** -1.5 if has_order else np.r_[1.0, np.full(size - 1, 1 / size)]
            spectrum = np.multiply.outer(spectrum, own / own.mean())
        bases = tuple(_cosines(size) if size <= _LONGEST_LEARNED else None for size in shape)
        return cls(bases, (spectrum + 0.03).astype(np.float32), is_ordered, is_centred)

    def learned(self, array: Array, rng: np.random.Generator) -> tuple[Field, Array]:
        """The field whose simulations, with the same gaps, fill in as the array does; and the array's last fill."""
        field, shocks, filled = self, self.shocks(rng), np.zeros((), np.float32)
        is_gap = np.isnan(array)
        for _ in range(round(np.interp(is_gap.mean() ** 2, (0, 1), _ROUNDS))):
            stack = np.concatenate([array[None], field.simulated(shocks, is_gap)])
            filled = field.filled(np.where(is_gap, filled, stack), is_gap)
            field = field._updated(filled)
        return field, filled[0]

    def shocks(self, rng: np.random.Generator) -> Array:
        """White noise for as many simulations as it takes to stand for the field."""
        copies = min(math.ceil(_SIMULATED_CELLS / self.spectrum.size), _MOST_COPIES)
        return rng.standard_normal((copies, *self.spectrum.shape), np.float32)

    def simulated(self, shocks: Array, is_gap: Array) -> Array:
        """A stack of arrays from the field, centred as one with these gaps was."""
        stack = self._cells(self._coefficients(shocks) * np.sqrt(self.spectrum))
        if self.is_centred:
            axes, is_seen = tuple(range(1, is_gap.ndim)), ~is_gap[None]
            stack -= (stack * is_seen).sum(axes, keepdims=True) / is_seen.sum(axes, keepdims=True).clip(1)
        return stack

    def filled(self, stack: Array, is_gap: Array) -> Array:
        """The stack with the conditional mean in its gaps, by conjugate gradients from the values that are there."""
        gaps, stack = is_gap.astype(np.float32), stack.copy()
        # A fibre along the finest axis that is wholly empty is solved exactly by this, and a lone gap nearly so.
        fine, precisions = max(gaps.ndim - 2, 0), 1 / self.spectrum[None]
        by_fibre = self._averaged(precisions, [axis for axis in range(gaps.ndim) if axis != fine])
        empty = gaps.mean(fine, keepdims=True)
        gains = 1 / (empty * by_fibre + (1 - empty) * by_fibre.mean(fine + 1, keepdims=True))

        residual, direction, last = -self.pull(stack) * gaps, np.zeros_like(stack), np.ones(1, np.float32)
        for _ in range(_MOST_STEPS):
            eased = self._cells(self._coefficients(residual, [fine]) * gains, [fine]) * gaps
            size = _dots(residual, eased)
            direction, last = eased + _ratios(size, last) * direction, size
            pulled = self.pull(direction) * gaps
            step = _ratios(size, _dots(direction, pulled))
            stack += step * direction
            residual -= step * pulled
            if (step * size).max() <= _TOLERANCE * np.count_nonzero(is_gap):
                break
        return stack

    def pull(self, stack: Array) -> Array:
        """The precision matrix times each array."""
        return self._cells(self._coefficients(stack) / self.spectrum)

    @cached_property
    def least_variances(self) -> Array:
        """Of each cell, given all the others."""
        return 1 / self._averaged(1 / self.spectrum[None], range(self.spectrum.ndim))[0]

    def _updated(self, filled: Array) -> Field:
        """Raise each variance by as much as the filled array shows more of it than the filled simulations."""
        scores = self._coefficients(filled) / np.sqrt(self.spectrum)
        hats = [_hats(size) for size in self.spectrum.shape]
        seen, expected = (_products(np.square(part).mean(0)[None], hats) + 1 for part in (scores[:1], scores[1:]))
        change = _products(np.log(seen / expected), [each.T for each in hats])
        scores[:1] /= np.exp(change / 2)
        logs, bases = np.log(self.spectrum) + change, list(self.bases)
        for axis, basis in enumerate(self.bases):
            if basis is not None:
                levels = logs.mean(tuple(np.delete(range(logs.ndim), axis + 1)), keepdims=True)
                variances, turn = self._principal_axes(scores, np.exp(levels.ravel() / 2.0), basis, axis)
                bases[axis] = turn @ basis
                logs = _product(logs - levels, turn**2, axis) + np.log(variances).reshape(levels.shape)
        return replace(self, bases=tuple(bases), spectrum=np.exp(logs[0]).clip(_LEAST_VARIANCE))

    def _principal_axes(self, scores: Array, deviations: Array, basis: Array, axis: int) -> tuple[Array, Array]:
        """The eigenvalues and eigenvectors of one axis's new covariance, in its old basis."""
        fibres = np.moveaxis(scores, axis + 1, 1).reshape(len(scores), len(basis), -1)
        grams, prior = (fibres @ fibres.swapaxes(1, 2)).astype(float), _PRIOR_FIBRES * len(basis)
        count = fibres.shape[2] + prior
        excess, vectors = np.linalg.eigh((grams[0] - grams[1:].mean(0)) / count)
        root = deviations[:, None] * vectors * np.sqrt(1 + np.abs(excess)) ** np.sign(excess)
        cosines = (_cosines(len(basis)) @ basis.T).astype(float)
        plain = np.square(cosines @ root).sum(1)
        if not self.is_ordered[axis] and len(plain) > 1:
            plain[1:] = plain[1:].mean()
        covariance = (fibres.shape[2] * root @ root.T + prior * (cosines.T * plain) @ cosines) / count
        variances, vectors = np.linalg.eigh(covariance)
        return variances[::-1].clip(1e-12 * variances[-1]).astype(np.float32), vectors.T[::-1].astype(np.float32)

    def _coefficients(self, stack: Array, axes: Sequence[int] | None = None) -> Array:
        from scipy.fft import dct

        for axis in range(len(self.bases)) if axes is None else axes:
            basis = self.bases[axis]
            stack = dct(stack, axis=axis + 1, norm="ortho") if basis is None else _product(stack, basis, axis)
        return stack

    def _cells(self, stack: Array, axes: Sequence[int] | None = None) -> Array:
        from scipy.fft import idct

        for axis in range(len(self.bases)) if axes is None else axes:
            basis = self.bases[axis]
            stack = idct(stack, axis=axis + 1, norm="ortho") if basis is None else _product(stack, basis.T, axis)
        return stack

    def _averaged(self, stack: Array, axes: Sequence[int]) -> Array:
        """The diagonal, along these axes, of an operator that multiplies the coefficients by `stack`."""
        for axis in axes:
            basis = self.bases[axis]
            stack = stack.mean(axis + 1, keepdims=True) if basis is None else _product(stack, basis.T**2, axis)
        return stack


def _cosines(size: int) -> Array:
    from scipy.fft import dct

    return dct(np.eye(size, dtype=np.float32), axis=0, norm="ortho")


def _hats(size: int) -> Array:
    """Weights that sum to one at each place, one line a knot."""
    places = np.log1p(np.arange(size))
    rest = np.linspace(np.log(2), places[-1], math.ceil(np.log(size / 2) / _KNOT_SPACING) + 1 if size > 1 else 0)
    knots = np.append(0, rest)  # the first coefficient is a level, unlike any other
    return np.array([np.interp(places, knots, line).astype(np.float32) for line in np.eye(len(knots))])


def _product(stack: Array, matrix: Array, axis: int) -> Array:
    """The matrix times every fibre along one axis."""
    before, after = stack.shape[: axis + 1], stack.shape[axis + 2 :]
    fibres = stack.reshape(math.prod(before), matrix.shape[1], -1)
    found = fibres[..., 0] @ matrix.T if fibres.shape[2] == 1 else matrix @ fibres
    return found.reshape(*before, len(matrix), *after)


def _products(stack: Array, matrices: Sequence[Array]) -> Array:
    for axis, matrix in enumerate(matrices):
        stack = _product(stack, matrix, axis)
    return stack


def _dots(left: Array, right: Array) -> Array:
    found = left.reshape(len(left), 1, -1) @ right.reshape(len(right), -1, 1)
    return found.reshape(-1, *[1] * (left.ndim - 1))


def _ratios(above: Array, below: Array) -> Array:
    return np.divide(above, below, out=np.zeros_like(above), where=below > 0)
