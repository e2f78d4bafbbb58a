"""Small matrices with a known truth, and the same matrix in every container."""

import functools

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
from scipy import sparse

import rankfill
from rankfill.methods.registry import METHODS

# Settings that spare a method most of its tuning. A method that is not listed runs as it is.
_QUICK = {
    "soft-impute": {"penalty": 1.0, "center": True},
    "ladmc": {"penalty": 3.0, "center": True},
    "bladmc": {"penalty": 2.0, "center": True},
    "dladmc": {"refinements": 1, "center": True},
}


def quick(name):
    return METHODS[name](**_QUICK.get(name, {}))


def low_rank(seed=0, shape=(40, 16), observed=0.75, noise=0.1, rank=2):
    """A matrix with NaN gaps, and its noiseless truth."""
    rng = np.random.default_rng(seed)
    truth = rng.standard_normal((shape[0], rank)) @ rng.standard_normal((rank, shape[1]))
    return np.where(rng.random(shape) < observed, truth + noise * rng.standard_normal(shape), np.nan), truth


@functools.cache
def standard_fit(name):
    """One fit of `low_rank()` for each method, shared by the tests that only look at it."""
    return rankfill.complete(low_rank()[0], quick(name))


def triplets(table):
    rows, cols = np.nonzero(~np.isnan(table))
    return rows, cols, table[rows, cols]


def everywhere(fit):
    """The model's value at every cell of an unlabelled fit."""
    return fit.predict(*np.indices(fit.shape))


def rms(values):
    return float(np.sqrt(np.mean(np.square(values))))


def _coo(table):
    rows, cols, values = triplets(table)
    return sparse.coo_array((values, (rows, cols)), table.shape)


def _columns(table):
    return {f"c{col:02}": table[:, col] for col in range(table.shape[1])}


def _labelled(table):
    rows, cols, values = triplets(table)
    return rankfill.Observations.from_labels([f"r{row:03}" for row in rows], cols * 10**12, values)


CONTAINERS = {
    "array": np.array,
    "masked": lambda table: np.ma.MaskedArray(np.where(np.isnan(table), -99, table), np.isnan(table)),
    "coo": _coo,
    "csr": lambda table: sparse.csr_matrix(_coo(table)),
    "pandas": lambda table: pd.DataFrame(_columns(table), index=[f"r{-row}" for row in range(len(table))]),
    "nullable": lambda table: pd.DataFrame(_columns(table)).astype("Float64"),
    "polars": lambda table: pl.DataFrame(_columns(table), nan_to_null=True),
    "arrow": lambda table: pa.table({name: pa.array(x, from_pandas=True) for name, x in _columns(table).items()}),
    "positions": lambda table: rankfill.Observations(*triplets(table), shape=table.shape),
    "labels": _labelled,
}


def _through(ending, write, read=rankfill.read):
    def contain(frame, folder):
        write(frame, folder / f"table{ending}")
        return read(folder / f"table{ending}")

    return contain


def _to_csv(frame, path):
    frame.to_csv(path, index=False)


# Each takes a pandas frame with no index, and a folder for any file.
TABLE_SOURCES = {
    "pandas": lambda frame, _: frame,
    "pandas objects": lambda frame, _: frame.astype(object),
    "pandas on arrow": lambda frame, _: frame.convert_dtypes(dtype_backend="pyarrow"),
    "polars": lambda frame, _: pl.from_pandas(frame),
    "arrow": lambda frame, _: pa.Table.from_pandas(frame),
    "csv": _through(".csv", _to_csv),
    "csv through pandas": _through(".csv", _to_csv, pd.read_csv),
    "csv through polars": _through(".csv", _to_csv, pl.read_csv),
    "parquet": _through(".parquet", pd.DataFrame.to_parquet),
    "xlsx": _through(".xlsx", lambda frame, path: frame.to_excel(path, index=False)),
}


def as_array(data):
    """Any container's cells, with NaN for a gap."""
    if sparse.issparse(data):
        listed, table = data.tocoo(), np.full(data.shape, np.nan)
        table[listed.row, listed.col] = listed.data
        return table
    if isinstance(data, np.ma.MaskedArray):
        return data.filled(np.nan)
    return data.to_numpy(float, True, np.nan) if isinstance(data, pd.DataFrame) else np.array(data, float)
