"""The chance that a value goes undetected, and what that says of a value that did.

A value is lost at random, or else if it lies beyond its sample's limit by a margin that is normal:
`P(gap | y) = at_random + (1 - at_random) * Phi(side * (y - limit) / softness)`.
"""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from rankfill.data.entries import BELOW, Array, Entries
from rankfill.data.records import record
from rankfill.linalg.compiled import kernel

_LIKELIHOOD, _SLOPE, _CURVATURE = range(3)  # the rows of `_sums`
_CLEAR = 6.0  # deviations, past which a limit is as good as certain
_HALVINGS, _REACH = 11, 4.0  # of the search for a sample's limit, which starts this many deviations of its prior wide
_SHARED_CELLS = 40_000  # that the numbers common to all samples are learned from
_EDGE = 0.05  # the share of the measured values that the first limit leaves beyond it
_SOFTNESS = 0.01, 3.0  # the least and the most, in deviations of the values
_AT_RANDOM = 1e-4, 0.95
_STRAYS = 1e-5  # so few values are measured however far beyond the limit they lie
# A value about its prediction is a mixture of normals with these multiples of its variance, much like Student's t with
# 5 degrees of freedom. The tails matter, since a gap that is not expected is one of them.
_WIDTHS, _SHARES = np.array([0.6, 2.0, 8.0]), np.array([0.6, 0.34, 0.06])


@record
class Cells:
    """Measured values, and gaps with what the other cells say of their values."""

    places: tuple[Array, Array]  # rows and columns
    means: Array
    variances: Array  # 0 where measured

    def take(self, index: Array | slice) -> Cells:
        return Cells((self.places[0][index], self.places[1][index]), self.means[index], self.variances[index])


