"""Fit the view of units, and weight it against the inner model on held-out cells."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from rankfill.data.entries import COLS, ROWS, Array, Entries
from rankfill.data.panel import Panel
from rankfill.data.support import Support
from rankfill.execution.local import LocalMatrix
from rankfill.execution.matrix import Matrix
from rankfill.methods.base import Context, Model
from rankfill.methods.panel.constants import unit_values
from rankfill.methods.panel.model import PanelView, with_time
from rankfill.methods.panel.power import Power
from rankfill.methods.panel.process import Process
from rankfill.methods.panel.rule import COLD_PRIOR, PRIOR, Evidence, Rule
from rankfill.methods.panel.shocks import Shocks
from rankfill.methods.panel.spikes import suspects
from rankfill.methods.panel.trend import Trend
from rankfill.methods.panel.variables import Variables, codes_of, table_of
from rankfill.methods.panel.visits import Visits
from rankfill.methods.transforms.units import Units
from rankfill.methods.validation import Purpose, blend_weights, hold_out

Refit = Callable[[Matrix, Context], Model]  # the inner model, of other cells

_TRIAL_CELLS, _TRIAL_ROWS, _LONGEST = 40_000, 500, 1_000  # the trial's size, or its rows if more; of one unit, in a run
_LIKELIHOOD_CELLS, _EACH = 40_000, (300, 2_000)  # for the likelihoods of all the variables, and the range for each
_MOST_INDICATORS = 16  # of a nominal column
_FEWEST_VALUES = 3  # in a column
_POOLING, _COLD_POOLING = 20.0, 5.0  # held-out cells, and series, that the prior weights are worth
_WHOLE_SERIES = 0.06  # of the units, in each column
_WILD = 9.0  # squared deviations, from which a miss counts for less than its square


def told_the_time(context: Context) -> Context:
    """The inner model's context. The time is no column of the matrix, and informs it as a feature."""
    if context.panel is None:
        return context
    origin, step, middle, spread = _clock(context.panel)
    features = with_time(context.features[ROWS], (context.panel.times - origin) / step, middle, spread)
    return replace(context, features=(features, context.features[COLS]))


def refine_units(
    matrix: Matrix, inner: Model, units: Units | None, support: Support | None, context: Context, refit: Refit
) -> PanelView:
    """The inner model, informed by the other rows of each row's unit. `context` is that of `told_the_time`."""
    panel = context.panel
    assert panel is not None
    context.progress("Fitting units", 0, None)
    clock = _clock(panel)
    visits, entries = Visits.of(panel.units, (panel.times - clock[0]) / clock[1]), matrix.entries()
    table = table_of(entries, visits, inner)
    cols = [
        col
        for col in np.flatnonzero(matrix.counts[COLS] >= _FEWEST_VALUES).tolist()
        if col not in panel.unit_cols + panel.time_cols
    ]
    some = visits.sample(_TRIAL_CELLS, 0)
    by_unit = {
        col: unit_values(visits, table[col])[0] for col in cols if unit_values(visits.take(some), table[col, some])[1]
    }
    variables = _variables(visits, table, cols, list(by_unit), units, support)
    unfitted: Array = np.empty(0)
    weights, inflation = np.array([PRIOR] * len(variables) + [COLD_PRIOR]), np.ones(len(variables) + 1)
    rule = Rule(variables, (), (), Shocks(*[unfitted] * 4), weights, inflation, np.array(list(by_unit), int), *clock)
    rule = _tried(rule, entries, visits, context, refit, matrix.threads)
    del entries
    evidence = _evidence(variables, visits, table, inner)
    rule, along = _fitted(rule, evidence)
    constants = np.reshape(list(by_unit.values()), (len(by_unit), len(visits.firsts)))
    view = PanelView.of(rule, evidence, table, along, constants[:, visits.units])
    return replace(
        view, constants=np.pad(constants[:, : len(panel.keys.labels)], ((0, 0), (0, 1)), constant_values=np.nan)
    )


def _clock(panel: Panel) -> tuple[float, float, float, float]:
    """The origin, step, middle and spread of a `Rule`."""
    known = panel.times[~np.isnan(panel.times)]
    if not len(known):
        return 0.0, 1.0, 0.0, 0.0
    lags = Visits.of(panel.units, panel.times).lags
    lags = lags[(lags > 0) & np.isfinite(lags)]
    step = float(np.median(lags)) if len(lags) else 1.0
    return known.min(), step, (known.mean() - known.min()) / step, known.std() / step * (not panel.time_cols)


