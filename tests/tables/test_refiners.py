"""The refiners for tables and for ordered rows, against known truths and simple peers."""

import numpy as np
import pytest
from sklearn.impute import KNNImputer

from rankfill.execution.statistics import column_statistics
from rankfill.methods.base import Context
from rankfill.methods.default import RobustBayes
from rankfill.methods.transforms.warp import Warp


@pytest.fixture(scope="module")
def curved(tables):
    truth = tables.curved()
    seen = tables.hide(truth)
    return truth, seen, tables.fit(seen).model


def test_curvature_is_captured(tables, curved):
    truth, seen, model = curved
    neighbours = KNNImputer().fit_transform(seen / truth.std(0)) * truth.std(0)
    error = tables.error(tables.dense(model), seen, truth)
    assert error < tables.error(neighbours, seen, truth)
    assert error < 0.6 * tables.error(tables.dense(tables.fit(seen, refine=False).model), seen, truth)


def test_a_noiseless_low_rank_table_is_left_to_the_factors(tables):
    assert tables.fit(tables.hide(tables.low_rank(300, 30, noise=0))).details["refiner"] == "none"


@pytest.mark.parametrize(("noise", "share", "size"), [(0.0, 0.1, 10), (0.1, 0.3, 10), (0.1, 0.1, 50)])
def test_a_dirty_low_rank_matrix_is_left_to_the_factors_which_fold_its_rows_in(tables, noise, share, size):
    rng, truth = np.random.default_rng(2), tables.low_rank(150, 50, noise=0)
    values = truth + noise * rng.standard_normal(truth.shape)
    seen = tables.hide(np.where(rng.random(truth.shape) < share, rng.uniform(-size, size, truth.shape), values), 0.3)
    model = tables.fit(seen, scale="shared").model
    for each in (model, model.fold_in(tables.entries(seen))):
        assert np.sqrt(np.mean((tables.dense(each) - truth) ** 2)) < 0.5 * noise + 1e-4


def test_the_value_that_most_cells_share_is_no_error(tables):
    counts = tables.hide(np.random.default_rng(0).poisson(np.exp(0.5 * tables.low_rank(400, 20, noise=0) - 2)))
    fit = tables.fit(counts)
    assert np.mean(fit.model.outlier_probability(tables.entries(counts)) > 0.5) < 0.02


def test_gross_errors_are_found_and_cost_little(tables, curved):
    truth, seen, clean = curved
    bad = np.random.default_rng(5).random(seen.shape) < 0.02
    spoiled = np.where(bad, 10 * seen, seen)
    model = tables.fit(spoiled).model
    flagged, wrong = model.outlier_probability(tables.entries(spoiled)) > 0.5, bad[~np.isnan(seen)]
    assert flagged[wrong].all()
    assert flagged[~wrong].mean() < 0.002
    assert tables.error(tables.dense(model), seen, truth) < 1.2 * tables.error(tables.dense(clean), seen, truth)


def test_an_extreme_that_its_row_vouches_for_is_kept(tables):
    rng = np.random.default_rng(0)
    size = rng.standard_normal((500, 1))
    size[0] = 9
    table = np.column_stack([size + 0.1 * rng.standard_normal((500, 4)), tables.curved(500)])
    table[0, 3], table[1, 0] = np.nan, 9
    fit, entries = tables.fit(table), tables.entries(table)
    outlier_probability = fit.model.outlier_probability(entries)
    assert fit.details["refiner"] == "table"
    assert (
        outlier_probability[entries.rows == 0].max()
        < 0.5
        < outlier_probability[(entries.rows == 1) & (entries.cols == 0)]
    )
    assert tables.dense(fit.model)[0, 3] == pytest.approx(9, rel=0.2)


