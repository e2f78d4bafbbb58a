"""Small problems with a known truth, and a way to fit them by position."""

import numpy as np

from rankfill.data.entries import Entries
from rankfill.execution.local import LocalMatrix
from rankfill.methods.base import Context


def low_rank(seed, shape=(14, 11), rank=2, p=0.6, noise=0.3, repeats=False):
    """Noisy entries of a random low-rank matrix, and that matrix. With `repeats`, cells are drawn with replacement."""
    rng = np.random.default_rng(seed)
    truth = rng.standard_normal((shape[0], rank)) @ rng.standard_normal((rank, shape[1]))
    cells = rng.choice(truth.size, int(p * truth.size) * (2 if repeats else 1), replace=repeats)
    rows, cols = (side.astype(np.int32) for side in np.divmod(cells, shape[1]))
    return Entries(rows, cols, truth[rows, cols] + noise * rng.standard_normal(len(cells)), shape), truth


def of_array(array):
    rows, cols = (side.astype(np.int32) for side in np.nonzero(~np.isnan(array)))
    return Entries(rows, cols, array[rows, cols], array.shape)


def fit(method, entries, threads=1, **context):
    return method.fit(LocalMatrix.of(entries, threads), Context(**context))


def dense(result):
    return result.model.predict_rows(np.arange(result.model.linear.shape[0]))


def rmse(result, truth):
    return np.sqrt(np.mean((dense(result) - truth) ** 2))
