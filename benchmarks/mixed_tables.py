"""The 41 real tables of mixed kinds: how they are read, how cells are hidden, and how fills are scored."""

from __future__ import annotations

import json
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.harness import Bench
from benchmarks.workloads import rms


def load(data: Path, name: str) -> pd.DataFrame:
    """A table in which nominal codes are text."""
    table = pd.read_csv(data / "tables" / f"{name}.csv.gz", keep_default_na=False, na_values=[""])
    for column, about in _index(data)[name]["columns"].items():
        if about["kind"] == "nominal" and pd.api.types.is_numeric_dtype(table[column]):
            table[column] = table[column].map("c{}".format, na_action="ignore")
    return table


def _index(data: Path) -> dict:
    return json.loads((data / "tables" / "index.json").read_text("utf-8"))


def typed(table: pd.DataFrame) -> pd.DataFrame:
    """With floats and categories only."""
    numbers = table.select_dtypes("number").columns
    return table.astype({name: float if name in numbers else "category" for name in table})


def cases(bench: Bench, most_rows: int = 2000) -> Iterator[tuple[str, pd.DataFrame, pd.DataFrame]]:
    """Each table's name, its distinct rows in random order, and the same with a fifth of the cells emptied."""
    for name in bench.some(list(_index(bench.data))):
        rng, table = np.random.default_rng(bench.seed), load(bench.data, name).drop_duplicates()
        table = table.iloc[rng.permutation(len(table))[:most_rows]].reset_index(drop=True)
        table = typed(table.loc[:, table.nunique() > 1])
        yield name, table, table.mask(rng.random(table.shape) < 0.2)


def score(filled: pd.DataFrame, given: pd.DataFrame, table: pd.DataFrame) -> tuple[float, float]:
    """RMSE of the numbers in standard deviations, and the share of wrong labels. A gap left gets the mean or mode."""
    misses, wrong = [], []
    for name, truth in table.items():
        hidden = given[name].isna() & truth.notna()
        if truth.dtype == float:
            misses += list((filled[name].astype(float).fillna(given[name].mean()) - truth)[hidden] / truth.std())
        else:
            wrong += list((filled[name].astype(object).fillna(given[name].mode()[0]) != truth.astype(object))[hidden])
    return rms(np.array(misses)) if misses else np.nan, np.mean(wrong) if wrong else np.nan


def geometric_mean(ratios: pd.Series) -> float:
    """Of those that are not NaN."""
    return float(np.exp(np.log(ratios).mean()))


def named_figures(figures: pd.Series, most: int = 6) -> str:
    """Such as "letter 1.20, sonar 1.05 and 3 more"."""
    listed = ", ".join(f"{name} {figure:.2f}" for name, figure in figures.head(most).items())
    return (listed or "none") + f" and {len(figures) - most} more" * (len(figures) > most)