def _variables(
    visits: Visits, table: Array, cols: list[int], constant: list[int], units: Units | None, support: Support | None
) -> Variables:
    levels = [np.empty(0) if support is None else support.levels_of(col) for col in range(len(table))]
    if units is not None:
        levels = [units.forward(own, np.full(len(own), col)) for col, own in enumerate(levels)]
    found = []
    for col in cols:
        seen = table[col, ~np.isnan(table[col])]
        if seen.min() == seen.max():
            continue
        if support is None or not support.labels[col]:
            found.append((col, -1))
        elif col not in constant:
            counts = np.bincount(codes_of(seen, levels[col]))
            found += [(col, code) for code in np.argsort(-counts, kind="stable")[:_MOST_INDICATORS] if counts[code]]
    own, codes = np.array(found, np.int32).reshape(-1, 2).T
    powers = (None if len(levels[col]) else Power.fit(visits, table[col], units, col) for col in own.tolist())
    return Variables(own, codes, tuple(levels), tuple(powers))


def _evidence(variables: Variables, visits: Visits, table: Array, inner: Model) -> Evidence:
    values = variables.of_table(table)
    for place in np.flatnonzero(~variables.are_discrete).tolist():
        own = values[place]
        evened = variables.evened(own, place)
        own[
            suspects(visits, own, evened - Trend.fit(visits, evened).at(visits.times), inner, variables.cols[place])
        ] = np.nan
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
    holdout = hold_out(LocalMatrix.of(entries, threads), context, Purpose.TRIAL)
    visits, rest = replace(visits, rows=np.arange(len(visits), dtype=np.int32)), holdout.train.entries()
    is_lost = _whole_series(visits, entries.shape[COLS], context.seed)[visits.units[rest.rows], rest.cols]
    is_lost &= ~is_lost.all()
    rest, held = rest.take(~is_lost), Entries.join([holdout.held, rest.take(is_lost).measured()])
    inner = refit(LocalMatrix.of(rest, threads), holdout.context)
    evidence = _evidence(rule.variables, visits, table_of(rest, visits, inner), inner)
    rule, along = _fitted(rule, evidence)
    return _weighted(rule, evidence, along, rule.variables.of_table(table_of(held, visits, inner)))


def _whole_series(visits: Visits, n_cols: int, seed: int) -> Array:
    """(units, cols): those that are held out whole, since the inner model may know a unit by its other columns."""
    tickets = np.random.default_rng(seed).random((len(visits.firsts), n_cols))
    return tickets.argsort(0) < round(_WHOLE_SERIES * len(tickets))


def _weighted(rule: Rule, evidence: Evidence, along: tuple[Array, Array], truths: Array) -> Rule:
    """Each variable has its own weights where the unit has other values, and all share those where it has none."""
    weights, inflation, cold, visits = rule.weights.copy(), rule.inflation.copy(), [], evidence.visits
    for place, found in enumerate(evidence.estimates(rule, *along)):
        held = np.flatnonzero(~np.isnan(truths[place]))
        typical, is_cold = PRIOR @ found.variances[:, held], found.is_cold[held]
        scores = np.array(
            [(found.means[:, held] - truths[place, held]) / np.sqrt(typical), found.variances[:, held] / typical]
        )
        weights[place], inflation[place] = _blend(scores[..., ~is_cold], PRIOR, _POOLING)
        if rule.variables.codes[place] < 0:  # a unit's cells are missed alike, so one stands for them all
            cold.append(scores[..., is_cold][..., np.unique(visits.units[held[is_cold]], return_index=True)[1]])
    if cold:
        weights[-1], inflation[-1] = _blend(np.concatenate(cold, -1), COLD_PRIOR, _COLD_POOLING)
    return replace(rule, weights=weights, inflation=inflation)


def _blend(scores: Array, prior: Array, strength: float) -> tuple[Array, float]:
    """The weights, and the factor of the variances. `scores` are misses and variances, in a typical deviation."""
    misses, variances = scores
    if not misses.size:
        return prior, 1.0
    weights = blend_weights(misses / np.sqrt(1 + np.square(misses).min(0) / _WILD), prior, strength=strength)
    squares = np.square(weights @ misses) / (weights @ variances)
    squares = np.minimum(squares, _WILD * max(np.median(squares), 1) * 2)
    return weights, (squares.sum() + strength) / (len(squares) + strength)
