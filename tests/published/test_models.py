"""What every published method owes its callers: tuning, error bars, new rows, checkpoints and awkward input."""

import functools
import pickle
from dataclasses import replace

import numpy as np
import pytest

import rankfill
from rankfill.data.entries import Entries
from rankfill.errors import InputError
from rankfill.methods.registry import BLADMC, DLADMC, LADMC, METHODS, RobustBayes, SoftImpute, Spectral, resolve
from tests.published.problems import dense, fit, low_rank, of_array, rmse

NUCLEAR = [SoftImpute, LADMC, BLADMC, DLADMC]
KINDS = [Spectral, *NUCLEAR]
ENTRIES, TRUTH = low_rank(0, (70, 60), p=0.6)


@functools.cache
def tuned(kind):
    return fit(kind(), ENTRIES)


def positions(*values):
    return np.array(values, np.int32)


@pytest.mark.parametrize("kind", KINDS)
def test_tuning_recovers_the_matrix(kind):
    assert tuned(kind).converged
    assert rmse(tuned(kind), TRUTH) < (0.55 if kind is Spectral else 0.35)


def test_a_path_ends_before_the_factors_outgrow_the_data(monkeypatch):
    monkeypatch.setattr("rankfill.methods.published.nuclear.path._FREE_NUMBERS", 0)
    entries, _ = low_rank(0, (60, 60), rank=10, p=0.2, noise=0)
    ranks = [trial["rank"] for trial in fit(SoftImpute(center=False), entries).details["path"]]
    assert max(ranks) <= len(entries) / 120


@pytest.mark.parametrize("kind", NUCLEAR)
def test_a_fit_says_when_the_rank_limit_ended_its_tuning(kind, monkeypatch):
    assert not tuned(kind).details["rank_limited"]
    monkeypatch.setattr("rankfill.methods.published.nuclear.path._FREE_NUMBERS", 0)
    entries, _ = low_rank(0, (120, 120), rank=3, p=0.15, noise=0.1)
    result = rankfill.complete(rankfill.Observations(entries.rows, entries.cols, entries.values), kind(center=False))
    assert result.details["rank_limited"]
    assert "limit on the rank" in str(result.summary())


def test_spectral_finds_the_rank():
    assert tuned(Spectral).model.rank == 2


def test_the_path_falls_and_brackets_the_penalty():
    details = tuned(SoftImpute).details
    penalties = [trial["penalty"] for trial in details["path"]]
    assert penalties == sorted(penalties, reverse=True)
    assert penalties[-1] < details["penalty"] < penalties[0]
    assert min(trial["error"] for trial in details["path"]) == pytest.approx(0.33, abs=0.05)


@pytest.mark.parametrize("kind", [SoftImpute, LADMC, functools.partial(BLADMC, penalty=8), DLADMC])
def test_offsets_are_kept_where_they_help_and_do_not_count_as_rank(kind):
    rng = np.random.default_rng(0)
    truth = 100 + rng.normal(0, 3, (40, 1)) + rng.normal(0, 3, 30)
    seen = np.where(rng.random(truth.shape) < 0.5, truth + rng.normal(0, 0.2, truth.shape), np.nan)
    result = fit(kind(), of_array(seen))
    assert result.details["center"]
    assert rmse(result, truth) < 0.3
    assert np.linalg.norm(result.model.linear.row_offsets) > 10


@pytest.mark.parametrize("kind", [Spectral, SoftImpute, LADMC, DLADMC])
def test_units_threads_and_order_change_nothing(kind):
    shuffled = ENTRIES.take(np.random.default_rng(1).permutation(len(ENTRIES)))
    other = fit(kind(), replace(shuffled, values=shuffled.values * 1e-12), threads=2)
    np.testing.assert_allclose(dense(other) * 1e12, dense(tuned(kind)), atol=0.02)


@pytest.mark.parametrize("kind", KINDS)
def test_variance_matches_the_errors_and_the_draws(kind):
    model, rng = tuned(kind).model, np.random.default_rng(0)
    rows, cols = (side.astype(np.int32) for side in np.divmod(np.arange(TRUTH.size), TRUTH.shape[1]))
    variance = model.variance(rows, cols)
    assert variance.mean() == pytest.approx(rmse(tuned(kind), TRUTH) ** 2 + 0.09, rel=0.4)
    assert np.var([model.draw(rows, cols, rng) for _ in range(30)], 0).mean() == pytest.approx(
        variance.mean(), rel=0.15
    )
    assert model.variance(positions(-1), positions(0)) > 3 * variance.mean()