@record
class Dropout:
    """Each sample's limit is drawn to that of all, in the solver's units."""

    side: int  # BELOW or ABOVE: where the lost values lie
    axis: int  # whose lines are the samples
    centre: float  # of the limits
    spread: float  # their standard deviation
    offsets: Array  # each sample's limit, less the centre
    softness: float
    at_random: float
    scale: float  # the deviation of the measured values

    @classmethod
    def first(cls, side: int, axis: int, measured: Entries) -> Dropout:
        """A vague start, near the last of the measured values."""
        low, high = np.quantile(measured.values, (_EDGE, 1 - _EDGE)).tolist()
        scale = float(np.std(measured.values.clip(low, high))) or abs(low) or 1.0
        offsets = np.zeros(measured.shape[axis])
        return cls(side, axis, low if side == BELOW else high, scale / 2, offsets, scale / 4, _EDGE / 2, scale)

    def limits(self, cells: Cells) -> Array:
        """At each cell. An unseen sample has the usual one."""
        return self.centre + np.append(self.offsets, 0.0)[cells.places[self.axis]]

    @property
    def opposite(self) -> Dropout:
        """The same limits, with the values that are detected in the place of those that are lost."""
        return replace(self, side=-self.side, at_random=_STRAYS)

    def chances(self, gaps: Cells) -> Array:
        """That each gap lies beyond its limit."""
        *_, shares, chances = self._given_gap(gaps)
        return np.sum(shares * chances, 0)

    def moments(self, gaps: Cells) -> tuple[Array, Array]:
        """The mean and the variance of each value, given that it is a gap."""
        variances, deviations, scores, shares, chances = self._given_gap(gaps)
        pulls, steps = chances * hazard(scores), variances / deviations
        shift = np.sum(shares * steps * pulls, 0)
        squares = np.sum(shares * (variances - steps**2 * pulls * scores), 0)
        return gaps.means + self.side * shift, np.maximum(squares - shift**2, 0)

    def draw(self, gaps: Cells, shocks: Array, rng: np.random.Generator) -> Array:
        """Values of gaps, which depend on each other as the standard normal `shocks` do.

        A value's margin over its limit moves to the same quantile of the margins that are lost, and takes it along.
        """
        from scipy.special import log_ndtr, ndtri_exp

        parts, size = self._given_gap(gaps), len(shocks)
        chosen = np.sum(rng.random(size) > parts[3].cumsum(0)[:-1], 0)
        variances, deviations, scores, _, chances = (each[chosen, np.arange(size)] for each in parts)
        departures = np.sqrt(variances) * shocks
        short = (rng.normal(0, self.softness, size) - self.side * departures) / deviations
        moves = (short - ndtri_exp(log_ndtr(short) + log_ndtr(scores))) * (rng.random(size) < chances)
        return gaps.means + departures + self.side * variances / deviations * moves

    def _given_gap(self, gaps: Cells) -> tuple[Array, ...]:
        """For each part of the mixture and each gap, five arrays.

        They are the value's variance, the margin's deviation, the expected margin in those, the part's share, and the
        chance that the value is beyond its limit.
        """
        from scipy.special import ndtr

        variances = _WIDTHS[:, None] * gaps.variances
        deviations = np.sqrt(variances + self.softness**2)
        scores = self.side * (gaps.means - self.limits(gaps)) / deviations
        beyond = (1 - self.at_random) * ndtr(scores)
        shares = _SHARES[:, None] * (beyond + self.at_random)
        return variances, deviations, scores, shares / shares.sum(0), beyond / (beyond + self.at_random)

    def with_limits(self, cells: Cells, samples: int) -> Dropout:
        """Each sample's likeliest limit, by bisection: in a fixed number of steps, so that none depends on another."""
        found = replace(self, offsets=np.zeros(samples))
        for step in _REACH * self.spread * 0.5 ** np.arange(1, _HALVINGS + 1):
            slopes = found._sums(cells)[_SLOPE] - found.offsets / self.spread**2
            found = replace(found, offsets=found.offsets + step * np.sign(slopes))
        return found

    def learned(self, cells: Cells) -> Dropout:
        """One step of learning: what all samples share, each one's limit, and how much those differ."""
        found = self._with_shape(cells).with_limits(cells, len(self.offsets))
        freedom = np.sum(1 - 1 / (1 + self.spread**2 * found._sums(cells)[_CURVATURE]))
        # MacKay's update, which unlike EM does not creep where each sample says little. One sample more keeps it off 0.
        return replace(found, spread=math.sqrt((np.sum(found.offsets**2) + found.softness**2) / (freedom + 1)))

    def evidence(self, cells: Cells) -> float:
        """The log-likelihood of which cells are gaps, with the limits integrated out by Laplace's method."""
        sums = self._sums(cells)
        penalties = (self.offsets / self.spread) ** 2 + np.log1p(self.spread**2 * sums[_CURVATURE])
        return float(np.sum(sums[_LIKELIHOOD] - penalties / 2))

    def _with_shape(self, cells: Cells) -> Dropout:
        """The likeliest centre, softness and share lost at random."""
        from scipy.optimize import minimize

        if len(cells.means) > _SHARED_CELLS:
            cells = cells.take(np.random.default_rng(0).choice(len(cells.means), _SHARED_CELLS, replace=False))

        def at(point: Array) -> Dropout:
            centre, softness = self.centre + self.scale * point[0], self.scale * math.exp(point[1])
            return replace(self, centre=float(centre), softness=softness, at_random=float(point[2] ** 2))

        first = 0.0, math.log(self.softness / self.scale), math.sqrt(self.at_random)
        best = minimize(
            lambda point: -at(point)._sums(cells)[_LIKELIHOOD].sum() / len(cells.means),
            first,
            method="L-BFGS-B",
            bounds=[(-_REACH, _REACH), np.log(_SOFTNESS), np.sqrt(_AT_RANDOM)],
            tol=1e-6,
        )
        return at(best.x)

    def _sums(self, cells: Cells) -> Array:
        """For each sample: the log-likelihood of which cells are gaps, with its slope and curvature in the limit."""
        sums, limits = np.zeros((3, len(self.offsets))), self.centre + self.offsets
        shape = float(self.side), self.softness, self.at_random
        _add_cells(cells.places[self.axis], cells.means, cells.variances, limits, shape, sums)
        return sums


def hazard(scores: Array) -> Array:
    """The slope of `log Phi`."""
    from scipy.special import erfcx

    return math.sqrt(2 / math.pi) / erfcx(-scores / math.sqrt(2))


@kernel
def _add_cells(
    samples: Array, means: Array, variances: Array, limits: Array, shape: tuple[float, float, float], sums: Array
) -> None:
    side, softness, at_random = shape
    kept = math.log1p(-at_random)
    for cell in range(len(means)):
        sample, is_gap = samples[cell], variances[cell] > 0
        toward = side if is_gap else -side
        margin = toward * (means[cell] - limits[sample])
        sums[_LIKELIHOOD, sample] += kept
        if not is_gap and margin > _CLEAR * softness:
            continue
        chance, slope, bend = at_random / (1 - at_random) if is_gap else _STRAYS, 0.0, 0.0
        for part in range(len(_WIDTHS) if is_gap else 1):
            share = _SHARES[part] if is_gap else 1 - _STRAYS
            precision = 1 / (_WIDTHS[part] * variances[cell] + softness * softness)
            chance += share * math.erfc(-margin * math.sqrt(precision / 2)) / 2
            density = share * math.exp(-margin * margin * precision / 2) * math.sqrt(precision / (2 * math.pi))
            slope += density
            bend += density * margin * precision
        sums[_LIKELIHOOD, sample] += math.log(chance)
        sums[_SLOPE, sample] -= toward * slope / chance
        sums[_CURVATURE, sample] += max((slope * slope / chance + bend) / chance, 0.0)
