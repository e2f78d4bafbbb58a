"""One variable over time: a course that all units share, and each unit's own departures from it."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property

import numpy as np

from rankfill.data.entries import Array
from rankfill.data.records import record
from rankfill.methods.panel import kalman
from rankfill.methods.panel.trend import Trend
from rankfill.methods.panel.visits import Visits

_LONGEST = 200  # rows of one unit, in a stretch of the likelihood's sample
_FREEDOM, _ONE_SCALE = 4.0, 1e3  # values that the prior on a unit's scale is worth: in measures, and in levels
_LEAST_VARIANCE = -20.0  # its logarithm, where the whole has 0
_WILDEST = 25.0  # squared deviations: a value counts toward its unit's scale up to this
_TOO_FLAT = 1e-3  # of the variance: an earlier fit that found less had lost the few values that differ
_STEPS = 40  # of the optimiser


@record
class Process:
    """What the filter models is the values less the trend."""

    trend: Trend
    model: Array  # as the filter takes it
    freedom: float

    @classmethod
    def fit(cls, visits: Visits, values: Array, is_discrete: bool, cells: int, like: Process | None) -> Process:
        """By likelihood on so many cells, unless an earlier fit has the variances."""
        trend, freedom = Trend.fit(visits, values), _ONE_SCALE if is_discrete else _FREEDOM
        values, seen = values - trend.at(visits.times), np.flatnonzero(~np.isnan(values))
        if not len(seen):
            return cls(trend, np.ones(6), freedom)
        centre = values[seen].mean()
        trend = replace(trend, heights=trend.heights + centre)
        if like is not None and like.model[:4].sum() > _TOO_FLAT * values[seen].var():
            return cls(trend, like.model, freedom)
        some = seen[visits.take(seen).sample(cells, 0, _LONGEST)]
        return cls(trend, _likeliest(visits.take(some).lags, values[some] - centre, freedom), freedom)

    @property
    def persistence(self) -> float:
        """The share of the variance that is not white noise."""
        return float(self.model[:3].sum() / self.model[:4].sum())

    @cached_property
    def least_variance(self) -> float:
        """Of a row between two others, at the typical step."""
        return float(self._smoothed(Visits.of(np.zeros(3, int), np.arange(3.0)), np.zeros(3))[1][1])

    def smooth(self, visits: Visits, values: Array) -> tuple[Array, Array, Array]:
        """Each row's mean and variance as the other rows of its unit predict it, and that unit's factor of it."""
        shared = self.trend.at(visits.times)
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
