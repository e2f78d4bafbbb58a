"""The same table gives the same columns, times and fit from any file or frame."""

import numpy as np
import pandas as pd
import pytest

import rankfill
from rankfill.data.columns import Column
from rankfill.io.dataset import wrap
from tests.contract.support import TABLE_SOURCES, low_rank

DAYS = np.cumsum(np.arange(40) % 3 + 1) - 1
DATES = {
    "dates": lambda dates: dates,
    "ISO text": lambda dates: dates.strftime("%Y-%m-%d"),
    "day-first text": lambda dates: dates.strftime("%d/%m/%Y"),
}
SPELLINGS = {"booleans": (False, True), "text": ("FALSE", "TRUE")}


def matrix():
    table = low_rank(shape=(40, 4), rank=1)[0].round(3)
    table[:, 3] = np.where(np.isnan(table[:, 3]), np.nan, table[:, 3] > 0)
    return np.c_[table, [2, 0, np.nan, 1] * 10]


def frame(dates="dates", spelling="booleans"):
    *numbers, flags, _ = matrix().T
    return pd.DataFrame(
        {
            "id": np.arange(40) * 7 % 41,
            "day": DATES[dates](pd.Timestamp("2024-01-05") + pd.to_timedelta(DAYS, "D")),
            **dict(zip("xyz", numbers, strict=True)),
            "wet": [None if np.isnan(flag) else SPELLINGS[spelling][int(flag)] for flag in flags],
            "site": ["weir", "bridge", None, "mouth"] * 10,
            "due": ["2024-03-01", None, "2023-01-09", "2025-07-30"] * 10,
        }
    )


@pytest.fixture(scope="module")
def expected():
    return rankfill.complete(frame()).model.predict_rows(np.arange(40)).round(12)


@pytest.mark.parametrize("source", TABLE_SOURCES)
@pytest.mark.parametrize(("dates", "spelling"), [*zip(DATES, [*SPELLINGS, "booleans"], strict=True)])
def test_every_source_gives_the_same_columns_times_and_fit(tmp_path, expected, source, dates, spelling):
    data = wrap(TABLE_SOURCES[source](frame(dates, spelling), tmp_path))
    assert data.columns == (
        Column("id", "label"),
        Column("day", "time"),
        *map(Column, "xyz"),
        Column("wet", "value", "binary", (False, True)),
        Column("site", "value", "nominal", ("bridge", "mouth", "weir")),
        Column("due", "time", gaps=10),
    )
    np.testing.assert_array_equal(data.times, 86_400 * DAYS)
    np.testing.assert_array_equal(data.observations.toarray(), matrix())

    filled = rankfill.complete(data).filled()
    if hasattr(filled, "write"):
        filled.write(target := tmp_path / f"filled.{source}")
        assert np.unique(filled.to_numpy()[:, 3]).tolist() == [0, 1]
    again = wrap(rankfill.read(target) if hasattr(filled, "write") else filled)
    assert again.columns == data.columns
    whole = np.where(np.isnan(matrix()), expected, matrix())
    whole[:, 3:] = whole[:, 3:].round()
    np.testing.assert_allclose(
        again.observations.toarray(), whole, rtol=0, atol=1e-11 + 5e-4 * (source in ("csv", "xlsx"))
    )


@pytest.mark.parametrize("source", ["pandas", "pandas objects", "polars", "arrow", "parquet"])
def test_typed_sources_agree_on_text_and_categories(tmp_path, source):
    table = pd.DataFrame({"titre": ["<10", "40", None, "NA"], "other": ["10", None, "20", "80"]})
    bands = pd.Categorical(["<20", ">40", "<20", None])
    data = wrap(TABLE_SOURCES[source](table if "objects" in source else table.assign(band=bands), tmp_path))
    found = data.observations.toarray().T
    np.testing.assert_array_equal(found[:2], [[10, 40, np.nan, np.nan], [10, np.nan, 20, 80]])
    np.testing.assert_array_equal(found[2:], np.reshape([0, 1, 0, np.nan] * ("objects" not in source), (-1, 4)))
