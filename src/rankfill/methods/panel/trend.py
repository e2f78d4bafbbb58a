"""The course over time that all units share."""

from __future__ import annotations

from typing import Any

import numpy as np

from rankfill.data.entries import Array
from rankfill.data.records import record
from rankfill.methods.panel.visits import Visits

_SHARING = 3.0  # rows a time, from which every time is a knot
_PRIOR_STEPS = 4.0  # that the typical size of a step is worth to each unit
_STIFFNESS = 1e-6  # of a typical step's weight: it joins knots that no unit does
_FEWEST_UNITS = 3


@record
class Trend:
    """Straight between its knots. Beyond them it goes on with its mean slope, for as long again."""

    knots: Array
    heights: Array

    @classmethod
    def fit(cls, visits: Visits, values: Array) -> Trend:
        """By least squares on the steps within units, so that it does not move when units come and go.

        Its departures from a straight line are kept as far as two halves of the units agree on them.
        """
        from scipy.sparse import diags_array
        from scipy.sparse.linalg import spsolve

        some = visits.enough_units
        some = some[np.isfinite(values[some] + visits.times[some])]
        visits, values = visits.take(some), values[some]
        ends, knots = np.flatnonzero(visits.lags > 0), np.unique(visits.times)
        if len(np.unique(visits.units[ends])) < _FEWEST_UNITS:
            return cls(np.zeros(1), np.zeros(1))
        if len(values) < _SHARING * len(knots):
            knots = np.unique(np.quantile(visits.times, np.linspace(0, 1, 2 + int(len(values) ** 0.5))))
        steps, lags, units = values[ends] - values[ends - 1], visits.lags[ends], visits.units[ends]
        basis, stretches = _basis(knots, visits.times), np.maximum(lags, 1)
        design, differences = (
            basis[ends] - basis[ends - 1],
            diags_array([-1.0, 1], offsets=[0, 1], shape=(len(knots) - 1, len(knots))),
        )
        # The height of the first knot is free, and is held at zero.
        stiffness = _STIFFNESS * differences.T @ diags_array(1 / np.diff(knots).clip(1e-3)) @ differences
        stiffness += diags_array(np.eye(1, len(knots))[0])

        def weights_beside(misses: Array) -> Array:
            squares = misses**2 / stretches
            sizes = (np.bincount(units, squares) + _PRIOR_STEPS * np.median(squares)) / (
                np.bincount(units) + _PRIOR_STEPS
            )
            found = 1 / (sizes + 1e-3 * sizes.mean() + 1e-100)[units] / stretches
            return found / found.mean()

        def solved(weights: Array) -> Array:
            weighted = design.T @ diags_array(weights)
            return spsolve((weighted @ design + stiffness).tocsc(), weighted @ steps)

        weights = weights_beside(steps)
        slope = (weights * stretches) @ steps / ((weights * stretches) @ lags)
        steps = steps - slope * lags
        odd, even = (design @ solved(weights * (units % 2 == half)) for half in (0, 1))
        signal, noise = weights @ (odd + even) ** 2, weights @ (odd - even) ** 2
        kept = 1 - noise / signal if signal > noise else 0
        return cls(knots, slope * (knots - knots[0]) + kept * solved(weights))

    def at(self, times: Array) -> Array:
        """An unknown time, which is infinite, counts as the middle one."""
        knots, heights = self.knots, self.heights
        if len(knots) == 1:
            return np.full(len(times), heights[0])
        times, span = np.where(np.isinf(times), np.median(knots), times), knots[-1] - knots[0]
        beyond = (times - times.clip(knots[0], knots[-1])).clip(-span, span)
        return np.interp(times, knots, heights) + beyond * (heights[-1] - heights[0]) / span


def _basis(knots: Array, times: Array) -> Any:
    """The sparse matrix that interpolates between the knots."""
    from scipy.interpolate import BSpline

    return BSpline.design_matrix(times, np.pad(knots, 1, "edge"), 1)