@pytest.mark.parametrize("kind", [LADMC, BLADMC, DLADMC])
def test_median_methods_ignore_and_flag_wild_cells(kind):
    values = ENTRIES.values.copy()
    values[:40], values[40] = 30, 1e300
    spoiled = replace(ENTRIES, values=values)
    result = fit(kind(center=False), spoiled)
    assert rmse(result, TRUTH) < 0.4
    flagged = result.model.outlier_probability(spoiled) > 0.5
    assert flagged[:41].all()
    assert flagged[41:].mean() < 0.01


@pytest.mark.parametrize("kind", [Spectral, SoftImpute])
def test_squared_loss_refuses_a_cell_that_would_swamp_it(kind):
    array = TRUTH.copy()
    array[3, 5] = 1e300
    with pytest.raises(InputError, match="row position 3, column position 5"):
        fit(kind(), of_array(array))


@pytest.mark.parametrize(("kind", "gap"), [(Spectral, 1e-7), (SoftImpute, 0.005), (LADMC, 0.03), (DLADMC, 0.15)])
def test_folding_in_the_fitted_rows_gives_them_back(kind, gap):
    folded = tuned(kind).model.fold_in(ENTRIES).predict_rows(np.arange(70))
    assert np.sqrt(np.mean((folded - dense(tuned(kind))) ** 2)) < gap


@pytest.mark.parametrize("kind", KINDS)
def test_a_folded_row_does_not_depend_on_its_batch(kind):
    model, own = tuned(kind).model, ENTRIES.take(ENTRIES.rows == 5)
    alone = model.fold_in(replace(own, rows=0 * own.rows, shape=(2, 60))).predict_rows(positions(0, 1))
    np.testing.assert_allclose(alone[0], model.fold_in(ENTRIES).predict_rows(positions(5))[0], atol=1e-12)
    np.testing.assert_allclose(alone[1], model.predict_rows(positions(-1))[0], atol=1e-12)


def test_a_quantile_has_that_share_of_values_below_it():
    entries, _ = low_rank(0, (40, 40), rank=1, p=1, noise=1)
    below = entries.values < dense(fit(LADMC(20, 0.8, center=True), entries))[entries.rows, entries.cols]
    assert below.mean() == pytest.approx(0.8, abs=0.02)


def test_refinement_beats_its_start_and_estimates_the_density():
    entries, truth = low_rank(1, (150, 150), p=0.4, noise=0)
    entries = replace(entries, values=entries.values + np.random.default_rng(0).standard_cauchy(len(entries)))
    refined = fit(DLADMC(refinements=3, center=False), entries)
    assert rmse(refined, truth) < 0.9 * rmse(fit(BLADMC(penalty=7, center=False), entries), truth)
    assert len(refined.details["rounds"]) == refined.details["refinements"] == 3
    assert refined.details["rounds"][-1]["density"] == pytest.approx(1 / np.pi, abs=0.12)


def test_dladmc_improves_on_another_fit():
    assert rmse(fit(DLADMC(start=tuned(Spectral).model), ENTRIES), TRUTH) < 0.8 * rmse(tuned(Spectral), TRUTH)


def test_blocks_may_be_thin_or_empty():
    entries = ENTRIES.take((ENTRIES.rows >= 35) | (ENTRIES.cols >= 30))
    estimate = dense(fit(BLADMC(penalty=2, center=False), entries))
    assert np.abs(estimate[:35, :30]).max() < 1e-9
    assert np.sqrt(np.mean((estimate - TRUTH)[35:] ** 2)) < 0.4
    small, _ = low_rank(0, (6, 5))
    single_cells = fit(BLADMC((6, 5), 0.5, center=False), small).model
    np.testing.assert_allclose(single_cells.predict(small.rows, small.cols), small.values, atol=1e-3)


class Interrupted(Exception):
    pass


class MemoryCheckpoint(dict):
    """Keeps each state as it would be after a trip to disk, and interrupts the fit after some saves."""

    saves, limit = 0, None

    def load(self, stage):
        return self.get(stage)

    def save(self, stage, state):
        self[stage], self.saves = pickle.loads(pickle.dumps(state)), self.saves + 1
        if self.saves == self.limit:
            raise Interrupted


