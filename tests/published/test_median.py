"""The level of LADMC's quantiles, and DLADMC's starts and settings, against a known truth."""

import functools
from dataclasses import replace

import numpy as np
import pytest

import rankfill
from rankfill.methods.registry import BLADMC, DLADMC, LADMC, SoftImpute
from tests.published.problems import dense, fit, low_rank, of_array, rmse

NOISES = {
    "slight": lambda rng, shape: 0.3 * rng.standard_normal(shape),
    "normal": lambda rng, shape: rng.standard_normal(shape),
    "cauchy": lambda rng, shape: rng.standard_cauchy(shape),
    "skewed": lambda rng, shape: rng.lognormal(size=shape),
    "by column": lambda rng, shape: rng.standard_normal(shape) * np.exp(1.5 * rng.standard_normal(shape[1])),
}


@functools.cache
def problem(noise):
    """Half the cells as entries, the noiseless matrix, and the other cells' values."""
    rng, truth = np.random.default_rng(1), low_rank(0, (100, 80))[1]
    values, is_seen = truth + NOISES[noise](rng, truth.shape), rng.random(truth.shape) < 0.5
    return of_array(np.where(is_seen, values, np.nan)), truth, of_array(np.where(is_seen, np.nan, values))


@functools.cache
def tuned(method, noise):
    return fit(method, problem(noise)[0])


def share_below(model, entries):
    return np.mean(entries.values < model.predict(entries.rows, entries.cols))


@pytest.mark.parametrize(
    ("noise", "level"), [("slight", 0.1), ("slight", 0.95), ("cauchy", 0.05), ("skewed", 0.5), ("by column", 0.9)]
)
def test_a_quantile_has_its_share_of_unseen_values_below_it(noise, level):
    assert share_below(tuned(LADMC(quantile=level), noise).model, problem(noise)[2]) == pytest.approx(level, abs=0.03)


def test_a_far_quantile_keeps_the_matrix():
    result, (_, truth, unseen) = tuned(LADMC(quantile=0.99), "slight"), problem("slight")
    assert share_below(result.model, unseen) == pytest.approx(0.99, abs=0.01)
    assert np.std(dense(result) - truth) < 0.3
    assert np.mean(result.model.outlier_probability(problem("slight")[0]) > 0.5) < 0.01


def test_a_quantile_follows_noise_that_differs_by_column():
    result, (_, truth, unseen) = tuned(LADMC(quantile=0.9), "by column"), problem("by column")
    spreads = np.bincount(unseen.cols, np.abs(unseen.values - truth[unseen.rows, unseen.cols]))
    assert np.corrcoef(spreads, (dense(result) - truth).mean(0))[0, 1] > 0.8


def test_bounds_count_toward_the_level():
    entries, _, unseen = problem("normal")
    marks = -(entries.values < -2).astype(np.int8)
    censored = replace(entries, values=np.maximum(entries.values, -2), fields={"censoring": marks})
    assert share_below(fit(LADMC(quantile=0.75), censored).model, unseen) == pytest.approx(0.75, abs=0.03)


def test_the_settled_method_and_folded_rows_keep_the_shift():
    result, entries = tuned(LADMC(quantile=0.1), "slight"), problem("slight")[0]
    assert result.details["shift"] < -0.3
    assert rmse(fit(result.settled, entries), dense(result)) < 0.02
    assert np.abs(result.model.fold_in(entries).predict_rows(np.arange(100)) - dense(result)).mean() < 0.03


def test_a_saved_model_keeps_the_shift(tmp_path):
    truth = low_rank(0)[1]
    result = rankfill.complete(truth, LADMC(1.0, center=True, shift=5))
    result.save(tmp_path / "model.npz")
    folded = rankfill.load(tmp_path / "model.npz").fold_in(truth).predict(np.arange(11), np.arange(11))
    np.testing.assert_allclose(folded, truth.diagonal() + 5, atol=0.2)


@pytest.mark.parametrize(
    ("noise", "density", "start"),
    [
        ("normal", 0.399, BLADMC(center=False)),
        ("normal", 0.399, LADMC(0.5, center=False)),  # it passes through every cell
        ("cauchy", 0.318, SoftImpute(1.0, center=False)),  # it follows the wild cells
    ],
)
def test_any_start_gives_a_sound_density_and_as_good_a_fit(noise, density, start):
    (entries, truth, _), model = problem(noise), tuned(start, noise).model
    assert rmse(fit(DLADMC(start=model), entries), truth) < 1.05 * rmse(tuned(DLADMC(), noise), truth)
    once = fit(DLADMC(refinements=1, start=model), entries).details
    assert once["start_kept"]
    assert once["rounds"][0]["density"] == pytest.approx(density, rel=0.3)


def test_a_start_gains_nothing_by_having_seen_the_held_out_cells():
    rng = np.random.default_rng(50)
    truth = rng.normal(size=(120, 3)) @ rng.normal(size=(3, 90))
    values = truth + 0.5 * rng.standard_normal(truth.shape)
    rng.standard_cauchy(truth.shape), rng.lognormal(size=truth.shape)  # on to gaps at which this start seems to win
    entries = of_array(np.where(rng.random(truth.shape) > 0.4, np.nan, values))
    overfitted = fit(SoftImpute(), entries).model
    assert rmse(fit(DLADMC(start=overfitted), entries), truth) < 1.05 * rmse(fit(DLADMC(), entries), truth)


def test_a_clearly_better_start_is_kept():
    entries, truth, _ = problem("cauchy")
    result = fit(DLADMC(start=tuned(rankfill.RobustBayes(), "cauchy").model), entries)
    assert result.details["start_kept"]
    assert rmse(result, truth) < rmse(tuned(DLADMC(), "cauchy"), truth)


def test_penalty_and_bandwidth_are_set_by_round_in_the_units_of_the_data():
    entries = problem("normal")[0]
    method = DLADMC(refinements=3, center=False, penalty=[1200, 1000], bandwidth=150)
    details = fit(method, replace(entries, values=100 * entries.values)).details
    assert [step["penalty"] for step in details["rounds"]] == pytest.approx([1200, 1000, 1000])
    assert [step["bandwidth"] for step in details["rounds"]] == pytest.approx([150] * 3)
    assert details["penalty"] == pytest.approx(1000)
    assert details["rounds"][-1]["density"] == pytest.approx(0.00399, rel=0.3)
