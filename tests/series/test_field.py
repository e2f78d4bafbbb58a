"""The Gaussian field, joint draws along a series and the moved gaps, against dense algebra and known truths."""

import numpy as np
import pytest

from rankfill.io.arrays import dense_entries
from rankfill.methods.gaps import under_moved_runs
from rankfill.methods.time.blend import Blend
from rankfill.methods.time.estimates import Estimated
from rankfill.methods.time.field import Field
from rankfill.methods.time.kriging import LENGTHS, correlations
from rankfill.methods.time.seasons import find_cycle
from rankfill.methods.time.series import Series
from rankfill.methods.time.trust import are_marks


def by_column(table):
    entries = dense_entries(table, ~np.isnan(table))
    return entries.take(np.argsort(entries.cols, kind="stable"))


@pytest.mark.parametrize("shape", [(4, 6, 5), (300, 2)])
def test_a_field_fills_with_the_conditional_mean(shape):
    rng, size = np.random.default_rng(0), np.prod(shape)
    field = Field.first(shape, (*[True] * (len(shape) - 1), False), False)
    is_gap = rng.random(shape) < 0.4
    array = field.simulated(field.shocks(rng), is_gap)[0]
    field = field.learned(np.where(is_gap, np.nan, array), rng)[0]
    precision = field.pull(np.eye(size, dtype=np.float32).reshape(size, *shape)).reshape(size, size).astype(float)
    gaps = is_gap.ravel()
    expected = -np.linalg.solve(precision[gaps][:, gaps], precision[gaps][:, ~gaps] @ array[~is_gap])

    filled = field.filled((array * ~is_gap)[None], is_gap)[0]

    misses = filled[is_gap] - expected
    assert misses @ precision[gaps][:, gaps] @ misses < 0.01 * len(misses)  # the truth lies at 1 on this scale
    np.testing.assert_array_equal(filled[~is_gap], array[~is_gap])


def test_draws_in_a_gap_have_the_covariance_of_a_gaussian_process():
    times, known, gap, copies = np.arange(12.0), np.array([0, 1, 10, 11]), np.arange(2, 10), 4000
    shares = 0.95 * np.eye(2 * len(LENGTHS))[2]
    covariance = correlations(times[:, None] - times) @ shares + 0.05 * np.eye(12)
    expected = np.linalg.inv(np.linalg.inv(covariance)[np.ix_(gap, gap)])
    ones = np.ones(copies)
    pointers, rows = 4 * np.arange(copies + 1), np.tile(known, copies)
    series = Series(pointers, rows, np.zeros(4 * copies), 0 * ones, ones, np.outer(ones, shares))
    shocks = np.random.default_rng(0).standard_normal(8 * copies)

    drawn = series.misses(times, np.tile(gap, copies), np.repeat(np.arange(copies), 8), shocks).reshape(copies, 8)

    deviations = np.sqrt(expected.diagonal())
    np.testing.assert_allclose(np.cov(drawn.T), expected / np.outer(deviations, deviations), atol=0.08)


@pytest.mark.parametrize(("weekend", "hidden", "cycle"), [(1, 0.85, (24,)), (0.3, 0.3, (7, 24))])
def test_a_day_and_a_week_are_found(weekend, hidden, cycle):
    rng, hours = np.random.default_rng(0), np.arange(24 * 7 * 8)
    course = (np.sin(hours * np.pi / 12) + np.sin(hours * np.pi / 4)) * np.where(hours // 24 % 7 < 5, 1, weekend)
    table = course[:, None] + 0.2 * rng.standard_normal((len(hours), 6))
    assert find_cycle(by_column(np.where(rng.random(table.shape) < hidden, np.nan, table)), hours)[0] == cycle


def test_a_random_walk_has_no_cycle():
    walks = np.random.default_rng(0).standard_normal((600, 8)).cumsum(0)
    assert find_cycle(by_column(walks), np.arange(600))[0] == ()


def test_a_block_at_the_end_is_held_out_at_the_end_of_other_series():
    table = np.zeros((30, 40))
    table[20:, 3] = np.nan
    entries, is_held = by_column(table), np.zeros(table.shape, bool)
    is_held[entries.rows, entries.cols] = under_moved_runs(entries, 0.1, np.random.default_rng(0))
    assert 8 <= is_held[20:].all(0).sum() <= 12
    assert is_held[:20].mean() < 0.04


def test_empty_rows_are_held_out_whole():
    table = np.zeros((400, 10))
    table[100:104] = np.nan
    entries = by_column(table)
    counts = np.bincount(entries.rows, under_moved_runs(entries, 0.1, np.random.default_rng(0)))
    assert 25 <= (counts == 10).sum() <= 40


def test_held_out_cells_correct_an_estimate_that_is_too_sure():
    rng = np.random.default_rng(0)
    misses, claimed = rng.standard_normal((2, 4000)) * [[1], [2]], np.ones((2, 4000)) * [[1], [0.01]]
    held = Estimated(misses, claimed, np.zeros(4000, int), np.zeros(4000, bool))
    blend = Blend.plain(np.ones((2, 1), bool)).fitted(held, np.zeros(4000), np.arange(4000))
    assert blend.weights(held)[0, 0] == pytest.approx(0.8, abs=0.03)
    assert blend.moments(held)[1][0] == pytest.approx(0.8, rel=0.1)


@pytest.mark.parametrize(("spot", "expected"), [((3, 3), True), ((1, 1), False), ((9, 1), False)])
def test_spots_are_marks_and_lone_errors_or_bursts_are_not(spot, expected):
    rng = np.random.default_rng(0)
    is_bright = np.kron(rng.random((90 // spot[0], 90 // spot[1])) < 0.03, np.ones(spot))
    entries = by_column(rng.standard_normal((90, 90)) + 20 * is_bright)
    assert are_marks(entries, np.zeros(len(entries)), entries.values < 10) == expected