@pytest.mark.parametrize("method", [Spectral(), SoftImpute(), LADMC(2, max_abs=2), BLADMC(penalty=2), DLADMC()])
def test_a_fit_resumes_where_it_was_interrupted(method):
    entries, whole, broken = low_rank(0, (20, 20))[0], MemoryCheckpoint(), MemoryCheckpoint()
    expected = fit(method, entries, checkpoint=whole)
    broken.limit = whole.saves * 2 // 3
    with pytest.raises(Interrupted):
        fit(method, entries, checkpoint=broken)
    np.testing.assert_array_equal(dense(fit(method, entries, checkpoint=broken)), dense(expected))
    assert broken.saves == whole.saves


def awkward():
    rng = np.random.default_rng(0)
    gaps = np.where(rng.random((30, 8)) < 0.2, np.nan, 0)
    ones, far = np.ones((5, 10)), rng.standard_normal((30, 8))
    ones[1, 2], ones[3, 4], far[:, 0] = 2, np.nan, far[:, 0] + 1e9
    return {
        "one cell": np.array([[3.0]]),
        "one observed cell": np.array([[np.nan, 3.0], [np.nan, np.nan]]),
        "one row": np.array([[1.0, np.nan, 2, 3]]),
        "two cells": np.array([[-4.196, 5.345]]),
        "one column": np.array([[1.0, np.nan, 2, 3]]).T,
        "zeros": gaps,
        "constant": gaps + 7,
        "ones and a two": ones,
        "binary": gaps + (rng.random(gaps.shape) < 0.3),
        "mostly zero": gaps + 1e6 * (rng.random(gaps.shape) < 0.03),
        "noise": gaps + rng.standard_normal(gaps.shape),
        "around 1e12": gaps + 1e12 + rng.standard_normal(gaps.shape),
        "around 1e300": (gaps + rng.standard_normal(gaps.shape)) * 1e300,
        "a column near 1e9": gaps + far,
        "empty lines": np.pad(gaps + rng.standard_normal(gaps.shape), 1, constant_values=np.nan),
    }


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("name", awkward())
def test_awkward_input_gives_no_wild_value(kind, name):
    array = awkward()[name]
    entries = of_array(array)
    result = fit(BLADMC((min(2, len(array)), 1), 2.0) if kind is BLADMC else kind(), entries)
    filled, low, high = dense(result), np.nanmin(array), np.nanmax(array)
    assert result.converged
    if kind is Spectral:  # it does not centre
        assert np.abs(filled).max() <= 4.01 * max(-low, high)
    else:
        margin = 0.75 * (high - low) + 1e-4
        assert low - margin <= filled.min() <= filled.max() <= high + margin
    if name == "a column near 1e9" and kind is not Spectral:
        assert np.nanmax(np.abs(filled - array)) < 6
    cells = entries.rows, entries.cols
    model = result.model
    rest = model.variance(*cells), model.outlier_probability(entries), model.draw(*cells, np.random.default_rng(0))
    assert np.isfinite([*rest, model.fold_in(entries).predict(*cells)]).all()


@pytest.mark.parametrize(
    "make",
    [
        lambda: Spectral(61),
        lambda: Spectral(0),
        lambda: Spectral(2.5),
        lambda: Spectral(p=1.5),
        lambda: SoftImpute(0),
        lambda: SoftImpute(float("nan")),
        lambda: SoftImpute("3"),
        lambda: SoftImpute(center="yes"),
        lambda: LADMC(quantile=1),
        lambda: LADMC(max_abs=-1),
        lambda: BLADMC((71, 1)),
        lambda: BLADMC((2, 2, 2)),
        lambda: LADMC(shift=np.inf),
        lambda: DLADMC(penalty=0),
        lambda: DLADMC(penalty=[]),
        lambda: DLADMC(bandwidth=(1, -1)),
        lambda: DLADMC(61),
        lambda: DLADMC(refinements=0),
        lambda: DLADMC(start=TRUTH),
        lambda: DLADMC(start=fit(Spectral(1), low_rank(0)[0])),
        lambda: resolve("softimpute"),
        lambda: resolve(SoftImpute),
    ],
)
def test_an_impossible_setting_is_refused(make):
    with pytest.raises(InputError):
        fit(make(), ENTRIES)


def test_the_box_has_a_size_limit():
    entries = Entries(positions(0), positions(0), np.ones(1), (3000, 3000))
    with pytest.raises(InputError, match="bounds="):
        fit(LADMC(max_abs=1), entries)


def test_names_resolve_to_default_settings():
    assert resolve(None) == RobustBayes()
    assert [resolve(name) for name in METHODS] == [kind() for kind in (RobustBayes, *KINDS)]
