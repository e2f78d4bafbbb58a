import datetime
from decimal import Decimal

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import rankfill
from rankfill.data.columns import is_id_column
from rankfill.io.cells import read_number
from rankfill.io.dataset import wrap
from tests.contract.support import low_rank, standard_fit

LIBRARIES = {
    "pandas": lambda table: table.to_pandas(types_mapper={pa.int64(): pd.Int64Dtype()}.get),
    "pandas on arrow": lambda table: table.to_pandas(types_mapper=pd.ArrowDtype),
    "polars": pl.from_arrow,
    "arrow": lambda table: table,
}


@pytest.fixture(params=LIBRARIES)
def convert(request):
    return LIBRARIES[request.param]


def arrow(**columns):
    """Three correlated float columns with gaps, and these others."""
    table = low_rank(shape=(30, 3), rank=1)[0]
    return pa.table({**{name: pa.array(table[:, i], from_pandas=True) for i, name in enumerate("xyz")}, **columns})


def cells(frame, name):
    column = nw.from_native(frame)[name]
    return [None if empty else cell for cell, empty in zip(column.to_list(), column.is_null(), strict=True)]


def test_text_dates_and_ids_pass_through_and_are_named(convert):
    others = {
        "name": [None, *(f"n{i}" for i in range(29))],
        "zip": [f"{i}" for i in range(1000, 1090, 3)],
        "kind": pa.array([None, *(f"k{i}" for i in range(29))]).dictionary_encode(),
        "day": [datetime.date(2020, 1 + i % 7, 1) for i in range(30)],
        "patient_id": [None, *range(500, 210, -10)],
        "line": range(1, 31),
    }
    frame = convert(arrow(**others))
    fit = rankfill.complete(frame)
    filled = fit.filled()
    assert fit.summary().passed_through == tuple(others)
    assert nw.from_native(filled).schema == nw.from_native(frame).schema
    assert all(cells(filled, name) == cells(frame, name) for name in others)
    assert cells(filled, "y") == cells(rankfill.complete(arrow()).filled(), "y")
    with pytest.raises(rankfill.InputError, match="passed through"):
        fit.predict([0], ["line"])


@pytest.mark.parametrize(
    ("values", "kind", "becomes"),
    [
        ([0.5, 1.25, 3.0], pa.float32(), nw.Float32),
        ([3, 1, 8], pa.int64(), nw.Int64),
        ([2**60 + 1, 2**60 + 3, 2**60 + 2001], pa.int64(), nw.Int64),
        ([True, False, True], pa.bool_(), None),
        ([Decimal("1.10"), Decimal("2.25"), Decimal("0.07")], pa.decimal128(9, 2), None),
    ],
)
def test_a_column_keeps_its_observed_cells_exactly(convert, values, kind, becomes):
    given = [None, None, None, *values * 9]
    frame = convert(arrow(w=pa.array(given, kind)))
    filled = rankfill.complete(frame).filled()
    assert nw.from_native(filled)["w"].dtype == (becomes or nw.from_native(frame)["w"].dtype)
    assert cells(filled, "w")[3:] == given[3:]
    assert None not in cells(filled, "w")
    assert cells(frame, "w") == given


def test_bounds_enter_the_fit_and_come_back_as_typed(convert):
    typed = ["<10", "40", None, ">=1280", " 20", "80"] * 5
    frame = convert(arrow(titre=typed, other=["10", "20", None] * 10))
    entries = wrap(frame).observations.entries
    titres = entries.take(entries.cols == 3)
    assert (titres.values[:3].tolist(), titres.censoring[:3].tolist()) == ([10, 40, 1280], [-1, 0, 1])
    fit = rankfill.complete(frame)
    for given, filled in zip(typed, cells(fit.filled(), "titre"), strict=True):
        assert filled == given if given else float(filled) > 0
    assert (fit.summary().censored, fit.summary().passed_through) == (10, ())


def test_an_unreadable_cell_among_bounds_is_named(convert):
    with pytest.raises(rankfill.InputError, match=r"Row 2, column 'titre': \"4O\""):
        wrap(convert(arrow(titre=["<10", "40", "4O", *["20"] * 27])))


def test_pandas_keeps_its_index_columns_and_attributes():
    table = low_rank()[0]
    index = pd.MultiIndex.from_product([list("ba"), range(20)], names=["site", "visit"])
    frame = pd.DataFrame(table, index, pd.MultiIndex.from_product([list("qp"), range(8)]))
    frame.attrs["source"] = "lab"
    fit, expected = rankfill.complete(frame, unit=False), standard_fit("robust-bayes")
    pd.testing.assert_frame_equal(fit.filled(), pd.DataFrame(expected.filled(), frame.index, frame.columns))
    assert fit.filled().attrs == {"source": "lab"}
    assert fit.predict(("a", 1), [("q", 2), ("p", 0)]).tolist() == expected.predict(21, [2, 8]).tolist()


