"""Fit the view of units, and weight it against the inner model on held-out cells."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from rankfill.data.entries import COLS, ROWS, Array, Entries
from rankfill.data.support import Support
from rankfill.execution.local import LocalMatrix
from rankfill.execution.matrix import Matrix
from rankfill.methods.base import Context, Model
from rankfill.methods.panel.constants import is_constant, unit_values
from rankfill.methods.panel.model import PanelView
from rankfill.methods.panel.process import Process
from rankfill.methods.panel.rule import COLD_PRIOR, PRIOR, Evidence, Rule
from rankfill.methods.panel.shocks import Shocks
from rankfill.methods.panel.spikes import suspects
from rankfill.methods.panel.timescale import Timescale
from rankfill.methods.panel.trend import Trend
from rankfill.methods.panel.variables import Variables, table_of
from rankfill.methods.panel.visits import Visits
from rankfill.methods.transforms.units import Units
from rankfill.methods.validation import Purpose, blend_weights, hold_out

Refit = Callable[[Matrix, Context], Model]  # the inner model, of other cells

_TRIAL_CELLS, _TRIAL_ROWS, _LONGEST = 40_000, 500, 1_000  # the trial's size, or its rows if more; of one unit, in a run
_LIKELIHOOD_CELLS, _EACH = 40_000, (300, 2_000)  # for the likelihoods of all the variables, and the range for each
_FEWEST_VALUES = 3  # in a column
_POOLING, _COLD_POOLING = 20.0, 5.0  # held-out cells, and series, that the prior weights are worth
_SCATTERED, _BORROWED, _WHOLE_SERIES = 0.05, 0.06, 0.05  # the shares of the cells that are held out in each way
_WILD = 9.0  # squared deviations, from which a miss counts for less than its square


def told_the_time(context: Context) -> Context:
    """The inner model's context. The time is no column of the matrix, and informs it as a feature."""
    if context.panel is None:
        return context
    features = Timescale.of(context.panel).among(context.features[ROWS], context.panel.times)
    return replace(context, features=(features, context.features[COLS]))


def refine_units(
    matrix: Matrix, inner: Model, units: Units | None, support: Support | None, context: Context, refit: Refit
) -> PanelView:
    """The inner model, informed by the other rows of each row's unit. `context` is that of `told_the_time`."""
    panel = context.panel
    assert panel is not None
    context.progress("Fitting units", 0, None)
    timescale, entries = Timescale.of(panel), matrix.entries()
    visits = timescale.visits(panel.units, panel.times)
    table, levels = table_of(entries, visits, inner), _levels(matrix.shape[COLS], units, support)
    cols = np.setdiff1d(
        np.flatnonzero(matrix.counts[COLS] >= _FEWEST_VALUES), panel.unit_cols + panel.time_cols
    ).tolist()
    constant = [col for col in cols if is_constant(visits, table[col], len(levels[col]) > 0)]
    constants = np.array([unit_values(visits, table[col], len(levels[col]) > 0) for col in constant])
    constants = constants.reshape(len(constant), len(visits.firsts))
    is_nominal = np.zeros(len(table), bool) if support is None else support.labels > 0
    for col, own in zip(constant, constants, strict=True):
        if is_nominal[col] and np.isnan(table[col, np.isnan(own)[visits.units]]).all():
            cols.remove(col)  # its levels have nothing more to tell
    variables = Variables.of(visits, table, cols, is_nominal, levels, units)
    rule = _tried(
        Rule.first(variables, np.array(constant, int), timescale), entries, visits, context, refit, matrix.threads
    )
    del entries
    evidence = _evidence(variables, visits, table, inner)
    rule, along = _fitted(rule, evidence)
    view = PanelView.of(rule, evidence, table, along, constants[:, visits.units])
    known = np.pad(constants[:, : len(panel.keys.labels)], ((0, 0), (0, 1)), constant_values=np.nan)
    return replace(view, constants=known)


