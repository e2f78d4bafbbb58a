"""The tools that users have for tables of mixed kinds. Each gives the filled table, and its seconds on one thread."""

from __future__ import annotations

import subprocess
import tempfile
import time
import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

Filled = tuple[pd.DataFrame, float]

_SCRIPT = """
given <- commandArgs(TRUE); setwd(given[1]); suppressMessages(library(given[2], character.only = TRUE))
x <- read.csv("given.csv"); labels <- startsWith(names(x), "label"); x[labels] <- lapply(x[labels], factor)
set.seed(1); cat(system.time(filled <- {call})[["elapsed"]])
write.csv(filled, "filled.csv", row.names = FALSE)
"""


def miss_forest(given: pd.DataFrame) -> Filled:
    """With its defaults."""
    return _in_r("missForest", "missForest(x, num.threads = 1)$ximp", given)


def mice(given: pd.DataFrame, method: str = "pmm", copies: int = 5) -> Filled:
    """The mean or the commonest level of its copies, since one draw is no estimate."""
    call = f'complete(mice(x, {copies}, "{method}", printFlag = FALSE, remove.collinear = FALSE), "stacked")'
    stacked, seconds = _in_r("mice", call, given)
    by_row = stacked.groupby(np.tile(given.index, copies))
    rules = {name: "mean" if kind == "float64" else _commonest for name, kind in given.dtypes.items()}
    return by_row.agg(rules), seconds


def _commonest(labels: pd.Series) -> object:
    drawn = labels.tolist()
    return max(drawn, key=drawn.count)


def _in_r(package: str, call: str, given: pd.DataFrame) -> Filled:
    """R gets plain names and codes, so that no spelling can trip it."""
    levels = {name: column.cat.categories for name, column in given.select_dtypes("category").items()}
    coded = given.assign(**{name: given[name].cat.codes.replace(-1, np.nan) for name in levels})
    coded.columns = [f"{'label' if name in levels else 'number'}{place}" for place, name in enumerate(given)]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        coded.to_csv(folder / "given.csv", index=False)
        (folder / "fill.R").write_text(_SCRIPT.format(call=call))
        run = subprocess.run(["Rscript", folder / "fill.R", folder, package], capture_output=True, check=True)
        filled = pd.read_csv(folder / "filled.csv", dtype=float).set_axis(given.columns, axis=1)
    labels = {name: pd.Categorical.from_codes(filled[name].fillna(-1).astype(int), own) for name, own in levels.items()}
    return filled.assign(**labels), float(run.stdout.split()[-1])


def mice_forest(given: pd.DataFrame) -> Filled:
    """Three rounds, with its predictions in place of matched draws."""
    import miceforest

    plain = given.set_axis([f"column{place}" for place in range(given.shape[1])], axis=1)
    with warnings.catch_warnings(action="ignore"):
        start = time.perf_counter()
        kernel = miceforest.ImputationKernel(plain, mean_match_candidates=0, random_state=0)
        kernel.mice(3, num_threads=1)
        return kernel.complete_data().set_axis(given.columns, axis=1), time.perf_counter() - start


PEERS: dict[str, Callable[[pd.DataFrame], Filled]] = {
    "missForest": miss_forest,
    "mice": mice,
    "miceforest": mice_forest,
}