def test_variances_and_draws_are_honest(tables, curved):
    truth, seen, model = curved
    held = tables.entries(np.where(np.isnan(seen), truth, np.nan))
    assert 0.85 < np.mean(np.abs(model.standard_scores(held)) < 1.645) < 0.96
    rng = np.random.default_rng(0)
    draws = np.array([model.draw(held.rows, held.cols, rng) for _ in range(60)])
    scores = (draws - model.predict(held.rows, held.cols)) / np.sqrt(model.variance(held.rows, held.cols))
    assert abs(scores.mean()) < 0.03
    assert 0.85 < scores.std() < 1.15


def test_draws_keep_the_correlation_of_a_rows_gaps(tables, curved):
    truth, _, model = curved
    rows, cols, rng = np.int32([-1, -1]), np.int32([0, 2]), np.random.default_rng(0)
    draws = np.array([model.draw(rows, cols, rng) for _ in range(300)])
    assert np.corrcoef(draws.T)[0, 1] == pytest.approx(np.corrcoef(truth[:, 0], truth[:, 2])[0, 1], abs=0.1)


def test_rows_fold_in_as_they_were_fitted_whatever_their_batch(tables, curved):
    truth, seen, model = curved
    batch = tables.dense(model.fold_in(tables.entries(seen[:50])))
    np.testing.assert_allclose(tables.dense(model.fold_in(tables.entries(seen[7:8])))[0], batch[7], rtol=1e-6)
    assert np.abs((batch - tables.dense(model)[:50]) / truth.std(0))[np.isnan(seen[:50])].mean() < 0.02


def test_an_unseen_row_gets_the_columns_means(curved):
    truth, _, model = curved
    assert np.abs((model.predict_rows(np.int32([-1]))[0] - truth.mean(0)) / truth.std(0)).max() < 0.15


def test_threads_and_the_order_of_rows_change_little(tables, curved):
    truth, seen, model = curved
    threaded = RobustBayes().fit(tables.matrix(seen, threads=2), Context()).model
    np.testing.assert_allclose(tables.dense(threaded), tables.dense(model), rtol=1e-9)
    reversed_rows = tables.dense(tables.fit(seen[::-1]).model)[::-1]
    assert np.abs((reversed_rows - tables.dense(model)) / truth.std(0)).mean() < 0.03


def test_the_warp_bends_where_noise_grows_with_the_level(tables):
    rng = np.random.default_rng(0)
    level, noise = rng.lognormal(size=(3000, 1)), 0.1 * rng.standard_normal((3000, 1))
    table = np.column_stack([level * (1 + noise), level + noise])
    entries = tables.entries(table)
    warp = Warp.fit(column_statistics(tables.matrix(table)), entries.cols, entries.values, level[entries.rows, 0])
    assert warp.bend[0] < -0.6
    assert warp.bend[1] == 0
    values = np.linspace(-100, 100, 41)[:, None] * [1, 1]
    np.testing.assert_allclose(warp.backward(warp.forward(values)), values, atol=1e-9)


@pytest.fixture(scope="module")
def sensors(tables):
    """Five drifting sensors of one signal, at uneven times, with one sensor's long gaps and some empty rows."""
    rng = np.random.default_rng(0)
    times = np.cumsum(rng.uniform(0.5, 1.5, 1000))
    drift = np.cumsum(0.03 * rng.standard_normal((1000, 5)), axis=0)
    truth = np.sin(times / 4)[:, None] * rng.uniform(1, 2, 5) + drift + 0.02 * rng.standard_normal((1000, 5))
    seen = truth.copy()
    for gap, start in enumerate(range(30, 950, 60)):
        seen[start : start + 24, gap % 5] = seen[start + 40] = np.nan
    return times, truth, seen, tables.fit(seen, context=Context(times=times)).model


