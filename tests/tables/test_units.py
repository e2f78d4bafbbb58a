"""Column statistics, the choice of scale and of logarithms, and limits."""

import numpy as np
import pytest
from scipy import stats

import rankfill
from benchmarks import workloads
from rankfill.data.entries import Entries
from rankfill.data.limits import Limits
from rankfill.errors import InputError
from rankfill.execution.local import LocalMatrix
from rankfill.execution.statistics import column_statistics, read_schema
from rankfill.methods.base import Context
from rankfill.methods.default import RobustBayes
from rankfill.methods.transforms.preparation import prepare


def is_table(matrix):
    return read_schema(matrix).is_table


def as_matrix(workload, column=0, unit=1.0):
    values = np.where(workload.cols == column, unit, 1.0) * workload.values
    return LocalMatrix.of(Entries(workload.rows.astype("i4"), workload.cols.astype("i4"), values, workload.shape))


def test_column_statistics_match_numpy(tables):
    table = tables.hide(tables.curved(101))
    columns = column_statistics(tables.matrix(table))
    np.testing.assert_allclose([columns.low, columns.centre, columns.high], np.nanquantile(table, [0.1, 0.5, 0.9], 0))
    np.testing.assert_array_equal([columns.least, columns.greatest], [np.nanmin(table, 0), np.nanmax(table, 0)])
    expected = stats.median_abs_deviation(table, scale="normal", nan_policy="omit")
    np.testing.assert_allclose(columns.scale, expected, rtol=0.1)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "make",
    [
        *(lambda seed, noise=noise: workloads.simulation(noise, seed) for noise in ("normal", "cauchy", "gross")),
        lambda seed: workloads.exact(seed, 3, 10),
        lambda seed: workloads.ratings(seed, 3000, 1000, 60_000),
        lambda seed: workloads.ratings(seed, 3000, 1000, 300_000, dirty=0.05),
    ],
)
def test_one_scale_is_recognised_and_the_matrix_is_not_copied(make, seed):
    matrix = as_matrix(make(seed))
    assert prepare(matrix, read_schema(matrix), "auto", True, Context(), None).of_matrix(matrix) is matrix


@pytest.mark.parametrize("unit", [1e9, 1e3, 1e-3, 1e-9])
def test_one_column_in_another_unit_makes_a_table(unit):
    assert is_table(as_matrix(workloads.simulation("normal", 0, 100, 100, p=0.4), 7, unit))


def test_a_handful_of_rows_shows_units_whose_ranges_overlap(tables):
    assert is_table(tables.matrix(np.array([[1200, 3, 12], [980, 4, 10], [1500, 6, 14], [-200, 1, -2.0]])))


def test_a_tall_matrix_is_a_table_unless_it_is_on_a_rating_scale(tables):
    scores = tables.hide(tables.low_rank(2000, 10, noise=1))
    assert is_table(tables.matrix(scores))
    assert not is_table(tables.matrix(np.round(3 + scores).clip(1, 5)))
    assert not is_table(tables.matrix((5 * scores).clip(-10, 10)))


@pytest.mark.parametrize(("unit", "shift"), [(1e9, 0), (1e-9, 0), (1, 1e9)])
def test_a_columns_unit_changes_only_that_columns_unit(tables, unit, shift):
    table = tables.hide(tables.curved(200) / 10.0 ** np.arange(-3, 5))
    units, shifts = np.where(np.arange(8) == 2, unit, 1), np.where(np.arange(8) == 2, shift, 0)
    changed = tables.dense(tables.fit(table * units + shifts).model)
    np.testing.assert_allclose((changed - shifts) / units, tables.dense(tables.fit(table).model), atol=0.02)


def test_awkward_columns_get_plausible_fills(tables):
    rng, base = np.random.default_rng(0), tables.low_rank(200, 4)
    awkward = [base[:, 0] > 0, np.full(200, 7.0), (rng.random(200) < 0.1) * rng.exponential(size=200), base[:, 1]]
    table = tables.hide(np.column_stack([base, *awkward, 1e9 + base[:, 2], np.full(200, np.nan)]))
    table[0, 3], table[1] = 1e300, np.nan
    model = tables.fit(table).model
    filled = tables.dense(model)
    assert model.empty_columns.tolist() == [9]
    assert np.isnan(filled[:, 9]).all()
    assert np.abs(filled[:, :4]).max() < 20
    assert 0 <= filled[:, 4].min() < filled[:, 4].max() <= 1
    assert (filled[:, 5] == 7).all()
    assert filled[:, 6].min() >= 0
    both = np.isnan(table[:, 8]) & ~np.isnan(table[:, 2])
    np.testing.assert_allclose(filled[both, 8] - 1e9, base[both, 2], rtol=0.1, atol=0.1)
    assert model.outlier_probability(tables.entries(table).take(tables.entries(table).values == 1e300)) > 0.99


