"""A unit's rows inform each other, in every answer that a fit gives."""

import numpy as np
import pandas as pd
import pytest

import rankfill
from rankfill.cli import main
from rankfill.sklearn import LowRankImputer

NUMBERS = ["size", "income", "price"]


def panel(n_units=40, n_times=12, seed=0):
    rng = np.random.default_rng(seed)
    shape, units = (n_units, n_times), np.repeat(np.arange(n_units), n_times)

    def walk(level, step):
        return (rng.normal(0, level, (n_units, 1)) + rng.normal(0, step, shape).cumsum(1)).ravel()

    shared = walk(0, 0.05)
    return pd.DataFrame(
        {
            "country": [f"c{unit}" for unit in units],
            "year": np.tile(np.arange(2000, 2000 + n_times), n_units),
            "size": np.exp(10 + walk(2, 0.02) + shared),
            "income": walk(1, 0.02) + shared,
            "price": walk(1, 0.1),
            "area": rng.lognormal(5, 1, n_units)[units],
            "region": rng.choice(list("ABCDE"), n_units)[units],
            "regime": np.array(["left", "centre", "right"])[np.digitize(walk(1, 0.15), [-0.4, 0.4])],
        }
    )


def hide(table, share=0.15):
    given = table.copy()
    given.iloc[:, 2:] = table.iloc[:, 2:].mask(np.random.default_rng(1).random(table.shape)[:, 2:] < share)
    return given


def misses(filled, given, truth):
    """Relative in `size`, which spans decades."""
    found = (filled[NUMBERS] - truth[NUMBERS]).abs().assign(size=np.abs(np.log(filled["size"] / truth["size"])))
    return found.where(given[NUMBERS].isna()).mean()


TRUTH = panel()
GIVEN = hide(TRUTH)
GIVEN.loc[GIVEN.country == "c3", ["area", "region", "price"]] = np.nan
KNOWN = GIVEN.country != "c3"


@pytest.fixture(scope="module")
def fit():
    return rankfill.complete(GIVEN)


def test_fills_beat_interpolation_within_each_unit(fit):
    line = GIVEN.groupby("country")[NUMBERS].transform(lambda own: own.interpolate(limit_direction="both"))
    ratios = misses(fit.filled()[KNOWN], GIVEN, TRUTH) / misses(line[KNOWN], GIVEN, TRUTH)
    assert (ratios < [0.85, 0.85, 1.15]).all()  # for a lone random walk, nothing beats the line
    assert (fit.filled().regime != TRUTH.regime)[GIVEN.regime.isna()].mean() < 0.2


def test_what_is_constant_is_filled_exactly(fit):
    for filled in (fit.filled(), fit.filled(expected=True), *fit.sample(2)):
        assert (filled[["area", "region"]] == TRUTH[["area", "region"]])[KNOWN].all(axis=None)
        assert (filled.loc[~KNOWN, ["area", "region"]].nunique() == 1).all()
    row = GIVEN.index[GIVEN.area.isna()][0]
    assert np.ravel(fit.interval(row, "area")).tolist() == [TRUTH.area[row]] * 2
    assert fit.probabilities([row], "region").loc[row, TRUTH.region[row]] == 1


def test_the_summary_schema_and_report_name_what_was_found(fit, tmp_path):
    summary = fit.summary()
    assert (summary.unit, summary.units, summary.time) == (("country",), 40, ("year",))
    assert summary.constant == ("area", "region")
    assert fit.schema().role.tolist()[:3] == ["unit", "time", "value"]
    fit.report(tmp_path / "page.html")
    assert "40 units" in (tmp_path / "page.html").read_text("utf-8")


def test_intervals_hold_the_truth(fit):
    rows, cols = np.nonzero(GIVEN[NUMBERS].isna().to_numpy())
    low, high = fit.interval(rows, np.array(NUMBERS)[cols])
    truth = TRUTH[NUMBERS].to_numpy()[rows, cols]
    assert 0.83 < np.mean((low <= truth) & (truth <= high)) < 0.97


