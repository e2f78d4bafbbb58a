"""Keeping a model up to date: `start`, and new columns."""

import numpy as np
import pandas as pd
import pytest

import rankfill
from rankfill import InputError, Observations
from rankfill.cli import main
from tests.contract.support import everywhere, low_rank, quick, rms
from tests.lists.support import at_random, choices, genres, labelled


def cosine(left, right):
    return np.sum(left * right) / np.linalg.norm(left) / np.linalg.norm(right)


@pytest.mark.parametrize(("share", "is_loaded"), [(0.99, True), (0.7, False)])
def test_a_start_keeps_its_basis_with_new_labels(share, is_loaded, tmp_path):
    rows, cols, stars = choices()
    is_old = (np.random.default_rng(0).random(len(rows)) < share) & (rows % 50 != 1) & (cols != 10)
    old = rankfill.complete(labelled(rows[is_old], cols[is_old], stars[is_old]))
    if is_loaded:
        old.save(tmp_path / "model.npz")
        old = rankfill.load(tmp_path / "model.npz")
    new = rankfill.complete(labelled(rows, cols, stars), start=old)
    assert (new.rank, new.converged, new.details["resumed"]) == (old.rank, True, True)
    for by in ("auto", "value"):
        for axis, labels in enumerate((old.row_labels, old.col_labels)):
            kept = new.embeddings(by=by)[axis][new.fitted.locate(axis, labels.values)]
            assert cosine(kept[:, :-2], old.embeddings(by=by)[axis][:, :-2]) > 0.85
    assert (genres(new.top(["u1", "u101"], 5).cols) == 1).all()
    assert (genres(new.similar("f10", 5).cols) == 2).all()


@pytest.mark.parametrize("noise", [0.2, 1e-4])
def test_a_start_reaches_a_cold_fits_error_sooner(noise):
    rows, cols, values, truth = at_random(share=0.3, noise=noise)
    is_old = (rows < 145) & (cols < 58)
    old = rankfill.complete(Observations(rows[is_old], cols[is_old], values[is_old]))
    cold, warm = (rankfill.complete(Observations(rows, cols, values), start=start) for start in (None, old))
    assert rms(everywhere(warm) - truth) < 1.05 * rms(everywhere(cold) - truth)
    assert warm.n_iter <= cold.n_iter


def test_a_start_that_cannot_serve_is_set_aside_and_the_summary_says_so():
    rows, cols, values, _ = at_random()
    few = rankfill.complete(Observations(rows[:300], cols[:300], values[:300]))
    other = rankfill.complete(Observations(rows, cols, -100 * values))
    for start in (few, other):
        fit = rankfill.complete(Observations(rows, cols, values), start=start)
        np.testing.assert_array_equal(everywhere(fit), everywhere(rankfill.complete(Observations(rows, cols, values))))
        assert "new basis" in str(fit)


def test_a_group_that_shares_nothing_with_the_old_data_gets_its_own_lists():
    rows, cols, stars = choices()
    users, films = np.nonzero(np.arange(16)[:, None] % 8 != np.arange(8))
    more = Observations(np.r_[rows, users + 300], np.r_[cols, films + 120], np.r_[stars, np.full(len(users), 5)])
    fit = rankfill.complete(Observations(rows, cols, stars))
    for _ in range(3):  # none of these ranks, so the last goes on from the first
        fit = rankfill.complete(more, start=fit)
    assert (fit.top(np.arange(300, 316), 1).cols >= 120).all()


def test_a_wrong_start_is_refused():
    rows, cols, stars = choices()
    data, old = labelled(rows, cols, stars), rankfill.complete(labelled(rows, cols, stars))
    for given, options, message in [
        (data, {"start": "model.npz"}, "rankfill.load"),
        (data, {"start": old, "method": "spectral"}, "not spectral"),
        (labelled(rows[:99], cols[:99], stars[:99]), {"start": old}, "old observations together"),
        (Observations(rows, cols, stars), {"start": old}, "labels in only one"),
        (Observations.from_labels(rows, cols, stars), {"start": old}, "No column is known"),
    ]:
        with pytest.raises(InputError, match=message):
            rankfill.complete(given, **options)


@pytest.mark.parametrize("name", ["robust-bayes", "soft-impute", "ladmc", "spectral"])
def test_new_columns_are_filled_about_as_well_as_fitted_ones(name):
    table, truth = low_rank(shape=(100, 30))
    folded = rankfill.complete(table[:, :25], quick(name)).fold_in(table[:, 25:], axis="columns")
    whole, gaps = rankfill.complete(table, quick(name)), np.isnan(table[:, 25:])
    assert rms((folded.filled() - truth[:, 25:])[gaps]) < 1.5 * rms((whole.filled() - truth)[:, 25:][gaps])
    low, high = folded.interval(*np.nonzero(gaps))
    assert np.mean((low < truth[:, 25:][gaps]) & (truth[:, 25:][gaps] < high)) > 0.8


def test_a_new_column_of_a_table_has_its_own_unit_and_matches_rows_by_label():
    table, truth = (each * 3.0 ** np.arange(12) + 100 * np.arange(12) for each in low_rank(shape=(100, 12)))
    frame = pd.DataFrame(table, [f"r{row}" for row in range(100)], list("abcdefghijkl"))
    filled = rankfill.complete(frame.iloc[:, :-1]).fold_in(frame["l"][::-1], axis="columns").filled()
    assert rms((filled["l"][::-1] - truth[:, -1])[frame["l"].isna()]) < 0.3 * truth[:, -1].std()


def test_a_new_film_gets_a_vector_among_its_genre():
    fit = rankfill.complete(labelled(*choices()))
    folded = fit.fold_in({f"u{row}": 5 for row in (3, 7, 11, 15, 19, 999)}, axis="columns")
    (users, (film,)), (old_users, films) = folded.embeddings(), fit.embeddings()
    np.testing.assert_array_equal(users[:-1], old_users)
    assert (genres(fit.col_labels[np.argsort(films @ -film)[:5]]) == 3).all()
    assert folded.predict("u23", 0) > folded.predict("u24", 0)


def test_updates_on_the_command_line(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame = labelled(*choices()).to_frame()
    for name, part in {"old": frame[frame.col != "f9"], "new": frame[frame.col == "f9"], "all": frame}.items():
        part.to_csv(f"{name}.csv", index=False)
    for command in (
        "complete old.csv --long 1,2,3 --top 1 --model old.npz",
        "complete all.csv --long 1,2,3 --top 1 --model all.npz --start old.npz",
        "predict old.npz --new-columns new.csv --long 1,2,3 --top 1 -o scores.csv",
    ):
        with pytest.raises(SystemExit, match="0"):
            main(command.split())
    assert rankfill.load("all.npz").details["resumed"]
    assert (genres(pd.read_csv("scores.csv").nlargest(20, "score").row) == 1).all()