def test_repeated_names_pass_through():
    table, names = low_rank()[0], list("abababababababab")
    expected = standard_fit("robust-bayes").filled()
    frame = pd.DataFrame(table, [0] * 40, names).astype({"a": "Float64"})
    fit = rankfill.complete(frame)
    np.testing.assert_array_equal(fit.filled().to_numpy(float), expected)
    assert fit.by_position().interval(3, 4) == standard_fit("robust-bayes").interval(3, 4)
    filled = rankfill.complete(pa.table(list(table.T), names, metadata={"source": "lab"})).filled()
    np.testing.assert_array_equal(np.transpose(filled.columns), expected)
    assert (filled.column_names, filled.schema.metadata) == (names, {b"source": b"lab"})


def test_later_changes_to_a_frame_do_not_reach_the_fit():
    frame = pd.DataFrame(low_rank()[0])
    fit = rankfill.complete(frame)
    frame.iloc[:, :] = 0.0
    np.testing.assert_array_equal(fit.filled(), standard_fit("robust-bayes").filled())


def test_sorted_dates_give_the_rows_their_times(convert):
    days = [datetime.date(2020, 1, 1) + datetime.timedelta(i * i) for i in range(30)]
    np.testing.assert_array_equal(wrap(convert(arrow(day=days))).times, 86_400 * np.arange(30) ** 2)
    assert (np.diff(wrap(convert(arrow(day=days[::-1]))).times) > 0).all()
    assert wrap(convert(arrow(day=days[1:] + days[:1]))).times is None


@pytest.mark.parametrize(
    "index",
    [
        pd.date_range("2020", periods=40, freq="h", tz="Europe/Oslo"),
        pd.period_range("2020", periods=40, freq="h"),
        pd.timedelta_range(0, periods=40, freq="h"),
    ],
)
def test_a_date_index_orders_the_rows_unless_told_otherwise(index):
    frame = pd.DataFrame(low_rank()[0], index)
    np.testing.assert_array_equal(wrap(frame).times, 3600 * np.arange(40))
    assert rankfill.complete(frame).summary().ordered
    assert not rankfill.complete(frame, ordered=False).summary().ordered


def test_years_order_the_rows_but_other_counts_do_not():
    frame = pd.DataFrame({"Year": np.arange(2000, 2030), "level": np.sqrt(np.arange(10.0, 40))})
    seen = frame.assign(level=frame.level.mask(frame.Year == 2003))
    for data in seen, seen.set_index("Year")[::-1]:
        assert rankfill.complete(data).filled().level.min() == frame.level.min()
        assert np.sort(rankfill.complete(data).filled().level)[3] == pytest.approx(frame.level[3], abs=0.1)
    assert wrap(seen.rename(columns={"Year": "plot"})).times is None


def test_three_series_are_not_taken_for_three_rows():
    with pytest.raises(rankfill.InputError, match="from_labels"):
        rankfill.complete((pd.Series([1, 2]), pd.Series([7, 8]), pd.Series([4.0, 5.0])))


@pytest.mark.parametrize(
    ("name", "values", "expected"),
    [
        ("ID", [9, 2, 5], True),
        ("userId", [9, 9, np.nan], True),
        ("n", [3, 4, 5, 6, 7], True),
        ("Patient No.", [9, 2, 5], True),
        ("ZIP code", [90210, np.nan, 10001], True),
        ("ID", [9.5, 2, 5], False),
        ("acid", [9, 2, 5], False),
        ("LIPID", [9, 2, 5], False),
        ("n", [3, 4, 5], False),
        ("n", [3, 4, np.nan, 6, 7], False),
    ],
)
def test_id_columns(name, values, expected):
    assert is_id_column(name, np.array(values)) is expected


def test_bounds_are_parsed():
    texts = ["<10", ">= 1.5e3", "≤.5", "10", "<", "<ten", "<inf"]
    numbers = [read_number(text, ".") for text in texts]
    assert [found and found[:2] for found in numbers] == [(10, -1), (1500, 1), (0.5, -1), (10, 0), None, None, None]


def test_a_filled_arrow_table_goes_back_to_pandas():
    frame = pd.DataFrame({"count": pd.array([1, None, 4, 2], "Int8"), "size": [1.5, 2.5, 3.7, 2.1]}, list("wxyz"))
    filled = rankfill.complete(pa.Table.from_pandas(frame)).filled()
    assert filled.to_pandas()["count"].to_dict() == dict(zip("wxyz", filled["count"].to_pylist(), strict=True))


@pytest.mark.parametrize("shape", [(4, 3), (5, 1), (6, 3)])
def test_a_handful_of_rows_keep_their_units_apart(shape):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(3, 1, shape)).assign(income=rng.normal(5e4, 1e4, shape[0]))
    frame.iloc[1, -1] = frame.iloc[2, 0] = np.nan
    filled = rankfill.complete(frame).filled()
    assert 2e4 < filled.iloc[1, -1] < 8e4
    assert 0 < filled.iloc[2, 0] < 6
