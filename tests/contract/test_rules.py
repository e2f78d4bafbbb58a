"""The rules that every method keeps, in every container."""

import itertools
import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import rankfill
from rankfill.methods.registry import METHODS
from tests.contract.support import CONTAINERS, as_array, everywhere, low_rank, quick, rms, standard_fit, triplets


def test_every_container_gives_the_same_fit_and_comes_back_as_it_went_in(name, contain):
    table, _ = low_rank()
    data = contain(table)
    filled = rankfill.complete(data, quick(name)).filled()
    assert type(filled) is type(data)
    np.testing.assert_array_equal(as_array(filled), standard_fit(name).filled())
    np.testing.assert_array_equal(as_array(filled)[~np.isnan(table)], table[~np.isnan(table)])
    np.testing.assert_array_equal(as_array(data), table)


def test_fills_are_nearer_the_truth_than_its_mean(name):
    table, truth = low_rank()
    assert rms((standard_fit(name).filled() - truth)[np.isnan(table)]) < 0.7 * truth.std()


def test_later_changes_to_the_data_or_to_a_result_do_not_reach_the_fit(name):
    table, _ = low_rank()
    fit = rankfill.complete(table, quick(name))
    table[:] = 0
    for result in (fit.filled(), everywhere(fit), *fit.svd()):
        result[:] = 0
    np.testing.assert_array_equal(fit.filled(), standard_fit(name).filled())


@pytest.mark.parametrize(("name", "kind"), [*zip(itertools.cycle(METHODS), CONTAINERS)])
def test_zero_is_a_value(name, kind):
    table = np.zeros((12, 6))
    table[np.arange(6), np.arange(6)] = np.nan
    fit = rankfill.complete(CONTAINERS[kind](table), quick(name))
    assert fit.summary().observed == 66
    np.testing.assert_allclose(as_array(fit.filled()), 0, atol=1e-4)


def test_repeats_are_separate_observations_and_are_not_summed(name):
    table, truth = low_rank()
    rows, cols, values = (np.tile(side, 2) for side in triplets(table))
    fit = rankfill.complete(sparse.coo_array((values, (rows, cols))), quick(name))
    assert fit.summary().observed == len(values)
    assert rms(everywhere(fit) - truth) < 0.7 * truth.std()
    np.testing.assert_array_equal(fit.filled().toarray()[rows, cols], values)


def test_the_order_of_the_observations_does_not_matter(name):
    table, truth = low_rank()
    order = np.random.default_rng(1).permutation(np.count_nonzero(~np.isnan(table)))
    fit = rankfill.complete(rankfill.Observations(*(side[order] for side in triplets(table))), quick(name))
    assert rms(everywhere(fit) - everywhere(standard_fit(name))) < 0.01 * truth.std()


def test_the_thread_count_changes_no_more_than_rounding(name):
    table, _ = low_rank(shape=(500, 24))  # enough for several shards
    one, three = (everywhere(rankfill.complete(table, quick(name), threads=threads)) for threads in (1, 3))
    np.testing.assert_allclose(three, one, atol=1e-6)


def test_bounds_hold_for_every_kind_of_result(name):
    table, _ = low_rank()
    fit = rankfill.complete(table, quick(name), bounds=(-0.5, 0.25))
    gaps = np.isnan(table)
    for values in (everywhere(fit), fit.sample(1)[0][gaps], fit.fold_in(table).filled()[gaps]):
        assert (values.min(), values.max()) == (-0.5, 0.25)


def test_empty_lines_and_unseen_labels_get_the_prior_and_are_counted(name):
    table, _ = low_rank()
    table[[3, 8]] = np.nan
    fit = rankfill.complete(pd.DataFrame(table), quick(name))
    assert fit.summary().empty_rows == 2
    assert "2 empty rows" in str(fit)
    prior = fit.predict("someone new", np.arange(16))
    assert np.abs(prior).max() < np.nanstd(table)
    np.testing.assert_allclose(fit.filled().iloc[3], prior, atol=0.1)
    with pytest.raises(rankfill.InputError, match="None of the labels"):
        fit.predict(["someone new"], ["something new"])


def test_svd_is_the_linear_fit(name):
    fit = standard_fit(name)
    left, singular, right = fit.svd()
    np.testing.assert_allclose(left.T @ left, np.eye(len(singular)), atol=1e-9)
    np.testing.assert_allclose(right.T @ right, np.eye(len(singular)), atol=1e-9)
    assert rms(left * singular @ right.T - everywhere(fit)) < 0.1


def test_memory_does_not_grow_with_rows_times_columns(name):
    rows, cols, values = triplets(low_rank()[0])
    data = rankfill.Observations(rows * 100, cols * 300, values, shape=(4_000, 5_000))
    rankfill.complete(data, quick(name)).top([0, 1])  # imports and compiling are not counted
    tracemalloc.start()
    try:
        fit = rankfill.complete(data, quick(name))
        assert np.isfinite(fit.top([0, 1]).scores).all()
        assert tracemalloc.get_traced_memory()[1] < 4_000 * 5_000 * 4  # one float32 matrix
    finally:
        tracemalloc.stop()


def test_a_row_folds_in_alike_alone_and_in_a_batch(name):
    table, _ = low_rank()
    fit, new = standard_fit(name), table[:6] * np.array([[1], [1], [30], [np.nan], [1], [1]])
    together = fit.fold_in(new).filled()
    assert np.isfinite(together).all()
    np.testing.assert_allclose([fit.fold_in(row).filled()[0] for row in new], together, rtol=1e-5, atol=1e-5)
    assert rms((together - fit.filled()[:6])[[0, 1, 4, 5]]) < 0.2


def test_a_loaded_model_gives_the_same_bits(name, tmp_path):
    fit, cells = standard_fit(name), np.indices((40, 16))
    fit.save(tmp_path / "model.npz")
    for copy in (rankfill.load(tmp_path / "model.npz"), pickle.loads(pickle.dumps(fit))):
        assert (copy.rank, copy.n_iter, copy.summary()) == (fit.rank, fit.n_iter, fit.summary())
        np.testing.assert_array_equal(copy.predict(*cells), fit.predict(*cells))
        np.testing.assert_array_equal(copy.interval(*cells), fit.interval(*cells))
        np.testing.assert_array_equal(copy.top(n=3), fit.top(n=3))
        np.testing.assert_array_equal(copy.fold_in(low_rank(1)[0]).filled(), fit.fold_in(low_rank(1)[0]).filled())


def test_intervals_nest_around_the_prediction_and_cover(name):
    table, truth = low_rank()
    fit, gaps = standard_fit(name), np.nonzero(np.isnan(table))
    (low, high), (lower, higher) = fit.interval(*gaps, level=0.5), fit.interval(*gaps, level=0.9)
    assert (np.diff([lower, low, fit.predict(*gaps), high, higher], axis=0) >= 0).all()
    shown = truth[gaps] + 0.1 * np.random.default_rng(1).standard_normal(len(low))
    assert 0.8 < np.mean((lower <= shown) & (shown <= higher)) < 0.99


def test_samples_keep_observed_cells_and_vary_in_the_gaps(name):
    table, _ = low_rank()
    first, second = standard_fit(name).sample(2, seed=5)
    np.testing.assert_array_equal(first == second, ~np.isnan(table))
    np.testing.assert_array_equal(standard_fit(name).sample(1, seed=5)[0], first)