def _levels(n_cols: int, units: Units | None, support: Support | None) -> tuple[Array, ...]:
    levels = (np.empty(0) if support is None else support.levels_of(col) for col in range(n_cols))
    return tuple(own if units is None else units.forward(own, np.full(len(own), col)) for col, own in enumerate(levels))


def _evidence(variables: Variables, visits: Visits, table: Array, inner: Model) -> Evidence:
    values = variables.of_table(table)
    for place in np.flatnonzero(~variables.are_discrete).tolist():
        evened = variables.evened(values[place], place)
        departures = evened - Trend.fit(visits, evened).at(visits.times)
        values[place, suspects(visits, values[place], departures, inner, variables.cols[place])] = np.nan
    return Evidence(variables, visits, values, inner)


def _fitted(rule: Rule, evidence: Evidence) -> tuple[Rule, tuple[Array, Array]]:
    """The rule with its processes and shocks, and what `evidence.along` gives for it. Variances are found only once."""
    variables, visits = rule.variables, evidence.visits
    cells = int(np.clip(_LIKELIHOOD_CELLS // max(len(variables), 1), *_EACH))
    own, residual = (
        tuple(
            Process.fit(visits, values(place), is_discrete, cells, earlier[place] if earlier else None)
            for place, is_discrete in enumerate(variables.are_discrete)
        )
        for values, earlier in ((evidence.evened, rule.own), (evidence.residuals, rule.residual))
    )
    along = evidence.along(own)
    return replace(rule, own=own, residual=residual, shocks=Shocks.fit(along[1], variables.cols)), along


def _tried(rule: Rule, entries: Entries, visits: Visits, context: Context, refit: Refit, threads: int) -> Rule:
    """The rule as some units give it, with the weights and the variances that their held-out cells call for."""
    visits = visits.take(visits.sample(max(_TRIAL_CELLS // entries.shape[COLS], _TRIAL_ROWS), context.seed, _LONGEST))
    places = np.full(entries.shape[ROWS], -1, np.int32)
    places[visits.rows] = np.arange(len(visits))
    entries, features = entries.take(places[entries.rows] >= 0), context.features[ROWS]
    if not (len(entries) and len(rule.variables)):
        return rule
    entries = replace(entries, rows=places[entries.rows], shape=(len(visits), entries.shape[COLS]))
    context = replace(context, features=(None if features is None else features[visits.rows], context.features[COLS]))
    holdout = hold_out(LocalMatrix.of(entries, threads), context, Purpose.TRIAL, _SCATTERED)
    visits, rest = replace(visits, rows=np.arange(len(visits), dtype=np.int32)), holdout.train.entries()
    is_lost = _like_gaps(visits, entries, context.seed)[rest.rows, rest.cols]
    is_lost &= ~is_lost.all()
    rest, held = rest.take(~is_lost), Entries.join([holdout.held, rest.take(is_lost).measured()])
    inner = refit(LocalMatrix.of(rest, threads), holdout.context)
    evidence = _evidence(rule.variables, visits, table_of(rest, visits, inner), inner)
    rule, along = _fitted(rule, evidence)
    return _weighted(rule, evidence, along, rule.variables.of_table(table_of(held, visits, inner)))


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


def _weighted(rule: Rule, evidence: Evidence, along: tuple[Array, Array], truths: Array) -> Rule:
    """Each variable has its own weights where the unit has other values, and all share those where it has none."""
    warm, cold = [], [np.empty((3, len(PRIOR), 0))]
    for place, found in enumerate(evidence.estimates(rule, *along)):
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
    moment, spread = 0.0, _POOLING
    for _, squares, distances in (each for each in blends if len(each.squares)):
        centred = np.log(distances) - np.log(distances).mean()
        moment, spread = (
            moment + centred @ np.log(squares + 0.1 * np.median(squares) + 1e-12),
            spread + centred @ centred,
        )
    return float(np.clip(moment / spread, 0, 1))


def _inflation(squares: Array, strength: float) -> float:
    cap = 2 * _WILD * max(np.median(squares), 1) if len(squares) else 0
    return float((np.minimum(squares, cap).sum() + strength) / (len(squares) + strength))
