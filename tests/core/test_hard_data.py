"""The factors alone, on data that invites a poor optimum, a false alarm or a wrong limit."""

import numpy as np
import pytest
from sklearn.datasets import load_sample_image

import rankfill
from benchmarks.hard_tables import CLEAN, EXACT
from rankfill.methods.transforms.units import Bend


def fit_factors(given):
    return rankfill.complete(given, rankfill.RobustBayes(refine=False))


def hide(table, share, seed=0):
    return np.where(np.random.default_rng(seed).random(table.shape) < share, np.nan, table)


@pytest.mark.parametrize("kind", EXACT)
def test_an_exact_matrix_is_recovered(kind):
    truth, given = EXACT[kind](np.random.default_rng(7))
    cells = np.nonzero(given != truth)
    assert np.linalg.norm(fit_factors(given).predict(*cells) - truth[cells]) < 1e-4 * np.linalg.norm(truth[cells])


@pytest.mark.parametrize("kind", ["sparse counts", "percentages", "skewed noise", "on and off", "rare answers"])
def test_skew_ends_and_ties_are_no_errors(kind):
    make, share = CLEAN[kind]
    table = make(np.random.default_rng(7))
    fit = fit_factors(given := hide(table, share))
    assert len(fit.outliers()) < 0.02 * np.isfinite(given).sum()
    assert (fit.filled() <= table.max(0) + 3 * np.ptp(table, axis=0)).all()


def test_errors_that_gather_in_some_rows_are_still_errors():
    rng = np.random.default_rng(0)
    truth = rng.standard_normal((200, 3)) @ rng.standard_normal((3, 100))
    is_wrong = (rng.random((200, 1)) < 0.15) & (rng.random(truth.shape) < 0.4)
    given = hide(truth + 0.3 * rng.standard_normal(truth.shape) + 15 * is_wrong, 0.5, seed=1)
    assert np.std((fit_factors(given).filled() - truth)[np.isnan(given)]) < 0.15


def test_one_zero_changes_little():
    rng = np.random.default_rng(0)
    table = np.exp(rng.standard_normal((200, 2)) @ rng.uniform(0.5, 1, (2, 8)) + 0.2 * rng.standard_normal((200, 8)))
    given, errors = hide(table, 0.2), []
    for least in (np.nanmin(given[:, 0]), 0.0):
        given[np.nanargmin(given[:, 0]), 0] = least
        fit = fit_factors(given)
        assert fit.details["log"]
        errors.append(np.median(np.abs(fit.filled() / table - 1)[np.isnan(given)]))
    assert errors[1] == pytest.approx(errors[0], rel=0.1)


def test_parts_of_a_whole_are_not_bent():
    parts = 100 * np.random.default_rng(0).dirichlet(np.full(6, 0.7), 200)
    assert not fit_factors(hide(parts, 0.1, seed=1)).details["log"]


@pytest.mark.parametrize("share", [0.5, 0.8])
def test_a_photograph_is_on_one_scale_and_stays_within_it(share):
    photograph = load_sample_image("china.jpg")[::3, ::3, 1].astype(float)
    fit = fit_factors(given := hide(photograph, share))
    assert fit.details["scale"] == "shared"
    assert 0 <= fit.filled().min() <= fit.filled().max() <= 255
    assert len(fit.outliers()) < 0.01 * np.isfinite(given).sum()


@pytest.mark.parametrize("end", [1, 100])
def test_a_share_keeps_to_its_natural_end(end):
    dose = np.linspace(0, 10, 60)
    table = np.column_stack([dose, 2 * dose + 1, np.minimum(dose / 7, 1) * end])
    table[-5:, 2] = np.nan
    assert fit_factors(table).filled()[:, 2].max() <= end


def test_a_bend_is_undone_exactly_and_goes_on_straight():
    bend = Bend(
        *np.array([[0.01, 5, 1, 2], [np.inf, 101, np.inf, np.inf], [200, 100.5, 0, 200]]), np.array([0, 0, 0, 60.0])
    )
    values, cols = np.array([-1e3, -50, 0, 0.3, 99, 150, 1e3, 1e6])[:, None] * np.ones(4), np.arange(4)
    bent = bend.forward(values, cols)
    assert (np.diff(bent, axis=0) > 0).all()
    np.testing.assert_allclose(bend.backward(bent, cols), values, atol=1e-9)
    np.testing.assert_allclose(bend.slope(values, cols), (bend.backward(bent + 1e-6, cols) - values) / 1e-6, rtol=1e-3)
    assert (bend.backward(bent[5] + 100, cols) < 5000).all()


def test_whole_rows_do_not_spoil_factors_that_are_exact():
    truth, given = EXACT["30% of cells 5 too high"](np.random.default_rng(10))
    cells = np.nonzero(given != truth)
    np.testing.assert_allclose(rankfill.complete(given).predict(*cells), truth[cells], atol=1e-4)


def test_intervals_stay_near_data_that_is_either_on_or_off():
    rng, (make, share) = np.random.default_rng(14), CLEAN["on and off"]
    hidden = rng.random((table := make(rng)).shape) < share
    assert rankfill.complete(np.where(hidden, np.nan, table)).interval(*np.nonzero(hidden))[1].max() < 4 * table.max()


def test_a_lone_zero_calls_for_no_extreme_bend():
    rng = np.random.default_rng(0)
    hours = rng.integers(24, size=1000)
    table = np.c_[hours, np.exp(hours[:, None] / 8 + 0.3 * rng.standard_normal((1000, 3)))]
    assert not len(rankfill.complete(np.where(rng.random(table.shape) < 0.1, np.nan, table)).outliers(0.9))


@pytest.mark.parametrize("shape", [(10, 5), (40, 3)])
def test_an_array_of_yes_and_no_is_filled_with_those(shape):
    table = (np.random.default_rng(0).random(shape) < 0.5).astype(float)
    table[0, 0] = np.nan
    assert rankfill.complete(table).filled()[0, 0] in (0, 1)
