"""The view of units as a `Model`."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property

import numpy as np

from rankfill.data.entries import COLS, Array, Entries
from rankfill.data.records import record
from rankfill.execution.threads import run_all
from rankfill.methods.base import BaseModel, Model
from rankfill.methods.panel.constants import middles, unit_values
from rankfill.methods.panel.courses import Courses
from rankfill.methods.panel.rule import Histories, Rule
from rankfill.methods.panel.spikes import suspects
from rankfill.methods.panel.variables import blocks, codes_of, probabilities, table_of

_SPIKE, _CONFIRMED = 8.0, 4.0  # deviations from which a spike is wrong, and a value that the inner model calls so
_STEEPNESS = 8  # of those probabilities
_SLIP = 0.95  # the probability that a value is wrong, if it departs from its unit's constant
_DOUBT = 1e-3  # no level is impossible


@record
class PanelView:
    """Tables are (cols + 1, rows + 1), with NaN where the inner model serves alone, as it does at position -1."""

    inner: Model
    rule: Rule
    means: Array
    variances: Array  # 0 for a unit's constant
    shares: Array  # (indicators, rows + 1): the probabilities of the common levels of nominal columns
    constants: Array  # (constant columns, units + 1) of the fit: NaN for a unit that has none
    courses: Courses | None  # of the fit's units, unless they are still to be made from `known`
    known: Known | None = None

    @classmethod
    def of(cls, rule: Rule, evidence: Histories, table: Array, fixed: Array, threads: int = 1) -> PanelView:
        """`table` has all the values, and `fixed` each row's value in each constant column, if that is known."""
        visits, variables, rows = evidence.visits, rule.variables, evidence.visits.rows
        means = np.full((len(table) + 1, len(visits) + 1), np.nan)
        variances, is_spike = means.astype(np.float32), np.zeros(means.shape, bool)
        shares = np.full((np.count_nonzero(variables.codes >= 0), len(visits) + 1), np.nan, np.float32)
        own_shares, indicators = np.empty(evidence.values.shape, np.float16), np.cumsum(variables.codes >= 0) - 1

        def solve(part: Array) -> None:
            own = rows[part]
            for place, found in enumerate(evidence.take(part).estimates(rule)):
                col, (blend, doubts, own_shares[place, part]) = variables.cols[place], found.blended(rule, place)
                if variables.codes[place] >= 0:
                    shares[indicators[place], own] = blend.clip(0, 1)
                    continue
                ends = variables.levels[col][[0, -1]] if len(variables.levels[col]) else (-np.inf, np.inf)
                means[col, own], variances[col, own] = blend.clip(*ends), doubts.clip(1e-30, 1e30)
                is_spike[col, own] = np.isnan(evidence.values[place, part]) & ~np.isnan(table[col, part])

        run_all(solve, visits.parts(), threads)
        are_empty = np.array([visits.totals(~np.isnan(table[col])) == 0 for col in rule.constant])
        known = Known(replace(evidence), own_shares, is_spike, are_empty)
        view = cls(evidence.inner, rule, means, variances, shares, fixed[:0], None, known)
        for col in np.unique(variables.cols[variables.codes >= 0]).tolist():
            levels = variables.levels[col]
            means[col, rows] = np.concatenate(
                [levels[view._shares(own, col).argmax(1)] for own in blocks(rows, levels)]
            )
        for col, own, is_empty in zip(rule.constant.tolist(), fixed, are_empty, strict=True):
            guesses = middles(visits.units, view.predict(rows, np.full(len(rows), col, np.int32)))[visits.units]
            means[col, rows] = np.where(np.isnan(own), np.where(is_empty, guesses, means[col, rows]), own)
            variances[col, rows[~np.isnan(own)]] = 0
        return view

    @property
    def base(self) -> BaseModel:
        return self.inner.base

    def without_rows(self) -> PanelView:
        return replace(self, inner=self.inner.without_rows(), courses=self._courses, known=None)

    def predict(self, rows: Array, cols: Array) -> Array:
        found = self.means[cols, rows]
        if (alone := np.isnan(found)).any():
            found[alone] = self.inner.predict(rows[alone], cols[alone])
        return found

    def predict_rows(self, rows: Array) -> Array:
        found = self.means[:-1, rows].T
        return np.where(np.isnan(found), self.inner.predict_rows(rows), found)

    def variance(self, rows: Array, cols: Array) -> Array:
        found = self.variances[cols, rows].astype(float)
        if (alone := np.isnan(found)).any():
            found[alone] = self.inner.variance(rows[alone], cols[alone])
        return found

    def level_probabilities(self, rows: Array, col: int, levels: Array) -> Array | None:
        variables = self.rule.variables
        codes, cols = variables.codes[variables.cols == col], np.full(len(rows), col, np.int32)
        found: Array | None
        if len(codes) and codes[0] >= 0:
            found = self._shares(rows, col)
        elif len(codes) and len(levels) == 2:
            second = ((self.predict(rows, cols) - levels[0]) / (levels[1] - levels[0])).clip(_DOUBT, 1 - _DOUBT)
            found = np.column_stack([1 - second, second])
        elif len(codes) or (found := self.inner.level_probabilities(rows, col, levels)) is None:
            return None
        is_fixed = self.variances[col, rows] == 0
        found[is_fixed] = codes_of(self.means[col, rows[is_fixed]], levels)[:, None] == np.arange(len(levels))
        return found

    def draw(self, rows: Array, cols: Array, rng: np.random.Generator) -> Array:
        """Numbers are joint along time and within a row. A level is the inner model's, as often as it can be."""
        assert self.known is not None, "A draw needs the observations"
        drawn, variables, visits = self.inner.draw(rows, cols, rng), self.rule.variables, self.known.evidence.visits
        shocks = self.rule.shocks.draw(len(visits), rng)
        for col, place in zip(*np.unique(variables.cols, return_index=True), strict=True):
            if not len(cells := np.flatnonzero((cols == col) & (rows >= 0))):
                continue
            own, at, levels = rows[cells], cols[cells], variables.levels[col]
            if len(levels) == 2 or variables.codes[place] >= 0:
                before, after = self.inner.level_probabilities(own, col, levels), probabilities(self, own, col, levels)
                drawn[cells] = levels[_coupled(codes_of(drawn[cells], levels), before, after, rng)]
            else:
                noise = (drawn[cells] - self.inner.predict(own, at)) / np.sqrt(self.inner.variance(own, at) + 1e-30)
                errors = self.known.errors(self.rule, place, own, shocks[place], noise, rng)
                drawn[cells] = self.predict(own, at) + errors * np.sqrt(self.variance(own, at))
        for col, is_empty in zip(self.rule.constant, self.known.are_empty, strict=True):
            cells = np.flatnonzero((cols == col) & (rows >= 0) & is_empty[visits.places[rows]])
            _, first, unit = np.unique(visits.units[visits.places[rows[cells]]], return_index=True, return_inverse=True)
            drawn[cells] = drawn[cells][first][unit]
        return np.where(self.variances[cols, rows] == 0, self.means[cols, rows], drawn)

    def outlier_probability(self, entries: Entries) -> Array:
        """A value that suits its unit is right, however odd its row."""
        assert self.known is not None, "A saved model has no observation to judge"
        rows, cols = entries.rows, entries.cols
        misses, variances = entries.values - self.means[cols, rows], self.variances[cols, rows]
        if entries.censoring is not None:
            misses[entries.censoring * misses < 0] = 0
        with np.errstate(all="ignore"):  # a label has no variance, and a constant one of zero
            sizes = np.where(misses == 0, 0, np.nan_to_num(np.abs(misses) / np.sqrt(variances), nan=np.inf))
            found = self.known.is_spike[cols, rows] / (1 + (_SPIKE / sizes) ** _STEEPNESS)
        odd = np.flatnonzero(sizes > _CONFIRMED / 2)
        confirmed = self.inner.outlier_probability(entries.take(odd)) / (1 + (_CONFIRMED / sizes[odd]) ** _STEEPNESS)
        found[odd] = np.maximum(found[odd], confirmed)
        return np.where(variances == 0, np.maximum(found, _SLIP * (misses != 0)), found)

    def fold_in(self, entries: Entries, features: Array | None = None) -> PanelView:
        """The last three features are those of `with_keys`. Without them, each row is of a new unit."""
        rule = self.rule
        features = np.tile([-1, -1, np.nan], (entries.shape[0], 1)) if features is None else features
        units, groups, times = features[:, -3:].T
        given = rule.timescale.among(features[:, :-3] if features.shape[COLS] > 3 else None, times)
        inner, visits = self.inner.fold_in(entries, given), rule.timescale.visits(groups.astype(int), times)
        units, table = units[visits.rows].astype(int), table_of(entries, visits, inner)
        values, earlier = rule.variables.of_table(table), self._courses.at(units, visits.times)
        for place in np.flatnonzero(~rule.variables.are_discrete).tolist():
            (means, variances, scales), evened = earlier[place], rule.variables.evened(values[place], place)
            is_far = np.abs(evened - means) > _SPIKE * np.sqrt(variances * scales)
            departures, col = evened - rule.own[place].trend.at(visits.times), rule.variables.cols[place]
            values[place, suspects(visits, values[place], departures, inner, col, is_far)] = np.nan
        fixed = self.constants[:, units]
        for own, col in zip(fixed, rule.constant, strict=True):
            new = unit_values(visits, table[col], len(rule.variables.levels[col]) > 0)
            np.copyto(own, new[visits.units], where=np.isnan(own))
        evidence = Histories(rule.variables, visits, values, inner, earlier)
        view = PanelView.of(rule, evidence, table, fixed)
        return replace(view, constants=self.constants, courses=self._courses)

    @cached_property
    def _courses(self) -> Courses:
        if self.courses is not None:
            return self.courses
        assert self.known is not None
        evidence = replace(self.known.evidence)  # a copy, whose large tables are then dropped
        return Courses.of(evidence.visits, self.constants.shape[1] - 1, evidence.series(self.rule))

    def _shares(self, rows: Array, col: int) -> Array:
        """Of a nominal column's levels. The rarer ones divide what is left as the inner model does."""
        variables = self.rule.variables
        is_level = variables.codes >= 0
        is_own, plain = variables.cols[is_level] == col, probabilities(self.inner, rows, col, variables.levels[col])
        codes, common, found = variables.codes[is_level][is_own], self.shares[np.ix_(is_own, rows)].T, plain + 1e-12
        found[:, codes] = 0
        found *= (1 - common.sum(1, keepdims=True)).clip(0) / found.sum(1, keepdims=True).clip(1e-30)
        found[:, codes] = common
        found += _DOUBT * plain
        return np.where(np.isnan(found), plain, found / found.sum(1, keepdims=True))


