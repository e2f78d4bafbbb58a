"""rankfill as a scikit-learn transformer."""

from __future__ import annotations

from typing import Any

import numpy as np

from rankfill.api import complete
from rankfill.data.entries import Array
from rankfill.errors import InputError, MissingExtraError
from rankfill.execution.threads import serial_blas
from rankfill.io.arrays import storable
from rankfill.io.container import cells_where, dense_entries
from rankfill.methods.pipeline import Method

try:
    from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
    from sklearn.utils import Tags, check_random_state
    from sklearn.utils.validation import check_is_fitted, validate_data
except ImportError as error:
    raise MissingExtraError("rankfill.sklearn", "sklearn") from error


class LowRankImputer(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """Fill NaN cells from a low-rank model of the training rows.

    `transform` solves each row alone against the fitted columns, so nothing leaks between rows. It returns no NaN:
    a column that was empty in `fit` stays in its place, and is zero where the model cannot predict it.

    Args:
        method: A method's name, or its settings, as for `rankfill.complete`.
        bounds: The least and greatest value that a fill may take.
        add_indicator: Whether to append a 0/1 column for each feature that had a gap in `fit`.
        random_state: The seed of the fit.
        threads: How many the fit may use. The default is one for each core.

    Attributes:
        rank_: The number of factors.
        converged_: False if the fit stopped at its limit of iterations.
        n_iter_: The number of iterations that it took.
        indicator_features_: The positions of the features that have an indicator.
    """

    def __init__(
        self,
        method: str | Method = "robust-bayes",
        *,
        bounds: tuple[float | None, float | None] | None = None,
        add_indicator: bool = False,
        random_state: Any = 0,
        threads: int | None = None,
    ) -> None:
        self.method = method
        self.bounds = bounds
        self.add_indicator = add_indicator
        self.random_state = random_state
        self.threads = threads

    def fit(self, X: Any, y: Any = None) -> LowRankImputer:
        """Learn the columns from the observed cells of `X`. `y` is ignored."""
        if not isinstance(self.add_indicator, bool | np.bool_):
            raise InputError(f"add_indicator must be True or False, not {self.add_indicator!r}.")
        table = self._validated(X, reset=True)
        fit = complete(table, self.method, seed=self._seed(), threads=self.threads, bounds=self.bounds)
        self.model_, self.rank_, self.converged_, self.n_iter_ = fit.model, fit.rank, fit.converged, fit.n_iter
        self.indicator_features_ = np.flatnonzero(np.isnan(table).any(0) & self.add_indicator)
        return self

    def transform(self, X: Any) -> Array:
        """A copy of `X` with its gaps filled, followed by any indicators."""
        check_is_fitted(self)
        table = np.array(self._validated(X, reset=False), order="C")
        empty = np.isnan(table)
        wanting = empty.any(1)
        if wanting.any():
            with serial_blas():
                model = self.model_.fold_in(dense_entries(table[wanting], ~empty[wanting]))
                table[empty] = storable(np.nan_to_num(model.predict(*cells_where(empty[wanting]))), table.dtype)
        return np.hstack([table, empty[:, self.indicator_features_]]) if len(self.indicator_features_) else table

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """The input's names, then `missingindicator_NAME` for each indicator."""
        names = super().get_feature_names_out(input_features)
        return np.array([*names, *(f"missingindicator_{name}" for name in names[self.indicator_features_])], object)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def _validated(self, X: Any, reset: bool) -> Array:
        if isinstance(X, np.ma.MaskedArray):
            X = np.ma.filled(X.astype(np.result_type(X.dtype, np.float32)), np.nan)
        return validate_data(self, X, reset=reset, dtype=(np.float64, np.float32), ensure_all_finite="allow-nan")

    def _seed(self) -> int:
        if isinstance(self.random_state, int | np.integer):
            return int(self.random_state)
        return 0 if self.random_state is None else int(check_random_state(self.random_state).randint(2**31 - 1))
