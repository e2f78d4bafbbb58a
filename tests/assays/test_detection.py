"""Gaps that lie beyond a limit of detection."""

import numpy as np
import pandas as pd
import pytest

import rankfill
from rankfill import InputError
from rankfill.cli import main
from rankfill.methods.detection.dropout import _SHARES, _WIDTHS, Cells, Dropout


def assay(proteins=400, samples=12, at_random=0.04, seed=0):
    """Log intensities, which of them are lost, and each sample's limit."""
    rng = np.random.default_rng(seed)
    effects = 0.7 * rng.standard_normal((proteins, 2)) @ rng.standard_normal((2, samples))
    truth = rng.normal(24, 2, (proteins, 1)) + effects + rng.normal(0, 0.35, effects.shape)
    limits = rng.normal(22.2, 0.6, samples)
    is_lost = (truth + rng.normal(0, 0.5, truth.shape) < limits) | (rng.random(truth.shape) < at_random)
    return truth, is_lost, limits


def rms(misses):
    return np.sqrt(np.mean(np.square(misses)))


@pytest.fixture(scope="module")
def fitted():
    truth, is_lost, limits = assay()
    given = np.where(is_lost, np.nan, 2**truth)
    return truth, is_lost, limits, given, rankfill.complete(given, gaps="low")


def test_raw_intensities_are_filled_without_bias(fitted):
    truth, is_lost, limits, given, fit = fitted
    misses = (np.log2(fit.filled()) - truth)[is_lost]
    assert abs(misses.mean()) < 0.1
    assert rms(misses) < 0.45 * rms((np.log2(np.nanquantile(given, 0.01, axis=0)) - truth)[is_lost])
    assert (fit.details["samples"], fit.details["log"]) == ("columns", True)
    np.testing.assert_allclose(np.log2(fit.details["detection_limits"]), limits, atol=0.3)
    assert 0.08 < fit.details["random_gaps"] < 0.2
    assert "each column has a soft limit" in str(fit)


def test_a_gap_by_chance_is_not_filled_low(fitted):
    truth, is_lost, _, _, fit = fitted
    assert abs((np.log2(fit.filled()) - truth)[is_lost & (truth > 25)].mean()) < 0.3


def test_samples_in_rows_and_high_gaps_get_the_same_answer(fitted):
    _, is_lost, _, given, fit = fitted
    turned = rankfill.complete(1 / given.T, gaps="high")
    assert turned.details["samples"] == "rows"
    assert rms(np.log2(turned.filled().T * fit.filled())[is_lost]) < 0.1


def test_intervals_and_draws_hold_the_lost_values(fitted):
    truth, is_lost, _, _, fit = fitted
    low, high = np.log2(fit.interval(*np.nonzero(is_lost)))
    assert 0.86 < np.mean((low <= truth[is_lost]) & (truth[is_lost] <= high)) < 0.97
    draws = np.log2(fit.sample(19))
    assert 0.85 < np.mean(((draws.min(0) < truth) & (truth < draws.max(0)))[is_lost]) < 0.96
    assert abs(draws[:, is_lost].std() / truth[is_lost].std() - 1) < 0.1


def test_a_held_out_cell_is_not_taken_for_a_low_one(fitted):
    *_, given, _ = fitted
    logs = np.log2(given)
    found, plain = (rankfill.evaluate(logs, gaps=gaps) for gaps in ("low", None))
    assert found.scores["robust-bayes"].rmse < 1.05 * plain.scores["robust-bayes"].rmse
    assert "all detected" in found.warnings[0].message
    assert 'gaps="low"' in plain.warnings[0].message


@pytest.mark.parametrize("samples_in_rows", [False, True])
def test_new_rows_of_a_saved_model(samples_in_rows, tmp_path):
    truth, is_lost, _ = assay(150, 40, seed=1)
    truth, is_lost = (truth.T, is_lost.T) if samples_in_rows else (truth, is_lost)
    given, old = pd.DataFrame(np.where(is_lost, np.nan, truth)).add_prefix("c"), len(truth) * 3 // 4
    fit = rankfill.complete(given[:old], gaps="low")
    fit.save(tmp_path / "model.npz")
    loaded, cells = rankfill.load(tmp_path / "model.npz"), (np.arange(old)[:, None], given.columns)
    np.testing.assert_array_equal(loaded.interval(*cells), fit.interval(*cells))
    filled = loaded.fold_in(given[old:]).filled()
    misses = (filled.to_numpy() - truth[old:])[is_lost[old:]]
    assert abs(misses.mean()) < 0.25
    assert rms(misses) < 1
    np.testing.assert_allclose(fit.fold_in(given[-1:]).filled(), filled[-1:], rtol=1e-5)
    # A column that the new rows lack was not measured, which is not the same as undetected.
    lacking = loaded.fold_in(given[old:].iloc[:, ::2]).predict(
        given.index[old:].to_numpy()[:, None], given.columns[1::2]
    )
    assert abs((lacking - truth[old:, 1::2])[~is_lost[old:, 1::2]].mean()) < 0.2


