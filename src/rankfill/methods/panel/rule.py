"""How a cell is predicted from its unit's other rows, and how that is weighted against the inner model."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from rankfill.data.entries import Array
from rankfill.data.records import record
from rankfill.methods.base import Model
from rankfill.methods.panel.process import Process
from rankfill.methods.panel.shocks import Shocks
from rankfill.methods.panel.spikes import suspects
from rankfill.methods.panel.timescale import Timescale
from rankfill.methods.panel.trend import Trend
from rankfill.methods.panel.variables import Variables
from rankfill.methods.panel.visits import Visits

_SHARPNESS = 1.5  # the two estimates' errors are correlated, so the surer gets more than its precision's share
_COLD = 0.9999  # of a variable's whole variance
_SUREST, _GLANCE = 0.2, 1000  # of the upper quartile of the inner model's deviations, in so many rows
_LIKELIHOOD_CELLS, _EACH = 40_000, (300, 2_000)  # for the likelihoods of all the variables, and the range for each
_LEAST_ODDS = 0.05
_TILTS = np.array([1, 1 / 12, 12])[:, None]  # of the odds between them, in the blends that held-out cells weight
# The weights of those blends, of the inner model, and of a fifth estimate. That has the correction of the inner model
# twice; or for a cold cell, the shared course at the level of the unit's first blend.
PRIOR, COLD_PRIOR = np.array([[0.6, 0.2, 0.2, 0.0, 0.0], [0.2, 0.1, 0.2, 0.0, 0.5]])


@record
class Rule:
    """One item a variable, but for `constant`."""

    variables: Variables
    own: tuple[Process, ...]  # of the values
    residual: tuple[Process, ...]  # of the inner model's residuals, in its deviations
    shocks: Shocks
    weights: Array  # (variables + 1, len(PRIOR)). The last are for a cold cell, whose unit has no value in its column
    inflation: Array  # of the variances
    constant: Array  # the columns that are constant within a unit
    timescale: Timescale
    growth: float = 0.0  # of the variances with distance, as a power: likelihood sees only the next step

    @classmethod
    def first(cls, variables: Variables, constant: Array, timescale: Timescale) -> Rule:
        """With the prior weights, and no process yet."""
        weights, shocks = np.array([PRIOR] * len(variables) + [COLD_PRIOR]), Shocks(*[np.empty(0)] * 4)
        return cls(variables, (), (), shocks, weights, np.ones(len(weights)), constant, timescale)


class Estimates(NamedTuple):
    """Of one variable."""

    means: Array  # (len(PRIOR), rows)
    variances: Array
    own_shares: Array  # of the estimate from the values, in each
    is_cold: Array
    distances: Array  # from the unit's values: the variance that they leave, over that between two neighbours

    def blended(self, rule: Rule, place: int) -> tuple[Array, Array, Array]:
        """The mean, the variance, and the share of that which is drawn as the values' own process has it."""
        means, variances, shares = (rule.weights[place] @ part for part in self[:3])
        cold = np.flatnonzero(self.is_cold)
        variances *= rule.inflation[place] * self.distances**rule.growth
        means[cold] = rule.weights[-1] @ self.means[:, cold]
        variances[cold] = rule.inflation[-1] * rule.weights[-1] @ self.variances[:, cold]
        shares[cold] = rule.own[place].persistence  # misses last as the values do, whatever the residuals do
        return means, variances, shares


