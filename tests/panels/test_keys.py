"""Which columns are taken for the unit and the time, and how times are read."""

from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

import rankfill
from rankfill.data.declarations import Declarations
from rankfill.io.dataset import wrap

RNG = np.random.default_rng(0)
HOURS = pd.date_range("2023-12-30", periods=96, freq="h").delete([7, 40, 41])
SECONDS = (HOURS - HOURS[0]).total_seconds().to_numpy()
UNIX = (HOURS - pd.Timestamp(0)).total_seconds().astype(int)
STORED = {
    "stamp": {"when": HOURS.strftime("%Y%m%d%H%M").astype(int)},
    "stamp as floats": {"when": HOURS.strftime("%Y%m%d%H").astype(float)},
    "stamp as text": {"when": HOURS.strftime("%Y%m%d%H%M%S")},
    "unix": {"timestamp": UNIX},
    "unix, unnamed": {"k": UNIX.astype(float)},
    "unix milliseconds": {"created_at": 1000 * UNIX},
    "parts": {"Hour": HOURS.hour, "Day": HOURS.day, "Month": HOURS.month, "Year": HOURS.year},
    "month by name": {"year": HOURS.year, "month": HOURS.strftime("%b"), "day": HOURS.day, "hour": HOURS.hour},
    "day and hour": {"date": HOURS.strftime("%Y%m%d").astype(int), "hour": HOURS.hour},
}


def with_values(columns):
    frame = pd.DataFrame(columns)
    values = np.random.default_rng(1).normal(size=(len(frame), 3))
    values[1] = np.nan
    return frame.assign(a=values[:, 0], b=values[:, 1], c=values[:, 2])


def keys_of(data, **options):
    panel = wrap(data, Declarations.of(**options)).panel
    return panel and (panel.keys.unit, panel.keys.time)


def roles_of(container):
    return {column.name: column.role for column in container.columns if column.role != "value"}


@pytest.mark.parametrize("form", STORED)
def test_time_as_people_store_it(form, tmp_path):
    frame = with_values(STORED[form])
    frame.to_csv(tmp_path / "t.csv", index=False)
    for container in (wrap(frame), wrap(pl.from_pandas(frame)), rankfill.read(tmp_path / "t.csv")):
        np.testing.assert_allclose(container.times / container.times[1], SECONDS / 3600)
        assert roles_of(container) == dict.fromkeys(STORED[form], "time")


def test_large_measurements_are_no_times():
    prices, people = np.sort(np.random.default_rng(0).integers([190_000, 1e9], [210_000, 2e9], (50, 2)), 0).T
    container = wrap(with_values({"price": prices, "pop": people}))
    assert (container.times, roles_of(container)) == (None, {})


def test_compact_stamps_order_the_rows():
    data = rankfill.read(Path(__file__).parent / "cases" / "compact_stamps.csv")
    fit = rankfill.complete(data)
    assert (fit.summary().time, fit.summary().unit) == (("HH_ID",), ())
    np.testing.assert_allclose(fit.filled().to_numpy(), rankfill.complete(data, ordered=True).filled().to_numpy())
    assert 7 < fit.filled().to_numpy()[3, 0] < 9.5


def test_a_given_time_orders_shuffled_rows(tmp_path):
    depth = np.arange(80) * 0.7
    frame = pd.DataFrame({"depth": depth, "a": np.sin(depth / 4), "b": np.cos(depth / 7)})
    frame.loc[5::9, ["a", "b"]] = np.nan
    fit, in_order = (rankfill.complete(own, time="depth") for own in (frame.sample(frac=1, random_state=0), frame))
    pd.testing.assert_frame_equal(fit.filled().sort_index(), in_order.filled(), atol=1e-6)
    assert np.abs(fit.filled().a - np.sin(fit.filled().depth / 4)).max() < 0.05
    np.testing.assert_allclose(
        *(np.abs(own.svd()[0][np.argsort(own.row_labels), 0]) for own in (fit, in_order)), atol=1e-6
    )
    fit.save(tmp_path / "m")
    np.testing.assert_allclose(rankfill.load(tmp_path / "m").interval([5, 14], "a"), fit.interval([5, 14], "a"))