def test_new_samples_in_columns_get_their_own_limits():
    truth, is_lost, limits = assay(seed=3)
    given = np.where(is_lost, np.nan, 2**truth)
    new = rankfill.complete(given[:, :9], gaps="low").fold_in(given[:, 9:], axis="columns")
    misses = (np.log2(new.filled()) - truth[:, 9:])[is_lost[:, 9:]]
    assert abs(misses.mean()) < 0.25
    assert rms(misses) < 1
    dropout = new.model.core.dropout
    np.testing.assert_allclose((dropout.centre + dropout.offsets) / np.log(2), limits[9:], atol=0.3)


def test_the_moments_and_draws_of_a_gap_are_those_of_a_simulation():
    rng, size = np.random.default_rng(0), 200_000
    dropout = Dropout(-1, 1, centre=0.0, spread=1.0, offsets=np.zeros(1), softness=0.4, at_random=0.1, scale=1.0)
    gaps = Cells((np.zeros(size, int),) * 2, np.full(size, 0.8), np.full(size, 0.5))
    values = rng.normal(0.8, np.sqrt(0.5 * rng.choice(_WIDTHS, size, p=_SHARES)))
    lost = values[(values + rng.normal(0, 0.4, size) < 0) | (rng.random(size) < 0.1)]
    np.testing.assert_allclose(np.ravel(dropout.moments(gaps.take(slice(1)))), [lost.mean(), lost.var()], atol=0.02)
    drawn, shares = dropout.draw(gaps, rng.standard_normal(size), rng), [0.05, 0.25, 0.5, 0.75, 0.95]
    np.testing.assert_allclose(np.quantile(drawn, shares), np.quantile(lost, shares), atol=0.04)


def test_analytes_in_units_of_their_own():
    truth, _, _ = assay(300, 6, seed=2)
    is_lost = truth < np.quantile(truth, 0.2, axis=0)
    units, centres = 10.0 ** np.arange(-2, 4), truth.mean(0)
    filled = rankfill.complete(np.where(is_lost, np.nan, (truth - centres) * units), gaps="low").filled()
    alike = rankfill.complete(np.where(is_lost, np.nan, truth), gaps="low").filled()
    assert rms((filled / units + centres - truth)[is_lost]) < 1.1 * rms((alike - truth)[is_lost])


@pytest.mark.parametrize(
    "given",
    [
        [[1.0, 2], [3, np.nan]],
        [[1.0, 2], [3, 4]],
        [[5.0, 5, np.nan], [5, np.nan, 5]],
        [[0.0, np.nan, 7], [np.nan] * 3, [3, np.nan, 9]],
        [[4.0, np.nan]],
        [[1e-200, 1e200], [1, np.nan]],
    ],
)
def test_tiny_tables_get_finite_answers(given):
    fit = rankfill.complete(np.array(given), gaps="low")
    assert np.isfinite([fit.filled(), *fit.sample(1), *fit.interval(*np.indices(fit.shape))]).all()


def test_a_file_with_text_and_stated_bounds(tmp_path, capsys):
    truth, is_lost, _ = assay(60, 6)
    table = pd.DataFrame(np.where(is_lost, np.nan, 2**truth).round()).add_prefix("s").astype(object)
    table.iloc[0, 0], table.iloc[1, 1] = "<4000000", "n.m."
    table.insert(0, "flag", ["+", "o", "-"] * 20)
    table.to_csv(source := tmp_path / "in.csv", index=False)
    outputs = f"-o {tmp_path}/out.csv --report {tmp_path}/page.html"
    with pytest.raises(SystemExit, match="0"):
        main(f"complete {source} --gaps low --not-applicable n.m. {outputs}".split())
    filled = pd.read_csv(tmp_path / "out.csv", dtype=str)
    assert filled.isna().sum().tolist() == [0] * 7
    assert (filled.iloc[0, 1], filled.iloc[1, 2]) == ("<4000000", "n.m.")
    assert "Gaps are low" in capsys.readouterr().err


def test_refusals_and_other_methods():
    given = np.array([[1.0, 2, 3], [2, np.nan, 5], [3, 5, 6]])
    with pytest.raises(InputError, match='Give "low" or "high"'):
        rankfill.complete(given, gaps="missing")
    with pytest.raises(InputError, match="not symmetric"):
        rankfill.complete(given, gaps="low", symmetric=True)
    assert "was not used" in str(rankfill.complete(given, rankfill.Spectral(1), gaps="low"))