@pytest.mark.parametrize("scale", ["shared", "columns"])
@pytest.mark.parametrize("shape", [(1, 1), (1, 6), (40, 1), (3, 2), (25, 60), (60, 3)])
@pytest.mark.parametrize("values", ["tiny", "huge", "wild", "ones"])
def test_extreme_values_and_shapes_give_finite_answers(tables, scale, shape, values):
    table = tables.hide(tables.low_rank(*shape), 0.2 * (min(shape) > 3))
    table = {"tiny": table * 1e-12, "huge": table * 1e12, "wild": table, "ones": table * 0 + 1}[values]
    table[0, 0] = {"wild": 1e300 if table.size > 50 else 1.0, "ones": 2.0}.get(values, table[0, 0])
    model = tables.fit(table, scale=scale, context=Context(times=np.arange(shape[0], dtype=float))).model
    cells = tables.cells(np.ones(shape, bool))
    answers = model.predict(*cells), model.spread(*cells, 2.0), model.draw(*cells, np.random.default_rng(0))
    assert np.isfinite([*answers]).all()
    assert np.isfinite(model.outlier_probability(tables.entries(table))).all()
    assert np.abs(answers[0][1:]).max(initial=0) <= 3 * np.nanmax(np.abs(table[table < 1e300]))


def test_ratings_stay_on_their_scale_despite_a_stray_code(tables):
    ratings = tables.hide(np.round(3 + tables.low_rank(80, 60)).clip(1, 5), 0.5)
    ratings[0, 0] = 99
    filled = tables.dense(tables.fit(ratings).model)
    assert (filled.min(), filled.max()) == (1, 5)
    assert tables.dense(tables.fit(ratings, context=Context(bounds=Limits.between(-np.inf, np.inf))).model).max() > 5


def test_a_few_positive_values_do_not_make_a_limit(tables):
    table = tables.low_rank(100, 5)
    table[np.argsort(table[:, 0])[:-6], 0] = np.nan
    assert read_schema(tables.matrix(table), is_table=True).limits.low[0] == -np.inf


def test_logarithms_are_taken_only_where_they_predict_better(tables):
    logs = tables.low_rank(80, 60)
    seen = tables.hide(np.exp(logs))
    fit = tables.fit(seen)
    assert fit.details["log"]
    assert np.sqrt(np.mean((np.log(tables.dense(fit.model)) - logs)[np.isnan(seen)] ** 2)) < 0.35

    rng = np.random.default_rng(0)
    sums = rng.lognormal(0, 2, (80, 3)) @ rng.lognormal(0, 1, (3, 60))
    assert not tables.fit(tables.hide(sums)).details["log"]


def test_a_columns_unit_does_not_decide_on_logarithms(tables):
    table = tables.hide(np.exp(1.8 * np.sin(tables.low_rank(200, 6, rank=1, noise=0.05))))
    chosen = [tables.fit(table * [unit, 1, 1, 1, 1, 1], scale="columns").details["log"] for unit in (1, 1e9)]
    assert chosen == [True, True]


def test_spread_and_standard_scores_are_inverses_on_a_log_scale(tables):
    model = tables.fit(tables.hide(tables.curved(100)), log=True).model
    rows, cols = tables.cells(np.ones((100, 8), bool))
    above = Entries(rows, cols, model.spread(rows, cols, 1.5), (100, 8))
    np.testing.assert_allclose(model.standard_scores(above), 1.5)


def test_bounds_do_better_than_their_stated_values(tables):
    logs = tables.low_rank(80, 60)
    seen, censoring = tables.hide(np.exp(logs.clip(-0.5))), -(logs < -0.5).astype(int)
    fits = tables.fit(seen, censoring, log=True), tables.fit(seen, log=True)
    as_bounds, as_values = (tables.error(np.log(tables.dense(fit.model)), seen, logs) for fit in fits)
    assert as_bounds < 0.75 * as_values


def test_titres_share_a_scale_and_reach_half_a_step_past_their_bound(tables):
    steps = np.round(tables.low_rank(150, 20) + np.linspace(0, 5, 20))
    fit = tables.fit(tables.hide(10 * 2 ** steps.clip(0, 8)), -(steps < 0).astype(int))
    assert (fit.details["scale"], fit.details["log"]) == ("shared", True)
    assert tables.dense(fit.model).min() == pytest.approx(10 / np.sqrt(2))


def test_the_linear_fit_is_in_the_users_units(tables):
    model = tables.fit(tables.hide(tables.curved(100)), refine=False).model
    left, singular, right = model.linear.svd()
    np.testing.assert_allclose(left * singular @ right.T, tables.dense(model), rtol=1e-6)


@pytest.mark.parametrize(
    "setting", [{"max_rank": -1}, {"max_rank": 2.5}, {"max_iter": 0}, {"scale": "rows"}, {"log": "yes"}, {"refine": 2}]
)
def test_an_impossible_setting_is_named(setting):
    with pytest.raises(InputError, match=next(iter(setting))):
        RobustBayes(**setting)


def test_logarithms_of_a_negative_value_are_refused(tables):
    with pytest.raises(InputError, match=r"position 1 .* holds -2"):
        tables.fit(np.array([[1.0, -2.0], [3.0, 4.0]]), log=True)


@pytest.mark.parametrize("stray", [10.0, 99.0])
def test_a_few_values_past_the_ends_of_a_slider_do_not_hide_it(stray):
    rng = np.random.default_rng(0)
    tastes = 4 * rng.standard_normal((600, 2)) @ rng.standard_normal((2, 20))
    ratings = (tastes + rng.standard_normal(tastes.shape)).clip(-9, 9)
    gaps = rng.random(ratings.shape) < 0.2
    ratings[0, 0], gaps[0, 0] = stray, False
    fit = rankfill.complete(np.where(gaps, np.nan, ratings))
    assert fit.details["scale"] == "shared"
    assert np.abs(fit.filled()[gaps]).max() <= 10
