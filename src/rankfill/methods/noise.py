"""The shape of the noise: a scale mixture of Gaussians, learned from squared residuals."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from rankfill.entries import Array
from rankfill.records import record

_GRID = 4.0 ** np.arange(12)  # the components' variances, in units of the narrowest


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
        variances = _GRID * max(float(np.median(squared)) / 0.455, 1e-30)
        noise = cls(variances, 0.5 ** np.arange(1, len(_GRID) + 1), 2)
        for _ in range(10):
            member = noise.membership(squared)
            noise = cls(_GRID * max(np.mean(member @ (1 / _GRID) * squared), 1e-30), member.mean(0) + 1e-9, 2)
        return noise

    @property
    def variance(self) -> float:
        """Of the ordinary noise."""
        return float(np.average(self.variances[: self.ordinary], weights=self.shares[: self.ordinary]))

    def membership(self, squared: Array) -> Array:
        """Each component's posterior probability: (len(squared), components)."""
        log_odds = np.log(self.shares) - 0.5 * np.log(self.variances) - 0.5 * squared[:, None] / self.variances
        odds = np.exp(log_odds - log_odds.max(1, keepdims=True))
        return odds / odds.sum(1, keepdims=True)

    def weights(self, squared: Array) -> Array:
        """Each residual's expected precision."""
        return self.membership(squared) @ (1 / self.variances)

    def suspicion(self, squared: Array) -> Array:
        """The probability that each residual is a gross error."""
        return self.membership(squared)[:, self.ordinary :].sum(1)

    def draw(self, size: int, rng: np.random.Generator) -> Array:
        """Draws of the ordinary noise."""
        shares = self.shares[: self.ordinary]
        return np.sqrt(
            rng.choice(self.variances[: self.ordinary], size, p=shares / shares.sum())
        ) * rng.standard_normal(size)
