"""Fit the view of units."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from rankfill.data.entries import COLS, ROWS, Array
from rankfill.data.support import Support
from rankfill.execution.matrix import Matrix
from rankfill.methods.base import Context, Model
from rankfill.methods.panel.constants import is_constant, unit_values
from rankfill.methods.panel.model import PanelView
from rankfill.methods.panel.rule import Histories, Rule
from rankfill.methods.panel.timescale import Timescale
from rankfill.methods.panel.trial import Refit, UnitTrial
from rankfill.methods.panel.variables import Variables, table_of
from rankfill.methods.transforms.units import Units
from rankfill.methods.validation import Gain

_FEWEST_VALUES = 3  # in a column
_LARGE = 10  # times the trial's rows: from there the row model takes most of the time
_WORTHWHILE = 0.1  # of a squared miss: a smaller gain does not pay for four times the time


def told_the_time(context: Context) -> Context:
    """The inner model's context. The time is no column of the matrix, and informs it as a feature."""
    if context.panel is None:
        return context
    features = Timescale.of(context.panel).among(context.features[ROWS], context.panel.times)
    return replace(context, features=(features, context.features[COLS]))


def refine_units(
    matrix: Matrix,
    factors: Model,
    units: Units | None,
    support: Support | None,
    context: Context,
    with_rows: Callable[[], Model],
    refit: Refit,
) -> PanelView:
    """The inner model, informed by the other rows of each row's unit. `context` is that of `told_the_time`.

    The inner model is `with_rows()`, unless the panel is large and the trial does as well with the factors alone.
    """
    panel = context.panel
    assert panel is not None
    context.progress("Trying units", 0, None)
    timescale, entries = Timescale.of(panel), matrix.entries()
    visits = timescale.visits(panel.units, panel.times)
    table, levels = table_of(entries, visits, factors), _levels(matrix.shape[COLS], units, support)
    is_nominal = np.zeros(len(table), bool) if support is None else support.labels > 0
    keys = panel.unit_cols + panel.time_cols
    cols = [col for col in np.flatnonzero(matrix.counts[COLS] >= _FEWEST_VALUES).tolist() if col not in keys]
    constant = [col for col in cols if is_constant(visits, table[col], len(levels[col]) > 0)]
    constants = np.array([unit_values(visits, table[col], len(levels[col]) > 0) for col in constant])
    constants = constants.reshape(len(constant), len(visits.firsts))
    for col, own in zip(constant, constants, strict=True):
        if is_nominal[col] and np.isnan(table[col, np.isnan(own)[visits.units]]).all():
            cols.remove(col)  # its levels have nothing more to tell
    variables = Variables.of(visits, table, cols, is_nominal, levels, units)
    rule, needs_rows = Rule.first(variables, np.array(constant, int), timescale), True
    if len(variables) and (trial := UnitTrial.of(entries, visits, context, refit, matrix.threads)):
        rule, needs_rows = _tried(rule, trial, len(visits) > _LARGE * len(trial.visits) and not is_nominal.any())
    del entries
    inner = with_rows() if needs_rows else factors
    context.progress("Fitting units", 0, None)
    evidence = Histories.screened(variables, visits, table, inner)
    view = PanelView.of(evidence.fitted(rule), evidence, table, constants[:, visits.units], matrix.threads)
    known = np.pad(constants[:, : len(panel.keys.labels)], ((0, 0), (0, 1)), constant_values=np.nan)
    return replace(view, constants=known)


def _tried(first: Rule, trial: UnitTrial, may_spare: bool) -> tuple[Rule, bool]:
    """The rule, and whether it needs the row model."""
    rule, misses = trial.run(first, trial.inner)
    if not may_spare or trial.inner is trial.inner.base:
        return rule, not may_spare
    plain, others = trial.run(first, trial.inner.base)
    pairs = map(np.array, zip(misses, others, strict=True))  # each is scaled, so that the columns count alike
    losses = np.hstack([np.log1p(pair * pair.size / (pair.sum() + 1e-30)) for pair in pairs])
    gain = Gain.of(*losses + losses.sum() / max(losses.size, 1))  # in about the mean loss, since most are near none
    return (rule, True) if gain.is_clear(_WORTHWHILE) else (plain, False)


def _levels(n_cols: int, units: Units | None, support: Support | None) -> tuple[Array, ...]:
    levels = (np.empty(0) if support is None else support.levels_of(col) for col in range(n_cols))
    return tuple(own if units is None else units.forward(own, np.full(len(own), col)) for col, own in enumerate(levels))
