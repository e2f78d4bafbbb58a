"""Inputs that break completion libraries. Each gives a sound answer, or an error that names the cause."""

import numpy as np
import pytest

import rankfill
from tests.contract.support import low_rank, quick, rms, standard_fit

NAN = np.nan


def changed(where, value):
    table = low_rank()[0]
    table[where] = value(table) if callable(value) else value
    return table


def with_gaps(table):
    return np.where(np.random.default_rng(2).random(np.shape(table)) < 0.2, NAN, table)


TAME = {
    "one cell": [[3.0]],
    "one observed cell": [[NAN, NAN], [NAN, 3.0]],
    "one row": [[1.0, NAN, 3.0, 2.0]],
    "one column": [[1.0], [NAN], [3.0], [2.0]],
    "no gap": low_rank(observed=1)[0],
    "empty row": changed(3, NAN),
    "empty column": changed(np.s_[:, 3], NAN),
    "constant": with_gaps(np.full((8, 5), 7.0)),
    "constant column": changed(np.s_[5:, 3], 7.0),
    "binary column": changed(np.s_[:, 3], lambda table: with_gaps(table[:, 0] > 0)),
    "duplicated column": changed(np.s_[:, 3], lambda table: table[:, 4]),
    "mostly zero column": changed(np.s_[:, 3], with_gaps(np.arange(40) % 13 == 1) * 5),
    "ones and a two": with_gaps(1 + (np.arange(50).reshape(5, 10) == 13)),
    "wide": low_rank(shape=(4, 60))[0],
    "pure noise": with_gaps(np.random.default_rng(0).standard_normal((30, 12))),
    "huge": low_rank()[0] * 1e12,
    "tiny": low_rank()[0] * 1e-12,
    "large offset in a column": changed(np.s_[:, 3], lambda table: 1e9 + table[:, 3]),
    "mostly wild": [
        [1.5, 2, 2, 0],
        [0, 0, 2, 0],
        [7805.656, NAN, 0, NAN],
        [NAN, 2, NAN, -8944.765],
        [0, 1, -9307.125, 1],
        [1, 6077.757, 2, 2],
        [NAN, 2, 83.218, -8052.605],
    ],
    "a few huge counts": with_gaps(np.random.default_rng(0).poisson(3, (30, 12)) + 10**6 * np.eye(30, 12, -9)),
}


@pytest.mark.parametrize("case", TAME)
def test_fills_are_finite_and_near_the_data(name, case):
    table = np.array(TAME[case], float)
    fit = rankfill.complete(table, quick(name))
    known = np.setdiff1d(np.arange(table.shape[1]), np.array(fit.summary().left_empty, int))
    for copy in (fit.filled(), fit.fold_in(table).filled()):
        assert np.abs(copy[:, known]).max() <= 4 * np.nanmax(np.abs(table))
    assert np.isfinite(fit.sample(1)[0][:, known]).all()


@pytest.mark.parametrize("case", ["one cell", "one observed cell", "one row", "one column", "constant"])
def test_intervals_on_next_to_no_data_are_finite(name, case):
    low, high = rankfill.complete(np.array(TAME[case]), quick(name)).interval(0, len(TAME[case][0]) - 1)
    assert -1e3 < low <= high < 1e3


def test_a_constant_is_filled_with_itself():
    np.testing.assert_allclose(rankfill.complete(TAME["constant"]).filled(), 7)
    np.testing.assert_allclose(
        rankfill.complete(TAME["ones and a two"]).filled(), np.nan_to_num(TAME["ones and a two"], nan=1), atol=0.1
    )


def test_pure_noise_is_given_no_structure():
    assert rankfill.complete(TAME["pure noise"]).rank == 0


def test_small_differences_on_a_large_offset_are_kept():
    truth = low_rank()[1]
    assert rms(rankfill.complete(TAME["large offset in a column"]).filled()[:, 3] - 1e9 - truth[:, 3]) < 0.2


def test_a_few_huge_counts_do_not_spread():
    table = TAME["a few huge counts"]
    assert rankfill.complete(table).filled()[np.isnan(table)].max() < 10


def test_one_absurd_cell_is_flagged_or_refused(name):
    table = changed((5, 3), 1e300)
    if name in ("spectral", "soft-impute"):  # squared loss has no defence against it
        with pytest.raises(rankfill.InputError, match=r"1e\+300"):
            rankfill.complete(table, quick(name))
        return
    fit = rankfill.complete(table, quick(name))
    assert np.abs(fit.filled()[np.isnan(table)]).max() < 20
    assert (fit.outliers().rows[0], fit.outliers().cols[0]) == (5, 3)


@pytest.mark.parametrize("value", [np.inf, -np.inf])
def test_infinity_is_an_error_that_names_the_cell(contain, value):
    with pytest.raises(rankfill.InputError, match=r"Row \S*5'?, column \S*3\S*: -?inf is not a finite"):
        rankfill.complete(contain(changed((5, 3), value)))


def test_no_observation_is_an_error(contain):
    with pytest.raises(rankfill.InputError, match="no observation"):
        rankfill.complete(contain(np.full((3, 4), NAN)))


def test_the_layout_of_an_array_does_not_matter():
    table = low_rank()[0]
    frozen = table.copy()
    frozen.flags.writeable = False
    for data in (frozen, np.asfortranarray(table), np.repeat(table, 2, 1)[:, ::2], table.astype(">f8"), table.tolist()):
        np.testing.assert_array_equal(rankfill.complete(data).filled(), standard_fit("robust-bayes").filled())


def test_an_empty_column_of_a_table_stays_empty_and_is_named():
    table = TAME["empty column"] * 10.0 ** np.arange(16)
    fit = rankfill.complete(table)
    np.testing.assert_array_equal(np.isnan(fit.filled()).any(0), np.arange(16) == 3)
    assert fit.summary().left_empty == ("3",)


def test_a_fit_that_stopped_short_says_so():
    fit = rankfill.complete(low_rank()[0], rankfill.RobustBayes(max_iter=2))
    assert (fit.converged, fit.n_iter) == (False, 2)
    assert "did not converge. Raise max_iter" in str(fit)
    assert np.isfinite(fit.filled()).all()


def test_a_method_without_max_iter_is_not_told_to_raise_it(monkeypatch):
    monkeypatch.setattr("rankfill.methods.published.nuclear.solver.LeastSquares.max_sweeps", 1)
    summary = str(rankfill.complete(low_rank()[0], quick("soft-impute")))
    assert "did not converge" in summary
    assert "max_iter" not in summary