def test_draws_are_joint_along_time(fit):
    drawn = np.array([copy.price[~KNOWN] for copy in fit.sample(15)])
    assert np.diff(drawn).std() < 0.5 * drawn.std(0).mean()  # independent draws would give 1.4
    assert 0.5 < drawn.mean(1).std() < 2


def test_a_slip_is_flagged_and_informs_no_neighbour(fit):
    assert len(fit.outliers()) <= 2
    given = GIVEN.copy()
    given.loc[60:71], given.loc[100:103] = TRUTH.loc[60:71], TRUTH.loc[100:103]
    given.loc[65, "size"], given.loc[66, "size"], given.loc[101, "area"] = 10 * TRUTH["size"][65], np.nan, 7.0
    dirty = rankfill.complete(given)
    assert {(65, "size"), (101, "area")} <= set(zip(dirty.outliers().rows, dirty.outliers().cols, strict=True))
    assert dirty.filled()["size"][66] == pytest.approx(TRUTH["size"][66], rel=0.2)


def test_visits_may_be_uneven_and_in_any_order_or_have_no_time():
    given = GIVEN[KNOWN].sample(frac=0.7, random_state=0)[["country", "year", *NUMBERS]]
    truth, dated = TRUTH.loc[given.index], given.assign(year=pd.to_datetime(given.year.astype(str), format="%Y"))
    timed, untimed, plain = (
        misses(rankfill.complete(own).filled(), given, truth)
        for own in (dated, given.drop(columns="year"), given.drop(columns="country"))
    )
    assert (timed < 0.85 * untimed).all()
    assert (untimed < 0.4 * plain).all()


def test_units_that_say_nothing_do_no_harm():
    rng = np.random.default_rng(0)
    a, b = rng.uniform(-1, 1, (2, 480))
    truth = TRUTH[["country", "year"]].assign(size=np.exp(a), income=b, price=a * b + rng.normal(0, 0.02, 480))
    given = hide(truth)
    with_units, without = (misses(rankfill.complete(given, unit=unit).filled(), given, truth) for unit in (None, False))
    assert np.log(with_units / without).mean() < 0.05


def test_new_rows_of_a_known_unit_and_of_a_new_one(fit, tmp_path):
    known = TRUTH[TRUTH.year == 2011].drop(index=47)
    new = known.assign(year=2012, size=np.nan, area=np.nan, region=None)
    other = panel(seed=5).head(12).assign(country="elsewhere")
    holed = other.copy()
    holed.loc[4, ["size", "area", "region"]] = np.nan
    fit.save(tmp_path / "model")
    filled, loaded = (own.fold_in(pd.concat([new, holed])).filled() for own in (fit, rankfill.load(tmp_path / "model")))
    pd.testing.assert_frame_equal(filled, loaded)
    truth = pd.concat([known, other])
    assert np.abs(np.log(filled["size"] / truth["size"])).mean() < 0.1
    assert (filled[["area", "region"]] == truth[["area", "region"]]).all(axis=None)
    assert filled["size"].iloc[-8] == pytest.approx(other["size"][4], rel=0.2)
    assert fit.fold_in({"country": "c0", "income": 0.0}).filled().area[0] == TRUTH.area[0]
    lone = fit.fold_in(new.drop(columns=["country", "year"]))
    assert np.diff(lone.interval(11, "size"), axis=0) > 5 * np.diff(fit.fold_in(new).interval(11, "size"), axis=0)


