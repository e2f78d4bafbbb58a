"""A cell and its mirror image are one."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import rankfill
from rankfill import InputError
from rankfill.cli import main

CASE = Path(__file__).parent / "cases" / "symmetric.csv"


def symmetric_noise(rng, size):
    upper = np.triu(rng.standard_normal((size, size)), 1)
    return upper + upper.T


def gram(size=60, noise=0.3, seed=0):
    rng = np.random.default_rng(seed)
    factors = rng.standard_normal((size, 3))
    truth = factors @ factors.T + noise * symmetric_noise(rng, size)
    return truth, np.where(rng.random(truth.shape) < 0.4, np.nan, truth)


@pytest.fixture(scope="module")
def fitted():
    truth, given = gram()
    return truth, given, rankfill.complete(given)


def test_every_answer_is_symmetric(fitted):
    _, given, fit = fitted
    cells = np.indices(given.shape)
    assert fit.settings["symmetric"]
    assert "Symmetric" in str(fit)
    for answer in (fit.filled(), fit.predict(*cells), *fit.interval(*cells), *fit.sample(2)):
        np.testing.assert_array_equal(answer, answer.T)
    assert fit.summary().observed == np.isfinite(given).sum()
    assert fit.summary().gaps == np.isnan(given).sum()


def test_a_mirrored_observation_is_the_fill(fitted):
    truth, given, fit = fitted
    is_known = ~np.isnan(given) | ~np.isnan(given.T)
    first, second = fit.sample(2)
    for copy in (fit.filled(), first, second):
        np.testing.assert_array_equal(copy[is_known], truth[is_known])
    assert (first != second)[~is_known].all()


def test_held_out_cells_do_not_leak_through_their_mirror(fitted):
    truth, given, fit = fitted
    gaps = np.nonzero(np.isnan(given) & np.isnan(given.T) & ~np.eye(len(given), dtype=bool))
    low, high = fit.interval(*gaps)
    assert 0.85 < np.mean((low <= truth[gaps]) & (truth[gaps] <= high)) < 0.96
    error = np.sqrt(np.mean((fit.predict(*gaps) - truth[gaps]) ** 2))
    held = rankfill.evaluate(given, holdout=0.3).scores["robust-bayes"].rmse
    assert error < 0.37
    assert held > 0.9 * error


def test_saving_and_new_rows(fitted, tmp_path):
    truth, given, fit = fitted
    fit.save(tmp_path / "model.npz")
    loaded, cells = rankfill.load(tmp_path / "model.npz"), np.indices(given.shape)
    np.testing.assert_array_equal(loaded.predict(*cells), fit.predict(*cells))
    np.testing.assert_array_equal(loaded.interval(*cells), fit.interval(*cells))
    assert np.abs(loaded.fold_in(given[:5]).filled() - truth[:5]).mean() < 0.2


def test_a_triangle_of_distances_in_another_order():
    points = np.random.default_rng(1).random((40, 2))
    names = [f"p{number}" for number in range(40)]
    truth = pd.DataFrame(np.linalg.norm(points[:, None] - points, axis=2), names, names)
    given = truth.where(np.tril(np.random.default_rng(2).random(truth.shape) < 0.8))[names[::-1]]
    assert not rankfill.complete(given).settings["symmetric"]
    fit = rankfill.complete(given, symmetric=True)
    filled = fit.filled()[names]
    np.testing.assert_array_equal(filled, filled.T)
    np.testing.assert_allclose(np.diag(filled), 0, atol=1e-12)
    assert np.abs(filled - truth).to_numpy().mean() < 0.01
    assert not (fit.outliers().rows == fit.outliers().cols).any()


def test_a_list_that_gives_each_pair_once():
    truth, _ = gram(30, noise=0)
    rows, cols = np.triu_indices(30, 1)
    pairs = rankfill.Observations.from_labels(rows + 100, cols + 100, truth[rows, cols])
    fit = rankfill.complete(pairs, symmetric=True)
    np.testing.assert_allclose(fit.predict(cols + 100, rows + 100), truth[rows, cols], atol=1e-3)
    filled = fit.filled()
    np.testing.assert_allclose(filled.values, truth[filled.rows - 100, filled.cols - 100], atol=1e-3)


def test_a_wrong_cell_is_flagged_once_and_not_copied_when_replaced():
    truth, given = gram()
    given[[3, 7], [9, 20]], given[[9, 20], [3, 7]] = 50, (np.nan, truth[20, 7])
    fit = rankfill.complete(given)
    wrong = fit.outliers(0.99)
    assert sorted(zip(wrong.rows, wrong.cols, strict=True)) == [(3, 9), (7, 20)]
    cleaned = fit.filled(replace_outliers=True)
    np.testing.assert_array_equal(cleaned, cleaned.T)
    assert abs(cleaned[9, 3] - truth[9, 3]) < 1.5
    assert cleaned[7, 20] == truth[7, 20]


@pytest.mark.parametrize("kind", ["links", "ones", "labels", "declared"])
def test_symmetry_is_not_guessed_without_evidence(kind):
    rng = np.random.default_rng(0)
    values = {"links": 1.0 * (rng.random((40, 40)) < 0.02), "ones": np.ones((40, 40))}.get(kind, gram(40)[0])
    given = pd.DataFrame(np.where(rng.random(values.shape) < 0.2, np.nan, values))
    given = given.add_prefix("user", axis=0).add_prefix("item") if kind == "labels" else given
    fit = rankfill.complete(given, rankfill.RobustBayes(refine=False), symmetric=False if kind == "declared" else None)
    assert not fit.settings["symmetric"]


def test_a_published_method_is_symmetric_on_request():
    _, given = gram(30)
    assert not rankfill.complete(given, rankfill.Spectral(3)).settings["symmetric"]
    filled = rankfill.complete(given, rankfill.SoftImpute(penalty=1), symmetric=True).filled()
    np.testing.assert_array_equal(filled, filled.T)


def test_a_file_of_correlations(tmp_path):
    with pytest.raises(SystemExit, match="0"):
        main(["complete", str(CASE), "-o", str(tmp_path / "out.csv"), "--intervals", str(tmp_path / "ends.csv")])
    filled, ends = pd.read_csv(tmp_path / "out.csv", index_col=0), pd.read_csv(tmp_path / "ends.csv", index_col=[0, 1])
    assert filled.loc["B", "H"] == 0.69
    assert filled.equals(filled.T.rename_axis("var").rename_axis(None, axis=1))
    assert ends.loc["B", "H"].tolist() == [0.69] * 3


def test_refusals():
    with pytest.raises(InputError, match="square, but this one is 4 x 3"):
        rankfill.complete(np.arange(12.0).reshape(4, 3), symmetric=True)
    with pytest.raises(InputError, match="same labels both ways"):
        rankfill.complete(pd.DataFrame(np.arange(9.0).reshape(3, 3), list("bcd"), list("abc")), symmetric=True)
    with pytest.raises(InputError, match="True, False or None"):
        rankfill.complete(np.eye(3), symmetric="yes")
