import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks

from rankfill.sklearn import LowRankImputer
from tests.contract.support import low_rank, rms


@estimator_checks.parametrize_with_checks([LowRankImputer()])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.filterwarnings("ignore:X (has|does not have valid) feature names")
@pytest.mark.parametrize(
    "check",
    [
        "check_set_output_transform",
        "check_set_output_transform_pandas",
        "check_set_output_transform_polars",
        "check_global_output_transform_pandas",
        "check_global_set_output_transform_polars",
        "check_transformer_get_feature_names_out",
        "check_transformer_get_feature_names_out_pandas",
        "check_dataframe_column_names_consistency",
        "check_get_feature_names_out_error",
    ],
)
def test_output_and_feature_name_checks(check):
    getattr(estimator_checks, check)("LowRankImputer", LowRankImputer(add_indicator=True))


def test_new_rows_are_filled_well_and_apart_from_their_batch():
    table, truth = low_rank(shape=(150, 12))
    imputer = pickle.loads(pickle.dumps(LowRankImputer().fit(table[:100])))
    filled = imputer.transform(table[100:])
    assert rms(filled - truth[100:]) < 0.15
    np.testing.assert_allclose(np.vstack([imputer.transform(row[None]) for row in table[100:]]), filled, atol=1e-5)
    assert np.isnan(table).any()


def test_empty_columns_stay_in_place_and_indicators_follow():
    frame = pd.DataFrame({"full": np.arange(30.0) * 1e3, "empty": np.nan, "gappy": [np.nan, 1.0, 2.0] * 10})
    filled = LowRankImputer(add_indicator=True).set_output(transform="pandas").fit_transform(frame)
    assert list(filled) == [*frame, "missingindicator_empty", "missingindicator_gappy"]
    assert filled.notna().all(axis=None)
    np.testing.assert_array_equal(filled["missingindicator_gappy"], frame["gappy"].isna())


def test_a_grid_search_in_two_processes():
    table, truth = low_rank(shape=(60, 10))
    pipeline = make_pipeline(LowRankImputer(threads=1), Ridge())
    search = GridSearchCV(pipeline, {"lowrankimputer__method": ["spectral", "robust-bayes"]}, cv=2, n_jobs=2)
    assert search.fit(table, truth[:, 0]).best_score_ > 0.95


def test_a_search_reaches_a_methods_settings():
    rng = np.random.default_rng(0)
    table = rng.normal(size=(90, 3)) @ rng.normal(size=(3, 12))
    steps = make_pipeline(LowRankImputer("spectral"), LinearRegression())
    search = GridSearchCV(steps, {"lowrankimputer__method__rank": [1, 3]}, cv=2)
    search.fit(np.where(rng.random(table.shape) < 0.3, np.nan, table), table[:, 0])
    assert search.best_estimator_[0].rank_ == search.best_estimator_[0].get_params()["method__rank"] == 3
    with pytest.raises(ValueError, match="no setting depth"):
        LowRankImputer().set_params(method__depth=2)
