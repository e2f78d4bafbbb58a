"""The trial: some units are refitted without some cells, which then weight the estimates and size their variances."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from rankfill.data.entries import COLS, ROWS, Array, Entries
from rankfill.data.records import record
from rankfill.execution.local import LocalMatrix
from rankfill.execution.matrix import Matrix
from rankfill.methods.base import Context, Model
from rankfill.methods.panel.rule import COLD_PRIOR, PRIOR, Histories, Rule
from rankfill.methods.panel.variables import table_of
from rankfill.methods.panel.visits import Visits
from rankfill.methods.validation import Purpose, blend_weights, hold_out

Refit = Callable[[Matrix, Context], Model]  # the inner model, of other cells

_CELLS, _ROWS, _LONGEST = 40_000, 500, 1_000  # the trial's size, or its rows if more; of one unit, in a stretch
_SCATTERED, _BORROWED, _WHOLE_SERIES = 0.05, 0.06, 0.05  # the shares of the cells that are held out in each way
_POOLING, _COLD_POOLING = 20.0, 5.0  # held-out cells, and series, that the prior weights are worth
_WILD = 9.0  # squared deviations, from which a miss counts for less than its square
_SOME_COLD = 0.05  # of the gaps: with fewer in series that are empty, such series judge no inner model


@record
class UnitTrial:
    """Some units, as a matrix of their own with its rows in order."""

    visits: Visits
    rest: Entries
    held: Entries
    inner: Model  # of the rest

    @classmethod
    def of(cls, entries: Entries, visits: Visits, context: Context, refit: Refit, threads: int) -> UnitTrial | None:
        visits = visits.take(visits.sample(max(_CELLS // entries.shape[COLS], _ROWS), context.seed, _LONGEST))
        places = np.full(entries.shape[ROWS], -1, np.int32)
        places[visits.rows] = np.arange(len(visits))
        if not len(entries := entries.take(places[entries.rows] >= 0)):
            return None
        entries = replace(entries, rows=places[entries.rows], shape=(len(visits), entries.shape[COLS]))
        holdout = hold_out(LocalMatrix.of(entries, threads), context.of_rows(visits.rows), Purpose.TRIAL, _SCATTERED)
        visits, rest = replace(visits, rows=np.arange(len(visits), dtype=np.int32)), holdout.train.entries()
        is_lost = _like_gaps(visits, entries, context.seed)[rest.rows, rest.cols]
        is_lost &= ~is_lost.all()
        rest, held = rest.take(~is_lost), Entries.join([holdout.held, rest.take(is_lost).measured()])
        return cls(visits, rest, held, refit(LocalMatrix.of(rest, threads), holdout.context))

    def run(self, rule: Rule, inner: Model) -> tuple[Rule, list[Array]]:
        """The rule as these cells would have it, and each variable's squared misses on those like the real gaps."""
        variables, visits = rule.variables, self.visits
        evidence = Histories.screened(variables, visits, table_of(self.rest, visits, inner), inner)
        rule, truths = evidence.fitted(rule), variables.of_table(table_of(self.held, visits, inner))
        rule = _weighted(rule, evidence, truths)
        is_gap = np.isnan(truths) & np.isnan(evidence.values)
        has_cold = sum(np.count_nonzero(visits.totals(~own) == 0) for own in is_gap) > _SOME_COLD * is_gap.sum()
        misses = []
        for place, found in enumerate(evidence.estimates(rule)):
            is_judged = ~np.isnan(truths[place]) & (has_cold | (visits.totals(~np.isnan(evidence.values[place])) > 0))
            is_judged &= variables.cols[place] not in rule.constant
            misses.append(np.square(found.blended(rule, place)[0] - truths[place])[is_judged])
        return rule, misses


def _like_gaps(visits: Visits, entries: Entries, seed: int) -> Array:
    """Which cells to hold out: some units take on the gaps of others, and some lose a whole column.

    The latter shows what a new unit can expect, since the inner model may know an old one by its other columns.
    """
    rng, is_gap, units = np.random.default_rng(seed), np.ones(entries.shape, bool), visits.units
    is_gap[entries.rows, entries.cols] = False
    sizes, lenders = np.bincount(units), rng.permutation(len(visits.firsts))[units]
    lent = visits.firsts[lenders] + (np.arange(len(units)) - visits.firsts[units]) * sizes[lenders] // sizes[units]
    borrows = rng.random(len(sizes)) * is_gap.mean() * (1 - is_gap.mean()) < _BORROWED
    is_whole = rng.random((len(sizes), entries.shape[COLS])).argsort(0) < round(_WHOLE_SERIES * len(sizes))
    return (is_gap[lent] & borrows[units, None]) | is_whole[units]


def _weighted(rule: Rule, evidence: Histories, truths: Array) -> Rule:
    """Each variable has its own weights where the unit has other values, and all share those where it has none."""
    warm, cold = [], [np.empty((3, len(PRIOR), 0))]
    for place, found in enumerate(evidence.estimates(rule)):
        held = np.flatnonzero(~np.isnan(truths[place]))
        typical, is_cold = PRIOR @ found.variances[:, held], found.is_cold[held]
        misses = (found.means[:, held] - truths[place, held]) / np.sqrt(typical)
        scores = np.array(np.broadcast_arrays(misses, found.variances[:, held] / typical, found.distances[held]))
        warm.append(_blend(scores[..., ~is_cold], PRIOR, _POOLING))
        if rule.variables.codes[place] < 0:  # a unit's cells are missed alike, so one stands for them all
            cold.append(scores[..., is_cold][..., np.unique(evidence.visits.units[held[is_cold]], True)[1]])
    last, growth = _blend(np.concatenate(cold, -1), COLD_PRIOR, _COLD_POOLING), _growth(warm)
    inflation = [_inflation(each.squares / each.distances**growth, _POOLING) for each in warm]
    inflation.append(_inflation(last.squares, _COLD_POOLING))
    weights = np.array([each.weights for each in (*warm, last)])
    return replace(rule, weights=weights, inflation=np.array(inflation), growth=growth)


class _Blend(NamedTuple):
    weights: Array
    squares: Array  # of its misses on the held-out cells, in its own deviations
    distances: Array


def _blend(scores: Array, prior: Array, strength: float) -> _Blend:
    """`scores` are each estimate's misses and variances, in a typical deviation, and the cells' distances."""
    misses, variances, distances = scores
    capped = misses / np.sqrt(1 + np.square(misses).min(0) / _WILD)
    weights = blend_weights(capped, prior, strength=strength) if misses.size else prior
    return _Blend(weights, np.square(weights @ misses) / (weights @ variances), distances[0])


def _growth(blends: list[_Blend]) -> float:
    """The slope of log square on log distance, within the variables. Zero counts as some cells more."""
    sums = np.array([0.0, _POOLING])
    for _, squares, distances in (each for each in blends if len(each.squares)):
        centred = np.log(distances) - np.log(distances).mean()
        sums += centred @ np.log(squares + 0.1 * np.median(squares) + 1e-12), centred @ centred
    return float(np.clip(sums[0] / sums[1], 0, 1))


def _inflation(squares: Array, strength: float) -> float:
    cap = 2 * _WILD * max(np.median(squares), 1) if len(squares) else 0
    return float((np.minimum(squares, cap).sum() + strength) / (len(squares) + strength))