@record
class Histories:
    """Some rows of a panel. Tables are (variables, rows), in order of unit and time."""

    variables: Variables
    visits: Visits
    values: Array  # NaN for a gap, and for a value that is suspect
    inner: Model
    earlier: Array | None = None  # for new rows: what the fit predicts of them, as `Courses.at` gives it

    @classmethod
    def screened(cls, variables: Variables, visits: Visits, table: Array, inner: Model) -> Histories:
        """Of a table's values, less those that are suspect."""
        values = variables.of_table(table)
        for place in np.flatnonzero(~variables.are_discrete).tolist():
            evened = variables.evened(values[place], place)
            departures = evened - Trend.fit(visits, evened).at(visits.times)
            values[place, suspects(visits, values[place], departures, inner, variables.cols[place])] = np.nan
        return cls(variables, visits, values, inner)

    def take(self, places: Array) -> Histories:
        """Some whole units. For all of them it is the same evidence, with what it has cached."""
        if len(places) == len(self.visits):
            return self
        earlier = None if self.earlier is None else self.earlier[..., places]
        return replace(self, visits=self.visits.take(places), values=self.values.take(places, 1), earlier=earlier)

    def fitted(self, rule: Rule) -> Rule:
        """The rule with its processes and shocks. Any variances that it has are kept."""
        some, cells = (
            self.take(self.visits.enough_units),
            int(np.clip(_LIKELIHOOD_CELLS // max(len(self.variables), 1), *_EACH)),
        )
        own, residual = (
            tuple(
                Process.fit(some.visits, values(place), is_discrete, cells, earlier[place] if earlier else None)
                for place, is_discrete in enumerate(self.variables.are_discrete)
            )
            for values, earlier in ((some.evened, rule.own), (some.residuals, rule.residual))
        )
        return replace(rule, own=own, residual=residual, shocks=Shocks.fit(some._along(own)[1], self.variables.cols))

    @cached_property
    def expected(self) -> Array:
        """(variables, 2, rows): the inner model's means and deviations."""
        found = np.empty((len(self.variables), 2, len(self.visits)), np.float32)
        for place, own in enumerate(found):
            own[:] = self.variables.expected(self.inner, self.visits.rows, place)
        return found

    def evened(self, place: int) -> Array:
        return self.variables.evened(self.values[place], place)

    def residuals(self, place: int) -> Array:
        means, deviations = self.expected[place]
        # A miss where the inner model was far surer than usual must not grow on its way to the neighbours.
        least = _SUREST * np.quantile(deviations[:: 1 + len(deviations) // _GLANCE], 0.75)
        return (self.values[place] - means) / deviations.clip(least)

    def series(self, rule: Rule) -> Iterator[tuple[Process, Array]]:
        """Each variable's values, and then each one's residuals."""
        yield from ((process, self.evened(place)) for place, process in enumerate(rule.own))
        yield from ((process, self.residuals(place)) for place, process in enumerate(rule.residual))

    def _along(self, processes: tuple[Process, ...]) -> tuple[Array, Array]:
        """What each variable's own values predict, (variables, 3, rows), and the shocks by which they are missed."""
        found, shocks = np.empty((len(processes), 3, len(self.visits))), np.empty(self.values.shape, np.float32)
        for place, process in enumerate(processes):
            values = self.evened(place)
            means, variances, _ = found[place] = self._smoothed(process, values, place)
            shocks[place] = (values - means) / np.sqrt(variances)
        return found, shocks

    def estimates(self, rule: Rule) -> Iterator[Estimates]:
        """For one variable after another."""
        along, shocks = self._along(rule.own)
        for place, process in enumerate(rule.residual):
            (means, variances, scales), (shock, left) = along[place], rule.shocks.given(shocks, place)
            own, own_variances = means + shock * np.sqrt(variances), variances * scales * left
            if (power := self.variables.powers[place]) is not None:
                own, own_variances = power.moments(own, own_variances)
            plain, deviations = self.expected[place].astype(float)
            score, variances, scales = self._smoothed(process, self.residuals(place), len(along) + place)
            # Factors have seen the cells that they fit. What their residuals lack of a deviation, a gap still has.
            unseen = max(1 - process.model[:4].sum(), 0) * (self.inner is self.inner.base)
            other, other_variances = plain + score * deviations, (variances * scales + unseen) * deviations**2
            # Where little lasts, the first estimate is a plain regression on the row, as the inner model has too.
            odds = _TILTS * max(rule.own[place].persistence, _LEAST_ODDS)
            shares = odds / (odds + (own_variances / other_variances) ** _SHARPNESS)
            blends = other + shares * (own - other)
            doubts = (1 - shares) * other_variances + shares * own_variances
            is_cold, visits = along[place, 1] > _COLD * rule.own[place].model[:4].sum(), self.visits
            steady = own + visits.totals(blends[0] - own) / visits.totals(np.ones(len(visits)))
            ends = [plain, np.where(is_cold, steady, blends[0] + (1 - shares[0]) * score * deviations)]
            yield Estimates(
                np.vstack([blends, *ends]),
                np.vstack([doubts, deviations**2, doubts[0]]),
                np.vstack([shares, 0 * plain, shares[0]]),
                is_cold,
                along[place, 1] / rule.own[place].least_variance,
            )

    def _smoothed(self, process: Process, values: Array, series: int) -> Array:
        """New rows may repeat fitted ones, so the surer of the two predictions serves alone."""
        found = np.array(process.smooth(self.visits, values))
        return (
            found if self.earlier is None else np.where(self.earlier[series, 1] < found[1], self.earlier[series], found)
        )
