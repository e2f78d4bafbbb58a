"""The tools that users have for tables. Each takes an array with NaN and returns it filled."""

from __future__ import annotations

import warnings
from collections.abc import Callable

import numpy as np
import pandas as pd
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer, KNNImputer


def _standardised(imputer, table: np.ndarray) -> np.ndarray:
    centre, scale = np.nanmean(table, axis=0), np.nanstd(table, axis=0)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        return imputer.fit_transform((table - centre) / scale) * scale + centre


def iterative(table: np.ndarray) -> np.ndarray:
    return _standardised(IterativeImputer(random_state=0), table)


def neighbours(table: np.ndarray) -> np.ndarray:
    return _standardised(KNNImputer(), table)


def forest(table: np.ndarray) -> np.ndarray:
    trees = ExtraTreesRegressor(30, max_features="sqrt", random_state=0, n_jobs=-1)
    return _standardised(IterativeImputer(trees, max_iter=4, skip_complete=True, random_state=0), table)


def interpolated(table: np.ndarray) -> np.ndarray:
    return pd.DataFrame(table).interpolate(limit_direction="both").to_numpy()


PEERS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "IterativeImputer": iterative,
    "KNNImputer": neighbours,
    "Iterated forest": forest,
}
