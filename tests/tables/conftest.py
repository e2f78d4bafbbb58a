"""Tables with a known truth, and a short way to fit them."""

import numpy as np
import pytest

from rankfill.data.entries import Entries, censored
from rankfill.execution.local import LocalMatrix
from rankfill.methods.base import Context
from rankfill.methods.default import RobustBayes


class Tables:
    @staticmethod
    def entries(table, censoring=None):
        rows, cols = Tables.cells(~np.isnan(table))
        marks = None if censoring is None else censoring[rows, cols].astype(np.int8)
        return Entries(rows, cols, table[rows, cols].astype(float), table.shape, censored(marks))

    @staticmethod
    def cells(mask):
        return tuple(side.astype(np.int32) for side in np.nonzero(mask))

    @staticmethod
    def matrix(table, censoring=None, threads=1):
        return LocalMatrix.of(Tables.entries(table, censoring), threads)

    @staticmethod
    def fit(table, censoring=None, context=None, **settings):
        return RobustBayes(**settings).fit(Tables.matrix(table, censoring), context or Context())

    @staticmethod
    def dense(model):
        return model.predict_rows(np.arange(model.linear.shape[0], dtype=np.int32))

    @staticmethod
    def hide(table, share=0.2, seed=0):
        return np.where(np.random.default_rng(seed).random(table.shape) < share, np.nan, table)

    @staticmethod
    def error(filled, seen, truth):
        """RMSE in the gaps, in standard deviations of each column."""
        return np.sqrt(np.mean(((filled - truth) / truth.std(0))[np.isnan(seen)] ** 2))

    @staticmethod
    def curved(n_rows=600, seed=1):
        """Eight positive columns in different units, which are curved functions of two hidden ones."""
        rng = np.random.default_rng(seed)
        a, b = rng.uniform(-1, 1, (2, n_rows))
        shapes = np.column_stack([a, b, a + b, a - b, a * b, a * a, np.sin(3 * b), np.abs(a - b)])
        return (5 + shapes + 0.05 * rng.standard_normal(shapes.shape)) * 10.0 ** np.arange(-3, 5)

    @staticmethod
    def low_rank(n_rows, n_cols, rank=2, noise=0.3, seed=1):
        rng = np.random.default_rng(seed)
        signal = rng.standard_normal((n_rows, rank)) @ rng.standard_normal((rank, n_cols))
        return signal + noise * rng.standard_normal(signal.shape)


@pytest.fixture(scope="session")
def tables():
    return Tables
