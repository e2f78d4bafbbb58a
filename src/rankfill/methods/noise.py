"""The shape of the noise: a scale mixture of Gaussians, learned from squared residuals."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import DTypeLike

from rankfill.entries import Array
from rankfill.linalg.sweep import CURVE_SHIFT
from rankfill.records import record

_GRID = 4.0 ** np.arange(12)  # the components' variances, in units of the narrowest
_KNOTS = (np.arange(1020, dtype=np.uint32) << CURVE_SHIFT).view(np.float32).astype(float)  # four an octave
_RAREST = 1e-6  # no component's share falls below this, so an error unlike any in the sample is still recognised
_NARROWEST = 1e-30


def _histogram(squared: Array) -> tuple[Array, Array]:
    """The occupied knots and their shares. A value is split between the two around it, so the mean is kept."""
    bits = np.minimum(squared, _KNOTS[-2]).astype(np.float32).view(np.uint32)
    pieces = (bits >> CURVE_SHIFT).astype(np.intp)
    upper = np.bincount(pieces, (bits & (2**CURVE_SHIFT - 1)) * 2.0**-CURVE_SHIFT, len(_KNOTS))
    mass = np.bincount(pieces, minlength=len(_KNOTS)) - upper
    mass[1:] += upper[:-1]
    occupied = np.flatnonzero(mass)
    return _KNOTS[occupied], mass[occupied] / len(squared)


@record
@dataclass(frozen=True, eq=False)
class Noise:
    """Zero-mean Gaussian components. The first `ordinary` are noise; the wider rest are gross errors."""

    variances: Array
    shares: Array
    ordinary: int

    @classmethod
    def fit(cls, squared: Array) -> Noise:
        """The mixture that best explains these squared residuals, which should be of order one."""
        variances = _GRID * max(float(np.median(squared)) / 0.455, _NARROWEST)
        return cls(variances, 0.5 ** np.arange(1, len(_GRID) + 1), 2).refit(squared, 10)

    def refit(self, squared: Array, steps: int = 4) -> Noise:
        """A few steps of expectation-maximisation from this mixture."""
        knots, mass = _histogram(squared)
        noise = self
        for _ in range(steps):
            cut = np.minimum(knots, noise.variances[-1])
            member = noise._membership(cut)
            narrowest = max(mass * cut @ member @ (1 / _GRID), _NARROWEST)
            noise = Noise(_GRID * narrowest, np.maximum(mass @ member, _RAREST), 2)
        return noise

    @property
    def typical(self) -> float:
        """One over the mean precision."""
        return float(1 / (self.shares @ (1 / self.variances)))

    @property
    def variance(self) -> float:
        """Of the ordinary noise."""
        return float(np.average(self.variances[: self.ordinary], weights=self.shares[: self.ordinary]))

    def _membership(self, squared: Array) -> Array:
        """Each component's posterior probability: (len(squared), components)."""
        exponents = np.multiply.outer(squared, 0.5 / self.variances[-1] - 0.5 / self.variances)
        odds = np.exp(np.maximum(exponents, -100)) * (self.shares / np.sqrt(self.variances))
        return odds / odds.sum(1, keepdims=True)

    def weights(self, squared: Array) -> Array:
        """Each residual's expected precision. Past the widest component it falls as 1 / squared."""
        widest = self.variances[-1]
        return self._membership(np.minimum(squared, widest)) @ (widest / self.variances) / np.maximum(squared, widest)

    def curve(self, dtype: DTypeLike) -> Array:
        """`weights` as the compiled sweep reads it: the intercept and the slope of each straight piece."""
        first, last = np.searchsorted(_KNOTS, [self.variances[0] * 1e-3, self.variances[-1]])
        weights = np.empty(len(_KNOTS))
        weights[first:last] = self.weights(_KNOTS[first:last])
        weights[:first], weights[last:] = weights[first], 1 / _KNOTS[last:]
        slopes = np.diff(weights) / np.diff(_KNOTS)
        pieces = np.zeros((2 ** (32 - CURVE_SHIFT), 2), dtype)  # every bit pattern has a piece, even NaN's
        pieces[: len(slopes), 0], pieces[: len(slopes), 1] = weights[:-1] - slopes * _KNOTS[:-1], slopes
        return pieces.ravel()

    def suspicion(self, squared: Array) -> Array:
        """The probability that each residual is a gross error."""
        return np.interp(squared, _KNOTS, self._membership(_KNOTS)[:, self.ordinary :].sum(1))

    def draw(self, size: int, rng: np.random.Generator) -> Array:
        """Draws of the ordinary noise."""
        shares = self.shares[: self.ordinary]
        variances = rng.choice(self.variances[: self.ordinary], size, p=shares / shares.sum())
        return np.sqrt(variances) * rng.standard_normal(size)
