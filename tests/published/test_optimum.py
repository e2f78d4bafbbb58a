"""The convex estimators against CVXPY, and the spectral one against a dense SVD."""

from dataclasses import replace

import cvxpy as cp
import numpy as np
import pytest

from rankfill.methods.registry import BLADMC, DLADMC, LADMC, SoftImpute, Spectral
from tests.published.problems import dense, fit, low_rank


def loss_of(residuals, quantile, censoring):
    above, below = cp.pos(residuals), cp.neg(residuals)
    if censoring is not None:
        above, below = cp.multiply(censoring >= 0, above), cp.multiply(censoring <= 0, below)
    if quantile is None:
        return (cp.sum_squares(above) + cp.sum_squares(below)) / 2
    return 2 * cp.sum(quantile * above + (1 - quantile) * below)


def excess(estimate, entries, penalty, quantile=None, max_abs=None):
    """By what share the estimate's objective exceeds CVXPY's."""
    matrix = cp.Variable(entries.shape)
    residuals = entries.values - matrix[entries.rows, entries.cols]
    objective = loss_of(residuals, quantile, entries.censoring) + penalty * cp.normNuc(matrix)
    least = cp.Problem(cp.Minimize(objective), [cp.abs(matrix) <= max_abs] if max_abs else []).solve("CLARABEL")
    matrix.value = estimate
    return abs(objective.value / least - 1)


@pytest.mark.parametrize("repeats", [False, True])
@pytest.mark.parametrize("penalty", [0.05, 1.0, 4.0, 100.0])
def test_soft_impute_reaches_the_optimum(penalty, repeats):
    entries, _ = low_rank(1, repeats=repeats)
    result = fit(SoftImpute(penalty, center=False), entries)
    assert result.converged
    assert excess(dense(result), entries, penalty) < 1e-4


@pytest.mark.parametrize("repeats", [False, True])
@pytest.mark.parametrize("max_abs", [None, 1.0])
@pytest.mark.parametrize(("penalty", "quantile"), [(0.5, 0.5), (2.5, 0.5), (2.0, 0.8)])
def test_ladmc_reaches_the_optimum(penalty, quantile, max_abs, repeats):
    entries, _ = low_rank(2, repeats=repeats)
    result = fit(LADMC(penalty, quantile, max_abs, center=False), entries)
    assert result.converged
    largest = np.abs(result.model.linear.predict_rows(np.arange(14))).max()  # predictions are clipped, but this is not
    assert largest == pytest.approx(max_abs, abs=1e-3) if max_abs else largest > 1.1  # so the box binds
    assert excess(dense(result), entries, penalty, quantile, max_abs) < 1e-4


@pytest.mark.parametrize(("kind", "quantile"), [(SoftImpute, None), (LADMC, 0.5)])
def test_a_bound_has_a_one_sided_loss(kind, quantile):
    entries, _ = low_rank(3)
    marks = (entries.values > 1).astype(np.int8) - (entries.values < -0.5)
    entries = replace(entries, values=entries.values.clip(-0.5, 1), fields={"censoring": marks})
    assert excess(dense(fit(kind(0.7, center=False), entries)), entries, 0.7, quantile) < 1e-4


@pytest.mark.parametrize(("kind", "quantile"), [(SoftImpute, None), (LADMC, 0.5)])
def test_offsets_are_fitted_jointly(kind, quantile):
    entries, _ = low_rank(4)
    entries = replace(entries, values=entries.values + 50 + 0.4 * entries.rows - 0.7 * entries.cols)
    result = fit(kind(2.0, center=True), entries)
    matrix, down, across, centre = (cp.Variable(shape) for shape in (entries.shape, *entries.shape, ()))
    fitted = matrix[entries.rows, entries.cols] + down[entries.rows] + across[entries.cols] + centre
    ridges = result.details["offset_ridges"]
    objective = loss_of(entries.values - fitted, quantile, None) + 2.0 * cp.normNuc(matrix)
    objective += (ridges[0] * cp.sum_squares(down) + ridges[1] * cp.sum_squares(across)) / 2
    least = cp.Problem(cp.Minimize(objective)).solve("CLARABEL")
    linear = result.model.linear
    matrix.value, centre.value = linear.row_factors[:-1] @ linear.col_factors[:-1].T, linear.col_offsets[-1]
    down.value, across.value = linear.row_offsets[:-1], linear.col_offsets[:-1] - linear.col_offsets[-1]
    assert objective.value == pytest.approx(least, rel=1e-4)


def test_each_block_of_bladmc_is_a_ladmc_optimum():
    entries, _ = low_rank(5, shape=(20, 21))
    estimate = dense(fit(BLADMC((2, 3), 1.5, center=False), entries))
    inside = entries.take((entries.rows >= 10) & (entries.cols < 7))
    block = replace(inside, rows=inside.rows - 10, shape=(10, 7))
    assert excess(estimate[10:, :7], block, 1.5, 0.5) < 1e-4


@pytest.mark.parametrize("max_abs", [None, 1.5])
def test_a_refinement_is_soft_impute_on_pseudo_data(max_abs):
    entries, _ = low_rank(6, shape=(16, 14), p=0.8)
    start = fit(SoftImpute(3.0, center=False), entries).model
    result = fit(DLADMC(refinements=1, max_abs=max_abs, center=False, start=start), entries)
    before, (only,) = start.predict(entries.rows, entries.cols), result.details["rounds"]
    gaps = (entries.values - before) * only["density"]
    signs = np.where(np.abs(gaps) < 0.025, gaps / 0.05, 0.5 - (entries.values <= before))
    pseudo = replace(entries, values=before + signs / only["density"])
    assert excess(dense(result), pseudo, result.details["penalty"], max_abs=max_abs) < 1e-4


def test_a_refinement_takes_the_given_penalty():
    entries, _ = low_rank(6, shape=(16, 14), p=0.8)
    entries = replace(entries, values=100 * entries.values)
    start = fit(SoftImpute(300, center=False), entries).model
    result = fit(DLADMC(refinements=1, center=False, start=start, penalty=150), entries)
    before, density = start.predict(entries.rows, entries.cols), result.details["rounds"][0]["density"]
    pseudo = before + np.clip((entries.values - before) * density / 0.05, -0.5, 0.5) / density
    assert excess(dense(result) / 100, replace(entries, values=pseudo / 100), 1.5) < 1e-4


@pytest.mark.parametrize(("shape", "rank", "p"), [((9, 7), 7, None), ((60, 150), 3, 0.5), ((150, 90), 8, None)])
def test_spectral_equals_a_dense_svd(shape, rank, p):
    entries, _ = low_rank(7, shape, p=0.3, repeats=True)
    totals, counts = np.zeros((2, *shape))
    np.add.at(totals, (entries.rows, entries.cols), entries.values)
    np.add.at(counts, (entries.rows, entries.cols), 1)
    left, singular, right = np.linalg.svd(totals / np.maximum(counts, 1) / (p or np.mean(counts > 0)))
    expected = left[:, :rank] * singular[:rank] @ right[:rank]
    np.testing.assert_allclose(dense(fit(Spectral(rank, p), entries)), expected, atol=1e-7)
