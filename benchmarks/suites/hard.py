"""Clean tables of awkward shapes, small tables of random kinds, and exact matrices with many wrong cells."""

from __future__ import annotations

import warnings
from collections.abc import Iterator

import numpy as np
import pandas as pd
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer, KNNImputer, SimpleImputer

import rankfill
from benchmarks.hard_tables import CLEAN, EXACT, small_table
from benchmarks.harness import Bench

_HEADER = ["Data", "Error", "Flagged", "In 90% intervals", "Worst"]
# What a column of each kind can hold: its least and greatest value, and whether only whole numbers.
_LEGAL = {
    "skewed": (0, np.inf, False),
    "count": (0, np.inf, True),
    "yes or no": (0, 1, True),
    "percent": (0, 100, False),
    "mostly zero": (0, np.inf, False),
    "one to five": (1, 5, True),
    "real": (-np.inf, np.inf, False),
}


def run(bench: Bench) -> None:
    bench.show("hard", _HEADER, [*_clean(bench), *_small(bench), *_exact(bench)])


def clean(bench: Bench) -> None:
    bench.show("hard, clean", _HEADER, _clean(bench))


def small(bench: Bench) -> None:
    bench.show("hard, small", _HEADER, _small(bench))


def exact(bench: Bench) -> None:
    bench.show("hard, exact", _HEADER, _exact(bench))


def _clean(bench: Bench) -> Iterator[list[str]]:
    for name, (make, share) in CLEAN.items():
        runs = pd.DataFrame(_judge_clean(make(rng), share, rng) for rng in map(np.random.default_rng, bench.seeds(5)))
        error, flagged, covered, _ = runs.median()
        worst = f"{runs.flagged.max():.1%} flagged; {runs.reach.max():.2f} ranges outside"
        yield [name.capitalize(), f"{error:.2f} of the best peer's", f"{flagged:.1%}", f"{covered:.0%}", worst]


def _small(bench: Bench) -> Iterator[list[str]]:
    runs = pd.DataFrame({seed: _judge_small(np.random.default_rng(seed)) for seed in bench.seeds(200)}).T
    bench.detail(runs[(runs.illegal > 0) | (runs.flagged > 0.05)])
    worst = f"{(runs.flagged > 0.05).sum()} with over 5% flagged; {(runs.illegal > 0).sum()} with an impossible value"
    yield [f"{len(runs)} small tables", "", f"{runs.flagged.median():.1%}", f"{runs.covered.median():.0%}", worst]


def _exact(bench: Bench) -> Iterator[list[str]]:
    for name, make in EXACT.items():
        errors = [_judge_exact(*make(rng)) for rng in map(np.random.default_rng, bench.seeds(5))]
        yield [f"Exact: {name}", f"{np.median(errors):.0e}, relative", "", "", f"{max(errors):.0e}"]


def _judge_small(rng: np.random.Generator) -> dict[str, float]:
    """`illegal` counts the fills, draws and interval ends that their column cannot hold."""
    table, kinds = small_table(rng)
    hidden = rng.random(table.shape) < 0.15
    hidden[0, 0] = True
    fit, cells = rankfill.complete(np.where(hidden, np.nan, table), threads=1), np.nonzero(hidden)
    low, high = fit.interval(*cells)
    given = np.array([fit.filled()[cells], fit.sample(1)[0][cells], low, high])
    least, greatest, is_whole = np.array([_LEGAL[kinds[col]] for col in cells[1]]).T
    return {
        "illegal": np.count_nonzero(~((least <= given) & (given <= greatest)) | (is_whole * (given % 1) != 0)),
        "flagged": len(fit.outliers()) / (~hidden).sum(),
        "covered": np.mean((low <= table[cells]) & (table[cells] <= high)),
    }


def _judge_clean(table: np.ndarray, share: float, rng: np.random.Generator) -> dict[str, float]:
    """`error` is RMSE over that of the best of the column mean, KNNImputer and IterativeImputer.

    `reach` is how far any fill or interval end lies outside its column's range, in widths of that range.
    """
    hidden = rng.random(table.shape) < share
    hidden[:, (~hidden).sum(0) < 3] = False
    given, cells, unit = np.where(hidden, np.nan, table), np.nonzero(hidden), table.std(0) + 1e-12
    fit = rankfill.complete(given, threads=1)
    means, (low, high), truth = fit.predict(*cells), fit.interval(*cells), table[cells]
    peers = [SimpleImputer(), KNNImputer(), *([IterativeImputer(random_state=0)] if table.shape[1] < 50 else [])]
    with warnings.catch_warnings(action="ignore"):
        best = min(np.linalg.norm((peer.fit_transform(given / unit) - table / unit)[cells]) for peer in peers)
    least, greatest = table.min(0)[cells[1]], table.max(0)[cells[1]]
    outside = np.maximum(np.maximum(high, means) - greatest, least - np.minimum(low, means)).clip(0)
    return {
        "error": np.linalg.norm((means - truth) / unit[cells[1]]) / max(best, 0.01 * len(truth) ** 0.5),
        "flagged": len(fit.outliers()) / (~hidden).sum(),
        "covered": np.mean((low <= truth) & (truth <= high)),
        "reach": np.max(outside / np.where(greatest > least, greatest - least, 1.0), initial=0),
    }


def _judge_exact(truth: np.ndarray, given: np.ndarray) -> float:
    """The relative error over the cells that were not observed rightly."""
    cells = np.nonzero(given != truth)
    return np.linalg.norm(rankfill.complete(given, threads=1).predict(*cells) - truth[cells]) / np.linalg.norm(
        truth[cells]
    )