def test_order_beats_interpolation_and_the_unordered_fit_in_both_kinds_of_gap(tables, sensors):
    times, truth, seen, model = sensors
    lines = np.column_stack([np.interp(times, times[~np.isnan(col)], col[~np.isnan(col)]) for col in seen.T])
    fills = tables.dense(model), lines, tables.dense(tables.fit(seen).model)
    empty = np.isnan(seen).all(1)
    for rows in (empty, ~empty):
        ours, *others = (tables.error(fill[rows], seen[rows], truth[rows]) for fill in fills)
        assert ours < min(others)


@pytest.mark.parametrize(("step", "period"), [("h", 24), ("M", 12)])
def test_a_season_bridges_a_gap_in_every_column(tables, step, period):
    rng, ticks = np.random.default_rng(0), np.arange(30 * period)
    times = (np.datetime64("1990-01", step) + ticks).astype("M8[s]").astype(float)
    truth = rng.standard_normal((period, 3))[ticks % period] + 0.1 * rng.standard_normal((len(ticks), 3))
    seen = truth.copy()
    seen[100 : 100 + 2 * period] = np.nan
    assert tables.error(tables.dense(tables.fit(seen, context=Context(times=times)).model), seen, truth) < 0.2


def test_a_lone_series_is_interpolated_across_regular_gaps_and_a_spike(tables):
    truth = np.sin(np.arange(400.0) ** 1.2 / 30)[:, None]
    seen = truth.copy()
    seen[5::10], seen[204] = np.nan, 50
    model = tables.fit(seen, context=Context(times=np.arange(400.0))).model
    assert tables.error(tables.dense(model), seen, truth) < 0.01


def test_order_does_no_harm_to_shuffled_rows(tables, curved):
    _, seen, model = curved
    ordered = tables.fit(seen, context=Context(times=np.arange(len(seen), dtype=float))).model
    np.testing.assert_array_equal(tables.dense(ordered), tables.dense(model))


@pytest.mark.parametrize("distance", [10, 30])
def test_a_minority_of_another_kind_is_learned_and_not_flagged(tables, distance):
    rng = np.random.default_rng(0)
    truth = tables.low_rank(300, 6) + (rng.random((300, 1)) < 0.08) * distance * np.array([2, -1, 1, 3, 0, 1])
    seen = tables.hide(truth)
    model = tables.fit(seen).model
    assert tables.error(tables.dense(model), seen, truth) < 0.45
    assert (model.outlier_probability(tables.entries(seen)) > 0.5).sum() < 5


@pytest.mark.parametrize("spoil", [lambda rows: -9, lambda rows: 10 * rows])
def test_rows_of_a_code_or_in_the_wrong_unit_are_no_minority(tables, spoil):
    table = tables.curved(300) / 10.0 ** np.arange(-3, 5)
    table[::20] = spoil(table[::20])
    entries = tables.entries(seen := tables.hide(table))
    assert (tables.fit(seen, log=False).model.outlier_probability(entries)[entries.rows % 20 == 0] > 0.5).mean() > 0.9


def in_order(tables, seen):
    return tables.dense(tables.fit(seen, context=Context(times=np.arange(len(seen), dtype=float))).model)


@pytest.mark.parametrize("length", [12, 150])
def test_a_straight_line_is_followed(tables, length):
    truth = 2.0 * np.arange(length)[:, None] + 0.05 * np.random.default_rng(1).standard_normal((length, 1))
    seen = np.where(np.arange(length)[:, None] % 5 == 3, np.nan, truth)
    np.testing.assert_allclose(in_order(tables, seen)[3::5], truth[3::5], atol=0.5)


def test_a_swell_informs_its_gaps_and_a_burst_of_errors_does_not(tables):
    rng, hours = np.random.default_rng(0), np.arange(150)[:, None]
    truth = rng.poisson(1 + 1000 * np.exp(-(((hours - [60, 70, 80, 90]) / 8) ** 2))).astype(float)
    seen = tables.hide(truth, 0.15)
    seen[:6, 0] += 5000
    seen[130:136, 1] += 5000
    assert tables.error(in_order(tables, seen), seen, truth) < 0.2