UNITS, YEARS = np.repeat(np.arange(20), 6), np.tile(np.arange(2000, 2006), 20)
TEXTS = np.array([f"u{unit}" for unit in UNITS])
DATES = pd.Timestamp("2020") + pd.to_timedelta(RNG.permutation(120), "D")


@pytest.mark.parametrize(
    ("columns", "keys"),
    [
        ({"region": np.where(UNITS < 9, "n", "s"), "who": TEXTS, "year": YEARS}, (("who",), ("year",))),
        ({"pig": 3 * UNITS, "week": YEARS - 2000}, (("pig",), ("week",))),
        ({"patient_id": UNITS, "seen": DATES}, (("patient_id",), ("seen",))),
        ({"patient_id": UNITS, "visit": [f"V{2 * (year - 1999)}" for year in YEARS]}, (("patient_id",), ("visit",))),
        ({"site": TEXTS}, (("site",), ())),
        ({"firm": TEXTS, "year": YEARS // 2, "quarter": 1 + YEARS % 2}, (("firm",), ("year", "quarter"))),
        (
            {"land": TEXTS[UNITS // 2 * 6], "sex": np.where(UNITS % 2, "f", "m"), "year": YEARS},
            (("land", "sex"), ("year",)),
        ),
        ({"colour": RNG.permutation(TEXTS), "year": YEARS}, None),
        ({"weekday": DATES.sort_values().day_name(), "date": DATES.sort_values()}, None),
        ({"id": np.arange(120), "year": YEARS}, None),
    ],
)
def test_units_are_found_where_they_are_plain(columns, keys, tmp_path):
    frame = with_values(columns)
    frame.to_csv(tmp_path / "t.csv", index=False)
    assert keys_of(frame) == keys_of(pl.from_pandas(frame)) == keys_of(rankfill.read(tmp_path / "t.csv")) == keys
    assert keys_of(frame, unit=False) is None


@pytest.mark.parametrize("names", [["country", "year"], ["year", "country"]])
def test_an_index_gives_the_unit_and_time(names, tmp_path):
    frame = with_values({"country": TEXTS, "year": YEARS}).set_index(names)
    frame.to_parquet(tmp_path / "t.parquet")
    assert keys_of(frame) == keys_of(frame, unit="country", time="year") == (("country",), ("year",))
    assert keys_of(rankfill.read(tmp_path / "t.parquet")) == keys_of(frame)


def test_row_numbers_are_no_keys():
    assert keys_of(pd.concat([with_values({"k": YEARS})] * 3)) is None
    assert keys_of(with_values({"site": TEXTS}).sample(frac=1, random_state=0)) == (("site",), ())


def test_a_key_with_gaps_is_still_filled_unless_it_is_given():
    frame = with_values({"country": TEXTS, "year": np.where(np.arange(120) == 3, np.nan, YEARS)})
    assert keys_of(frame) == (("country",), ("year",))
    assert roles_of(wrap(frame)) == {"country": "unit"}
    assert roles_of(wrap(frame, Declarations.of(time="year"))) == {"country": "unit", "year": "time"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"unit": "nation"}, "unit: there is no column 'nation'"),
        ({"time": "month"}, "time: there is no column 'month'"),
        ({"unit": "year", "time": "year"}, "both unit and time"),
        ({"unit": "a"}, "no two rows have the same"),
        ({"time": "note"}, "cannot be read as a time"),
        ({"time": "a", "unit": False}, "position 1 .* no place in the order"),
        ({"unit": UNITS}, "must name a column"),
    ],
)
def test_bad_keys_are_refused(options, message):
    frame = with_values({"country": TEXTS, "year": YEARS, "note": ["x", "y"] * 60})
    with pytest.raises(rankfill.InputError, match=message):
        rankfill.complete(frame, **options)
