"""One variable over time: a course that all units share, and each unit's own departures from it."""

from __future__ import annotations

import numpy as np

from rankfill.data.entries import Array
from rankfill.data.records import record
from rankfill.methods.panel import kalman
from rankfill.methods.panel.visits import Visits

_LONGEST = 200  # rows of one unit, in a stretch of the likelihood's sample
_FREEDOM, _ONE_SCALE = 4.0, 1e3  # values that the prior on a unit's scale is worth: in measures, and in levels
_LEAST_VARIANCE = -20.0  # its logarithm, where the whole has 0
_WILDEST = 25.0  # squared deviations: a value counts toward its unit's scale up to this
_SHARING, _BACKFITS = 2.0, 3  # rows a time, from which every time has an effect of its own; rounds that fit those
_STEPS = 40  # of the optimiser


@record
class Process:
    """The shared course is straight between its knots, and goes on with the mean slope beyond them."""

    knots: Array
    heights: Array
    model: Array  # as the filter takes it
    freedom: float

    @classmethod
    def fit(cls, visits: Visits, values: Array, is_discrete: bool, cells: int, like: Process | None) -> Process:
        """By likelihood on so many cells, unless an earlier fit has the variances."""
        seen = np.flatnonzero(~np.isnan(values))
        visits, values, freedom = visits.take(seen), values[seen], _ONE_SCALE if is_discrete else _FREEDOM
        if not len(seen):
            return cls(np.zeros(1), np.zeros(1), np.ones(6), freedom)
        knots, heights = _shared_course(visits, values)
        values = values - _along(knots, heights, visits.times)
        centre = values.mean()
        if like is not None:
            return cls(knots, heights + centre, like.model, freedom)
        some = visits.sample(cells, 0, _LONGEST)
        return cls(knots, heights + centre, _likeliest(visits.take(some).lags, values[some] - centre, freedom), freedom)

    def smooth(self, visits: Visits, values: Array) -> tuple[Array, Array, Array]:
        """Each row's mean and variance as the other rows of its unit predict it, and that unit's factor of it."""
        shared = _along(self.knots, self.heights, visits.times)
        means, variances = self._smoothed(visits, values - shared)
        means += shared
        squares = np.minimum(np.square(values - means) / variances, _WILDEST * self.freedom)
        is_seen = ~np.isnan(squares)
        squares[~is_seen] = 0
        others = visits.totals(is_seen) - is_seen
        return (
            means,
            variances,
            (self.freedom + (visits.totals(squares) - squares) * (others > 1)) / (self.freedom + others * (others > 1)),
        )

    def errors(self, visits: Visits, is_seen: Array, shocks: Array) -> Array:
        """A joint draw of how `smooth` errs, in its deviations, from a shock for each row."""
        values = kalman.forward(visits.lags, shocks, self.model, True)[:, 0]
        means, variances = self._smoothed(visits, np.where(is_seen, values, np.nan))
        return (values - means) / np.sqrt(variances)

    def _smoothed(self, visits: Visits, values: Array) -> tuple[Array, Array]:
        return kalman.backward(visits.lags, values, self.model, kalman.forward(visits.lags, values, self.model, False))


def _along(knots: Array, heights: Array, times: Array) -> Array:
    if len(knots) == 1:
        return np.full(len(times), heights[0])
    times = np.where(np.isinf(times), np.median(knots), times)
    span = knots[-1] - knots[0]
    beyond = (times - times.clip(knots[0], knots[-1])).clip(-span, span)
    return np.interp(times, knots, heights) + beyond * (heights[-1] - heights[0]) / span


def _shared_course(visits: Visits, values: Array) -> tuple[Array, Array]:
    """From the steps within units, so that it does not move when units come and go.

    Its departures from a straight line are kept as far as two halves of the units agree on them.
    """
    ends = np.flatnonzero((visits.lags > 0) & np.isfinite(visits.lags))
    times = visits.times[np.isfinite(visits.times)]
    knots = np.unique(times)
    if len(ends) < 2 or visits.units[-1] < 2:
        return np.zeros(1), np.zeros(1)
    if len(times) < _SHARING * len(knots):
        knots = np.unique(np.quantile(times, np.linspace(0, 1, 2 + int(len(times) ** 0.5 / 4))))
    pairs = np.array([visits.times[ends - 1], visits.times[ends]])
    steps, lags, units = values[ends] - values[ends - 1], visits.lags[ends], visits.units[ends]
    sizes = (np.bincount(units, steps**2 / lags) + _FREEDOM * np.median(steps**2 / lags)) / (
        np.bincount(units) + _FREEDOM
    )
    weights = 1 / (sizes + 1e-3 * sizes.mean() + 1e-100)[units]
    slope = (weights @ steps) / (weights @ lags)
    steps = steps - slope * lags
    first, last = np.searchsorted(knots[:-1] / 2 + knots[1:] / 2, pairs)

    def slopes(own: Array) -> Array:
        """Between the knots. A step counts for each stretch that it spans, and for less the more it spans."""
        shares, found = own / (last - first).clip(1) ** 2, np.zeros(len(knots) - 1)

        def total(parts: Array) -> Array:
            return np.cumsum(np.bincount(first, parts, len(knots)) - np.bincount(last, parts, len(knots)))[:-1]

        spans = total(shares * lags).clip(0) + 1e-6 * weights.mean()
        for _ in range(_BACKFITS):
            heights = np.append(0, np.cumsum(found * np.diff(knots)))
            found += total(shares * (steps - heights[last] + heights[first])) / spans
        return found

    odd, even = (slopes(weights * (units % 2 == half)) for half in (0, 1))
    signal, noise = np.sum((odd + even) ** 2), np.sum((odd - even) ** 2)
    kept = max(1 - noise / signal, 0) if signal > 0 else 0
    return knots, np.append(0, np.cumsum((slope + kept * slopes(weights)) * np.diff(knots)))


def _likeliest(lags: Array, values: Array, freedom: float) -> Array:
    """The filter's model of these values. Where no two rows of a unit differ in time, it has no courses."""
    from scipy.optimize import minimize

    whole = np.mean(values**2) + 1e-12
    steps = np.square(np.diff(values))[lags[1:] >= 0]
    rough = np.log(np.mean(steps) / whole + 1e-6) if len(steps) else 0.0
    free = np.arange(6) if ((lags > 0) & np.isfinite(lags)).any() else np.array([0, 3])
    start = np.array([-0.5, min(rough + 2, -1), min(rough, -1), rough - 2, -2, -1.5])
    bounds = np.array([(_LEAST_VARIANCE, 5)] * 4 + [(-7, 0.5)] * 2)

    def model(logs: Array) -> Array:
        found = np.array([0, 0, 0, 0, 1.0, 1.0])
        found[free] = np.exp(logs)
        found[:4] *= whole
        return found

    def loss(logs: Array) -> float:
        own = model(logs)
        return kalman.deviance(lags, values, own, kalman.forward(lags, values, own, False), freedom) / len(values)

    options = {"maxiter": _STEPS, "ftol": 1e-5, "eps": 1e-4}
    return model(minimize(loss, start.clip(*bounds.T)[free], method="L-BFGS-B", bounds=bounds[free], options=options).x)
