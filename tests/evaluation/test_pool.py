"""`pool` against the figures that R's mice 3.19 gave for the same made-up data."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import rankfill

COPIES = [
    [2.1, 2.9, 4.4, 4.6, 6.3, 6.8, 8.5, 8.7, 10.4, 10.9, 12.6, 12.8],
    [2.1, 3.8, 4.4, 4.6, 5.1, 6.8, 8.5, 8.7, 10.4, 12.0, 12.6, 12.8],
    [2.1, 1.7, 4.4, 4.6, 7.0, 6.8, 8.5, 8.7, 10.4, 11.6, 12.6, 12.8],
]
ESTIMATES, VARIANCES = [1.2, 1.9, 1.4, 0.8], [0.3, 0.25, 0.36, 0.28]


def regression(y):
    line = stats.linregress(np.arange(1, 13), y)
    params, bse = [line.intercept, line.slope], [line.intercept_stderr, line.stderr]
    return SimpleNamespace(params=pd.Series(params, ["const", "x"]), bse=pd.Series(bse, ["const", "x"]), df_resid=10)


def test_regressions_agree_with_mice():
    mice = {  # summary(pool(as.mira(lapply(copies, function(y) lm(y ~ x)))), conf.int = TRUE)
        "estimate": [0.929292929293, 1.027972027972],
        "std_error": [0.3791129400355, 0.0528221792654],
        "low": [-0.0351625800327, 0.8898377620992],
        "high": [1.89374843862, 1.16610629384],
        "statistic": [2.45122978183, 19.46099237607],
        "df": [5.17976254641, 4.73151338148],
        "p_value": [5.61381533458e-02, 1.06653906072e-05],
        "fmi": [0.440224904349, 0.477652216079],
        "within": [0.10649266558357, 0.00196601844154],
        "between": [0.027925466789103, 0.000618123135606],
    }
    expected = pd.DataFrame(mice, pd.Index(["const", "x"], name="term"))
    pd.testing.assert_frame_equal(rankfill.pool(map(regression, COPIES)), expected, rtol=1e-8, atol=0)
    assert rankfill.pool(map(regression, COPIES), level=0.8).low["x"] == pytest.approx(0.949343107958)


@pytest.mark.parametrize(
    ("given", "df", "mice"),  # pool.scalar's degrees of freedom and fraction of missing information
    [
        ((ESTIMATES, VARIANCES), None, [13.7111899811, 0.531458609288]),
        ((ESTIMATES, VARIANCES), 20, [5.68755035906, 0.59028933872]),
        (([1, 1, 1], [0.3] * 3), 20, [18.2608695652, 0.0940695296524]),
    ],
)
def test_plain_numbers_agree_with_mice(given, df, mice):
    found = rankfill.pool(given, df=df)
    assert found.loc[0, ["df", "fmi"]].tolist() == pytest.approx(mice)
    assert found.equals(rankfill.pool(*given, df=df))
    assert found.equals(rankfill.pool(list(zip(*given, strict=True)), df=df))


def test_copies_that_agree_give_the_normal_interval():
    found = rankfill.pool([[1, 5]] * 3, [[4, 0]] * 3)
    assert found.high.tolist() == pytest.approx([1 + 2 * 1.959964, 5])
    assert found.fmi.tolist() == [0, 0]


def test_terms_are_matched_by_name():
    results = list(map(regression, COPIES))
    expected = rankfill.pool(results)
    results[1].params = results[1].params[::-1]
    assert rankfill.pool(results).equals(expected)


def test_two_copies_are_read_by_their_form():
    assert rankfill.pool(([1, 3], [4, 4])).estimate[0] == rankfill.pool([(1, 4), (3, 4)]).estimate[0] == 2


def test_a_model_of_several_outcomes_has_a_line_for_each():
    params = pd.DataFrame({"b": [1.0, 2.0], "c": [3.0, 4.0]}, ["const", "x"])
    found = rankfill.pool(SimpleNamespace(params=params + shift, bse=params) for shift in (0, 1))
    assert found.loc[("c", "const"), ["estimate", "within"]].tolist() == [3.5, 9]


@pytest.mark.parametrize(
    ("given", "options", "message"),
    [
        ([], {}, "at least 2 copies"),
        ([regression(COPIES[0])], {}, "at least 2 copies"),
        (regression(COPIES[0]), {}, "several copies"),
        (ESTIMATES, {}, "cannot read"),
        ([1.0, 2.0], {}, "must be a number"),
        ((ESTIMATES, VARIANCES[1:]), {}, "same copies"),
        ((ESTIMATES, [-1] * 4), {}, "below 0"),
        (([{"a": 1, "b": 2}, {"a": 1}], [{"a": 1, "b": 2}] * 2), {}, 'Copy 2 has no finite estimate of "b"'),
        ((ESTIMATES, VARIANCES), {"df": 0}, "df must"),
        ((ESTIMATES, VARIANCES), {"level": 95}, "level must"),
    ],
)
def test_bad_input_is_named(given, options, message):
    with pytest.raises(rankfill.InputError, match=message):
        rankfill.pool(given, **options)