@record
class Known:
    """What only draws, flags and new rows need, and a saved model lacks."""

    evidence: Histories
    own_shares: Array  # (variables, rows) of the estimate from the values, beside that from the residuals
    is_spike: Array  # as the view's tables
    are_empty: Array  # (constant columns, rows): whether the row's unit has no value there

    def errors(
        self, rule: Rule, place: int, rows: Array, shocks: Array, noise: Array, rng: np.random.Generator
    ) -> Array:
        """One draw of how the blend errs in these rows, in deviations. The inner model's `noise` keeps its shape."""
        visits = self.evidence.visits
        at, is_seen, others = (
            visits.places[rows],
            ~np.isnan(self.evidence.values[place]),
            rng.standard_normal(len(visits)),
        )
        is_seen[at], others[at], shares = False, noise, self.own_shares[place, at].astype(float).clip(0, 1)
        own, other = (
            rule.own[place].errors(visits, is_seen, shocks),
            rule.residual[place].errors(visits, is_seen, others),
        )
        return np.sqrt(shares) * own[at] + np.sqrt(1 - shares) * other[at]


def _coupled(codes: Array, before: Array | None, after: Array, rng: np.random.Generator) -> Array:
    """From draws with the probabilities `before`, draws with those `after` that differ as seldom as possible."""
    if before is None:
        codes, before = rng.integers(after.shape[1], size=len(codes)), np.full(after.shape, 1 / after.shape[1])
    cells = np.arange(len(codes)), codes
    stays = rng.random(len(codes)) * before[cells] < after[cells]
    gained = np.cumsum((after - before).clip(0) + 1e-12 * after, 1)
    return np.where(stays, codes, (gained < rng.random((len(codes), 1)) * gained[:, -1:]).sum(1))