def test_a_saved_model_answers_alike_and_holds_no_rows(fit, tmp_path):
    fit.save(tmp_path / "model")
    loaded, rows = rankfill.load(tmp_path / "model"), np.arange(480)
    np.testing.assert_array_equal(loaded.interval(rows, "size"), fit.interval(rows, "size"))
    pd.testing.assert_frame_equal(loaded.probabilities(rows, "regime"), fit.probabilities(rows, "regime"))
    seen = GIVEN.price.dropna().to_numpy()
    inner = fit.model.units.forward(seen, np.full(len(seen), 2))
    with np.load(tmp_path / "model") as file:
        stored = np.concatenate([array.ravel() for array in file.values() if array.dtype.kind == "f"])
    assert np.isin(np.append(seen, inner).astype(np.float32), stored.astype(np.float32)).mean() < 0.05


def test_the_imputer_uses_the_training_rows_of_a_unit_and_no_others():
    given = GIVEN[["country", "year", *NUMBERS]]
    train, test = given[given.year != 2006], given[(given.year == 2006) & KNOWN].assign(size=np.nan)
    imputer = LowRankImputer().fit(train)
    assert misses(imputer.transform(test), test, TRUTH.loc[test.index])["size"] < 0.06
    both = pd.concat([test, given.tail(12)]).assign(country="new")
    pd.testing.assert_frame_equal(imputer.transform(both).head(1), imputer.transform(both.head(1)))


def test_an_array_names_its_keys_by_position():
    array = np.column_stack([np.repeat(np.arange(40), 12), GIVEN[["year", "income", "area"]]])
    for filled in (
        rankfill.complete(array, unit=0, time=1).filled(),
        LowRankImputer(unit=0, time=1).fit_transform(array),
    ):
        np.testing.assert_array_equal(filled[KNOWN, 3], TRUTH.area[KNOWN])
        assert np.abs(filled[:, 2] - TRUTH.income).max() < 0.3


def test_evaluate_sets_the_fit_beside_interpolation_within_units():
    scores = rankfill.evaluate(GIVEN[["country", "year", "income", "price"]], unit="country").scores
    assert scores["robust-bayes"].rmse < 0.5 * scores["column median"].rmse > scores["interpolation"].rmse


def test_from_the_command_line(fit, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    GIVEN.rename(columns={"year": "k"}).to_csv("in.csv", index=False)
    for options, status in (("--unit country --time k", 0), ("--unit nation", 2)):
        with pytest.raises(SystemExit) as stopped:
            main(f"complete in.csv -o out.csv {options}".split())
        assert stopped.value.code == status
    assert "--unit" in capsys.readouterr().err
    np.testing.assert_allclose(pd.read_csv("out.csv")[NUMBERS], fit.filled()[NUMBERS], rtol=1e-3, atol=1e-3)


def test_a_time_at_which_all_units_jump_is_no_error():
    truth = TRUTH[["country", "year", *NUMBERS]].assign(price=TRUTH.price - 5 * (TRUTH.year == 2008))
    fit = rankfill.complete(hide(truth))
    assert len(fit.outliers()) <= 1
    assert (fit.filled().price - truth.price).abs().max() < 0.5


def test_a_large_panel_is_solved_in_parts_and_may_do_without_the_row_model(monkeypatch):
    for name, size in (("visits._ROWS", 300), ("fitting._LARGE", 0.5), ("fitting._WORTHWHILE", 10)):
        monkeypatch.setattr(f"rankfill.methods.panel.{name}", size)
    truth = TRUTH[["country", "year", *NUMBERS]].assign(is_left=1.0 * (TRUTH.regime == "left"))
    given = hide(truth)
    fit = rankfill.complete(given, threads=2)
    assert fit.details["refiner"] == "units"
    assert (misses(fit.filled(), given, truth) < [0.04, 0.04, 0.09]).all()
    assert (fit.sample()[0].is_left != truth.is_left)[given.is_left.isna()].mean() < 0.25


def test_rare_levels_that_the_trial_loses_throw_no_fill():
    truth = TRUTH.head(96)[["country", "year", *NUMBERS]].assign(kind=[*"abcdefghijkl", *"xy" * 42])
    filled = rankfill.complete(hide(truth), kinds={"kind": "nominal"}).filled()
    assert (filled.price - truth.price).abs().max() < 0.5
