"""Rows that are folded in, and lines that are known only by their features."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse

import rankfill
from rankfill import InputError, Observations
from tests.contract.support import CONTAINERS, as_array, low_rank, rms, triplets


@pytest.fixture(scope="module")
def frame():
    return CONTAINERS["pandas"](low_rank(shape=(120, 16))[0])


@pytest.fixture(scope="module")
def fit(frame):
    return rankfill.complete(frame.iloc[:100])


@pytest.mark.parametrize("kind", sorted(set(CONTAINERS) - {"labels"}))
def test_new_rows_come_back_in_their_own_container(fit, frame, kind):
    new = CONTAINERS[kind](frame.to_numpy()[100:])
    filled = fit.fold_in(new).filled()
    assert type(filled) is type(new)
    np.testing.assert_array_equal(as_array(filled), fit.fold_in(frame.iloc[100:]).filled())
    assert rms(as_array(filled) - low_rank(shape=(120, 16))[1][100:]) < 0.15


def test_columns_match_by_label(fit, frame):
    new = frame.iloc[100:].assign(c03=np.nan)
    expected = fit.fold_in(new)
    shuffled = new.drop(columns="c03").iloc[:, ::-1].assign(extra=np.nan)
    folded = fit.fold_in(shuffled)
    pd.testing.assert_frame_equal(folded.filled(), expected.filled().reindex(columns=shuffled.columns), atol=1e-4)
    np.testing.assert_allclose(folded.predict(new.index, "c03"), expected.filled()["c03"], atol=1e-4)
    assert folded.summary().passed_through == ("extra",)


def test_one_row_may_be_a_series_or_hold_none(fit, frame):
    row = frame.iloc[100]
    expected = fit.fold_in(frame.iloc[[100]]).filled().to_numpy()
    record = {name: None if np.isnan(value) else value for name, value in row.items()}
    for new in (row, pd.DataFrame([record]), pl.DataFrame([record]), list(record.values())):
        np.testing.assert_array_equal(as_array(fit.fold_in(new).filled()), expected)


def test_triplets_reach_every_fitted_column_and_unseen_ones_are_counted(fit):
    folded = fit.fold_in(Observations.from_labels(["new"] * 3, ["c05", "unheard of", "c01"], [1.0, 9.0, -1.0]))
    alone = fit.fold_in(pd.DataFrame({"c01": [-1.0], "c05": [1.0]}, ["new"]))
    np.testing.assert_allclose(folded.top("new", 14).scores, alone.top("new", 14).scores, atol=1e-3)
    assert folded.filled().shape == (1, 17)
    assert "Not used: 1 observation" in str(folded)


def test_an_outlier_in_a_new_row_is_replaced_in_its_own_column(fit, frame):
    new = frame.iloc[100:, ::-1].copy()
    new.iloc[2, 1] = 500.0
    folded = fit.fold_in(new)
    assert (folded.outliers().rows[0], folded.outliers().cols[0]) == (new.index[2], "c14")
    assert folded.filled(replace_outliers=True).iloc[2, 1] == folded.predict(new.index[2], "c14")


@pytest.mark.parametrize(
    ("new", "message"),
    [
        (np.ones((2, 15)), "15 columns"),
        (np.ones((0, 16)), "no row"),
        (pd.DataFrame({"other": [1.0]}), "None of the new rows' columns"),
        (pd.DataFrame({"c01": ["high"]}), "fitted as numbers"),
    ],
)
def test_rows_that_do_not_match_are_refused(fit, new, message):
    with pytest.raises(InputError, match=message):
        fit.fold_in(new)


@pytest.fixture(scope="module")
def described():
    """Users whose tastes follow from an age and a group. The last 20 of them have no rating."""
    rng = np.random.default_rng(0)
    users = pd.DataFrame(
        {"age": rng.uniform(20, 60, 170), "group": rng.choice(list("abc"), 170)}, 1000 + np.arange(170)
    )
    tastes = np.column_stack([(users["age"] - 40) / 10, 2 * (users["group"] == "b")])
    truth = tastes @ rng.standard_normal((2, 20))
    table = np.where(rng.random(truth.shape) < 0.5, truth + 0.2 * rng.standard_normal(truth.shape), np.nan)
    rows, cols, values = triplets(table[:150])
    return (1000 + rows, cols, values), users, truth[150:]


@pytest.mark.parametrize("form", ["index", "first column", "polars", "columns"])
def test_a_label_with_features_and_no_observation_gets_a_real_prediction(described, form, tmp_path):
    (users, items, values), features, truth = described
    features, cells = features.sample(frac=1, random_state=0), (1150 + np.arange(20)[:, None], np.arange(20))
    if form == "columns":
        fit, cells = (
            rankfill.complete(Observations.from_labels(items, users, values), col_features=features),
            cells[::-1],
        )
    else:
        given = {
            "index": features,
            "first column": features.reset_index(),
            "polars": pl.from_pandas(features.reset_index()),
        }
        fit = rankfill.complete(Observations.from_labels(users, items, values), row_features=given[form])
    assert rms(fit.predict(*cells) - truth) < 0.25 * truth.std()
    assert len(fit.filled()) == 150 * 20
    fit.save(tmp_path / "model.npz")
    np.testing.assert_array_equal(rankfill.load(tmp_path / "model.npz").predict(*cells), fit.predict(*cells))


@pytest.mark.parametrize("cell", ["|".join, list])
def test_a_feature_may_hold_several_levels_in_a_cell(cell):
    rng = np.random.default_rng(0)
    has = rng.random((120, 8)) < 0.5  # so that hardly any combination recurs
    genres = pd.DataFrame({"genres": [cell(np.array(list("abcdefgh"))[line]) for line in has]})
    truth = (has - 0.5) @ rng.standard_normal((8, 2)) @ rng.standard_normal((2, 20))
    table = truth + 0.1 * rng.standard_normal(truth.shape)
    table[100:] = np.nan
    assert rms(rankfill.complete(table, row_features=genres).filled()[100:] - truth[100:]) < 0.2 * truth.std()


def test_one_row_may_be_a_mapping_or_a_flat_sparse_array(fit):
    row = np.where(np.arange(16) < 5, low_rank(1)[1][0], np.nan)
    expected = fit.fold_in(row).top(0, 3)
    for form in ({f"c{col:02}": row[col] for col in range(5)}, sparse.coo_array(np.nan_to_num(row))):
        np.testing.assert_array_equal(fit.fold_in(form).top(0, 3).scores, expected.scores)


def test_new_rows_bring_their_features_to_a_loaded_model(described, tmp_path):
    cells, features, truth = described
    rankfill.complete(Observations.from_labels(*cells), row_features=features.iloc[:160]).save(tmp_path / "model.npz")
    fit, blank = rankfill.load(tmp_path / "model.npz"), pd.DataFrame(np.nan, features.index[150:], range(20))
    given = fit.fold_in(blank, row_features=features[["group", "age"]]).filled()
    assert rms(given - truth) < 0.25 * truth.std()
    np.testing.assert_allclose(fit.fold_in(blank).filled().iloc[:10], given.iloc[:10], atol=1e-5)
    with pytest.raises(InputError, match='needs a column "group"'):
        fit.fold_in(blank, row_features=features[["age"]])


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda users: users.reset_index(drop=True), "indexed from 0"),
        (lambda users: users.rename(index=str), "one is text and the other a number"),
        (lambda users: users.rename(index=lambda user: -user), "No label"),
        (lambda users: pd.concat([users, users]), "more than once"),
        (lambda users: users.assign(age=np.inf), "infinite"),
        (lambda users: users[["age"]].to_numpy(), "170 lines and no labels"),
    ],
)
def test_features_that_cannot_be_matched_are_refused(described, spoil, message):
    cells, features, _ = described
    with pytest.raises(InputError, match=message):
        rankfill.complete(Observations.from_labels(*cells), row_features=spoil(features))
