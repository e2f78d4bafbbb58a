"""The starts of large matrices and of thin ones, against the truth and against the ordinary start."""

import numpy as np
import pytest

import rankfill
from benchmarks import fits, workloads
from rankfill.data.entries import COLS, ROWS
from rankfill.execution.local import LocalMatrix
from rankfill.methods.base import Context
from rankfill.methods.factors import pilot
from rankfill.methods.factors.problem import Problem


@pytest.fixture
def small_pilots(monkeypatch):
    monkeypatch.setattr(pilot, "_LEAST_WORK", 10_000)


def planted(seed, noise, dirty=0.0, shape=(4000, 80), each=20):
    rng = np.random.default_rng(seed)
    truth = rng.standard_normal((shape[ROWS], 3)) @ rng.standard_normal((3, shape[COLS]))
    rows = np.repeat(np.arange(shape[ROWS]), each)
    cols = rng.random(shape).argsort(1)[:, :each].ravel()
    values = truth[rows, cols] + noise * rng.standard_normal(len(rows))
    values += 30 * (rng.random(len(rows)) < dirty)
    return rows, cols, values, truth


def error(rows, cols, values, truth, **options):
    data = rankfill.Observations(rows, cols, values, truth.shape)
    fit = rankfill.complete(data, rankfill.RobustBayes(refine=False, scale="shared"), **options)
    return workloads.rms(fit.predict(*np.indices(truth.shape)) - truth), fit


@pytest.mark.parametrize(("noise", "dirty", "turned"), [(0.5, 0, False), (0.5, 0.05, True), (0.01, 0.02, False)])
def test_a_pilot_costs_no_accuracy(monkeypatch, noise, dirty, turned):
    rows, cols, values, truth = planted(0, noise, dirty)
    data = (cols, rows, values, truth.T) if turned else (rows, cols, values, truth)
    ordinary, _ = error(*data)
    monkeypatch.setattr(pilot, "_LEAST_WORK", 10_000)
    piloted, fit = error(*data)
    assert piloted != ordinary
    assert piloted < 1.03 * ordinary
    assert fit.rank == 3


def test_an_exact_matrix_is_recovered_after_a_pilot(small_pilots):
    assert error(*planted(1, 0))[0] < 1e-4


def test_the_first_sweep_of_a_large_matrix_has_factors(small_pilots):
    work = workloads.ratings(0, 6000, 200, 150_000, rank=4)
    first, last = (fits.fit(work, method=rankfill.RobustBayes(max_iter=cap, refine=False)) for cap in (1, None))
    assert first.n_iter == 1
    assert fits.error(work, first) < 1.15 * fits.error(work, last)


def test_a_sample_has_the_same_cells_both_ways():
    entries = fits.observations(workloads.ratings(0, 3000, 100, 40_000)).entries
    small = pilot.sampled(Problem.of(LocalMatrix.of(entries), Context(), False, None), 0.2, 15).matrix
    by_rows, by_cols = (
        np.sort(np.concatenate(small.map(axis, lambda shard: shard.entries().cell_numbers()))) for axis in (ROWS, COLS)
    )
    assert 500 < small.shape[ROWS] < 700
    np.testing.assert_array_equal(by_rows, by_cols)


def test_rows_of_three_entries_give_up_their_factors():
    rows, cols, values, truth = planted(2, 0.3, shape=(20_000, 60), each=3)
    found, fit = error(rows, cols, values, truth)
    # The best that could be done: each row's posterior mean, given the true columns and the true noise.
    right = np.linalg.svd(truth, full_matrices=False)
    right = right.Vh[:3].T * right.S[:3] / np.sqrt(len(truth))
    own = right[cols].reshape(-1, 3, 3)
    left = np.linalg.solve(
        own.transpose(0, 2, 1) @ own + 0.09 * np.eye(3), own.transpose(0, 2, 1) @ values.reshape(-1, 3, 1)
    )
    assert fit.rank == 3
    assert found < 1.1 * workloads.rms(left[..., 0] @ right.T - truth)


def test_many_repeats_of_few_cells_leave_nothing_to_sample(small_pilots):
    rng = np.random.default_rng(0)
    rows, cols = rng.integers(0, 4, (2, 200_000))
    truth = rng.standard_normal((4, 4))
    assert error(rows, cols, truth[rows, cols] + rng.standard_normal(len(rows)), truth)[0] < 0.03
